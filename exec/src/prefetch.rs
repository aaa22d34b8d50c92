//! Asks object stores at once for what a query would else ask for in turn, a round trip at a time.

use veer_expr::AttributeSet;
use veer_planner::physical::Operator;
use veer_planner::plan::Node;
use veer_planner::{Plan, RunningPlan};
use veer_storage::{Prefetched, Scan};

use crate::runtime::Workers;
use crate::tables::{request, scannable};

/// For all of a query's scans together.
const MOST_BYTES: u64 = 128 << 20;

/// Starts on the samples that the optimizer is likely to want of an analyzed plan.
pub fn start_samples(plan: &Plan) {
    let (mut estimated, mut scans) = (Vec::new(), Vec::new());
    plan.walk(&mut |plan| match plan.node() {
        Node::Scan(scan) => {
            scans.extend(scannable(&scan.table).files().filter(|it| it.is_remote()).map(|it| (it, scan)))
        }
        Node::Barrier(barrier) => start_samples(&barrier.definition.plan),
        Node::Filter { .. } | Node::Join(_) => estimated.extend(plan.node().expressions()),
        Node::Aggregate(aggregate) => estimated.extend(aggregate.keys.iter().map(|(_, key)| key)),
        _ => {}
    });
    if !scans.is_empty() {
        let estimated: AttributeSet = estimated.iter().flat_map(|expr| expr.attributes().iter()).cloned().collect();
        for (table, scan) in scans {
            let columns = scan.columns.iter().filter(|(_, column)| estimated.contains(column));
            for (position, _) in columns {
                table.prefetch_sample(*position);
            }
        }
    }
}

/// Fetches the first bytes of each scan, although most start only when earlier stages have ended.
pub async fn start_scans(plan: &RunningPlan, workers: &Workers) -> Vec<Prefetched> {
    let (mut scans, mut pending) = (Vec::new(), vec![(plan, false)]);
    while let Some((step, may_stop_early)) = pending.pop() {
        if let Operator::Scan { scan, filter, runtime_filters } = &step.operator
            && let Some(table) = scannable(&scan.table).files().filter(|table| table.is_remote() && !may_stop_early)
        {
            // A join's keys may yet rule out most partitions.
            let awaits_partitions = scan.columns.iter().any(|(position, column)| {
                table.is_partition_column(*position) && runtime_filters.iter().any(|keys| keys.column == *column)
            });
            let request = request(scan, filter, &step.columns, Vec::new(), workers.cache(step));
            if !awaits_partitions {
                scans.extend(Scan::new(table, request).await.ok());
            }
        }
        pending.extend(step.inputs.iter().enumerate().map(|(number, input)| {
            let may_stop_early = match &step.operator {
                Operator::Limit { count, .. } => count.is_some(),
                Operator::Sort { bound, .. } => bound.is_some(),
                Operator::Aggregate { .. } | Operator::Window { .. } => false,
                Operator::Join(_) => may_stop_early && number == 0,
                _ => may_stop_early,
            };
            (input, may_stop_early)
        }));
    }
    // Small tables are mostly read first.
    scans.sort_by_key(Scan::rows);
    let mut left = MOST_BYTES;
    let heads = scans.iter().map(|scan| {
        let head = scan.prefetch(left);
        left = left.saturating_sub(head.bytes);
        head
    });
    heads.collect()
}
