//! What a file format must provide.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use veer_expr::{Buffer, Column, ColumnStatistics, Error, Result, SqlType, Structure, Value, Vector};

use super::layout::Layout;
use super::rows::{Decoded, Rows};
use super::size::ColumnSize;
use crate::file::OpenFile;
use crate::types::declared::DeclaredField;
use crate::types::structure::LeafPath;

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

    /// Here and below, the leaves of its schema count as columns.
    fn column_count(&self) -> usize;

    /// The rows of each.
    fn row_groups(&self) -> Vec<u32>;

    /// Only what can be trusted, in the column's own type.
    fn statistics(&self, group: usize, column: usize) -> ColumnStatistics;

    /// The least and the greatest value, if the statistics are sure to give values that occur.
    fn extremes(&self, _group: usize, _column: usize) -> Option<(Value, Value)> {
        None
    }

    fn has_indexes(&self) -> bool {
        false
    }

    /// False only if an index shows that none of `values`, which are of the column's own type, occurs.
    fn may_hold(&self, _group: usize, _column: usize, _values: &[Value], _file: &OpenFile) -> Lookup<bool> {
        Ok(true)
    }

    /// Where the column's pages lie, if an index says so.
    fn pages(&self, _group: usize, _column: usize, _file: &OpenFile) -> Lookup<Option<Arc<[Page]>>> {
        Ok(None)
    }

    /// Its pages and their statistics, if those may tell more than the row group's.
    fn page_statistics(&self, _group: usize, _column: usize, _file: &OpenFile) -> Lookup<Option<PageStatistics>> {
        Ok(None)
    }

    /// The bytes that a decoder reads.
    fn byte_range(&self, group: usize, column: usize) -> Range<u64>;

    /// With `file`, that of a large column is found from the headers of its pages.
    fn size(&self, group: usize, column: usize, file: Option<&Arc<OpenFile>>) -> Arc<ColumnSize>;

    /// For as long as this is held, the decoders of the row group share what they all need. Also gives the bytes of that.
    fn shared_work(&self, _group: usize) -> Option<(Arc<dyn Any + Send + Sync>, usize)> {
        None
    }

    /// It gives values of the type `ty`, to which the column's own widens. Reads nothing yet.
    fn decoder(&self, group: usize, column: usize, ty: &SqlType, file: Arc<OpenFile>)
    -> Result<Box<dyn ColumnDecoder>>;

    fn memory_bytes(&self) -> usize;
}

/// An answer from an index, or else the bytes that must be fetched first. A damaged index gives no answer.
pub type Lookup<T> = std::result::Result<T, Vec<Range<u64>>>;

/// Some rows of a column that are stored together.
#[derive(Clone, PartialEq)]
pub struct Page {
    pub rows: Range<u32>,
    pub bytes: Range<u64>,
}

pub struct PageStatistics {
    pub pages: Arc<[Page]>,
    /// One for each page.
    pub statistics: Vec<ColumnStatistics>,
}

/// Decodes chosen rows of one column in one row group. The methods on codes are for one that gives [`Decoded::Codes`].
pub trait ColumnDecoder: Send {
    fn read(&mut self, rows: Rows) -> Result<Decoded>;

    /// Says which pages the rows to be read were chosen by. It fails on one that is not as described, and needs no
    /// bytes of those that it skips.
    fn expect_pages(&mut self, _pages: Arc<[Page]>) {}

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
    /// Those of its nested columns, numbered after the columns.
    pub leaves: Vec<FileLeaf>,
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
    pub structure: Structure,
    /// Why it cannot be read. That fails only the queries that read this column.
    pub fault: Option<Error>,
    /// Present for a flat Parquet column whose values mean what Parquet's types say, so that other engines can read it.
    pub layout: Option<Layout>,
    /// Whether another engine would be misled by its statistics.
    pub has_false_statistics: bool,
}

#[derive(PartialEq, Eq)]
pub struct FileLeaf {
    pub path: LeafPath,
    pub ty: SqlType,
}

impl FileSchema {
    /// Of a column or a leaf.
    pub fn type_of(&self, column: usize) -> &SqlType {
        self.columns.get(column).map_or_else(|| &self.leaves[column - self.columns.len()].ty, |column| &column.ty)
    }
}

impl std::hash::Hash for FileSchema {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        for column in &self.columns {
            (&column.name, &column.ty).hash(state);
        }
    }
}
