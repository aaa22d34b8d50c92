//! `sum(x / c)` as `sum(x) / c`, which adds plain integers, where no quotient is rounded.
//!
//! The sum has the largest scale of any quotient, and that is the scale of the one with the least dividend.

use super::adapter::{Call, Units, rowwise};
use super::{Kind, Registry};
use crate::{Environment, Expr, Numeric, Op, POWERS_OF_TEN, Result, SqlType, Value};

/// The significant digits that every quotient has.
const EXACT_DIGITS: u8 = 17;

pub fn register(functions: &mut Registry) {
    let divide =
        |sum: Numeric, least: Numeric, divisor: Numeric| sum.div_to_scale(&divisor, least.quotient_scale(&divisor));
    functions
        .define("quotient_of_sum", Kind::Internal, "Divides a sum, to the scale that its least dividend gives.")
        .overload(rowwise(divide).safe_when(|_| true));
}

/// The operands of a division of a decimal by a constant that never rounds, such as 2 or 100.
pub fn exact_quotient(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let (Op::Call(function), [dividend, divisor]) = (expr.op(), expr.args()) else { return None };
    let (SqlType::Decimal { precision, scale }, SqlType::Decimal { .. }) = (dividend.ty(), divisor.ty()) else {
        return None;
    };
    let units = divisor.as_literal()?.as_int().filter(|&units| units > 0)?;
    // Dividing by it is multiplying by this, and moving the point.
    let factor = POWERS_OF_TEN.iter().find(|&power| power % units == 0)? / units;
    let fits = factor <= POWERS_OF_TEN[usize::from(EXACT_DIGITS.checked_sub(*precision)?)];
    (&*function.name == "/" && fits && scale < precision).then_some((dividend, divisor))
}

/// The operands of an integer plus a constant, where a sum that overflows raises an error and never wraps.
pub fn integer_offset(expr: &Expr) -> Option<(&Expr, i128)> {
    let (Op::Call(function), [a, b]) = (expr.op(), expr.args()) else { return None };
    let is_exact = expr.ty().is_integer() && a.ty().is_integer() && b.ty().is_integer() && function.properties.monotone;
    match (is_exact.then_some(&*function.name)?, a.as_literal(), b.as_literal()) {
        ("+", None, Some(offset)) => Some((a, offset.as_int()?)),
        ("+", Some(offset), None) => Some((b, offset.as_int()?)),
        ("-", None, Some(offset)) => Some((a, -offset.as_int()?)),
        _ => None,
    }
}

/// A value whose least decides the scale. Zero is divided to the same scale as one.
pub fn dividend_size(dividend: Expr, env: &Environment) -> Result<Expr> {
    let ty = dividend.ty().clone();
    let one =
        Expr::literal(Value::Int(POWERS_OF_TEN[ty.decimal_shape().map_or(0, |(_, scale)| scale.into())]), ty.clone());
    let size = rowwise(|own: Units, one: Units| if own.0 == 0 { one } else { Units(own.0.abs()) });
    size.bind(Call { name: "dividend_size", args: vec![dividend, one], ty, env })
}
