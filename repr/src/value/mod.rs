//! One value, apart from any column. Its meaning comes from the [`crate::SqlType`] that goes with it.

mod array;
mod interval;
mod json;
mod network;
mod numeric;
mod range;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use array::{Array, Dimension};
pub use interval::Interval;
pub use json::Json;
pub use network::{Family, Network};
pub use numeric::{Numeric, POWERS_OF_TEN};
pub use range::{Bound, Range, Side};

/// Compares and hashes as SQL groups and sorts: NULL equals itself and is greatest, as is NaN among floats.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// Every type that is stored as an integer, decimals and times included.
    Int(i128),
    Float(f64),
    /// Every type that is stored as bytes.
    Bytes(Arc<[u8]>),
    Numeric(Numeric),
    Interval(Interval),
    Json(Arc<Json>),
    Range(Arc<Range>),
    Array(Arc<Array>),
    Record(Arc<[Value]>),
}

/// An integer that is ordered as SQL orders floats.
#[inline]
pub fn float_order_key(value: f64) -> i64 {
    // Adding zero turns -0 into 0.
    let bits = if value.is_nan() { i64::MAX } else { (value + 0.0).to_bits() as i64 };
    bits ^ ((bits >> 63) & i64::MAX)
}

impl Value {
    pub fn int(value: impl Into<i128>) -> Value {
        Value::Int(value.into())
    }

    pub fn text(text: &str) -> Value {
        Value::Bytes(text.as_bytes().into())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(value) = self { Some(*value) } else { None }
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Value::Int(value) = self { Some(*value) } else { None }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Value::Float(value) = self { Some(*value) } else { None }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Value::Bytes(value) = self { Some(value) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        std::str::from_utf8(self.as_bytes()?).ok()
    }

    pub fn as_array(&self) -> Option<&Array> {
        if let Value::Array(array) = self { Some(array) } else { None }
    }

    pub fn as_range(&self) -> Option<&Range> {
        if let Value::Range(range) = self { Some(range) } else { None }
    }

    pub fn as_record(&self) -> Option<&[Value]> {
        if let Value::Record(fields) = self { Some(fields) } else { None }
    }

    /// Whether nothing tells the two apart: `1.0` equals `1.00`, but they are not identical.
    pub fn is_identical(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null | Value::Bool(_) | Value::Int(_) | Value::Bytes(_), _) => self == other,
            _ => self == other && format!("{self:?}") == format!("{other:?}"),
        }
    }

    /// The memory that the value owns beyond its own size.
    pub fn heap_bytes(&self) -> usize {
        // An `Arc` keeps two counts before its value.
        let shared = |size: usize| crate::heap::block_bytes(2 * size_of::<usize>() + size);
        let nested = |values: &[Value]| {
            crate::interrupt::point();
            shared(size_of_val(values)) + values.iter().map(Value::heap_bytes).sum::<usize>()
        };
        match self {
            Value::Bytes(bytes) => shared(bytes.len()),
            Value::Json(json) => shared(size_of::<Json>()) + json.heap_bytes(),
            Value::Array(array) => shared(size_of::<Array>()) + nested(&array.elements),
            Value::Range(_) => shared(size_of::<Range>()),
            Value::Record(fields) => nested(fields),
            _ => 0,
        }
    }

    fn variant_rank(&self) -> u8 {
        match self {
            Value::Bool(_) => 0,
            Value::Int(_) => 1,
            Value::Float(_) => 2,
            Value::Bytes(_) => 3,
            Value::Numeric(_) => 4,
            Value::Interval(_) => 5,
            Value::Json(_) => 6,
            Value::Array(_) => 7,
            Value::Record(_) => 8,
            Value::Range(_) => 9,
            Value::Null => 10,
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Value) -> Ordering {
        crate::interrupt::point();
        match (self, other) {
            (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
            (Value::Int(a), Value::Int(b)) => a.cmp(b),
            (Value::Float(a), Value::Float(b)) => float_order_key(*a).cmp(&float_order_key(*b)),
            (Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
            (Value::Numeric(a), Value::Numeric(b)) => a.cmp(b),
            (Value::Interval(a), Value::Interval(b)) => a.cmp(b),
            (Value::Json(a), Value::Json(b)) => {
                // At the top, and only there, an empty array comes before everything.
                let key = |json: &Json| !matches!(json, Json::Array(items) if items.is_empty());
                key(a).cmp(&key(b)).then_with(|| a.cmp(b))
            }
            (Value::Array(a), Value::Array(b)) => a.cmp(b),
            (Value::Range(a), Value::Range(b)) => a.cmp(b),
            (Value::Record(a), Value::Record(b)) => a.cmp(b),
            _ => self.variant_rank().cmp(&other.variant_rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        crate::interrupt::point();
        match self {
            Value::Null => state.write_u8(0),
            Value::Bool(value) => value.hash(state),
            Value::Int(value) => value.hash(state),
            Value::Float(value) => float_order_key(*value).hash(state),
            Value::Bytes(value) => value.hash(state),
            Value::Numeric(value) => value.hash(state),
            Value::Interval(value) => value.hash(state),
            Value::Json(value) => value.hash(state),
            Value::Array(value) => value.hash(state),
            Value::Range(value) => value.hash(state),
            Value::Record(value) => value.hash(state),
        }
    }
}
