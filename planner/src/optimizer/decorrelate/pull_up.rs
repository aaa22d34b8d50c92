//! The simple way to decorrelate: lift the conditions that read the outer row out of the subquery.

use veer_expr::{AttributeSet, Comparison, Expr, with_stack};

use crate::optimizer::rules::{is_movable, named};
use crate::plan::{Aggregate, Join, JoinKind, Node, Output, Plan, pass_through};

/// A plan that reads none of `outer`, and terms by which to filter it to get the rows of `plan`.
///
/// Whatever lay above a lifted term now sees more rows, so `None` if that could fail.
pub(super) fn pull_up(plan: &Plan, outer: &AttributeSet) -> Option<(Plan, Vec<Expr>)> {
    if plan.outer_references().is_disjoint(outer) {
        return Some((plan.clone(), Vec::new()));
    }
    let below = |input: &Plan| with_stack(|| pull_up(input, outer));
    let stays = |expr: &Expr| is_movable(expr) && !expr.reads_any(outer);
    let split = |condition: &Expr| -> (Vec<Expr>, Vec<Expr>) { condition.conjuncts().iter().cloned().partition(stays) };
    let expressions = plan.node().expressions();
    if expressions.iter().any(|expr| expr.is_volatile()) {
        return None;
    }
    let all_stay = expressions.into_iter().all(stays);
    match plan.node() {
        Node::Filter { condition, input } => {
            let ((input, terms), (kept, lifted)) = (below(input)?, split(condition));
            Some((input.filter(Expr::and(kept)), [terms, lifted].concat()))
        }
        Node::Join(Join { kind: JoinKind::Inner, left, right, condition }) => {
            let ((left, of_left), (right, of_right), (kept, lifted)) = (below(left)?, below(right)?, split(condition));
            Some((left.join(JoinKind::Inner, &right, Expr::and(kept)), [of_left, of_right, lifted].concat()))
        }
        Node::Join(Join { kind, left, right, .. })
            if all_stay && *kind != JoinKind::Full && right.outer_references().is_disjoint(outer) =>
        {
            let (left, terms) = below(left)?;
            Some((plan.with_inputs([left, right.clone()]), terms))
        }
        Node::Project { outputs, input } if all_stay => {
            let (input, terms) = below(input)?;
            let hidden = input.columns().iter().filter(|column| !plan.column_set().contains(column));
            Some((input.project(outputs.iter().cloned().chain(hidden.map(pass_through)).collect()), terms))
        }
        Node::Sort { .. } | Node::JoinHint(_) | Node::Repartition(_) if all_stay => {
            below(plan.inputs()[0]).map(|(input, terms)| (plan.with_inputs([input]), terms))
        }
        Node::Aggregate(aggregate) if !aggregate.keys.is_empty() && aggregate.grouping_sets.is_none() => {
            let (keys, input, terms) = as_group_keys(aggregate, outer)?;
            Some((input.aggregate(keys, aggregate.calls.clone()), terms))
        }
        _ => None,
    }
}

/// Lifts equalities over an aggregate by grouping on their inner sides: gives its new keys, input and terms.
pub(super) fn as_group_keys(aggregate: &Aggregate, outer: &AttributeSet) -> Option<(Vec<Output>, Plan, Vec<Expr>)> {
    let of_calls = aggregate.calls.iter().flat_map(|(_, call)| call.expressions());
    if !aggregate.keys.iter().map(|(_, expr)| expr).chain(of_calls).all(|e| is_movable(e) && !e.reads_any(outer)) {
        return None;
    }
    let (input, terms) = with_stack(|| pull_up(&aggregate.input, outer))?;
    let mut keys = aggregate.keys.clone();
    let mut lifted = Vec::new();
    for term in terms {
        if term.reads_only(outer) && is_movable(&term) {
            lifted.push(term);
            continue;
        }
        let (a, comparison @ (Comparison::Eq | Comparison::NotDistinct), b) = term.as_comparison()? else {
            return None;
        };
        let (inner, value) = if a.reads_only(outer) { (b, a) } else { (a, b) };
        if inner.reads_any(outer) || !value.reads_only(outer) || !is_movable(&term) {
            return None;
        }
        let key = keys.iter().find(|(_, expr)| expr == inner).cloned().unwrap_or_else(|| {
            keys.push(named(inner));
            keys[keys.len() - 1].clone()
        });
        lifted.push(value.clone().compare(comparison, Expr::from(&key.0)));
    }
    Some((keys, input, lifted))
}
