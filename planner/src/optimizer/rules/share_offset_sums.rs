use veer_expr::aggregate::Statistic;
use veer_expr::cast::{CastContext, cast, coerce, number_literal};
use veer_expr::{Attribute, Environment, Expr, Result, SqlType, aggregate, functions};

use super::shared;
use crate::plan::{Aggregate, AggregateCall, Node, Plan};

rule!(
    ShareOffsetSums,
    Node(share_offset_sums),
    "Computes several sums of one integer plus a constant from its sum and its count."
);

fn share_offset_sums(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(aggregate) = plan.node() else {
        return None;
    };
    let alike = |call: &AggregateCall, other: &AggregateCall| {
        operands(call).zip(operands(other)).is_some_and(|((a, _), (b, _))| a == b && call.filter == other.filter)
    };
    let is_shared = |call: &AggregateCall| {
        operands(call).is_some() && aggregate.calls.iter().filter(|(_, other)| alike(call, other)).nth(1).is_some()
    };
    aggregate.calls.iter().find(|(_, call)| is_shared(call))?;
    let (sums, mut calls): (Vec<_>, Vec<_>) = aggregate.calls.iter().cloned().partition(|(_, call)| is_shared(call));
    let total =
        |(column, call): (Attribute, AggregateCall)| Some((column, total(&call, operands(&call)?, &mut calls).ok()?));
    let totals = sums.into_iter().map(total).collect::<Option<_>>()?;
    Some(Plan::new(Node::Aggregate(Aggregate { calls, ..aggregate.clone() })).extend(totals))
}

fn operands(call: &AggregateCall) -> Option<(&Expr, i128)> {
    let is_plain =
        call.function.computes(Statistic::Sum) && !call.distinct && !call.expressions().any(Expr::is_volatile);
    functions::integer_offset(call.args.first().filter(|_| is_plain)?)
}

/// In decimals, so that no step overflows where the result does not.
fn total(
    call: &AggregateCall,
    (base, offset): (&Expr, i128),
    calls: &mut Vec<(Attribute, AggregateCall)>,
) -> Result<Expr> {
    let env = Environment::default();
    let mut result_of = |function| {
        let part = AggregateCall { filter: call.filter.clone(), ..AggregateCall::new(function, vec![base.clone()]) };
        coerce(shared(calls, part), &SqlType::Numeric, CastContext::Implicit, &env)
    };
    let (sum, count) = (result_of(aggregate::sum(base.ty()))?, result_of(aggregate::count())?);
    let added = functions::call("*", vec![count, number_literal(&offset.into())], &env)?;
    cast(functions::call("+", vec![sum, added], &env)?, &call.function.ty, CastContext::Explicit, &env)
}
