use veer_expr::{Caught, Comparison, Expr, Function, Op, with_stack};

use crate::plan::{JoinKind, Node, Plan, null_rejected};

rule!(
    PrefilterFallible,
    Whole(prefilter_fallible),
    "Filters a table by a copy of a condition that could raise if it moved there. The copy is true where it would."
);

/// The original stays above the join, and raises for just the rows that it did. Runs once, or it would copy again.
fn prefilter_fallible(plan: &Plan) -> Option<Plan> {
    plan.rewrite_up(&mut |plan| {
        let (condition, target) = match plan.node() {
            Node::Filter { condition, input } if matches!(input.node(), Node::Join(_)) => (condition, None),
            Node::Join(join) if join.kind != JoinKind::Full => (&join.condition, Some(join)),
            _ => return None,
        };
        plan.map_inputs(|input| {
            // The left rows of other joins are kept whether or not they match.
            let drops_rows = target.is_none_or(|join| {
                matches!(join.kind, JoinKind::Inner | JoinKind::Semi) || input.address() == join.right.address()
            });
            let wanted = |term: &&Expr| drops_rows && term.can_fail() && !term.is_volatile() && sinks(term, input);
            let copies: Vec<_> =
                condition.conjuncts().iter().filter(wanted).flat_map(|term| copy(term, input)).collect();
            (!copies.is_empty()).then(|| input.filter(Expr::and(copies)))
        })
    })
}

/// Terms that cannot fail, and keep the rows of `input` for which `term` holds or raises.
fn copy(term: &Expr, input: &Plan) -> Vec<Expr> {
    let lenient = null_for_errors(term).map(|copy| Expr::coalesce(vec![copy, Expr::boolean(true)]));
    // That also lets through what is NULL for want of a value, on which a join's key might then raise.
    let needed = null_rejected(term).into_iter().filter(|column| !input.non_null().contains(column));
    needed.map(|column| Expr::from(&column).null_test().negated()).chain(lenient).collect()
}

/// Whether a filter by `term` on `plan` would get below all of its joins.
fn sinks(term: &Expr, mut plan: &Plan) -> bool {
    while !term.attributes().is_empty() && term.reads_only(plan.column_set()) {
        plan = match plan.node() {
            Node::Filter { input, .. } => input,
            Node::Join(join) if join.kind == JoinKind::Full => return false,
            Node::Join(join) if join.kind == JoinKind::Inner && term.reads_any(join.right.column_set()) => &join.right,
            Node::Join(join) => &join.left,
            _ => return true,
        };
    }
    false
}

/// An expression that is NULL where `expr` raises. `None` where some part would hide that NULL, as COALESCE does.
fn null_for_errors(expr: &Expr) -> Option<Expr> {
    if !expr.can_fail() {
        return Some(expr.clone());
    }
    let never_failing = |function: &Function| function.clone().null_on_error(expr.ty(), Caught::All);
    let op = match expr.op() {
        Op::Call(function) if function.properties.strict => Op::Call(never_failing(function)),
        Op::Cast(function) => Op::Cast(never_failing(function)),
        Op::Case if !expr.args().chunks_exact(2).any(|arm| arm[0].can_fail()) => Op::Case,
        Op::Compare(Comparison::NotDistinct) => return None,
        op @ (Op::Compare(_) | Op::InList(_) | Op::And | Op::Or | Op::Not) => op.clone(),
        _ => return None,
    };
    let args = expr.args().iter().map(|arg| with_stack(|| null_for_errors(arg))).collect::<Option<_>>()?;
    Some(Expr::new(op, args, expr.ty().clone()))
}
