//! LIMIT and OFFSET.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use veer_expr::{Batch, Result};
use veer_planner::RunningPlan;
use veer_planner::physical::Operator;

use super::context::Context;
use super::sort;
use crate::pipeline::{Flow, positions};

pub async fn open(plan: &RunningPlan, skip: u64, count: Option<u64>, context: &Context) -> Result<Flow> {
    let input = &plan.inputs[0];
    if !matches!(input.operator, Operator::Sort { .. }) {
        return Ok(limited(context.open(input).await?, skip, count, plan));
    }
    let sorted = sort::open(input, skip, context).await?;
    Ok(limited(sorted.flow, skip - sorted.skipped, count, plan))
}

fn limited(flow: Flow, skip: u64, count: Option<u64>, plan: &RunningPlan) -> Flow {
    let end = count.map_or(u64::MAX, |count| skip.saturating_add(count));
    let (seen, satisfied) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(count == Some(0))));
    let outputs = positions(&plan.columns, &plan.inputs[0].columns);
    // Paging through a table gives its rows in the order of its files, the same each time.
    let flow = if is_whole_table(&plan.inputs[0]) { flow.ordered() } else { flow };
    flow.until(&satisfied).through(Some(&plan.metrics), move || {
        let (seen, satisfied, outputs) = (seen.clone(), satisfied.clone(), outputs.clone());
        move |batch: Batch| {
            let rows = batch.rows as u64;
            let first = seen.fetch_add(rows, Relaxed);
            if first + rows >= end {
                satisfied.store(true, Relaxed);
            }
            let [start, stop] = [skip, end].map(|bound| bound.saturating_sub(first).min(rows) as usize);
            Ok(batch.project(&outputs).slice(start..stop))
        }
    })
}

fn is_whole_table(mut plan: &RunningPlan) -> bool {
    while let Operator::Project { .. } | Operator::Barrier { .. } = plan.operator {
        plan = &plan.inputs[0];
    }
    matches!(&plan.operator, Operator::Scan { filter, .. } if filter.conjuncts().is_empty())
}
