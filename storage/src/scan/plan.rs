//! Opens some of the files that pruning left, and prunes their row groups.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use veer_expr::Result;

use super::candidates::{Candidate, Partitions};
use super::prune::{Outcome, Possible, Pruner};
use super::spec::ScanSpec;
use crate::data_file::Footer;
use crate::snapshot::{FileEntry, TableFile, open_all};

/// A larger row group is split among workers, although each then decodes the dictionaries again.
const MORSEL_ROWS: u32 = 1 << 18;
/// The footers that pruning holds at once.
const CONCURRENT_FOOTERS: usize = 128;

/// The parts of some files.
pub struct ScanPlan {
    spec: Arc<ScanSpec>,
    files: Vec<Arc<TableFile>>,
    /// In the order in which they are given out.
    pub parts: Vec<Part>,
    next_part: AtomicUsize,
}

/// Some rows of a row group: the work of one morsel.
pub struct Part {
    /// Among the plan's.
    pub file: usize,
    /// Among the file's.
    pub group: usize,
    /// How many rows the table has before the row group, and how many of those the file has.
    pub start_in_table: u64,
    pub start_in_file: u64,
    pub rows: Range<u32>,
    /// For each test, whether the statistics prove that every row passes.
    pub proven: Arc<[bool]>,
    /// What the column of the scan's bound may be.
    bounded: Option<Arc<Possible>>,
}

/// A candidate, with its file if that is at hand.
pub type Taken = (Candidate, Option<Arc<TableFile>>);

impl std::ops::Deref for ScanPlan {
    type Target = ScanSpec;

    fn deref(&self) -> &ScanSpec {
        &self.spec
    }
}

impl ScanPlan {
    pub async fn new(spec: &Arc<ScanSpec>, taken: Vec<Taken>, partitions: &mut Partitions) -> Result<ScanPlan> {
        let closed = taken.iter().filter(|(_, file)| file.is_none()).map(|(candidate, _)| candidate.entry.clone());
        let mut opened = open_all(closed.collect()).await?.into_iter();
        let mut pruner = spec.pruner();
        let (mut candidates, mut files) = (Vec::new(), Vec::new());
        for (mut candidate, file) in taken {
            let file = file.or_else(|| opened.next()).expect("each closed file was opened");
            if judge_by_footer(spec, &mut candidate, &file, &mut pruner, partitions) {
                candidates.push(candidate);
                files.push(file);
            }
        }

        let mut plan = ScanPlan { spec: spec.clone(), files, parts: Vec::new(), next_part: AtomicUsize::new(0) };
        let needs_footer = |plan: &ScanPlan, file: usize| {
            plan.files[file].data.groups.len() > 1 && candidates[file].proven.contains(&false)
        };
        for first in (0..candidates.len()).step_by(CONCURRENT_FOOTERS) {
            let numbers = first..candidates.len().min(first + CONCURRENT_FOOTERS);
            let wanted = numbers.clone().filter(|&file| needs_footer(&plan, file));
            let wanted: Vec<_> = wanted.map(|file| plan.files[file].data.footer()).collect();
            let mut footers = futures::future::try_join_all(wanted).await?.into_iter();
            for file in numbers {
                let footer = if needs_footer(&plan, file) { footers.next() } else { None };
                plan.add_parts(file, &candidates[file], footer.as_deref(), &mut pruner, partitions);
            }
        }
        plan.count_row_groups();
        plan.start_at_better_end();
        Ok(plan)
    }

    /// Without its footer, all of a file's row groups stay.
    fn add_parts(
        &mut self,
        number: usize,
        candidate: &Candidate,
        footer: Option<&Footer>,
        pruner: &mut Pruner,
        partitions: &mut Partitions,
    ) {
        let (spec, file) = (&self.spec, &self.files[number]);
        let (mut next_start, earlier_parts) = (0, self.parts.len());
        for (group, rows) in file.data.groups.iter().map(|group| group.rows).enumerate().filter(|(_, rows)| *rows > 0) {
            let start_in_file = next_start;
            next_start += u64::from(rows);
            let possible = |slot| match footer {
                Some(footer) => spec.possible(file, slot, &footer.statistics[group], rows.into()),
                None => spec.possible(file, slot, &file.data.statistics, file.data.rows),
            };
            let outcome = match footer {
                Some(_) => pruner.judge(&possible),
                None => Outcome::MayPass(candidate.proven.clone()),
            };
            partitions.record(candidate.entry.path(), &outcome);
            let Outcome::MayPass(proven) = outcome else { continue };
            let bounded = spec.bounded_slot().map(|slot| Arc::new(possible(slot)));
            let start_in_table = candidate.start.wrapping_add(start_in_file);
            for rows in part_rows(rows) {
                let (proven, bounded) = (proven.clone(), bounded.clone());
                self.parts.push(Part { file: number, group, start_in_table, start_in_file, rows, proven, bounded });
            }
        }
        if self.parts.len() == earlier_parts {
            spec.counters.files_pruned.fetch_add(1, Relaxed);
        }
        spec.counters.rows_deleted.fetch_add(file.deleted_rows(), Relaxed);
    }

    fn count_row_groups(&self) {
        let groups = self.files.iter().flat_map(|file| &file.data.groups);
        let all = self.table.row_groups.unwrap_or_else(|| groups.filter(|group| group.rows > 0).count() as u64);
        let left = self.parts.iter().filter(|part| part.rows.start == 0).count() as u64;
        self.counters.row_groups.fetch_add(all, Relaxed);
        self.counters.row_groups_pruned.fetch_add(all - left, Relaxed);
    }

    fn start_at_better_end(&mut self) {
        if let [Part { bounded: Some(first), .. }, .., Part { bounded: Some(last), .. }] = &self.parts[..]
            && self.is_last_better(first, last)
        {
            self.parts.reverse();
        }
    }

    pub fn file(&self, part: &Part) -> &TableFile {
        &self.files[part.file]
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.rows.len() as u64).sum()
    }

    /// The number of the next part that is still wanted.
    pub fn take_part(&self) -> Option<usize> {
        loop {
            let number = self.next_part.fetch_add(1, Relaxed);
            let part = self.parts.get(number)?;
            self.counters.rows_taken.fetch_add(part.rows.len() as u64, Relaxed);
            if !self.is_ruled_out(part) {
                return Some(number);
            }
            self.counters.row_groups_pruned.fetch_add(u64::from(part.rows.start == 0), Relaxed);
        }
    }

    /// By the bound, as it is now.
    pub fn is_ruled_out(&self, part: &Part) -> bool {
        part.bounded.as_ref().is_some_and(|possible| self.is_past_bound(possible))
    }
}

/// A footer's statistics are more exact than a log's, and say which columns a file lacks. False if they rule it out.
fn judge_by_footer(
    spec: &ScanSpec,
    candidate: &mut Candidate,
    file: &TableFile,
    pruner: &mut Pruner,
    partitions: &mut Partitions,
) -> bool {
    if matches!(candidate.entry, FileEntry::Open(_)) || file.data.is_stand_in {
        return true;
    }
    match pruner.judge(&|slot| spec.possible(file, slot, &file.data.statistics, file.data.rows)) {
        Outcome::MayPass(proven) => candidate.proven = proven,
        failed => {
            partitions.record(candidate.entry.path(), &failed);
            spec.counters.files_pruned.fetch_add(1, Relaxed);
            return false;
        }
    }
    true
}

/// The rows of each of a row group's parts.
pub fn part_rows(rows: u32) -> impl Iterator<Item = Range<u32>> {
    let size = rows.div_ceil(rows.div_ceil(MORSEL_ROWS));
    (0..rows).step_by(size as usize).map(move |start| start..rows.min(start + size))
}
