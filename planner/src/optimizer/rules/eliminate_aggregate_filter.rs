use super::without_calls;
use crate::plan::{Node, Plan};

rule!(
    EliminateAggregateFilter,
    Node(eliminate_aggregate_filter),
    "Replaces a call whose FILTER is never true by its result for no rows."
);

/// `FILTER (WHERE true)` needs no rule: that is how a call without one is held.
fn eliminate_aggregate_filter(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(aggregate) = plan.node() else {
        return None;
    };
    without_calls(aggregate, |call| call.filter.as_literal().is_some() && call.filter.as_bool() != Some(true))
}
