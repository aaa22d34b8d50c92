//! The type that holds a column's values from every file, and the conversion to it.

use std::borrow::Cow;

use veer_expr::temporal::Date;
use veer_expr::{
    Array, ColumnStatistics, Data, MAX_DECIMAL_DIGITS, Numeric, Physical, Result, SqlType, Value, Vector,
    VectorBuilder, bail,
};

use veer_expr::format::to_json;

/// A number of up to so many digits prints the same after it has been a `double precision`.
const DOUBLE_DIGITS: u8 = 15;

/// Whether `double precision` keeps every value of an exact type that is no further from zero than `units`.
pub fn fits_double(units: i128, ty: &SqlType) -> bool {
    match digits(ty) {
        Some((_, 0)) => units.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS,
        _ => units.unsigned_abs() < 10_u128.pow(DOUBLE_DIGITS.into()),
    }
}

/// The type that holds all the values of both, unchanged.
pub fn common_type(a: &SqlType, b: &SqlType) -> Option<SqlType> {
    use SqlType::*;
    let one_way = |a: &SqlType, b: &SqlType| match (a, b) {
        _ if a == b => Some(b.clone()),
        (Unknown, _)
        | (Int2, Int4 | Int8 | Float4)
        | (Int4, Int8)
        | (SqlType::Date, Timestamp | Timestamptz)
        | (Timestamp, Timestamptz)
        | (Json, Text)
        | (Text | Json | Uuid, Bytea)
        | (Int2 | Int4 | Int8 | Decimal { .. } | Float4 | Float8, SqlType::Numeric)
        | (Array(_), Jsonb) => Some(b.clone()),
        (Int2 | Int4 | Decimal { precision: ..=DOUBLE_DIGITS, .. } | Float4, Float4 | Float8) => Some(Float8),
        (Int8 | Decimal { .. }, Float4 | Float8) => Some(SqlType::Numeric),
        (_, Decimal { .. }) => {
            let ((whole_a, scale_a), (whole_b, scale_b)) = (digits(a)?, digits(b)?);
            let scale = scale_a.max(scale_b);
            Some(Decimal { precision: (whole_a.max(whole_b) + scale).min(MAX_DECIMAL_DIGITS), scale })
        }
        (Array(a), Array(b)) => common_type(a, b).map(SqlType::array),
        _ => None,
    };
    one_way(a, b).or_else(|| one_way(b, a))
}

pub fn widens_to(from: &SqlType, to: &SqlType) -> bool {
    common_type(from, to).as_ref() == Some(to)
}

/// The digits before and after the point of an exact number.
fn digits(ty: &SqlType) -> Option<(u8, u8)> {
    match *ty {
        SqlType::Int2 => Some((5, 0)),
        SqlType::Int4 => Some((10, 0)),
        SqlType::Int8 => Some((19, 0)),
        SqlType::Decimal { precision, scale } => Some((precision - scale, scale)),
        _ => None,
    }
}

/// Converts to a type that [`common_type`] gave. Order is preserved, so this serves for bounds too.
pub fn widen(vector: Vector, from: &SqlType, to: &SqlType) -> Result<Vector> {
    let same_units = digits(from).map(|(_, scale)| scale) == digits(to).map(|(_, scale)| scale);
    match (&vector.data, to.physical()) {
        _ if from == to => Ok(vector),
        (Data::I32(values), Physical::I64 | Physical::I128) if same_units && *from != SqlType::Date => {
            Ok(Vector::new(values.iter().map(|&value| i64::from(value)).collect::<Vec<_>>(), vector.valid))
        }
        (Data::I32(_), Physical::I32) | (Data::F64(_), Physical::F64) | (Data::Bytes(_), Physical::Bytes) => Ok(vector),
        (Data::I64(_), Physical::I64 | Physical::I128) if same_units => Ok(vector),
        (_, physical) => {
            let mut widened = VectorBuilder::with_capacity(physical, vector.len());
            for row in 0..vector.len() {
                widened.push(&widen_value(vector.get(row), from, to)?);
            }
            Ok(widened.finish())
        }
    }
}

/// Those of a file's column, in the type that its table gives it.
pub fn widen_statistics<'a>(known: &'a ColumnStatistics, from: &SqlType, to: &SqlType) -> Cow<'a, ColumnStatistics> {
    if from == to {
        return Cow::Borrowed(known);
    } else if !widens_to(from, to) {
        // The cells of a text file are then read anew.
        return Cow::Owned(ColumnStatistics::default());
    }
    let widened = |bound: &Value| Some(widen(Vector::from_values(from.physical(), [bound]), from, to).ok()?.get(0));
    let range = known.range.as_ref().and_then(|(low, high)| widened(low).zip(widened(high)));
    Cow::Owned(ColumnStatistics { range, ..*known })
}

pub fn widen_value(value: Value, from: &SqlType, to: &SqlType) -> Result<Value> {
    let scale = digits(from).map_or(0, |(_, scale)| scale);
    Ok(match (value, to) {
        (Value::Int(units), SqlType::Numeric) => Value::Numeric(Numeric::new(units, scale.into())),
        // A whole number keeps all its digits, so that it equals the same `bigint`. Others keep those that they print with.
        (Value::Float(value), SqlType::Numeric) if value.fract() == 0.0 && value.abs() < u64::MAX as f64 => {
            Value::Numeric(Numeric::new(value as i128, 0))
        }
        (Value::Float(value), SqlType::Numeric) => Value::Numeric(Numeric::parse(&value.to_string())?),
        (Value::Int(units), SqlType::Float8) if !fits_double(units, from) => {
            bail!(DATA_CORRUPTED, "a value lies outside the bounds that its file gives")
        }
        (Value::Int(units), SqlType::Float4 | SqlType::Float8) if scale == 0 => Value::Float(units as f64),
        // Parsing rounds once, where a division would round twice.
        (Value::Int(units), SqlType::Float8) => Value::Float(format!("{units}e-{scale}").parse().unwrap_or(f64::NAN)),
        (Value::Int(units), SqlType::Decimal { precision, scale: wider }) => {
            let scaled = units.checked_mul(10_i128.pow((wider - scale).into()));
            match scaled.filter(|scaled| scaled.unsigned_abs() < 10_u128.pow((*precision).into())) {
                Some(scaled) => Value::Int(scaled),
                None => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "a value does not fit numeric({precision},{wider})"),
            }
        }
        (Value::Int(days), SqlType::Timestamp | SqlType::Timestamptz) if *from == SqlType::Date => {
            Value::int(Date(days as i32).midnight()?.0)
        }
        (Value::Array(array), SqlType::Array(to)) => {
            let from = from.element().unwrap_or(from);
            let elements = array.elements.iter().map(|value| widen_value(value.clone(), from, to));
            Array::list(elements.collect::<Result<_>>()?).into()
        }
        (array @ Value::Array(_), _) => Value::Json(to_json(&array, from)?.into()),
        (same, _) => same,
    })
}
