//! Takes apart the batches of a query that changes a table: the rows that go, those that come, and those for the client.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use roaring::RoaringTreemap;
use veer_catalog::Writable;
use veer_exec::{KeptRows, RowCollector};
use veer_expr::{Batch, Column, Result, TableShape, bail, error};
use veer_planner::CHANGE_COLUMNS;
use veer_storage::Operation;

pub struct Sifter {
    table: String,
    shape: Arc<TableShape>,
    pub operation: Operation,
    count: AtomicUsize,
    removed: Mutex<RoaringTreemap>,
    returned: Mutex<Option<RowCollector>>,
}

/// `None` if that is all.
fn rows_with_values(column: &Column) -> Option<Vec<u32>> {
    let vector = column.vector();
    let rows = || (0..column.len() as u32).filter(|&row| vector.is_valid(column.position(row as usize)));
    vector.valid.is_some().then(|| rows().collect::<Vec<_>>()).filter(|rows| rows.len() < column.len())
}

impl Sifter {
    pub fn new(table: &Writable, operation: Operation, returned: Option<RowCollector>) -> Arc<Sifter> {
        let (shape, table, count, removed) = (table.shape().clone(), table.name.clone(), 0.into(), Mutex::default());
        Arc::new(Sifter { table, shape, operation, count, removed, returned: returned.into() })
    }

    /// Gives the rows that come. A batch that has only the table's columns is all such rows.
    pub fn sift(&self, mut batch: Batch) -> Result<Batch> {
        let (width, all) = (self.shape.columns.len(), batch.columns.len());
        if matches!(self.operation, Operation::Update | Operation::Delete | Operation::Merge) {
            batch = self.first_changes(batch)?;
        }
        self.count.fetch_add(batch.rows, Relaxed);
        if all > width + CHANGE_COLUMNS
            && let Some(returned) = &mut *self.returned.lock()
        {
            returned.add(&batch.project(&Vec::from_iter(width + CHANGE_COLUMNS..all)))?;
        }
        let coming = batch.columns.get(width + 1).and_then(rows_with_values);
        batch.columns.truncate(width);
        let batch = if let Some(rows) = coming { batch.retain(rows) } else { batch };
        let mut required = self.shape.columns.iter().zip(&batch.columns).filter(|(column, _)| column.is_required);
        if let Some((column, _)) = required.find(|(_, values)| rows_with_values(values).is_some()) {
            let (column, table) = (&column.name, &self.table);
            bail!(
                NOT_NULL_VIOLATION,
                "null value in column \"{column}\" of relation \"{table}\" violates not-null constraint"
            );
        }
        Ok(batch)
    }

    /// As in PostgreSQL, a row that several rows of a join match is changed by one of them.
    fn first_changes(&self, batch: Batch) -> Result<Batch> {
        let column = batch.columns[self.shape.columns.len()].flatten();
        let (positions, mut removed) = (column.as_i64().expect("a position is a bigint"), self.removed.lock());
        let is_first = |&row: &u32| !column.is_valid(row as usize) || removed.insert(positions[row as usize] as u64);
        let firsts: Vec<_> = (0..batch.rows as u32).filter(is_first).collect();
        if firsts.len() < batch.rows && self.operation == Operation::Merge {
            let error = error!(CARDINALITY_VIOLATION, "MERGE command cannot affect row a second time");
            return Err(error.with_hint("Ensure that not more than one source row matches any one target row."));
        }
        Ok(batch.retain(firsts))
    }

    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    pub fn take_removed(&self) -> RoaringTreemap {
        std::mem::take(&mut self.removed.lock())
    }

    pub fn take_returned(&self) -> Option<KeptRows> {
        self.returned.lock().take().map(RowCollector::finish)
    }
}
