//! Asks the Bloom filters and page indexes of the row groups that their statistics have left.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use futures::{StreamExt, TryStreamExt, stream};
use veer_expr::{ColumnStatistics, Result, Value, parallel};

use super::fetch::merged;
use super::part::{Access, PageSelection, Part};
use super::prune::{Outcome, Possible};
use super::spec::ScanSpec;
use crate::data_file::Footer;
use crate::file::{OpenFile, Piece, cached_range};
use crate::file_format::{Lookup, Page};
use crate::snapshot::{Source, TableFile};
use crate::types::widen::widen_statistics;

/// A smaller row group takes less time to read than its indexes do: from a disk, and from a bucket.
const LEAST_BYTES: [u64; 2] = [16 << 10, 256 << 10];
/// Where the footers of a bucket leave more row groups, the first rows would wait too long for all their indexes.
const MOST_REMOTE_GROUPS: usize = 2048;
const CONCURRENT_GROUPS: usize = 64;

/// `groups` each have all the rows of a row group. Gives those that may still have rows that pass.
pub async fn consult(spec: &ScanSpec, files: &[Arc<TableFile>], groups: Vec<Part>) -> Result<Vec<Part>> {
    let indexes = Indexes { spec, files, sought: vec![OnceLock::new(); spec.tests.len()] };
    let is_remote = |group: &Part| files[group.file].data.store.bucket().is_some();
    let worthwhile = (0..groups.len()).filter(|&number| indexes.is_worthwhile(&groups[number]));
    let (mut remote, local): (Vec<_>, Vec<_>) = worthwhile.partition(|&number| is_remote(&groups[number]));
    remote.truncate(if remote.len() > MOST_REMOTE_GROUPS { 0 } else { MOST_REMOTE_GROUPS });

    let shares = parallel::map(local.chunks(16), |share| {
        share.iter().map(|&number| Ok((number, indexes.read(&groups[number])?))).collect::<Result<Vec<_>>>()
    });
    let mut verdicts = shares.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let fetches: Vec<_> = remote.iter().map(|&number| indexes.fetch(&groups[number])).collect();
    let fetched: Vec<_> = stream::iter(fetches).buffered(CONCURRENT_GROUPS).try_collect().await?;
    verdicts.extend(remote.into_iter().zip(fetched));

    let mut groups: Vec<_> = groups.into_iter().map(Some).collect();
    for (number, access) in verdicts {
        groups[number] = groups[number].take().zip(access).map(|(group, access)| Part { access, ..group });
    }
    Ok(groups.into_iter().flatten().collect())
}

struct Indexes<'a> {
    spec: &'a ScanSpec,
    files: &'a [Arc<TableFile>],
    /// For each test, once it is wanted.
    sought: Vec<OnceLock<Option<Vec<Value>>>>,
}

impl Indexes<'_> {
    fn stored(&self, group: &Part, slot: usize) -> Option<usize> {
        if let Source::Stored(stored) = self.files[group.file].sources[self.spec.columns[slot].0] {
            Some(stored)
        } else {
            None
        }
    }

    /// The tests that are still open, and read one stored column: each one's number, its slot and that column.
    fn open_tests<'b>(&'b self, group: &'b Part) -> impl Iterator<Item = (usize, usize, usize)> + 'b {
        self.spec.tests.iter().enumerate().filter_map(|(number, test)| match test.slots[..] {
            [slot] if !group.proven[number] && !self.spec.is_bound(number) => {
                Some((number, slot, self.stored(group, slot)?))
            }
            _ => None,
        })
    }

    fn is_worthwhile(&self, group: &Part) -> bool {
        let data = &self.files[group.file].data;
        if !data.has_indexes {
            return false;
        }
        let ranges = self.spec.slots_read(&group.proven).filter_map(|slot| self.stored(group, slot));
        let bytes: u64 = ranges.map(|stored| &data.groups[group.group].bytes[stored]).map(|it| it.end - it.start).sum();
        let first_rows = self.spec.part_rows(group.rows.end).next().unwrap_or_default();
        let is_cached =
            |stored| self.spec.cache.is_some() && data.cached.get(group.group, &first_rows, stored).chunk().is_some();
        let is_large = bytes >= LEAST_BYTES[usize::from(data.store.bucket().is_some())];
        is_large && self.open_tests(group).any(|(.., stored)| !is_cached(stored))
    }

    fn read(&self, group: &Part) -> Result<Option<Access>> {
        let data = &self.files[group.file].data;
        let file = OpenFile::open(&data.store, &data.object, self.spec.counters.bytes_read.clone())?;
        let verdict = self.judge(group, &*data.local_footer()?, &file).unwrap_or(Some(Access::AllRows));
        Ok(self.noted(group, verdict))
    }

    async fn fetch(&self, group: &Part) -> Result<Option<Access>> {
        let data = &self.files[group.file].data;
        let (footer, mut pieces) = (data.footer().await?, Vec::new());
        pieces.extend(data.whole().map(|bytes| Piece { start: 0, bytes }));
        loop {
            let missing = match self.judge(
                group,
                &footer,
                &OpenFile::fetched(pieces.clone(), data.object.size, Arc::default()),
            ) {
                Ok(verdict) => return Ok(self.noted(group, verdict)),
                Err(missing) => missing,
            };
            let requests = merged(missing).into_iter().map(|range| {
                let file = data.clone();
                data.store.io.run(async move {
                    Ok(Piece { start: range.start, bytes: cached_range(&file.store, &file.object, range).await? })
                })
            });
            let fetched = futures::future::try_join_all(requests.collect::<Vec<_>>()).await?;
            self.spec
                .counters
                .bytes_read
                .fetch_add(fetched.iter().map(|piece| piece.bytes.len() as u64).sum(), Relaxed);
            pieces.extend(fetched);
        }
    }

    /// Pages are read past the cache. So a row group whose pages are wanted a second time is read whole, and fills it.
    fn noted(&self, group: &Part, verdict: Option<Access>) -> Option<Access> {
        let counters = &self.spec.counters;
        match &verdict {
            None => _ = counters.row_groups_filtered.fetch_add(1, Relaxed),
            Some(Access::Pages(selection)) => {
                let slot = self.files[group.file].data.cached.get(group.group, &group.rows, usize::MAX);
                if self.spec.cache.as_ref().is_some_and(|cache| cache.touch(&slot) > 0) {
                    return Some(Access::AllRows);
                }
                let kept: usize = selection.rows.iter().map(Range::len).sum();
                counters.rows_skipped.fetch_add((group.rows.len() - kept) as u64, Relaxed);
            }
            Some(_) => {}
        }
        verdict
    }

    /// `None` if no row can pass.
    fn judge(&self, group: &Part, footer: &Footer, file: &OpenFile) -> Lookup<Option<Access>> {
        // Both are asked before either's bytes are waited for.
        let (may_pass, selection) = (self.may_pass(group, footer, file), self.select_pages(group, footer, file));
        let mut selection = match (may_pass, selection) {
            (Ok(false), _) => return Ok(None),
            (Ok(true), Ok(selection)) => selection,
            (a, b) => return Err(a.err().into_iter().chain(b.err()).flatten().collect()),
        };
        let kept: usize = selection.rows.iter().map(Range::len).sum();
        if kept == 0 || kept > group.rows.len() / 2 {
            return Ok((kept > 0).then_some(Access::AllRows));
        }
        // From a bucket, only the wanted pages of the other columns are fetched too.
        let others = self.spec.slots_read(&group.proven).filter_map(|slot| self.stored(group, slot));
        let others = others.filter(|&stored| !file.is_local() && selection.pages_of(stored).is_none());
        let found =
            all(others.map(|stored| Ok(footer.reader.pages(group.group, stored, file)?.map(|it| (stored, it)))))?;
        selection.pages.extend(found.into_iter().flatten());
        Ok(Some(Access::Pages(selection.into())))
    }

    fn may_pass(&self, group: &Part, footer: &Footer, file: &OpenFile) -> Lookup<bool> {
        let answers = self.open_tests(group).map(|(test, slot, stored)| {
            let (own, wanted) = (self.files[group.file].data.schema.type_of(stored), self.spec.columns[slot].1.ty());
            let sought = self.sought[test].get_or_init(|| self.spec.tests[test].sought_values());
            let Some(sought) = sought.as_ref().filter(|_| own == wanted || own.is_integer() && wanted.is_integer())
            else {
                return Ok(true);
            };
            let within = match &footer.statistics[group.group][stored].range {
                Some((low, high)) => {
                    let from_low = &sought[sought.partition_point(|value| value < low)..];
                    &from_low[..from_low.partition_point(|value| value <= high)]
                }
                None => sought,
            };
            footer.reader.may_hold(group.group, stored, within, file)
        });
        Ok(!all(answers)?.contains(&false))
    }

    fn select_pages(&self, group: &Part, footer: &Footer, file: &OpenFile) -> Lookup<PageSelection> {
        let mut columns: Vec<_> = self.open_tests(group).map(|(_, slot, stored)| (slot, stored)).collect();
        columns.sort_unstable();
        columns.dedup();
        let found = all(columns.iter().map(|&(_, stored)| footer.reader.page_statistics(group.group, stored, file)))?;
        let mut selection = PageSelection { rows: vec![group.rows.clone()], pages: Vec::new() };
        for ((slot, stored), found) in columns.into_iter().zip(found) {
            let Some(found) = found else { continue };
            let passing = self.passing_rows(group, (slot, stored), found.pages.iter().zip(&found.statistics));
            selection.rows = passing.into_iter().flat_map(|rows| selection.within(rows)).collect();
            selection.pages.push((stored, found.pages));
        }
        Ok(selection)
    }

    fn passing_rows<'p>(
        &self,
        group: &Part,
        (slot, stored): (usize, usize),
        pages: impl Iterator<Item = (&'p Page, &'p ColumnStatistics)>,
    ) -> Vec<Range<u32>> {
        let (own, wanted) = (self.files[group.file].data.schema.type_of(stored), self.spec.columns[slot].1.ty());
        let (mut pruner, mut passing) = (self.spec.pruner(), Vec::<Range<u32>>::new());
        for (Page { rows, .. }, known) in pages {
            let possible = Possible::of(&widen_statistics(known, own, wanted), rows.len() as u64);
            let column = |other| if other == slot { possible.clone() } else { Possible::ANYTHING };
            match (pruner.judge(&column), passing.last_mut()) {
                (Outcome::MayPass(_), Some(last)) if last.end == rows.start => last.end = rows.end,
                (Outcome::MayPass(_), _) => passing.push(rows.clone()),
                _ => {}
            }
        }
        passing
    }
}

/// All the answers, or all the bytes that any of them needs.
fn all<T>(lookups: impl Iterator<Item = Lookup<T>>) -> Lookup<Vec<T>> {
    let (mut answers, mut missing) = (Vec::new(), Vec::new());
    for lookup in lookups {
        match lookup {
            Ok(answer) => answers.push(answer),
            Err(ranges) => missing.extend(ranges),
        }
    }
    if missing.is_empty() { Ok(answers) } else { Err(missing) }
}
