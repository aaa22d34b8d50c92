//! Parquet.
//!
//! Flat columns, arrays and single leaves go through Veer's own page reader, which touches only the pages and values that are asked for.
//! The `parquet` crate parses the footer, decodes the rarer value encodings, and assembles whole documents.

mod annotation;
mod bloom;
mod columns;
mod conversion;
pub mod encode;
mod flat;
mod footer;
mod hybrid;
mod julian;
mod leaf;
mod levels;
mod list;
mod nested;
mod page;
mod page_index;
mod period;
mod plain;
mod reader;
mod size;
mod snappy;
mod statistics;
mod thrift;
mod transcode;
mod writer;

use veer_expr::Result;

use super::format::{FileFormat, Opened};
use crate::error::corrupt;
use crate::file::OpenFile;
use crate::types::declared::DeclaredField;
use footer::{ENCRYPTED_MAGIC, MAGIC};
use reader::ParquetReader;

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
        Ok(Opened::Reader(Box::new(ParquetReader::new(metadata, declared.unwrap_or_default()))))
    }
}
