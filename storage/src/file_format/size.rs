//! What it takes to decode one column of a row group, as far as is known beforehand.

use veer_expr::BATCH_BYTES;

/// A larger page shares no batch with another, so that only one is in memory at a time.
pub const HUGE_PAGE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct ColumnSize {
    /// The pages that a decoder holds at once.
    pub buffers: usize,
    /// The average of a row as it is decoded, where it may be a code, and of a copy of its value.
    pub decoded_row_bytes: usize,
    pub copied_row_bytes: usize,
    /// Known only for a large column. Those of lists are stretches of rows.
    pub pages: Vec<PageSize>,
}

pub struct PageSize {
    pub end_row: u32,
    pub row_bytes: usize,
    pub is_huge: bool,
}

impl ColumnSize {
    /// Where a batch that starts at `start` must end at the latest. An average would hide a run of long values.
    pub fn batch_end(&self, start: u32) -> u32 {
        let (mut row, mut left) = (start, BATCH_BYTES);
        for page in &self.pages[self.pages.partition_point(|page| page.end_row <= start)..] {
            let (rows, affordable) = ((page.end_row - row) as usize, left / page.row_bytes.max(1));
            if page.is_huge && row > start {
                return row;
            } else if page.is_huge || affordable < rows {
                return (row + affordable.min(rows) as u32).max(start + 1);
            }
            (row, left) = (page.end_row, left - rows * page.row_bytes.max(1));
        }
        u32::MAX
    }
}
