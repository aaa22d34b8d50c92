//! A subquery that wants only the first few rows for each outer row becomes a join that stops at those.
//!
//! `LATERAL (SELECT price FROM quotes q WHERE q.stock = t.stock AND q.at <= t.at ORDER BY q.at DESC LIMIT 1)` is an
//! *as-of join*. Otherwise each trade would be paired with all earlier quotes, and then all but one dropped.

use veer_expr::aggregate::Statistic;
use veer_expr::{Comparison, Expr, SortOrder, with_stack};

use super::domain::without_order;
use super::pull_up::pull_up;
use crate::estimate::Estimator;
use crate::optimizer::Rule;
use crate::optimizer::driver::Rewrite;
use crate::optimizer::rules::is_movable;
use crate::plan::{FirstMatches, Join, JoinKind, Node, Plan, SortKey};

pub(in crate::optimizer) const RULE: Rule = Rule {
    name: "JoinFirstMatches",
    description: "Turns a correlated `ORDER BY … LIMIT`, `min` or `max` into a join that stops at each row's first matches.",
    required: false,
    rewrite: Rewrite::Whole(|plan| rewrite(plan, &mut Estimator::default())),
};

/// This join builds all of the right side. With fewer pairs for each of its rows, one that builds the left side, and
/// filters the right by its keys, does as well or better.
const LEAST_PAIRS_PER_ROW: f64 = 2.0;

fn rewrite(plan: &Plan, estimator: &mut Estimator) -> Option<Plan> {
    estimator.enter(plan);
    let below = plan.map_inputs(|input| rewrite(input, estimator));
    let Node::Join(Join { kind: kind @ (JoinKind::Inner | JoinKind::Left), left, right, condition }) =
        below.as_ref().unwrap_or(plan).node()
    else {
        return below;
    };
    // An outer join's own condition would be tested after the limit.
    let is_outer = *kind == JoinKind::Left;
    if right.outer_references().is_disjoint(left.column_set()) || is_outer && !condition.conjuncts().is_empty() {
        return below;
    }
    joined(left, right, is_outer && !right.is_single_row(), estimator).map(|it| it.filter(condition.clone())).or(below)
}

fn joined(left: &Plan, right: &Plan, is_outer: bool, estimator: &mut Estimator) -> Option<Plan> {
    match right.node() {
        Node::Project { outputs, input } if !is_outer => {
            let added = outputs.iter().filter(|(column, _)| !input.column_set().contains(column));
            Some(with_stack(|| joined(left, input, is_outer, estimator))?.extend(added.cloned().collect()))
        }
        Node::Filter { condition, input } if !is_outer => {
            Some(with_stack(|| joined(left, input, is_outer, estimator))?.filter(condition.clone()))
        }
        Node::Limit { count: count @ 1.., input } => {
            let (rows, order) = without_order(input)?;
            first_matches(left, &rows, FirstMatches { order, count: *count, is_outer }, estimator)
        }
        Node::Aggregate(aggregate) if aggregate.is_global() => {
            let [(result, call)] = &aggregate.calls[..] else { return None };
            let descending = match call.function.properties.statistic? {
                Statistic::Greatest => true,
                Statistic::Least => false,
                _ => return None,
            };
            let value = Some(&call.args[0]).filter(|it| it.ty() == result.ty() && it.ty().equal_means_identical())?;
            // Only then can the join search for it. Otherwise grouping is better.
            if !is_bounded(value, left, &aggregate.input) {
                return None;
            }
            let order = vec![SortKey { expr: value.clone(), order: SortOrder { descending, nulls_first: false } }];
            let rows = is_movable(&call.filter).then(|| aggregate.input.filter(call.filter.clone()))?;
            let pairs = first_matches(left, &rows, FirstMatches { order, count: 1, is_outer: true }, estimator)?;
            // Only a column is sure to be NULL where there is no match.
            value.as_attribute().map(|_| pairs.extend(vec![(result.clone(), value.clone())]))
        }
        _ => None,
    }
}

/// Whether `right` compares `value` with the outer row by an inequality.
fn is_bounded(value: &Expr, left: &Plan, right: &Plan) -> bool {
    let Some((_, terms)) = pull_up(right, left.column_set()) else { return false };
    let mut comparisons = terms.iter().filter_map(Expr::as_comparison);
    comparisons.any(|(a, how, b)| !matches!(how, Comparison::Eq | Comparison::Ne) && (a == value || b == value))
}

fn first_matches(left: &Plan, rows: &Plan, first: FirstMatches, estimator: &mut Estimator) -> Option<Plan> {
    let (right, terms) = pull_up(rows, left.column_set())?;
    let is_own = |key: &SortKey| is_movable(&key.expr) && key.expr.reads_only(right.column_set());
    if !first.order.iter().all(is_own) || right.is_volatile() {
        return None;
    }
    let join = Join { kind: JoinKind::First(first), left: left.clone(), right, condition: Expr::and(terms) };
    let equalities = join.condition.conjuncts().iter().filter(|term| join.as_equality(term).is_some());
    let pairs = left.join(JoinKind::Inner, &join.right, Expr::and(equalities.cloned()));
    (estimator.rows(&pairs) >= LEAST_PAIRS_PER_ROW * estimator.rows(&join.right)).then(|| Node::Join(join).into())
}
