//! Orders row numbers by key columns, on one thread.
//!
//! Rows are sorted by a word of the first key; those that tie are sorted by the next word, and so on. Rows that tie on
//! every key keep their order.

use std::ops::Range;

use veer_expr::{Batch, Data, SortOrder, interrupt};

use super::radix::RadixSorter;
use super::words::{Level, SortColumn, key_columns};

/// The working memory of a sort, per row.
pub const SORT_BYTES_PER_ROW: usize = 32;

pub fn order_of(all: &Batch, keys: &[(usize, SortOrder)]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..all.rows as u32).collect();
    RowSorter::default().sort(&key_columns(all, keys), &mut order);
    order
}

/// Keeps its buffers from one sort to the next.
#[derive(Default)]
pub struct RowSorter {
    radix: RadixSorter,
    words: Vec<u64>,
    /// Runs of rows that tie before a level of a key.
    ties: Vec<(Range<usize>, usize, Level)>,
}

impl RowSorter {
    pub fn sort(&mut self, keys: &[SortColumn], rows: &mut [u32]) {
        let start_of = |number: usize| keys.get(number).map(|key| (number, key.first_level()));
        self.ties.extend(start_of(0).filter(|_| rows.len() > 1).map(|(number, level)| (0..rows.len(), number, level)));
        while let Some((range, number, level)) = self.ties.pop() {
            let (key, mut start, tied) = (&keys[number], range.start, &mut rows[range]);
            if let (Data::Boxed(values), false) = (&key.values.data, key.has_words(level)) {
                let values = &**values;
                tied.sort_by(|&a, &b| {
                    interrupt::point();
                    key.order.compare(&values[a as usize], &values[b as usize])
                });
                for run in tied.chunk_by(|&a, &b| values[a as usize] == values[b as usize]) {
                    let next = start_of(number + 1).filter(|_| run.len() > 1);
                    self.ties.extend(next.map(|(number, level)| (start..start + run.len(), number, level)));
                    start += run.len();
                }
                continue;
            }
            key.words(tied, level, &mut self.words);
            self.radix.sort(&mut self.words, tied);
            if number + 1 == keys.len()
                && level != Level::Presence
                && !matches!(key.values.data, Data::Bytes(_) | Data::I128(_))
            {
                continue;
            }
            for run in self.words.chunk_by(u64::eq) {
                let rows = start..start + run.len();
                start = rows.end;
                if run.len() == 1 {
                    continue;
                }
                let next = match key.next_level(level, run[0]) {
                    Some(next) if run.len() == tied.len() => Some((number, key.past_common_prefix(tied, next))),
                    Some(next) => Some((number, next)),
                    None => start_of(number + 1),
                };
                self.ties.extend(next.map(|(number, level)| (rows, number, level)));
            }
        }
    }
}
