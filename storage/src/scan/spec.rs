//! What all parts of a scan have in common.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use veer_expr::{Attribute, ColumnStatistics, Result, SortOrder};

use super::prune::{Possible, Pruner, keys_rule_out};
use super::request::{Condition, ScanRequest, Test};
use crate::cache::ColumnCache;
use crate::snapshot::{FileEntry, Snapshot, Summary, TableFile};

/// A larger row group is split among workers, although each then decodes the dictionaries again.
const MORSEL_ROWS: RangeInclusive<u64> = 1 << 16..=1 << 18;
const MORSELS_PER_THREAD: u64 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct ScanCounters {
    pub files_pruned: u64,
    /// All of a plain folder's. For a table with a log, those of the files that were opened.
    pub row_groups: u64,
    pub row_groups_pruned: u64,
    /// Of those, the ones that Bloom filters ruled out.
    pub row_groups_filtered: u64,
    /// The rows of the pages that page indexes ruled out.
    pub rows_skipped: u64,
    /// The row groups for which their statistics stood in.
    pub row_groups_summarized: u64,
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
    pub row_groups_filtered: AtomicU64,
    pub rows_skipped: AtomicU64,
    pub row_groups_summarized: AtomicU64,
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
            row_groups_filtered: self.row_groups_filtered.load(Relaxed),
            rows_skipped: self.rows_skipped.load(Relaxed),
            row_groups_summarized: self.row_groups_summarized.load(Relaxed),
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
    only_rows: Option<Arc<[u64]>>,
    pub cache: Option<Arc<ColumnCache>>,
    pub needs_only_extremes: bool,
    /// Those that may share it.
    pub threads: usize,
    /// The most rows of a morsel.
    morsel_rows: u32,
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
        let ScanRequest { columns, only_rows, cache, needs_only_extremes, threads, .. } = request;
        // It follows from the table alone, so that all queries share the cache's chunks.
        let share = (table.rows() / (MORSELS_PER_THREAD * threads.max(1) as u64))
            .clamp(*MORSEL_ROWS.start(), *MORSEL_ROWS.end());
        let morsel_rows = 1 << share.ilog2();
        Ok(ScanSpec {
            table,
            columns,
            output_slots,
            tests,
            only_rows,
            cache,
            needs_only_extremes,
            threads: threads.max(1),
            morsel_rows,
            counters: Counters::default(),
            bound,
        })
    }

    /// The rows of each of a row group's parts.
    pub fn part_rows(&self, rows: u32) -> impl Iterator<Item = Range<u32>> + use<> {
        let size = rows.div_ceil(rows.div_ceil(self.morsel_rows));
        (0..rows).step_by(size as usize).map(move |start| start..rows.min(start + size))
    }

    /// If only some rows are wanted: those among `rows` of the row group that starts at `start_in_table`, in order.
    pub fn wanted_rows(&self, start_in_table: u64, rows: &Range<u32>) -> Option<Vec<u32>> {
        let numbers =
            self.only_rows.as_ref()?.iter().filter_map(|row| row.wrapping_sub(start_in_table).try_into().ok());
        let mut wanted: Vec<u32> = numbers.filter(|row| rows.contains(row)).collect();
        wanted.sort_unstable();
        wanted.dedup();
        Some(wanted)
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
        Possible::of(&file.statistics_within(column, &self.table.field(column).ty, stored, rows), rows)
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

    pub fn is_bound(&self, test: usize) -> bool {
        self.bound.is_some_and(|(bound, _)| bound == test)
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
