//! A sample sort: deals rows into buckets of consecutive keys, each of which one worker then sorts within its cache.
//!
//! A sorted sample gives the *splitters* between the buckets. Each chunk of rows finds its place among them word by word, as
//! far as it takes, so neither a long common prefix nor a first key of few values makes a large bucket. Rows that tie with
//! a splitter on every key are dealt by the number of their chunk.

use std::ops::Range;

use veer_expr::{Batch, Buffer, Physical, Result, hash_word, parallel};

use super::order::{SORT_BYTES_PER_ROW, order_of};
use super::words::{Level, SortColumn, SortKeys, key_columns};
use crate::rows::collected::{Collector, ReservedRows, Rows, concatenate};
use crate::rows::partition::{bucket_order, flattened};
use crate::runtime::Reservation;

pub const BUCKET_ROWS: usize = 1 << 15;
/// Buckets are made this small if workers would else be idle.
const FEWEST_BUCKET_ROWS: usize = 1 << 12;
const BUCKET_BYTES: usize = 4 << 20;
const MOST_BUCKETS: usize = 2048;
const SAMPLES_PER_BUCKET: usize = 8;

pub struct Buckets {
    /// Each with where its buckets start, and then where the last ends.
    chunks: Vec<(Batch, Vec<u32>)>,
    count: usize,
    keys: SortKeys,
    types: Vec<Physical>,
    pub memory: Reservation,
}

impl Buckets {
    /// One bucket of all.
    pub fn whole(chunks: Vec<Batch>, keys: &SortKeys, types: &[Physical], memory: Reservation) -> Buckets {
        let chunks = chunks.into_iter().map(|chunk| {
            let ends = vec![0, chunk.rows as u32];
            (chunk, ends)
        });
        Buckets { chunks: chunks.collect(), count: 1, keys: keys.clone(), types: types.to_vec(), memory }
    }

    /// `chunks` are flat, and take about `bytes`.
    pub fn new(chunks: Vec<Batch>, bytes: usize, keys: &SortKeys, types: &[Physical], memory: Reservation) -> Buckets {
        let rows: usize = chunks.iter().map(|chunk| chunk.rows).sum();
        let for_workers = (rows / FEWEST_BUCKET_ROWS).min(parallel::threads());
        let count = (rows / BUCKET_ROWS).max(bytes / BUCKET_BYTES).max(for_workers);
        let count = count.min(MOST_BUCKETS).min(rows / SAMPLES_PER_BUCKET);
        if count <= 1 {
            return Buckets::whole(chunks, keys, types, memory);
        }
        let splitters = Splitters::new(&chunks, rows / (count * SAMPLES_PER_BUCKET), keys, types);
        let count = splitters.chunks.len() + 1;
        let chunks = parallel::map(chunks.into_iter().enumerate(), |(number, chunk)| {
            let buckets = splitters.buckets(&widened(key_columns(&chunk, keys), keys, types), chunk.rows, number);
            let (order, bounds) = bucket_order(&buckets, count);
            let dealt = if buckets.is_sorted() { chunk } else { flattened(&chunk.select(&order.into())) };
            (dealt, bounds.into_iter().map(|bound| bound as u32).collect())
        });
        Buckets { chunks, count, keys: keys.clone(), types: types.to_vec(), memory }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    fn slices(&self, bucket: usize) -> impl Iterator<Item = (&Batch, Range<usize>)> {
        let slices =
            self.chunks.iter().map(move |(chunk, ends)| (chunk, ends[bucket] as usize..ends[bucket + 1] as usize));
        slices.filter(|(_, rows)| !rows.is_empty())
    }

    pub fn rows(&self, bucket: usize) -> usize {
        self.slices(bucket).map(|(_, rows)| rows.len()).sum()
    }

    /// A bucket's rows, which are flat, and their order.
    pub fn sorted(&self, bucket: usize) -> (Batch, Vec<u32>) {
        let all = match (&self.chunks[..], self.count) {
            ([(only, _)], 1) => only.clone(),
            _ => {
                let mut all = Collector::with_capacity(self.types.clone(), self.rows(bucket));
                for (chunk, rows) in self.slices(bucket) {
                    all.append_range(chunk, rows);
                }
                all.take()
            }
        };
        let order = order_of(&all, &self.keys);
        (all, order)
    }

    /// All rows, and their order.
    pub fn into_rows(self) -> Result<(Rows, Vec<u32>)> {
        if self.count == 1 {
            let (all, order) = self.sorted(0);
            return Ok((Rows::of(&all, self.memory), order));
        }
        let parts = parallel::map(0..self.count, |bucket| {
            let (all, order) = self.sorted(bucket);
            ReservedRows {
                rows: Collector::starting_with(&all.select(&order.into()), all.rows),
                memory: self.memory.another(),
            }
        });
        drop(self.chunks);
        let mut rows = concatenate(parts, self.memory)?;
        rows.memory.claim_more(rows.count * SORT_BYTES_PER_ROW)?;
        let order = (0..rows.count as u32).collect();
        Ok((rows, order))
    }
}

/// Words of decimals compare only at one width.
fn widened(columns: Vec<SortColumn>, keys: &SortKeys, types: &[Physical]) -> Vec<SortColumn> {
    let wide = |(column, (place, _)): (SortColumn, &(usize, _))| SortColumn {
        values: column.values.widened(types[*place]),
        ..column
    };
    columns.into_iter().zip(keys.iter()).map(wide).collect()
}

struct Splitters {
    /// In order.
    keys: Vec<SortColumn>,
    /// The number of the chunk that each came from.
    chunks: Vec<usize>,
}

/// Some rows that tie with some splitters before a level of a key.
struct Undecided {
    rows: Vec<u32>,
    splitters: Range<usize>,
    key: usize,
    level: Option<Level>,
}

impl Splitters {
    /// The sample has one row in `stride`.
    fn new(chunks: &[Batch], stride: usize, keys: &SortKeys, types: &[Physical]) -> Splitters {
        let places: Vec<usize> = keys.iter().map(|(place, _)| *place).collect();
        let mut sample = Collector::new(places.iter().map(|&place| types[place]).collect());
        let (mut origins, mut next, mut first) = (Vec::new(), 0, 0);
        for (number, chunk) in chunks.iter().enumerate() {
            let mut rows = Vec::new();
            // A fixed step could fall in with a period of the rows.
            let position = |taken: usize| taken * stride + hash_word(taken as u64) as usize % stride;
            while position(next) < first + chunk.rows {
                rows.push((position(next) - first) as u32);
                next += 1;
            }
            first += chunk.rows;
            origins.resize(origins.len() + rows.len(), number);
            sample.append(&chunk.project(&places).select(&rows.into()));
        }
        let sample = sample.take();
        let by_position: Vec<_> = keys.iter().map(|(_, order)| *order).enumerate().collect();
        let order = order_of(&sample, &by_position).into_iter();
        let chosen: Buffer<u32> = order.skip(SAMPLES_PER_BUCKET).step_by(SAMPLES_PER_BUCKET).collect();
        Splitters {
            keys: widened(key_columns(&sample.select(&chosen), &by_position), keys, types),
            chunks: chosen.iter().map(|&row| origins[row as usize]).collect(),
        }
    }

    /// For each row of the chunk of that `number`, how many splitters come before it.
    fn buckets(&self, keys: &[SortColumn], count: usize, number: usize) -> Vec<usize> {
        let (mut buckets, mut words, mut cuts) = (vec![0; count], Vec::new(), Vec::new());
        let mut pending =
            vec![Undecided { rows: (0..count as u32).collect(), splitters: 0..self.chunks.len(), key: 0, level: None }];
        while let Some(Undecided { rows, splitters, key, level }) = pending.pop() {
            let Some((column, own)) = keys.get(key).zip(self.keys.get(key)) else {
                let bucket = splitters.start + self.chunks[splitters].partition_point(|&origin| origin <= number);
                for row in rows {
                    buckets[row as usize] = bucket;
                }
                continue;
            };
            let has_nulls = column.values.valid.is_some() || own.values.valid.is_some();
            let level = level.unwrap_or(if has_nulls { Level::Presence } else { Level::Value(0) });
            if column.has_words(level) {
                column.words(&rows, level, &mut words);
                own.words(&Vec::from_iter(splitters.start as u32..splitters.end as u32), level, &mut cuts);
            } else {
                ranks(column, &rows, own, splitters.clone(), [&mut words, &mut cuts]);
            }
            let mut tied = vec![Vec::new(); cuts.len()];
            for (&row, word) in rows.iter().zip(&words) {
                let before = cuts.partition_point(|cut| cut < word);
                buckets[row as usize] = splitters.start + before;
                if cuts.get(before) == Some(word) {
                    tied[before].push(row);
                }
            }
            for (first, rows) in tied.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
                let equal = first..cuts.partition_point(|&cut| cut <= cuts[first]);
                let level = column.next_level(level, cuts[first]);
                let splitters = splitters.start + equal.start..splitters.start + equal.end;
                pending.push(Undecided { rows, splitters, key: key + usize::from(level.is_none()), level });
            }
        }
        buckets
    }
}

/// Words for boxed values: twice the splitters that are less, and one more for a value that equals the next.
fn ranks(
    column: &SortColumn,
    rows: &[u32],
    own: &SortColumn,
    splitters: Range<usize>,
    [words, cuts]: [&mut Vec<u64>; 2],
) {
    let splitters: Vec<_> = splitters.map(|splitter| own.values.get(splitter)).collect();
    let rank = |value: &veer_expr::Value| {
        let before = splitters.partition_point(|splitter| column.order.compare(splitter, value).is_lt());
        2 * before as u64 + u64::from(splitters.get(before) == Some(value))
    };
    *words = rows.iter().map(|&row| rank(&column.values.get(row as usize))).collect();
    *cuts = splitters.iter().map(rank).collect();
}
