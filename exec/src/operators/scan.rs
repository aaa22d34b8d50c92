//! Reads a table, once the runtime filters that it was promised have arrived.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use veer_expr::{Attribute, AttributeSet, Error, Expr, KeyFilter, Result};
use veer_planner::PhysicalPlan;
use veer_planner::physical::{Metrics, RuntimeFilter};
use veer_planner::plan::Scan;
use veer_storage::{ColumnCache, ScanCounters, ScanRequest};

use crate::catalog::LakeTable;
use crate::context::Context;
use crate::flow::{Flow, Morsel, Source};
use crate::memory_table::MemoryTable;

pub async fn open(
    plan: &PhysicalPlan,
    scan: &Scan,
    filter: &Expr,
    runtime_filters: &[RuntimeFilter],
    context: &Context,
) -> Result<Flow> {
    let key_filters = context.key_filters(runtime_filters).await?;
    let cache = plan.options.cache.then(|| context.cache().clone());
    let request = request(scan, filter, &plan.columns, key_filters, cache);
    let table: &(dyn Any + Send + Sync) = &*scan.table;
    if let Some(table) = table.downcast_ref::<MemoryTable>() {
        return Ok(table.scan(request, &plan.metrics));
    }
    if let Some(table) = table.downcast_ref::<crate::RemoteTable>() {
        return Ok(table.scan(request, &plan.metrics));
    }
    if let Some(table) = table.downcast_ref::<crate::LazyTable>() {
        return table.scan(request, &plan.metrics).await;
    }
    let table = table.downcast_ref::<LakeTable>().ok_or_else(|| Error::internal("a table is not in the lake"))?;
    let scan = table.stored.scan(request)?;
    let (rows, ScanCounters { partitions, partitions_pruned_by_keys: pruned, .. }) = (scan.rows(), scan.counters());
    if pruned > 0 && partitions > 1 {
        plan.metrics.decided(format!("pruned {pruned} of {partitions} partitions of {}", table.stored.name()));
    }
    plan.metrics.rows_to_scan.fetch_add(rows, Relaxed);
    let source = TableSource { scan, metrics: plan.metrics.clone(), published: Mutex::default() };
    source.publish();
    Ok(Flow::new(source, rows, &plan.metrics))
}

pub fn request(
    scan: &Scan,
    filter: &Expr,
    output: &[Attribute],
    key_filters: Vec<(Attribute, Arc<KeyFilter>)>,
    cache: Option<Arc<ColumnCache>>,
) -> ScanRequest {
    let tested = filter.attributes().iter().chain(key_filters.iter().map(|(column, _)| column));
    let read: AttributeSet = output.iter().chain(tested).cloned().collect();
    let columns = scan.columns.iter().filter(|(_, column)| read.contains(column)).cloned().collect();
    ScanRequest { columns, output: output.to_vec(), filters: filter.conjuncts().to_vec(), key_filters, cache }
}

struct TableSource {
    scan: veer_storage::Scan,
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
        let batches = |mut morsel: veer_storage::Morsel| {
            Box::new(std::iter::from_fn(move || morsel.next_batch().transpose())) as Morsel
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
