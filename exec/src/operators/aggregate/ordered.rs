//! Aggregates with an ORDER BY of their own, such as `string_agg(name, ',' ORDER BY id)`.
//!
//! No part of such a group can be aggregated early. So the rows themselves are shuffled, and each partition is sorted once
//! for each order and fed to the plain functions. A large partition, as of one huge group, is sorted by all workers, on disk
//! if need be.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Mutex;
use veer_expr::aggregate::{Statistic, percentile_of_numbers};
use veer_expr::{Attribute, Batch, Expr, Physical, Result};
use veer_planner::RunningPlan;
use veer_planner::plan::{AggregateCall, Output};

use super::function_for;
use super::whole_groups::{Call, Pass, Spec, WholeGroups};
use crate::operators::context::Context;
use crate::pipeline::{Flow, Morsel, Sink, Source, deferred, in_batches};
use crate::rows::{Layout, Partition, SORT_BYTES_PER_ROW, Shuffle, Sizing, SortKeys, Top, order_of, sort_flow};
use crate::runtime::{Reservation, Workers};

/// A partition with more bytes is worth the help of other workers.
const LARGE_PARTITION: usize = 16 << 20;
/// About what a call's own state takes for each row.
const KEPT_BYTES_PER_ROW: f64 = 16.0;

fn is_ordered(call: &AggregateCall) -> bool {
    !call.distinct && !call.order.is_empty()
}

/// Whether its own state would keep the rows as boxed values, which is slow.
fn is_slow_alone(call: &AggregateCall) -> bool {
    let args: Vec<Physical> = call.args.iter().map(|arg| arg.ty().physical()).collect();
    let order: Vec<_> = call.order.iter().map(|key| key.order).collect();
    is_ordered(call) && percentile_of_numbers(&call.function, &args, &order).is_none()
}

/// Whether sorting the input is faster than a state for each group, or is the only way that is sure to fit.
pub(super) fn suits(calls: &[(Attribute, AggregateCall)], input: &RunningPlan, memory: &Reservation) -> bool {
    let calls = || calls.iter().map(|(_, call)| call);
    let is_filtered = |call: &AggregateCall| !call.filter.conjuncts().is_empty();
    // Here each call's expressions are computed and kept for every row, even if a FILTER drops it.
    let is_possible = |call: &AggregateCall| {
        let mut values = call.args.iter().chain(call.order.iter().map(|key| &key.expr));
        let is_guarded = is_filtered(call) && values.any(Expr::can_fail);
        !is_guarded && (is_ordered(call) || !function_for(call).properties.order_sensitive)
    };
    let is_wasteful = |call: &AggregateCall| match is_slow_alone(call) {
        true => is_filtered(call),
        false => call.args.iter().any(|arg| matches!(arg.ty().physical(), Physical::Bytes | Physical::Boxed)),
    };
    let kept = input.estimated_rows * KEPT_BYTES_PER_ROW * calls().filter(|call| is_ordered(call)).count() as f64;
    calls().all(is_possible)
        && (kept > memory.query_limit() as f64 || calls().any(is_slow_alone) && !calls().any(is_wasteful))
}

/// Batches of the keys and the results.
pub(super) async fn open(
    plan: &RunningPlan,
    keys: &[Output],
    calls: &[(Attribute, AggregateCall)],
    memory: Reservation,
    context: &Context,
) -> Result<Flow> {
    let mut layout = Layout::default();
    let spec = Arc::new(specify(keys, calls, &mut layout));
    let count = if keys.is_empty() { 1 } else { Sizing::initial_count(&plan.options) };
    let input = context.open_as(&plan.inputs[0], &layout).await?;
    let mut tasks = layout.shuffle(input, Shuffle::new(spec.keys.clone(), count, &memory), context).await?;
    if !keys.is_empty() {
        tasks = Sizing::new(plan, context.threads, &memory).tasks(&tasks);
    }
    tasks.sort_by_cached_key(|task| std::cmp::Reverse(task.rows()));
    let most_bytes = LARGE_PARTITION.min(2 * memory.partition_limit());
    let total: usize = tasks.iter().map(Partition::bytes).sum();
    // If there is one for each worker anyway, only its memory makes a partition large.
    let most_bytes = most_bytes.max((total / context.threads / 2).min(2 * memory.partition_limit()));
    let (large, small): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|task| task.bytes() > most_bytes);
    let rows = small.iter().map(Partition::rows).sum();
    let morsels = small.into_iter().map(|task| {
        let (spec, memory) = (spec.clone(), memory.another());
        deferred(move || aggregate_in_memory(spec, &task, memory))
    });
    let small = Flow::of_morsels(morsels, rows, &plan.metrics);
    let large = LargePartitions { waiting: Mutex::new(large), spec, memory, workers: Workers::clone(context) };
    Ok(Flow::new(large, 0, &plan.metrics).union(small))
}

fn specify(keys: &[Output], calls: &[(Attribute, AggregateCall)], layout: &mut Layout) -> Spec {
    let keys = keys.iter().map(|(_, key)| layout.place(key)).collect();
    let mut orders: Vec<SortKeys> = Vec::new();
    let mut specify_call = |call: &AggregateCall| {
        let mut order = 0;
        if is_ordered(call) {
            let own: SortKeys = call.order.iter().map(|key| (layout.place(&key.expr), key.order)).collect();
            order = orders.iter().position(|known| *known == own).unwrap_or_else(|| {
                orders.push(own);
                orders.len() - 1
            });
        }
        let own_order = call.order.iter().filter(|_| !is_ordered(call)).map(|key| &key.expr);
        Call {
            function: if is_ordered(call) { call.function.clone() } else { function_for(call) },
            args: call.args.iter().chain(own_order).map(|arg| layout.place(arg)).collect(),
            filter: (!call.filter.conjuncts().is_empty()).then(|| layout.place(&call.filter)),
            order,
        }
    };
    let calls: Vec<Call> = calls.iter().map(|(_, call)| specify_call(call)).collect();
    let counts = calls.iter().any(|call| matches!(call.function.properties.statistic, Some(Statistic::Percentile(_))));
    Spec { keys, calls, orders, counts, types: layout.types() }
}

fn aggregate_in_memory(spec: Arc<Spec>, partition: &Partition, memory: Reservation) -> Result<Batch> {
    let mut rows = partition.load(&spec.types, memory.another())?;
    rows.memory.claim_more(rows.count * SORT_BYTES_PER_ROW)?;
    let (all, mut groups) = (rows.all(), WholeGroups::new(spec.clone(), 4 * rows.count, memory));
    for pass in spec.passes() {
        groups.pass = pass;
        let arranged = match pass {
            Pass::Counting => all.clone(),
            Pass::Sorted(order) => all.select(&order_of(&all, &spec.orders[order]).into()),
        };
        for batch in in_batches(arranged) {
            veer_expr::interrupt::point();
            groups.push(batch?)?;
        }
    }
    groups.into_results()
}

/// Takes them one at a time.
struct LargePartitions {
    waiting: Mutex<Vec<Partition>>,
    spec: Arc<Spec>,
    memory: Reservation,
    workers: Workers,
}

impl LargePartitions {
    async fn aggregate(&self, partition: Partition) -> Result<Batch> {
        let LargePartitions { spec, memory, workers, .. } = self;
        let mut groups = WholeGroups::new(spec.clone(), 0, memory.another());
        for pass in spec.passes() {
            groups.pass = pass;
            let mut rows = partition.flow(&Arc::default());
            if let Pass::Sorted(order) = pass {
                let sorted =
                    sort_flow(rows, &spec.types, &spec.orders[order], &Top::all(), memory.another(), workers).await?;
                rows = sorted.into_flow(0..u64::MAX, &Arc::default()).flow;
            } else {
                rows = rows.ordered();
            }
            groups = rows.drain_in_order(workers, memory.metrics(), groups).await?;
        }
        groups.into_results()
    }
}

impl Source for LargePartitions {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        async {
            let mut waiting = self.waiting.lock().await;
            let Some(partition) = waiting.pop() else { return Ok(None) };
            Ok(Some(in_batches(self.aggregate(partition).await?)))
        }
        .boxed()
    }
}
