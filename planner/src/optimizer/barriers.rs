//! Optimizes the views that are security barriers, each on its own, once the query around them is settled.
//!
//! With `mine` as `SELECT * FROM docs WHERE id IN (SELECT id FROM acl)`, the query
//! `SELECT id FROM mine WHERE id < 9 AND note::int = 1` becomes:
//!
//! ```text
//! Filter id < 9 AND note::int = 1
//!   Barrier mine [id, note]
//!     Join semi on docs.id = acl.id
//!       Filter docs.id < 9
//!         Scan docs [id, note]
//!       Filter acl.id < 9
//!         Scan acl [id]
//! ```
//!
//! The cast could print a hidden note in its error, so only `id < 9` passes. It passes as a copy, which keeps the plan
//! above the barrier the same whatever happens below.

use veer_expr::{Expr, Op, Physical, SetSize, with_stack};

use super::join_order::equated;
use super::rules::renamed;
use super::{BATCHES, Change, driver, rewrite};
use crate::plan::{Barrier, Branch, Join, Node, Plan, Secrecy};

/// Without these, a plan's joins and subqueries stay as they were written.
const RESHAPING_RULES: [&str; 5] =
    ["JoinFirstMatches", "ReorderJoins", "AggregateBeforeJoin", "MergeScalarAggregates", "DecomposeAverage"];

pub(super) fn optimize_barriers(plan: &Plan, disabled: &[String], trace: &mut dyn FnMut(Change)) -> Option<Plan> {
    let Some((barrier, condition)) = filtered_barrier(plan) else {
        return plan.map_inputs(|input| optimize_barriers(input, disabled, trace));
    };
    let passing = leakproof_terms(&condition);
    let optimized = match barrier.secrecy {
        Secrecy::Open => with_terms(barrier, passing, disabled, trace),
        _ => optimize_unseen(barrier, passing),
    };
    Some(Plan::new(Node::Barrier(optimized)).filter(condition))
}

fn filtered_barrier(plan: &Plan) -> Option<(&Barrier, Expr)> {
    let (condition, input) = match plan.node() {
        Node::Filter { condition, input } => (Some(condition), input),
        _ => (None, plan),
    };
    let Node::Barrier(barrier) = input.node() else {
        return None;
    };
    Some((barrier, condition.cloned().unwrap_or(Expr::boolean(true))))
}

/// The reader's choice of rules has no say here, since it decides which rows the view's own expressions see.
fn optimize_unseen(barrier: &Barrier, mut passing: Vec<Expr>) -> Barrier {
    if !barrier.definition.plan.contains(may_raise) {
        return with_terms(barrier, passing, &[], &mut drop);
    }
    let view = as_written(&definition(barrier, &[]));
    // Else `WHERE note = 'guess'` would tell by an error, or by none, whether a hidden row has that note.
    let is_sealed = can_fail_on_hidden_rows(&view, Rows::Shown);
    // `n = k` may stand for `a.note::int = b.k`, and a join key is computed before the other joins have dropped rows.
    if is_sealed || !passing.is_empty() && has_fallible_key(&as_written(&definition(barrier, &passing))) {
        passing.clear();
    }
    // For the same reason, such a key of the view's own stays above the joins that were written before it.
    let mut disabled = Vec::new();
    if has_fallible_key(&view) && !view.contains(is_cross_join) {
        disabled.push("ReorderJoins".to_owned());
    }
    Barrier { is_sealed, ..with_terms(barrier, passing, &disabled, &mut drop) }
}

fn with_terms(barrier: &Barrier, terms: Vec<Expr>, disabled: &[String], trace: &mut dyn FnMut(Change)) -> Barrier {
    let plan = with_stack(|| rewrite(&definition(barrier, &terms), disabled, trace));
    let definition = Branch { plan, columns: barrier.definition.columns.clone() };
    Barrier { definition, enforced: terms, ..barrier.clone() }
}

/// The view's columns that are read, in the rows that pass `terms`.
fn definition(barrier: &Barrier, terms: &[Expr]) -> Plan {
    let Branch { plan, columns } = &barrier.definition;
    plan.filter(renamed(&Expr::and(terms.to_vec()), &barrier.columns, columns)).select(columns)
}

fn as_written(plan: &Plan) -> Plan {
    driver::run(plan, BATCHES, &RESHAPING_RULES.map(str::to_owned), &mut drop)
}

fn leakproof_terms(condition: &Expr) -> Vec<Expr> {
    condition.conjuncts().iter().filter(|term| is_leakproof(term)).cloned().collect()
}

/// It is not enough that a function returns no error: `replace` can exhaust memory for just the values that its caller
/// picks, and a function that turns errors into NULLs lets some classes of them through.
fn is_leakproof(term: &Expr) -> bool {
    let can_leak = &mut |part: &Expr| match part.op() {
        Op::Cast(function) => !function.properties.preserves_non_null,
        Op::Call(function) if function.properties.monotone || function.properties.linear => false,
        Op::Call(_) => !has_fixed_size(part) || !part.args().iter().all(has_fixed_size),
        _ => false,
    };
    !term.can_fail() && !term.is_volatile() && !term.any(can_leak)
}

fn has_fixed_size(expr: &Expr) -> bool {
    !matches!(expr.ty().physical(), Physical::Bytes | Physical::Boxed)
}

fn may_raise(node: &Node) -> bool {
    matches!(node, Node::Barrier(_) | Node::ProjectSet(_)) || node_can_fail(node)
}

fn node_can_fail(node: &Node) -> bool {
    let has_failing_step = match node {
        Node::Scan(scan) => !scan.columns.iter().all(|(position, _)| scan.table.is_readable(*position)),
        Node::Aggregate(aggregate) => aggregate.calls.iter().any(|(_, call)| !call.function.properties.never_fails),
        Node::Window(window) => window.calls.iter().any(|(_, call)| call.function.can_fail()),
        _ => false,
    };
    has_failing_step || node.expressions().into_iter().any(Expr::can_fail)
}

/// What the view does with the rows that a node gives.
#[derive(Clone, Copy, PartialEq)]
enum Rows {
    Shown,
    MayBeHidden,
}

fn can_fail_on_hidden_rows(plan: &Plan, rows: Rows) -> bool {
    if let Some((inner, condition)) = filtered_barrier(plan) {
        let passing = leakproof_terms(&condition);
        let rows = if passing.len() == condition.conjuncts().len() { rows } else { Rows::MayBeHidden };
        return condition.can_fail()
            || with_stack(|| can_fail_on_hidden_rows(&as_written(&definition(inner, &passing)), rows));
    }
    let seen = match plan.node() {
        Node::Filter { .. } | Node::Join(_) | Node::Limit { .. } | Node::Offset { .. } => Rows::MayBeHidden,
        Node::Recursive(_) | Node::ProjectSet(_) => Rows::MayBeHidden,
        _ => rows,
    };
    let can_fail = match plan.node() {
        Node::With { definition, body, .. } => {
            return with_stack(|| {
                can_fail_on_hidden_rows(&definition.plan, Rows::MayBeHidden) || can_fail_on_hidden_rows(body, rows)
            });
        }
        Node::Join(join) => {
            let mut terms = plan.node().expressions().into_iter().flat_map(Expr::conjuncts);
            terms.any(|term| term.can_fail() && !only_checks_subquery(join, term))
        }
        Node::ProjectSet(set) if set.calls.iter().any(|call| call.function.size != SetSize::Elements) => true,
        node => node_can_fail(node),
    };
    can_fail && seen == Rows::MayBeHidden
        || plan.inputs().into_iter().any(|input| with_stack(|| can_fail_on_hidden_rows(input, seen)))
}

/// In `tenant = (SELECT …)`, what can fail is computed once, whatever the rows of the other side are.
fn only_checks_subquery(join: &Join, term: &Expr) -> bool {
    join.as_equality(term).is_some_and(|(left, _, right)| !left.can_fail() && right.can_fail())
        && join.right.is_single_row()
}

/// Whether some order of its joins has a key that can fail.
fn has_fallible_key(plan: &Plan) -> bool {
    let is_fallible_equality = |term: &Expr| term.can_fail() && equated(term).is_some();
    let mut found = false;
    plan.walk(&mut |plan| match plan.node() {
        Node::Join(join) => {
            let mut terms = join.condition.conjuncts().iter();
            found |= terms.any(|term| is_fallible_equality(term) && !only_checks_subquery(join, term));
        }
        Node::Filter { condition, input } if matches!(input.node(), Node::Join(_)) => {
            found |= condition.conjuncts().iter().any(is_fallible_equality);
        }
        _ => {}
    });
    found
}

fn is_cross_join(node: &Node) -> bool {
    matches!(node, Node::Join(join) if join.equalities().next().is_none() && !join.right.is_single_row())
}
