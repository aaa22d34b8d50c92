use veer_expr::{Attribute, position_of};

use super::{definition, ignores_duplicates};
use crate::plan::{Aggregate, Branch, Node, Plan};

rule!(
    CombineUnions,
    Node(combine_unions),
    "Flattens nested unions into one. A UNION absorbs inner ones of both kinds."
);

fn combine_unions(plan: &Plan) -> Option<Plan> {
    match plan.node() {
        Node::Aggregate(aggregate) if ignores_duplicates(aggregate) => {
            plan.map_inputs(|input| flattened(input, |branch| inner_branches(&before_deduplication(branch)?)))
        }
        _ => flattened(plan, inner_branches),
    }
}

fn flattened(plan: &Plan, expand: impl Fn(&Branch) -> Option<Vec<Branch>>) -> Option<Plan> {
    let Node::Union { columns, branches } = plan.node() else {
        return None;
    };
    let expanded: Vec<_> = branches.iter().map(expand).collect();
    expanded.iter().flatten().next()?;
    let branches = expanded.into_iter().zip(branches).flat_map(|(new, old)| new.unwrap_or_else(|| vec![old.clone()]));
    Some(Node::Union { columns: columns.clone(), branches: branches.collect() }.into())
}

fn inner_branches(branch: &Branch) -> Option<Vec<Branch>> {
    let Node::Union { columns, branches } = branch.plan.node() else {
        return None;
    };
    let positions: Vec<_> = branch.columns.iter().map(|column| position_of(column, columns)).collect();
    let rearranged = |inner: &Branch| Branch {
        plan: inner.plan.clone(),
        columns: positions.iter().map(|&position| inner.columns[position].clone()).collect(),
    };
    Some(branches.iter().map(rearranged).collect())
}

fn before_deduplication(branch: &Branch) -> Option<Branch> {
    let Node::Aggregate(Aggregate { keys, grouping_sets: None, input, .. }) = branch.plan.node() else {
        return None;
    };
    let source = |column: &Attribute| definition(column, keys)?.as_attribute().cloned();
    let columns = branch.columns.iter().map(source).collect::<Option<_>>()?;
    (!keys.is_empty()).then(|| Branch { plan: input.clone(), columns })
}
