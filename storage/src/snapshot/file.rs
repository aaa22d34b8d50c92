//! An open data file, as a part of one table.

use std::borrow::Cow;
use std::sync::Arc;

use roaring::RoaringBitmap;
use veer_expr::{ColumnStatistics, Error, SqlType, Value};

use crate::data_file::DataFile;
use crate::types::widen::widen_statistics;

pub struct TableFile {
    pub data: Arc<DataFile>,
    /// Parallel to the table's columns.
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
            Source::Stored(own) => widen_statistics(&stored[*own], &self.data.schema.columns[*own].ty, ty),
            Source::Constant(value) => Cow::Owned(ColumnStatistics::of_constant(value, rows)),
            Source::Unreadable(_) => Cow::Owned(ColumnStatistics::default()),
        }
    }

    pub fn deleted_rows(&self) -> u64 {
        self.deleted.as_ref().map_or(0, |deleted| deleted.len())
    }
}
