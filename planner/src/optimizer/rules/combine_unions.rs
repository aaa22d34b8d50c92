use veer_expr::position_of;

use crate::plan::{Branch, Node, Plan};

rule!(CombineUnions, Node(combine_unions), "Flattens nested UNION ALLs into one.");

fn combine_unions(plan: &Plan) -> Option<Plan> {
    let Node::Union { columns, branches } = plan.node() else {
        return None;
    };
    branches.iter().find(|branch| matches!(branch.plan.node(), Node::Union { .. }))?;
    let flattened = branches.iter().flat_map(|branch| match branch.plan.node() {
        Node::Union { columns: inner_columns, branches: inner } => {
            let positions: Vec<_> = branch.columns.iter().map(|column| position_of(column, inner_columns)).collect();
            let rearranged = |inner: &Branch| Branch {
                plan: inner.plan.clone(),
                columns: positions.iter().map(|&position| inner.columns[position].clone()).collect(),
            };
            inner.iter().map(rearranged).collect()
        }
        _ => vec![branch.clone()],
    });
    Some(Node::Union { columns: columns.clone(), branches: flattened.collect() }.into())
}
