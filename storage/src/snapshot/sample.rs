//! A small sample of a table's rows, for estimates.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use veer_expr::{Column, Result, VectorBuilder, bail, error};

use super::column_reader::ColumnReader;
use super::entry::{FileEntry, open_all};
use super::file::{Source, TableFile};
use super::segment::load_all;
use super::table::Snapshot;
use crate::data_file::Footer;
use crate::file::{OpenFile, Piece, cached_range, guarded};
use crate::file_format::{ColumnSize, Rows};

const SAMPLE_ROWS: u32 = 8192;
const ROWS_AT_ONCE: usize = 256;
/// In bytes. Planning reserves no memory, so a column that needs more has no sample.
const LARGEST_SAMPLE: usize = 8 << 20;
const LARGEST_PAGES: usize = 128 << 20;
const FEWEST_GROUPS: usize = 4;
/// Small row groups are cheap to read, so more of them are.
const MOST_GROUPS: usize = 32;
/// Bounds the pages that are decompressed: in each row group, and in all that are read beyond the fewest.
const SPAN_ROWS: u32 = 1 << 18;
/// Fetched beyond the span's likely share of a long chunk, for its dictionary and its last page.
const SPAN_SLACK: u64 = 4 << 20;
/// A query can be planned without samples, so a failing store is waited for once, briefly, and then left alone.
const PATIENCE: Duration = Duration::from_secs(8);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// What may be fetched for samples that no query has asked for yet.
const SPARE_BYTES: u64 = 4 << 20;
const SPARE_REQUESTS: usize = 64;

#[derive(Clone, Copy)]
struct Group<'a> {
    file: &'a TableFile,
    number: usize,
    rows: u32,
}

impl Group<'_> {
    fn is_remote(&self) -> bool {
        self.file.data.store.bucket().is_some()
    }
}

impl Snapshot {
    /// Some rows of a column, the same ones for every column. Blocks the first time.
    pub fn sample(&self, column: usize) -> Result<Column> {
        let (holder, mut known) = (&self.store.io.samples, self.estimates[column].sample.lock());
        if let Some((sample, key)) = &*known
            && let Some(sample) = sample.upgrade()
        {
            holder.touch(*key);
            return Ok(Column::clone(&sample));
        }
        let (sample, key) = (Arc::new(read(self, column)?), holder.new_key());
        holder.insert(key, sample.clone(), sample.vector().bytes());
        *known = Some((Arc::downgrade(&sample), key));
        Ok(Column::clone(&sample))
    }

    /// Starts on a sample that would wait for the network. The first that does brings the cheap ones along.
    pub fn prefetch_sample(self: &Arc<Self>, column: usize) {
        if !self.is_remote() {
            return;
        }
        self.start_sample(column);
        if !self.is_partition_column(column) && !self.has_log() {
            let start = || cheap_columns(self).into_iter().for_each(|column| self.start_sample(column));
            self.cheap_samples.call_once(|| veer_expr::interrupt::uninterrupted(start));
        }
    }

    fn start_sample(self: &Arc<Self>, column: usize) {
        if self.estimates[column].sample.try_lock().is_some_and(|sample| sample.is_none()) {
            let table = self.clone();
            self.store.io.runtime.spawn_blocking(move || table.sample(column));
        }
    }

    /// What `estimate` made of the column's sample, the first time that there was one.
    pub fn distinct_count(&self, column: usize, estimate: impl FnOnce(&Column) -> u64) -> Result<u64> {
        if let Some(known) = self.estimates[column].distinct_count.get() {
            return Ok(*known);
        }
        let sample = self.sample(column)?;
        Ok(*self.estimates[column].distinct_count.get_or_init(|| estimate(&sample)))
    }
}

/// The narrowest columns. Later queries are likely to filter or join on them, and would each wait for a round trip.
fn cheap_columns(table: &Snapshot) -> Vec<usize> {
    let files: Vec<_> = table.loaded_entries().filter_map(FileEntry::at_hand).collect();
    let groups = choose_groups(&files);
    let bytes = |column| {
        let ranges = groups.iter().filter_map(|&group| fetched_range(group, column));
        ranges.map(|range| range.end - range.start).sum::<u64>()
    };
    let mut columns: Vec<_> = (0..table.columns().len()).map(|column| (bytes(column), column)).collect();
    columns.sort_unstable();
    let affordable = columns.into_iter().scan(SPARE_BYTES, |left, (bytes, column)| {
        *left = left.checked_sub(bytes)?;
        Some(column)
    });
    affordable.take(SPARE_REQUESTS / groups.len().max(1)).collect()
}

fn fetched_range(group: Group, column: usize) -> Option<Range<u64>> {
    let Source::Stored(stored) = group.file.sources[column] else { return None };
    let range = group.file.data.fetched_range(group.number, stored);
    let share = (range.end - range.start) / u64::from((group.rows / SPAN_ROWS / 2).max(1));
    Some(range.start..range.end.min(range.start + share + SPAN_SLACK))
}

fn read(table: &Snapshot, column: usize) -> Result<Column> {
    let field = table.field(column);
    let files = sampled_files(table)?;
    let groups = choose_groups(&files);
    let spanned: u64 = groups.iter().map(|group| u64::from(group.rows.min(SPAN_ROWS))).sum();
    let total_rows = spanned.min(SAMPLE_ROWS.into()) as usize;
    let remote: Vec<_> = groups.iter().filter(|group| group.is_remote()).map(|&group| fetch(group, column)).collect();
    let mut fetched = Vec::new().into_iter();
    if !remote.is_empty() {
        fetched = patiently(table, futures::future::try_join_all(remote))?.into_iter();
    }
    let mut sample = VectorBuilder::new(field.ty.physical());
    for group in groups {
        let fetched = if group.is_remote() { fetched.next() } else { None };
        let span = group.rows.min(SPAN_ROWS);
        let rows = spread(span, (u64::from(span) * u64::from(SAMPLE_ROWS) / spanned) as u32);
        if rows.is_empty() {
            continue;
        }
        let data = &group.file.data;
        let (footer, file) = match fetched {
            Some(fetched) => fetched,
            None => (data.local_footer()?, OpenFile::open(&data.store, &data.object, Arc::default())?),
        };
        let (file, source) = (Arc::new(file), &group.file.sources[column]);
        guarded(&data.object, || {
            if let Source::Stored(stored) = source {
                check_size(&footer.reader.size(group.number, *stored, Some(&file)), total_rows)?;
            }
            let mut reader = ColumnReader::new(field, source, group.number, &footer, file)?;
            // Each value may keep its page in memory until it is copied.
            for rows in rows.chunks(ROWS_AT_ONCE) {
                let decoded = reader.read(Rows::Some(rows))?;
                sample.extend(&reader.column(decoded)?);
            }
            Ok(())
        })?;
    }
    Ok(sample.finish().into())
}

fn check_size(size: &ColumnSize, rows: usize) -> Result<()> {
    if size.buffers > LARGEST_PAGES || size.copied_row_bytes.saturating_mul(rows) > LARGEST_SAMPLE {
        bail!(PROGRAM_LIMIT_EXCEEDED, "its values are too large to sample");
    }
    Ok(())
}

/// The footer of the row group's file, and the column's bytes.
async fn fetch(group: Group<'_>, column: usize) -> Result<(Arc<Footer>, OpenFile)> {
    let data = &group.file.data;
    let mut pieces = Vec::new();
    if let Some(bytes) = data.whole() {
        pieces.push(Piece { start: 0, bytes });
    } else if let Some(range) = fetched_range(group, column).filter(|range| !range.is_empty()) {
        pieces.push(Piece { start: range.start, bytes: cached_range(&data.store, &data.object, range).await? });
    }
    Ok((data.footer().await?, OpenFile::fetched(pieces, data.object.size, Arc::default())))
}

fn patiently<T>(table: &Snapshot, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = &table.store.io.runtime;
    let Some(bucket) = table.store.bucket() else { return runtime.block_on(work) };
    if bucket.sampling_failed.lock().is_some_and(|failed| failed.elapsed() < PAUSE_AFTER_FAILURE) {
        bail!(IO_ERROR, "the object store has just failed");
    }
    let outcome = runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await });
    let outcome = outcome.unwrap_or_else(|_| Err(error!(IO_ERROR, "the object store gave no sample in time")));
    outcome.inspect_err(|_| *bucket.sampling_failed.lock() = Some(Instant::now()))
}

/// All of a plain folder's, which are open anyway. Of a table with a log, only a few are opened.
fn sampled_files(table: &Snapshot) -> Result<Vec<Arc<TableFile>>> {
    if !table.has_log() {
        return Ok(table.loaded_entries().filter_map(FileEntry::at_hand).collect());
    }
    let mut chosen = table.sampled_files.lock();
    let entries = match &*chosen {
        Some(entries) => entries.clone(),
        None => chosen.insert(choose_files(table)?).clone(),
    };
    drop(chosen);
    patiently(table, open_all(entries))
}

fn choose_files(table: &Snapshot) -> Result<Vec<FileEntry>> {
    let count = if table.is_remote() { FEWEST_GROUPS } else { MOST_GROUPS };
    let mut segments: Vec<_> = table.segments.iter().filter(|segment| segment.summary.rows > 0).collect();
    if segments.iter().any(|segment| segment.entries().is_none()) {
        segments = evenly(&segments, FEWEST_GROUPS);
        patiently(table, load_all(&segments, &table.store))?;
    }
    let entries = segments.iter().filter_map(|segment| segment.entries()).flatten();
    let entries: Vec<_> = entries.filter(|entry| entry.stored_rows() > 0).collect();
    Ok(evenly(&entries, count).into_iter().map(FileEntry::ignoring_deletes).collect())
}

fn choose_groups(files: &[Arc<TableFile>]) -> Vec<Group<'_>> {
    let mut all = Vec::new();
    for file in files {
        let groups = file.data.groups.iter().enumerate().filter(|(_, group)| group.rows > 0);
        all.extend(groups.map(|(number, group)| Group { file, number, rows: group.rows }));
    }
    let rows: u64 = files.iter().map(|file| file.data.rows).sum();
    let affordable = (all.len() as u64 * u64::from(SPAN_ROWS) / rows.max(1)) as usize;
    evenly(&all, affordable.clamp(FEWEST_GROUPS, MOST_GROUPS))
}

/// At most `count` of them.
fn evenly<T: Copy>(all: &[T], count: usize) -> Vec<T> {
    let count = count.min(all.len());
    (0..count).map(|step| all[(2 * step + 1) * all.len() / (2 * count)]).collect()
}

/// One row from each of `count` equal strata. A fixed stride would miss values in periodic data.
fn spread(rows: u32, count: u32) -> Vec<u32> {
    let count = u64::from(count.min(rows));
    let start = |stratum: u64| stratum * u64::from(rows) / count;
    let jitter = |stratum: u64| foldhash::quality::FixedState::default().hash_one(stratum);
    (0..count)
        .map(|stratum| (start(stratum) + jitter(stratum) % (start(stratum + 1) - start(stratum))) as u32)
        .collect()
}
