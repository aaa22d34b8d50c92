use veer_expr::{AttributeSet, Expr};

use super::{ignores_duplicates, is_movable};
use crate::plan::{Aggregate, Node, Plan};

rule!(
    RemoveRedundantAggregates,
    Node(remove_redundant_aggregates),
    "Drops a DISTINCT whose input has no duplicates, or whose reader does not count them."
);

fn remove_redundant_aggregates(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(upper) = plan.node() else {
        return None;
    };
    let keys: AttributeSet = upper.keys.iter().filter_map(|(_, expr)| expr.as_attribute().cloned()).collect();
    if is_plain(upper) && upper.calls.is_empty() && upper.input.is_unique_on(&keys) {
        return Some(upper.input.project(upper.keys.clone()));
    }
    ignores_duplicates(upper).then(|| plan.map_inputs(|input| with_duplicates(input, &plan.node().expressions())))?
}

/// Without keys or with grouping sets, an aggregate can make rows that its input lacks.
fn is_plain(aggregate: &Aggregate) -> bool {
    !aggregate.keys.is_empty() && aggregate.grouping_sets.is_none()
}

/// `plan` without its deduplication, if `readers` need only the keys of that.
fn with_duplicates(plan: &Plan, readers: &[&Expr]) -> Option<Plan> {
    match plan.node() {
        Node::Project { outputs, .. } if !outputs.iter().any(|(_, expr)| expr.is_volatile()) => {
            plan.map_inputs(|input| with_duplicates(input, &plan.node().expressions()))
        }
        Node::Aggregate(lower) if is_plain(lower) => {
            let results = lower.calls.iter().map(|(column, _)| column.clone()).collect();
            // Of 0 and -0 the lower keeps one, and `x::text` above would otherwise see both.
            let exact = lower.keys.iter().all(|(_, expr)| is_movable(expr) && expr.ty().equal_means_identical());
            (exact && !readers.iter().any(|expr| expr.reads_any(&results)))
                .then(|| lower.input.project(lower.keys.clone()))
        }
        _ => None,
    }
}
