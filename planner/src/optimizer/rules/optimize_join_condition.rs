use veer_expr::{Comparison, Expr, Op};

use crate::plan::{Node, Plan};

rule!(
    OptimizeJoinCondition,
    Node(optimize_join_condition),
    "Turns `a = b OR (a IS NULL AND b IS NULL)` into `a IS NOT DISTINCT FROM b`, which can be a hash key."
);

/// Only the conjuncts of the condition qualify: with one NULL the first form is NULL and the second false.
fn optimize_join_condition(plan: &Plan) -> Option<Plan> {
    let Node::Join(join) = plan.node() else {
        return None;
    };
    let terms = join.condition.conjuncts();
    terms.iter().find_map(null_safe)?;
    let condition = Expr::and(terms.iter().map(|term| null_safe(term).unwrap_or_else(|| term.clone())));
    Some(join.left.join(join.kind.clone(), &join.right, condition))
}

fn null_safe(term: &Expr) -> Option<Expr> {
    let [first, second] = term.disjuncts() else {
        return None;
    };
    [(first, second), (second, first)].into_iter().find_map(|(equal, nulls)| {
        let (a, Comparison::Eq, b) = equal.as_comparison()? else {
            return None;
        };
        let tests = nulls.conjuncts();
        let both = tests.len() == 2
            && [a, b]
                .iter()
                .all(|&side| tests.contains(&uncast(side).null_test()) || tests.contains(&side.clone().null_test()));
        (both && uncast(a) != uncast(b) && !term.is_volatile())
            .then(|| a.clone().compare(Comparison::NotDistinct, b.clone()))
    })
}

/// The operand of a cast that is NULL just when its operand is, as where the two sides' types differ.
fn uncast(expr: &Expr) -> Expr {
    match expr.op() {
        Op::Cast(cast) if cast.properties.preserves_non_null && !cast.properties.can_fail => expr.args()[0].clone(),
        _ => expr.clone(),
    }
}
