//! The columns in which an operator collects its input.

use veer_expr::{Expr, Physical, Result};
use veer_planner::RunningPlan;

use super::partition::{Partition, Partitioner, Shuffle};
use crate::pipeline::{Flow, evaluated};
use crate::runtime::Workers;

/// The distinct expressions that an operator wants collected, and where each will lie.
#[derive(Default)]
pub struct Layout(Vec<Expr>);

impl Layout {
    /// The columns of `plan`, even if some are the same.
    pub fn of(plan: &RunningPlan) -> Layout {
        Layout(plan.columns.iter().map(Expr::from).collect())
    }

    pub fn place(&mut self, expr: &Expr) -> usize {
        self.0.iter().position(|known| known == expr && !expr.is_volatile()).unwrap_or_else(|| {
            self.0.push(expr.clone());
            self.0.len() - 1
        })
    }

    pub fn types(&self) -> Vec<Physical> {
        self.0.iter().map(|expr| expr.ty().physical()).collect()
    }

    /// `flow` is that of `input`.
    pub fn arrange(&self, flow: Flow, input: &RunningPlan) -> Flow {
        evaluated(flow, self.0.clone(), input, None)
    }

    pub async fn shuffle(&self, flow: Flow, shuffle: Shuffle, workers: &Workers) -> Result<Vec<Partition>> {
        let memory = shuffle.store.reservation();
        let parts = flow.drain(workers, memory.metrics(), || shuffle.partitioner(self.types())).await?;
        Ok(shuffle.partitions(parts.into_iter().map(Partitioner::into_divided)))
    }
}
