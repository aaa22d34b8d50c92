//! Rows that are set aside: in memory while the pool allows, and else in a temporary file.

mod codec;

use std::io::ErrorKind;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use veer_expr::{BATCH_BYTES, BATCH_ROWS, Batch, Error, Result, error};

use super::collected::{Collector, batch_bytes};
use crate::pipeline::Morsel;
use crate::runtime::{Need, Reservation, SpillFile};

/// The rows of one operator, or some of a session.
pub struct Store {
    memory: Reservation,
    file: OnceLock<Arc<SpillFile>>,
    written: AtomicU64,
}

/// What one write has put in a file. An operator's space is freed all at once, and a session's piece by piece.
struct Extent {
    store: Arc<Store>,
    blocks: Range<u64>,
    bytes: u64,
}

/// Some rows of flat columns. A cheap handle.
#[derive(Clone)]
pub struct Piece {
    pub rows: usize,
    pub bytes: usize,
    place: Place,
}

#[derive(Clone)]
enum Place {
    /// From this row on.
    Memory(Arc<(Batch, Reservation)>, usize),
    /// From this offset in the file on.
    Disk(Arc<Extent>, u64),
}

impl Store {
    pub fn new(memory: &Reservation) -> Arc<Store> {
        Arc::new(Store { memory: memory.another(), file: OnceLock::new(), written: AtomicU64::new(0) })
    }

    pub fn reservation(&self) -> Reservation {
        self.memory.another()
    }

    /// All the bytes that it has ever written.
    pub fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    /// One piece for each of `ranges`. The columns are flat, and own their strings.
    pub fn keep(self: &Arc<Self>, all: Batch, ranges: impl Iterator<Item = Range<usize>>) -> Result<Vec<Piece>> {
        let (bytes, mut memory) = (batch_bytes(&all), self.reservation());
        if !memory.ask(bytes, Need::Waiting) {
            return self.write(&all, ranges);
        }
        let (rows, chunk) = (all.rows, Arc::new((all, memory)));
        let piece = |range: Range<usize>| Piece {
            rows: range.len(),
            bytes: bytes * range.len() / rows.max(1),
            place: Place::Memory(chunk.clone(), range.start),
        };
        Ok(ranges.map(piece).collect())
    }

    /// One piece on disk for each of `ranges`.
    pub fn write(self: &Arc<Self>, all: &Batch, ranges: impl Iterator<Item = Range<usize>>) -> Result<Vec<Piece>> {
        let mut encoded = Vec::new();
        let encode = |range: Range<usize>| {
            veer_expr::interrupt::point();
            let start = encoded.len();
            codec::encode(&all.slice(range.clone()), &mut encoded);
            (range.len(), start as u64..encoded.len() as u64)
        };
        let places: Vec<_> = ranges.map(encode).collect();
        let (file, bytes) = (self.file()?, encoded.len() as u64);
        self.memory.usage().add_spilled(bytes)?;
        self.written.fetch_add(bytes, Relaxed);
        let extent = Arc::new(Extent { store: self.clone(), blocks: file.allot(bytes), bytes });
        file.write(&encoded, extent.blocks.start).map_err(|cause| self.failure(&cause))?;
        self.memory.metrics().bytes_spilled.fetch_add(bytes, Relaxed);
        let piece = |(rows, place): (usize, Range<u64>)| Piece {
            rows,
            bytes: (place.end - place.start) as usize,
            place: Place::Disk(extent.clone(), extent.blocks.start + place.start),
        };
        Ok(places.into_iter().map(piece).collect())
    }

    fn file(&self) -> Result<&SpillFile> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = self.memory.spill_file().map_err(|cause| self.failure(&cause))?;
        Ok(self.file.get_or_init(|| file))
    }

    fn failure(&self, cause: &std::io::Error) -> Error {
        let message =
            format!("could not spill {} to \"{}\": {cause}", self.memory.purpose(), self.memory.spill_dir().display());
        match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                error!(DISK_FULL, "{message}")
            }
            _ => error!(IO_ERROR, "{message}"),
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if !self.memory.is_for_session() {
            self.memory.usage().remove_spilled(self.written());
        }
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        if let Some(file) = self.store.file.get().filter(|_| self.store.memory.is_for_session()) {
            file.free(&self.blocks);
            self.store.memory.usage().remove_spilled(self.bytes);
        }
    }
}

impl Piece {
    pub fn append_to(&self, rows: &mut Collector) -> Result<()> {
        match &self.place {
            Place::Memory(chunk, start) => rows.append_range(&chunk.0, *start..start + self.rows),
            Place::Disk(..) => rows.append(&self.load()?),
        }
        Ok(())
    }

    pub fn load(&self) -> Result<Batch> {
        veer_expr::interrupt::point();
        match &self.place {
            Place::Memory(chunk, start) => Ok(chunk.0.slice(*start..start + self.rows)),
            Place::Disk(extent, offset) => {
                let (store, mut encoded) = (&extent.store, vec![0; self.bytes]);
                store.file()?.read(&mut encoded, *offset).map_err(|cause| store.failure(&cause))?;
                codec::decode(encoded.into(), self.rows)
            }
        }
    }
}

/// The pieces' rows in order, with small pieces put together.
pub fn read_pieces(pieces: Vec<Piece>) -> Morsel {
    let mut pieces = pieces.into_iter().peekable();
    Box::new(std::iter::from_fn(move || {
        let mut together = vec![pieces.next()?];
        let Piece { mut rows, mut bytes, .. } = together[0];
        while let Some(piece) = pieces.next_if(|it| rows + it.rows <= BATCH_ROWS && bytes + it.bytes <= BATCH_BYTES) {
            (rows, bytes) = (rows + piece.rows, bytes + piece.bytes);
            together.push(piece);
        }
        Some(if let [only] = &together[..] { only.load() } else { load_together(&together) })
    }))
}

/// There is at least one piece.
pub fn load_together(pieces: &[Piece]) -> Result<Batch> {
    let mut all = Collector::starting_with(&pieces[0].load()?, pieces.iter().map(|piece| piece.rows).sum());
    for piece in &pieces[1..] {
        piece.append_to(&mut all)?;
    }
    Ok(all.take())
}

/// Consecutive ranges of at most `step` that cover `0..rows`.
pub fn ranges(rows: usize, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..rows).step_by(step.max(1)).map(move |start| start..rows.min(start + step.max(1)))
}
