use veer_expr::Expr;

use crate::plan::{Join, JoinKind, Node, Plan, is_non_null};

rule!(
    RewriteMarkJoins,
    Node(rewrite_mark_joins),
    "Turns EXISTS, IN and their negations into semi and anti joins where only one outcome passes."
);

fn rewrite_mark_joins(plan: &Plan) -> Option<Plan> {
    match plan.node() {
        Node::Join(join) => two_valued(join),
        Node::Filter { condition: filter, input } => {
            let Node::Join(Join { kind: JoinKind::Mark { mark, test }, left, right, condition }) = input.node() else {
                return None;
            };
            let (marked, unmarked) = (Expr::from(mark), Expr::from(mark).negated());
            // NOT IN is no anti join if the test can be NULL: `1 NOT IN (SELECT NULL)` passes no row.
            let decides = |term: &&Expr| **term == marked || **term == unmarked && test.as_bool() == Some(true);
            let decisive = filter.conjuncts().iter().find(decides)?;
            let kind = if *decisive == marked { JoinKind::Semi } else { JoinKind::Anti };
            let rest = Expr::and(filter.conjuncts().iter().filter(|term| *term != decisive).cloned());
            let join = left.join(kind, right, Expr::and([condition.clone(), test.clone()]));
            Some(join.extend(vec![(mark.clone(), Expr::boolean(*decisive == marked))]).filter(rest))
        }
        _ => None,
    }
}

/// A test that is never NULL is just one more condition of a match.
fn two_valued(Join { kind, left, right, condition }: &Join) -> Option<Plan> {
    let JoinKind::Mark { mark, test } = kind else {
        return None;
    };
    if test.as_bool() == Some(true) || !is_non_null(test, &(left.non_null() | right.non_null())) {
        return None;
    }
    let kind = JoinKind::Mark { mark: mark.clone(), test: Expr::boolean(true) };
    Some(left.join(kind, right, Expr::and([condition.clone(), test.clone()])))
}
