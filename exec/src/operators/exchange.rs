//! The partitioning that a hint asks for. Each partition is one morsel, so one worker takes it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use veer_expr::{Batch, Result, Vector};
use veer_planner::RunningPlan;
use veer_planner::plan::{Partitioning, SortKey};

use super::context::Context;
use super::sort;
use crate::pipeline::{Flow, Morsel, evaluated, positions};
use crate::rows::{Layout, Partition, Shuffle, Sizing, read_pieces};

pub async fn open(
    plan: &RunningPlan,
    scheme: Partitioning,
    count: Option<u32>,
    keys: &[SortKey],
    context: &Context,
) -> Result<Flow> {
    let input = &plan.inputs[0];
    if scheme == Partitioning::Coalesce {
        let flow = context.open(input).await?.narrowed(count.unwrap_or(1) as usize);
        return Ok(evaluated(flow, plan.columns.iter().map(Into::into).collect(), input, Some(&plan.metrics)));
    }
    let memory = context.reservation("an exchange", plan);
    let sizing = Sizing::new(plan, context.threads, &memory);
    let initial = count.map_or(Sizing::initial_count(&plan.options), |count| count as usize);
    let evenly = |all: Partition| {
        let target = count.map_or(sizing.target(), |count| all.bytes().div_ceil(count as usize));
        all.split(target)
    };
    let (partitions, outputs) = if scheme == Partitioning::Range {
        let sorted = sort::sorted(plan, keys, 0..u64::MAX, None, &Arc::default(), context).await?.flow;
        let all = Layout::of(plan).shuffle(sorted, Shuffle::new(Vec::new(), 1, &memory), context).await?;
        (evenly(Partition::merged(&all)), (0..plan.columns.len()).collect())
    } else {
        let mut layout = Layout::of(input);
        let mut places: Vec<usize> = keys.iter().map(|key| layout.place(&key.expr)).collect();
        let mut flow = context.open_as(input, &layout).await?;
        if keys.is_empty() {
            places.push(layout.place(&veer_expr::Expr::int8(0)));
            flow = numbered(flow);
        }
        let by_hash = layout.shuffle(flow, Shuffle::new(places, initial, &memory), context).await?;
        let partitions = match (scheme, count) {
            (Partitioning::Rebalance, _) => evenly(Partition::merged(&by_hash)),
            (_, None) => sizing.tasks(&by_hash),
            (_, Some(_)) => by_hash,
        };
        (partitions, positions(&plan.columns, &input.columns))
    };
    let rows = partitions.iter().map(Partition::rows).sum();
    let morsel = |partition: Partition| {
        let outputs: Vec<usize> = outputs.clone();
        Box::new(read_pieces(partition.0).map(move |batch| Ok(batch?.project(&outputs)))) as Morsel
    };
    Ok(Flow::of_morsels(partitions.into_iter().map(morsel), rows, &plan.metrics))
}

/// Adds a column of distinct numbers, whose hashes deal the rows out evenly.
fn numbered(flow: Flow) -> Flow {
    let next = Arc::new(AtomicUsize::new(0));
    flow.through(None, move || {
        let next = next.clone();
        move |mut batch: Batch| {
            let first = next.fetch_add(batch.rows, Relaxed) as i64;
            batch.columns.push(Vector::new((first..first + batch.rows as i64).collect::<Vec<_>>(), None).into());
            Ok(batch)
        }
    })
}
