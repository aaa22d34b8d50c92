//! A table of files.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use veer_expr::{Batch, Column, ColumnStatistics, Field, Result};
use veer_planner::Table;
use veer_planner::physical::Metrics;
use veer_storage::{Scan, ScanCounters, ScanRequest, Snapshot};

use super::distinct_count;
use super::numbered::NumberedTable;
use super::scannable::Scannable;
use crate::pipeline::{Flow, Morsel, Source};

pub struct LakeTable(pub Arc<Snapshot>);

impl Table for LakeTable {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn columns(&self) -> &[Field] {
        self.0.columns()
    }

    fn rows(&self) -> u64 {
        self.0.rows()
    }

    fn stored_bytes(&self) -> u64 {
        self.0.bytes()
    }

    fn numbered(self: Arc<Self>) -> Arc<dyn Table> {
        Arc::new(NumberedTable::new(self))
    }

    fn for_executor(self: Arc<Self>) -> Box<dyn Any> {
        Box::new(self as Arc<dyn Scannable>)
    }

    fn nullable(&self, column: usize) -> bool {
        self.0.statistics(column).nulls != Some(0)
    }

    fn is_readable(&self, column: usize) -> bool {
        self.0.is_readable(column)
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let ColumnStatistics { range, nulls, distinct } = self.0.statistics(column).clone();
        let estimate = |sample: &Column| distinct_count::estimate(&sample.flatten(), self.rows(), range.as_ref());
        // A column that cannot be read fails in the scan, if the query gets that far.
        let sampled = self.0.distinct_count(column, estimate).ok();
        ColumnStatistics { range, nulls, distinct: distinct.into_iter().chain(sampled).min() }
    }

    fn sample(&self, column: usize) -> Result<Column> {
        self.0.sample(column)
    }
}

impl Scannable for LakeTable {
    fn scan<'a>(&'a self, request: ScanRequest, metrics: &'a Arc<Metrics>) -> BoxFuture<'a, Result<Flow>> {
        Box::pin(async {
            let source = self.source(request, veer_storage::Morsel::next_batch, metrics).await?;
            let rows = source.scan.rows();
            Ok(Flow::new(source, rows, metrics))
        })
    }

    fn scan_numbered<'a>(&'a self, request: ScanRequest, metrics: &'a Arc<Metrics>) -> BoxFuture<'a, Result<Flow>> {
        Box::pin(async {
            let source = self.source(request, veer_storage::Morsel::next_numbered_batch, metrics).await?;
            let rows = source.scan.rows();
            // The rows are counted once they have been sampled.
            Ok(Flow::new(source, rows, &Arc::default()))
        })
    }

    fn files(&self) -> Option<Arc<Snapshot>> {
        Some(self.0.clone())
    }
}

type NextBatch = fn(&mut veer_storage::Morsel) -> Result<Option<Batch>>;

impl LakeTable {
    async fn source(&self, request: ScanRequest, next_batch: NextBatch, metrics: &Arc<Metrics>) -> Result<TableSource> {
        let scan = Scan::new(self.0.clone(), request).await?;
        let ScanCounters { partitions, partitions_pruned_by_keys: pruned, .. } = scan.counters();
        if pruned > 0 && partitions > 1 {
            metrics.decided(format!("pruned {pruned} of {partitions} partitions of {}", self.name()));
        }
        metrics.rows_to_scan.fetch_add(scan.rows(), Relaxed);
        let source = TableSource { scan, next_batch, metrics: metrics.clone(), published: Mutex::default() };
        source.publish();
        Ok(source)
    }
}

struct TableSource {
    scan: Scan,
    next_batch: NextBatch,
    metrics: Arc<Metrics>,
    published: Mutex<ScanCounters>,
}

impl TableSource {
    /// Adds to the metrics what the scan has done since the last call.
    fn publish(&self) {
        let mut published = self.published.lock();
        let (now, metrics) = (self.scan.counters(), &self.metrics);
        let before = std::mem::replace(&mut *published, now);
        metrics.row_groups.fetch_add(now.row_groups - before.row_groups, Relaxed);
        metrics.row_groups_pruned.fetch_add(now.row_groups_pruned - before.row_groups_pruned, Relaxed);
        metrics.bytes_read.fetch_add(now.bytes_read - before.bytes_read, Relaxed);
        metrics.rows_scanned.fetch_add(now.rows_taken - before.rows_taken, Relaxed);
    }
}

impl Source for TableSource {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        let next_batch = self.next_batch;
        let batches = move |mut morsel: veer_storage::Morsel| {
            Box::new(std::iter::from_fn(move || next_batch(&mut morsel).transpose())) as Morsel
        };
        self.publish();
        async move { Ok(self.scan.next_morsel().await?.map(batches)) }.boxed()
    }
}

impl Drop for TableSource {
    fn drop(&mut self) {
        self.publish();
    }
}
