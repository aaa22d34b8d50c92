use veer_expr::{Comparison, Expr};

use crate::plan::WindowFunction::{DenseRank, Rank, RowNumber};
use crate::plan::{Node, Plan};

rule!(
    LimitPushDownThroughWindow,
    Node(limit_push_down_through_window),
    "Ranks only the top rows where a LIMIT, or a bound on `row_number()`, reads no others."
);

fn limit_push_down_through_window(plan: &Plan) -> Option<Plan> {
    let count = match plan.node() {
        Node::Limit { count, .. } => *count,
        Node::Filter { condition, input } => {
            condition.conjuncts().iter().filter_map(|term| last_row(term, input)).min()?
        }
        _ => return None,
    };
    plan.map_inputs(|input| ranking_only(input, count))
}

/// The last row number of the window `plan` that passes `term`. A bound on `rank()` says nothing, for ties.
fn last_row(term: &Expr, plan: &Plan) -> Option<u64> {
    let (Node::Window(window), (number, comparison, bound)) = (plan.node(), term.as_comparison()?) else {
        return None;
    };
    window.calls.iter().find(|(column, call)| number.as_attribute() == Some(column) && call.function == RowNumber)?;
    let bound = u64::try_from(bound.as_literal()?.as_int()?).ok()?;
    matches!(comparison, Comparison::Lt | Comparison::Le | Comparison::Eq).then_some(bound)
}

fn ranking_only(plan: &Plan, count: u64) -> Option<Plan> {
    match plan.node() {
        Node::Project { .. } => plan.map_inputs(|input| ranking_only(input, count)),
        Node::Offset { skip, .. } => plan.map_inputs(|input| ranking_only(input, count.checked_add(*skip)?)),
        Node::Sort { keys, input } if matches!(input.node(), Node::Window(window) if window.order.starts_with(keys)) => {
            plan.map_inputs(|input| ranking_only(input, count))
        }
        // These three depend only on the rows before; `count(*) OVER ()` would see too few.
        Node::Window(window)
            if window.partition.is_empty()
                && window.calls.iter().all(|(_, call)| matches!(call.function, RowNumber | Rank | DenseRank))
                && !window.order.iter().any(|key| key.expr.is_volatile())
                && window.input.max_rows().is_none_or(|rows| rows > count) =>
        {
            Some(plan.with_inputs([window.input.sort(window.order.clone()).limit(count)]))
        }
        _ => None,
    }
}
