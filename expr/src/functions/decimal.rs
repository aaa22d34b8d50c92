//! Arithmetic and rounding on `numeric`. Decimals stay plain integers wherever the result's scale is known.

use super::adapter::{Call, Units, rowwise};
use super::arithmetic::{add_i64, divisor_is_positive, multiply_i64, second_is_constant, subtract_i64};
use super::numeric_kernels::{add_numerics, divide_numerics, floor_numerics, multiply_numerics, subtract_numerics};
use super::scalar::Adapted;
use super::{Registry, ScaleRule};
use crate::cast::{CastContext, cast};
use crate::{
    Error, Expr, MAX_DECIMAL_DIGITS, NARROW_DECIMAL_DIGITS, Numeric, POWERS_OF_TEN, Result, SqlType, Value, error,
};

/// A product that may pass 38 digits stays a decimal only up to this scale, which leaves room for its whole part.
const MAX_CHECKED_SCALE: u8 = 12;

/// Generic, so that the operation is inlined into its loop.
fn exact(operation: impl Fn(&Numeric, &Numeric) -> Result<Numeric> + Send + Sync + 'static) -> Adapted {
    rowwise(move |a: Numeric, b: Numeric| operation(&a, &b)).null_when_lenient()
}

pub fn register(functions: &mut Registry) {
    let add = rowwise(|a: Units, b: Units| fits(a.0.checked_add(b.0))).shortcut(add_i64).monotone_when(|_| true);
    let subtract = rowwise(|a: Units, b: Units| fits(a.0.checked_sub(b.0)))
        .shortcut(subtract_i64)
        .monotone_when(second_is_constant);
    let multiply = rowwise(|a: Units, b: Units| fits(a.0.checked_mul(b.0))).shortcut(multiply_i64);
    let [add, subtract] = [add, subtract]
        .map(|form| form.null_when_lenient().safe_when(|call| sum_digits(call) <= Some(MAX_DECIMAL_DIGITS)));
    let multiply = multiply.null_when_lenient().safe_when(|call| product_digits(call) <= Some(MAX_DECIMAL_DIGITS));

    functions
        .more("+")
        .scale(ScaleRule::Widest)
        .overload(exact(Numeric::add).shortcut_with(add_numerics).special(move |call| decimal_sum(call, &add)));
    functions.more("-").scale(ScaleRule::Widest).overload(
        exact(Numeric::sub).shortcut_with(subtract_numerics).special(move |call| decimal_sum(call, &subtract)),
    );
    functions.more("*").scale(ScaleRule::Added).overload(
        exact(Numeric::mul).shortcut_with(multiply_numerics).special(move |call| decimal_product(call, &multiply)),
    );
    functions
        .more("/")
        .scale(ScaleRule::Significant)
        .overload(exact(Numeric::div).shortcut_with(divide_numerics).safe_when(divides_decimal_safely));
    functions.more("%").scale(ScaleRule::Significant).overload(exact(Numeric::rem).safe_when(divisor_is_positive));
    functions.more("mod").scale(ScaleRule::Significant).overload(exact(Numeric::rem).safe_when(divisor_is_positive));
    functions
        .scalar("div", "The whole part of a quotient.")
        .scale(ScaleRule::Ignored)
        .overload(exact(Numeric::div_truncated).safe_when(divides_decimal_safely));

    let unary = |exact: fn(&Numeric) -> Numeric, decimal: Adapted| {
        rowwise(move |a: Numeric| exact(&a)).special(move |call| {
            let ty = call.args[0].ty().clone();
            (ty != SqlType::Numeric).then(|| decimal.bind(Call { ty, args: call.args.clone(), ..*call }))
        })
    };
    functions.more("+").overload(unary(Numeric::clone, rowwise(|a: Units| a)));
    functions.more("-").overload(unary(Numeric::negated, rowwise(|a: Units| Units(-a.0))));
    for name in ["abs", "@"] {
        functions
            .more(name)
            .scale(ScaleRule::Widest)
            .overload(unary(Numeric::abs, rowwise(|a: Units| Units(a.0.abs()))));
    }

    functions
        .scalar("round", "Rounds to a number of decimal places. Halves go away from zero, but those of floats to even.")
        .scale(ScaleRule::Ignored)
        .overload(rowwise(f64::round_ties_even))
        .overload(rowwise(|a: Numeric| a.round(0)).special(round_decimal))
        .overload(rowwise(|a: Numeric, places: i32| a.round(places)).special(round_decimal));
    functions
        .scalar("trunc", "Rounds towards zero, to a number of decimal places.")
        .scale(ScaleRule::Ignored)
        .overload(rowwise(f64::trunc))
        .overload(rowwise(|a: Numeric| a.truncate(0)))
        .overload(rowwise(|a: Numeric, places: i32| a.truncate(places)));
    functions
        .scalar("floor", "Rounds down.")
        .scale(ScaleRule::Ignored)
        .overload(rowwise(f64::floor))
        .overload(rowwise(|a: Numeric| a.floor()).shortcut_with(floor_numerics).safe_when(is_decimal));
    for name in ["ceil", "ceiling"] {
        functions
            .scalar(name, "Rounds up.")
            .scale(ScaleRule::Ignored)
            .overload(rowwise(f64::ceil))
            .overload(rowwise(|a: Numeric| a.ceil()).safe_when(is_decimal));
    }
    functions
        .define("numeric_field", super::Kind::Internal, "The cast to a precision and scale that no decimal has.")
        .overload(rowwise(numeric_field).null_when_lenient());
}

pub fn numeric_field(value: Numeric, precision: i32, scale: i32) -> Result<Numeric> {
    let rounded = value.round(scale);
    let whole_digits = rounded.digits() as i32 - i32::from(rounded.scale());
    let fits = rounded.is_nan() || rounded.is_zero() || rounded.is_finite() && whole_digits <= precision - scale;
    if fits { Ok(rounded) } else { Err(crate::modifier::field_overflow(precision, scale)) }
}

#[inline]
fn fits(units: Option<i128>) -> Result<Units> {
    let limit = POWERS_OF_TEN[usize::from(MAX_DECIMAL_DIGITS)].unsigned_abs();
    units.filter(|units| units.unsigned_abs() < limit).map(Units).ok_or_else(too_many_digits)
}

fn too_many_digits() -> Error {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "numeric value out of range")
        .with_detail(format!("The result has more than {MAX_DECIMAL_DIGITS} digits."))
}

fn is_decimal(call: &Call) -> bool {
    call.args[0].ty().decimal_shape().is_some()
}

fn divides_decimal_safely(call: &Call) -> bool {
    is_decimal(call) && divisor_is_positive(call)
}

/// The precision and scale of both operands, if they are decimals.
fn shapes(call: &Call) -> Option<[(u8, u8); 2]> {
    Some([call.args[0].ty().decimal_shape()?, call.args[1].ty().decimal_shape()?])
}

fn sum_digits(call: &Call) -> Option<u8> {
    let [(a_precision, a_scale), (b_precision, b_scale)] = shapes(call)?;
    Some((a_precision - a_scale).max(b_precision - b_scale) + a_scale.max(b_scale) + 1)
}

fn product_digits(call: &Call) -> Option<u8> {
    shapes(call).map(|[(a_precision, _), (b_precision, _)]| a_precision + b_precision)
}

fn decimal_sum(call: &Call, form: &Adapted) -> Option<Result<Expr>> {
    let [(_, a_scale), (_, b_scale)] = shapes(call)?;
    let (digits, scale) = (sum_digits(call)?, a_scale.max(b_scale));
    // Bringing an operand to the common scale must not fail.
    if digits > MAX_DECIMAL_DIGITS + 1 || digits > MAX_DECIMAL_DIGITS && call.args.iter().all(Expr::is_constant) {
        return None;
    }
    let align = |arg: &Expr| match arg.ty().decimal_shape() {
        Some((precision, own)) if own != scale => cast(
            arg.clone(),
            &SqlType::Decimal { precision: precision + scale - own, scale },
            CastContext::Implicit,
            call.env,
        ),
        _ => Ok(arg.clone()),
    };
    let ty = SqlType::Decimal { precision: digits.min(MAX_DECIMAL_DIGITS), scale };
    Some(call.args.iter().map(align).collect::<Result<_>>().and_then(|args| form.bind(Call { args, ty, ..*call })))
}

fn decimal_product(call: &Call, form: &Adapted) -> Option<Result<Expr>> {
    let [(a_precision, a_scale), (b_precision, b_scale)] = shapes(call)?;
    let (digits, scale) = (product_digits(call)?, a_scale + b_scale);
    // Two wide operands may well fill their types.
    let both_wide = a_precision.min(b_precision) > NARROW_DECIMAL_DIGITS;
    if digits > MAX_DECIMAL_DIGITS
        && (both_wide || scale > MAX_CHECKED_SCALE || call.args.iter().all(Expr::is_constant))
    {
        return None;
    }
    let ty = SqlType::Decimal { precision: digits.min(MAX_DECIMAL_DIGITS), scale };
    Some(form.bind(Call { args: call.args.clone(), ty, ..*call }))
}

/// Rounding a decimal to a constant number of places gives a decimal.
fn round_decimal(call: &Call) -> Option<Result<Expr>> {
    let (precision, own) = call.args[0].ty().decimal_shape()?;
    let scale =
        u8::try_from(call.args.get(1).map_or(Some(0), |places| places.as_literal().and_then(Value::as_int))?).ok()?;
    let precision = (precision - own + 1).checked_add(scale).filter(|&digits| digits <= MAX_DECIMAL_DIGITS)?;
    Some(cast(call.args[0].clone(), &SqlType::Decimal { precision, scale }, CastContext::Explicit, call.env))
}
