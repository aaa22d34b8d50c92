use veer_expr::{AttributeSet, Evaluator, Expr};

rule!(ConstantFolding, Expression(constant_folding), "Computes an expression of constants once, while planning.");

fn constant_folding(expr: &Expr, _: &AttributeSet) -> Option<Expr> {
    if !expr.is_constant() || expr.as_literal().is_some() {
        return None;
    }
    // One that fails stays, and raises only if a row reaches it: `CASE WHEN x > 0 THEN 1/0 END`.
    Some(Expr::literal(Evaluator::constant(expr).ok()?, expr.ty().clone()))
}
