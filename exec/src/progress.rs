//! How far a running plan's scans have got.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use veer_planner::RunningPlan;
use veer_planner::physical::Operator;

use crate::tables::scannable;

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub rows_scanned: u64,
    /// All of a table's rows until its scan starts, and then those that pruning left.
    pub rows_to_scan: u64,
    pub bytes_read: u64,
}

impl Progress {
    pub fn add(&mut self, plan: &RunningPlan) {
        let (mut pending, mut seen) = (vec![(plan, false)], HashSet::new());
        while let Some((step, was_replaced)) = pending.pop() {
            if !seen.insert(Arc::as_ptr(&step.metrics)) {
                continue;
            }
            if let Operator::Scan { scan, .. } = &step.operator {
                let metrics = &step.metrics;
                let will_start = !metrics.has_started_scan.load(Relaxed) && !was_replaced;
                let unstarted = scannable(&scan.table).files().filter(|_| will_start);
                self.rows_to_scan += unstarted.map_or(metrics.rows_to_scan.load(Relaxed), |table| table.rows());
                self.rows_scanned += metrics.rows_scanned.load(Relaxed);
                self.bytes_read += metrics.bytes_read.load(Relaxed);
            }
            let replacement = step.replacement.get();
            pending.extend(step.inputs.iter().map(|input| (input, was_replaced || replacement.is_some())));
            pending.extend(replacement.map(|plan| (plan, was_replaced)));
        }
    }
}
