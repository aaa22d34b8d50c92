//! Arithmetic on integers, decimals and floats, with PostgreSQL's errors. Spark runs in its ANSI mode.

use veer_expr::{Expr, Op, SqlType};

use super::numeric;
use super::term::{Term, all, case, spark_type};
use crate::failure::Fault;

/// The nodes of a float operand that is copied rather than named.
const COPIED: usize = 48;

/// The arguments of `call` are numbers, and `args` are their translations.
pub fn function(name: &str, call: &Expr, args: Vec<Term>) -> Option<Term> {
    let name = match name {
        "@" => "abs",
        "mod" => "%",
        "ceiling" => "ceil",
        other => other,
    };
    match call.ty() {
        SqlType::Numeric => of_numerics(name, call.args(), args),
        SqlType::Float8 if call.args().iter().all(|arg| *arg.ty() == SqlType::Float8) => of_floats(name, args),
        SqlType::Float4 | SqlType::Float8 => None,
        ty => Some(of_exact(name, ty, args)?.cast(&spark_type(ty)?)),
    }
}

fn of_exact(name: &str, ty: &SqlType, args: Vec<Term>) -> Option<Term> {
    let (_, scale) = ty.decimal_shape()?;
    // Beside an integer, a decimal of 38 places would lose its last.
    let zero = || Term::from(0).cast(&format!("decimal({},{scale})", scale.max(1)));
    // Spark's own negation of a decimal keeps only 34 digits.
    let negated = |value: &Term| zero() - value;
    Some(match (name, &args[..]) {
        ("+" | "-" | "*", [a, b]) => a.op(name, b),
        ("+", [value]) => value.clone(),
        ("/", [a, b]) if ty.is_integer() => a.clone().cast("long").op("div", b.clone().cast("long")),
        ("%", [a, b]) if ty.is_integer() => a.op("%", b),
        ("-", [value]) if ty.is_integer() => value.to("negative"),
        ("abs", [value]) if ty.is_integer() => value.to("abs"),
        ("-", [value]) => negated(value),
        ("abs", [value]) => value.clone().bind(|value| case([(value.op("<", zero()), negated(value))], value.clone())),
        ("dividend_size", [value, one]) => value.clone().bind(|value| {
            case([(value.op("==", zero()), one.clone()), (value.op("<", zero()), negated(value))], value.clone())
        }),
        _ => return None,
    })
}

fn of_floats(name: &str, args: Vec<Term>) -> Option<Term> {
    Some(match (name, &args[..]) {
        ("+" | "-" | "*" | "/", [a, b]) => {
            a.clone().bind_above(COPIED, |a| b.clone().bind_above(COPIED, |b| checked_float(name, a, b)))
        }
        ("+", [value]) => value.clone(),
        ("-", [value]) => value.to("negative"),
        ("abs", [value]) => value.to("abs"),
        ("round", [value]) => value.to("rint"),
        _ => return None,
    })
}

/// Spark gives infinity or zero for a result that is out of range.
fn checked_float(operator: &str, a: &Term, b: &Term) -> Term {
    let is_infinite = |value: &Term| value.to("abs").op("==", f64::INFINITY);
    let is_zero = |value: &Term| value.op("==", 0.0);
    let result = a.op(operator, b);
    let overflows = all([is_infinite(&result), !is_infinite(a), !is_infinite(b)]);
    let mut arms = vec![(overflows, Term::raise(Fault::FloatOverflow))];
    if matches!(operator, "*" | "/") {
        let explains_zero = if operator == "*" { is_zero(b) } else { is_infinite(b) };
        arms.push((all([is_zero(&result), !is_zero(a), !explains_zero]), Term::raise(Fault::FloatUnderflow)));
    }
    if operator == "/" {
        arms.insert(0, (all([a.to("isnan"), b.to("isnotnull")]), a.clone()));
    }
    case(arms, result)
}

fn of_numerics(name: &str, exprs: &[Expr], args: Vec<Term>) -> Option<Term> {
    let mut operands = exprs.iter().zip(args).map(|(expr, arg)| match expr.ty().decimal_shape() {
        Some((_, scale)) => numeric::from_exact(arg, scale),
        None => arg,
    });
    // A quotient has some 20 digits, so the product of two would not fit.
    let may_be_quotient =
        |expr: &Expr| *expr.ty() == SqlType::Numeric && !matches!(expr.op(), Op::Cast(_) | Op::Literal(_));
    Some(match (name, operands.next()?, operands.next()) {
        ("+", a, Some(b)) => numeric::sum("try_add", a, b),
        ("-", a, Some(b)) => numeric::sum("try_subtract", a, b),
        ("*", a, Some(b)) if !exprs.iter().all(may_be_quotient) => numeric::product(a, b),
        ("/", a, Some(b)) => numeric::quotient(a, b),
        ("quotient_of_sum", sum, Some(least)) => numeric::quotient_of_sum(sum, least, operands.next()?),
        ("+", value, None) => value,
        ("-", value, None) => numeric::negated(value),
        ("abs", value, None) => numeric::absolute(value),
        ("round", value, None) => numeric::rounded(value, 0),
        ("round", value, Some(_)) => {
            numeric::rounded(value, exprs[1].as_literal()?.as_int().filter(|places| (0..=20).contains(places))? as i32)
        }
        _ => return None,
    })
}
