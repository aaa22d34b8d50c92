//! The memory that a morsel needs, and how many rows its batches may have.

use std::any::Any;
use std::sync::Arc;

use veer_expr::{BATCH_BYTES, BATCH_ROWS};

use super::part::{Access, Part};
use super::plan::ScanPlan;
use super::reader::{ReadableFile, Reader};
use crate::file_format::ColumnSize;
use crate::snapshot::Source;

pub struct Footprint {
    /// For the columns that are read from the file.
    sizes: Vec<Arc<ColumnSize>>,
    /// What they share, and its bytes.
    pub shared: Option<(Arc<dyn Any + Send + Sync>, usize)>,
    row_bytes: usize,
    batch_bytes: usize,
    /// Each column's pages are dropped before the next is read, and decompressed again for each batch.
    pub reads_in_turn: bool,
}

impl Footprint {
    pub fn new(plan: &ScanPlan, part: &Part, readers: &[Option<Reader>], file: Option<&ReadableFile>) -> Footprint {
        let (mut sizes, mut row_bytes) = (Vec::new(), 0);
        for ((column, _), reader) in plan.columns.iter().zip(readers) {
            match (reader, &plan.file(part).sources[*column], file) {
                (Some(Reader::Cached(chunk, _)), ..) => row_bytes += chunk.row_bytes,
                (None, Source::Stored(stored), Some(ReadableFile { footer, bytes })) => {
                    // A look-up reads too few pages to pay for all their headers.
                    let bytes = matches!(part.access, Access::AllRows).then_some(bytes);
                    let size = footer.reader.size(part.group, *stored, bytes);
                    row_bytes = row_bytes.saturating_add(size.copied_row_bytes);
                    sizes.push(size);
                }
                _ => {}
            }
        }
        let shared = file.and_then(|file| file.footer.reader.shared_work(part.group));
        Footprint { sizes, shared, row_bytes, batch_bytes: BATCH_BYTES, reads_in_turn: false }
    }

    /// The pages that are held at once, and a batch.
    pub fn bytes(&self) -> usize {
        let buffers = self.sizes.iter().map(|size| size.buffers);
        let buffers =
            if self.reads_in_turn { buffers.max().unwrap_or(0) } else { buffers.fold(0, usize::saturating_add) };
        let buffers = buffers.saturating_add(self.shared.as_ref().map_or(0, |(_, bytes)| *bytes));
        buffers.saturating_add(self.row_bytes.saturating_mul(BATCH_ROWS).min(self.batch_bytes))
    }

    /// Trades time for memory, if it needs more than `bytes` for the pages of many columns.
    pub fn confine(&mut self, bytes: usize) {
        if self.bytes() > bytes
            && self.shared.is_none()
            && self.sizes.iter().all(|size| size.buffers < self.bytes() / 4)
        {
            (self.reads_in_turn, self.batch_bytes) = (true, BATCH_BYTES.max(bytes / 4));
        }
    }

    /// Where a batch that starts at `start` must end at the latest.
    pub fn batch_end(&self, start: u32) -> u32 {
        let rows = (self.batch_bytes / self.row_bytes.max(1)).max(1);
        let by_average = start.saturating_add(rows.try_into().unwrap_or(u32::MAX));
        self.sizes.iter().map(|size| size.batch_end(start)).fold(by_average, u32::min)
    }
}
