//! Parquet.
//!
//! Flat columns go through Veer's own page reader, which touches only the pages and values that are asked for.
//! The `parquet` crate parses the footer, decodes the rarer value encodings, and assembles nested columns.

mod annotation;
mod columns;
mod conversion;
mod flat;
mod footer;
mod hybrid;
mod julian;
mod leaf;
mod levels;
mod nested;
mod page;
mod period;
mod plain;
mod snappy;
mod statistics;
mod thrift;
mod transcode;
mod writer;

use std::ops::Range;
use std::sync::Arc;

use parquet::file::metadata::ParquetMetaData;
use veer_expr::{ColumnStatistics, Error, Result, SqlType};

use super::format::{ColumnDecoder, FileColumn, FileFormat, FileReader, FileSchema, Opened};
use crate::error::corrupt;
use crate::file::OpenFile;
use crate::types::declared::DeclaredField;
use columns::{Content, StoredColumn, stored_columns};
use flat::FlatReader;
use footer::{ENCRYPTED_MAGIC, MAGIC, chunk_range};
use writer::Writer;

pub struct Parquet;

impl FileFormat for Parquet {
    fn suffixes(&self) -> &'static [&'static str] {
        &["parquet", "parq", "pq", "pqt"]
    }

    fn recognizes(&self, head: &[u8], tail: &[u8]) -> Result<bool> {
        let starts_so = head.starts_with(MAGIC) || head.starts_with(ENCRYPTED_MAGIC);
        if !starts_so && tail.ends_with(MAGIC) {
            return Err(corrupt("it ends like Parquet, but its start is damaged"));
        }
        Ok(starts_so)
    }

    fn open(&self, file: &OpenFile, declared: Option<&[DeclaredField]>) -> Result<Opened> {
        let range = footer::locate(file)?;
        if file.end_from(range.start) < range.end {
            return Ok(Opened::Needs(range));
        }
        let metadata = footer::parse(&file.read(range)?)?;
        let writer = Writer::of(metadata.file_metadata());
        let columns = stored_columns(metadata.file_metadata(), writer, declared.unwrap_or_default());
        Ok(Opened::Reader(Box::new(ParquetReader { metadata, writer, columns })))
    }
}

struct ParquetReader {
    metadata: ParquetMetaData,
    writer: Writer,
    columns: Vec<StoredColumn>,
}

impl ParquetReader {
    fn describe(&self, column: &StoredColumn) -> FileColumn {
        let unknown = FileColumn {
            name: column.name.clone(),
            field_id: column.field_id,
            declared: column.declared,
            ty: SqlType::Unknown,
            fault: None,
            layout: None,
            has_false_statistics: false,
        };
        match &column.content {
            Err(fault) => FileColumn { fault: Some(fault.clone()), ..unknown },
            Ok(Content::Nested(nested)) => FileColumn { ty: nested.ty.clone(), ..unknown },
            Ok(Content::Flat(leaf)) => {
                let mut chunks = self.metadata.row_groups().iter().map(|group| group.column(column.leaves.start));
                let has_false_statistics = chunks.any(|chunk| {
                    self.writer.may_have_wrong_bounds(chunk, leaf) || self.writer.may_miscount_nulls(chunk)
                });
                let layout = leaf.is_as_stored().then_some(leaf.layout);
                FileColumn { ty: leaf.ty.clone(), layout, has_false_statistics, ..unknown }
            }
        }
    }
}

impl FileReader for ParquetReader {
    fn schema(&self) -> FileSchema {
        let notes = self.metadata.file_metadata().key_value_metadata().into_iter().flatten();
        FileSchema {
            columns: self.columns.iter().map(|column| self.describe(column)).collect(),
            notes: notes.map(|note| note.key.clone()).collect(),
        }
    }

    fn column_count(&self) -> usize {
        self.columns.len()
    }

    fn row_groups(&self) -> Vec<u32> {
        self.metadata.row_groups().iter().map(|group| group.num_rows() as u32).collect()
    }

    fn statistics(&self, group: usize, column: usize) -> ColumnStatistics {
        let column = &self.columns[column];
        let Ok(Content::Flat(leaf)) = &column.content else { return ColumnStatistics::default() };
        statistics::trusted(&self.metadata, self.writer, group, column.leaves.start, leaf)
    }

    fn byte_range(&self, group: usize, column: usize) -> Range<u64> {
        let chunks = &self.metadata.row_group(group).columns()[self.columns[column].leaves.clone()];
        chunks.iter().map(chunk_range).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    fn decoder(
        &self,
        group: usize,
        column: usize,
        ty: &SqlType,
        file: Arc<OpenFile>,
    ) -> Result<Box<dyn ColumnDecoder>> {
        let column = &self.columns[column];
        Ok(match column.content.as_ref().map_err(Error::clone)? {
            Content::Flat(leaf) => {
                let group = self.metadata.row_group(group);
                Box::new(FlatReader::new(file, group.column(column.leaves.start), group.num_rows() as u32, leaf, ty))
            }
            Content::Nested(nested) => Box::new(nested.reader(file, &self.metadata, group, column.leaves.start, ty)?),
        })
    }

    fn memory_bytes(&self) -> usize {
        self.metadata.memory_size() + size_of_val(&self.columns[..])
    }
}
