use veer_expr::AttributeSet;

use super::inline;
use crate::plan::{Aggregate, Node, Output, Plan};

rule!(
    ReduceGroupKeys,
    Node(reduce_group_keys),
    "Computes a group key that is a constant, or a function of other keys, once per group instead of grouping by it."
);

fn reduce_group_keys(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(aggregate @ Aggregate { grouping_sets: None, .. }) = plan.node() else {
        return None;
    };
    // `GROUP BY x, x::text` has two groups for 0 and -0.
    let plain = aggregate.keys.iter().filter(|(key, _)| key.ty().equal_means_identical());
    let by_source: Vec<Output> =
        plain.filter_map(|(key, expr)| Some((expr.as_attribute()?.clone(), key.into()))).collect();
    let sources: AttributeSet = by_source.iter().map(|(source, _)| source.clone()).collect();
    let is_derived =
        |(_, expr): &Output| expr.as_attribute().is_none() && !expr.is_volatile() && expr.reads_only(&sources);
    let (derived, keys): (Vec<_>, Vec<_>) = aggregate.keys.iter().cloned().partition(is_derived);
    // Without keys there would be a row even for no input.
    (!derived.is_empty() && !keys.is_empty()).then(|| {
        let derived = derived.into_iter().map(|(key, expr)| (key, inline(&expr, &by_source)));
        aggregate.input.aggregate(keys, aggregate.calls.clone()).extend(derived.collect())
    })
}
