//! One column of a morsel, from the cache or from the file.

use std::sync::Arc;
use std::time::{Duration, Instant};

use veer_expr::{Column, Result, Vector};

use super::{Part, Shared, part_rows};
use crate::cache::{Chunk, Slot};
use crate::decode::{ColumnReader, Decoded, Rows};
use crate::file::OpenFile;
use crate::schema::Source;

/// What a row is assumed to take in the cache, before that is known.
const ASSUMED_ROW_BYTES: usize = 8;

pub enum Reader {
    File(ColumnReader),
    /// With the time that it took to fill, if it has just been.
    Cached(Arc<Chunk>, Duration),
}

fn slot(scan: &Shared, part: &Part, column: usize) -> Option<Arc<Slot>> {
    let (Some(_), Source::Stored(stored)) = (&scan.cache, scan.table.source(part.group, column)) else { return None };
    Some(scan.table.parquet(part.group).cached.get(part.group.number, part.rows.start, *stored))
}

/// Fetched bytes are of no more use once every part of their row group is decoded.
fn forget_undecoded(scan: &Shared, part: &Part, column: usize) {
    let (slots, number) = (&scan.table.parquet(part.group).cached, part.group.number);
    if let (true, Source::Stored(stored)) = (scan.table.is_remote(), scan.table.source(part.group, column))
        && part_rows(part.group).all(|rows| slots.get(number, rows.start, *stored).chunk().is_some())
    {
        slots.undecoded(number, *stored).empty();
    }
}

impl Reader {
    /// One that needs no file, if there is one.
    pub fn at_hand(scan: &Shared, part: &Part, column: usize) -> Option<Reader> {
        if let Source::Constant(value) = scan.table.source(part.group, column) {
            return Some(Reader::File(ColumnReader::constant(value, &scan.table.columns()[column])));
        }
        let slot = slot(scan, part, column)?;
        // Another file may have widened the column since.
        let chunk = slot.chunk().filter(|chunk| chunk.ty == scan.table.columns()[column].ty)?;
        scan.cache.as_ref()?.touch(&slot);
        Some(Reader::Cached(chunk, Duration::ZERO))
    }

    /// A `sparse` read wants so few rows that it fills the cache only if the column has been wanted before.
    pub fn open(scan: &Shared, part: &Part, column: usize, file: &Arc<OpenFile>, sparse: bool) -> Result<Reader> {
        let from_file = || ColumnReader::new(&scan.table, part.group, column, file.clone());
        if let Some((cache, slot)) = scan.cache.as_ref().zip(slot(scan, part, column)) {
            let (started, last_use) = (Instant::now(), cache.touch(&slot));
            // A fault in a row that this query doesn't need must not fail it.
            if (!sparse || last_use > 0)
                && cache.make_room(part.rows.len() * ASSUMED_ROW_BYTES, last_use)
                && let Ok(chunk) = Chunk::read(from_file()?, part.rows.clone(), &scan.table.columns()[column].ty)
            {
                let chunk = Arc::new(chunk);
                cache.fill(&slot, chunk.clone());
                forget_undecoded(scan, part, column);
                return Ok(Reader::Cached(chunk, started.elapsed()));
            }
        }
        from_file().map(Reader::File)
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
