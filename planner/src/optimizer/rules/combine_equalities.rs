use foldhash::HashMap;
use veer_expr::{AttributeSet, Comparison, Expr, Op, Value};

use super::is_movable;

rule!(
    CombineEqualities,
    Expression(combine_equalities),
    "Turns an OR of equalities with constants into IN, which is one lookup in a set."
);

/// Fewer comparisons are as quick as a lookup.
const MIN_TERMS: usize = 3;

fn combine_equalities(expr: &Expr, _: &AttributeSet) -> Option<Expr> {
    let terms = Some(expr.disjuncts()).filter(|terms| terms.len() >= MIN_TERMS)?;
    let mut lists: HashMap<&Expr, Vec<&[Value]>> = HashMap::default();
    for (operand, values) in terms.iter().filter_map(as_membership) {
        lists.entry(operand).or_default().push(values);
    }
    lists.retain(|_, lists| lists.len() >= MIN_TERMS);
    lists.iter().next()?;
    // Each list takes the place of its first term, so it still guards whatever that did.
    let combined = terms.iter().filter_map(|term| {
        let Some((operand, lists)) =
            as_membership(term).and_then(|(operand, _)| Some((operand, lists.get_mut(operand)?)))
        else {
            return Some(term.clone());
        };
        (!lists.is_empty()).then(|| operand.clone().in_list(std::mem::take(lists).concat()))
    });
    Some(Expr::or(combined))
}

fn as_membership(term: &Expr) -> Option<(&Expr, &[Value])> {
    let (operand, values) = match (term.op(), term.args()) {
        (Op::InList(values), [operand]) => (operand, &values[..]),
        (Op::Compare(Comparison::Eq), [operand, constant]) => (operand, std::slice::from_ref(constant.as_literal()?)),
        _ => return None,
    };
    (is_movable(operand) && operand.ty().equal_means_identical()).then_some((operand, values))
}
