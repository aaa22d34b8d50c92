//! The step from a stored value to the one that its writer meant, where the two differ.

use num_bigint::BigInt;
use veer_expr::format::{checked_text, parse_text};
use veer_expr::temporal::{Date, MICROS_PER_DAY, out_of_range};
use veer_expr::{Data, Interval, Numeric, Result, SqlType, Value, Vector, VectorBuilder};

use super::julian::{FIRST_COMMON_INSTANT, FIRST_GREGORIAN_DAY, WriterZone, rebase_day};
use super::period::Period;
use crate::types::text::UTC;

#[derive(Clone, Debug)]
pub enum Conversion {
    /// A count of units of so many nanoseconds, as an interval, a date, a time or a timestamp.
    Ticks(i64),
    Months,
    Period(Period),
    NonZero,
    /// In a document, `-0` is `0`.
    PositiveZero,
    /// A big-endian integer that counts units of 10^-scale.
    Numeric {
        scale: u16,
    },
    /// A little-endian integer.
    Int128 {
        is_signed: bool,
    },
    JulianDate,
    JulianTimestamp(WriterZone),
    /// The text of a value whose type the table's format lacks.
    Printed,
}

impl Conversion {
    pub fn apply(&self, stored: Vector, ty: &SqlType) -> Result<Vector> {
        let is_unchanged = match (self, &stored.data) {
            (Conversion::PositiveZero, Data::F64(values)) => {
                return Ok(Vector::new(values.iter().map(|value| value + 0.0).collect::<Vec<_>>(), stored.valid));
            }
            (Conversion::JulianDate, Data::I32(days)) => days.iter().min() >= Some(&(FIRST_GREGORIAN_DAY as i32)),
            (Conversion::JulianTimestamp(_), Data::I64(micros)) => micros.iter().min() >= Some(&FIRST_COMMON_INSTANT),
            _ => false,
        };
        if is_unchanged {
            return Ok(stored);
        }
        let mut converted = VectorBuilder::with_capacity(ty.physical(), stored.len());
        for row in 0..stored.len() {
            match &stored.data {
                _ if !stored.is_valid(row) => converted.push_null(),
                Data::Bytes(strings) if matches!(self, Conversion::Printed) => {
                    converted.push(&parse_text(checked_text(strings.get(row))?, ty, &UTC)?)
                }
                Data::Bytes(strings) => converted.push(&Value::Numeric(self.number(strings.get(row))?)),
                _ => converted.push(&self.integer(stored.get(row).as_int().unwrap_or_default(), ty)?),
            }
        }
        Ok(converted.finish())
    }

    fn integer(&self, stored: i128, ty: &SqlType) -> Result<Value> {
        Ok(match self {
            Conversion::Ticks(nanos) => {
                let micros = i64::try_from((stored * i128::from(*nanos)).div_euclid(1000));
                let micros = micros.map_err(|_| out_of_range(ty.catalog_name()))?;
                match ty {
                    SqlType::Interval => Value::Interval(Interval { micros, ..Interval::default() }),
                    SqlType::Date => Value::int(Date::checked(micros.div_euclid(MICROS_PER_DAY))?.0),
                    _ => Value::int(micros),
                }
            }
            Conversion::Months => Value::Interval(Interval { months: stored as i32, ..Interval::default() }),
            Conversion::Period(period) => Value::int(period.start(stored)?.0),
            Conversion::NonZero => Value::Bool(stored != 0),
            Conversion::JulianDate if stored == i32::MIN.into() => Value::Int(stored),
            Conversion::JulianDate => Value::int(rebase_day(stored as i64)),
            Conversion::JulianTimestamp(zone) => Value::int(zone.rebase(stored as i64)?),
            Conversion::Numeric { .. } | Conversion::Int128 { .. } | Conversion::PositiveZero | Conversion::Printed => {
                unreachable!("these are not stored as integers")
            }
        })
    }

    fn number(&self, bytes: &[u8]) -> Result<Numeric> {
        match *self {
            Conversion::Numeric { scale } => Numeric::from_big(BigInt::from_signed_bytes_be(bytes), scale),
            Conversion::Int128 { is_signed: true } => Numeric::from_big(BigInt::from_signed_bytes_le(bytes), 0),
            _ => Numeric::from_big(BigInt::from_bytes_le(num_bigint::Sign::Plus, bytes), 0),
        }
    }

    /// Bounds of the converted values, from the converted bounds of the stored ones.
    pub fn bounds(&self, low: Value, high: Value) -> Option<(Value, Value)> {
        /// The leap days that only the Julian calendar has, and a zone's offsets, each reorder less than a day.
        const DISORDER: i128 = 2 * MICROS_PER_DAY as i128;
        match self {
            Conversion::NonZero | Conversion::Int128 { .. } | Conversion::Printed => None,
            Conversion::JulianTimestamp(_) if low.as_int()? < i128::from(FIRST_COMMON_INSTANT) + DISORDER => {
                let low = (low.as_int()? - DISORDER).max(i64::MIN.into());
                Some((Value::Int(low), Value::Int((high.as_int()? + DISORDER).min(i64::MAX.into()))))
            }
            _ => Some((low, high)),
        }
    }
}
