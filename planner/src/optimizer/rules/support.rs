//! Questions and small rewrites that several rules share.

use veer_expr::aggregate::{self, AggregateFunction, Combine};
use veer_expr::{Attribute, Expr, Physical, Value};

use crate::plan::{Aggregate, AggregateCall, Node, Output, Plan};

/// Whether it may be evaluated for rows that it would not have seen, or more than once.
pub fn is_movable(expr: &Expr) -> bool {
    !expr.can_fail() && !expr.is_volatile()
}

/// `expr` in terms of what `outputs` are computed from.
pub fn inline(expr: &Expr, outputs: &[Output]) -> Expr {
    expr.substitute(|column| definition(column, outputs).cloned())
}

pub fn definition<'a>(column: &Attribute, outputs: &'a [Output]) -> Option<&'a Expr> {
    outputs.iter().find(|(output, _)| output == column).map(|(_, expr)| expr)
}

/// `expr` with each column of `from` replaced by the one at its position in `to`.
pub fn renamed(expr: &Expr, from: &[Attribute], to: &[Attribute]) -> Expr {
    expr.substitute(|column| Some(Expr::from(&to[from.iter().position(|known| known == column)?])))
}

/// A column for the value of `expr`: the one that it is, or else a new one.
pub fn named(expr: &Expr) -> Output {
    let column = expr.as_attribute().cloned().unwrap_or_else(|| Attribute::new("key", expr.ty().clone()));
    (column, expr.clone())
}

/// Whether the expression has at most `budget` parts. Inlining stops there, or chains would grow exponentially.
pub fn is_within(expr: &Expr, mut budget: usize) -> bool {
    !expr.any(&mut |_| {
        budget = budget.saturating_sub(1);
        budget == 0
    })
}

/// What an aggregate gives for no rows.
pub fn empty_value(function: &AggregateFunction) -> Expr {
    let mut accumulator = (function.create)();
    accumulator.grow(1);
    Expr::literal(accumulator.finish().map_or(Value::Null, |results| results.get(0)), function.ty.clone())
}

/// Replaces the calls that see no rows by their constant results. The groups stay.
pub fn without_calls(aggregate: &Aggregate, sees_no_rows: impl Fn(&AggregateCall) -> bool) -> Option<Plan> {
    aggregate.calls.iter().find(|(_, call)| sees_no_rows(call))?;
    let (constant, calls): (Vec<_>, Vec<_>) = aggregate.calls.iter().cloned().partition(|(_, call)| sees_no_rows(call));
    let rest = match calls.is_empty() && aggregate.is_global() {
        true => Plan::one_row(),
        false => Node::Aggregate(Aggregate { calls, ..aggregate.clone() }).into(),
    };
    Some(rest.extend(constant.into_iter().map(|(column, call)| (column, empty_value(&call.function))).collect()))
}

/// Whether the result is the same however often each input row is repeated.
pub fn ignores_duplicates(aggregate: &Aggregate) -> bool {
    let blind = |call: &AggregateCall| call.distinct || call.function.properties.ignores_duplicates;
    let of_calls = aggregate.calls.iter().flat_map(|(_, call)| call.expressions());
    aggregate.calls.iter().all(|(_, call)| blind(call))
        && !aggregate.keys.iter().map(|(_, expr)| expr).chain(of_calls).any(Expr::is_volatile)
}

/// The aggregate that combines results of `call` over parts of a group into its result for the whole group.
/// For no parts it gives NULL.
pub fn combiner(call: &AggregateCall) -> Option<AggregateFunction> {
    let ty = &call.function.ty;
    match call.function.properties.combine {
        _ if call.distinct || !call.order.is_empty() => None,
        Combine::ByAdding if matches!(ty.physical(), Physical::I64 | Physical::I128 | Physical::F64) => {
            Some(aggregate::sum_as(ty.clone()))
        }
        Combine::ByItself => Some(call.function.clone()),
        _ => None,
    }
}

/// Splits `call`, whose result is `column`, into a call over parts, a call over those, and the result.
pub fn split_call(column: &Attribute, call: &AggregateCall) -> Option<SplitCall> {
    let partial = (column.fresh(), call.clone());
    let combined = (column.fresh(), AggregateCall::new(combiner(call)?, vec![Expr::from(&partial.0)]));
    let (result, empty) = (Expr::from(&combined.0), empty_value(&call.function));
    let result = if empty.as_literal() == Some(&Value::Null) { result } else { Expr::coalesce(vec![result, empty]) };
    Some(SplitCall { partial, combined, result: (column.clone(), result) })
}

pub struct SplitCall {
    pub partial: (Attribute, AggregateCall),
    pub combined: (Attribute, AggregateCall),
    pub result: Output,
}

/// The result of `call`, which is added to `calls` unless it is there.
pub fn shared(calls: &mut Vec<(Attribute, AggregateCall)>, call: AggregateCall) -> Expr {
    let position = calls.iter().position(|(_, known)| *known == call).unwrap_or_else(|| {
        calls.push(call.named());
        calls.len() - 1
    });
    Expr::from(&calls[position].0)
}
