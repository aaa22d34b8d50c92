//! Divides collected rows into partitions by the hash of their keys. Only row numbers move.

use veer_expr::{Result, Vector, hash_rows};

use crate::context::Context;
use crate::memory::Reservation;
use crate::rows::Rows;

/// The rows that one task divides.
const CHUNK_ROWS: usize = 1 << 18;
/// The rows of a partition that is sorted or hashed within the cache.
const PARTITION_ROWS: usize = 1 << 15;
const MAX_DEFAULT_PARTITIONS: usize = 1024;

pub struct Shuffle {
    /// For each chunk of rows, those rows by partition, and where each partition starts among them.
    chunks: Vec<(Vec<u32>, Vec<usize>)>,
    _memory: Reservation,
}

/// The partitions for this many rows, where the user has not said.
pub fn default_partitions(rows: usize) -> usize {
    rows.div_ceil(PARTITION_ROWS).clamp(1, MAX_DEFAULT_PARTITIONS)
}

impl Shuffle {
    /// Rows with equal `keys` share a partition, here and in every other shuffle into as many.
    pub async fn new(rows: &Rows, keys: Vec<Vector>, partitions: usize, context: &Context) -> Result<Shuffle> {
        let mut memory = rows.memory.another();
        memory.resize(rows.count * size_of::<u32>())?;
        let count = rows.count;
        let divide = move |start: usize| {
            let end = count.min(start + CHUNK_ROWS);
            let hashes = hash_rows(&keys.iter().map(|key| key.slice(start..end)).collect::<Vec<_>>(), end - start);
            // The hash's upper half is left for the tables that are built of a partition.
            let buckets: Vec<usize> = hashes.iter().map(|&hash| (hash as u32 as usize * partitions) >> 32).collect();
            let (mut order, bounds) = bucket_order(&buckets, partitions);
            order.iter_mut().for_each(|row| *row += start as u32);
            Ok((order, bounds))
        };
        Ok(Shuffle { chunks: context.map((0..count).step_by(CHUNK_ROWS).collect(), divide).await?, _memory: memory })
    }

    /// In ascending order.
    pub fn rows_of(&self, partition: usize) -> Vec<u32> {
        self.chunks
            .iter()
            .flat_map(|(order, bounds)| &order[bounds[partition]..bounds[partition + 1]])
            .copied()
            .collect()
    }
}

/// The rows in the order of their buckets, and the `count + 1` positions at which the buckets start and end.
pub fn bucket_order(buckets: &[usize], count: usize) -> (Vec<u32>, Vec<usize>) {
    let mut bounds = vec![0; count + 1];
    buckets.iter().for_each(|&bucket| bounds[bucket + 1] += 1);
    (0..count).for_each(|bucket| bounds[bucket + 1] += bounds[bucket]);
    let (mut next, mut order) = (bounds.clone(), vec![0; buckets.len()]);
    for (&bucket, row) in buckets.iter().zip(0..) {
        order[next[bucket]] = row;
        next[bucket] += 1;
    }
    (order, bounds)
}
