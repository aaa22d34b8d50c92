use veer_expr::{Attribute, Expr};

use super::{named, split_call};
use crate::plan::{Aggregate, AggregateCall, Node, Output, Plan, pass_through};

rule!(
    RewriteDistinctAggregates,
    Node(rewrite_distinct_aggregates),
    "Computes DISTINCT aggregates over one argument list in two levels: first by the keys and arguments, then by the keys."
);

fn rewrite_distinct_aggregates(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(aggregate @ Aggregate { grouping_sets: None, .. }) = plan.node() else {
        return None;
    };
    let (_, first) = aggregate.calls.iter().find(|(_, call)| call.distinct)?;
    let mut lower_keys = aggregate.keys.clone();
    let args: Vec<Expr> = first.args.iter().map(|arg| Expr::from(&key_for(&mut lower_keys, arg))).collect();
    let (mut lower_calls, mut upper_calls, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for (column, call) in &aggregate.calls {
        if !call.distinct {
            let split = split_call(column, call)?;
            lower_calls.push(split.partial);
            upper_calls.push(split.combined);
            results.push(split.result);
            continue;
        }
        // An order-sensitive call sees its distinct values sorted, which two levels would not give.
        let plain = call.filter.as_bool() == Some(true) && call.order.is_empty() && !call.function.order_sensitive;
        if !plain || call.args != first.args || call.expressions().any(Expr::is_volatile) {
            return None;
        }
        upper_calls.push((column.clone(), AggregateCall::new(call.function.clone(), args.clone())));
    }
    let upper_keys = aggregate.keys.iter().map(|(column, _)| pass_through(column)).collect();
    Some(aggregate.input.aggregate(lower_keys, lower_calls).aggregate(upper_keys, upper_calls).extend(results))
}

fn key_for(keys: &mut Vec<Output>, expr: &Expr) -> Attribute {
    let position = keys.iter().position(|(_, known)| known == expr).unwrap_or_else(|| {
        keys.push(named(expr));
        keys.len() - 1
    });
    keys[position].0.clone()
}
