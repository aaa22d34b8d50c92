//! Prunes a table's files, and then the row groups of those that are left.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use veer_expr::{Attribute, ColumnStatistics, Result, SortOrder};

use super::prune::{Outcome, Possible, Pruner, keys_rule_out};
use super::request::{Condition, ScanRequest, Test};
use crate::cache::ColumnCache;
use crate::data_file::Footer;
use crate::snapshot::{Snapshot, TableFile};

/// A larger row group is split among workers, although each then decodes the dictionaries again.
const MORSEL_ROWS: u32 = 1 << 18;
/// The footers that pruning holds at once.
const CONCURRENT_FOOTERS: usize = 128;

#[derive(Clone, Copy, Debug, Default)]
pub struct ScanCounters {
    /// All of the table's.
    pub row_groups: u64,
    pub row_groups_pruned: u64,
    /// The folders that hold the table's rows.
    pub partitions: u64,
    /// Those that only the key filters ruled out.
    pub partitions_pruned_by_keys: u64,
    pub bytes_read: u64,
    /// Of the rows that pruning left, those that were given out or ruled out since.
    pub rows_taken: u64,
}

/// What a scan's morsels have in common.
pub struct ScanPlan {
    pub table: Arc<Snapshot>,
    pub columns: Vec<(usize, Attribute)>,
    pub output_slots: Vec<usize>,
    pub tests: Vec<Test>,
    pub cache: Option<Arc<ColumnCache>>,
    /// In the order in which they are given out.
    pub parts: Vec<Part>,
    pub bytes_read: Arc<AtomicU64>,
    /// The key filter of a TopN, which tightens while the scan runs.
    bound: Option<(usize, SortOrder)>,
    pruning: ScanCounters,
    next_part: AtomicUsize,
    pruned_late: AtomicU64,
    rows_taken: AtomicU64,
}

/// Some rows of a row group: the work of one morsel.
pub struct Part {
    /// Among the table's.
    pub file: usize,
    /// Among the file's.
    pub group: usize,
    /// How many rows the table has before the row group.
    pub group_start: u64,
    pub rows: Range<u32>,
    /// For each test, whether the statistics prove that every row passes.
    pub proven: Arc<[bool]>,
    /// What the column of the scan's bound may be.
    bounded: Option<Arc<Possible>>,
}

/// A file that its own statistics don't rule out.
struct Candidate {
    file: usize,
    /// How many rows the table has before it.
    start: u64,
    proven: Arc<[bool]>,
    needs_footer: bool,
}

/// Which partitions have rows that pass the filters, and which of them also pass the key filters.
#[derive(Default)]
struct Partitions<'a>(HashMap<&'a str, (bool, bool)>);

impl<'a> Partitions<'a> {
    fn of(&mut self, file: &'a TableFile) -> &mut (bool, bool) {
        self.0.entry(file.folder()).or_default()
    }

    fn record(&mut self, file: &'a TableFile, outcome: &Outcome) {
        let (passes_filters, passes_keys) = self.of(file);
        *passes_filters |= !matches!(outcome, Outcome::FailsFilter);
        *passes_keys |= matches!(outcome, Outcome::MayPass(_));
    }
}

impl ScanPlan {
    pub async fn new(table: Arc<Snapshot>, request: ScanRequest) -> Result<ScanPlan> {
        let tests = request.tests()?;
        let bound = tests.iter().enumerate().find_map(|(number, test)| match &test.condition {
            Condition::Key(filter) => Some((number, filter.order()?)),
            Condition::Filter(_) => None,
        });
        let mut plan = ScanPlan {
            table,
            output_slots: request.slots(&request.output)?,
            columns: request.columns,
            tests,
            cache: request.cache,
            parts: Vec::new(),
            bytes_read: Arc::default(),
            bound,
            pruning: ScanCounters::default(),
            next_part: AtomicUsize::new(0),
            pruned_late: AtomicU64::new(0),
            rows_taken: AtomicU64::new(0),
        };
        (plan.parts, plan.pruning) = plan.prune().await?;
        plan.start_at_better_end();
        Ok(plan)
    }

    async fn prune(&self) -> Result<(Vec<Part>, ScanCounters)> {
        let files = &self.table.files;
        let mut pruner = Pruner::new(&self.columns, &self.tests);
        let mut partitions = Partitions::default();
        let (mut candidates, mut start) = (Vec::new(), 0);
        for (number, file) in files.iter().enumerate().filter(|(_, file)| file.data.rows > 0) {
            match pruner.judge(&|slot| self.possible(file, slot, &file.data.statistics, file.data.rows)) {
                Outcome::MayPass(proven) => {
                    let needs_footer = file.data.groups.len() > 1 && proven.contains(&false);
                    candidates.push(Candidate { file: number, start, proven, needs_footer });
                }
                failed => partitions.record(file, &failed),
            }
            start += file.data.rows;
        }

        let mut parts = Vec::new();
        for candidates in candidates.chunks(CONCURRENT_FOOTERS) {
            let wanted = candidates.iter().filter(|candidate| candidate.needs_footer);
            let wanted: Vec<_> = wanted.map(|candidate| files[candidate.file].data.footer()).collect();
            let mut footers = futures::future::try_join_all(wanted).await?.into_iter();
            for candidate in candidates {
                let footer = if candidate.needs_footer { footers.next() } else { None };
                self.add_parts(candidate, footer.as_deref(), &mut pruner, &mut partitions, &mut parts);
            }
        }

        let row_groups = files.iter().flat_map(|file| &file.data.groups).filter(|group| group.rows > 0).count() as u64;
        let counters = ScanCounters {
            row_groups,
            row_groups_pruned: row_groups - parts.iter().filter(|part| part.rows.start == 0).count() as u64,
            partitions: partitions.0.len() as u64,
            partitions_pruned_by_keys: partitions.0.values().filter(|&&passes| passes == (true, false)).count() as u64,
            ..ScanCounters::default()
        };
        Ok((parts, counters))
    }

    /// Without its footer, all of a file's row groups stay.
    fn add_parts<'a>(
        &'a self,
        candidate: &Candidate,
        footer: Option<&Footer>,
        pruner: &mut Pruner,
        partitions: &mut Partitions<'a>,
        parts: &mut Vec<Part>,
    ) {
        let file = &self.table.files[candidate.file];
        let mut next_start = candidate.start;
        for (group, rows) in file.data.groups.iter().map(|group| group.rows).enumerate().filter(|(_, rows)| *rows > 0) {
            let group_start = next_start;
            next_start += u64::from(rows);
            let possible = |slot| match footer {
                Some(footer) => self.possible(file, slot, &footer.statistics[group], rows.into()),
                None => self.possible(file, slot, &file.data.statistics, file.data.rows),
            };
            let outcome = match footer {
                Some(_) => pruner.judge(&possible),
                None => Outcome::MayPass(candidate.proven.clone()),
            };
            partitions.record(file, &outcome);
            let Outcome::MayPass(proven) = outcome else { continue };
            let bounded = self.bound.map(|(test, _)| Arc::new(possible(self.tests[test].slots[0])));
            for rows in part_rows(rows) {
                let (proven, bounded) = (proven.clone(), bounded.clone());
                parts.push(Part { file: candidate.file, group, group_start, rows, proven, bounded });
            }
        }
    }

    /// What a slot's column may be in some `rows` of a file, of whose own columns `stored` is known there.
    pub fn possible(&self, file: &TableFile, slot: usize, stored: &[ColumnStatistics], rows: u64) -> Possible {
        Possible::of(&self.table.statistics_within(file, self.columns[slot].0, stored, rows), rows)
    }

    /// In sorted files, that makes a TopN's bound exact at once.
    fn start_at_better_end(&mut self) {
        let (Some((_, order)), [first, .., last]) = (self.bound, &self.parts[..]) else { return };
        let [first, last] = [first, last].map(|part| Some(part.bounded.as_ref()?.range()?.0));
        if first.zip(last).is_some_and(|(first, last)| order.compare(last, first).is_lt()) {
            self.parts.reverse();
        }
    }

    pub fn file(&self, part: &Part) -> &TableFile {
        &self.table.files[part.file]
    }

    /// The number of the next part that is still wanted.
    pub fn take_part(&self) -> Option<usize> {
        loop {
            let number = self.next_part.fetch_add(1, Relaxed);
            let part = self.parts.get(number)?;
            self.rows_taken.fetch_add(part.rows.len() as u64, Relaxed);
            if !self.is_ruled_out(part) {
                return Some(number);
            }
            self.pruned_late.fetch_add(u64::from(part.rows.start == 0), Relaxed);
        }
    }

    /// By the bound, as it is now.
    pub fn is_ruled_out(&self, part: &Part) -> bool {
        match (self.bound.map(|(test, _)| &self.tests[test].condition), &part.bounded) {
            (Some(Condition::Key(filter)), Some(possible)) => keys_rule_out(filter, possible),
            _ => false,
        }
    }

    pub fn counters(&self) -> ScanCounters {
        ScanCounters {
            row_groups_pruned: self.pruning.row_groups_pruned + self.pruned_late.load(Relaxed),
            bytes_read: self.bytes_read.load(Relaxed),
            rows_taken: self.rows_taken.load(Relaxed),
            ..self.pruning
        }
    }
}

/// The rows of each of a row group's parts.
pub fn part_rows(rows: u32) -> impl Iterator<Item = Range<u32>> {
    let size = rows.div_ceil(rows.div_ceil(MORSEL_ROWS));
    (0..rows).step_by(size as usize).map(move |start| start..rows.min(start + size))
}
