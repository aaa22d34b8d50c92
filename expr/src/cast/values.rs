//! Every cast, for one value.

use crate::SqlType::{self, *};
use crate::modifier::{decimal_units, fit_bits, fit_string};
use crate::temporal::{self, MICROS_PER_DAY};
use crate::{Environment, Error, Network, Result, Value, bail, error, format, with_stack};

/// The cast must exist.
pub fn convert(value: &Value, from: &SqlType, to: &SqlType, explicit: bool, env: &Environment) -> Result<Value> {
    let nested = |value, from, to| with_stack(|| convert(value, from, to, explicit, env));
    Ok(match (value, from, to) {
        _ if value.is_null() || from == to => value.clone(),
        (Value::Array(array), Array(from), Array(to)) => {
            let elements = array.elements.iter().map(|element| nested(element, from, to)).collect::<Result<_>>()?;
            crate::Array { elements, dimensions: array.dimensions.clone() }.into()
        }
        (Value::Record(values), Record(from), Record(to)) => {
            let types = from.iter().zip(to.iter());
            Value::Record(
                values
                    .iter()
                    .zip(types)
                    .map(|(value, (from, to))| nested(value, &from.ty, &to.ty))
                    .collect::<Result<_>>()?,
            )
        }
        (Value::Bool(value), _, Int4) => Value::int(*value),
        (Value::Bool(value), _, Name) => Value::text(if *value { "t" } else { "f" }),
        (Value::Bool(value), ..) => from_text(if *value { "true" } else { "false" }, to, explicit, env)?,
        (_, Char, Int4) => Value::int(crate::modifier::char_byte(value.as_text().unwrap_or_default()) as i8),
        (Value::Bytes(bytes), Bytea, Int2 | Int4 | Int8) => {
            if bytes.len() > to.catalog_length() as usize {
                return Err(Error::out_of_range(to));
            }
            Value::Int(wrap(bytes.iter().fold(0, |sum, &byte| sum << 8 | i128::from(byte)), to))
        }
        (Value::Bytes(bits), Bit(_) | Varbit(_), Bit(_) | Varbit(_)) => {
            Value::Bytes(fit_bits(bits, to, explicit)?.into())
        }
        (Value::Bytes(bits), Bit(_), Int4 | Int8) => {
            if bits.len() > 8 * to.catalog_length() as usize {
                return Err(Error::out_of_range(to));
            }
            Value::Int(wrap(format::bits_value(bits), to))
        }
        (Value::Int(value), _, Bit(length)) => {
            Value::Bytes(format::low_bits(*value, length.unwrap_or(1) as usize).collect())
        }
        (_, Cidr, Inet) => value.clone(),
        (Value::Bytes(key), Inet, Cidr) => Network::from_key(key).without_host().into(),
        // Unlike its text form, this cast always shows the prefix.
        (Value::Bytes(key), Inet, Text | Varchar(_) | Bpchar(_)) => {
            from_text(&format::network_text(Network::from_key(key), &Cidr), to, explicit, env)?
        }
        (Value::Int(value), Timetz, Time) => Value::int(temporal::Timetz(*value as i64).time().0),
        (Value::Int(value), Time | Timestamptz, Timetz) => with_offset(*value as i64, from, env)?,
        _ if to.is_string() || from.is_string() || matches!(from, Unknown | Json) || *to == Json => {
            let text = format::to_text(value, from, env);
            let padded = matches!(from, Bpchar(_)) && matches!(to, Text | Varchar(_) | Name | Char);
            from_text(if padded { text.trim_end_matches(' ') } else { &text }, to, explicit, env)?
        }
        (Value::Int(value), Date | Time | Timestamp | Timestamptz, _) => {
            from_time(*value as i64, from, to, explicit, env)?
        }
        (Value::Int(units), Decimal { scale, .. }, _) => {
            from_numeric(&crate::Numeric::new(*units, (*scale).into()), to)?
        }
        (Value::Int(value), ..) => from_integer(*value, from, to)?,
        (Value::Float(value), ..) => from_float(*value, from, to)?,
        (Value::Numeric(value), ..) => from_numeric(value, to)?,
        (Value::Interval(interval), ..) if interval.is_finite() => {
            Value::int(interval.micros.rem_euclid(MICROS_PER_DAY))
        }
        (Value::Interval(_), ..) => bail!(DATETIME_FIELD_OVERFLOW, "cannot convert infinite interval to time"),
        (Value::Json(json), ..) => match (&**json, to) {
            (crate::Json::Null, _) => Value::Null,
            (crate::Json::Bool(value), Bool) => Value::Bool(*value),
            (crate::Json::Number(value), _) if *to != Bool => from_numeric(value, to)?,
            (other, _) => bail!(INVALID_PARAMETER_VALUE, "cannot cast jsonb {} to type {to}", other.kind()),
        },
        _ => return Err(Error::internal(format!("no cast from {from} to {to}"))),
    })
}

pub fn from_text(text: &str, to: &SqlType, explicit: bool, env: &Environment) -> Result<Value> {
    match to {
        _ if to.is_string() => Ok(Value::text(&fit_string(text, to, explicit)?)),
        _ if to.length().is_some() => {
            convert(&format::parse_text(text, &to.unmodified(), env)?, &to.unmodified(), to, explicit, env)
        }
        Array(element) if element.is_string() || element.is_bit_string() => {
            convert(&format::parse_text(text, &to.unmodified(), env)?, &to.unmodified(), to, explicit, env)
        }
        _ => format::parse_text(text, to, env),
    }
}

/// Keeps the bits that an integer type has room for.
pub fn wrap(value: i128, to: &SqlType) -> i128 {
    match to {
        Int2 => (value as i16).into(),
        Int4 => (value as i32).into(),
        Oid | Reg(_) => (value as u32).into(),
        _ => (value as i64).into(),
    }
}

fn checked_integer(value: Option<i128>, to: &SqlType) -> Result<Value> {
    value.filter(|&value| wrap(value, to) == value).map(Value::Int).ok_or_else(|| Error::out_of_range(to))
}

fn from_integer(value: i128, from: &SqlType, to: &SqlType) -> Result<Value> {
    Ok(match (from, to) {
        (_, Bool) => Value::Bool(value != 0),
        (_, Char) => {
            Value::text(&crate::modifier::char_text(i8::try_from(value).map_err(|_| Error::out_of_range(to))? as u8))
        }
        (_, Bytea) => Value::Bytes(value.to_be_bytes()[16 - from.catalog_length() as usize..].into()),
        (Int2 | Int4, Oid | Reg(_)) | (Oid | Reg(_), Int4) => Value::Int(wrap(value, to)),
        _ => from_numeric(&value.into(), to)?,
    })
}

fn from_numeric(value: &crate::Numeric, to: &SqlType) -> Result<Value> {
    Ok(match to {
        Numeric => value.clone().into(),
        Decimal { precision, scale } => Value::Int(decimal_units(value, *precision, *scale)?),
        Float8 if value.parts().is_some_and(|(_, scale)| scale < 300) => Value::Float(value.to_f64()),
        Float4 | Float8 => format::parse_float(&value.to_string(), to).map(Value::Float)?,
        _ if value.is_nan() => bail!(FEATURE_NOT_SUPPORTED, "cannot convert NaN to {to}"),
        _ if !value.is_finite() => bail!(FEATURE_NOT_SUPPORTED, "cannot convert infinity to {to}"),
        _ => checked_integer(value.to_units(0), to)?,
    })
}

fn from_float(value: f64, from: &SqlType, to: &SqlType) -> Result<Value> {
    match to {
        Float8 => Ok(Value::Float(value)),
        Float4 => match value as f32 {
            narrow if narrow.is_infinite() && value.is_finite() => Err(float_range_error("overflow")),
            0.0 if value != 0.0 => Err(float_range_error("underflow")),
            narrow => Ok(Value::Float(narrow.into())),
        },
        Numeric | Decimal { .. } => {
            from_numeric(&crate::Numeric::from_float(value, if *from == Float4 { 6 } else { 15 }), to)
        }
        _ => checked_integer((!value.is_nan()).then(|| value.round_ties_even() as i128), to),
    }
}

pub fn float_range_error(direction: &str) -> Error {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: {direction}")
}

fn from_time(value: i64, from: &SqlType, to: &SqlType, explicit: bool, env: &Environment) -> Result<Value> {
    let local = match from {
        Time => return Ok(Value::Interval(crate::Interval::from_micros(value))),
        Date => temporal::Date(value as i32).midnight(),
        Timestamp => Ok(temporal::Timestamp(value)),
        _ => env.time_zone.local(temporal::Timestamptz(value)),
    };
    let converted = local.and_then(|local| match to {
        Date => Ok(Value::int(local.date().0)),
        Time => Ok(if local.is_finite() { Value::int(local.time().0) } else { Value::Null }),
        Timestamp => Ok(Value::int(local.0)),
        _ => Ok(Value::int(env.time_zone.instant(local)?.0)),
    });
    // A comparison doesn't fail on a date beyond the timestamps: it lies between the last one and infinity.
    let saturates = !explicit && *from != Timestamptz;
    converted.or_else(|error| if saturates { Ok(Value::int(value.signum() * (i64::MAX - 1))) } else { Err(error) })
}

/// To `timetz`. A time gets the offset that the session's zone has today.
fn with_offset(value: i64, from: &SqlType, env: &Environment) -> Result<Value> {
    let zone = &env.time_zone;
    let time = match from {
        Time => temporal::Timetz::on(zone.local(env.timed().now)?.date(), temporal::Time(value), zone)?,
        _ if !temporal::Timestamp(value).is_finite() => return Ok(Value::Null),
        _ => temporal::Timetz::of(temporal::Timestamptz(value), zone)?,
    };
    Ok(Value::int(time.0))
}
