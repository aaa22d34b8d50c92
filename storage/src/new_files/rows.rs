//! One worker's part in writing files.

use std::sync::Arc;

use futures::future::BoxFuture;
use veer_expr::{Batch, Column, Data, Result, Value};

use crate::file_format::encode::{FileLayout, RowGroup, RowGroupWriter};

/// Where row groups go, from any number of workers.
pub trait RowGroups: Send + Sync {
    fn layout(&self) -> &Arc<FileLayout>;

    /// The positions in a row of the columns that only its partition holds.
    fn partition_columns(&self) -> &[usize] {
        &[]
    }

    fn append(&self, partition: &[Value], group: RowGroup) -> Result<()>;

    /// Waits while much is on its way to a bucket.
    fn wait_for_room(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }
}

/// It fills one row group at a time, so the rows of a partition should come together.
pub struct RowWriter {
    files: Arc<dyn RowGroups>,
    stored_columns: Vec<usize>,
    partition: Vec<Value>,
    group: RowGroupWriter,
}

/// Whether a row differs from the one before.
fn changes_at(column: &Column, row: usize) -> bool {
    let (vector, before, own) = (column.vector(), column.position(row - 1), column.position(row));
    match &vector.data {
        _ if before == own => false,
        _ if !vector.is_valid(before) || !vector.is_valid(own) => vector.is_valid(before) != vector.is_valid(own),
        Data::I32(values) => values[before] != values[own],
        Data::Bytes(strings) => strings.get(before) != strings.get(own),
        _ => vector.get(before) != vector.get(own),
    }
}

impl RowWriter {
    pub fn new(files: &Arc<dyn RowGroups>) -> Result<RowWriter> {
        let width = files.layout().fields().len() + files.partition_columns().len();
        let stored_columns = (0..width).filter(|column| !files.partition_columns().contains(column)).collect();
        let group = RowGroupWriter::new(files.layout())?;
        Ok(RowWriter { files: files.clone(), stored_columns, partition: Vec::new(), group })
    }

    /// Takes rows from the start of `batch`, up to the end of their partition, and gives the rest.
    pub fn push(&mut self, batch: &Batch) -> Result<Batch> {
        let keys = batch.project(self.files.partition_columns()).columns;
        let starts_another = |row: &usize| keys.iter().any(|key| changes_at(key, *row));
        let end = if keys.is_empty() { None } else { (1..batch.rows).find(starts_another) }.unwrap_or(batch.rows);
        let partition: Vec<_> = keys.iter().map(|key| key.get(0)).collect();
        if partition != self.partition || self.group.is_full() {
            self.flush()?;
            self.partition = partition;
        }
        self.group.push(&batch.project(&self.stored_columns).slice(0..end))?;
        Ok(batch.slice(end..batch.rows))
    }

    pub fn memory_bytes(&self) -> usize {
        self.group.memory_bytes()
    }

    /// Ends the row group.
    pub fn flush(&mut self) -> Result<()> {
        self.group.take()?.map_or(Ok(()), |group| self.files.append(&self.partition, group))
    }
}
