use super::renamed;
use crate::plan::{Branch, Node, Plan};

rule!(
    PushProjectionThroughUnion,
    Node(push_projection_through_union),
    "Computes a projection in each branch of a UNION ALL, so that the branches read only what it needs."
);

fn push_projection_through_union(plan: &Plan) -> Option<Plan> {
    let Node::Project { outputs, input } = plan.node() else {
        return None;
    };
    let Node::Union { columns, branches } = input.node() else {
        return None;
    };
    if outputs.iter().any(|(_, expr)| expr.is_volatile()) {
        return None;
    }
    let projected = |branch: &Branch| {
        let outputs = outputs.iter().map(|(column, expr)| (column.fresh(), renamed(expr, columns, &branch.columns)));
        branch.plan.project(outputs.collect())
    };
    Some(Plan::union(plan.columns().to_vec(), branches.iter().map(projected).collect()))
}
