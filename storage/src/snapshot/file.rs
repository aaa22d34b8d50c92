//! An open data file, as a part of one table.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use roaring::RoaringBitmap;
use veer_expr::{ColumnStatistics, Error, PathStep, SqlType, Value};

use crate::data_file::DataFile;
use crate::file_format::FileSchema;
use crate::types::leaves::Leaves;
use crate::types::structure::LeafPath;
use crate::types::widen::widen_statistics;

pub struct TableFile {
    pub data: Arc<DataFile>,
    /// Parallel to the table's columns and leaves.
    pub sources: Arc<[Source]>,
    /// The positions of the rows that are no longer the table's. Absent if there is none.
    pub deleted: Option<Arc<RoaringBitmap>>,
}

/// Where one file's values of a table's column come from.
#[derive(Clone)]
pub enum Source {
    /// This column of the file.
    Stored(usize),
    /// A partition's value, or the default of a column that the file lacks.
    Constant(Value),
    Unreadable(Error),
}

impl TableFile {
    /// Those of the table's `column` in some `rows` of the file, of whose own columns `stored` is known there.
    pub fn statistics_within<'a>(
        &self,
        column: usize,
        ty: &SqlType,
        stored: &'a [ColumnStatistics],
        rows: u64,
    ) -> Cow<'a, ColumnStatistics> {
        match &self.sources[column] {
            Source::Stored(own) => widen_statistics(&stored[*own], self.data.schema.type_of(*own), ty),
            Source::Constant(value) => Cow::Owned(ColumnStatistics::of_constant(value, rows)),
            Source::Unreadable(_) => Cow::Owned(ColumnStatistics::default()),
        }
    }

    pub fn deleted_rows(&self) -> u64 {
        self.deleted.as_ref().map_or(0, |deleted| deleted.len())
    }
}

/// Adds those of the leaves to the sources of a file's other columns.
pub fn add_leaf_sources(leaves: &Leaves, schema: &FileSchema, sources: &mut Vec<Source>) {
    let numbered = schema.leaves.iter().zip(schema.columns.len()..);
    let stored: HashMap<_, _> = numbered.map(|(leaf, number)| (&leaf.path, number)).collect();
    for path in &leaves.paths {
        let source = match &sources[path.column] {
            Source::Stored(column) => {
                let mut own = LeafPath { column: *column, steps: path.steps.clone() };
                let found = stored.get(&own).copied().or_else(|| {
                    // A field that the elements of a list lack is NULL once for each.
                    own.steps.truncate(own.steps.iter().position(PathStep::repeats)?);
                    stored.get(&own.then(PathStep::Entries)).copied()
                });
                found.map_or(Source::Constant(Value::Null), Source::Stored)
            }
            Source::Constant(_) => Source::Constant(Value::Null),
            unreadable => unreadable.clone(),
        };
        sources.push(source);
    }
}
