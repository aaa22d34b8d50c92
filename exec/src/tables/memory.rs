//! A table whose rows are at hand: a view of the server's state, or a finished stage that is planned around.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use veer_expr::{Batch, Column, ColumnStatistics, Field, Physical, Result, Value, Vector};
use veer_planner::Table;
use veer_storage::ScanRequest;

use super::distinct_count;
use super::numbered::NumberedTable;
use super::scannable::{Scannable, apply_request, columns_read};
use crate::pipeline::Flow;
use crate::runtime::Reservation;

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

    fn range(&self, column: usize) -> Option<(Value, Value)> {
        let vector = self.rows.columns[column].flatten();
        let values = vector.as_i64().filter(|_| self.fields[column].ty.physical() != Physical::I128)?;
        let present = values.iter().enumerate().filter(|(row, _)| vector.is_valid(*row)).map(|(_, &value)| value);
        Some((Value::int(present.clone().min()?), Value::int(present.max()?)))
    }
}

impl Scannable for MemoryTable {
    fn scan<'a>(&'a self, request: ScanRequest, memory: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        let rows = Flow::of_batch(self.rows.project(&columns_read(&request)), &Arc::default());
        Box::pin(std::future::ready(Ok(apply_request(rows, request, memory.metrics()))))
    }

    fn scan_numbered<'a>(&'a self, request: ScanRequest, _: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        let mut rows = self.rows.project(&columns_read(&request));
        rows.columns.push(Vector::new(Vec::from_iter(0..rows.rows as i64), None).into());
        Box::pin(std::future::ready(Ok(Flow::of_batch(rows, &Arc::default()))))
    }

    fn rows_at_hand(&self) -> Option<&Batch> {
        Some(&self.rows)
    }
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

    fn numbered(self: Arc<Self>) -> Arc<dyn Table> {
        Arc::new(NumberedTable::new(self))
    }

    fn for_executor(self: Arc<Self>) -> Box<dyn Any> {
        Box::new(self as Arc<dyn Scannable>)
    }

    fn nullable(&self, column: usize) -> bool {
        self.rows.columns[column].vector().valid.is_some()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let compute = || {
            let (range, sample) = (self.range(column), self.sample(column).ok());
            let distinct =
                sample.map(|sample| distinct_count::estimate(&sample.flatten(), self.rows(), range.as_ref()));
            ColumnStatistics { range, nulls: None, distinct }
        };
        self.statistics[column].get_or_init(compute).clone()
    }

    /// One row from each of equal strata, at a varying place, so that periodic data is not missed.
    fn sample(&self, column: usize) -> Result<Column> {
        let step = self.rows.rows.div_ceil(SAMPLE_ROWS).max(1);
        let pick = |stratum: usize| (stratum * step + veer_expr::hash_word(stratum as u64) as usize % step) as u32;
        Ok(self.rows.columns[column].select(&(0..self.rows.rows / step).map(pick).collect()))
    }
}
