//! A value in VARIANT's binary encoding, as `jsonb`. Its scalars read as those of a struct would.

use parquet_variant::Variant;
use veer_expr::format::to_json;
use veer_expr::temporal::Timestamp;
use veer_expr::{Json, Numeric, SqlType, Value};

use crate::types::text::without_nul;

/// `ty` is not `json`, the only type whose values may make no document.
pub fn scalar(value: &Value, ty: &SqlType) -> Json {
    to_json(value, ty).expect("a scalar is a document")
}

pub fn member<'m, 'v>(variant: Variant<'m, 'v>, key: &str) -> Option<Variant<'m, 'v>> {
    let Variant::Object(members) = variant else { return None };
    if key.contains(char::REPLACEMENT_CHARACTER) {
        return members.iter().filter(|(own, _)| without_nul(own) == key).last().map(|(_, value)| value);
    }
    members.get(key)
}

/// Of one that has been validated, which bounds its depth.
pub fn document(variant: Variant) -> Json {
    let number = |units: i128, scale: u8| Json::Number(Numeric::new(units, scale.into()));
    match variant {
        Variant::Null => Json::Null,
        Variant::BooleanTrue => Json::Bool(true),
        Variant::BooleanFalse => Json::Bool(false),
        Variant::Int8(value) => number(value.into(), 0),
        Variant::Int16(value) => number(value.into(), 0),
        Variant::Int32(value) => number(value.into(), 0),
        Variant::Int64(value) => number(value.into(), 0),
        Variant::Decimal4(value) => number(value.integer().into(), value.scale()),
        Variant::Decimal8(value) => number(value.integer().into(), value.scale()),
        Variant::Decimal16(value) => number(value.integer(), value.scale()),
        Variant::Float(value) => scalar(&Value::Float(value.into()), &SqlType::Float4),
        Variant::Double(value) => scalar(&Value::Float(value), &SqlType::Float8),
        Variant::String(text) => Json::String(without_nul(text).into_owned()),
        Variant::ShortString(text) => Json::String(without_nul(text.as_str()).into_owned()),
        Variant::Binary(bytes) => scalar(&Value::Bytes(bytes.into()), &SqlType::Bytea),
        Variant::Uuid(uuid) => Json::String(uuid.to_string()),
        Variant::Date(date) => {
            let midnight = Timestamp(date.and_time(Default::default()).and_utc().timestamp_micros());
            scalar(&Value::int(midnight.date().0), &SqlType::Date)
        }
        Variant::Time(time) => {
            let micros = time.signed_duration_since(Default::default()).num_microseconds().unwrap_or_default();
            scalar(&Value::int(micros), &SqlType::Time)
        }
        Variant::TimestampMicros(instant) | Variant::TimestampNanos(instant) => {
            scalar(&Value::int(instant.timestamp_micros()), &SqlType::Timestamptz)
        }
        Variant::TimestampNtzMicros(local) | Variant::TimestampNtzNanos(local) => {
            scalar(&Value::int(local.and_utc().timestamp_micros()), &SqlType::Timestamp)
        }
        Variant::List(items) => Json::Array(items.iter().map(document).collect()),
        Variant::Object(members) => {
            Json::object(members.iter().map(|(key, value)| (without_nul(key).into_owned(), document(value))).collect())
        }
    }
}
