use crate::plan::{Node, Plan};

rule!(
    EliminateOffsets,
    Node(eliminate_offsets),
    "Removes an OFFSET that skips no row or every row, and adds up adjacent ones."
);

fn eliminate_offsets(plan: &Plan) -> Option<Plan> {
    match plan.node() {
        Node::Offset { skip: 0, input } => Some(input.clone()),
        Node::Offset { .. } if plan.max_rows() == Some(0) => Some(Plan::empty(plan.columns())),
        Node::Offset { skip: outer, input } => match input.node() {
            Node::Offset { skip: inner, input } => Some(input.offset(inner.checked_add(*outer)?)),
            _ => None,
        },
        _ => None,
    }
}
