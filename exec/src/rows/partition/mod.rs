//! Shuffles: hash partitioning, whose pieces lie in memory or in a file.
//!
//! Say two drivers shuffle 200,000 rows each into 256 partitions, for a join that doesn't fit one table.
//!
//! 1. Each [`Partitioner`] collects 65,536 rows, orders them by partition with a counting sort, and stores them as one
//!    chunk: in memory while the pool allows, and else in the operator's spill file.
//! 2. A partition's rows in a chunk are a *piece*. In the end a [`Partition`] is a list of about eight pieces, and
//!    nothing has been copied a second time.
//! 3. [`Sizing`] now knows each partition's bytes. It *coalesces* small neighbours into one task, and splits a *skewed*
//!    partition between its pieces.

mod pieces;
mod sizing;

use std::sync::Arc;

pub use pieces::Partition;
pub use sizing::Sizing;
use veer_expr::{BATCH_ROWS, Batch, Buffer, Column, Physical, Result, hash_rows};

use super::collected::Collector;
use super::spill::{Piece, Store, ranges};
use crate::pipeline::Sink;
use crate::runtime::Reservation;

/// Rows are divided this many at a time, so that the work stays in cache.
pub const CHUNK_ROWS: usize = 1 << 16;

/// How one input is shuffled. Equal keys share a partition, here and in every shuffle into as many.
#[derive(Clone)]
pub struct Shuffle {
    /// The positions of the key columns.
    pub keys: Arc<[usize]>,
    pub count: usize,
    pub store: Arc<Store>,
}

impl Shuffle {
    pub fn new(keys: Vec<usize>, count: usize, memory: &Reservation) -> Shuffle {
        Shuffle { keys: keys.into(), count, store: Store::new(memory) }
    }

    pub fn partitioner(&self, types: Vec<Physical>) -> Partitioner {
        let memory = self.store.reservation();
        Partitioner { shuffle: self.clone(), buffer: Collector::new(types), divided: Vec::new(), memory }
    }

    /// The columns are flat. `hashes` are those of the keys, if they are at hand.
    pub fn divide(&self, chunk: Batch, hashes: Option<&[u64]>) -> Result<Divided> {
        let (chunk, bounds) = if self.count == 1 {
            let rows = chunk.rows;
            (chunk, vec![0, rows])
        } else {
            let keys = || self.keys.iter().map(|&key| chunk.columns[key].flatten()).collect::<Vec<_>>();
            let hashes = hashes.map_or_else(|| hash_rows(&keys(), chunk.rows).into(), std::borrow::Cow::Borrowed);
            // The hash's upper half is left for the tables that are built of a partition.
            let buckets: Vec<usize> = hashes.iter().map(|&hash| (hash as u32 as usize * self.count) >> 32).collect();
            let (order, bounds) = bucket_order(&buckets, self.count);
            (flattened(&chunk.select(&Buffer::from(order))), bounds)
        };
        // Small pieces let a skewed partition be cut finely.
        let places = bounds.windows(2).enumerate().flat_map(|(partition, ends)| {
            ranges(ends[1] - ends[0], BATCH_ROWS)
                .map(move |range| (partition, ends[0] + range.start..ends[0] + range.end))
        });
        let pieces = self.store.keep(chunk, places.clone().map(|(_, range)| range))?;
        Ok(places.map(|(partition, _)| partition).zip(pieces).collect())
    }

    pub fn partitions(&self, divided: impl IntoIterator<Item = Divided>) -> Vec<Partition> {
        let mut partitions = vec![Partition::default(); self.count];
        for (partition, piece) in divided.into_iter().flatten() {
            partitions[partition].0.push(piece);
        }
        partitions
    }
}

/// Pieces, each with the number of its partition.
pub type Divided = Vec<(usize, Piece)>;

pub fn flattened(batch: &Batch) -> Batch {
    Batch::new(batch.columns.iter().map(|column| Column::from(column.flatten())).collect(), batch.rows)
}

/// One driver's part in a shuffle.
pub struct Partitioner {
    shuffle: Shuffle,
    buffer: Collector,
    divided: Divided,
    memory: Reservation,
}

impl Partitioner {
    fn divide_buffer(&mut self) -> Result<()> {
        if self.buffer.count > 0 {
            self.divided.extend(self.shuffle.divide(self.buffer.take(), None)?);
        }
        Ok(())
    }

    pub fn into_divided(self) -> Divided {
        self.divided
    }
}

impl Sink for Partitioner {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.buffer.append(&batch);
        if self.buffer.count >= CHUNK_ROWS || self.buffer.bytes() > self.memory.allowance() {
            self.divide_buffer()?;
        }
        self.memory.claim(self.buffer.bytes())
    }

    fn finish(&mut self) -> Result<()> {
        self.divide_buffer()?;
        self.memory.claim(0)
    }
}

/// A counting sort. Gives the rows in the order of their buckets, and the `count + 1` positions at which the buckets start and end.
pub fn bucket_order(buckets: &[usize], count: usize) -> (Vec<u32>, Vec<usize>) {
    let mut bounds = vec![0; count + 1];
    for &bucket in buckets {
        bounds[bucket + 1] += 1;
    }
    for bucket in 0..count {
        bounds[bucket + 1] += bounds[bucket];
    }
    let (mut next, mut order) = (bounds.clone(), vec![0; buckets.len()]);
    for (&bucket, row) in buckets.iter().zip(0..) {
        order[next[bucket]] = row;
        next[bucket] += 1;
    }
    (order, bounds)
}
