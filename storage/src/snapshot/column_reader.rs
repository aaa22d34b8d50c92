//! Reads one of a table's columns in one row group, in the table's type.

use std::sync::Arc;
use std::time::Duration;

use veer_expr::{Column, Error, Field, Result, Value, Vector};

use super::file::Source;
use crate::data_file::Footer;
use crate::file::OpenFile;
use crate::file_format::{ColumnDecoder, Decoded, Page, Rows};

/// Names the column in its decoder's errors.
pub struct ColumnReader {
    decoder: Box<dyn ColumnDecoder>,
    name: String,
}

struct Constant(Vector);

impl ColumnDecoder for Constant {
    fn read(&mut self, rows: Rows) -> Result<Decoded> {
        Ok(Decoded::Values(Column::Constant { value: self.0.clone(), rows: rows.len() }))
    }
}

impl ColumnReader {
    pub fn constant(value: &Value, field: &Field) -> ColumnReader {
        let decoder = Box::new(Constant(Vector::from_values(field.ty.physical(), [value])));
        ColumnReader { decoder, name: field.name.clone() }
    }

    /// Reads nothing yet.
    pub fn new(
        field: &Field,
        source: &Source,
        group: usize,
        footer: &Footer,
        file: Arc<OpenFile>,
    ) -> Result<ColumnReader> {
        let decoder = match source {
            Source::Constant(value) => return Ok(ColumnReader::constant(value, field)),
            Source::Unreadable(cause) => Err(cause.clone()),
            Source::Stored(column) => footer.reader.decoder(group, *column, &field.ty, file),
        };
        Ok(ColumnReader { decoder: decoder.map_err(|cause| in_column(&field.name, &cause))?, name: field.name.clone() })
    }

    pub fn read(&mut self, rows: Rows) -> Result<Decoded> {
        self.decoder.read(rows).map_err(|cause| in_column(&self.name, &cause))
    }

    pub fn expect_pages(&mut self, pages: Arc<[Page]>) {
        self.decoder.expect_pages(pages);
    }

    pub fn column(&mut self, decoded: Decoded) -> Result<Column> {
        match decoded {
            Decoded::Values(column) => Ok(column),
            Decoded::Codes(codes) => self.decoder.column(codes).map_err(|cause| in_column(&self.name, &cause)),
        }
    }

    pub fn dictionary(&mut self) -> Result<Arc<Vector>> {
        self.decoder.dictionary().map_err(|cause| in_column(&self.name, &cause))
    }

    pub fn dictionary_len(&self) -> usize {
        self.decoder.dictionary_len()
    }

    pub fn loading_time(&self) -> Duration {
        self.decoder.loading_time()
    }
}

fn in_column(name: &str, cause: &Error) -> Error {
    crate::error::in_context(&format!("column \"{name}\""), cause)
}
