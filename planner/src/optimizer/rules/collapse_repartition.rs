use crate::plan::{Node, Partitioning, Plan, Repartition};

rule!(
    CollapseRepartition,
    Node(collapse_repartition),
    "Keeps only the one of two adjacent repartitions that has an effect."
);

fn collapse_repartition(plan: &Plan) -> Option<Plan> {
    let Node::Repartition(upper) = plan.node() else {
        return None;
    };
    let (lower, projection) = match upper.input.node() {
        Node::Project { input, .. } => (input, Some(&upper.input)),
        _ => (&upper.input, None),
    };
    let Node::Repartition(Repartition { scheme, count, input, .. }) = lower.node() else {
        return None;
    };
    if upper.scheme == Partitioning::Coalesce {
        if count.is_some_and(|count| Some(count) <= upper.count) {
            return Some(upper.input.clone());
        }
        // Coalescing does no shuffle, so it cannot stand in for one.
        if *scheme != Partitioning::Coalesce {
            return None;
        }
    }
    Some(plan.with_inputs([projection.map_or(input.clone(), |projection| projection.with_inputs([input.clone()]))]))
}
