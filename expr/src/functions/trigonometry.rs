//! Circular and hyperbolic functions. Those in degrees are exact at the angles where a reader expects it.

use std::f64::consts::PI;

use super::Registry;
use super::adapter::rowwise;
use super::arithmetic::checked_float;
use crate::{Result, bail};

const DEGREE: f64 = PI / 180.0;

type Function = fn(f64) -> f64;

pub fn register(functions: &mut Registry) {
    let mut partial = |in_domain: fn(f64) -> bool, members: &[(&'static str, &'static str, Function)]| {
        for &(name, description, function) in members {
            functions.scalar(name, description).overload(rowwise(move |x: f64| -> Result<f64> {
                if !x.is_nan() && !in_domain(x) {
                    bail!(NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range");
                }
                Ok(function(x))
            }));
        }
    };
    partial(
        f64::is_finite,
        &[
            ("sin", "Sine.", f64::sin),
            ("cos", "Cosine.", f64::cos),
            ("tan", "Tangent.", f64::tan),
            ("cot", "Cotangent.", |x| 1.0 / x.tan()),
            ("sind", "Sine of degrees.", |x| sine_and_cosine(x).0),
            ("cosd", "Cosine of degrees.", |x| sine_and_cosine(x).1),
            ("tand", "Tangent of degrees.", |x| sine_and_cosine(x).0 / sine_and_cosine(x).1 + 0.0),
            ("cotd", "Cotangent of degrees.", |x| sine_and_cosine(x).1 / sine_and_cosine(x).0 + 0.0),
        ],
    );
    partial(
        |x| x.abs() <= 1.0,
        &[
            ("asin", "Inverse sine.", f64::asin),
            ("acos", "Inverse cosine.", f64::acos),
            ("atanh", "Inverse hyperbolic tangent.", libm::atanh),
            ("asind", "Inverse sine, in degrees.", |x| inverse_sine(x.abs()).copysign(x)),
            ("acosd", "Inverse cosine, in degrees.", |x| {
                if x > 0.5 { x.acos() / 0.5f64.acos() * 60.0 } else { 90.0 - inverse_sine(x.abs()).copysign(x) }
            }),
        ],
    );
    partial(|x| x >= 1.0, &[("acosh", "Inverse hyperbolic cosine.", libm::acosh)]);
    for (name, description, function) in [
        ("atan", "Inverse tangent.", f64::atan as Function),
        ("atand", "Inverse tangent, in degrees.", |x| x.atan() / 1f64.atan() * 45.0),
        ("sinh", "Hyperbolic sine.", f64::sinh),
        ("cosh", "Hyperbolic cosine.", f64::cosh),
        ("tanh", "Hyperbolic tangent.", f64::tanh),
        ("asinh", "Inverse hyperbolic sine.", libm::asinh),
    ] {
        functions.scalar(name, description).overload(rowwise(function));
    }
    functions
        .scalar("radians", "Converts degrees to radians.")
        .overload(rowwise(|x: f64| checked_float(x * DEGREE, true, x == 0.0)));
    functions
        .scalar("degrees", "Converts radians to degrees.")
        .overload(rowwise(|x: f64| checked_float(x / DEGREE, x.is_infinite(), true)));
    functions.scalar("atan2", "The angle of the point (y, x).").overload(rowwise(f64::atan2));
    functions
        .scalar("atan2d", "The angle of the point (y, x), in degrees.")
        .overload(rowwise(|y: f64, x: f64| y.atan2(x) / 1f64.atan() * 45.0));
    functions.scalar("pi", "The number π.").overload(rowwise(|| PI));
}

fn sine_and_cosine(degrees: f64) -> (f64, f64) {
    let sine = |x: f64| (x * DEGREE).sin() / (30.0 * DEGREE).sin() / 2.0;
    let cosine = |x: f64| 1.0 - (1.0 - (x * DEGREE).cos()) / (1.0 - (60.0 * DEGREE).cos()) / 2.0;
    let turn = degrees.abs() % 360.0;
    let half = turn.min(360.0 - turn);
    let x = half.min(180.0 - half);
    let (sine, cosine) =
        (if x <= 30.0 { sine(x) } else { cosine(90.0 - x) }, if x <= 60.0 { cosine(x) } else { sine(90.0 - x) });
    (
        if degrees.is_sign_negative() != (turn > 180.0) { -sine } else { sine },
        if half > 90.0 { -cosine } else { cosine },
    )
}

/// For an argument from 0 to 1.
fn inverse_sine(x: f64) -> f64 {
    if x <= 0.5 { x.asin() / 0.5f64.asin() * 30.0 } else { 90.0 - x.acos() / 0.5f64.acos() * 60.0 }
}
