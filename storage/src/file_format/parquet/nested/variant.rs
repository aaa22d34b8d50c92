//! A value in VARIANT's binary encoding, as `jsonb`. Its scalars read as those of a struct would.

use parquet_variant::Variant;
use veer_expr::temporal::Timestamp;
use veer_expr::{Json, Numeric, Result, SqlType, Value};

use crate::error::corrupt;
use crate::types::text::without_nul;
use veer_expr::format::to_json;

pub fn decode(metadata: &[u8], value: &[u8]) -> Result<Json> {
    document(Variant::try_new(metadata, value).map_err(corrupt)?)
}

/// Validation has bounded the depth.
fn document(variant: Variant) -> Result<Json> {
    let number = |units: i128, scale: u8| Ok(Json::Number(Numeric::new(units, scale.into())));
    let timestamp = |micros: i64, ty| to_json(&Value::int(micros), &ty);
    match variant {
        Variant::Null => Ok(Json::Null),
        Variant::BooleanTrue => Ok(Json::Bool(true)),
        Variant::BooleanFalse => Ok(Json::Bool(false)),
        Variant::Int8(value) => number(value.into(), 0),
        Variant::Int16(value) => number(value.into(), 0),
        Variant::Int32(value) => number(value.into(), 0),
        Variant::Int64(value) => number(value.into(), 0),
        Variant::Decimal4(value) => number(value.integer().into(), value.scale()),
        Variant::Decimal8(value) => number(value.integer().into(), value.scale()),
        Variant::Decimal16(value) => number(value.integer(), value.scale()),
        Variant::Float(value) => to_json(&Value::Float(value.into()), &SqlType::Float4),
        Variant::Double(value) => to_json(&Value::Float(value), &SqlType::Float8),
        Variant::String(text) => Ok(Json::String(without_nul(text).into_owned())),
        Variant::ShortString(text) => Ok(Json::String(without_nul(text.as_str()).into_owned())),
        Variant::Binary(bytes) => to_json(&Value::Bytes(bytes.into()), &SqlType::Bytea),
        Variant::Uuid(uuid) => Ok(Json::String(uuid.to_string())),
        Variant::Date(date) => {
            let midnight = Timestamp(date.and_time(Default::default()).and_utc().timestamp_micros());
            to_json(&Value::int(midnight.date().0), &SqlType::Date)
        }
        Variant::Time(time) => {
            let micros = time.signed_duration_since(Default::default()).num_microseconds().unwrap_or_default();
            to_json(&Value::int(micros), &SqlType::Time)
        }
        Variant::TimestampMicros(instant) | Variant::TimestampNanos(instant) => {
            timestamp(instant.timestamp_micros(), SqlType::Timestamptz)
        }
        Variant::TimestampNtzMicros(local) | Variant::TimestampNtzNanos(local) => {
            timestamp(local.and_utc().timestamp_micros(), SqlType::Timestamp)
        }
        Variant::List(items) => Ok(Json::Array(items.iter().map(document).collect::<Result<_>>()?)),
        Variant::Object(members) => {
            let members = members.iter().map(|(key, value)| Ok((without_nul(key).into_owned(), document(value)?)));
            Ok(Json::object(members.collect::<Result<_>>()?))
        }
    }
}
