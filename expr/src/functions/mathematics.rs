//! Roots, logarithms, powers, signs, scales, buckets and random numbers.

use rand::Rng;

use super::adapter::rowwise;
use super::arithmetic::checked_float;
use super::{Orders, Registry, ScaleRule};
use crate::{Array, Error, Numeric, Result, Value, bail};

pub fn register(functions: &mut Registry) {
    let float = |function: fn(f64) -> Result<f64>| rowwise(function);
    let exact = |function: fn(&Numeric) -> Result<Numeric>| rowwise(move |value: Numeric| function(&value));
    functions.scalar("sqrt", "Square root.").overload(float(sqrt)).overload(exact(Numeric::sqrt));
    functions.scalar("|/", "Square root.").overload(float(sqrt));
    for name in ["cbrt", "||/"] {
        functions.scalar(name, "Cube root.").overload(rowwise(f64::cbrt));
    }
    functions
        .scalar("exp", "e raised to a power.")
        .overload(float(|x| checked_float(x.exp(), x.is_infinite(), x.is_infinite())))
        .overload(exact(Numeric::exp));
    functions
        .scalar("ln", "Natural logarithm.")
        .overload(float(|x| Ok(positive(x)?.ln())))
        .overload(exact(Numeric::ln));
    for (name, description) in
        [("log10", "Logarithm to base 10."), ("log", "Logarithm to base 10, or to the base that comes first.")]
    {
        functions
            .scalar(name, description)
            .overload(float(|x| Ok(positive(x)?.log10())))
            .overload(exact(|x| x.log(&10.into())));
    }
    functions.more("log").overload(rowwise(|base: Numeric, value: Numeric| value.log(&base)));
    for name in ["power", "pow", "^"] {
        functions
            .scalar(name, "Raises to a power.")
            .overload(rowwise(power))
            .overload(rowwise(|base: Numeric, exponent: Numeric| base.power(&exponent)));
    }
    functions.scalar("erf", "The error function.").overload(rowwise(libm::erf));
    functions.scalar("erfc", "The complementary error function.").overload(rowwise(libm::erfc));
    functions.scalar("gamma", "The gamma function.").overload(float(|x| match libm::tgamma(x) {
        undefined if undefined.is_nan() && !x.is_nan() => Err(crate::cast::float_range_error("overflow")),
        result => checked_float(result, x.is_infinite(), false),
    }));
    functions
        .scalar("lgamma", "The logarithm of the gamma function's absolute value.")
        .overload(float(|x| checked_float(libm::lgamma(x), x.is_infinite(), true)));
    functions
        .scalar("sign", "-1, 0 or 1.")
        .scale(ScaleRule::Ignored)
        .overload(rowwise(|x: f64| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))))
        .overload(rowwise(|x: Numeric| if x.is_nan() { x } else { i128::from(x.signum()).into() }));
    let scale = |x: Numeric| x.is_finite().then(|| i32::from(x.scale()));
    functions.scalar("scale", "The number of decimal places.").overload(rowwise(scale));
    functions
        .scalar("min_scale", "The number of decimal places without the zeros at the end.")
        .overload(rowwise(move |x: Numeric| scale(x.trimmed())));
    functions
        .scalar("trim_scale", "Drops the zeros at the end of the fraction.")
        .overload(rowwise(|x: Numeric| x.trimmed()));
    functions
        .scalar(
            "width_bucket",
            "The bucket of a value: among equal ones between two bounds, or by an array of lower bounds.",
        )
        .scale(ScaleRule::Ignored)
        .orders(Orders::ByBothOfTwo)
        .overload(rowwise(float_bucket))
        .overload(rowwise(exact_bucket))
        .overload(rowwise(threshold_bucket));
    functions
        .scalar("random", "A random number from 0 up to, but not including, 1; or from one bound to another.")
        .overload(rowwise(rand::random::<f64>).volatile().gives_fraction())
        .overload(rowwise(|low: i32, high: i32| random_between(low.into(), high.into()).map(|it| it as i32)).volatile())
        .names(&["min", "max"])
        .overload(rowwise(|low: i64, high: i64| random_between(low.into(), high.into()).map(|it| it as i64)).volatile())
        .overload(rowwise(random_numeric).volatile());
    let normal = |mean: f64, deviation: f64| {
        let radius = (-2.0 * (1.0 - rand::random::<f64>()).ln()).sqrt();
        mean + deviation * radius * (std::f64::consts::TAU * rand::random::<f64>()).sin()
    };
    functions
        .scalar("random_normal", "A random number from a normal distribution.")
        .overload(rowwise(normal).volatile())
        .names(&["mean", "stddev"])
        .defaults(&["0", "1"]);
}

fn sqrt(x: f64) -> Result<f64> {
    if x < 0.0 {
        bail!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "cannot take square root of a negative number");
    }
    Ok(x.sqrt())
}

fn positive(x: f64) -> Result<f64> {
    if x <= 0.0 {
        bail!(
            INVALID_ARGUMENT_FOR_LOG,
            "cannot take logarithm of {}",
            if x == 0.0 { "zero" } else { "a negative number" }
        );
    }
    Ok(x)
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    if base == 0.0 && exponent < 0.0 {
        return Err(Numeric::zero_to_negative_power());
    }
    if base < 0.0 && exponent.floor() < exponent {
        return Err(Numeric::complex_power());
    }
    let unbounded = base.is_infinite() || exponent.is_infinite();
    checked_float(base.powf(exponent), unbounded, unbounded || base == 0.0)
}

/// `within` gives the bucket of a value between the bounds, counted from 0.
fn bucket<T: PartialOrd>(
    [value, first, last]: [&T; 3],
    count: i32,
    well_formed: bool,
    within: impl Fn() -> Result<i32>,
) -> Result<i32> {
    let problem = match () {
        _ if count <= 0 => "count must be greater than zero",
        _ if !well_formed => "the operand cannot be NaN, and the bounds must be finite",
        _ if first == last => "lower bound cannot equal upper bound",
        _ if if first < last { value < first } else { value > first } => return Ok(0),
        _ if if first < last { value >= last } else { value <= last } => {
            return count.checked_add(1).ok_or_else(|| Error::out_of_range("integer"));
        }
        _ => return Ok(within()?.min(count - 1) + 1),
    };
    bail!(INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, "{problem}")
}

fn float_bucket(value: f64, first: f64, last: f64, count: i32) -> Result<i32> {
    // Halving keeps the differences finite.
    let within = || Ok((f64::from(count) * ((value / 2.0 - first / 2.0) / (last / 2.0 - first / 2.0))) as i32);
    bucket([&value, &first, &last], count, !value.is_nan() && first.is_finite() && last.is_finite(), within)
}

fn exact_bucket(value: Numeric, first: Numeric, last: Numeric, count: i32) -> Result<i32> {
    let within =
        || Ok(value.sub(&first)?.mul(&i128::from(count).into())?.div_truncated(&last.sub(&first)?)?.to_f64() as i32);
    bucket([&value, &first, &last], count, !value.is_nan() && first.is_finite() && last.is_finite(), within)
}

fn threshold_bucket(value: Value, thresholds: &Array) -> Result<i32> {
    if thresholds.dimensions.len() > 1 {
        bail!(ARRAY_SUBSCRIPT_ERROR, "thresholds must be one-dimensional array");
    }
    if thresholds.elements.iter().any(Value::is_null) {
        bail!(NULL_VALUE_NOT_ALLOWED, "thresholds array must not contain NULLs");
    }
    Ok(thresholds.elements.partition_point(|threshold| *threshold <= value) as i32)
}

fn random_between(low: i128, high: i128) -> Result<i128> {
    if low > high {
        bail!(INVALID_PARAMETER_VALUE, "lower bound must be less than or equal to upper bound");
    }
    Ok(rand::rng().random_range(low..=high))
}

fn random_numeric(low: Numeric, high: Numeric) -> Result<Numeric> {
    let scale = low.scale().max(high.scale());
    match [low, high].map(|bound| bound.round(scale.into()).parts()) {
        [Some((low, _)), Some((high, _))] => Ok(Numeric::new(random_between(low, high)?, scale)),
        _ => bail!(INVALID_PARAMETER_VALUE, "the bounds must be finite, and have at most 38 digits"),
    }
}
