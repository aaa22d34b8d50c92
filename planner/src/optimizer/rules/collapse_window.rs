use crate::plan::{Node, Plan, Window};

rule!(
    CollapseWindow,
    Node(collapse_window),
    "Computes adjacent windows with the same partitions and order in one pass."
);

fn collapse_window(plan: &Plan) -> Option<Plan> {
    let Node::Window(upper) = plan.node() else {
        return None;
    };
    let Node::Window(lower) = upper.input.node() else {
        return None;
    };
    let results = upper.input.column_set() - lower.input.column_set();
    let independent = plan.node().expressions().iter().all(|expr| !expr.reads_any(&results) && !expr.is_volatile());
    (independent && upper.partition == lower.partition && upper.order == lower.order)
        .then(|| Node::Window(Window { calls: [&lower.calls[..], &upper.calls].concat(), ..lower.clone() }).into())
}
