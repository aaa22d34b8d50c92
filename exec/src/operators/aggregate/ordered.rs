//! Aggregates with an ORDER BY of their own, such as `string_agg(name, ',' ORDER BY id)`.
//!
//! No part of such a group can be aggregated early. So the rows themselves are shuffled, and each partition is sorted once
//! and fed to the plain functions.

use std::sync::Arc;

use veer_expr::aggregate::{Accumulator, AggregateFunction, Groups, percentile_of_numbers};
use veer_expr::{Attribute, Batch, Column, Expr, Physical, Result, true_flags, true_positions};
use veer_planner::RunningPlan;
use veer_planner::plan::{AggregateCall, Output, SortKey};

use super::function_for;
use crate::operators::context::Context;
use crate::pipeline::{Flow, Sink, deferred, in_batches};
use crate::rows::{KeyTable, Layout, Partition, SORT_BYTES_PER_ROW, Shuffle, Sizing, SortKeys, order_of};
use crate::runtime::Reservation;

/// Whether one sort of the rows serves the call, where it would else keep and sort its own.
fn needs_sorted_rows(call: &AggregateCall) -> bool {
    let args: Vec<Physical> = call.args.iter().map(|arg| arg.ty().physical()).collect();
    let order: Vec<_> = call.order.iter().map(|key| key.order).collect();
    !call.distinct && !order.is_empty() && percentile_of_numbers(&call.function, &args, &order).is_none()
}

/// The order that some calls want, if it suits all the others.
pub(super) fn common_order(calls: &[(Attribute, AggregateCall)]) -> Option<&[SortKey]> {
    let order = &calls.iter().find(|(_, call)| needs_sorted_rows(call))?.1.order;
    // Here every row is kept until the end, with each call's expressions, even if a FILTER drops it.
    let suits = |call: &AggregateCall| {
        let is_filtered = !call.filter.conjuncts().is_empty();
        if needs_sorted_rows(call) {
            return call.order == *order && !is_filtered;
        }
        let is_wide = call.args.iter().any(|arg| matches!(arg.ty().physical(), Physical::Bytes | Physical::Boxed));
        let is_guarded = is_filtered && call.expressions().any(Expr::can_fail);
        !(is_wide || is_guarded || function_for(call).properties.order_sensitive)
    };
    calls.iter().all(|(_, call)| suits(call)).then_some(order)
}

/// Where the keys and the calls' inputs lie in the collected rows.
struct Spec {
    keys: Vec<usize>,
    calls: Vec<Call>,
    order: SortKeys,
    types: Vec<Physical>,
}

struct Call {
    function: AggregateFunction,
    args: Vec<usize>,
    filter: Option<usize>,
}

/// Batches of the keys and the results. There is at least one key.
pub(super) async fn open(
    plan: &RunningPlan,
    keys: &[Output],
    calls: &[(Attribute, AggregateCall)],
    order: &[SortKey],
    context: &Context,
) -> Result<Flow> {
    let mut layout = Layout::default();
    let keys: Vec<usize> = keys.iter().map(|(_, key)| layout.place(key)).collect();
    let order = order.iter().map(|key| (layout.place(&key.expr), key.order)).collect();
    let calls = calls.iter().map(|(_, call)| {
        let is_sorted = needs_sorted_rows(call);
        let own_order = call.order.iter().filter(|_| !is_sorted).map(|key| &key.expr);
        Call {
            function: if is_sorted { call.function.clone() } else { function_for(call) },
            args: call.args.iter().chain(own_order).map(|arg| layout.place(arg)).collect(),
            filter: (!call.filter.conjuncts().is_empty()).then(|| layout.place(&call.filter)),
        }
    });
    let calls = calls.collect();
    let spec = Arc::new(Spec { keys, calls, order, types: layout.types() });
    let (input, memory) =
        (context.open_as(&plan.inputs[0], &layout).await?, context.reservation("an aggregation", plan));
    let shuffle = Shuffle::new(spec.keys.clone(), Sizing::initial_count(&plan.options), &memory);
    let mut tasks = Sizing::new(plan, context.threads, &memory).tasks(&layout.shuffle(input, shuffle, context).await?);
    tasks.sort_by_cached_key(|task| std::cmp::Reverse(task.rows()));
    let rows = tasks.iter().map(Partition::rows).sum();
    let morsels = tasks.into_iter().map(|task| {
        let (spec, memory) = (spec.clone(), memory.another());
        deferred(move || aggregate(spec, &task, memory))
    });
    Ok(Flow::of_morsels(morsels, rows, &plan.metrics))
}

fn aggregate(spec: Arc<Spec>, partition: &Partition, memory: Reservation) -> Result<Batch> {
    let mut rows = partition.load(&spec.types, memory.another())?;
    rows.memory.claim_more(rows.count * SORT_BYTES_PER_ROW)?;
    let all = rows.all();
    let mut groups = WholeGroups {
        table: KeyTable::new(spec.keys.iter().map(|&key| spec.types[key]), 4 * rows.count),
        accumulators: spec.calls.iter().map(|call| (call.function.create)()).collect(),
        spec,
        memory,
    };
    for batch in in_batches(all.select(&order_of(&all, &groups.spec.order).into())) {
        veer_expr::interrupt::point();
        groups.push(batch?)?;
    }
    let count = groups.table.len();
    let results = groups.accumulators.into_iter().map(|accumulator| accumulator.finish());
    let columns = groups.table.into_keys().into_iter().map(Ok).chain(results);
    Ok(Batch::new(columns.map(|vector| vector.map(Column::from)).collect::<Result<_>>()?, count))
}

struct WholeGroups {
    spec: Arc<Spec>,
    table: KeyTable,
    accumulators: Vec<Box<dyn Accumulator>>,
    memory: Reservation,
}

impl Sink for WholeGroups {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let groups =
            self.table.insert(&self.spec.keys.iter().map(|&key| batch.columns[key].flatten()).collect::<Vec<_>>());
        for (accumulator, call) in self.accumulators.iter_mut().zip(&self.spec.calls) {
            accumulator.grow(self.table.len());
            let args = batch.project(&call.args);
            match call.filter.map(|filter| true_positions(&true_flags(&batch.columns[filter]))) {
                None => accumulator.update(Groups::Each(&groups), &args.columns)?,
                Some(kept) if kept.is_empty() => {}
                Some(kept) => {
                    let groups: Vec<u32> = kept.iter().map(|&row| groups[row as usize]).collect();
                    accumulator.update(Groups::Each(&groups), &args.retain(kept).columns)?;
                }
            }
        }
        self.memory.claim(self.table.bytes() + self.accumulators.iter().map(|it| it.bytes()).sum::<usize>())
    }
}
