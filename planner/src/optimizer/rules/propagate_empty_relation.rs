use veer_expr::Expr;

use crate::plan::{FirstMatches, Join, JoinKind, Node, Plan};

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
            let branches: Vec<_> = branches.iter().filter(|branch| !is_empty(&branch.plan)).cloned().collect();
            Some(match &branches[..] {
                [only] => only.plan.project(columns.iter().cloned().zip(only.columns.iter().map(Expr::from)).collect()),
                _ => Node::Union { columns: columns.clone(), branches }.into(),
            })
        }
        Node::Join(join) if is_empty(&join.right) => Some(match &join.kind {
            JoinKind::Inner | JoinKind::Semi | JoinKind::First(FirstMatches { is_outer: false, .. }) => {
                Plan::empty(plan.columns())
            }
            JoinKind::Anti => join.left.clone(),
            JoinKind::Mark { mark, .. } => join.left.extend(vec![(mark.clone(), Expr::boolean(false))]),
            JoinKind::Left | JoinKind::Full | JoinKind::First(_) => padded(&join.left, &join.right),
        }),
        Node::Join(Join { kind: JoinKind::Full, left, right, .. }) if is_empty(left) => Some(padded(right, left)),
        Node::Join(join) if is_empty(&join.left) => Some(Plan::empty(plan.columns())),
        Node::ProjectSet(set) if is_empty(&set.input) => Some(Plan::empty(plan.columns())),
        _ => None,
    }
}

fn padded(kept: &Plan, missing: &Plan) -> Plan {
    kept.extend(missing.columns().iter().map(|column| (column.clone(), Expr::null(column.ty().clone()))).collect())
}
