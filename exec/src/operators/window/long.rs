//! A partition that is too long for memory, computed a chunk at a time.
//!
//! Ranks need only count what lies beyond the chunk, `lag` and its like fetch single rows from there, and an aggregate
//! takes the states of the whole chunks that its frame covers. A frame with an offset loads the neighbours that it reaches.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use veer_expr::{Batch, Column, Expr, Result, Value, Vector};
use veer_planner::plan::{FrameBound, FrameExclusion, WindowCall, WindowFunction};

use super::bucket::{Beyond, Bucket, Remainder};
use super::cut::{Chunk, Opens};
use super::frame::Frames;
use super::spec::WindowSpec;
use super::values::Values;
use super::{aggregate, functions};
use crate::pipeline::{Morsel, lazy};
use crate::rows::{Collector, Partition, Rows, SORT_BYTES_PER_ROW};
use crate::runtime::{Reservation, Workers};

pub(super) struct LongPartition {
    window: Arc<WindowSpec>,
    memory: Reservation,
    chunks: Vec<Chunk>,
    /// The rows before each chunk, and then all.
    starts: Vec<usize>,
    /// For each call that is an aggregate, its state over each chunk.
    states: Vec<Batch>,
}

/// Which peers of a bucket's rows count.
#[derive(Clone, Copy, PartialEq)]
enum Peers {
    All,
    WithinBucket,
}

/// Whether a call's frames may end within other chunks.
pub(super) fn needs_neighbours(call: &WindowCall) -> bool {
    use WindowFunction::{Aggregate, FirstValue, LastValue, NthValue};
    let has_offset = |bound: &FrameBound| !matches!(bound, FrameBound::Unbounded | FrameBound::CurrentRow);
    let excludes_peers = matches!(call.frame.exclusion, FrameExclusion::Group | FrameExclusion::Ties);
    let is_framed = matches!(call.function, Aggregate(_) | FirstValue | LastValue | NthValue);
    is_framed && (has_offset(&call.frame.start) || has_offset(&call.frame.end) || excludes_peers)
}

impl LongPartition {
    /// One morsel for each chunk.
    pub async fn morsels(
        window: Arc<WindowSpec>,
        chunks: Vec<Chunk>,
        memory: Reservation,
        workers: &Workers,
    ) -> Result<Vec<Morsel>> {
        let mut starts = vec![0];
        chunks.iter().for_each(|chunk| starts.push(starts[starts.len() - 1] + chunk.rows.rows()));
        let count = chunks.len();
        let partition = Arc::new(LongPartition { window, memory, chunks, starts, states: Vec::new() });
        let aggregates =
            partition.window.calls.iter().any(|call| matches!(call.function, WindowFunction::Aggregate(_)));
        let numbers = (0..count).filter(|_| aggregates).map(|number| (partition.clone(), number)).collect();
        let by_chunk = workers.map(numbers, |(partition, number)| partition.states_of(number)).await?;
        let mut partition = Arc::into_inner(partition).expect("the tasks have ended");
        for (call, first) in by_chunk.first().into_iter().flatten().enumerate() {
            let mut all = Collector::starting_with(first, count);
            by_chunk[1..].iter().for_each(|states| all.append(&states[call]));
            partition.memory.claim_more(all.bytes())?;
            partition.states.push(all.take());
        }
        let partition = Arc::new(partition);
        let morsel = |(number, partition): (usize, Arc<LongPartition>)| lazy(move || partition.results(number));
        Ok(std::iter::repeat_n(partition, count).enumerate().map(morsel).collect())
    }

    fn load(&self, chunks: Range<usize>) -> Result<Rows> {
        let pieces = self.chunks[chunks].iter().flat_map(|chunk| chunk.rows.0.iter().cloned());
        let mut rows = Partition(pieces.collect()).load(&self.window.types, self.memory.another())?;
        rows.memory.claim_more(rows.count * SORT_BYTES_PER_ROW)?;
        Ok(rows)
    }

    fn bucket(self: &Arc<Self>, chunks: Range<usize>, peers: Peers) -> Result<Arc<Bucket>> {
        let continues = |chunk: &&Chunk| chunk.opens == Opens::Nothing;
        let first = chunks.start - self.chunks[..=chunks.start].iter().rev().take_while(continues).count();
        let end = chunks.end + self.chunks[chunks.end..].iter().take_while(continues).count();
        let around = |first: usize, end: usize| {
            [self.starts[chunks.start] - self.starts[first], self.starts[end] - self.starts[chunks.end]]
        };
        let beyond = Beyond {
            rows: around(0, self.chunks.len()),
            peers: if peers == Peers::All { around(first, end) } else { [0, 0] },
            groups: self.chunks[..first].iter().map(|chunk| chunk.groups).sum(),
            remainder: Some(Box::new(OtherChunks {
                partition: self.clone(),
                own: self.starts[chunks.start]..self.starts[chunks.end],
                fetched: Mutex::default(),
            })),
        };
        let rows = self.load(chunks)?;
        let order = (0..rows.count as u32).collect();
        Ok(Bucket::new(&self.window, rows, order, beyond))
    }

    fn states_of(self: &Arc<Self>, number: usize) -> Result<Vec<Batch>> {
        let bucket = self.bucket(number..number + 1, Peers::All)?;
        let state = |call: &WindowCall| match &call.function {
            WindowFunction::Aggregate(function) => aggregate::state_of_all(function, call, &bucket),
            _ => Ok(Vec::new()),
        };
        let as_row = |state: Vec<Vector>| Batch::new(state.into_iter().map(Column::from).collect(), 1);
        self.window.calls.iter().map(|call| state(call).map(as_row)).collect()
    }

    fn chunk_of(&self, row: usize) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }

    /// A call's values for a chunk, from as many chunks around it as keep its frames clear of their ends.
    fn among_neighbours(self: &Arc<Self>, call: usize, number: usize) -> Result<Column> {
        let mut chunks = number.saturating_sub(1)..self.chunks.len().min(number + 2);
        loop {
            let bucket = self.bucket(chunks.clone(), Peers::WithinBucket)?;
            let own =
                self.starts[number] - self.starts[chunks.start]..self.starts[number + 1] - self.starts[chunks.start];
            let frame = &self.window.calls[call].frame;
            let reach = Frames::new(frame, &bucket)?.reach(frame, own.clone());
            let short =
                [reach.start == 0 && chunks.start > 0, reach.end == bucket.len() && chunks.end < self.chunks.len()];
            if short == [false; 2] {
                return Ok(functions::compute(call, &bucket)?.of(own)?.unindexed());
            }
            let [before, after] = short.map(|short| usize::from(short) * chunks.len() / 2);
            chunks = chunks.start.saturating_sub(before)..self.chunks.len().min(chunks.end + after);
        }
    }

    fn results(self: &Arc<Self>, number: usize) -> Result<Morsel> {
        let bucket = self.bucket(number..number + 1, Peers::All)?;
        let values = |(call, definition)| match needs_neighbours(definition) {
            true => self.among_neighbours(call, number).map(Values::Known),
            false => functions::compute(call, &bucket),
        };
        let calls = self.window.calls.iter().enumerate().map(values).collect::<Result<_>>()?;
        Ok(Box::new(bucket.output(calls).flatten()))
    }
}

/// The rest of a long partition, as one of its buckets reaches it.
struct OtherChunks {
    partition: Arc<LongPartition>,
    /// The bucket's own rows in the partition.
    own: Range<usize>,
    /// The chunk that was last fetched from.
    fetched: Mutex<Option<(usize, Rows)>>,
}

impl Remainder for OtherChunks {
    fn value(&self, expr: &Expr, row: i128) -> Result<Value> {
        let partition = &self.partition;
        let Some(column) = partition.window.place_of(expr) else {
            return Ok(expr.as_literal().expect("the rest have places").clone());
        };
        let row = (self.own.start as i128 + row) as usize;
        let (chunk, mut fetched) = (partition.chunk_of(row), self.fetched.lock());
        let rows = match fetched.take().filter(|(known, _)| *known == chunk) {
            Some((_, rows)) => rows,
            None => partition.load(chunk..chunk + 1)?,
        };
        Ok(fetched.insert((chunk, rows)).1.columns[column].get(row - partition.starts[chunk]))
    }

    fn states(&self, call: usize, [before, after]: [usize; 2]) -> [Batch; 2] {
        let (partition, Range { start, end }) = (&self.partition, self.own.clone());
        let of = |rows: Range<usize>| {
            partition.states[call].slice(partition.chunk_of(rows.start)..partition.chunk_of(rows.end))
        };
        [of(start - before..start), of(end..end + after)]
    }
}
