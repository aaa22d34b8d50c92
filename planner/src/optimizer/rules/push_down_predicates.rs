use veer_expr::{Attribute, Expr};

use super::{definition, inline, is_movable, is_within, renamed};
use crate::plan::{Aggregate, Join, JoinKind, Node, Output, Plan};

rule!(
    PushDownPredicates,
    Node(push_down_predicates),
    "Moves each condition as close to the scans as it can go without changing the result or adding an error."
);

const MAX_INLINED_PARTS: usize = 200;

fn push_down_predicates(plan: &Plan) -> Option<Plan> {
    match plan.node() {
        Node::Filter { condition, input } => below(condition, input),
        Node::Join(join) => out_of_condition(join),
        _ => None,
    }
}

fn below(condition: &Expr, plan: &Plan) -> Option<Plan> {
    // Where all of the condition moves and sees the same rows, even a term that can fail may go.
    let whole = !condition.is_volatile();
    match plan.node() {
        Node::Filter { condition: inner, input } if whole && !inner.is_volatile() => {
            Some(input.filter(Expr::and([inner.clone(), condition.clone()])))
        }
        Node::Join(Join { kind: JoinKind::Inner, left, right, condition: inner }) if whole && !inner.is_volatile() => {
            Some(left.join(JoinKind::Inner, right, Expr::and([inner.clone(), condition.clone()])))
        }
        Node::Union { columns, branches } if whole => Some(plan.with_inputs(
            branches.iter().map(|branch| branch.plan.filter(renamed(condition, columns, &branch.columns))),
        )),
        Node::With { definition, body, .. } => {
            Some(plan.with_inputs([definition.plan.clone(), body.filter(condition.clone())]))
        }
        Node::Sort { .. } | Node::JoinHint(_) | Node::Repartition(_) if whole => {
            plan.map_inputs(|input| Some(input.filter(condition.clone())))
        }
        Node::Project { outputs, .. } => {
            let whole = whole && condition.conjuncts().iter().all(|term| can_inline(term, outputs));
            // Inlining can make a term fallible, and it must still run before those that it guarded.
            let mut terms = condition.conjuncts().to_vec();
            terms.sort_by_key(Expr::can_fail);
            sink(&terms, plan, |term| {
                (whole || is_movable(term) && can_inline(term, outputs)).then(|| inline(term, outputs))
            })
        }
        Node::Aggregate(aggregate) => sink(condition.conjuncts(), plan, |term| below_aggregate(term, aggregate)),
        Node::Window(window) => sink(condition.conjuncts(), plan, |term| {
            let constant_in_partition = |column: &Attribute| {
                !plan.column_set().contains(column)
                    || column.ty().equal_means_identical() && window.partition.contains(&column.into())
            };
            (is_movable(term) && term.attributes().iter().all(constant_in_partition)).then(|| term.clone())
        }),
        Node::Join(Join { kind: JoinKind::Full, .. }) => None,
        Node::Join(_) | Node::ProjectSet(_) => {
            let added = plan.column_set() - plan.inputs()[0].column_set();
            sink(condition.conjuncts(), plan, |term| {
                (is_movable(term) && !term.reads_any(&added)).then(|| term.clone())
            })
        }
        _ => None,
    }
}

/// A term doubles at each level of `SELECT x + x AS x`, so a large one passes only what reads a column at most once.
fn can_inline(term: &Expr, outputs: &[Output]) -> bool {
    let is_small = is_within(term, MAX_INLINED_PARTS);
    term.attributes().iter().filter_map(|column| definition(column, outputs)).all(|expr| {
        let mut reads = 0;
        let mut is_second_read = |part: &Expr| {
            reads += usize::from(part.as_attribute().is_some());
            reads > 1
        };
        !expr.is_volatile() && is_within(expr, MAX_INLINED_PARTS) && (is_small || !expr.any(&mut is_second_read))
    })
}

/// Filters the first input of `plan` by the terms that `translate` can express there, and its output by the rest.
fn sink(terms: &[Expr], plan: &Plan, translate: impl Fn(&Expr) -> Option<Expr>) -> Option<Plan> {
    let (mut moved, mut kept) = (Vec::new(), Vec::new());
    for term in terms {
        match translate(term) {
            Some(term) => moved.push(term),
            None => kept.push(term.clone()),
        }
    }
    (!moved.is_empty()).then(|| plan.with_inputs([plan.inputs()[0].filter(Expr::and(moved))]).filter(Expr::and(kept)))
}

fn below_aggregate(term: &Expr, aggregate: &Aggregate) -> Option<Expr> {
    let sets = aggregate.grouping_sets.as_ref().map_or(&[][..], |grouping| &grouping.sets);
    // An empty set of keys gives a row even when no input is left.
    if !is_movable(term) || aggregate.is_global() || sets.iter().any(Vec::is_empty) {
        return None;
    }
    let is_common_key = |column: &Attribute| {
        let position = aggregate.keys.iter().position(|(key, _)| key == column);
        // `x::text = '0'` tells apart the 0 and -0 that share a group.
        column.ty().equal_means_identical() && position.is_some_and(|key| sets.iter().all(|set| set.contains(&key)))
    };
    (term.attributes().iter().all(is_common_key) && can_inline(term, &aggregate.keys))
        .then(|| inline(term, &aggregate.keys))
}

/// A term of one side moves into that side, if that side's rows without a match are dropped anyway.
fn out_of_condition(join: &Join) -> Option<Plan> {
    let Join { kind, left, right, condition } = join;
    let terms = condition.conjuncts();
    let (mut to_left, mut to_right, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for term in terms {
        let moves = *kind != JoinKind::Full && is_movable(term);
        if moves && matches!(kind, JoinKind::Inner | JoinKind::Semi) && !term.reads_any(right.column_set()) {
            to_left.push(term.clone());
        } else if moves && !term.reads_any(left.column_set()) {
            to_right.push(term.clone());
        } else {
            kept.push(term.clone());
        }
    }
    (kept.len() < terms.len()).then(|| {
        left.filter(Expr::and(to_left)).join(kind.clone(), &right.filter(Expr::and(to_right)), Expr::and(kept))
    })
}
