use veer_expr::Expr;

use super::{SplitCall, split_call};
use crate::plan::{Aggregate, Node, Plan};

rule!(
    PreAggregateGroupingSets,
    Node(pre_aggregate_grouping_sets),
    "Computes ROLLUP, CUBE and GROUPING SETS from their finest level, instead of each from all the rows."
);

fn pre_aggregate_grouping_sets(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(Aggregate { keys, grouping_sets: Some(grouping), calls, input }) = plan.node() else {
        return None;
    };
    // Without a set of all keys, the finest level could have far more groups than any that is asked for.
    let has_finest = grouping.sets.iter().any(|set| (0..keys.len()).all(|key| set.contains(&key)));
    let columns: Option<_> = keys.iter().map(|(_, expr)| expr.as_attribute().cloned()).collect();
    if !has_finest || keys.is_empty() || columns.is_some_and(|columns| input.is_unique_on(&columns)) {
        return None;
    }
    let splits: Vec<SplitCall> = calls.iter().map(|(column, call)| split_call(column, call)).collect::<Option<_>>()?;
    let finest: Vec<_> = keys.iter().map(|(column, expr)| (column.fresh(), expr.clone())).collect();
    let upper = Aggregate {
        keys: keys.iter().zip(&finest).map(|((column, _), (fine, _))| (column.clone(), Expr::from(fine))).collect(),
        grouping_sets: Some(grouping.clone()),
        calls: splits.iter().map(|split| split.combined.clone()).collect(),
        input: input.aggregate(finest, splits.iter().map(|split| split.partial.clone()).collect()),
    };
    Some(Plan::new(Node::Aggregate(upper)).extend(splits.into_iter().map(|split| split.result).collect()))
}
