//! Rows that are collected in memory: the end of a stage.

use std::sync::Arc;
use std::time::Instant;

use veer_expr::{Batch, Buffer, Column, Expr, Physical, Result, Vector, VectorBuilder, bail};
use veer_planner::PhysicalPlan;
use veer_planner::physical::Metrics;

use crate::context::Context;
use crate::flow::{Flow, Sink, charge};
use crate::memory::Reservation;
use crate::operators::evaluated;

/// Rows are numbered by 32 bits, and a few numbers are set aside.
const MAX_ROWS: usize = 4_000_000_000;
/// Below this, tasks for each column cost more than the copying.
const PARALLEL_ROWS: usize = 50_000;

pub struct Rows {
    pub columns: Vec<Arc<Vector>>,
    pub count: usize,
    pub memory: Reservation,
}

impl Rows {
    pub fn vector(&self, column: usize) -> Vector {
        (*self.columns[column]).clone()
    }

    /// All rows of some columns.
    pub fn batch(&self, columns: impl IntoIterator<Item = usize>) -> Batch {
        Batch::new(columns.into_iter().map(|column| self.vector(column).into()).collect(), self.count)
    }

    /// A compact copy of some rows.
    pub fn gather(&self, rows: &[u32]) -> Result<Rows> {
        let columns: Vec<_> = self.columns.iter().map(|column| Arc::new(column.gather(rows))).collect();
        let mut memory = self.memory.another();
        memory.resize(columns.iter().map(|column| column.bytes()).sum())?;
        Ok(Rows { columns, count: rows.len(), memory })
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| column.bytes()).sum()
    }

    pub fn picked(&self, column: usize, rows: &Buffer<u32>) -> Column {
        Column::Indexed { indices: rows.clone(), entries: self.columns[column].clone() }
    }
}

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

    pub fn collector(&self, memory: Reservation) -> Collector {
        Collector::new(self.0.iter().map(|expr| expr.ty().physical()).collect(), memory)
    }

    /// The rows of `input`, in this layout.
    pub async fn open(&self, input: &PhysicalPlan, context: &Context) -> Result<Flow> {
        Ok(self.arrange(context.open(input).await?, input))
    }

    /// `flow` is that of `input`.
    pub fn arrange(&self, flow: Flow, input: &PhysicalPlan) -> Flow {
        evaluated(flow, self.0.clone(), input, None)
    }

    pub async fn collect(&self, flow: Flow, context: &Context, job: Job<'_>) -> Result<Rows> {
        let parts = flow.drain(context, job.metrics, || self.collector(context.reservation(job.purpose))).await?;
        concatenate(parts, context, job).await
    }
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub purpose: &'static str,
    pub metrics: &'a Arc<Metrics>,
}

pub struct Collector {
    types: Vec<Physical>,
    columns: Vec<VectorBuilder>,
    pub count: usize,
    memory: Reservation,
}

impl Collector {
    fn new(types: Vec<Physical>, memory: Reservation) -> Collector {
        Collector { columns: types.iter().map(|&ty| VectorBuilder::new(ty)).collect(), types, count: 0, memory }
    }

    /// Leaves it empty.
    pub fn take(&mut self) -> Batch {
        let empty = self.types.iter().map(|&ty| VectorBuilder::new(ty)).collect();
        let columns = std::mem::replace(&mut self.columns, empty).into_iter().map(|column| column.finish().into());
        Batch::new(columns.collect(), std::mem::take(&mut self.count))
    }
}

impl Sink for Collector {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.columns.iter_mut().zip(&batch.columns).for_each(|(builder, column)| builder.extend(column));
        self.count += batch.rows;
        self.memory.resize(self.columns.iter().map(VectorBuilder::allocated_bytes).sum())
    }
}

/// `parts` is not empty.
pub async fn concatenate(mut parts: Vec<Collector>, context: &Context, job: Job<'_>) -> Result<Rows> {
    let count = parts.iter().map(|part| part.count).sum();
    if count > MAX_ROWS {
        bail!(PROGRAM_LIMIT_EXCEEDED, "{} cannot hold more than {MAX_ROWS} rows", job.purpose);
    }
    let mut memory = context.reservation(job.purpose);
    let mut by_column: Vec<Vec<VectorBuilder>> = parts[0].types.iter().map(|_| Vec::new()).collect();
    for part in &mut parts {
        by_column.iter_mut().zip(part.columns.drain(..)).for_each(|(pieces, piece)| pieces.push(piece));
    }
    let metrics = job.metrics.clone();
    let join = move |pieces: Vec<VectorBuilder>| {
        let mut clock = Instant::now();
        let whole = pieces.into_iter().reduce(VectorBuilder::appended).expect("there is a part");
        let joined = (whole.allocated_bytes(), Arc::new(whole.finish()));
        charge(&metrics, &mut clock);
        Ok(joined)
    };
    let joined = match parts.len() > 1 && count >= PARALLEL_ROWS {
        true => context.map(by_column, join).await?,
        false => by_column.into_iter().map(join).collect::<Result<_>>()?,
    };
    drop(parts);
    memory.resize(joined.iter().map(|(bytes, _)| bytes).sum())?;
    Ok(Rows { columns: joined.into_iter().map(|(_, column)| column).collect(), count, memory })
}
