//! ORDER BY, and the TopN that it becomes under a LIMIT.

use std::sync::Arc;

use futures::FutureExt;
use veer_expr::{Expr, Result};
use veer_planner::RunningPlan;
use veer_planner::physical::{FilterId, Metrics, Operator};
use veer_planner::plan::SortKey;

use super::context::Context;
use super::late_rows;
use super::presorted::is_presorted;
use crate::pipeline::evaluated;
use crate::rows::{Layout, SortKeys, SortedFlow, Top, sort_flow};

/// It may leave out up to `skip` rows, which it then need not sort.
pub async fn open(plan: &RunningPlan, skip: u64, context: &Context) -> Result<SortedFlow> {
    let Operator::Sort { keys, top, bound } = &plan.operator else { unreachable!("it is a sort") };
    if top.is_none() && plan.options.adaptive && is_presorted(plan, keys, context).await? {
        plan.metrics.decided("skipped the sort, since the files are in that order".into());
        let (input, columns) = (&plan.inputs[0], plan.columns.iter().map(Expr::from).collect());
        let flow = evaluated(context.open(input).await?, columns, input, Some(&plan.metrics)).ordered();
        return Ok(SortedFlow { flow, skipped: 0 });
    }
    sorted(plan, keys, skip..top.unwrap_or(u64::MAX), *bound, &plan.metrics, context).await
}

/// The columns of `plan` from its input's rows in order: at least the `wanted` ones. They are counted in `output`.
pub async fn sorted(
    plan: &RunningPlan,
    keys: &[SortKey],
    wanted: std::ops::Range<u64>,
    bound: Option<FilterId>,
    output: &Arc<Metrics>,
    context: &Context,
) -> Result<SortedFlow> {
    let mut layout = Layout::default();
    let outputs: Vec<usize> = plan.columns.iter().map(|column| layout.place(&column.into())).collect();
    let placed: SortKeys = keys.iter().map(|key| (layout.place(&key.expr), key.order)).collect();
    let top = placed.first().map_or_else(Top::all, |(_, order)| Top::new(wanted.end as usize, *order));
    let (mut context, memory) = (context.clone(), context.reservation("a sort", plan));
    let promise = std::future::ready(Ok(Some(top.contenders.clone()))).boxed().shared();
    context.filters.extend(bound.map(|id| (id, promise)));
    let input = match plan.inputs.get(1) {
        Some(first_pass) => late_rows::open(&plan.inputs[0], first_pass, keys, &top, &memory, &context).await?,
        None => context.open(&plan.inputs[0]).await?,
    };
    let input = layout.arrange(input, &plan.inputs[0]);
    let sorted = sort_flow(input, &layout.types(), &placed, &top, memory, &context).await?;
    let SortedFlow { flow, skipped } = sorted.into_flow(wanted, output);
    Ok(SortedFlow { flow: flow.projected(outputs), skipped })
}
