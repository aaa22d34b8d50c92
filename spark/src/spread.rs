//! The exact variance and standard deviation, from a count and two sums that Spark can compute. Its own are floats.

use std::sync::Arc;

use veer_expr::cast::{CastContext, cast, coerce};
use veer_expr::{
    Attribute, Column, Comparison, Environment, Expr, Function, Numeric, Op, Physical, Properties, Result, SqlType,
    Value, Vector, aggregate, functions,
};
use veer_planner::Plan;
use veer_planner::plan::{Aggregate, AggregateCall, Node};

/// The squares of more digits might not add up within 38.
const MOST_DIGITS: u8 = 13;

/// The name of the last step of a standard deviation.
pub const ROOT: &str = "root_of_variance";

pub fn decompose(plan: &Plan) -> Plan {
    plan.rewrite_up(&mut decompose_node).unwrap_or_else(|| plan.clone())
}

fn decompose_node(plan: &Plan) -> Option<Plan> {
    let Node::Aggregate(aggregate) = plan.node() else { return None };
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for (column, call) in &aggregate.calls {
        match kind(call).and_then(|(is_sample, is_root)| from_sums(call, is_sample, is_root).ok()) {
            Some((sums, result)) => {
                calls.extend(sums);
                results.push((column.clone(), result));
            }
            None => calls.push((column.clone(), call.clone())),
        }
    }
    let sums = || Plan::new(Node::Aggregate(Aggregate { calls, ..aggregate.clone() }));
    (!results.is_empty()).then(|| sums().extend(results).select(plan.columns()))
}

/// Whether it is of a sample, and whether it is a standard deviation.
fn kind(call: &AggregateCall) -> Option<(bool, bool)> {
    let name = &*call.function.name;
    let is_spread = matches!(name, "variance" | "var_samp" | "var_pop" | "stddev" | "stddev_samp" | "stddev_pop");
    let is_narrow = call.args.first()?.ty().decimal_shape()?.0 <= MOST_DIGITS;
    (is_spread && is_narrow && !call.distinct && !call.expressions().any(Expr::is_volatile))
        .then(|| (!name.ends_with("pop"), name.starts_with("stddev")))
}

fn from_sums(call: &AggregateCall, is_sample: bool, is_root: bool) -> Result<([(Attribute, AggregateCall); 3], Expr)> {
    let env = &Environment::default();
    let apply = |operator: &str, a: &Expr, b: &Expr| functions::call(operator, vec![a.clone(), b.clone()], env);
    let numeric = |expr: Expr| cast(expr, &SqlType::Numeric, CastContext::Implicit, env);
    let value = coerce(call.args[0].clone(), &SqlType::Numeric, CastContext::Implicit, env)?;
    let square = apply("*", &value, &value)?;
    let sums =
        [(aggregate::count(), &value), (aggregate::sum(value.ty()), &value), (aggregate::sum(square.ty()), &square)];
    let sums = sums.map(|(function, arg)| AggregateCall { function, args: vec![arg.clone()], ..call.clone() }.named());
    let [count, sum, squares] = sums.each_ref().map(|(column, _)| Expr::from(column));

    let freedom = apply("-", &count, &Expr::int8(is_sample.into()))?;
    let (count, sum, squares) = (numeric(count)?, numeric(sum)?, numeric(squares)?);
    let scatter = apply("-", &apply("*", &squares, &count)?, &apply("*", &sum, &sum)?)?;
    let variance = apply("/", &scatter, &apply("*", &count, &numeric(freedom.clone())?)?)?;
    let zero = Expr::literal(Numeric::ZERO.into(), SqlType::Numeric);
    let arms = [
        (freedom.compare(Comparison::Le, Expr::int8(0)), Expr::null(SqlType::Numeric)),
        (scatter.compare(Comparison::Eq, zero.clone()), zero),
    ];
    let variance = Expr::case(arms, variance);
    Ok((sums, if is_root { root(variance) } else { variance }))
}

/// To the variance's own scale, unlike `sqrt`. Only Veer can compute it.
fn root(variance: Expr) -> Expr {
    let kernel = Arc::new(|args: &[Column], rows: usize| {
        let root = |row| match args[0].get(row) {
            Value::Numeric(variance) => variance.sqrt_to_scale(variance.scale()).into(),
            null => null,
        };
        Ok(Vector::from_values(Physical::Boxed, &(0..rows).map(root).collect::<Vec<_>>()).into())
    });
    let function =
        Function { name: ROOT.into(), properties: Properties { strict: true, ..Default::default() }, kernel };
    Expr::new(Op::Call(function), vec![variance], SqlType::Numeric)
}
