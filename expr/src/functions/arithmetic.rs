//! The arithmetic operators on integers and floats.

use super::adapter::{Call, all_valid, rewrite, rowwise};
use super::{Param, Registry, call};
use crate::cast::float_range_error;
use crate::{Caught, Column, Data, Environment, Error, Expr, Function, Op, Result, Value, Vector};

pub fn register(functions: &mut Registry) {
    macro_rules! integer {
        ($int:ty, $name:literal) => {{
            fn fits(value: Option<$int>) -> Result<$int> {
                value.ok_or_else(|| Error::out_of_range($name))
            }
            let add = rowwise(|a: $int, b: $int| fits(a.checked_add(b))).lenient(rowwise(<$int>::wrapping_add));
            let subtract = rowwise(|a: $int, b: $int| fits(a.checked_sub(b))).lenient(rowwise(<$int>::wrapping_sub));
            let multiply = rowwise(|a: $int, b: $int| fits(a.checked_mul(b))).lenient(rowwise(<$int>::wrapping_mul));
            let divide = rowwise(|a: $int, b: $int| fits(a.checked_div(nonzero(b)?)))
                .lenient(rowwise(|a: $int, b: $int| (b != 0).then(|| a.wrapping_div(b))));
            let remainder = || rowwise(|a: $int, b: $int| Ok(a.wrapping_rem(nonzero(b)?))).null_when_lenient();
            let absolute = || rowwise(|a: $int| fits(a.checked_abs())).lenient(rowwise(<$int>::wrapping_abs));
            let [add, subtract, multiply] = match size_of::<$int>() {
                4 => [add.shortcut(add_i32), subtract.shortcut(subtract_i32), multiply.shortcut(multiply_i32)],
                8 => [add.shortcut(add_i64), subtract.shortcut(subtract_i64), multiply.shortcut(multiply_i64)],
                _ => [add, subtract, multiply],
            };
            functions.more("+").overload(add.monotone_when(|_| true)).overload(rowwise(|a: $int| a));
            functions
                .more("-")
                .overload(subtract.monotone_when(second_is_constant))
                .overload(rowwise(|a: $int| fits(a.checked_neg())).lenient(rowwise(<$int>::wrapping_neg)));
            functions.more("*").overload(multiply);
            functions.more("/").overload(divide.safe_when(divisor_is_positive).monotone_when(divisor_is_positive));
            functions.more("%").overload(remainder().safe_when(divisor_is_positive));
            functions.more("mod").overload(remainder().safe_when(divisor_is_positive));
            functions.more("abs").overload(absolute());
            functions.more("@").overload(absolute());
        }};
    }
    macro_rules! float {
        ($left:ty, $right:ty, $result:ty) => {{
            let checked = |operation: fn(f64, f64) -> Result<f64>| {
                rowwise(move |a: $left, b: $right| <$result>::narrow(operation(a.into(), b.into())?))
            };
            let mut forms = [
                checked(add_floats),
                checked(|a, b| add_floats(a, -b)),
                checked(multiply_floats),
                checked(divide_floats),
            ];
            if size_of::<$result>() == 8 {
                let [add, subtract, multiply, divide] = forms;
                forms = [
                    add.shortcut(add_f64),
                    subtract.shortcut(subtract_f64),
                    multiply.shortcut(multiply_f64),
                    divide.shortcut(divide_f64),
                ];
            }
            let [add, subtract, multiply, divide] = forms;
            let unchecked = |operation: fn(f64, f64) -> f64| {
                rowwise(move |a: $left, b: $right| operation(a.into(), b.into()) as $result)
            };
            functions.more("+").overload(add.lenient(unchecked(|a, b| a + b)));
            functions.more("-").overload(subtract.lenient(unchecked(|a, b| a - b)));
            functions.more("*").overload(multiply.lenient(unchecked(|a, b| a * b)));
            functions.more("/").overload(divide.null_when_lenient());
        }};
    }
    functions.scalar("+", "Addition.").overload(rowwise(|a: f32| a)).overload(rowwise(|a: f64| a));
    functions.scalar("-", "Subtraction, or negation.").overload(rowwise(|a: f32| -a)).overload(rowwise(|a: f64| -a));
    functions.scalar("*", "Multiplication.");
    functions.scalar("/", "Division. That of integers drops the fraction.");
    functions.scalar("%", "The remainder of a division, with the sign of the dividend.");
    functions.scalar("mod", "The remainder of a division, with the sign of the dividend.");
    functions.scalar("abs", "Absolute value.").overload(rowwise(f32::abs)).overload(rowwise(f64::abs));
    functions.scalar("@", "Absolute value.").overload(rowwise(f32::abs)).overload(rowwise(f64::abs));
    integer!(i16, "smallint");
    integer!(i32, "integer");
    integer!(i64, "bigint");
    float!(f32, f32, f32);
    float!(f32, f64, f64);
    float!(f64, f32, f64);
    float!(f64, f64, f64);

    for (name, operator, description) in [
        ("try_add", "+", "Addition that gives NULL on overflow."),
        ("try_subtract", "-", "Subtraction that gives NULL on overflow."),
        ("try_multiply", "*", "Multiplication that gives NULL on overflow."),
        ("try_divide", "/", "Division that gives NULL for a zero divisor, or on overflow."),
        ("try_mod", "%", "A remainder that is NULL for a zero divisor."),
    ] {
        let attempt = move |call: &Call| attempt(operator, call);
        functions.scalar(name, description).overload(rewrite([Param::Uncast, Param::Uncast], Param::Any, attempt));
    }
}

/// The operator as in ANSI mode, but with NULL in place of its errors.
fn attempt(operator: &str, attempted: &Call) -> Result<Expr> {
    let env = Environment { ansi_mode: true, ..attempted.env.clone() };
    let expr = call(operator, attempted.args.clone(), &env)?;
    let Op::Call(function) = expr.op() else { return Ok(expr) };
    let function = function.clone().null_on_error(expr.ty(), Caught::BadValues);
    let function = Function { name: attempted.name.into(), ..function };
    Ok(Expr::new(Op::Call(function), expr.args().to_vec(), expr.ty().clone()).folded())
}

pub fn second_is_constant(call: &Call) -> bool {
    call.args[1].is_constant()
}

pub fn divisor_is_positive(call: &Call) -> bool {
    call.literal(1).and_then(Value::as_int).is_some_and(|divisor| divisor > 0)
}

fn nonzero<T: Default + PartialEq>(divisor: T) -> Result<T> {
    if divisor == T::default() { Err(Error::division_by_zero()) } else { Ok(divisor) }
}

/// A float type. Computing a `float4` in 64 bits and rounding again gives the correctly rounded result.
trait Float: Sized {
    fn narrow(value: f64) -> Result<Self>;
}

impl Float for f64 {
    fn narrow(value: f64) -> Result<f64> {
        Ok(value)
    }
}

impl Float for f32 {
    fn narrow(value: f64) -> Result<f32> {
        checked_float((value as f32).into(), value.is_infinite(), value == 0.0).map(|value| value as f32)
    }
}

/// Refuses a result that is infinite or zero only for want of range.
#[inline]
pub fn checked_float(result: f64, may_be_infinite: bool, may_be_zero: bool) -> Result<f64> {
    match result {
        _ if result.is_infinite() && !may_be_infinite => Err(float_range_error("overflow")),
        0.0 if !may_be_zero => Err(float_range_error("underflow")),
        _ => Ok(result),
    }
}

fn add_floats(a: f64, b: f64) -> Result<f64> {
    checked_float(a + b, a.is_infinite() || b.is_infinite(), true)
}

fn multiply_floats(a: f64, b: f64) -> Result<f64> {
    checked_float(a * b, a.is_infinite() || b.is_infinite(), a == 0.0 || b == 0.0)
}

fn divide_floats(a: f64, b: f64) -> Result<f64> {
    if a.is_nan() {
        return Ok(a);
    }
    checked_float(a / nonzero(b)?, a.is_infinite(), a == 0.0 || b.is_infinite())
}

/// Applies `operation` to every pair of slots, those of NULLs too, in a loop that vectorizes. It gives a result and a
/// number that is negative if the result is in doubt; one doubt gives up the batch.
#[inline]
fn zip<T: Copy + Default, D>(a: &[T], b: &[T], rows: usize, operation: impl Fn(T, T) -> (T, D)) -> Option<Vec<T>>
where
    D: Copy + Default + PartialOrd + std::ops::BitOrAssign,
{
    let (mut results, mut doubts) = (vec![T::default(); rows], D::default());
    let mut step = |result: &mut T, a, b| {
        let (value, doubt) = operation(a, b);
        *result = value;
        doubts |= doubt;
    };
    match (a, b) {
        (&[a], &[b]) => results.iter_mut().for_each(|result| step(result, a, b)),
        (&[a], _) => results.iter_mut().zip(b).for_each(|(result, &b)| step(result, a, b)),
        (_, &[b]) => results.iter_mut().zip(a).for_each(|(result, &a)| step(result, a, b)),
        _ => results.iter_mut().zip(a).zip(b).for_each(|((result, &a), &b)| step(result, a, b)),
    }
    (doubts >= D::default()).then_some(results)
}

macro_rules! shortcuts {
    ($($name:ident, $variant:ident, |$a:ident, $b:ident| $result:ident = $value:expr, $doubt:expr;)*) => {$(
        pub fn $name(args: &[Column], rows: usize) -> Option<Column> {
            let (Data::$variant(a), Data::$variant(b)) = (&args[0].vector().data, &args[1].vector().data) else {
                return None;
            };
            let results = zip(a, b, rows, |$a, $b| {
                let $result = $value;
                ($result, $doubt)
            })?;
            Some(Vector::new(results, all_valid(args)).into())
        }
    )*};
}

shortcuts! {
    add_i32, I32, |a, b| sum = a.wrapping_add(b), (a ^ sum) & (b ^ sum);
    add_i64, I64, |a, b| sum = a.wrapping_add(b), (a ^ sum) & (b ^ sum);
    subtract_i32, I32, |a, b| difference = a.wrapping_sub(b), (a ^ b) & (a ^ difference);
    subtract_i64, I64, |a, b| difference = a.wrapping_sub(b), (a ^ b) & (a ^ difference);
    multiply_i32, I32, |a, b| product = a.wrapping_mul(b), -i32::from(a.overflowing_mul(b).1);
    multiply_i64, I64, |a, b| product = a.wrapping_mul(b), -i64::from(a.overflowing_mul(b).1);
    add_f64, F64, |a, b| sum = a + b, -i64::from(sum.is_infinite());
    subtract_f64, F64, |a, b| difference = a - b, -i64::from(difference.is_infinite());
    multiply_f64, F64, |a, b| product = a * b, -i64::from(product.is_infinite() | (product == 0.0) & (a != 0.0) & (b != 0.0));
    divide_f64, F64, |a, b| quotient = a / b, -i64::from(quotient.is_infinite() | (b == 0.0) | (quotient == 0.0) & (a != 0.0));
}
