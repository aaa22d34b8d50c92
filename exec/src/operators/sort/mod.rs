//! ORDER BY, whole or for the top rows only.

mod order;

use std::sync::Arc;
use std::time::Instant;

pub use order::{SortColumn, sort_rows, sorted_rows};
use veer_expr::{Batch, Buffer, Column, Comparison, Result, SortOrder, Vector, compare, true_flags, true_positions};
use veer_planner::PhysicalPlan;
use veer_planner::plan::SortKey;

use crate::context::Context;
use crate::flow::{Flow, Sink, charge};
use crate::rows::{Collector, Job, Layout, concatenate};

/// The working memory of a sort, per row.
pub const SORT_BYTES_PER_ROW: usize = 32;
/// The rows beyond twice the wanted ones that a driver keeps before it drops the worst.
const TOP_SLACK: usize = 1024;

/// Each key's position in the collected rows, and its direction.
type Keys = Arc<[(usize, SortOrder)]>;

pub async fn open(plan: &PhysicalPlan, keys: &[SortKey], top: Option<u64>, context: &Context) -> Result<Flow> {
    let mut layout = Layout::default();
    let outputs: Vec<usize> = plan.columns.iter().map(|column| layout.place(&column.into())).collect();
    let keys: Keys = keys.iter().map(|key| (layout.place(&key.expr), key.order)).collect();
    let wanted = top.map_or(usize::MAX, |top| top.try_into().unwrap_or(usize::MAX));
    let job = Job { purpose: "a sort", metrics: &plan.metrics };
    let sink = || {
        let rows = layout.collector(context.reservation(job.purpose));
        Best { rows, keys: keys.clone(), wanted, worst: None }
    };
    let parts = layout.open(&plan.inputs[0], context).await?.drain(context, &plan.metrics, sink).await?;
    let mut rows = concatenate(parts.into_iter().map(|part| part.rows).collect(), context, job).await?;

    rows.memory.grow(rows.count * SORT_BYTES_PER_ROW)?;
    let mut clock = Instant::now();
    let columns = keys.iter().map(|&(column, order)| SortColumn { values: rows.vector(column), order }).collect();
    let mut order = sorted_rows(columns, rows.count, context).await?;
    order.truncate(wanted);
    charge(&plan.metrics, &mut clock);

    let order = Buffer::from(order);
    let sorted = Batch::new(outputs.iter().map(|&column| rows.picked(column, &order)).collect(), order.len());
    Ok(Flow::of_batch(sorted, &plan.metrics).ordered().holding(rows))
}

/// Collects rows, but drops those that cannot be among the first `wanted`.
struct Best {
    rows: Collector,
    keys: Keys,
    wanted: usize,
    /// The first key of the last row that was kept, unless that is NULL.
    worst: Option<Vector>,
}

impl Best {
    fn contenders(&self, batch: Batch) -> Batch {
        let (Some(worst), (column, order)) = (&self.worst, self.keys[0]) else {
            return batch;
        };
        let comparison = if order.descending { Comparison::Ge } else { Comparison::Le };
        let bound = Column::Constant { value: worst.clone(), rows: batch.rows };
        let ahead = compare(&batch.columns[column].unindexed(), comparison, &bound);
        let nulls = ahead.valid.clone().filter(|_| order.nulls_first);
        let mut passing = true_flags(&ahead.into()).to_vec();
        nulls.iter().flat_map(|valid| valid.iter()).zip(&mut passing).for_each(|(valid, passes)| *passes |= !valid);
        batch.retain(true_positions(&passing))
    }

    fn drop_the_worst(&mut self) -> Result<()> {
        let all = self.rows.take();
        let key = |&(column, order): &(usize, SortOrder)| SortColumn { values: all.columns[column].flatten(), order };
        let keys: Vec<SortColumn> = self.keys.iter().map(key).collect();
        let mut order: Vec<u32> = (0..all.rows as u32).collect();
        sort_rows(&keys, &mut order);
        order.truncate(self.wanted);
        self.worst = order.last().map(|&row| keys[0].values.gather(&[row])).filter(|worst| worst.is_valid(0));
        self.rows.push(all.select(&order.into()))
    }
}

impl Sink for Best {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.rows.push(self.contenders(batch))?;
        if self.rows.count > self.wanted.saturating_mul(2).saturating_add(TOP_SLACK) {
            self.drop_the_worst()?;
        }
        Ok(())
    }
}
