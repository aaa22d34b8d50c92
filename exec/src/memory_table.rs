//! A table whose rows are at hand: a view of the server's state, or a finished stage that is planned around.

use std::sync::{Arc, OnceLock};

use veer_expr::{Batch, Column, Expr, Field, Physical, Predicate, Result, Value, position_of};
use veer_planner::physical::Metrics;
use veer_planner::{ColumnStatistics, Table};
use veer_storage::ScanRequest;

use crate::distinct_count;
use crate::flow::Flow;
use crate::memory::Reservation;
use crate::operators::key_filtered;

const SAMPLE_ROWS: usize = 4096;

pub struct MemoryTable {
    name: String,
    fields: Vec<Field>,
    rows: Batch,
    statistics: Vec<OnceLock<ColumnStatistics>>,
    memory: Option<Reservation>,
}

impl MemoryTable {
    pub fn new(name: impl Into<String>, fields: Vec<Field>, rows: Batch) -> MemoryTable {
        MemoryTable {
            name: name.into(),
            statistics: fields.iter().map(|_| OnceLock::new()).collect(),
            fields,
            rows,
            memory: None,
        }
    }

    /// Keeps the memory that its rows take reserved for as long as it lives.
    pub fn holding(self, memory: Reservation) -> MemoryTable {
        MemoryTable { memory: Some(memory), ..self }
    }

    pub fn batch(&self) -> &Batch {
        &self.rows
    }

    pub(crate) fn scan(&self, request: ScanRequest, metrics: &Arc<Metrics>) -> Flow {
        let read: Vec<_> = request.columns.iter().map(|(position, _)| *position).collect();
        sifted(Flow::of_batch(self.rows.project(&read), &Arc::default()), request, metrics)
    }

    fn range(&self, column: usize) -> Option<(Value, Value)> {
        let vector = self.rows.columns[column].flatten();
        let values = vector.as_i64().filter(|_| self.fields[column].ty.physical() != Physical::I128)?;
        let present = values.iter().enumerate().filter(|(row, _)| vector.is_valid(*row)).map(|(_, &value)| value);
        Some((Value::int(present.clone().min()?), Value::int(present.max()?)))
    }
}

/// Applies the request's filters to `rows`, which have its columns, and keeps its output.
pub(crate) fn sifted(rows: Flow, request: ScanRequest, metrics: &Arc<Metrics>) -> Flow {
    let layout: Vec<_> = request.columns.into_iter().map(|(_, column)| column).collect();
    let outputs: Vec<usize> = request.output.iter().map(|column| position_of(column, &layout)).collect();
    let condition = Expr::and(request.filters);
    key_filtered(rows, &layout, request.key_filters).through(Some(metrics), move || {
        let (mut predicate, outputs) = (Predicate::new(&condition, &layout), outputs.clone());
        move |batch: Batch| Ok(batch.project(&outputs).retain(predicate.select(&batch)?))
    })
}

impl Table for MemoryTable {
    fn name(&self) -> &str {
        &self.name
    }

    fn columns(&self) -> &[Field] {
        &self.fields
    }

    fn rows(&self) -> u64 {
        self.rows.rows as u64
    }

    fn stored_bytes(&self) -> u64 {
        self.memory.as_ref().map_or(0, |memory| memory.bytes() as u64)
    }

    fn nullable(&self, column: usize) -> bool {
        self.rows.columns[column].vector().valid.is_some()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let compute = || {
            let (range, sample) = (self.range(column), self.sample(column).ok());
            let distinct =
                sample.map(|sample| distinct_count::estimate(&sample.flatten(), self.rows(), range.as_ref()));
            ColumnStatistics { range, distinct }
        };
        self.statistics[column].get_or_init(compute).clone()
    }

    /// One row from each of equal stretches, at a varying place, so that periodic data is not missed.
    fn sample(&self, column: usize) -> Result<Column> {
        let step = self.rows.rows.div_ceil(SAMPLE_ROWS).max(1);
        let pick = |stretch: usize| (stretch * step + veer_expr::hash_word(stretch as u64) as usize % step) as u32;
        Ok(self.rows.columns[column].select(&(0..self.rows.rows / step).map(pick).collect()))
    }
}
