//! The partitioning that a hint asks for. Each partition is one morsel, so one worker takes it.

use veer_expr::{Batch, Buffer, Result};
use veer_planner::PhysicalPlan;
use veer_planner::plan::{Partitioning, SortKey};

use super::sort::{SORT_BYTES_PER_ROW, SortColumn, sorted_rows};
use super::{evaluated, positions};
use crate::context::Context;
use crate::flow::{Flow, in_batches};
use crate::rows::{Job, Layout};
use crate::shuffle::{Shuffle, default_partitions};

pub async fn open(
    plan: &PhysicalPlan,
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
    let mut layout = Layout::of(input);
    let places: Vec<usize> = keys.iter().map(|key| layout.place(&key.expr)).collect();
    let job = Job { purpose: "an exchange", metrics: &plan.metrics };
    let mut rows = layout.collect(layout.open(input, context).await?, context, job).await?;
    rows.memory.grow(rows.count * SORT_BYTES_PER_ROW)?;
    let count = count.map_or(default_partitions(rows.count), |count| count as usize);
    let values = places.into_iter().map(|place| rows.vector(place));
    let evenly = |order: Vec<u32>| order.chunks(rows.count.div_ceil(count).max(1)).map(<[u32]>::to_vec).collect();
    let partitions: Vec<Vec<u32>> = if keys.is_empty() {
        (0..count.min(rows.count)).map(|first| (first as u32..rows.count as u32).step_by(count).collect()).collect()
    } else if scheme == Partitioning::Range {
        let keys = values.zip(keys).map(|(values, key)| SortColumn { values, order: key.order }).collect();
        evenly(sorted_rows(keys, rows.count, context).await?)
    } else {
        let shuffle = Shuffle::new(&rows, values.collect(), count, context).await?;
        let by_hash = (0..count).map(|partition| shuffle.rows_of(partition));
        if scheme == Partitioning::Rebalance { evenly(by_hash.flatten().collect()) } else { by_hash.collect() }
    };
    let outputs = positions(&plan.columns, &input.columns);
    let morsel = |partition: Vec<u32>| {
        let partition = Buffer::from(partition);
        in_batches(Batch::new(outputs.iter().map(|&column| rows.picked(column, &partition)).collect(), partition.len()))
    };
    Ok(Flow::of_morsels(partitions.into_iter().map(morsel), rows.count, &plan.metrics).holding(rows))
}
