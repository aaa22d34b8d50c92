//! File formats: how the bytes of one file become columns.

mod compact;
mod foreign;
mod format;
mod layout;
mod parquet;
mod rows;
mod size;
pub mod text;

pub use foreign::HEAD_BYTES;
pub use format::{ColumnDecoder, FileFormat, FileReader, FileSchema, Lookup, Opened, Page};
pub use layout::Layout;
pub use parquet::encode;
pub use rows::{Decoded, Rows};
pub use size::ColumnSize;
use veer_expr::Result;

use crate::file::OpenFile;

/// The files that a table's log names are Parquet, whatever they are called.
pub const PARQUET: &dyn FileFormat = &parquet::Parquet;
const FORMATS: [&dyn FileFormat; 1] = [PARQUET];

/// The format that a file's name declares.
pub fn by_name(name: &str) -> Option<&'static dyn FileFormat> {
    let suffix = name.rsplit_once('.')?.1.to_lowercase();
    FORMATS.into_iter().find(|format| format.suffixes().contains(&suffix.as_str()))
}

/// For a file whose name declares none. It needs the first [`HEAD_BYTES`] and the last, and gives `None` for a document.
pub fn by_content(name: &str, file: &OpenFile) -> Result<Option<&'static dyn FileFormat>> {
    let head = file.read(0..file.size.min(HEAD_BYTES))?;
    let tail = file.read(file.size.saturating_sub(HEAD_BYTES)..file.size)?;
    for format in FORMATS {
        if format.recognizes(&head, &tail)? {
            return Ok(Some(format));
        }
    }
    foreign::check_is_document(name, &head).map(|()| None)
}

pub fn is_named_as_document(name: &str) -> bool {
    by_name(name).is_none() && foreign::is_named_as_document(name)
}
