use veer_expr::aggregate::Statistic;
use veer_expr::cast::{CastContext, cast};
use veer_expr::{Attribute, Environment, Expr, MAX_DECIMAL_DIGITS, SqlType, aggregate, functions, with_stack};

use super::{definition, shared};
use crate::plan::{Aggregate, AggregateCall, Node, Plan};

rule!(
    DecomposeAverage,
    Node(decompose_average),
    "Computes `avg` of integers and decimals from a sum and a count, which other calls can share."
);

/// More rows than one server could add up in a day.
const MAX_ROWS: u64 = 999_999_999_999_999;

fn decompose_average(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(aggregate) = plan.node() else {
        return None;
    };
    let (averages, mut calls): (Vec<_>, Vec<_>) =
        aggregate.calls.iter().cloned().partition(|(_, call)| qualifies(call, &aggregate.input));
    if averages.is_empty() {
        return None;
    }
    let mut quotients = Vec::new();
    for (column, average) in averages {
        let sum = AggregateCall { function: aggregate::sum(average.args[0].ty()), ..average.clone() };
        let mut count = AggregateCall { function: aggregate::count(), ..average };
        if !count.distinct && crate::plan::is_non_null(&count.args[0], aggregate.input.non_null()) {
            count.args.clear();
        }
        // The division meets no zero, since the sum of no rows is NULL. So the session's mode is of no account.
        let environment = Environment::default();
        let operands = [sum, count]
            .map(|call| cast(shared(&mut calls, call), &SqlType::Numeric, CastContext::Implicit, &environment).ok());
        let quotient = functions::call("/", operands.into_iter().collect::<Option<_>>()?, &environment).ok()?;
        quotients.push((column, quotient));
    }
    Some(Plan::new(Node::Aggregate(Aggregate { calls, ..aggregate.clone() })).extend(quotients))
}

fn qualifies(call: &AggregateCall, input: &Plan) -> bool {
    let exact = |arg: &Expr| arg.ty().is_integer() || matches!(arg.ty(), SqlType::Decimal { .. });
    call.function.computes(Statistic::Mean)
        && call.function.ty == SqlType::Numeric
        && call.args.iter().all(|arg| exact(arg) && sum_digits(arg, input) <= MAX_DECIMAL_DIGITS.into())
        && !call.expressions().any(Expr::is_volatile)
}

/// A bound on the digits of a sum. One of more than 38 raises, although the average fits.
fn sum_digits(arg: &Expr, input: &Plan) -> u32 {
    let rows = input.max_rows().unwrap_or(MAX_ROWS).clamp(1, MAX_ROWS).ilog10() + 1;
    let declared = arg.ty().decimal_shape().map_or(MAX_DECIMAL_DIGITS, |(precision, _)| precision).into();
    let too_wide = declared + rows > MAX_DECIMAL_DIGITS.into();
    let proven = arg.as_attribute().filter(|_| too_wide).and_then(|column| column_digits(column, input));
    rows + proven.unwrap_or(declared)
}

/// Many writers declare 38 digits for every decimal, and so does a sum.
fn column_digits(column: &Attribute, plan: &Plan) -> Option<u32> {
    let below = |column, input| with_stack(|| column_digits(column, input));
    match plan.node() {
        Node::Scan(scan) => {
            let (position, _) = scan.columns.iter().find(|(_, known)| known == column)?;
            let (low, high) = scan.table.statistics(*position).range?;
            Some(low.as_int()?.unsigned_abs().max(high.as_int()?.unsigned_abs()).max(1).ilog10() + 1)
        }
        Node::Project { outputs, input } => below(definition(column, outputs)?.as_attribute()?, input),
        Node::Aggregate(aggregate) => {
            let (_, call) = aggregate.calls.iter().find(|(result, _)| result == column)?;
            call.function.computes(Statistic::Sum).then(|| with_stack(|| sum_digits(&call.args[0], &aggregate.input)))
        }
        Node::Filter { .. } | Node::Join(_) | Node::JoinHint(_) => {
            below(column, plan.inputs().into_iter().find(|input| input.column_set().contains(column))?)
        }
        _ => None,
    }
}
