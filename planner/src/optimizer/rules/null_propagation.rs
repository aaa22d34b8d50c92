use veer_expr::{AttributeSet, Comparison, Expr, Op, Value};

use crate::plan::is_non_null;

rule!(
    NullPropagation,
    Expression(null_propagation),
    "Replaces a strict call on NULL by NULL, and drops NULL tests and COALESCE arms that cannot matter."
);

fn null_propagation(expr: &Expr, non_null: &AttributeSet) -> Option<Expr> {
    let is_null = |arg: &Expr| arg.as_literal().is_some_and(Value::is_null);
    let never_null = |arg: &Expr| is_non_null(arg, non_null);
    let null = || expr.args().iter().any(is_null).then(|| Expr::null(expr.ty().clone()));
    match (expr.op(), expr.args()) {
        (Op::Call(function) | Op::Cast(function), _) if function.properties.strict => null(),
        (Op::Compare(Comparison::NotDistinct), [a, b]) if is_null(a) || is_null(b) => {
            Some(if is_null(a) { b } else { a }.clone().null_test())
        }
        (Op::Compare(Comparison::NotDistinct), [a, b]) => {
            (never_null(a) && never_null(b)).then(|| a.clone().compare(Comparison::Eq, b.clone()))
        }
        (Op::Compare(_), _) => null(),
        // A call that can fail stays: `1/0 IS NULL` raises.
        (Op::IsNull, [arg]) => (!arg.can_fail() && never_null(arg)).then(|| Expr::boolean(false)),
        (Op::Coalesce, args) => {
            let reachable = args.iter().position(never_null).map_or(args.len(), |last| last + 1);
            let kept: Vec<_> = args[..reachable].iter().filter(|arg| !is_null(arg)).cloned().collect();
            match &kept[..] {
                [only] if only.ty() == expr.ty() => Some(only.clone()),
                [] => None,
                _ => (kept.len() < args.len()).then(|| expr.with_args(kept)),
            }
        }
        _ => None,
    }
}
