//! Iceberg's partitions by hash: a file of `bucket[16](id) = 3` holds only those ids whose hash leaves 3.

use std::ops::RangeInclusive;

use num_bigint::BigInt;
use veer_expr::{SqlType, Value};

/// The buckets in which a column's values lie.
#[derive(Clone, PartialEq)]
pub struct HashBuckets {
    pub count: u32,
    pub numbers: RangeInclusive<u32>,
    pub ty: SqlType,
}

impl HashBuckets {
    pub fn may_hold(&self, value: &Value) -> bool {
        hash(value, &self.ty).is_none_or(|hash| self.numbers.contains(&((hash & i32::MAX as u32) % self.count)))
    }
}

fn hash(value: &Value, ty: &SqlType) -> Option<u32> {
    let murmur = |mut bytes: &[u8]| murmur3::murmur3_32(&mut bytes, 0).ok();
    match (value, ty) {
        (Value::Int(units), SqlType::Decimal { .. }) => murmur(&BigInt::from(*units).to_signed_bytes_be()),
        (Value::Int(number), _) => murmur(&i64::try_from(*number).ok()?.to_le_bytes()),
        // U+FFFD may stand for a stored NUL, and Java's library once hashed the characters above it wrongly.
        (_, SqlType::Text) if value.as_text()?.chars().any(|c| c >= char::REPLACEMENT_CHARACTER) => None,
        (Value::Bytes(bytes), _) => murmur(bytes),
        _ => None,
    }
}
