use foldhash::HashSet;
use veer_expr::{AttributeSet, Expr, Op};

use super::is_movable;

rule!(
    BooleanSimplification,
    Expression(boolean_simplification),
    "Applies the identities of AND, OR and NOT, and factors terms that all arms of an OR share."
);

fn boolean_simplification(expr: &Expr, _: &AttributeSet) -> Option<Expr> {
    match expr.op() {
        Op::Not => negation(&expr.args()[0]),
        Op::And => without_repeats(expr, false),
        Op::Or => without_repeats(expr, true).or_else(|| factored(expr.args())),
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
