//! The functions that PostgreSQL lacks, and that users of DuckDB and Spark expect. DuckDB decides their answers.

mod aggregates;
mod dates;
mod json;
mod strftime;

use super::adapter::{rewrite, rowwise};
use super::{Kind, Param, Registry, call};
use crate::{Expr, SqlType};

pub fn register(functions: &mut Registry) {
    for name in ["ifnull", "nvl"] {
        let first_known =
            rewrite([Param::Element, Param::Element], Param::Element, |it| Ok(Expr::coalesce(it.args.clone())));
        functions.scalar(name, "The first value, or else the second.").overload(first_known);
    }
    for (name, kernel, description, whole) in [
        (
            "round",
            "round_float",
            "Rounds a float to so many decimal places, and halves away from zero.",
            nearest as fn(f64, f64) -> f64,
        ),
        ("trunc", "trunc_float", "Cuts a float after so many decimal places.", |scaled, _| scaled.trunc()),
    ] {
        let to_places = rowwise(move |value: f64, places: i32| to_places(value, places, whole));
        functions.define(kernel, Kind::Internal, description).overload(to_places.linear());
        let bind =
            rewrite([SqlType::Float8, SqlType::Int4], SqlType::Float8, move |it| call(kernel, it.args.clone(), it.env));
        functions.scalar(name, description).overload(bind);
    }
    aggregates::register(functions);
    dates::register(functions);
    json::register(functions);
    strftime::register(functions);
}

fn to_places(value: f64, places: i32, whole: fn(f64, f64) -> f64) -> f64 {
    let power = 10f64.powf(places.unsigned_abs().into());
    let result = if places < 0 {
        let scaled = value / power;
        whole(scaled, (-scaled).mul_add(power, value)) * power
    } else {
        let scaled = value * power;
        whole(scaled, value.mul_add(power, -scaled)) / power
    };
    match result.is_finite() {
        true => result,
        false if places < 0 && power.is_infinite() && value.is_finite() => 0.0,
        false => value,
    }
}

/// `excess` is what scaling rounded off. It tells a half from what lies just short of one.
fn nearest(scaled: f64, excess: f64) -> f64 {
    if scaled.fract().abs() == 0.5 && excess * scaled < 0.0 { scaled.trunc() } else { scaled.round() }
}
