//! What all parts of a scan have in common.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use veer_expr::{Attribute, ColumnStatistics, Result, SortOrder};

use super::prune::{Possible, Pruner, keys_rule_out};
use super::request::{Condition, ScanRequest, Test};
use crate::cache::ColumnCache;
use crate::snapshot::{FileEntry, Snapshot, Summary, TableFile};

#[derive(Clone, Copy, Debug, Default)]
pub struct ScanCounters {
    pub files_pruned: u64,
    /// All of a plain folder's. For a table with a log, those of the files that were opened.
    pub row_groups: u64,
    pub row_groups_pruned: u64,
    /// In the files that were opened.
    pub rows_deleted: u64,
    pub bytes_read: u64,
    /// Of the rows that pruning left, those that were given out or ruled out since.
    pub rows_taken: u64,
}

#[derive(Default)]
pub struct Counters {
    pub files_pruned: AtomicU64,
    pub row_groups: AtomicU64,
    pub row_groups_pruned: AtomicU64,
    pub rows_deleted: AtomicU64,
    pub bytes_read: Arc<AtomicU64>,
    pub rows_taken: AtomicU64,
}

impl Counters {
    pub fn get(&self) -> ScanCounters {
        ScanCounters {
            files_pruned: self.files_pruned.load(Relaxed),
            row_groups: self.row_groups.load(Relaxed),
            row_groups_pruned: self.row_groups_pruned.load(Relaxed),
            rows_deleted: self.rows_deleted.load(Relaxed),
            bytes_read: self.bytes_read.load(Relaxed),
            rows_taken: self.rows_taken.load(Relaxed),
        }
    }
}

pub struct ScanSpec {
    pub table: Arc<Snapshot>,
    pub columns: Vec<(usize, Attribute)>,
    pub output_slots: Vec<usize>,
    pub tests: Vec<Test>,
    pub cache: Option<Arc<ColumnCache>>,
    pub counters: Counters,
    /// The key filter of a TopN, which tightens while the scan runs.
    bound: Option<(usize, SortOrder)>,
}

impl ScanSpec {
    pub fn new(table: Arc<Snapshot>, request: ScanRequest) -> Result<ScanSpec> {
        let tests = request.tests()?;
        let bound = tests.iter().enumerate().find_map(|(number, test)| match &test.condition {
            Condition::Key(filter) => Some((number, filter.order()?)),
            Condition::Filter(_) => None,
        });
        let output_slots = request.slots(&request.output)?;
        let ScanRequest { columns, cache, .. } = request;
        Ok(ScanSpec { table, columns, output_slots, tests, cache, counters: Counters::default(), bound })
    }

    pub fn pruner(&self) -> Pruner<'_> {
        Pruner::new(&self.columns, &self.tests)
    }

    /// The slots that are read where these tests are proven. Some may come twice.
    pub fn slots_read<'a>(&'a self, proven: &'a [bool]) -> impl Iterator<Item = usize> + 'a {
        let unproven = self.tests.iter().zip(proven).filter(|(_, proven)| !**proven);
        unproven.flat_map(|(test, _)| &test.slots).chain(&self.output_slots).copied()
    }

    /// What a slot's column may be in some `rows` of a file, of whose own columns `stored` is known there.
    pub fn possible(&self, file: &TableFile, slot: usize, stored: &[ColumnStatistics], rows: u64) -> Possible {
        let column = self.columns[slot].0;
        Possible::of(&file.statistics_within(column, &self.table.columns()[column].ty, stored, rows), rows)
    }

    pub fn possible_in_entry(&self, entry: &FileEntry, slot: usize) -> Possible {
        match entry {
            FileEntry::Open(file) => self.possible(file, slot, &file.data.statistics, file.data.rows),
            FileEntry::Logged(logged) => self.possible_in_summary(&logged.summary, slot),
        }
    }

    pub fn possible_in_summary(&self, summary: &Summary, slot: usize) -> Possible {
        let column = self.columns[slot].0;
        Possible::of(&summary.statistics(column), summary.rows).within(summary.buckets_of(column))
    }

    /// The slot that a TopN's bound is on.
    pub fn bounded_slot(&self) -> Option<usize> {
        self.bound.map(|(test, _)| self.tests[test].slots[0])
    }

    /// By the bound as it is now, for rows whose bounded column may be `possible`.
    pub fn is_past_bound(&self, possible: &Possible) -> bool {
        matches!(self.bound.map(|(test, _)| &self.tests[test].condition), Some(Condition::Key(filter)) if keys_rule_out(filter, possible))
    }

    /// Whether a TopN had better start at the end. In sorted files, that makes its bound exact at once.
    pub fn is_last_better(&self, first: &Possible, last: &Possible) -> bool {
        match (self.bound, first.range(), last.range()) {
            (Some((_, order)), Some((first, _)), Some((last, _))) => order.compare(last, first).is_lt(),
            _ => false,
        }
    }
}
