//! The kinds that types fall into, when an overload or a common type is chosen.

use crate::SqlType::{self, *};

/// PostgreSQL's `typcategory`. Overloads and common types are chosen within one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Array,
    BitString,
    Boolean,
    DateTime,
    Internal,
    Network,
    Number,
    Pseudo,
    Range,
    String,
    Timespan,
    Unknown,
    User,
}

impl SqlType {
    pub fn category(&self) -> Category {
        match self {
            Array(_) => Category::Array,
            Bool => Category::Boolean,
            Bit(_) | Varbit(_) => Category::BitString,
            Inet | Cidr => Category::Network,
            Range(_) => Category::Range,
            Date | Time | Timetz | Timestamp | Timestamptz => Category::DateTime,
            Char => Category::Internal,
            Int2 | Int4 | Int8 | Float4 | Float8 | Decimal { .. } | Numeric | Oid | Reg(_) => Category::Number,
            Record(_) | Void => Category::Pseudo,
            Text | Varchar(_) | Bpchar(_) | Name => Category::String,
            Interval => Category::Timespan,
            Unknown => Category::Unknown,
            Bytea | Uuid | Json | Jsonb | JsonPath => Category::User,
        }
    }

    /// Whether it wins ties within its category.
    pub fn is_preferred(&self) -> bool {
        matches!(self, Bool | Timestamptz | Float8 | Oid | Text | Interval | Varbit(_) | Inet)
    }

    /// The precision and scale of a decimal, or of the one that holds all of an integer type.
    pub fn decimal_shape(&self) -> Option<(u8, u8)> {
        match self {
            Int2 => Some((5, 0)),
            Int4 => Some((10, 0)),
            Int8 => Some((19, 0)),
            Decimal { precision, scale } => Some((*precision, *scale)),
            _ => None,
        }
    }
}
