//! The methods that turn one item into another.

use super::datetime::{Datetime, SessionZone, unrecognized};
use super::item::Item;
use crate::format::json_path::DatetimeType;
use crate::format::{parse_bool, parse_float, parse_integer};
use crate::functions::decimal::numeric_field;
use crate::functions::json::Node;
use crate::{Error, Json, Numeric, Result, SqlType, bail, error};

const MAX_NUMERIC_PRECISION: i32 = 1000;

fn inapplicable(name: &str, item: &Item) -> Error {
    error!(NON_NUMERIC_SQL_JSON_ITEM, "jsonpath item method .{name}() cannot take this {}", item.kind())
}

/// One that takes no arguments.
pub fn plain(name: &str, item: &Item) -> Result<Json> {
    let result = match (name, item) {
        ("type", _) => Some(Json::String(item.kind().to_owned())),
        ("size", _) => {
            let size = if let Some(Json::Array(items)) = item.as_json() { items.len() } else { 1 };
            Some(Json::Number((size as i128).into()))
        }
        ("string", Item::Datetime(datetime)) => Some(Json::String(datetime.json_text())),
        (_, Item::Datetime(_)) => None,
        (_, Item::Json(json)) => converted(name, json),
    };
    result.ok_or_else(|| inapplicable(name, item))
}

fn converted(name: &str, item: &Json) -> Option<Json> {
    Some(match (name, item) {
        ("string", Json::String(_) | Json::Number(_) | Json::Bool(_)) => {
            Json::String(Node::Tree(item).to_text()?.into())
        }
        ("boolean", Json::Bool(truth)) => Json::Bool(*truth),
        ("boolean", Json::String(text)) if text.trim_ascii() == text => Json::Bool(parse_bool(text)?),
        ("boolean", Json::Number(value)) => Json::Bool(parse_integer(&value.to_string(), &SqlType::Int4).ok()? != 0),
        _ => Json::Number(number(name, item)?),
    })
}

fn number(name: &str, item: &Json) -> Option<Numeric> {
    let integer = |text: &str| {
        let ty = if name == "integer" { SqlType::Int4 } else { SqlType::Int8 };
        Some(Numeric::from(i128::from(parse_integer(text, &ty).ok()?)))
    };
    let value = match (name, item) {
        ("abs", Json::Number(value)) => value.abs(),
        ("floor", Json::Number(value)) => value.floor().ok()?,
        ("ceiling", Json::Number(value)) => value.ceil().ok()?,
        ("double", Json::Number(value)) => {
            parse_float(&value.to_string(), &SqlType::Float8).ok()?;
            value.clone()
        }
        ("double", Json::String(text)) => Numeric::from_f64(parse_float(text, &SqlType::Float8).ok()?),
        ("number", Json::Number(value)) => value.clone(),
        ("number", Json::String(text)) => Numeric::parse(text).ok()?,
        ("integer" | "bigint", Json::Number(value)) => integer(&value.round(0).to_string())?,
        ("integer" | "bigint", Json::String(text)) => integer(text)?,
        _ => return None,
    };
    value.is_finite().then_some(value)
}

fn small_integer(value: &Numeric) -> Option<i32> {
    i32::try_from(value.to_units(0)?).ok()
}

/// `modifiers` are a precision and a scale, if they are given.
pub fn decimal(item: &Item, modifiers: &[Numeric]) -> Result<Numeric> {
    let value = item.as_json().and_then(|json| number("number", json)).ok_or_else(|| inapplicable("decimal", item))?;
    let Some(precision) = modifiers.first() else { return Ok(value) };
    let scale = modifiers.get(1).map_or(Some(0), small_integer);
    let (Some(precision), Some(scale)) = (small_integer(precision), scale) else {
        bail!(NON_NUMERIC_SQL_JSON_ITEM, "precision or scale of .decimal() is out of range for type integer");
    };
    let scales = -MAX_NUMERIC_PRECISION..=MAX_NUMERIC_PRECISION;
    if !(1..=MAX_NUMERIC_PRECISION).contains(&precision) || !scales.contains(&scale) {
        bail!(INVALID_PARAMETER_VALUE, "precision or scale is out of range for type numeric");
    }
    numeric_field(value.clone(), precision, scale)
        .map_err(|_| error!(NON_NUMERIC_SQL_JSON_ITEM, "{value} does not fit .decimal({precision},{scale})"))
}

/// The string that a method for dates reads.
pub fn datetime_text<'a>(method: &str, item: &'a Item) -> Result<&'a str> {
    item.as_string().ok_or_else(|| {
        error!(INVALID_ARGUMENT_FOR_SQL_JSON_DATETIME_FUNCTION, "jsonpath item method .{method}() needs a string")
    })
}

pub fn datetime_as(
    ty: DatetimeType,
    item: &Item,
    precision: Option<&Numeric>,
    session: SessionZone,
) -> Result<Datetime> {
    let method = ty.method();
    let text = datetime_text(method, item)?;
    let Some(digits) = precision.map_or(Some(i32::MAX), small_integer) else {
        bail!(INVALID_ARGUMENT_FOR_SQL_JSON_DATETIME_FUNCTION, "precision of .{method}() is out of range");
    };
    let read = Datetime::read_iso(text, session.env).ok_or_else(|| unrecognized(method, text))?;
    let cast = read.cast(ty, session)?.ok_or_else(|| unrecognized(method, text))?;
    Ok(cast.rounded(digits))
}
