use veer_expr::{Expr, Op};

use super::is_movable;
use crate::plan::{Node, Plan};

rule!(
    PushProjectionThroughLimit,
    Node(push_projection_through_limit),
    "Moves a cheap projection below LIMIT and OFFSET, where it can merge with another."
);

fn push_projection_through_limit(plan: &Plan) -> Option<Plan> {
    let Node::Project { outputs, input: limit } = plan.node() else {
        return None;
    };
    let (Node::Limit { input, .. } | Node::Offset { input, .. }) = limit.node() else {
        return None;
    };
    // Below, it also sees the rows that are discarded: `1/x` could fail on one, and a function would waste time.
    let is_cheap = |expr: &Expr| is_movable(expr) && !expr.any(&mut |part| matches!(part.op(), Op::Call(_)));
    outputs.iter().all(|(_, expr)| is_cheap(expr)).then(|| limit.with_inputs([input.project(outputs.clone())]))
}
