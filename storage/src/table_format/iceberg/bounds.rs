//! What manifests say of a column's values: by their bounds, and by the partitions that they lie in.
//!
//! A partition bounds the column that it is made from. `month(at) = 648` gives January 2024, `truncate[100](id) = 700`
//! gives 700 to 799, and `bucket[16](id) = 3` a test of the hash. The ordinary pruner then serves every transform.

use num_bigint::BigInt;
use veer_expr::temporal::{Civil, MICROS_PER_DAY};
use veer_expr::{Result, SqlType, Value};

use crate::error::corrupt;
use crate::snapshot::Summary;
use crate::table_format::values::is_trusted_lower_bound;
use crate::types::buckets::HashBuckets;
use crate::types::text::{loose_bounds, without_nul};

/// A column of the table that is not nested.
#[derive(Clone)]
pub struct ScalarColumn {
    pub position: usize,
    pub ty: SqlType,
    pub is_in_nanos: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    Months(i128),
    Hours(i128),
    /// It gives NULL for any value.
    Void,
    Unknown,
}

impl Transform {
    pub fn parse(name: &str) -> Transform {
        let argument = |start: &str| name.strip_prefix(start)?.strip_suffix(']')?.parse().ok().filter(|it| *it > 0);
        match name {
            "identity" => Transform::Identity,
            "year" => Transform::Months(12),
            "month" => Transform::Months(1),
            "day" => Transform::Hours(24),
            "hour" => Transform::Hours(1),
            "void" => Transform::Void,
            _ => argument("bucket[")
                .map(Transform::Bucket)
                .or(argument("truncate[").map(Transform::Truncate))
                .unwrap_or(Transform::Unknown),
        }
    }
}

impl ScalarColumn {
    fn is_float(&self) -> bool {
        matches!(self.ty, SqlType::Float4 | SqlType::Float8)
    }

    /// A bound as it is stored. Its length tells the type that the column had before it was widened.
    fn stored(&self, bytes: &[u8]) -> Option<Value> {
        use SqlType::*;
        Some(match (&self.ty, bytes.len()) {
            (Bool, 1) => Value::Bool(bytes[0] != 0),
            (Float4 | Float8, 4) => Value::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
            (Float8, 8) => Value::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
            (Int4 | Int8 | Date, 4) => Value::int(i32::from_le_bytes(bytes.try_into().ok()?)),
            (Int8 | Time | Timestamp | Timestamptz, 8) => Value::int(i64::from_le_bytes(bytes.try_into().ok()?)),
            (Decimal { .. }, 1..=16) => Value::Int(BigInt::from_signed_bytes_be(bytes).try_into().ok()?),
            // Writers disagree on the order of UUIDs, and the bounds of a geometry are corners.
            (Text, _) => Value::Bytes(bytes.into()),
            _ => return None,
        })
    }

    /// A stored value, as it reads.
    pub fn value(&self, stored: &Value) -> Result<Value> {
        use SqlType::*;
        Ok(match (stored, &self.ty) {
            (Value::Int(nanos), _) if self.is_in_nanos => Value::Int(nanos.div_euclid(1000)),
            (Value::Bytes(_), Text) if let Some(text) = stored.as_text() => Value::text(&without_nul(text)),
            (Value::Bytes(bytes), Decimal { .. }) if let Some(units) = self.stored(bytes) => units,
            (Value::Bytes(bytes), Uuid) if bytes.len() == 16 => stored.clone(),
            (Value::Int(number), Int4 | Date) if i32::try_from(*number).is_ok() => stored.clone(),
            (Value::Null, _)
            | (Value::Bool(_), Bool)
            | (Value::Float(_), Float4 | Float8)
            | (Value::Int(_), Int8 | Decimal { .. } | Time | Timestamp | Timestamptz)
            | (Value::Bytes(_), Bytea) => stored.clone(),
            (_, ty) => return Err(corrupt(format!("a partition's value is not of the type {ty}"))),
        })
    }

    /// From stored values.
    fn range(&self, low: &Value, high: &Value) -> Option<(Value, Value)> {
        let (low, high) = match self.ty {
            SqlType::Text => loose_bounds(low.as_text()?, high.as_text()?),
            _ => (self.value(low).ok()?, self.value(high).ok()?),
        };
        is_trusted_lower_bound(&low, &self.ty).then_some((low, high))
    }

    /// Writers leave NaN out of the bounds, yet it is greater than every number.
    pub fn range_of_bytes(&self, low: &[u8], high: &[u8], nans: Option<i64>) -> Option<(Value, Value)> {
        let high = if self.is_float() && nans != Some(0) { Value::Float(f64::NAN) } else { self.stored(high)? };
        self.range(&self.stored(low)?, &high)
    }

    /// Adds what a file's partition says.
    pub fn add_partition(&self, summary: &mut Summary, transform: Transform, stored: &Value) -> Result<()> {
        match transform {
            Transform::Void | Transform::Unknown => {}
            Transform::Identity => summary.constants.push((self.position, self.value(stored)?)),
            _ if stored.is_null() => summary.add_bounds(self.position, None, Some(summary.rows)),
            _ => {
                summary.add_bounds(self.position, None, Some(0));
                self.add_partitions(summary, transform, stored, stored);
            }
        }
        Ok(())
    }

    /// Adds what a manifest's least and greatest partitions say.
    pub fn add_partition_bounds(&self, summary: &mut Summary, transform: Transform, bounds: &PartitionBounds) {
        // The bounds of floats leave out NaN.
        if matches!(transform, Transform::Void | Transform::Unknown) || self.is_float() {
            return;
        }
        summary.add_bounds(self.position, None, (!bounds.may_have_null).then_some(0));
        let Some((low, high)) = &bounds.range else { return };
        let stored = |bytes: &[u8]| match transform {
            Transform::Identity | Transform::Truncate(_) => self.stored(bytes),
            _ => Some(Value::int(i32::from_le_bytes(bytes.try_into().ok()?))),
        };
        let (Some(low), Some(high)) = (stored(low), stored(high)) else { return };
        match transform {
            Transform::Identity => summary.add_bounds(self.position, self.range(&low, &high), None),
            _ => self.add_partitions(summary, transform, &low, &high),
        }
    }

    fn add_partitions(&self, summary: &mut Summary, transform: Transform, low: &Value, high: &Value) {
        let Transform::Bucket(count) = transform else {
            let range =
                self.source_range(transform, low, high).filter(|(low, _)| is_trusted_lower_bound(low, &self.ty));
            return summary.add_bounds(self.position, range, None);
        };
        let number = |value: &Value| u32::try_from(value.as_int()?).ok().filter(|number| *number < count);
        if let (Some(low), Some(high)) = (number(low), number(high)) {
            summary.buckets.push((self.position, HashBuckets { count, numbers: low..=high, ty: self.ty.clone() }));
        }
    }

    /// Bounds of the values whose partitions lie between the two.
    fn source_range(&self, transform: Transform, low: &Value, high: &Value) -> Option<(Value, Value)> {
        if let Transform::Truncate(width) = transform {
            let (low, high) = self.range(low, high)?;
            let Some(last) = high.as_int() else { return (self.ty == SqlType::Text).then_some((low, high)) };
            // Truncating the least integers wraps around to the greatest.
            let end = last.checked_add(i128::from(width) - 1)?;
            let wraps = [i32::MAX.into(), i64::MAX.into()].iter().any(|limit: &i128| (last..end).contains(limit));
            return (!wraps).then_some((low, Value::Int(end)));
        }
        let (mut first, last) = (low.as_int()?, high.as_int()?);
        // Before version 0.11, Java's library put times before 1970 one partition too late.
        first -= i128::from(first <= 0);
        let day = i128::from(MICROS_PER_DAY);
        let start = |number: i128| match transform {
            Transform::Months(months) => {
                let year = i16::try_from(1970 + (number * months).div_euclid(12)).ok()?.into();
                Some(
                    i128::from(Civil { year, month: (number * months).rem_euclid(12) as u32 + 1, day: 1 }.days()) * day,
                )
            }
            Transform::Hours(hours) => Some(i128::from(i32::try_from(number).ok()?) * hours * (day / 24)),
            _ => None,
        };
        let (low, high) = (start(first)?, start(last + 1)? - 1);
        match self.ty {
            SqlType::Date => {
                Some((Value::Int(low.div_euclid(day)), Value::int(i32::try_from(high.div_euclid(day)).ok()?)))
            }
            SqlType::Timestamp | SqlType::Timestamptz => Some((Value::Int(low), Value::int(i64::try_from(high).ok()?))),
            _ => None,
        }
    }
}

/// Of one partition field, over all of a manifest's files.
#[derive(Clone)]
pub struct PartitionBounds {
    pub may_have_null: bool,
    pub range: Option<(Vec<u8>, Vec<u8>)>,
}
