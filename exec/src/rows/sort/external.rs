//! Sorts more rows than fit in memory.
//!
//! Sorted runs are written in small pieces. To merge them, the pieces are put in the order of their first rows and dealt
//! into steps. A step's rows lie from its first piece's first row up to the next step's, so they are in its own pieces
//! and in the last earlier piece of each run. Steps share nothing, so several workers take them at once.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Mutex;
use veer_expr::{Batch, Buffer, Physical, Result};
use veer_planner::physical::Metrics;

use super::buckets::Buckets;
use super::order::{SORT_BYTES_PER_ROW, order_of};
use super::words::SortKeys;
use crate::pipeline::{Flow, Morsel, Source, in_batches_holding};
use crate::rows::collected::Collector;
use crate::rows::partition::flattened;
use crate::rows::spill::{Piece, Store, load_together, ranges};
use crate::runtime::{Need, Reservation, Task, Workers};

/// A step reads a few pieces of each run, so it needs a few hundred times less memory than the rows take.
const PIECES_PER_RUN: usize = 1536;
/// Unless they are so wide that this many would take more than [`SMALL_PIECE_BYTES`].
const FEWEST_PIECE_ROWS: usize = 64;
const SMALL_PIECE_BYTES: usize = 256 << 10;
/// The pieces that are encoded at once.
const WRITTEN_TOGETHER: usize = 16;
/// A step has this many pieces of its own for each that it reads again.
const OWN_PIECES: usize = 3;
const LEAST_STEP_BYTES: usize = 2 << 20;

pub(super) struct Runs {
    /// Each with the number of its run.
    pieces: Vec<(usize, Piece)>,
    count: usize,
    /// The keys of each piece's first row.
    firsts: Collector,
    keys: SortKeys,
}

impl Runs {
    pub fn new(types: &[Physical], keys: &SortKeys) -> Runs {
        let firsts = Collector::new(keys.iter().map(|(column, _)| types[*column]).collect());
        Runs { pieces: Vec::new(), count: 0, firsts, keys: keys.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// One run of the first rows, up to `most`.
    pub fn write(&mut self, buckets: &Buckets, most: usize, row_bytes: usize, store: &Arc<Store>) -> Result<()> {
        let mut left = most.min((0..buckets.len()).map(|bucket| buckets.rows(bucket)).sum());
        let piece_rows =
            left.div_ceil(PIECES_PER_RUN).max((SMALL_PIECE_BYTES / row_bytes.max(1)).clamp(1, FEWEST_PIECE_ROWS));
        let keys: Vec<usize> = self.keys.iter().map(|(column, _)| *column).collect();
        for bucket in 0..buckets.len() {
            let (all, mut order) = buckets.sorted(bucket);
            order.truncate(left);
            left -= order.len();
            for rows in order.chunks(piece_rows * WRITTEN_TOGETHER) {
                let sorted = flattened(&all.select(&rows.to_vec().into()));
                self.firsts
                    .append(&sorted.project(&keys).select(&(0..rows.len() as u32).step_by(piece_rows).collect()));
                let pieces = store.write(&sorted, ranges(rows.len(), piece_rows))?;
                self.pieces.extend(pieces.into_iter().map(|piece| (self.count, piece)));
            }
            if left == 0 {
                break;
            }
        }
        self.count += 1;
        Ok(())
    }

    pub fn appended(mut self, mut other: Runs) -> Runs {
        self.firsts.append(&other.firsts.take());
        self.pieces.extend(other.pieces.into_iter().map(|(run, piece)| (self.count + run, piece)));
        self.count += other.count;
        self
    }

    pub fn merged(mut self, memory: Reservation, workers: &Workers) -> Merge {
        let by_position: Vec<_> =
            self.keys.iter().enumerate().map(|(position, (_, order))| (position, *order)).collect();
        let waiting = order_of(&self.firsts.take(), &by_position).into_iter().map(|number| number as usize).collect();
        let workers = workers.clone();
        Merge { runs: self, waiting, latest: BTreeMap::new(), next: None, started: VecDeque::new(), memory, workers }
    }
}

pub struct Merge {
    runs: Runs,
    /// The pieces that no step has taken, in order.
    waiting: VecDeque<usize>,
    /// For each run, the last piece that one has.
    latest: BTreeMap<usize, usize>,
    /// A step that waits for memory.
    next: Option<MergeStep>,
    started: VecDeque<Task<Morsel>>,
    memory: Reservation,
    workers: Workers,
}

struct MergeStep {
    /// In the order of their numbers, so that rows that tie fall the same way in every step.
    pieces: Vec<Piece>,
    /// Among all their rows, the first that is wanted and the first that is not.
    bounds: [Option<u32>; 2],
}

impl Merge {
    pub fn into_flow(self, metrics: &Arc<Metrics>) -> Flow {
        Flow::new(Mutex::new(self), 0, metrics).ordered()
    }

    fn plan_step(&mut self) -> Option<MergeStep> {
        let (first, pieces) = (*self.waiting.front()?, &self.runs.pieces);
        let mut numbers: Vec<usize> = self.latest.values().copied().collect();
        let (least_bytes, least_pieces) =
            (LEAST_STEP_BYTES.min(self.memory.allowance()), numbers.len() * (1 + OWN_PIECES));
        let mut bytes = 0;
        while let Some(number) = self.waiting.pop_front_if(|_| bytes <= least_bytes || numbers.len() < least_pieces) {
            self.latest.insert(pieces[number].0, number);
            bytes += pieces[number].1.bytes;
            numbers.push(number);
        }
        let end = self.waiting.front().copied();
        numbers.extend(end);
        numbers.sort_unstable();
        let rows_before =
            |bound: usize| numbers.iter().take_while(|&&n| n < bound).map(|&n| pieces[n].1.rows as u32).sum();
        let bounds = [Some(first), end].map(|bound| bound.map(rows_before));
        Some(MergeStep { pieces: numbers.iter().map(|&number| pieces[number].1.clone()).collect(), bounds })
    }

    /// One step always runs, and others ahead of it while memory lasts.
    fn start_steps(&mut self) -> Result<()> {
        while self.started.len() < self.workers.threads
            && let Some(step) = self.next.take().or_else(|| self.plan_step())
        {
            let bytes = step.pieces.iter().map(|piece| piece.bytes + piece.rows * SORT_BYTES_PER_ROW).sum();
            let (mut memory, keys) = (self.memory.another(), self.runs.keys.clone());
            if self.started.is_empty() {
                memory.claim(bytes)?;
            } else if !memory.ask(bytes, Need::Working) {
                self.next = Some(step);
                break;
            }
            self.started
                .push_back(self.workers.spawn(async move { Ok(in_batches_holding(step.sorted(&keys)?, memory)) }));
        }
        Ok(())
    }
}

impl MergeStep {
    fn sorted(self, keys: &SortKeys) -> Result<Batch> {
        let all = load_together(&self.pieces)?;
        let order = Buffer::from(order_of(&all, keys));
        let [start, end] =
            self.bounds.map(|bound| order.iter().position(|&row| Some(row) == bound).unwrap_or(order.len()));
        Ok(all.select(&order.slice(start..end)))
    }
}

impl Source for Mutex<Merge> {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        async {
            let mut merge = self.lock().await;
            merge.start_steps()?;
            let Some(step) = merge.started.pop_front() else { return Ok(None) };
            step.await.map(Some)
        }
        .boxed()
    }
}
