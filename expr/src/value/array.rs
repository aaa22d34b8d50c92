//! An array of any number of dimensions.

use super::Value;

/// The fields are in the order in which PostgreSQL compares arrays.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Array {
    /// In row-major order.
    pub elements: Vec<Value>,
    /// Empty for an array without elements.
    pub dimensions: Vec<Dimension>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dimension {
    pub length: usize,
    pub lower_bound: i32,
}

impl Array {
    /// One dimension, counted from 1.
    pub fn list(elements: Vec<Value>) -> Array {
        let dimension = (!elements.is_empty()).then_some(Dimension { length: elements.len(), lower_bound: 1 });
        Array { elements, dimensions: dimension.into_iter().collect() }
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Value {
        Value::Array(array.into())
    }
}
