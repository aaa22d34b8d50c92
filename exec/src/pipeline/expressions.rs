//! The transforms that compute expressions.

use std::sync::Arc;

use veer_expr::{Attribute, Batch, Evaluator, Expr, KeyFilter, Predicate, position_of, true_positions};
use veer_planner::RunningPlan;
use veer_planner::physical::Metrics;

use super::flow::Flow;
use super::slices;

/// Where each of `columns` lies in `layout`.
pub fn positions(columns: &[Attribute], layout: &[Attribute]) -> Vec<usize> {
    columns.iter().map(|column| position_of(column, layout)).collect()
}

/// The `output` of the rows that pass. `layout` names the columns of `flow`.
pub fn filtered(
    flow: Flow,
    layout: &[Attribute],
    condition: Expr,
    output: &[Attribute],
    metrics: &Arc<Metrics>,
) -> Flow {
    let (outputs, layout) = (positions(output, layout), layout.to_vec());
    slices::if_needed(flow, std::slice::from_ref(&condition)).mapped(Some(metrics), move || {
        let (mut predicate, outputs) = (Predicate::new(&condition, &layout), outputs.clone());
        move |batch: Batch| Ok(batch.project(&outputs).retain(predicate.select(&batch)?))
    })
}

/// Drops the rows that a runtime filter rules out. `layout` names the columns of `flow`.
pub fn key_filtered(flow: Flow, layout: &[Attribute], filters: Vec<(Attribute, Arc<KeyFilter>)>) -> Flow {
    filters.into_iter().fold(flow, |flow, (column, keys)| {
        let column = position_of(&column, layout);
        flow.through(None, move || {
            let keys = keys.clone();
            move |batch: Batch| {
                let found = keys.test(&batch.columns[column].flatten());
                Ok(batch.retain(true_positions(&found)))
            }
        })
    })
}

/// The values of `exprs` for the rows of `input`, which are `flow`.
pub fn evaluated(flow: Flow, exprs: Vec<Expr>, input: &RunningPlan, metrics: Option<&Arc<Metrics>>) -> Flow {
    let layout = input.columns.clone();
    let (flow, is_volatile) = (slices::if_needed(flow, &exprs), exprs.iter().any(Expr::is_volatile));
    let create = move || {
        let mut evaluator = Evaluator::new(&exprs, &layout);
        move |batch: Batch| Ok(Batch::new(evaluator.evaluate(&batch)?, batch.rows))
    };
    if is_volatile { flow.through(metrics, create) } else { flow.mapped(metrics, create) }
}
