//! ORDER BY, and the TopN that it becomes under a LIMIT.

use std::sync::Arc;

use futures::FutureExt;
use veer_expr::{Batch, Buffer, Expr, Result};
use veer_planner::RunningPlan;
use veer_planner::physical::{FilterId, Metrics};
use veer_planner::plan::SortKey;

use super::context::Context;
use super::presorted::is_presorted;
use crate::pipeline::{Flow, evaluated};
use crate::rows::{Layout, SortKeys, Sorted, Top, sort_flow};

pub async fn open(
    plan: &RunningPlan,
    keys: &[SortKey],
    top: Option<u64>,
    bound: Option<FilterId>,
    context: &Context,
) -> Result<Flow> {
    if top.is_none() && plan.options.adaptive && is_presorted(plan, keys, context).await? {
        plan.metrics.decided("skipped the sort, since the files are in that order".into());
        let (input, columns) = (&plan.inputs[0], plan.columns.iter().map(Expr::from).collect());
        return Ok(evaluated(context.open(input).await?, columns, input, Some(&plan.metrics)).ordered());
    }
    sorted(plan, keys, top, bound, &plan.metrics, context).await
}

/// The columns of `plan` from its input's rows in order, which are counted in `output`.
pub async fn sorted(
    plan: &RunningPlan,
    keys: &[SortKey],
    top: Option<u64>,
    bound: Option<FilterId>,
    output: &Arc<Metrics>,
    context: &Context,
) -> Result<Flow> {
    let mut layout = Layout::default();
    let outputs: Vec<usize> = plan.columns.iter().map(|column| layout.place(&column.into())).collect();
    let keys: SortKeys = keys.iter().map(|key| (layout.place(&key.expr), key.order)).collect();
    let top = match (top.and_then(|top| top.try_into().ok()), keys.first()) {
        (Some(rows), Some((_, order))) => Top::new(rows, *order),
        _ => Top::all(),
    };
    let (mut context, memory) = (context.clone(), context.reservation("a sort", plan));
    let promise = std::future::ready(Ok(Some(top.contenders.clone()))).boxed().shared();
    context.filters.extend(bound.map(|id| (id, promise)));
    if let Some(first_pass) = plan.inputs.get(1) {
        let (flow, key) = (context.open(first_pass).await?, SortKeys::from([(0, keys[0].1)]));
        sort_flow(flow, &Layout::of(first_pass).types(), &key, &top, memory.another(), &context).await?;
    }
    let input = context.open_as(&plan.inputs[0], &layout).await?;
    match sort_flow(input, &layout.types(), &keys, &top, memory, &context).await? {
        Sorted::InMemory(rows, order) => {
            let order = Buffer::from(order);
            let sorted = Batch::new(outputs.iter().map(|&column| rows.picked(column, &order)).collect(), order.len());
            Ok(Flow::of_batch(sorted, output).ordered().holding(rows))
        }
        Sorted::Merged(merge) => Ok(merge.into_flow(output).through(None, move || {
            let outputs = outputs.clone();
            move |batch: Batch| Ok(batch.project(&outputs))
        })),
    }
}
