//! Asks object stores at once for what a query would else ask for in turn, a round trip at a time.

use veer_expr::{AttributeSet, SqlType};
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
            // Of a document, mostly just a leaf is read.
            let columns =
                scan.columns.iter().filter(|(_, column)| estimated.contains(column) && *column.ty() != SqlType::Jsonb);
            for (position, _) in columns {
                table.prefetch_sample(*position);
            }
        }
    }
}

/// Fetches the first bytes of each scan, although most start only when earlier stages have ended.
pub async fn start_scans(plan: &RunningPlan, workers: &Workers) -> Vec<Prefetched> {
    let (mut requests, mut pending, mut scan_count) = (Vec::new(), vec![(plan, false)], 0);
    while let Some((step, may_stop_early)) = pending.pop() {
        scan_count += usize::from(matches!(step.operator, Operator::Scan { .. }));
        if let Operator::Scan { scan, runtime_filters, .. } = &step.operator
            && let Some(table) = scannable(&scan.table).files().filter(|table| table.is_remote() && !may_stop_early)
        {
            // A join's keys may yet rule out most partitions.
            let awaits_partitions = scan.columns.iter().any(|(position, column)| {
                table.is_partition_column(*position) && runtime_filters.iter().any(|keys| keys.column == *column)
            });
            let request = request(step, &step.columns, Vec::new(), workers);
            if !awaits_partitions {
                requests.push((table, request));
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
    // An only scan starts at once, and would just ask its indexes twice.
    let started = requests.into_iter().filter(|_| scan_count > 1).map(|(table, request)| Scan::new(table, request));
    let mut scans: Vec<Scan> =
        futures::future::join_all(started.collect::<Vec<_>>()).await.into_iter().flatten().collect();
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
