use crate::plan::{Node, Plan};

rule!(EliminateLimits, Node(eliminate_limits), "Removes a LIMIT that cannot be reached, and merges adjacent ones.");

fn eliminate_limits(plan: &Plan) -> Option<Plan> {
    let Node::Limit { count, input } = plan.node() else {
        return None;
    };
    if input.max_rows().is_some_and(|rows| rows <= *count) {
        return Some(input.clone());
    }
    match input.node() {
        Node::Limit { input, .. } => Some(input.limit(*count)),
        _ => None,
    }
}
