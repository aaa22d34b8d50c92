//! One column of a morsel, from the cache or from the file.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use veer_expr::{Column, Result, Vector};

use super::part::{Access, Part};
use super::plan::ScanPlan;
use crate::cache::Chunk;
use crate::data_file::{DataFile, Footer};
use crate::file::OpenFile;
use crate::file_format::{Decoded, Rows};
use crate::snapshot::{ColumnReader, Source};

pub enum Reader {
    File(ColumnReader),
    /// With the time that it took to fill, if it has just been.
    Cached(Arc<Chunk>, Duration),
}

#[derive(Clone)]
pub struct ReadableFile {
    pub footer: Arc<Footer>,
    pub bytes: Arc<OpenFile>,
}

impl ReadableFile {
    pub fn open_local(data: &DataFile, bytes_read: &Arc<AtomicU64>) -> Result<ReadableFile> {
        let bytes = Arc::new(OpenFile::open(&data.store, &data.object, bytes_read.clone())?);
        Ok(ReadableFile { footer: data.local_footer()?, bytes })
    }
}

/// How many of a column's rows a morsel wants.
#[derive(Clone, Copy, PartialEq)]
pub enum Density {
    Dense,
    /// So few that they fill the cache only if the column has been wanted before.
    Sparse,
}

impl Reader {
    /// For each slot, one that needs no file, if there is one.
    pub fn all_at_hand(plan: &ScanPlan, part: &Part) -> Vec<Option<Reader>> {
        plan.columns.iter().map(|(column, _)| Reader::at_hand(plan, part, *column)).collect()
    }

    fn at_hand(plan: &ScanPlan, part: &Part, column: usize) -> Option<Reader> {
        let (file, field) = (plan.file(part), plan.table.field(column));
        match (&file.sources[column], &plan.cache) {
            (Source::Constant(value), _) => Some(Reader::File(ColumnReader::constant(value, field))),
            (Source::Stored(stored), Some(cache)) if matches!(part.access, Access::AllRows) => {
                let slot = file.data.cached.get(part.group, &part.rows, *stored);
                // Another file may have widened the column since.
                let chunk = slot.chunk().filter(|chunk| chunk.ty == field.ty)?;
                cache.touch(&slot);
                Some(Reader::Cached(chunk, Duration::ZERO))
            }
            _ => None,
        }
    }

    pub fn open(plan: &ScanPlan, part: &Part, column: usize, file: &ReadableFile, density: Density) -> Result<Reader> {
        let (source, field) = (&plan.file(part).sources[column], plan.table.field(column));
        if let (Source::Stored(stored), Some(cache), Access::AllRows) = (source, &plan.cache, &part.access) {
            let slot = plan.file(part).data.cached.get(part.group, &part.rows, *stored);
            if let Some(reader) = Reader::at_hand(plan, part, column) {
                return Ok(reader);
            }
            let (started, last_use) = (Instant::now(), cache.touch(&slot));
            let size = file.footer.reader.size(part.group, *stored, None);
            let bytes = part.rows.len().saturating_mul(size.decoded_row_bytes);
            // A fault in a row that this query doesn't need must not fail it.
            if (density == Density::Dense || last_use > 0)
                && cache.can_decode(bytes, plan.threads)
                && cache.make_room(bytes, last_use)
                && let Ok(decoder) = file.footer.reader.decoder(part.group, *stored, &field.ty, file.bytes.clone())
                && let Ok(chunk) = Chunk::read(decoder, part.rows.clone(), &field.ty)
            {
                let chunk = Arc::new(chunk);
                cache.fill(&slot, chunk.clone());
                forget_undecoded(plan, part, *stored);
                return Ok(Reader::Cached(chunk, started.elapsed()));
            }
        }
        let mut reader = ColumnReader::new(field, source, part.group, &file.footer, file.bytes.clone())?;
        if let (Source::Stored(stored), Access::Pages(selection)) = (source, &part.access)
            && let Some(pages) = selection.pages_of(*stored)
        {
            reader.expect_pages(pages.clone());
        }
        Ok(Reader::File(reader))
    }

    pub fn read(&mut self, rows: Rows) -> Result<Decoded> {
        match self {
            Reader::File(reader) => reader.read(rows),
            Reader::Cached(chunk, _) => Ok(chunk.decoded(&rows)),
        }
    }

    pub fn column(&mut self, decoded: Decoded) -> Result<Column> {
        match self {
            Reader::File(reader) => reader.column(decoded),
            Reader::Cached(chunk, _) => Ok(chunk.column(decoded)),
        }
    }

    pub fn dictionary(&mut self) -> Result<Arc<Vector>> {
        match self {
            Reader::File(reader) => reader.dictionary(),
            Reader::Cached(chunk, _) => Ok(chunk.entries()),
        }
    }

    pub fn loading_time(&self) -> Duration {
        match self {
            Reader::File(reader) => reader.loading_time(),
            Reader::Cached(_, time) => *time,
        }
    }
}

/// Fetched bytes are of no more use once every part of their row group is decoded.
fn forget_undecoded(plan: &ScanPlan, part: &Part, stored: usize) {
    let file = &plan.file(part).data;
    let is_decoded = |rows: std::ops::Range<u32>| file.cached.get(part.group, &rows, stored).chunk().is_some();
    if file.store.bucket().is_some() && plan.part_rows(file.groups[part.group].rows).all(is_decoded) {
        file.cached.undecoded(part.group, stored).empty();
    }
}
