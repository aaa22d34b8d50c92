//! The rows of a part of a plan that another engine runs.

use std::any::Any;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::lock::Mutex;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use veer_expr::{Batch, Column, ColumnStatistics, Error, Field, Result};
use veer_planner::Table;
use veer_planner::physical::Metrics;
use veer_storage::ScanRequest;

use super::numbered::NumberedTable;
use super::scannable::{Scannable, apply_request, columns_read};
use crate::pipeline::{Flow, Morsel, Source, in_batches};
use crate::runtime::Reservation;

/// Dropping it stops the other engine.
pub type RemoteRows = BoxStream<'static, Result<Batch>>;

/// Starts the work, for the columns at these positions. The rows that it scans are counted in the metrics.
pub type Start = Box<dyn Fn(&[usize], &Arc<Metrics>) -> RemoteRows + Send + Sync>;

pub struct RemoteTable {
    pub engine: &'static str,
    pub fields: Vec<Field>,
    pub estimated_rows: u64,
    /// For EXPLAIN.
    pub steps: Vec<String>,
    pub is_ordered: bool,
    pub start: Start,
}

impl Scannable for RemoteTable {
    fn scan<'a>(&'a self, request: ScanRequest, memory: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        let metrics = memory.metrics();
        let batches = (self.start)(&columns_read(&request), metrics);
        let rows = Flow::new(Mutex::new(batches.fuse()), self.estimated_rows, &Arc::default());
        let rows = if self.is_ordered { rows.ordered() } else { rows };
        Box::pin(std::future::ready(Ok(apply_request(rows, request, metrics))))
    }
}

impl Source for Mutex<futures::stream::Fuse<RemoteRows>> {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        async { Ok(self.lock().await.next().await.transpose()?.map(in_batches)) }.boxed()
    }
}

impl Table for RemoteTable {
    fn name(&self) -> &str {
        self.engine
    }

    fn columns(&self) -> &[Field] {
        &self.fields
    }

    fn rows(&self) -> u64 {
        self.estimated_rows
    }

    fn rows_are_estimated(&self) -> bool {
        true
    }

    fn remote_steps(&self) -> Option<&[String]> {
        Some(&self.steps)
    }

    fn numbered(self: Arc<Self>) -> Arc<dyn Table> {
        Arc::new(NumberedTable::new(self))
    }

    fn for_executor(self: Arc<Self>) -> Box<dyn Any> {
        Box::new(self as Arc<dyn Scannable>)
    }

    fn nullable(&self, _: usize) -> bool {
        true
    }

    fn statistics(&self, _: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    fn sample(&self, _: usize) -> Result<Column> {
        Err(Error::unsupported("sampling another engine's rows"))
    }
}
