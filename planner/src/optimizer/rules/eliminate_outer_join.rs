use veer_expr::{AttributeSet, Expr};

use super::ignores_duplicates;
use crate::plan::{Join, JoinKind, Node, Plan, null_propagating, null_rejected};

rule!(
    EliminateOuterJoin,
    Node(eliminate_outer_join),
    "Narrows an outer join whose NULL-padded rows a later condition rejects, and drops one that only repeats rows."
);

fn eliminate_outer_join(plan: &Plan) -> Option<Plan> {
    match plan.node() {
        Node::Filter { condition, input } => Some(plan.with_inputs([narrowed(input, &null_rejected(condition))?])),
        Node::Join(join) if join.kind != JoinKind::Full => {
            let rejected = null_rejected(&join.condition);
            let drops_left = matches!(join.kind, JoinKind::Inner | JoinKind::Semi);
            plan.map_inputs(|side| {
                (drops_left || side.address() == join.right.address()).then(|| narrowed(side, &rejected))?
            })
        }
        Node::Aggregate(aggregate) if ignores_duplicates(aggregate) => {
            Some(plan.with_inputs([without_unread_side(&aggregate.input, &plan.node().expressions())?]))
        }
        Node::Project { outputs, input } => {
            let left = without_unread_side(input, &plan.node().expressions())?;
            matches!(input.node(), Node::Join(join) if join.right_is_unique()).then(|| left.project(outputs.clone()))
        }
        _ => None,
    }
}

/// The left side of a left join, if none of `exprs` reads the right.
fn without_unread_side(plan: &Plan, exprs: &[&Expr]) -> Option<Plan> {
    let Node::Join(Join { kind: JoinKind::Left, left, right, .. }) = plan.node() else {
        return None;
    };
    (!exprs.iter().any(|expr| expr.reads_any(right.column_set()))).then(|| left.clone())
}

/// `plan`, given that its rows with a NULL in any of `rejected` are of no use.
fn narrowed(plan: &Plan, rejected: &AttributeSet) -> Option<Plan> {
    let rejects = |side: &Plan| rejected.iter().any(|column| side.column_set().contains(column));
    if !rejects(plan) {
        return None;
    }
    match plan.node() {
        Node::Filter { .. } => plan.map_inputs(|input| narrowed(input, rejected)),
        Node::Project { outputs, .. } => {
            let sources = outputs.iter().filter(|(column, _)| rejected.contains(column));
            let rejected = sources.flat_map(|(_, expr)| null_propagating(expr)).collect();
            plan.map_inputs(|input| narrowed(input, &rejected))
        }
        Node::Join(Join { kind, left, right, condition }) => match (kind, rejects(left), rejects(right)) {
            (JoinKind::Left, _, true) => Some(left.join(JoinKind::Inner, right, condition.clone())),
            (JoinKind::Full, true, _) => Some(left.join(JoinKind::Left, right, condition.clone())),
            (JoinKind::Full, ..) => Some(right.join(JoinKind::Left, left, condition.clone())),
            // A right row that is of no use above still keeps later ones from matching.
            (JoinKind::First(_), ..) => Some(plan.with_inputs([narrowed(left, rejected)?, right.clone()])),
            _ => plan.map_inputs(|side| narrowed(side, rejected)),
        },
        _ => None,
    }
}
