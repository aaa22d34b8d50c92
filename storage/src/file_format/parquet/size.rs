//! The sizes of columns, from the footer and from the headers of pages.

use std::sync::Arc;

use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;
use veer_expr::{BATCH_BYTES, Result};

use super::page::{PageKind, Pages};
use crate::file::OpenFile;
use crate::file_format::size::{ColumnSize, HUGE_PAGE_BYTES, PageSize};

/// The headers of a larger chunk are worth reading. A smaller one may as well be a single page.
const LARGE_CHUNK_BYTES: usize = 4 << 20;
/// Lists compress so well that a few of them may hold this many elements in a tiny chunk.
const MANY_ELEMENTS: usize = 512 << 10;
/// The elements of this many rows are counted together.
const STRETCH_ROWS: usize = 8;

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

fn has_many_elements(chunk: &ColumnChunkMetaData) -> bool {
    chunk.column_descr().max_rep_level() > 0 && count(chunk.num_values()) > MANY_ELEMENTS
}

pub fn is_worth_measuring(chunks: &[ColumnChunkMetaData]) -> bool {
    let stored = chunks.iter().map(|chunk| count(chunk.uncompressed_size())).fold(0, usize::saturating_add);
    stored > LARGE_CHUNK_BYTES || chunks.iter().any(has_many_elements)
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
    let mut element_bytes = Vec::new();
    for chunk in chunks {
        let mut most_values = 0;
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
                    most_values = most_values.max(header.values);
                    if matches!(form, Form::Flat) {
                        let row_bytes = if is_coded { entry_bytes } else { value_bytes };
                        let end_row = values.min(rows as usize) as u32;
                        size.pages.push(PageSize { end_row, row_bytes, is_huge: held > HUGE_PAGE_BYTES });
                    }
                }
            }
        }
        size.buffers += largest;
        // This decompresses every page, which only the making of documents dwarfs.
        if has_many_elements(chunk) && (matches!(form, Form::Member) || most_values > MANY_ELEMENTS) {
            element_bytes.resize((rows as usize).div_ceil(STRETCH_ROWS), 0);
            add_elements(chunk, form, file, &mut element_bytes)?;
        }
    }
    if !element_bytes.is_empty() {
        size.pages = stretches(&element_bytes, rows);
    }
    Ok(size)
}

/// Adds the bytes of a leaf's elements to those of each stretch of rows.
fn add_elements(chunk: &ColumnChunkMetaData, form: Form, file: &Arc<OpenFile>, bytes: &mut [usize]) -> Result<()> {
    let each = form as usize + count(chunk.uncompressed_size()) / count(chunk.num_values());
    let (mut pages, mut values, mut rows) = (Pages::new(file.clone(), chunk), 0, 0_usize);
    while values < count(chunk.num_values()) {
        veer_expr::interrupt::point();
        let header = pages.next_header()?;
        if matches!(header.kind, PageKind::DataV1 | PageKind::DataV2) {
            values += header.values;
            for level in pages.data(&header, chunk.column_descr())?.levels.repetition {
                rows += usize::from(level == 0);
                if let Some(stretch) = bytes.get_mut(rows.saturating_sub(1) / STRETCH_ROWS) {
                    *stretch += each;
                }
            }
        }
    }
    Ok(())
}

/// Joins neighbours for as long as they are small together.
fn stretches(bytes: &[usize], rows: u32) -> Vec<PageSize> {
    let (mut joined, mut first, mut total) = (Vec::new(), 0, 0);
    for (number, own) in bytes.iter().enumerate() {
        total += own;
        if bytes.get(number + 1).is_none_or(|next| total + next > BATCH_BYTES / 8) {
            let end_row = rows.min(((number + 1) * STRETCH_ROWS) as u32);
            joined.push(PageSize { end_row, row_bytes: total / (end_row - first) as usize, is_huge: false });
            (first, total) = (end_row, 0);
        }
    }
    joined
}
