//! Values that a log writes as text.

use veer_expr::format::parse_text;
use veer_expr::temporal::MICROS_PER_DAY;
use veer_expr::{MAX_DECIMAL_DIGITS, Result, SqlType, Value};

use crate::types::text::{UTC, without_nul};

/// 1900-01-01. Before it, a file's values may be rebased from the Julian calendar, and a log's bounds are not.
const FIRST_TRUSTED_DAY: i128 = -25_567;

/// A timestamp without an offset is in UTC.
pub fn parse(text: &str, ty: &SqlType) -> Result<Value> {
    parse_text(&without_nul(text), ty, &UTC)
}

/// The type `decimal(10, 2)`.
pub fn decimal_type(name: &str) -> Option<SqlType> {
    let (precision, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
    let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
    ((1..=MAX_DECIMAL_DIGITS).contains(&precision) && scale <= precision)
        .then_some(SqlType::Decimal { precision, scale })
}

pub fn is_trusted_lower_bound(low: &Value, ty: &SqlType) -> bool {
    match ty {
        SqlType::Date => low.as_int() >= Some(FIRST_TRUSTED_DAY),
        SqlType::Timestamp | SqlType::Timestamptz => {
            low.as_int() >= Some(FIRST_TRUSTED_DAY * i128::from(MICROS_PER_DAY))
        }
        _ => !low.as_float().is_some_and(f64::is_nan),
    }
}
