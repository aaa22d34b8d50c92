use crate::plan::{Node, Plan};

rule!(PruneFilters, Node(prune_filters), "Drops a filter that is always true, and the input of one that never is.");

fn prune_filters(plan: &Plan) -> Option<Plan> {
    let Node::Filter { condition, input } = plan.node() else {
        return None;
    };
    if condition.conjuncts().iter().any(|term| term.as_literal().is_some() && term.as_bool() != Some(true)) {
        return Some(Plan::empty(plan.columns()));
    }
    condition.conjuncts().is_empty().then(|| input.clone())
}
