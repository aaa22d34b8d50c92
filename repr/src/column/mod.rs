//! Columns and batches: the form in which rows move through a query.

mod batch;
mod boxes;
mod buffer;
mod builder;
mod lists;
mod strings;
mod vector;

use std::ops::Range;
use std::sync::Arc;

pub use batch::{BATCH_BYTES, BATCH_ROWS, Batch, batch_rows};
pub use boxes::{Boxes, Documents, Encoded, EncodedDocuments, Packed};
pub use buffer::Buffer;
pub use builder::VectorBuilder;
pub use lists::{Lists, Span};
pub use strings::{Strings, StringsBuilder, View};
pub use vector::{Data, Vector, all_true, both_valid, true_positions};

use crate::{Physical, Value};

#[derive(Clone, Debug)]
pub enum Column {
    Flat(Vector),
    /// `value` has one row.
    Constant {
        value: Vector,
        rows: usize,
    },
    /// Row `i` is `entries[indices[i]]`, and is NULL where that entry is.
    ///
    /// This one form is a Parquet dictionary, the survivors of a filter and the matched rows of a join's built
    /// side. Work on the entries is cached by the `Arc`'s identity, so keep one `Arc` per dictionary.
    Indexed {
        indices: Buffer<u32>,
        entries: Arc<Vector>,
    },
}

impl Column {
    pub fn constant(value: &Value, physical: Physical, rows: usize) -> Column {
        Column::Constant { value: Vector::from_values(physical, [value]), rows }
    }

    pub fn len(&self) -> usize {
        match self {
            Column::Flat(vector) => vector.len(),
            Column::Constant { rows, .. } => *rows,
            Column::Indexed { indices, .. } => indices.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The vector that holds the values, which has one per row only if the column is flat.
    pub fn vector(&self) -> &Vector {
        match self {
            Column::Flat(vector) | Column::Constant { value: vector, .. } => vector,
            Column::Indexed { entries, .. } => entries,
        }
    }

    /// Where `row` lies in [`Column::vector`].
    #[inline]
    pub fn position(&self, row: usize) -> usize {
        match self {
            Column::Flat(_) => row,
            Column::Constant { .. } => 0,
            Column::Indexed { indices, .. } => indices[row] as usize,
        }
    }

    pub fn get(&self, row: usize) -> Value {
        self.vector().get(self.position(row))
    }

    pub fn flatten(&self) -> Vector {
        match self {
            Column::Flat(vector) => vector.clone(),
            Column::Constant { value, rows } => value.gather(&vec![0; *rows]),
            Column::Indexed { indices, entries } => entries.gather(indices),
        }
    }

    /// A flat or constant column with the same rows.
    pub fn unindexed(&self) -> Column {
        match self {
            Column::Indexed { .. } => Column::Flat(self.flatten()),
            other => other.clone(),
        }
    }

    /// The given rows, without copying values.
    pub fn select(&self, rows: &Buffer<u32>) -> Column {
        match self {
            Column::Flat(vector) => Column::Indexed { indices: rows.clone(), entries: Arc::new(vector.clone()) },
            Column::Constant { value, .. } => Column::Constant { value: value.clone(), rows: rows.len() },
            Column::Indexed { indices, entries } => {
                Column::Indexed { indices: indices.gather(rows), entries: entries.clone() }
            }
        }
    }

    pub fn slice(&self, range: Range<usize>) -> Column {
        match self {
            Column::Flat(vector) => Column::Flat(vector.slice(range)),
            Column::Constant { value, .. } => Column::Constant { value: value.clone(), rows: range.len() },
            Column::Indexed { indices, entries } => {
                Column::Indexed { indices: indices.slice(range), entries: entries.clone() }
            }
        }
    }
}

impl From<Vector> for Column {
    fn from(vector: Vector) -> Column {
        Column::Flat(vector)
    }
}
