//! A table of files.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use veer_expr::{AsOf, Attribute, Column, ColumnStatistics, Expr, Field, PathStep, Result, Structure};
use veer_planner::Table;
use veer_storage::{FilePruning, Scan, ScanRequest, StoredTable, file_pruning};

use super::distinct_count;
use super::numbered::NumberedTable;
use super::scan_source::{NextBatch, ScanSource};
use super::scannable::Scannable;
use crate::pipeline::Flow;
use crate::runtime::Reservation;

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

    fn structure(&self, column: usize) -> Option<Arc<Structure>> {
        self.stored.snapshot.structure(column)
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
    fn scan<'a>(&'a self, request: ScanRequest, memory: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        Box::pin(async {
            let source = self.source(request, veer_storage::Morsel::next_batch, memory).await?;
            let rows = source.rows();
            Ok(Flow::new(source, rows, memory.metrics()))
        })
    }

    fn scan_numbered<'a>(&'a self, request: ScanRequest, memory: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        Box::pin(async move {
            // Rows that stand in for others have no positions.
            let request = ScanRequest { needs_only_extremes: false, ..request };
            let source = self.source(request, veer_storage::Morsel::next_numbered_batch, memory).await?;
            let rows = source.rows();
            // The rows are counted once they have been sampled.
            Ok(Flow::new(source, rows, &Arc::default()))
        })
    }

    fn stored(&self) -> Option<&StoredTable> {
        Some(&self.stored)
    }
}

impl LakeTable {
    pub fn shared(stored: StoredTable) -> Arc<dyn Table> {
        Arc::new(LakeTable { stored, versions: Mutex::default() })
    }

    async fn source(&self, request: ScanRequest, next_batch: NextBatch, memory: &Reservation) -> Result<ScanSource> {
        let (scan, metrics) = (Scan::new(self.stored.snapshot.clone(), request).await?, memory.metrics());
        let (pruned, partitions) = scan.partitions_pruned_by_keys();
        if pruned > 0 && partitions > 1 {
            metrics.decided(format!("pruned {pruned} of {partitions} partitions of {}", self.name()));
        }
        if self.stored.snapshot.has_log() {
            metrics.files.fetch_add(self.stored.snapshot.file_count(), Relaxed);
        }
        metrics.has_started_scan.store(true, Relaxed);
        metrics.rows_to_scan.fetch_add(scan.rows(), Relaxed);
        Ok(ScanSource::new(scan, next_batch, memory.another()))
    }
}
