//! Finds out that files already hold their rows in the wanted order, so that they can stream without a sort.

use std::time::Instant;

use veer_expr::Result;
use veer_planner::RunningPlan;
use veer_planner::physical::Operator;
use veer_planner::plan::SortKey;
use veer_storage::Scan;

use super::context::Context;
use crate::rows::{Collector, SortKeys, order_of};
use crate::runtime::{charge, yield_now};
use crate::tables::{request, scannable};

/// Whether one driver would get the input of `sort` in order. Statistics only suggest that, so this reads the keys.
pub async fn is_presorted(sort: &RunningPlan, keys: &[SortKey], context: &Context) -> Result<bool> {
    let input = &sort.inputs[0];
    let Operator::Scan { scan, runtime_filters, .. } = &input.operator else { return Ok(false) };
    // From an object store, a second pass would wait for the network twice.
    let files = scannable(&scan.table).files().filter(|files| !files.is_remote() && runtime_filters.is_empty());
    let columns: Option<Vec<_>> = keys.iter().map(|key| key.expr.as_attribute().cloned()).collect();
    let is_ascending = keys.first().is_some_and(|key| !key.order.descending);
    let (Some(files), Some(columns), true) = (files, columns, is_ascending) else { return Ok(false) };
    let key_scan = Scan::new(files, request(input, &columns, Vec::new(), context)).await?;
    if !key_scan.is_ascending_slice().await? {
        return Ok(false);
    }
    let keys: SortKeys = keys.iter().map(|key| key.order).enumerate().collect();
    // Between batches it holds the latest row.
    let mut rows = Collector::new(columns.iter().map(|column| column.ty().physical()).collect());
    while let Some(mut morsel) = key_scan.next_morsel().await? {
        let mut clock = Instant::now();
        while let Some(batch) = morsel.next_batch()? {
            rows.append(&batch);
            let all = rows.take();
            if !order_of(&all, &keys).is_sorted() {
                return Ok(false);
            }
            rows.append(&all.slice(all.rows.saturating_sub(1)..all.rows));
        }
        charge(&sort.metrics, &mut clock);
        yield_now().await;
    }
    Ok(true)
}
