use foldhash::HashMap;
use veer_expr::{Attribute, Comparison, Expr};

use crate::plan::{Node, Plan};

rule!(
    ConstantPropagation,
    Node(constant_propagation),
    "Replaces a column by the constant that another term of the same filter equates it with."
);

/// Only the conjuncts of a filter qualify: a row for which the equality is false or NULL is dropped whatever the
/// other terms say.
fn constant_propagation(plan: &Plan) -> Option<Plan> {
    let Node::Filter { condition, input } = plan.node() else {
        return None;
    };
    let terms = Some(condition.conjuncts()).filter(|terms| terms.len() > 1)?;
    let mut constants: HashMap<&Attribute, (usize, &Expr)> = HashMap::default();
    for (position, term) in terms.iter().enumerate() {
        if let Some((column, constant)) = as_binding(term) {
            constants.entry(column).or_insert((position, constant));
        }
    }
    let mut changed = false;
    let terms = terms.iter().enumerate().map(|(position, term)| {
        // The key of a join stays, for hints and for the order of joins. `InferFilters` carries the constant across.
        if matches!(input.node(), Node::Join(_)) && equates_columns(term) {
            return term.clone();
        }
        term.substitute(|column| {
            let (_, constant) = constants.get(column).filter(|(source, _)| *source != position)?;
            changed = true;
            Some((*constant).clone())
        })
    });
    let condition = Expr::and(terms);
    changed.then(|| input.filter(condition))
}

fn equates_columns(term: &Expr) -> bool {
    matches!(term.as_comparison(), Some((a, Comparison::Eq, b)) if a.as_attribute().and(b.as_attribute()).is_some())
}

/// `x = 0.0` does not make `x::text` '0': it may be '-0'.
fn as_binding(term: &Expr) -> Option<(&Attribute, &Expr)> {
    let (column, Comparison::Eq, constant) = term.as_comparison()? else {
        return None;
    };
    let interchangeable = column.ty().physical() == constant.ty().physical() && column.ty().equal_means_identical();
    Some((column.as_attribute()?, constant)).filter(|_| constant.as_literal().is_some() && interchangeable)
}
