//! Window functions. Whole partitions are dealt into buckets, and each bucket is sorted and computed by one worker.
//! Several workers share a partition that is too large for that.

mod aggregate;
mod bucket;
mod cut;
mod frame;
mod functions;
mod long;
mod prefix;
mod spec;
mod top;
mod values;

use std::sync::Arc;
use std::time::Instant;

use veer_expr::{Attribute, BATCH_ROWS, Expr, Result, SortOrder};
use veer_planner::RunningPlan;
use veer_planner::plan::{SortKey, WindowCall};

use self::bucket::{Beyond, Bucket};
use self::cut::{Cutter, Opens, cut_buckets};
use self::long::{LongPartition, needs_neighbours};
use self::spec::{Origin, WindowSpec};
use self::top::TopSink;
use super::context::Context;
use crate::pipeline::{Flow, Morsel, lazy};
use crate::rows::{
    Buckets, Layout, Partition, RowSorter, SORT_BYTES_PER_ROW, Shuffle, Sizing, SortKeys, Sorted, Store, Top,
    key_columns, read_pieces, sort_flow,
};
use crate::runtime::{Reservation, Workers, charge};

pub async fn open(
    plan: &RunningPlan,
    partition: &[Expr],
    order: &[SortKey],
    calls: &[(Attribute, WindowCall)],
    top: Option<u64>,
    context: &Context,
) -> Result<Flow> {
    let mut layout = Layout::default();
    let origin = |column: &Attribute| match calls.iter().position(|(result, _)| result == column) {
        Some(call) => Origin::Call(call),
        None => Origin::Input(layout.place(&column.into())),
    };
    let outputs = plan.columns.iter().map(origin).collect();
    let keys =
        partition.iter().map(|key| (key, SortOrder::default())).chain(order.iter().map(|key| (&key.expr, key.order)));
    let keys: SortKeys = keys.map(|(expr, order)| (layout.place(expr), order)).collect();
    let calls: Vec<WindowCall> = calls.iter().map(|(_, call)| guarded(call)).collect();
    let varying = calls.iter().flat_map(WindowCall::expressions).filter(|expr| expr.as_literal().is_none());
    let places = varying.map(|expr| (expr.clone(), layout.place(expr))).collect();

    let window = Arc::new(WindowSpec {
        keys,
        partition_keys: partition.len(),
        calls,
        places,
        outputs,
        types: layout.types(),
        top: top.map(|top| top as usize),
    });
    let (input, memory) = (context.open_as(&plan.inputs[0], &layout).await?, context.reservation("a window", plan));
    if partition.is_empty() {
        let morsels = window.over_many(input, memory, context).await?;
        let rows = (morsels.len().max(1) - 1) * BATCH_ROWS;
        return Ok(Flow::of_morsels(morsels, rows, &plan.metrics).ordered_in_small_morsels());
    }
    let places = window.keys[..partition.len()].iter().map(|(place, _)| *place).collect();
    let shuffle = Shuffle::new(places, Sizing::initial_count(&plan.options), &memory);
    let sink = || TopSink::new(window.clone(), shuffle.partitioner(layout.types()));
    let parts = input.drain(context, &plan.metrics, sink).await?;
    let partitions = shuffle.partitions(parts.into_iter().map(|part| part.partitioner.into_divided()));
    let mut buckets = Sizing::new(plan, context.threads, &memory).tasks(&partitions);
    // One with a hot key must not start last.
    let typical = buckets.iter().map(Partition::rows).sum::<usize>() / buckets.len().max(1);
    buckets.sort_by_cached_key(|bucket| std::cmp::Reverse(bucket.rows().max(2 * typical)));
    let (count, mut morsels) = (buckets.iter().map(Partition::rows).sum(), Vec::new());
    for bucket in buckets {
        let rows = bucket.rows();
        if bucket.bytes() + rows * SORT_BYTES_PER_ROW <= 2 * memory.allowance() {
            morsels.push(window.over_few(bucket, memory.another()));
        } else {
            let flow = Flow::of_morsels([read_pieces(bucket.0)], rows, &Arc::default());
            morsels.extend(window.over_many(flow, memory.another(), context).await?);
        }
    }
    Ok(Flow::of_morsels(morsels, count, &plan.metrics))
}

/// The arguments are computed for all rows ahead, so those that can fail must skip the rows that the FILTER drops.
fn guarded(call: &WindowCall) -> WindowCall {
    let guard = |arg: &Expr| match arg.can_fail() && !call.filter.conjuncts().is_empty() {
        true => Expr::case([(call.filter.clone(), arg.clone())], Expr::null(arg.ty().clone())),
        false => arg.clone(),
    };
    WindowCall { args: call.args.iter().map(guard).collect(), ..call.clone() }
}

impl WindowSpec {
    /// The results for whole partitions that fit in memory together.
    fn over_few(self: &Arc<Self>, partitions: Partition, memory: Reservation) -> Morsel {
        let window = self.clone();
        lazy(move || {
            let mut rows = partitions.load(&window.types, memory)?;
            rows.memory.claim_more(rows.count * SORT_BYTES_PER_ROW)?;
            let all = rows.all();
            let mut order = top::reduced(&window, &all).unwrap_or_else(|| (0..all.rows as u32).collect());
            RowSorter::default().sort(&key_columns(&all, &window.keys), &mut order);
            if order.is_empty() {
                return Ok(Box::new(std::iter::empty()));
            }
            let bucket = Bucket::new(&window, rows, order.into(), Beyond::default());
            let calls = (0..window.calls.len()).map(|call| functions::compute(call, &bucket)).collect::<Result<_>>()?;
            Ok(Box::new(bucket.output(calls).flatten()))
        })
    }

    /// The results for whole partitions that may not.
    async fn over_many(
        self: &Arc<Self>,
        partitions: Flow,
        memory: Reservation,
        workers: &Workers,
    ) -> Result<Vec<Morsel>> {
        let chunks = match sort_flow(partitions, &self.types, &self.keys, &Top::all(), memory.another(), workers)
            .await?
        {
            // A frame with an offset may reach over any number of chunks, each of which would compute it all again.
            Sorted::InMemory(buckets) if buckets.len() == 1 || self.calls.iter().any(needs_neighbours) => {
                return self.over_sorted(buckets, workers).await;
            }
            Sorted::InMemory(buckets) => {
                let mut clock = Instant::now();
                cut_buckets(self, &buckets, &Store::new(&memory)).inspect(|_| charge(memory.metrics(), &mut clock))?
            }
            Sorted::Merged(merge) => {
                let cutter = || Cutter::new(self.clone(), Store::new(&memory));
                let cutters = merge.into_flow(&Arc::default()).drain(workers, memory.metrics(), cutter).await?;
                cutters.into_iter().flat_map(|cutter| cutter.chunks).collect()
            }
        };
        let (mut chunks, mut morsels) = (chunks.into_iter().peekable(), Vec::new());
        while let Some(first) = chunks.next() {
            let rest = std::iter::from_fn(|| chunks.next_if(|chunk| chunk.opens != Opens::Partition));
            let together: Vec<_> = std::iter::once(first).chain(rest).collect();
            if together.len() > 1 {
                morsels.extend(LongPartition::morsels(self.clone(), together, memory.another(), workers).await?);
            } else {
                let pieces = together.into_iter().flat_map(|chunk| chunk.rows.0).collect();
                morsels.push(self.over_few(Partition(pieces), memory.another()));
            }
        }
        Ok(morsels)
    }

    /// The results for many rows in memory. Its calls are prepared in parallel.
    async fn over_sorted(self: &Arc<Self>, buckets: Buckets, workers: &Workers) -> Result<Vec<Morsel>> {
        let mut clock = Instant::now();
        let (input, order) = buckets.into_rows()?;
        if order.is_empty() {
            return Ok(Vec::new());
        }
        let bucket = Bucket::new(self, input, order.into(), Beyond::default());
        charge(bucket.input.memory.metrics(), &mut clock);
        let calls = (0..self.calls.len()).map(|call| (call, bucket.clone())).collect();
        let prepare = |(call, bucket): (usize, Arc<Bucket>)| {
            let mut clock = Instant::now();
            functions::compute(call, &bucket).inspect(|_| charge(bucket.input.memory.metrics(), &mut clock))
        };
        Ok(bucket.output(workers.map(calls, prepare).await?).collect())
    }
}
