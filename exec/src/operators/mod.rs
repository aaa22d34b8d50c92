//! The operators. Opening one runs whatever must finish before its first row, and gives the flow of its rows.

mod aggregate;
mod barrier;
mod context;
mod exchange;
mod join;
mod late_rows;
mod limit;
mod presorted;
mod project_set;
mod shared;
mod sort;
mod window;

use futures::future::try_join_all;
use veer_expr::{Attribute, Batch, Evaluator, Expr, Result, VectorBuilder};
use veer_planner::RunningPlan;
use veer_planner::physical::Operator;

pub use self::context::Context;
use crate::pipeline::{Flow, evaluated, filtered, key_filtered};
use crate::tables::{request, scannable};

async fn open(plan: RunningPlan, mut context: Context) -> Result<Flow> {
    if !matches!(plan.operator, Operator::Join(_) | Operator::Filter { .. } | Operator::Project { .. }) {
        context.region = None;
    }
    let (plan, context) = (&plan, &context);
    let input = || context.open(&plan.inputs[0]);
    match &plan.operator {
        Operator::Scan { scan, runtime_filters, .. } => {
            let key_filters = context.key_filters(runtime_filters).await?;
            let request = request(plan, &plan.columns, key_filters, context);
            scannable(&scan.table).scan(request, &context.reservation("a scan", plan)).await
        }
        Operator::Barrier { barrier, runtime_filters } => barrier::open(plan, barrier, runtime_filters, context).await,
        Operator::Values { rows } => Ok(Flow::of_batch(values(rows, &plan.columns)?, &plan.metrics).ordered()),
        Operator::Filter { condition } => {
            Ok(filtered(input().await?, &plan.inputs[0].columns, condition.clone(), &plan.columns, &plan.metrics))
        }
        Operator::Project { exprs } => {
            Ok(evaluated(input().await?, exprs.clone(), &plan.inputs[0], Some(&plan.metrics)))
        }
        Operator::Limit { skip, count } => limit::open(plan, *skip, *count, context).await,
        Operator::ProjectSet { calls, ordinality } => {
            Ok(project_set::expanded(input().await?, calls, ordinality.as_ref(), plan))
        }
        Operator::Union => {
            let branches: Vec<_> = plan.inputs.iter().map(|input| context.spawn(context.open(input))).collect();
            let all = try_join_all(branches).await?.into_iter().fold(Flow::default(), Flow::union);
            Ok(all.through(Some(&plan.metrics), || Ok))
        }
        Operator::Join(_) => join::open(plan, context).await,
        Operator::Aggregate { keys, grouping_sets, calls } => {
            aggregate::open(plan, keys, grouping_sets.as_ref(), calls, context).await
        }
        Operator::Sort { .. } => Ok(sort::open(plan, 0, context).await?.flow),
        Operator::Window { partition, order, calls, top } => {
            window::open(plan, partition, order, calls, *top, context).await
        }
        Operator::Exchange { scheme, count, keys } => exchange::open(plan, *scheme, *count, keys, context).await,
        Operator::With { id } => shared::open_with(plan, *id, context).await,
        Operator::SharedScan { id, positions, runtime_filters, .. } => {
            let rows = shared::open_scan(plan, *id, positions, context).await?;
            Ok(key_filtered(rows, &plan.columns, context.key_filters(runtime_filters).await?))
        }
        Operator::Recursive { id, distinct } => Ok(shared::recursion(plan, *id, *distinct, context)),
    }
}

fn values(rows: &[Vec<Expr>], columns: &[Attribute]) -> Result<Batch> {
    let mut builders: Vec<_> = columns.iter().map(|column| VectorBuilder::new(column.ty().physical())).collect();
    for row in rows {
        for (builder, expr) in builders.iter_mut().zip(row) {
            builder.push(&expr.as_literal().cloned().map_or_else(|| Evaluator::constant(expr), Ok)?);
        }
    }
    Ok(Batch::new(builders.into_iter().map(|builder| builder.finish().into()).collect(), rows.len()))
}
