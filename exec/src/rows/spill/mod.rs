//! Rows that are set aside: in memory while the pool allows, and else in a temporary file.

mod codec;

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use veer_expr::{BATCH_BYTES, BATCH_ROWS, Batch, Error, Result, error};

use super::collected::{Collector, batch_bytes};
use crate::pipeline::Morsel;
use crate::runtime::{Need, Reservation};

/// One operator's rows. Its file has no name, so it ends with its last piece, or with the process.
pub struct Store {
    memory: Reservation,
    file: OnceLock<Result<File>>,
    end: AtomicU64,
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
    Disk(Arc<Store>, Range<u64>),
}

impl Store {
    pub fn new(memory: &Reservation) -> Arc<Store> {
        Arc::new(Store { memory: memory.another(), file: OnceLock::new(), end: AtomicU64::new(0) })
    }

    pub fn reservation(&self) -> Reservation {
        self.memory.another()
    }

    /// The size of its file.
    pub fn written(&self) -> u64 {
        self.end.load(Relaxed)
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
        let offset = self.end.fetch_add(encoded.len() as u64, Relaxed);
        self.memory.usage().add_spilled(encoded.len() as u64)?;
        self.file()?.write_all_at(&encoded, offset).map_err(|cause| self.failure(&cause))?;
        self.memory.metrics().bytes_spilled.fetch_add(encoded.len() as u64, Relaxed);
        let piece = |(rows, place): (usize, Range<u64>)| Piece {
            rows,
            bytes: (place.end - place.start) as usize,
            place: Place::Disk(self.clone(), offset + place.start..offset + place.end),
        };
        Ok(places.into_iter().map(piece).collect())
    }

    fn file(&self) -> Result<&File> {
        let create = || tempfile::tempfile_in(self.memory.spill_dir()).map_err(|cause| self.failure(&cause));
        self.file.get_or_init(create).as_ref().map_err(Error::clone)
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
        self.memory.usage().remove_spilled(*self.end.get_mut());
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
            Place::Disk(store, range) => {
                let mut encoded = vec![0; self.bytes];
                store.file()?.read_exact_at(&mut encoded, range.start).map_err(|cause| store.failure(&cause))?;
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
