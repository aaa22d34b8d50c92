//! The leaves of nested data, as `to_jsonb` gives them in UTC.

use std::sync::LazyLock;

use super::{parse_json, to_text, write_json};
use crate::{Environment, Json, Numeric, Result, SqlType, Value};

pub fn to_json(value: &Value, ty: &SqlType) -> Result<Json> {
    static UTC: LazyLock<Environment> = LazyLock::new(Environment::default);
    let text = || to_text(value, ty, &UTC);
    Ok(match (value, ty) {
        (Value::Null, _) => Json::Null,
        (Value::Bool(value), _) => Json::Bool(*value),
        (Value::Json(document), _) => Json::clone(document),
        (Value::Array(array), SqlType::Array(element)) => {
            Json::Array(array.elements.iter().map(|value| to_json(value, element)).collect::<Result<_>>()?)
        }
        (Value::Int(units), SqlType::Decimal { scale, .. }) => Json::Number(Numeric::new(*units, (*scale).into())),
        (Value::Int(value), ty) if ty.is_integer() => Json::Number(Numeric::new(*value, 0)),
        (Value::Numeric(value), _) if value.is_finite() => Json::Number(value.clone()),
        (Value::Float(value), _) if value.is_finite() => Json::Number(Numeric::parse(&text())?),
        (_, SqlType::Json) => parse_json(&text())?,
        (_, SqlType::Timestamp | SqlType::Timestamptz) => {
            Json::String(text().replacen(' ', "T", 1).replace("+00", "+00:00"))
        }
        _ => Json::String(text()),
    })
}

/// A map's key of any type, as an object's key.
pub fn key_text(key: Json) -> String {
    if let Json::String(text) = key {
        return text;
    }
    let mut text = Vec::new();
    write_json(&key, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}
