use crate::plan::{JoinKind, Node, Plan};

rule!(
    LimitPushDown,
    Node(limit_push_down),
    "Copies a LIMIT into the branches of a UNION ALL and the sides of a join whose extra rows cannot matter."
);

fn limit_push_down(plan: &Plan) -> Option<Plan> {
    match plan.node() {
        Node::Limit { count, input } => Some(narrowed(input, *count)?.limit(*count)),
        // Whether there is any row is all that counts.
        Node::Join(join) if join.condition.as_bool() == Some(true) && is_existence_test(&join.kind) => {
            Some(plan.with_inputs([join.left.clone(), limited(&join.right, 1)?]))
        }
        _ => None,
    }
}

fn is_existence_test(kind: &JoinKind) -> bool {
    match kind {
        JoinKind::Mark { test, .. } => test.as_bool() == Some(true),
        _ => !kind.outputs_right(),
    }
}

/// `plan` with limits inside it, given that only its first `count` rows are read.
fn narrowed(plan: &Plan, count: u64) -> Option<Plan> {
    match plan.node() {
        Node::Offset { skip, .. } => plan.map_inputs(|input| narrowed(input, count.checked_add(*skip)?)),
        Node::Project { .. } => plan.map_inputs(|input| narrowed(input, count)),
        Node::Union { .. } => plan.map_inputs(|input| limited(input, count)),
        // A correlated right side may be empty for the left rows that are kept.
        Node::Join(join) if join.right.outer_references().is_empty() => match join.kind {
            JoinKind::Left => Some(plan.with_inputs([limited(&join.left, count)?, join.right.clone()])),
            JoinKind::Inner if join.condition.as_bool() == Some(true) => plan.map_inputs(|side| limited(side, count)),
            _ => None,
        },
        _ => None,
    }
}

/// A correlated plan is left alone, since a limit makes it costly to decorrelate.
fn limited(plan: &Plan, count: u64) -> Option<Plan> {
    (plan.outer_references().is_empty() && plan.max_rows().is_none_or(|rows| rows > count)).then(|| plan.limit(count))
}
