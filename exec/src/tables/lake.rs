//! A table of files.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use veer_expr::{AsOf, Attribute, Batch, Column, ColumnStatistics, Expr, Field, PathStep, Result};
use veer_planner::Table;
use veer_planner::physical::Metrics;
use veer_storage::{FilePruning, Scan, ScanCounters, ScanRequest, StoredTable, file_pruning};

use super::distinct_count;
use super::numbered::NumberedTable;
use super::scannable::Scannable;
use crate::pipeline::{Flow, Morsel, Source};

/// It lasts for one query or transaction.
pub struct LakeTable {
    stored: StoredTable,
    /// A time or a branch stands for one version, however often it is named.
    versions: Mutex<HashMap<AsOf, Arc<dyn Table>>>,
}

impl Table for LakeTable {
    fn name(&self) -> &str {
        self.stored.snapshot.name()
    }

    fn columns(&self) -> &[Field] {
        self.stored.snapshot.columns()
    }

    fn rows(&self) -> u64 {
        self.stored.snapshot.rows()
    }

    fn rows_are_estimated(&self) -> bool {
        !self.stored.snapshot.has_exact_rows()
    }

    fn stored_bytes(&self) -> u64 {
        self.stored.snapshot.bytes()
    }

    fn file_pruning(&self, columns: &[(usize, Attribute)], filter: &Expr) -> Option<String> {
        let snapshot = &self.stored.snapshot;
        let request = ScanRequest { columns: columns.to_vec(), filters: vec![filter.clone()], ..Default::default() };
        // A manifest that cannot be read fails the scan, if the query gets that far.
        let FilePruning { pruned, with_deletes } = snapshot.has_log().then(|| file_pruning(snapshot, request))?.ok()?;
        Some(format!("{}, of which {pruned} pruned; {with_deletes} with deletes", snapshot.file_count()))
    }

    fn as_of(&self, as_of: &AsOf) -> Result<Arc<dyn Table>> {
        if let Some(known) = self.versions.lock().get(as_of) {
            return Ok(known.clone());
        }
        let earlier = LakeTable::shared(self.stored.as_of(as_of)?);
        Ok(self.versions.lock().entry(as_of.clone()).or_insert(earlier).clone())
    }

    fn leaf(&self, column: usize, steps: &[PathStep]) -> Option<(usize, Field)> {
        let snapshot = &self.stored.snapshot;
        snapshot.leaf(column, steps).map(|leaf| (leaf, snapshot.field(leaf).clone()))
    }

    fn numbered(self: Arc<Self>) -> Arc<dyn Table> {
        Arc::new(NumberedTable::new(self))
    }

    fn for_executor(self: Arc<Self>) -> Box<dyn Any> {
        Box::new(self as Arc<dyn Scannable>)
    }

    fn nullable(&self, column: usize) -> bool {
        self.stored.snapshot.statistics(column).nulls != Some(0)
    }

    fn is_readable(&self, column: usize) -> bool {
        self.stored.snapshot.is_readable(column)
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let ColumnStatistics { range, nulls, distinct } = self.stored.snapshot.statistics(column).clone();
        let estimate = |sample: &Column| distinct_count::estimate(&sample.flatten(), self.rows(), range.as_ref());
        // A column that cannot be read fails in the scan, if the query gets that far.
        let sampled = self.stored.snapshot.distinct_count(column, estimate).ok();
        ColumnStatistics { range, nulls, distinct: distinct.into_iter().chain(sampled).min() }
    }

    fn sample(&self, column: usize) -> Result<Column> {
        self.stored.snapshot.sample(column)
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
        Box::pin(async move {
            // Rows that stand in for others have no positions.
            let request = ScanRequest { needs_only_extremes: false, ..request };
            let source = self.source(request, veer_storage::Morsel::next_numbered_batch, metrics).await?;
            let rows = source.scan.rows();
            // The rows are counted once they have been sampled.
            Ok(Flow::new(source, rows, &Arc::default()))
        })
    }

    fn stored(&self) -> Option<&StoredTable> {
        Some(&self.stored)
    }
}

type NextBatch = fn(&mut veer_storage::Morsel) -> Result<Option<Batch>>;

impl LakeTable {
    pub fn shared(stored: StoredTable) -> Arc<dyn Table> {
        Arc::new(LakeTable { stored, versions: Mutex::default() })
    }

    async fn source(&self, request: ScanRequest, next_batch: NextBatch, metrics: &Arc<Metrics>) -> Result<TableSource> {
        let scan = Scan::new(self.stored.snapshot.clone(), request).await?;
        let (pruned, partitions) = scan.partitions_pruned_by_keys();
        if pruned > 0 && partitions > 1 {
            metrics.decided(format!("pruned {pruned} of {partitions} partitions of {}", self.name()));
        }
        if self.stored.snapshot.has_log() {
            metrics.files.fetch_add(self.stored.snapshot.file_count(), Relaxed);
        }
        metrics.has_started_scan.store(true, Relaxed);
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
        metrics.files_pruned.fetch_add(now.files_pruned - before.files_pruned, Relaxed);
        metrics.rows_deleted.fetch_add(now.rows_deleted - before.rows_deleted, Relaxed);
        metrics.row_groups.fetch_add(now.row_groups - before.row_groups, Relaxed);
        metrics.row_groups_pruned.fetch_add(now.row_groups_pruned - before.row_groups_pruned, Relaxed);
        metrics.row_groups_filtered.fetch_add(now.row_groups_filtered - before.row_groups_filtered, Relaxed);
        metrics.rows_skipped.fetch_add(now.rows_skipped - before.rows_skipped, Relaxed);
        metrics.row_groups_summarized.fetch_add(now.row_groups_summarized - before.row_groups_summarized, Relaxed);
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
