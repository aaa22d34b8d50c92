use foldhash::HashSet;
use veer_expr::{AttributeSet, Expr, Op};

use super::is_movable;
use crate::plan::is_non_null;

rule!(
    BooleanSimplification,
    Expression(boolean_simplification),
    "Applies the identities of AND, OR and NOT, and factors terms that all arms of an OR share."
);

fn boolean_simplification(expr: &Expr, non_null: &AttributeSet) -> Option<Expr> {
    match expr.op() {
        Op::Not => negation(&expr.args()[0]),
        Op::And => without_repeats(expr, false).or_else(|| without_complements(expr, false, non_null)),
        Op::Or => without_repeats(expr, true)
            .or_else(|| without_complements(expr, true, non_null))
            .or_else(|| factored(expr.args())),
        _ => None,
    }
}

fn negation(expr: &Expr) -> Option<Expr> {
    let terms = expr.args().iter().map(|term| term.clone().negated());
    match (expr.op(), expr.args()) {
        (Op::Not, [inner]) => Some(inner.clone()),
        (Op::And, _) => Some(Expr::or(terms)),
        (Op::Or, _) => Some(Expr::and(terms)),
        (Op::Compare(comparison), [a, b]) => Some(a.clone().compare(comparison.negated()?, b.clone())),
        _ => None,
    }
}

fn without_repeats(expr: &Expr, decisive: bool) -> Option<Expr> {
    if expr.args().iter().any(|term| term.as_bool() == Some(decisive)) {
        return Some(Expr::boolean(decisive));
    }
    let mut seen = HashSet::default();
    let terms: Vec<_> = expr.args().iter().filter(|term| term.is_volatile() || seen.insert(*term)).cloned().collect();
    (terms.len() < expr.args().len()).then(|| expr.with_args(terms))
}

/// `a OR NOT a` is true, and `a OR (NOT a AND b)` is `a OR b`, unless `a` can be NULL. Likewise for AND.
fn without_complements(expr: &Expr, decisive: bool, non_null: &AttributeSet) -> Option<Expr> {
    let opposites = expr.args().iter().filter(|term| is_movable(term) && is_non_null(term, non_null));
    let opposites: HashSet<Expr> =
        opposites.map(|term| negation(term).unwrap_or_else(|| term.clone().negated())).collect();
    if opposites.is_empty() {
        return None;
    } else if expr.args().iter().any(|term| opposites.contains(term)) {
        return Some(Expr::boolean(decisive));
    }
    expr.map_args(|term| {
        let parts = if decisive { term.conjuncts() } else { term.disjuncts() };
        // `x = 0 OR (x <> 0 AND 1/x > 1)` keeps its guard, in case the terms are evaluated in another order.
        parts.iter().find(|part| opposites.contains(part) && is_movable(term))?;
        Some(term.with_args(parts.iter().filter(|part| !opposites.contains(part)).cloned().collect()))
    })
}

/// `(a AND b) OR (a AND c)` becomes `a AND (b OR c)`. A term that can fail stays behind its guards:
/// `(x <> 0 AND 1/x > 1) OR (x > 5 AND 1/x > 1)`.
fn factored(arms: &[Expr]) -> Option<Expr> {
    let in_all = |term: &&Expr| is_movable(term) && arms[1..].iter().all(|arm| arm.conjuncts().contains(term));
    let common: Vec<Expr> = arms[0].conjuncts().iter().filter(in_all).cloned().collect();
    if common.is_empty() {
        return None;
    }
    let rest = |arm: &Expr| Expr::and(arm.conjuncts().iter().filter(|term| !common.contains(term)).cloned());
    let rest = Expr::or(arms.iter().map(rest));
    Some(Expr::and(common.into_iter().chain([rest])))
}
