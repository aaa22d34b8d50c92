//! The build side of a join.

use std::sync::Arc;

use veer_expr::{KeyBitmap, Result, Vector, true_positions};

use super::index::Index;
use super::matches::Matches;
use super::ranges::RangeIndex;
use super::sorted::SortedKeys;
use super::spec::{JoinSpec, TableKey};
use crate::rows::{Rows, key_columns, order_of};

/// With fewer rows for any key, testing them all costs less than sorting them.
const SEARCHED_MATCHES: usize = 64;
/// About what a table adds to each built row.
pub(super) const TABLE_BYTES_PER_ROW: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum IndexKind {
    Hashed,
    /// The table has its rows, and is probed, in the order of the keys.
    Sorted,
}

pub(super) struct JoinTable {
    pub rows: Rows,
    pub matches: Matches,
    pub ranges: RangeIndex,
    keys: Vec<TableKey>,
    index: Index,
}

impl JoinTable {
    pub fn new(mut rows: Rows, spec: &JoinSpec, kind: IndexKind) -> Result<JoinTable> {
        let keys = &spec.keys;
        let mut scratch = rows.memory.another();
        scratch.claim(rows.count * TABLE_BYTES_PER_ROW)?;
        let order = spec.order();
        if keys.is_empty() && !order.is_empty() {
            // Its pairs then come from neighbouring rows.
            rows.reorder(&order_of(&rows.all(), &order));
        }
        let values: Vec<Vector> = keys.iter().map(|key| rows.vector(key.column)).collect();
        let (index, mut slots) = if kind == IndexKind::Sorted {
            let (keys, slots) = SortedKeys::new(&values, rows.count);
            (Index::Sorted(keys), slots)
        } else {
            Index::new(&values, rows.count, keys.iter().any(|key| key.null_safe))
        };
        exclude_nulls(keys, &values, &mut slots, index.absent());
        let mut matches = Matches::new(&slots, index.absent());
        let mut ranges = RangeIndex::default();
        if !order.is_empty() && (spec.first.is_some() || keys.is_empty() || matches.most() >= SEARCHED_MATCHES) {
            if !keys.is_empty() {
                matches.sort(&key_columns(&rows.all(), &order));
            }
            ranges = RangeIndex::new(&rows, &matches, &spec.ranges, order[0].1.descending);
        }
        drop(scratch);
        rows.memory
            .claim_more(index.bytes() + ranges.bytes() + (index.absent() as usize + rows.count) * size_of::<u32>())?;
        Ok(JoinTable { rows, matches, ranges, keys: keys.to_vec(), index })
    }

    pub fn slots(&self, keys: &[Vector], rows: usize) -> Vec<u32> {
        // Looking up whatever lies under a NULL would miss the cache for nothing.
        if let ([Vector { valid: Some(valid), .. }], [TableKey { null_safe: false, .. }]) = (keys, &self.keys[..])
            && let present = true_positions(valid)
            && (1..rows / 2).contains(&present.len())
        {
            let (mut slots, found) =
                (vec![self.absent(); rows], self.index.slots(&[keys[0].gather(&present)], present.len()));
            present.into_iter().zip(found).for_each(|(row, slot)| slots[row as usize] = slot);
            return slots;
        }
        let mut slots = self.index.slots(keys, rows);
        exclude_nulls(&self.keys, keys, &mut slots, self.index.absent());
        slots
    }

    /// Whether the slot of a key that has one row is the number of that row.
    pub fn has_rows_as_slots(&self) -> bool {
        matches!(self.index, Index::Concurrent(_))
    }

    /// A slot without rows.
    pub fn absent(&self) -> u32 {
        self.index.absent()
    }

    pub fn bitmap(&self) -> Option<&Arc<KeyBitmap>> {
        self.index.bitmap()
    }
}

fn exclude_nulls(keys: &[TableKey], values: &[Vector], slots: &mut [u32], absent: u32) {
    for valid in keys.iter().zip(values).filter(|(key, _)| !key.null_safe).filter_map(|(_, v)| v.valid.as_ref()) {
        slots.iter_mut().zip(valid.iter()).for_each(|(slot, &valid)| *slot = if valid { *slot } else { absent });
    }
}
