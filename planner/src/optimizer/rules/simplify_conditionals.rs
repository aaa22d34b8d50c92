use veer_expr::{AttributeSet, Expr, Op};

rule!(SimplifyConditionals, Expression(simplify_conditionals), "Drops the arms of a CASE that no row can take.");

fn simplify_conditionals(expr: &Expr, _: &AttributeSet) -> Option<Expr> {
    if *expr.op() != Op::Case {
        return None;
    }
    let mut args = Vec::new();
    for arm in expr.args().chunks(2) {
        match arm {
            [when, then] if when.as_bool() == Some(true) => {
                args.push(then.clone());
                break;
            }
            [when, _] if when.as_literal().is_some() => {}
            _ => args.extend_from_slice(arm),
        }
    }
    match &args[..] {
        [only] if only.ty() == expr.ty() => Some(only.clone()),
        _ => (args.len() < expr.args().len()).then(|| expr.with_args(args)),
    }
}
