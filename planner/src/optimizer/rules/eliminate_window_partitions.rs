use crate::plan::{Node, Plan, Window};

rule!(EliminateWindowPartitions, Node(eliminate_window_partitions), "Drops constant keys from PARTITION BY.");

fn eliminate_window_partitions(plan: &Plan) -> Option<Plan> {
    let Node::Window(window) = plan.node() else {
        return None;
    };
    let partition: Vec<_> = window.partition.iter().filter(|key| key.as_literal().is_none()).cloned().collect();
    (partition.len() < window.partition.len()).then(|| Node::Window(Window { partition, ..window.clone() }).into())
}
