use foldhash::HashMap;
use veer_expr::{Attribute, AttributeSet, Expr};

use crate::plan::{Aggregate, Branch, Node, Output, Plan};

rule!(
    RemoveRedundantAliases,
    Whole(remove_redundant_aliases),
    "Reads a renamed column under its original identity, so that other rules see through the renaming."
);

/// The original of each column that is gone.
type Originals = HashMap<Attribute, Attribute>;

fn remove_redundant_aliases(plan: &Plan) -> Option<Plan> {
    let mut originals = Originals::default();
    let rewritten = remove(plan, &mut originals)?;
    let outputs = plan.columns().iter().map(|column| (column.clone(), originals.get(column).unwrap_or(column).into()));
    Some(rewritten.project(outputs.collect()))
}

fn remove(plan: &Plan, originals: &mut Originals) -> Option<Plan> {
    // The two sides of a `With` may use the same columns, so each has its own renamings.
    if let Node::With { id, definition, body } = plan.node() {
        let mut inner = Originals::default();
        let new_definition = remove(&definition.plan, &mut inner);
        let new_body = remove(body, originals);
        new_definition.as_ref().or(new_body.as_ref())?;
        let mut definition = Branch { plan: new_definition.unwrap_or(definition.plan.clone()), ..definition.clone() };
        rename_branch(&mut definition, &inner);
        return Some(Node::With { id: *id, definition, body: new_body.unwrap_or(body.clone()) }.into());
    }
    let below = plan.map_inputs(|input| remove(input, originals));
    let mut node = below.as_ref().unwrap_or(plan).node().clone();
    if below.is_some() {
        for expr in node.expressions_mut() {
            *expr = expr.substitute(|column| originals.get(column).map(Expr::from));
        }
    }
    let known = originals.len();
    match &mut node {
        Node::Project { outputs, input }
        | Node::Aggregate(Aggregate { keys: outputs, grouping_sets: None, input, .. }) => {
            adopt_originals(outputs, input.column_set(), originals);
        }
        Node::Union { branches, .. } => branches.iter_mut().for_each(|branch| rename_branch(branch, originals)),
        Node::Recursive(recursive) => {
            rename_branch(&mut recursive.anchor, originals);
            rename_branch(&mut recursive.step, originals);
        }
        _ => {}
    }
    (below.is_some() || originals.len() > known).then(|| Plan::new(node))
}

fn adopt_originals(outputs: &mut Vec<Output>, available: &AttributeSet, originals: &mut Originals) {
    for (column, expr) in outputs.iter_mut() {
        if let Some(original) = expr.as_attribute()
            && original != column
            && original.ty() == column.ty()
            && available.contains(original)
        {
            originals.insert(std::mem::replace(column, original.clone()), original.clone());
        }
    }
    let mut seen = AttributeSet::new();
    outputs.retain(|(column, _)| seen.insert(column.clone()));
}

fn rename_branch(branch: &mut Branch, originals: &Originals) {
    for column in &mut branch.columns {
        *column = originals.get(column).unwrap_or(column).clone();
    }
}
