//! The sizes of columns, from the footer and from the headers of pages.

use std::sync::Arc;

use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;
use veer_expr::Result;

use super::page::{PageKind, Pages};
use crate::file::OpenFile;
use crate::file_format::size::{ColumnSize, HUGE_PAGE_BYTES, PageSize};

/// The headers of a larger chunk are worth reading. A smaller one may as well be a single page.
pub const LARGE_CHUNK_BYTES: usize = 4 << 20;

/// What a value takes apart from its bytes.
#[derive(Clone, Copy)]
pub enum Form {
    Flat = 8,
    Element = 24,
    /// A member of an object, with its key.
    Member = 128,
}

fn count(number: i64) -> usize {
    number.clamp(0, 1 << 48) as usize
}

pub fn stored_bytes(chunks: &[ColumnChunkMetaData]) -> usize {
    chunks.iter().map(|chunk| count(chunk.uncompressed_size())).fold(0, usize::saturating_add)
}

pub fn estimated(chunks: &[ColumnChunkMetaData], rows: u32, form: Form) -> ColumnSize {
    let mut size = ColumnSize::default();
    for chunk in chunks {
        let (stored, fixed) = (count(chunk.uncompressed_size()), count(chunk.num_values()) * form as usize);
        let copied = stored.max(count(chunk.unencoded_byte_array_data_bytes().unwrap_or(0)));
        let decoded = if matches!(form, Form::Member) { copied } else { stored };
        size.buffers += stored.min(LARGE_CHUNK_BYTES);
        size.decoded_row_bytes += (decoded + fixed) / rows.max(1) as usize;
        size.copied_row_bytes += (copied + fixed) / rows.max(1) as usize;
    }
    size
}

/// It fails on a damaged header, and on one that has not been fetched.
pub fn measured(chunks: &[ColumnChunkMetaData], rows: u32, form: Form, file: &Arc<OpenFile>) -> Result<ColumnSize> {
    let mut size = ColumnSize { buffers: 0, ..estimated(chunks, rows, form) };
    for chunk in chunks {
        let (mut headers, mut values) = (Pages::new(file.clone(), chunk), 0);
        let (mut dictionary, mut entry_bytes, mut largest) = (0, 0, 0);
        while values < count(chunk.num_values()) {
            let header = headers.next_header()?;
            let (bytes, value_bytes) = (header.uncompressed_bytes, header.uncompressed_bytes / header.values.max(1));
            match header.kind {
                PageKind::Other => continue,
                PageKind::Dictionary => (dictionary, entry_bytes) = (bytes, value_bytes),
                PageKind::DataV1 | PageKind::DataV2 => {
                    let is_coded = matches!(header.encoding()?, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
                    // A huge dictionary is dropped when a page doesn't need it.
                    let held = bytes + if is_coded || dictionary <= HUGE_PAGE_BYTES { dictionary } else { 0 };
                    (values, largest) = (values + header.values, largest.max(held + header.stored_bytes()));
                    if matches!(form, Form::Flat) {
                        let row_bytes = if is_coded { entry_bytes } else { value_bytes };
                        let end_row = values.min(rows as usize) as u32;
                        size.pages.push(PageSize { end_row, row_bytes, is_huge: held > HUGE_PAGE_BYTES });
                    }
                }
            }
        }
        size.buffers += largest;
    }
    Ok(size)
}
