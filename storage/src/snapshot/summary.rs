//! What a table's log says of the rows of one file, or of several, before any is opened.

use std::borrow::Cow;

use veer_expr::{ColumnStatistics, Value};

use crate::types::buckets::HashBuckets;

/// For a file whose rows nobody has counted.
pub const ASSUMED_ROW_BYTES: u64 = 64;

/// Each list has the position of a column, for those of which something is known.
#[derive(Clone, Default)]
pub struct Summary {
    /// With the deleted ones. An estimate unless `is_counted`.
    pub rows: u64,
    pub is_counted: bool,
    /// The values of partitions. They count, whatever the file holds.
    pub constants: Vec<(usize, Value)>,
    pub buckets: Vec<(usize, HashBuckets)>,
    /// In the order of the columns. They may leave out deleted rows.
    bounds: Vec<(usize, ColumnStatistics)>,
}

impl Summary {
    pub fn new(rows: Option<u64>, bytes: u64) -> Summary {
        Summary {
            rows: rows.unwrap_or(bytes / ASSUMED_ROW_BYTES + 1),
            is_counted: rows.is_some(),
            ..Summary::default()
        }
    }

    /// Narrows what is known of a column.
    pub fn add_bounds(&mut self, column: usize, range: Option<(Value, Value)>, nulls: Option<u64>) {
        let range = range.filter(|(low, high)| low <= high);
        // Bounds are those of some value.
        let is_credible = |nulls: u64| self.is_counted && (nulls < self.rows || nulls == self.rows && range.is_none());
        let nulls = nulls.filter(|&nulls| nulls == 0 || is_credible(nulls));
        if range.is_none() && nulls.is_none() {
            return;
        }
        match self.bounds.binary_search_by_key(&column, |(column, _)| *column) {
            Err(place) => self.bounds.insert(place, (column, ColumnStatistics { range, nulls, distinct: None })),
            Ok(place) => {
                let known = &mut self.bounds[place].1;
                known.nulls = known.nulls.or(nulls.filter(|&nulls| nulls < self.rows || known.range.is_none()));
                known.range = match (known.range.take(), range) {
                    (Some(a), Some(b)) => Some((a.0.max(b.0), a.1.min(b.1))).filter(|(low, high)| low <= high),
                    (a, b) => a.or(b),
                };
            }
        }
    }

    pub fn constant(&self, column: usize) -> Option<&Value> {
        self.constants.iter().find(|(own, _)| *own == column).map(|(_, value)| value)
    }

    pub fn buckets_of(&self, column: usize) -> Option<&HashBuckets> {
        self.buckets.iter().find(|(own, _)| *own == column).map(|(_, buckets)| buckets)
    }

    pub fn statistics(&self, column: usize) -> Cow<'_, ColumnStatistics> {
        if let Some(value) = self.constant(column) {
            return Cow::Owned(ColumnStatistics::of_constant(value, self.rows));
        }
        let place = self.bounds.binary_search_by_key(&column, |(column, _)| *column);
        place.map_or(Cow::Owned(ColumnStatistics::default()), |place| Cow::Borrowed(&self.bounds[place].1))
    }
}
