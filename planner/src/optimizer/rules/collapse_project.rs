use foldhash::HashMap;
use veer_expr::{Attribute, Expr};

use crate::plan::{Node, Plan};

rule!(CollapseProject, Node(collapse_project), "Merges adjacent projections, unless that would repeat work.");

fn collapse_project(plan: &Plan) -> Option<Plan> {
    let Node::Project { outputs: upper, input } = plan.node() else {
        return None;
    };
    let Node::Project { outputs: lower, input } = input.node() else {
        return None;
    };
    let definitions: HashMap<&Attribute, &Expr> = lower.iter().map(|(column, expr)| (column, expr)).collect();
    let mut uses: HashMap<Attribute, usize> = HashMap::default();
    let mut repeats_work = |part: &Expr| {
        part.as_attribute().is_some_and(|column| {
            let count = uses.entry(column.clone()).or_default();
            *count += 1;
            definitions.get(column).is_some_and(|expr| expr.is_volatile() || *count > 1 && !expr.args().is_empty())
        })
    };
    if upper.iter().any(|(_, expr)| expr.any(&mut repeats_work)) {
        return None;
    }
    let inline = |expr: &Expr| expr.substitute(|column| definitions.get(column).copied().cloned());
    Some(input.project(upper.iter().map(|(column, expr)| (column.clone(), inline(expr))).collect()))
}
