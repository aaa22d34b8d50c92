//! Sorts more rows than fit in memory.
//!
//! Sorted runs are written in small pieces. To merge them, the pieces are read in the order of their first rows, some
//! at a time. Once those are sorted, all rows up to the first row of the next piece are final.

use std::sync::Arc;

use veer_expr::{Batch, Buffer, Physical, Result};

use super::{Keys, SORT_BYTES_PER_ROW, order_of};
use crate::flow::{Morsel, in_batches};
use crate::memory::Reservation;
use crate::partition::flattened;
use crate::rows::Collector;
use crate::spill::{Piece, Store, ranges};

/// A merge holds about one piece of each run, so this is how many times less memory it needs than the rows take.
const PIECES_PER_RUN: usize = 512;
const FEWEST_PIECE_ROWS: usize = 64;
/// The pieces that are encoded at once.
const WRITTEN_TOGETHER: usize = 16;
const LEAST_STEP_BYTES: usize = 4 << 20;

/// The pieces of some sorted runs, and the first row of each piece.
pub(super) struct Runs {
    pieces: Vec<Piece>,
    firsts: Collector,
}

impl Runs {
    pub fn new(types: Vec<Physical>) -> Runs {
        Runs { pieces: Vec::new(), firsts: Collector::new(types) }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn write(&mut self, all: &Batch, order: &[u32], store: &Arc<Store>) -> Result<()> {
        let piece_rows = order.len().div_ceil(PIECES_PER_RUN).max(FEWEST_PIECE_ROWS);
        for rows in order.chunks(piece_rows * WRITTEN_TOGETHER) {
            let sorted = flattened(&all.select(&rows.to_vec().into()));
            self.firsts.append(&sorted.select(&(0..rows.len() as u32).step_by(piece_rows).collect()));
            self.pieces.extend(store.write(&sorted, ranges(rows.len(), piece_rows))?);
        }
        Ok(())
    }

    pub fn appended(mut self, mut other: Runs) -> Runs {
        self.firsts.append(&other.firsts.take());
        self.pieces.append(&mut other.pieces);
        self
    }

    pub fn merged(mut self, keys: Keys, memory: Reservation) -> Morsel {
        let firsts = self.firsts.take();
        let mut waiting = order_of(&firsts, &keys);
        waiting.reverse();
        let mut merge = Merge { pieces: self.pieces, firsts, waiting, held: self.firsts, keys, memory };
        let failed = |error| Box::new(std::iter::once(Err(error))) as Morsel;
        let steps = std::iter::from_fn(move || (!merge.waiting.is_empty()).then(|| merge.step()));
        Box::new(steps.flat_map(move |step| step.map_or_else(failed, in_batches)))
    }
}

struct Merge {
    pieces: Vec<Piece>,
    firsts: Batch,
    /// The pieces yet to be read, last first.
    waiting: Vec<u32>,
    /// The rows that have been read but are not yet final.
    held: Collector,
    keys: Keys,
    memory: Reservation,
}

impl Merge {
    fn step(&mut self) -> Result<Batch> {
        // Reading at least as much as is held over keeps the sorting linear in the rows.
        let mut wanted = self.held.bytes().max(LEAST_STEP_BYTES.min(self.memory.allowance())).max(1);
        while let Some(piece) = self.waiting.pop_if(|_| wanted > 0).map(|number| &self.pieces[number as usize]) {
            self.held.append(&piece.load()?);
            wanted = wanted.saturating_sub(piece.bytes);
        }
        let bound = self.held.count as u32;
        self.waiting.last().iter().for_each(|&&next| self.held.append(&self.firsts.select(&vec![next].into())));
        self.memory.claim(self.held.bytes() * 3 / 2 + self.held.count * SORT_BYTES_PER_ROW)?;
        let all = self.held.take();
        let order = Buffer::from(order_of(&all, &self.keys));
        let last = order.iter().position(|&row| row == bound).unwrap_or(order.len());
        self.held.append(&all.select(&order.slice((last + 1).min(order.len())..order.len())));
        Ok(all.select(&order.slice(0..last)))
    }
}
