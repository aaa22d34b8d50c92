use crate::plan::WindowFunction::{DenseRank, Rank, RowNumber};
use crate::plan::{Node, Plan};

rule!(
    LimitPushDownThroughWindow,
    Node(limit_push_down_through_window),
    "Ranks only the top rows where a LIMIT reads no others."
);

fn limit_push_down_through_window(plan: &Plan) -> Option<Plan> {
    let Node::Limit { count, .. } = plan.node() else {
        return None;
    };
    plan.map_inputs(|input| ranking_only(input, *count))
}

fn ranking_only(plan: &Plan, count: u64) -> Option<Plan> {
    match plan.node() {
        Node::Project { .. } => plan.map_inputs(|input| ranking_only(input, count)),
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
