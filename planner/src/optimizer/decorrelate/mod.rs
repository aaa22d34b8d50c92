//! Removes correlations, so that no subquery runs once per row.
//!
//! Where a subquery only filters by the outer row, those conditions are pulled up into the join. Any other shape is
//! computed once for the set of outer values that it reads (Neumann and Kemper, "Unnesting Arbitrary Queries", 2015).
//!
//! `SELECT c.name, (SELECT count(*) FROM orders o WHERE o.customer = c.id) FROM customers c` arrives as:
//!
//! ```text
//! Join left
//!   Scan customers c
//!   Aggregate count(*)
//!     Filter o.customer = c.id        reads the left side
//!       Scan orders o
//! ```
//!
//! The equality is [pulled up](pull_up), and the column that it needs becomes a key of the aggregate. A customer
//! without orders then has no group, so gets the count of no rows:
//!
//! ```text
//! Project c.name, coalesce(count, 0)
//!   Join left on o.customer = c.id
//!     Scan customers c
//!     Aggregate by o.customer: count(*)
//!       Scan orders o
//! ```
//!
//! `o.day < c.since` could not pass the aggregate in that way. There the orders are joined with the distinct values of
//! `c.since`, which are the subquery's [domain], and grouped by those.

mod domain;
pub(super) mod first_matches;
mod pull_up;

use veer_expr::{Attribute, Expr, Value, with_stack};

use super::Rule;
use super::driver::Rewrite;
use super::rules::empty_value;
use crate::plan::{Aggregate, AggregateCall, Join, JoinKind, Node, Output, Plan};

pub(super) const RULE: Rule = Rule {
    name: "Decorrelate",
    description: "Turns correlated subqueries and LATERAL into ordinary joins.",
    required: true,
    rewrite: Rewrite::Whole(decorrelate),
};

/// Works from the root down, so that the right side of the join at hand depends on its left side alone.
fn decorrelate(plan: &Plan) -> Option<Plan> {
    match plan.node() {
        Node::Join(join) if !join.right.outer_references().is_empty() => {
            let unnested = unnest(join);
            Some(with_stack(|| decorrelate(&unnested)).unwrap_or(unnested))
        }
        _ => plan.map_inputs(decorrelate),
    }
}

/// Removes the join's dependence, or at least one node from its right side.
fn unnest(join: &Join) -> Plan {
    let Join { kind, left, right, condition } = join;
    let always_matches = *kind == JoinKind::Left && condition.as_bool() == Some(true) && right.is_single_row();
    if (*kind == JoinKind::Inner || always_matches)
        && let Some(lifted) = lift_root(left, right)
    {
        return lifted.filter(condition.clone());
    }
    match pull_up::pull_up(right, left.column_set()) {
        Some((right, terms)) => {
            left.join(kind.clone(), &right, Expr::and(terms.into_iter().chain([condition.clone()])))
        }
        None => domain::unnest(join),
    }
}

/// The inner join of `left` and `right`, with the root of `right` moved above it.
fn lift_root(left: &Plan, right: &Plan) -> Option<Plan> {
    let joined = |input: &Plan| left.join(JoinKind::Inner, input, Expr::boolean(true));
    match right.node() {
        Node::Filter { condition, input } => Some(joined(input).filter(condition.clone())),
        Node::Project { outputs, input } => {
            let added = outputs.iter().filter(|(column, _)| !input.column_set().contains(column));
            Some(joined(input).extend(added.cloned().collect()))
        }
        Node::ProjectSet(set) => Some(right.with_inputs([joined(&set.input)])),
        Node::Values { columns, rows } if rows.len() == 1 => {
            Some(left.extend(columns.iter().cloned().zip(rows[0].iter().cloned()).collect()))
        }
        Node::Aggregate(aggregate) if aggregate.is_global() => {
            let (keys, input, terms) = pull_up::as_group_keys(aggregate, left.column_set())?;
            (!keys.is_empty()).then(|| join_groups(left, &Aggregate { keys, input, ..aggregate.clone() }, terms))
        }
        _ => None,
    }
}

/// Gives each row of `left` the results of its group or, if it has none, those of no rows: a count of 0, say.
fn join_groups(left: &Plan, groups: &Aggregate, terms: Vec<Expr>) -> Plan {
    let mut calls = groups.calls.clone();
    let mut results: Vec<Output> = Vec::new();
    let rows = AggregateCall::new(veer_expr::aggregate::count(), Vec::new()).named();
    for (column, call) in &mut calls {
        let empty = empty_value(&call.function);
        if empty.as_literal() != Some(&Value::Null) {
            let result: Attribute = std::mem::replace(column, column.fresh());
            // A result that is never NULL tells by itself whether there is a group.
            let value = if call.function.properties.never_null {
                Expr::coalesce(vec![Expr::from(&*column), empty])
            } else {
                Expr::case([(Expr::from(&rows.0).null_test(), empty)], Expr::from(&*column))
            };
            results.push((result, value));
        }
    }
    let reads_rows = results.iter().any(|(_, value)| value.attributes().contains(&rows.0));
    calls.extend(reads_rows.then_some(rows));
    left.join(JoinKind::Left, &groups.input.aggregate(groups.keys.clone(), calls), Expr::and(terms)).extend(results)
}
