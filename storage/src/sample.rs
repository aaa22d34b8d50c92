//! A small sample of a table's rows, for estimates.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use veer_expr::{Column, Error, Result, VectorBuilder, bail, error};

use crate::Table;
use crate::decode::{ColumnReader, Rows};
use crate::file::{OpenFile, Piece, fetch_range, guarded};
use crate::schema::Source;
use crate::store::Bucket;
use crate::table::RowGroup;

const SAMPLE_ROWS: u32 = 8192;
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

/// The narrowest columns. Later queries are likely to filter or join on them, and would each wait for a round trip.
pub fn cheap_columns(table: &Table) -> Vec<usize> {
    let groups = choose_groups(table);
    let bytes = |column| {
        let ranges = groups.iter().filter_map(|&group| fetched_range(table, group, column));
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

fn fetched_range(table: &Table, group: RowGroup, column: usize) -> Option<Range<u64>> {
    let Source::Stored(stored) = table.source(group, column) else { return None };
    let range = table.parquet(group).column_range(group.number, *stored);
    let share = (range.end - range.start) / u64::from((group.rows / SPAN_ROWS / 2).max(1));
    Some(range.start..range.end.min(range.start + share + SPAN_SLACK))
}

pub fn read(table: &Table, column: usize) -> Result<Column> {
    let groups = choose_groups(table);
    let spanned: u64 = groups.iter().map(|group| u64::from(group.rows.min(SPAN_ROWS))).sum();
    let mut sample = VectorBuilder::new(table.columns()[column].ty.physical());
    let fetched = table.store.bucket().map(|bucket| fetch(table, bucket, &groups, column)).transpose()?;
    let mut fetched = fetched.into_iter().flatten();
    for group in groups {
        let pieces = fetched.next();
        let span = group.rows.min(SPAN_ROWS);
        let rows = spread(span, (u64::from(span) * u64::from(SAMPLE_ROWS) / spanned) as u32);
        if rows.is_empty() {
            continue;
        }
        let object = &table.parquet(group).object;
        let file = Arc::new(match pieces {
            Some(pieces) => OpenFile::fetched(pieces, object.size, Arc::default()),
            None => OpenFile::open(&table.store, object, Arc::default())?,
        });
        sample.extend(&guarded(object, || {
            let mut reader = ColumnReader::new(table, group, column, file)?;
            let decoded = reader.read(Rows::Some(&rows))?;
            reader.column(decoded)
        })?);
    }
    Ok(sample.finish().into())
}

/// The column's bytes in each of the row groups.
fn fetch(table: &Table, bucket: &Bucket, groups: &[RowGroup], column: usize) -> Result<Vec<Vec<Piece>>> {
    if bucket.sampling_failed.lock().is_some_and(|failed| failed.elapsed() < PAUSE_AFTER_FAILURE) {
        bail!(IO_ERROR, "the object store has just failed");
    }
    let fetches = groups.iter().map(async |&group| {
        let Some(range) = fetched_range(table, group, column) else { return Ok(Vec::new()) };
        let file = table.parquet(group);
        Ok::<_, Error>(vec![Piece { start: range.start, bytes: fetch_range(&table.store, &file.object, range).await? }])
    });
    let all = futures::future::try_join_all(fetches);
    let fetched = table.store.io.runtime.block_on(async { tokio::time::timeout(PATIENCE, all).await });
    let fetched = fetched.unwrap_or_else(|_| Err(error!(IO_ERROR, "the object store gave no sample in time")));
    fetched.inspect_err(|_| *bucket.sampling_failed.lock() = Some(Instant::now()))
}

fn choose_groups(table: &Table) -> Vec<RowGroup> {
    let all = table.groups.len();
    let affordable = (all as u64 * u64::from(SPAN_ROWS) / table.rows().max(1)) as usize;
    let count = affordable.clamp(FEWEST_GROUPS, MOST_GROUPS).min(all);
    (0..count).map(|step| table.groups[(2 * step + 1) * all / (2 * count)]).collect()
}

/// One row from each of `count` equal stretches. A fixed stride would miss values in periodic data.
fn spread(rows: u32, count: u32) -> Vec<u32> {
    let count = u64::from(count.min(rows));
    let start = |stretch: u64| stretch * u64::from(rows) / count;
    let jitter = |stretch: u64| foldhash::quality::FixedState::default().hash_one(stretch);
    (0..count)
        .map(|stretch| (start(stretch) + jitter(stretch) % (start(stretch + 1) - start(stretch))) as u32)
        .collect()
}
