use veer_expr::cast::{CastContext, cast};
use veer_expr::{Attribute, Environment, Expr, SqlType, aggregate, functions};

use crate::plan::{Aggregate, AggregateCall, Node, Plan};

rule!(
    DecomposeAverage,
    Node(decompose_average),
    "Computes `avg` of integers and decimals from a sum and a count, which other calls can share."
);

fn decompose_average(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(aggregate) = plan.node() else {
        return None;
    };
    let (averages, mut calls): (Vec<_>, Vec<_>) =
        aggregate.calls.iter().cloned().partition(|(_, call)| qualifies(call));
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

fn qualifies(call: &AggregateCall) -> bool {
    let exact = |arg: &Expr| arg.ty().is_integer() || matches!(arg.ty(), SqlType::Decimal { .. });
    &*call.function.name == "avg"
        && call.function.ty == SqlType::Numeric
        && call.args.iter().all(exact)
        && !call.expressions().any(Expr::is_volatile)
}

fn shared(calls: &mut Vec<(Attribute, AggregateCall)>, call: AggregateCall) -> Expr {
    let position = calls.iter().position(|(_, known)| *known == call).unwrap_or_else(|| {
        calls.push(call.named());
        calls.len() - 1
    });
    Expr::from(&calls[position].0)
}
