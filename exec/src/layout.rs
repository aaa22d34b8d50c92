//! The columns in which an operator collects its input.

use veer_expr::{Expr, Physical, Result};
use veer_planner::PhysicalPlan;

use crate::context::Context;
use crate::flow::Flow;
use crate::operators::evaluated;
use crate::partition::{Partition, Partitioner, Shuffle};

/// The distinct expressions that an operator wants collected, and where each will lie.
#[derive(Default)]
pub struct Layout(Vec<Expr>);

impl Layout {
    /// The columns of `plan`, even if some are the same.
    pub fn of(plan: &PhysicalPlan) -> Layout {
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

    /// The rows of `input`, in this layout.
    pub async fn open(&self, input: &PhysicalPlan, context: &Context) -> Result<Flow> {
        Ok(self.arrange(context.open(input).await?, input))
    }

    /// `flow` is that of `input`.
    pub fn arrange(&self, flow: Flow, input: &PhysicalPlan) -> Flow {
        evaluated(flow, self.0.clone(), input, None)
    }

    pub async fn shuffle(&self, flow: Flow, shuffle: Shuffle, context: &Context) -> Result<Vec<Partition>> {
        let memory = shuffle.store.reservation();
        let parts = flow.drain(context, memory.metrics(), || shuffle.partitioner(self.types())).await?;
        Ok(shuffle.partitions(parts.into_iter().map(Partitioner::into_divided)))
    }
}
