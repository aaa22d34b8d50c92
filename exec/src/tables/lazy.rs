//! A table of which some columns are cheap to list and the others costly, such as the columns of all lake tables.

use std::any::Any;
use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::runtime::Handle;
use veer_expr::{Batch, Column, ColumnStatistics, Error, Field, Predicate, Result, position_of, true_positions};
use veer_planner::Table;
use veer_storage::ScanRequest;

use super::memory::MemoryTable;
use super::numbered::NumberedTable;
use super::scannable::{Scannable, columns_read};
use crate::pipeline::Flow;
use crate::runtime::Reservation;

/// Gives the rows of some of the outline's entries. Only the columns at the given positions matter. May block.
pub type Complete = Arc<dyn Fn(&[u32], &[usize]) -> Result<Batch> + Send + Sync>;

/// A scan first tries its filters on the outline, and completes only the entries that pass.
pub struct LazyTable {
    /// A row for each entry.
    pub outline: MemoryTable,
    /// For each column, whether the outline has it.
    pub outlined: Vec<bool>,
    /// Exact if it is 1, and otherwise a guess.
    pub rows_per_entry: u64,
    pub complete: Complete,
    pub runtime: Handle,
}

impl Scannable for LazyTable {
    fn scan<'a>(&'a self, request: ScanRequest, memory: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        if !self.rows_are_estimated() && request.columns.iter().all(|(position, _)| self.outlined[*position]) {
            return self.outline.scan(request, memory);
        }
        Box::pin(async { self.completed(self.candidates(&request), &request).await?.scan(request, memory).await })
    }

    fn scan_numbered<'a>(&'a self, request: ScanRequest, memory: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        let all_entries = (0..self.outline.batch().rows as u32).collect();
        Box::pin(async { self.completed(all_entries, &request).await?.scan_numbered(request, memory).await })
    }
}

impl LazyTable {
    async fn completed(&self, entries: Vec<u32>, request: &ScanRequest) -> Result<MemoryTable> {
        let (complete, read) = (self.complete.clone(), columns_read(request));
        let rows = self.runtime.spawn_blocking(move || complete(&entries, &read)).await.map_err(Error::internal)??;
        Ok(MemoryTable::new(self.name(), self.columns().to_vec(), rows))
    }

    fn candidates(&self, request: &ScanRequest) -> Vec<u32> {
        let outlined = request.columns.iter().filter(|(position, _)| self.outlined[*position]);
        let (positions, layout): (Vec<usize>, Vec<_>) = outlined.cloned().unzip();
        let mut batch = self.outline.batch().project(&positions);
        let mut entries: Vec<u32> = (0..batch.rows as u32).collect();
        let mut keep = |batch: Batch, passed: Vec<u32>| {
            entries = passed.iter().map(|&row| entries[row as usize]).collect();
            batch.retain(passed)
        };
        for (column, keys) in request.key_filters.iter().filter(|(column, _)| layout.contains(column)) {
            let passed = true_positions(&keys.test(&batch.columns[position_of(column, &layout)].flatten()));
            batch = keep(batch, passed);
        }
        for filter in &request.filters {
            if !filter.is_volatile()
                && filter.attributes().iter().all(|column| layout.contains(column))
                && let Ok(passed) = Predicate::new(filter, &layout).select(&batch)
            {
                batch = keep(batch, passed);
            }
        }
        entries
    }
}

impl Table for LazyTable {
    fn name(&self) -> &str {
        self.outline.name()
    }

    fn columns(&self) -> &[Field] {
        self.outline.columns()
    }

    fn rows(&self) -> u64 {
        self.outline.rows() * self.rows_per_entry
    }

    fn rows_are_estimated(&self) -> bool {
        self.rows_per_entry != 1
    }

    fn numbered(self: Arc<Self>) -> Arc<dyn Table> {
        Arc::new(NumberedTable::new(self))
    }

    fn for_executor(self: Arc<Self>) -> Box<dyn Any> {
        Box::new(self as Arc<dyn Scannable>)
    }

    fn nullable(&self, column: usize) -> bool {
        !self.outlined[column] || self.outline.nullable(column)
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        if self.outlined[column] { self.outline.statistics(column) } else { ColumnStatistics::default() }
    }

    fn sample(&self, column: usize) -> Result<Column> {
        if self.outlined[column] {
            self.outline.sample(column)
        } else {
            Err(Error::unsupported("sampling this column"))
        }
    }
}
