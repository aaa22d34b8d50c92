//! Decodes chosen rows of a column chunk.
//!
//! Flat columns go through Veer's own page reader, which touches only the pages and values that are asked for.
//! The `parquet` crate decodes the rarer value encodings, and assembles nested columns.

mod compact;
mod flat;
mod hybrid;
mod json;
mod leaf;
mod levels;
mod nested;
mod page;
mod plain;
mod snappy;
mod transcode;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use json::to_json;
pub use leaf::{Layout, Leaf};
pub use nested::Nested;
pub use plain::Take;
use veer_expr::{Buffer, Column, Error, Field, Result, SqlType, Value, Vector};

use crate::Table;
use crate::file::OpenFile;
use crate::schema::{Content, Source, widen};
use crate::table::RowGroup;
use flat::FlatReader;
use nested::NestedReader;

/// Rows of a row group: at least one, ascending, and all past those of the reader's previous call.
#[derive(Clone)]
pub enum Rows<'a> {
    All(Range<u32>),
    Some(&'a [u32]),
}

impl Rows<'_> {
    pub fn len(&self) -> usize {
        match self {
            Rows::All(range) => range.len(),
            Rows::Some(rows) => rows.len(),
        }
    }

    /// From the first row to past the last.
    fn span(&self) -> Range<u32> {
        match self {
            Rows::All(range) => range.clone(),
            Rows::Some(rows) => rows[0]..rows[rows.len() - 1] + 1,
        }
    }

    /// The rows before `end`, and the rest.
    fn split(&self, end: u32) -> (Self, Self) {
        match self {
            Rows::All(range) => (Rows::All(range.start..end.min(range.end)), Rows::All(end.min(range.end)..range.end)),
            Rows::Some(rows) => {
                let (before, after) = rows.split_at(rows.partition_point(|&row| row < end));
                (Rows::Some(before), Rows::Some(after))
            }
        }
    }
}

#[derive(Clone)]
pub enum Decoded {
    /// Positions in [`ColumnReader::dictionary`], whose values are looked up only for the rows that survive.
    Codes(Buffer<u32>),
    Values(Column),
}

impl Decoded {
    pub fn keep(&self, positions: &[u32]) -> Decoded {
        match self {
            Decoded::Codes(codes) => {
                let mut kept = Vec::new();
                compact::compact(codes, positions, 0, &mut kept);
                Decoded::Codes(kept.into())
            }
            Decoded::Values(Column::Flat(vector)) => Decoded::Values(vector.gather(positions).into()),
            Decoded::Values(Column::Constant { value, .. }) => {
                Decoded::Values(Column::Constant { value: value.clone(), rows: positions.len() })
            }
            Decoded::Values(indexed) => Decoded::Values(indexed.select(&positions.to_vec().into())),
        }
    }
}

/// Reads one of a table's columns in one row group, in the table's type.
pub struct ColumnReader {
    kind: Kind,
    name: String,
}

enum Kind {
    Constant(Vector),
    Flat(Box<FlatReader>),
    Nested { reader: NestedReader, from: SqlType, to: SqlType },
}

impl ColumnReader {
    pub fn constant(value: &Value, field: &Field) -> ColumnReader {
        ColumnReader {
            kind: Kind::Constant(Vector::from_values(field.ty.physical(), [value])),
            name: field.name.clone(),
        }
    }

    /// Reads nothing yet.
    pub fn new(table: &Table, group: RowGroup, column: usize, file: Arc<OpenFile>) -> Result<ColumnReader> {
        let field = &table.columns()[column];
        let kind = || match table.source(group, column) {
            Source::Constant(value) => Ok(ColumnReader::constant(value, field).kind),
            Source::Unreadable(cause) => Err(cause.clone()),
            Source::Stored(number) => {
                let parquet = table.parquet(group);
                let stored = &parquet.columns[*number];
                match stored.content.as_ref().map_err(Error::clone)? {
                    Content::Flat(leaf) => {
                        let chunk = table.metadata(group).column(stored.leaves.start);
                        Ok(Kind::Flat(Box::new(FlatReader::new(file, chunk, group.rows, leaf, &field.ty))))
                    }
                    Content::Nested(nested) => Ok(Kind::Nested {
                        reader: nested.reader(file, &parquet.metadata, group.number, stored.leaves.start)?,
                        from: nested.ty.clone(),
                        to: field.ty.clone(),
                    }),
                }
            }
        };
        Ok(ColumnReader { kind: kind().map_err(|cause| in_column(&field.name, &cause))?, name: field.name.clone() })
    }

    pub fn read(&mut self, rows: Rows) -> Result<Decoded> {
        let decoded = match &mut self.kind {
            Kind::Constant(value) => Ok(Decoded::Values(Column::Constant { value: value.clone(), rows: rows.len() })),
            Kind::Flat(reader) => reader.read(rows),
            Kind::Nested { reader, from, to } => {
                reader.read(rows).and_then(|vector| Ok(Decoded::Values(widen(vector, from, to)?.into())))
            }
        };
        decoded.map_err(|cause| in_column(&self.name, &cause))
    }

    /// Strings stay coded, over one `Arc` per dictionary. Other values are looked up.
    pub fn column(&mut self, decoded: Decoded) -> Result<Column> {
        match decoded {
            Decoded::Values(column) => Ok(column),
            Decoded::Codes(codes) => self.with_flat(|reader| reader.column(codes)),
        }
    }

    /// The entries that the codes read so far refer to. It gains a last entry, NULL, with the first NULL row.
    pub fn dictionary(&mut self) -> Result<Arc<Vector>> {
        self.with_flat(FlatReader::entries)
    }

    /// The length of [`ColumnReader::dictionary`], which this doesn't decode.
    pub fn dictionary_len(&self) -> usize {
        if let Kind::Flat(reader) = &self.kind { reader.entry_count() } else { 0 }
    }

    /// The time spent reading and decompressing pages, which hardly depends on how many rows are asked for.
    pub fn loading_time(&self) -> Duration {
        if let Kind::Flat(reader) = &self.kind { reader.loading_time } else { Duration::ZERO }
    }

    fn with_flat<T>(&mut self, act: impl FnOnce(&mut FlatReader) -> Result<T>) -> Result<T> {
        let Kind::Flat(reader) = &mut self.kind else {
            return Err(Error::internal("only flat columns have dictionaries"));
        };
        act(reader).map_err(|cause| in_column(&self.name, &cause))
    }
}

fn in_column(name: &str, cause: &Error) -> Error {
    Error::new(cause.state, format!("column \"{name}\": {cause}"))
}
