//! The text and binary forms of values, as PostgreSQL reads and writes them.

mod binary;
mod bits;
mod column;
mod date_input;
mod interval;
mod json;
pub(crate) mod json_path;
mod json_skim;
mod leaf_json;
mod names;
mod nested;
mod network;
mod range;
mod scalar;
mod styles;
mod zone;

pub use binary::{parse_binary, write_binary};
pub(crate) use bits::{bits_value, low_bits};
pub use column::{ColumnWriter, Format};
pub(crate) use date_input::parse_offset;
pub use interval::{IntervalFields, parse_interval};
pub use json::{parse_json, validate as validate_json, write_json, write_json_string};
pub(crate) use json_skim::{documents, member, unparsed_documents};
pub use leaf_json::{key_text, to_json};
pub use names::{parse_reg, split_names};
pub(crate) use network::{abbreviated_network, network_text};
pub use scalar::{parse_bool, parse_bytea, parse_float, parse_integer, write_float8};
pub use styles::{DateStyle, FieldOrder, IntervalStyle, Styles, parse_styled_interval};
pub use zone::parse_zone;

use crate::temporal::{Date, Time, Timestamp, Timestamptz, Timetz, iso};
use crate::{Environment, Error, Network, Numeric, Result, Rounding, SqlType, Value, error, modifier, with_stack};

/// Reads a value of type `ty`, and holds it to the type's length, or precision and scale.
pub fn parse_text(text: &str, ty: &SqlType, env: &Environment) -> Result<Value> {
    Ok(match ty {
        SqlType::Bool => Value::Bool(parse_bool(text).ok_or_else(|| invalid(text, ty))?),
        SqlType::Int2 | SqlType::Int4 | SqlType::Int8 | SqlType::Oid => Value::int(parse_integer(text, ty)?),
        SqlType::Float4 | SqlType::Float8 => Value::Float(parse_float(text, ty)?),
        SqlType::Decimal { precision, scale } => {
            Value::Int(modifier::decimal_units(&Numeric::parse(text)?, *precision, *scale)?)
        }
        SqlType::Numeric => Numeric::parse(text)?.into(),
        SqlType::Unknown | SqlType::Text => Value::text(text),
        SqlType::Varchar(_) | SqlType::Bpchar(_) | SqlType::Name | SqlType::Char => {
            Value::text(&modifier::fit_string(text, ty, false)?)
        }
        SqlType::Void => Value::text(""),
        SqlType::Bytea => Value::Bytes(scalar::parse_bytea(text)?.into()),
        SqlType::Bit(_) | SqlType::Varbit(_) => {
            Value::Bytes(modifier::fit_bits(&bits::parse(text)?, ty, false)?.into())
        }
        SqlType::Inet | SqlType::Cidr => network::parse(text, ty)?.into(),
        SqlType::Range(subtype) => range::parse(text, *subtype, env)?.into(),
        SqlType::Date | SqlType::Time | SqlType::Timetz | SqlType::Timestamp | SqlType::Timestamptz => {
            Value::int(date_input::parse(text, ty, env)?)
        }
        SqlType::Interval => Value::Interval(parse_styled_interval(text, None, env)?),
        SqlType::Uuid => Value::Bytes(scalar::parse_uuid(text).ok_or_else(|| invalid(text, ty))?.into()),
        SqlType::Json => json::validate(text).map(|()| Value::text(text))?,
        SqlType::Jsonb => Value::Json(parse_json(text)?.into()),
        SqlType::JsonPath => Value::text(&json_path::Path::parse(text)?.to_string()),
        SqlType::Reg(kind) => Value::int(parse_reg(text, *kind, env)?),
        SqlType::Array(element) if **element == SqlType::Reg(crate::Reg::VectorItem) => {
            nested::parse_oidvector(text)?.into()
        }
        SqlType::Array(element) => nested::parse_array(text, element, env)?.into(),
        SqlType::Record(fields) => nested::parse_record(text, fields, env)?,
    })
}

/// Reads a value that is yet to be rounded. An interval's fields say what its numbers mean: `INTERVAL '1' DAY`.
pub fn parse_for_rounding(text: &str, ty: &SqlType, rounding: Option<Rounding>, env: &Environment) -> Result<Value> {
    match rounding.and_then(Rounding::fields) {
        Some([first, last]) => {
            parse_styled_interval(text, Some(IntervalFields { first, last }), env).map(Value::Interval)
        }
        None => parse_text(text, ty, env),
    }
}

/// The text form. NULL has none, and gives the empty string.
pub fn to_text(value: &Value, ty: &SqlType, env: &Environment) -> String {
    let mut text = Vec::new();
    write_text(value, ty, env, &mut text);
    String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Appends the text form.
pub fn write_text(value: &Value, ty: &SqlType, env: &Environment, out: &mut Vec<u8>) {
    crate::interrupt::point();
    match value {
        Value::Null => {}
        Value::Bool(value) => out.push(if *value { b't' } else { b'f' }),
        Value::Int(value) => write_integer(*value, ty, env, out),
        Value::Float(value) => write_float(*value, ty, env, out),
        Value::Bytes(bytes) => write_bytes(bytes, ty, env, out),
        Value::Numeric(value) => value.write(out),
        Value::Interval(value) if env.styles.interval != IntervalStyle::Postgres && value.is_finite() => {
            out.extend_from_slice(styles::interval(*value, env.styles.interval).as_bytes())
        }
        Value::Interval(value) => interval::write(*value, out),
        Value::Json(json) => write_json(json, out),
        Value::Range(value) => range::write(value, ty.subtype().map_or(ty, |it| it.ty()), env, out),
        Value::Array(array) => with_stack(|| nested::write_array(array, ty.element().unwrap_or(ty), env, out)),
        Value::Record(values) => with_stack(|| nested::write_record(values, ty.fields(), env, out)),
    }
}

/// Any type that is stored as an integer.
#[inline]
fn write_integer(value: i128, ty: &SqlType, env: &Environment, out: &mut Vec<u8>) {
    match ty {
        SqlType::Decimal { scale, .. } => Numeric::new(value, (*scale).into()).write(out),
        SqlType::Date | SqlType::Timestamp | SqlType::Timestamptz
            if env.styles.date != DateStyle::Iso
                && let Some(text) = styles::date_time(value as i64, ty, env) =>
        {
            out.extend_from_slice(text.as_bytes())
        }
        SqlType::Date => iso::write_date(Date(value as i32), out),
        SqlType::Time => iso::write_time(Time(value as i64), out),
        SqlType::Timetz => {
            let time = Timetz(value as i64);
            iso::write_time(time.time(), out);
            iso::write_offset(time.offset(), out);
        }
        SqlType::Timestamp => iso::write_timestamp(Timestamp(value as i64), None, out),
        SqlType::Timestamptz => {
            let offset = env.time_zone.offset_at(Timestamptz(value as i64));
            iso::write_timestamp(Timestamp(value as i64), Some(offset), out);
        }
        SqlType::Reg(kind) => names::write_reg(value as u32, *kind, env, out),
        _ => out.extend_from_slice(itoa::Buffer::new().format(value as i64).as_bytes()),
    }
}

#[inline]
fn write_float(value: f64, ty: &SqlType, env: &Environment, out: &mut Vec<u8>) {
    match ty {
        SqlType::Float4 => scalar::write_float4(value as f32, env.extra_float_digits, out),
        _ => write_float8(value, env.extra_float_digits, out),
    }
}

#[inline]
fn write_bytes(bytes: &[u8], ty: &SqlType, env: &Environment, out: &mut Vec<u8>) {
    match ty {
        SqlType::Bytea if env.styles.escapes_bytea => styles::write_escaped_bytea(bytes, out),
        SqlType::Bytea => scalar::write_bytea(bytes, out),
        SqlType::Uuid => scalar::write_uuid(bytes, out),
        SqlType::Inet | SqlType::Cidr => out.extend_from_slice(network_text(Network::from_key(bytes), ty).as_bytes()),
        _ => out.extend_from_slice(bytes),
    }
}

/// Checks that bytes from outside are text: UTF-8 without a zero byte.
pub fn checked_text(bytes: &[u8]) -> Result<&str> {
    let bad = match std::str::from_utf8(bytes) {
        Ok(text) if !bytes.contains(&0) => return Ok(text),
        Ok(_) => 0,
        Err(error) => bytes[error.valid_up_to()],
    };
    Err(error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\": 0x{bad:02x}"))
}

fn invalid(text: &str, ty: &SqlType) -> Error {
    error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type {ty}: \"{text}\"")
}

/// C's `isspace`, which PostgreSQL's input functions use.
fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}
