//! Some rows of several columns.

use std::ops::Range;

use super::{Buffer, Column};
use crate::Physical;

/// The rows that a producer aims for, so that a batch stays in cache. Consumers take any number.
pub const BATCH_ROWS: usize = 4096;
/// About the most that a batch's values should take. One of wide rows has fewer of them.
pub const BATCH_BYTES: usize = 8 << 20;

/// The rows of a batch with this many columns of small values.
pub fn batch_rows(columns: usize) -> usize {
    (BATCH_BYTES / (16 * columns.max(1))).clamp(1, BATCH_ROWS)
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub columns: Vec<Column>,
    /// Stands apart because a batch may have no columns.
    pub rows: usize,
}

impl Batch {
    pub fn new(columns: Vec<Column>, rows: usize) -> Batch {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Batch { columns, rows }
    }

    /// The given rows, without copying values. Columns that shared their indices still do.
    pub fn select(&self, rows: &Buffer<u32>) -> Batch {
        let mut composed: Vec<(&Buffer<u32>, Buffer<u32>)> = Vec::new();
        let columns = self.columns.iter().map(|column| {
            let Column::Indexed { indices, entries } = column else {
                return column.select(rows);
            };
            let known = composed.iter().position(|(before, _)| before.is_same(indices)).unwrap_or_else(|| {
                composed.push((indices, indices.gather(rows)));
                composed.len() - 1
            });
            Column::Indexed { indices: composed[known].1.clone(), entries: entries.clone() }
        });
        Batch { columns: columns.collect(), rows: rows.len() }
    }

    /// How many of its rows a copy could have within [`BATCH_BYTES`], to judge by a few of them.
    pub fn affordable_rows(&self) -> usize {
        const SAMPLED_ROWS: usize = 3;
        let may_be_long = |column: &&Column| matches!(column.vector().physical(), Physical::Bytes | Physical::Boxed);
        let mut bytes = 0;
        for column in self.columns.iter().filter(may_be_long).filter(|_| self.rows > SAMPLED_ROWS) {
            bytes += (0..SAMPLED_ROWS).map(|it| column.get(it * self.rows / SAMPLED_ROWS).heap_bytes()).sum::<usize>();
        }
        (BATCH_BYTES * SAMPLED_ROWS / bytes.max(1)).max(1)
    }

    /// Like [`Batch::select`], for rows that are ascending and distinct.
    pub fn retain(self, rows: Vec<u32>) -> Batch {
        if rows.len() == self.rows { self } else { self.select(&rows.into()) }
    }

    /// The columns at `positions`.
    pub fn project(&self, positions: &[usize]) -> Batch {
        Batch { columns: positions.iter().map(|&position| self.columns[position].clone()).collect(), rows: self.rows }
    }

    pub fn slice(&self, range: Range<usize>) -> Batch {
        Batch { columns: self.columns.iter().map(|column| column.slice(range.clone())).collect(), rows: range.len() }
    }
}
