use veer_expr::cast::{CastContext, cast};
use veer_expr::{AttributeSet, Environment, Expr, Op, SqlType};

rule!(
    SimplifyCasts,
    Expression(simplify_casts),
    "Drops a cast to the same type, and merges a cast with a lossless one before it."
);

fn simplify_casts(expr: &Expr, _: &AttributeSet) -> Option<Expr> {
    let (Op::Cast(outer), [inner]) = (expr.op(), expr.args()) else {
        return None;
    };
    if inner.ty() == expr.ty() && !outer.properties.can_fail {
        return Some(inner.clone());
    }
    let (Op::Cast(_), [source]) = (inner.op(), inner.args()) else {
        return None;
    };
    // `b::int::bigint` raises for a large `b`, or wraps, so only what widens can be skipped.
    let lossless = widens(source.ty(), inner.ty()) && (source.ty() == expr.ty() || widens(source.ty(), expr.ty()));
    // A cast that widens is the same in every session.
    lossless.then(|| cast(source.clone(), expr.ty(), CastContext::Explicit, &Environment::default()).ok())?
}

fn widens(from: &SqlType, to: &SqlType) -> bool {
    use SqlType::{Int2, Int4, Int8, Numeric};
    matches!((from, to), (Int2, Int4 | Int8 | Numeric) | (Int4, Int8 | Numeric) | (Int8, Numeric))
}
