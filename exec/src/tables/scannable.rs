//! What the executor needs of a table.

use std::sync::Arc;

use futures::future::BoxFuture;
use veer_expr::{Attribute, AttributeSet, Batch, Error, Expr, KeyFilter, Result};
use veer_planner::physical::{Metrics, Operator};
use veer_planner::{RunningPlan, Table};
use veer_storage::{ScanRequest, Snapshot, StoredTable};

use crate::pipeline::{Flow, filtered, key_filtered};
use crate::runtime::{Reservation, Workers};

pub trait Scannable: Table {
    /// The request's output, for the rows that pass its filters. `memory` is the scan's, and has its metrics.
    fn scan<'a>(&'a self, request: ScanRequest, memory: &'a Reservation) -> BoxFuture<'a, Result<Flow>>;

    /// All the request's columns and then each row's position, for at least the rows that pass its filters.
    fn scan_numbered<'a>(&'a self, _request: ScanRequest, _: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        Box::pin(async { Err(Error::unsupported(format!("sampling {}", self.name()))) })
    }

    /// If a scan does nothing but read files.
    fn stored(&self) -> Option<&StoredTable> {
        None
    }

    fn files(&self) -> Option<Arc<Snapshot>> {
        Some(self.stored()?.snapshot.clone())
    }

    /// If all its rows are in memory.
    fn rows_at_hand(&self) -> Option<&Batch> {
        None
    }
}

/// The planner cannot name this trait, so each table passes itself through [`Table::for_executor`].
pub fn scannable(table: &Arc<dyn Table>) -> Arc<dyn Scannable> {
    *table.clone().for_executor().downcast().expect("a table that is run is scannable")
}

/// `plan` is a scan.
pub fn request(
    plan: &RunningPlan,
    output: &[Attribute],
    key_filters: Vec<(Attribute, Arc<KeyFilter>)>,
    workers: &Workers,
) -> ScanRequest {
    let Operator::Scan { scan, filter, needs_only_extremes, .. } = &plan.operator else { unreachable!("it is a scan") };
    let tested = filter.attributes().iter().chain(key_filters.iter().map(|(column, _)| column));
    let read: AttributeSet = output.iter().chain(tested).cloned().collect();
    let columns = scan.columns.iter().filter(|(_, column)| read.contains(column)).cloned().collect();
    ScanRequest {
        columns,
        output: output.to_vec(),
        filters: filter.conjuncts().to_vec(),
        key_filters,
        only_rows: None,
        cache: workers.cache(plan),
        needs_only_extremes: *needs_only_extremes,
        threads: workers.threads,
    }
}

/// Applies the request's filters to `rows`, which have its columns, and keeps its output.
pub fn apply_request(rows: Flow, request: ScanRequest, metrics: &Arc<Metrics>) -> Flow {
    let layout: Vec<_> = request.columns.into_iter().map(|(_, column)| column).collect();
    let rows = key_filtered(rows, &layout, request.key_filters);
    filtered(rows, &layout, Expr::and(request.filters), &request.output, metrics)
}

/// The positions of its columns in the table.
pub fn columns_read(request: &ScanRequest) -> Vec<usize> {
    request.columns.iter().map(|(position, _)| *position).collect()
}
