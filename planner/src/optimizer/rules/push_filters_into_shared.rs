use veer_expr::{Attribute, Expr};

use super::{is_movable, renamed};
use crate::plan::{Branch, Node, Plan, SharedId};

rule!(
    PushFiltersIntoShared,
    Whole(push_filters_into_shared),
    "Computes a shared subplan only for the rows that at least one of its readers wants."
);

fn push_filters_into_shared(plan: &Plan) -> Option<Plan> {
    plan.rewrite_up(&mut |plan| {
        let Node::With { id, definition, body } = plan.node() else {
            return None;
        };
        let (mut readers, mut wanted) = (0, Vec::new());
        body.walk(&mut |plan| match plan.node() {
            Node::SharedScan { id: scanned, .. } => readers += usize::from(scanned == id),
            Node::Filter { condition, input } => wanted.extend(in_definition(condition, input, *id, definition)),
            _ => {}
        });
        (readers > 0 && wanted.len() == readers)
            .then(|| plan.with_inputs([definition.plan.filter(Expr::or(wanted)), body.clone()]))
    })
}

/// What of `condition` can be tested on the definition, if `input` reads that.
fn in_definition(condition: &Expr, input: &Plan, id: SharedId, definition: &Branch) -> Option<Expr> {
    let Node::SharedScan { id: scanned, columns, .. } = input.node() else {
        return None;
    };
    let terms: Vec<Expr> = condition.conjuncts().iter().filter(|term| is_movable(term)).cloned().collect();
    (*scanned == id && !terms.is_empty()).then(|| {
        let sources: Vec<Attribute> =
            columns.iter().map(|(position, _)| definition.columns[*position].clone()).collect();
        renamed(&Expr::and(terms), input.columns(), &sources)
    })
}
