use veer_expr::{Attribute, AttributeSet, Comparison, Expr, Op, with_stack};

use super::{definition, is_movable};
use crate::plan::{Join, JoinKind, Node, Plan};

rule!(
    InferFilters,
    Whole(infer_filters),
    "Adds the filters that follow from others: across a join's equalities, and from an OR for each of its tables."
);

/// Runs once, since its filters sink out of sight and would be inferred again.
fn infer_filters(plan: &Plan) -> Option<Plan> {
    let inferred = match plan.node() {
        Node::Join(join) if join.kind != JoinKind::Full => at_join(plan, join),
        Node::Filter { condition, input } => at_filter(plan, condition, input),
        _ => None,
    };
    inferred.as_ref().unwrap_or(plan).map_inputs(infer_filters).or(inferred)
}

fn at_join(plan: &Plan, join: &Join) -> Option<Plan> {
    let (mut for_left, mut for_right) = (Vec::new(), Vec::new());
    for (left, comparison, right) in join.equalities() {
        if let (Some(left), Comparison::Eq, Some(right)) = (left.as_attribute(), comparison, right.as_attribute())
            && left.ty() == right.ty()
        {
            let (of_left, of_right) = (constraints(&join.left, left), constraints(&join.right, right));
            for_right.extend(carried(&of_left, right, &of_right));
            for_left.extend(carried(&of_right, left, &of_left));
        }
    }
    for_left.extend(implied_by_ors(&join.condition, &join.left));
    for_right.extend(implied_by_ors(&join.condition, &join.right));
    if !matches!(join.kind, JoinKind::Inner | JoinKind::Semi) {
        for_left.clear();
    }
    (!for_left.is_empty() || !for_right.is_empty())
        .then(|| plan.with_inputs([join.left.filter(Expr::and(for_left)), join.right.filter(Expr::and(for_right))]))
}

/// An OR that could not sink further, as a whole, may still say something of a part of the input.
fn at_filter(plan: &Plan, condition: &Expr, input: &Plan) -> Option<Plan> {
    let implied = match input.node() {
        Node::Join(join) if join.kind == JoinKind::Inner => {
            [implied_by_ors(condition, &join.left), implied_by_ors(condition, &join.right)].concat()
        }
        Node::Join(join) => implied_by_ors(condition, &join.left),
        Node::Aggregate(aggregate) => {
            let keys = aggregate.keys.iter().map(|(column, _)| column.clone()).collect();
            condition.conjuncts().iter().filter_map(|term| implied_by_or(term, &keys)).collect()
        }
        _ => return None,
    };
    (!implied.is_empty()).then(|| plan.with_inputs([input.filter(Expr::and(implied))]))
}

fn implied_by_ors(condition: &Expr, side: &Plan) -> Vec<Expr> {
    condition.conjuncts().iter().filter_map(|term| implied_by_or(term, side.column_set())).collect()
}

/// `(a = 1 AND b = 2) OR (a = 3 AND b = 4)` implies `a = 1 OR a = 3`.
fn implied_by_or(term: &Expr, columns: &AttributeSet) -> Option<Expr> {
    if *term.op() != Op::Or || term.reads_only(columns) {
        return None;
    }
    let arms = term.args().iter().map(|arm| {
        let parts = arm.conjuncts().iter().filter(|part| is_movable(part) && part.reads_only(columns));
        Some(Expr::and(parts.cloned())).filter(|part| part.as_bool() != Some(true))
    });
    Some(Expr::or(arms.collect::<Option<Vec<_>>>()?))
}

/// The `constraints` of an equal column, restated for `column`, but for those that it has already.
fn carried(constraints: &[Expr], column: &Attribute, known: &[Expr]) -> Vec<Expr> {
    let restate = |term: &Expr| term.substitute(|_| Some(column.into()));
    let known: Vec<Expr> = known.iter().map(restate).collect();
    constraints.iter().map(restate).filter(|term| !known.contains(term)).collect()
}

/// Comparisons with constants that hold for `column` in every row of `plan` where it is not NULL.
fn constraints(plan: &Plan, column: &Attribute) -> Vec<Expr> {
    let through = |input: &Plan, expr: Option<&Expr>| {
        expr.and_then(Expr::as_attribute).map_or(Vec::new(), |source| with_stack(|| constraints(input, source)))
    };
    let same = Expr::from(column);
    match plan.node() {
        Node::Filter { condition, input } => {
            let own = condition.conjuncts().iter().filter(|term| match (term.op(), term.args()) {
                (Op::Compare(comparison), [operand, constant]) => {
                    *comparison != Comparison::NotDistinct && *operand == same && constant.as_literal().is_some()
                }
                (Op::InList(_), [operand]) => *operand == same,
                _ => false,
            });
            own.cloned().chain(through(input, Some(&same))).collect()
        }
        Node::Project { outputs, input } => through(input, definition(column, outputs)),
        Node::Aggregate(aggregate) => through(&aggregate.input, definition(column, &aggregate.keys)),
        Node::Join(_) | Node::Window(_) | Node::Sort { .. } | Node::Limit { .. } | Node::JoinHint(_) => {
            let inputs = plan.inputs();
            let source = inputs.iter().find(|input| input.column_set().contains(column));
            source.map_or(Vec::new(), |input| through(input, Some(&same)))
        }
        _ => Vec::new(),
    }
}
