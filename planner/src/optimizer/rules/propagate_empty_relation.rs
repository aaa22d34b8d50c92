use veer_expr::Expr;

use crate::plan::{JoinKind, Node, Plan};

rule!(
    PropagateEmptyRelation,
    Node(propagate_empty_relation),
    "Removes the work that depends on an input without rows."
);

fn propagate_empty_relation(plan: &Plan) -> Option<Plan> {
    let is_empty = |plan: &Plan| plan.max_rows() == Some(0);
    match plan.node() {
        Node::Values { .. } => None,
        _ if is_empty(plan) => Some(Plan::empty(plan.columns())),
        Node::Union { columns, branches } if branches.iter().any(|branch| is_empty(&branch.plan)) => {
            let branches = branches.iter().filter(|branch| !is_empty(&branch.plan)).cloned().collect();
            Some(Node::Union { columns: columns.clone(), branches }.into())
        }
        Node::Join(join) if is_empty(&join.right) => Some(match &join.kind {
            JoinKind::Inner | JoinKind::Semi => Plan::empty(plan.columns()),
            JoinKind::Anti => join.left.clone(),
            JoinKind::Mark { mark, .. } => join.left.extend(vec![(mark.clone(), Expr::boolean(false))]),
            JoinKind::Left | JoinKind::Full => {
                let nulls = join.right.columns().iter().map(|column| (column.clone(), Expr::null(column.ty().clone())));
                join.left.extend(nulls.collect())
            }
        }),
        _ => None,
    }
}
