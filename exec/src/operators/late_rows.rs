//! Late materialization: a TopN over a wide table finds its rows by their keys alone, and then reads only those.

use veer_expr::{Physical, Result};
use veer_planner::RunningPlan;
use veer_planner::physical::Operator;
use veer_planner::plan::SortKey;
use veer_storage::ScanRequest;

use super::context::Context;
use crate::pipeline::Flow;
use crate::rows::{Layout, SortKeys, Sorted, Top, sort_flow};
use crate::runtime::Reservation;
use crate::tables::{request, scannable};

/// At least the top rows of the scan `wide`. `narrow` is the same scan, with only the columns that the `keys` are.
pub async fn open(
    wide: &RunningPlan,
    narrow: &RunningPlan,
    keys: &[SortKey],
    top: &Top,
    memory: &Reservation,
    context: &Context,
) -> Result<Flow> {
    let Operator::Scan { scan, runtime_filters, .. } = &wide.operator else { unreachable!("it is a scan") };
    let table = scannable(&scan.table);
    if table.stored().is_none() {
        return context.open(wide).await;
    }
    let key_filters = context.key_filters(runtime_filters).await?;
    let pages = context.reservation("a scan", narrow);
    let numbered = table.scan_numbered(request(narrow, &narrow.columns, key_filters.clone(), context), &pages);
    let numbered = numbered.await?.through(Some(&narrow.metrics), || Ok);

    let mut layout = Layout::of(narrow);
    let keys: SortKeys = keys.iter().map(|key| (layout.place(&key.expr), key.order)).collect();
    let types = [layout.types(), vec![Physical::I64]].concat();
    let only_rows = match sort_flow(numbered, &types, &keys, top, memory.another(), context).await? {
        Sorted::InMemory(buckets) => {
            let (all, mut order) = buckets.sorted(0);
            top.cut(&all, &keys, &mut order);
            let positions = all.columns[narrow.columns.len()].flatten().gather(&order);
            positions.as_i64().map(|positions| positions.iter().map(|&position| position as u64).collect())
        }
        Sorted::Merged(_) => None,
    };
    let request = ScanRequest { only_rows, ..request(wide, &wide.columns, key_filters, context) };
    table.scan(request, &context.reservation("a scan", wide)).await
}
