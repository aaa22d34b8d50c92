//! Bit operators, divisors, factorials and other bases.

use num_bigint::BigInt;
use num_integer::{gcd, lcm};

use super::Registry;
use super::adapter::rowwise;
use crate::{Error, Numeric, Result, bail};

/// The last factorial that a `numeric` holds.
const MAX_FACTORIAL: i64 = 32_177;

pub fn register(functions: &mut Registry) {
    for (name, description) in [
        ("&", "Bitwise AND."),
        ("|", "Bitwise OR."),
        ("#", "Bitwise exclusive OR."),
        ("~", "Bitwise NOT."),
        ("<<", "Shifts bits left."),
        (">>", "Shifts bits right."),
        ("gcd", "The greatest common divisor."),
        ("lcm", "The least common multiple."),
        ("to_bin", "The binary digits, in two's complement."),
        ("to_oct", "The octal digits, in two's complement."),
        ("to_hex", "The hexadecimal digits, in two's complement."),
    ] {
        functions.scalar(name, description);
    }
    macro_rules! bits {
        ($($int:ty, $shifted:ty;)*) => {$(
            functions.more("&").overload(rowwise(|a: $int, b: $int| a & b));
            functions.more("|").overload(rowwise(|a: $int, b: $int| a | b));
            functions.more("#").overload(rowwise(|a: $int, b: $int| a ^ b));
            functions.more("~").overload(rowwise(|a: $int| !a));
            functions.more("<<").overload(rowwise(|a: $int, by: i32| <$shifted>::from(a).wrapping_shl(by as u32) as $int));
            functions.more(">>").overload(rowwise(|a: $int, by: i32| <$shifted>::from(a).wrapping_shr(by as u32) as $int));
        )*};
    }
    bits!(i16, i32; i32, i32; i64, i64;);
    macro_rules! wide {
        ($($int:ty, $name:literal;)*) => {$(
            for (name, function) in [("gcd", gcd as fn(u128, u128) -> u128), ("lcm", lcm)] {
                functions.more(name).overload(rowwise(move |a: $int, b: $int| {
                    <$int>::try_from(function(a.unsigned_abs().into(), b.unsigned_abs().into())).map_err(|_| Error::out_of_range($name))
                }));
            }
            functions.more("to_bin").overload(rowwise(|a: $int| format!("{a:b}")));
            functions.more("to_oct").overload(rowwise(|a: $int| format!("{a:o}")));
            functions.more("to_hex").overload(rowwise(|a: $int| format!("{a:x}")));
        )*};
    }
    wide!(i32, "integer"; i64, "bigint";);
    functions.more("gcd").overload(rowwise(exact_gcd));
    functions.more("lcm").overload(rowwise(|a: Numeric, b: Numeric| match exact_gcd(a.clone(), b.clone())? {
        zero if zero.is_zero() => Ok(zero),
        divisor => Ok(a.div_truncated(&divisor)?.mul(&b)?.abs().round(divisor.scale().into())),
    }));
    functions.scalar("factorial", "The product of the integers from 1 to this one.").overload(rowwise(factorial));
}

fn exact_gcd(mut a: Numeric, mut b: Numeric) -> Result<Numeric> {
    if !a.is_finite() || !b.is_finite() {
        return Ok(Numeric::NAN);
    }
    let scale = a.scale().max(b.scale());
    while !b.is_zero() {
        crate::interrupt::point();
        (b, a) = (a.rem(&b)?, b);
    }
    Ok(a.abs().round(scale.into()))
}

fn factorial(count: i64) -> Result<Numeric> {
    match count {
        ..0 => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "factorial of a negative number is undefined"),
        0..=MAX_FACTORIAL => {
            Numeric::from_big((1..=count).inspect(|_| crate::interrupt::point()).product::<BigInt>(), 0)
        }
        _ => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format"),
    }
}
