//! What a file format must provide.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use veer_expr::{Buffer, Column, ColumnStatistics, Error, Result, SqlType, Vector};

use super::layout::Layout;
use super::rows::{Decoded, Rows};
use crate::file::OpenFile;
use crate::types::declared::DeclaredField;

pub trait FileFormat: Sync {
    /// In lower case, without the dot.
    fn suffixes(&self) -> &'static [&'static str];

    /// Takes the start and the end of a file with some other suffix. Fails if it is a damaged one of this format.
    fn recognizes(&self, head: &[u8], tail: &[u8]) -> Result<bool>;

    /// Of a file in a bucket, only the last few kilobytes are at hand at first. The columns that match
    /// `declared` fields take their form.
    fn open(&self, file: &OpenFile, declared: Option<&[DeclaredField]>) -> Result<Opened>;
}

pub enum Opened {
    Reader(Box<dyn FileReader>),
    /// These bytes must be fetched first.
    Needs(Range<u64>),
}

/// A file's parsed metadata. Its rows lie in *row groups*, in each of which a column is read on its own.
pub trait FileReader: Send + Sync {
    fn schema(&self) -> FileSchema;

    fn column_count(&self) -> usize;

    /// The rows of each.
    fn row_groups(&self) -> Vec<u32>;

    /// Only what can be trusted, in the column's own type.
    fn statistics(&self, group: usize, column: usize) -> ColumnStatistics;

    /// The bytes that a decoder reads.
    fn byte_range(&self, group: usize, column: usize) -> Range<u64>;

    /// It gives values of the type `ty`, to which the column's own widens. Reads nothing yet.
    fn decoder(&self, group: usize, column: usize, ty: &SqlType, file: Arc<OpenFile>)
    -> Result<Box<dyn ColumnDecoder>>;

    fn memory_bytes(&self) -> usize;
}

/// Decodes chosen rows of one column in one row group. The methods on codes are for one that gives [`Decoded::Codes`].
pub trait ColumnDecoder: Send {
    fn read(&mut self, rows: Rows) -> Result<Decoded>;

    /// Strings stay coded, over one `Arc` per dictionary. Other values are looked up.
    fn column(&mut self, _codes: Buffer<u32>) -> Result<Column> {
        Err(no_dictionary())
    }

    /// The entries that the codes read so far refer to. It gains a last entry, NULL, with the first NULL row.
    fn dictionary(&mut self) -> Result<Arc<Vector>> {
        Err(no_dictionary())
    }

    /// The length of the dictionary, which this doesn't decode.
    fn dictionary_len(&self) -> usize {
        0
    }

    /// The time spent reading and decompressing, which hardly depends on how many rows are asked for.
    fn loading_time(&self) -> Duration {
        Duration::ZERO
    }
}

fn no_dictionary() -> Error {
    Error::internal("the column has no dictionary")
}

#[derive(PartialEq, Eq)]
pub struct FileSchema {
    pub columns: Vec<FileColumn>,
    /// The names of the notes that its writer left.
    pub notes: Vec<String>,
}

#[derive(PartialEq, Eq)]
pub struct FileColumn {
    pub name: String,
    pub field_id: Option<i32>,
    /// The position of the declared field that it holds.
    pub declared: Option<usize>,
    /// [`SqlType::Unknown`] where the file doesn't say, as for a column that has only NULLs.
    pub ty: SqlType,
    /// Why it cannot be read. That fails only the queries that read this column.
    pub fault: Option<Error>,
    /// Present for a flat Parquet column whose values mean what Parquet's types say, so that other engines can read it.
    pub layout: Option<Layout>,
    /// Whether another engine would be misled by its statistics.
    pub has_false_statistics: bool,
}

impl std::hash::Hash for FileSchema {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        for column in &self.columns {
            (&column.name, &column.ty).hash(state);
        }
    }
}
