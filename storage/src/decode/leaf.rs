//! The SQL type of each Parquet primitive, and how its stored values become values of that type.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::schema::types::ColumnDescriptor;
use veer_expr::{Error, MAX_DECIMAL_DIGITS, NARROW_DECIMAL_DIGITS, Result, SqlType};

#[derive(Clone, Debug)]
pub struct Leaf {
    pub ty: SqlType,
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Bool,
    Int32,
    /// Stored in 32 bits, held in 64.
    Int32Widened,
    UInt32,
    Int64,
    UInt64,
    Float16,
    Float32,
    Float64,
    Date,
    Millis32,
    Millis,
    Micros,
    Nanos,
    /// Nanoseconds of the day, then a Julian day.
    Int96,
    /// Months, days and milliseconds.
    Interval,
    /// A big-endian integer of this many bytes.
    FixedDecimal(usize),
    VariableDecimal,
    FixedBinary(usize),
    Binary,
    Text,
}

impl Layout {
    /// Whether PLAIN puts a length before each value.
    pub fn is_variable(self) -> bool {
        matches!(self, Layout::VariableDecimal | Layout::Binary | Layout::Text)
    }

    /// The bytes of a value, where that is a whole and fixed number.
    pub fn width(self) -> Option<usize> {
        use Layout::*;
        match self {
            Float16 => Some(2),
            Int32 | Int32Widened | UInt32 | Float32 | Date | Millis32 => Some(4),
            Int64 | UInt64 | Float64 | Millis | Micros | Nanos => Some(8),
            Int96 | Interval => Some(12),
            FixedDecimal(width) | FixedBinary(width) => Some(width),
            Bool | VariableDecimal | Binary | Text => None,
        }
    }
}

impl Leaf {
    /// The crate derives a legacy converted type from a logical one where it can, so most arms need only that.
    pub fn new(column: &ColumnDescriptor) -> Result<Leaf> {
        use ConvertedType as Converted;
        let unit = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => Layout::Millis,
            TimeUnit::MICROS => Layout::Micros,
            TimeUnit::NANOS => Layout::Nanos,
        };
        let width = column.type_length().max(0) as usize;
        let (ty, layout) = match (column.physical_type(), column.logical_type_ref(), column.converted_type()) {
            (_, Some(LogicalType::Unknown), _) => (SqlType::Unknown, Layout::Int32),
            (Type::BOOLEAN, ..) => (SqlType::Bool, Layout::Bool),
            (Type::FLOAT, ..) => (SqlType::Float4, Layout::Float32),
            (Type::DOUBLE, ..) => (SqlType::Float8, Layout::Float64),
            (Type::INT96, ..) => (SqlType::Timestamp, Layout::Int96),

            (Type::INT32, _, Converted::DECIMAL) => (decimal(column)?, Layout::Int32Widened),
            (Type::INT32, _, Converted::INT_8 | Converted::INT_16 | Converted::UINT_8) => {
                (SqlType::Int2, Layout::Int32)
            }
            (Type::INT32, _, Converted::UINT_32) => (SqlType::Int8, Layout::UInt32),
            (Type::INT32, _, Converted::DATE) => (SqlType::Date, Layout::Date),
            (Type::INT32, Some(LogicalType::Time(_)), _) | (Type::INT32, _, Converted::TIME_MILLIS) => {
                (SqlType::Time, Layout::Millis32)
            }
            (Type::INT32, ..) => (SqlType::Int4, Layout::Int32),

            (Type::INT64, Some(LogicalType::Timestamp(stamp)), _) => {
                (if stamp.is_adjusted_to_u_t_c { SqlType::Timestamptz } else { SqlType::Timestamp }, unit(&stamp.unit))
            }
            (Type::INT64, Some(LogicalType::Time(time)), _) => (SqlType::Time, unit(&time.unit)),
            (Type::INT64, _, Converted::TIMESTAMP_MILLIS) => (SqlType::Timestamptz, Layout::Millis),
            (Type::INT64, _, Converted::TIMESTAMP_MICROS) => (SqlType::Timestamptz, Layout::Micros),
            (Type::INT64, _, Converted::TIME_MICROS) => (SqlType::Time, Layout::Micros),
            (Type::INT64, _, Converted::DECIMAL) => (decimal(column)?, Layout::Int64),
            (Type::INT64, _, Converted::UINT_64) => (SqlType::Decimal { precision: 20, scale: 0 }, Layout::UInt64),
            (Type::INT64, ..) => (SqlType::Int8, Layout::Int64),

            (Type::BYTE_ARRAY, _, Converted::DECIMAL) => (decimal(column)?, Layout::VariableDecimal),
            (Type::BYTE_ARRAY, _, Converted::UTF8 | Converted::ENUM) => (SqlType::Text, Layout::Text),
            (Type::BYTE_ARRAY, _, Converted::JSON) => (SqlType::Json, Layout::Text),
            (Type::BYTE_ARRAY, ..) => (SqlType::Bytea, Layout::Binary),

            (Type::FIXED_LEN_BYTE_ARRAY, ..) if width == 0 => return Err(Error::unsupported("a value of 0 bytes")),
            (_, _, Converted::DECIMAL) => (decimal(column)?, Layout::FixedDecimal(width)),
            (_, _, Converted::INTERVAL) if width == 12 => (SqlType::Interval, Layout::Interval),
            (_, Some(LogicalType::Float16), _) if width == 2 => (SqlType::Float4, Layout::Float16),
            (_, Some(LogicalType::Uuid), _) if width == 16 => (SqlType::Uuid, Layout::FixedBinary(width)),
            (Type::FIXED_LEN_BYTE_ARRAY, ..) => (SqlType::Bytea, Layout::FixedBinary(width)),
        };
        Ok(Leaf { ty, layout })
    }

    /// Whether values must fit 64 bits, whatever width they are stored in.
    pub fn is_narrow_decimal(&self) -> bool {
        matches!(self.ty, SqlType::Decimal { precision, .. } if precision <= NARROW_DECIMAL_DIGITS)
    }
}

/// A greater precision is accepted for as long as the values themselves fit.
fn decimal(column: &ColumnDescriptor) -> Result<SqlType> {
    let precision = column.type_precision().clamp(1, MAX_DECIMAL_DIGITS.into()) as u8;
    match u8::try_from(column.type_scale()) {
        Ok(scale) if scale <= precision => Ok(SqlType::Decimal { precision, scale }),
        _ => Err(Error::unsupported(format!("a decimal with a scale of {}", column.type_scale()))),
    }
}
