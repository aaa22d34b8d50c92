//! The SQL type of each Parquet primitive, and how its stored values become values of that type.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::schema::types::ColumnDescriptor;
use veer_expr::{
    Data, Error, MAX_DECIMAL_DIGITS, NARROW_DECIMAL_DIGITS, Numeric, Result, SqlType, Value, Vector, both_valid, error,
};

use super::annotation::Annotation;
use super::conversion::Conversion;
use super::julian::Calendar;
use super::period::Frequency;
use crate::file_format::layout::Layout;
use crate::types::declared::DeclaredType;
use crate::types::widen::widens_to;

const NANOS_PER_DAY: i64 = veer_expr::temporal::MICROS_PER_DAY * 1000;

#[derive(Clone, Debug)]
pub struct Leaf {
    pub ty: SqlType,
    pub layout: Layout,
    conversion: Option<Conversion>,
    /// Whether the least integer stands for NULL, as pandas's NaT does.
    has_nat: bool,
    /// Whether its table gives it another meaning than its file does.
    is_reinterpreted: bool,
}

/// What holds for all the columns of a file.
#[derive(Default)]
pub struct Conventions<'a> {
    pub calendar: Calendar<'a>,
    /// Whether a required column of times may hold NaT.
    pub stores_nat: bool,
}

impl Leaf {
    pub fn new(column: &ColumnDescriptor, annotation: &Annotation, conventions: &Conventions) -> Result<Leaf> {
        let mut leaf = Leaf::by_parquet_type(column)?.annotated(annotation)?;
        let calendar = &conventions.calendar;
        leaf.conversion = match (leaf.layout, &leaf.ty) {
            _ if leaf.conversion.is_some() => leaf.conversion,
            (Layout::Date, _) if calendar.has_julian_dates => Some(Conversion::JulianDate),
            (Layout::Int96, _) if calendar.has_julian_int96 => Some(Conversion::JulianTimestamp(calendar.zone()?)),
            (Layout::Millis | Layout::Micros, SqlType::Timestamptz) if calendar.has_julian_timestamps => {
                Some(Conversion::JulianTimestamp(calendar.zone()?))
            }
            _ => None,
        };
        let is_temporal = matches!(leaf.layout, Layout::Millis | Layout::Micros | Layout::Nanos);
        leaf.has_nat = conventions.stores_nat && is_temporal && column.max_def_level() == 0;
        Ok(leaf)
    }

    fn converted(ty: SqlType, layout: Layout, conversion: Conversion) -> Leaf {
        Leaf { ty, layout, conversion: Some(conversion), has_nat: false, is_reinterpreted: false }
    }

    fn annotated(self, annotation: &Annotation) -> Result<Leaf> {
        let is_bare =
            matches!((&self.ty, self.layout), (SqlType::Int8, Layout::Int64) | (SqlType::Int4, Layout::Int32));
        let (ty, conversion) = match (annotation, self.layout) {
            (Annotation::Duration(unit), _) if is_bare => (SqlType::Interval, Conversion::Ticks(*unit)),
            (Annotation::Date(unit), _) if is_bare => (SqlType::Date, Conversion::Ticks(*unit)),
            (Annotation::Time(unit), _) if is_bare => (SqlType::Time, Conversion::Ticks(*unit)),
            (Annotation::Timestamp { unit, is_utc }, _) if is_bare => {
                (if *is_utc { SqlType::Timestamptz } else { SqlType::Timestamp }, Conversion::Ticks(*unit))
            }
            (Annotation::Elapsed, _) if self.ty == SqlType::Time => (SqlType::Interval, Conversion::Ticks(1000)),
            (Annotation::Months, Layout::Int32) if is_bare => (SqlType::Interval, Conversion::Months),
            (Annotation::Period(name), _) if is_bare => match Frequency::parse(name) {
                Some(Frequency::Calendar(period)) => (SqlType::Date, Conversion::Period(period)),
                Some(Frequency::Days) => (SqlType::Date, Conversion::Ticks(NANOS_PER_DAY)),
                Some(Frequency::Clock(unit)) => (SqlType::Timestamp, Conversion::Ticks(unit)),
                None => return Err(Error::unsupported(format!("a pandas period with the frequency \"{name}\""))),
            },
            (Annotation::Bool, _) if self.ty == SqlType::Int2 => (SqlType::Bool, Conversion::NonZero),
            (&Annotation::Int128 { is_signed }, Layout::FixedBinary(16)) if self.ty == SqlType::Bytea => {
                (SqlType::Numeric, Conversion::Int128 { is_signed })
            }
            (Annotation::Uuid, Layout::FixedBinary(16)) => return Ok(Leaf { ty: SqlType::Uuid, ..self }),
            (Annotation::Json, Layout::Text) => return Ok(Leaf { ty: SqlType::Json, ..self }),
            _ => return Ok(self),
        };
        Ok(Leaf::converted(ty, self.layout, conversion))
    }

    /// The crate derives a legacy converted type from a logical one where it can, so most arms need only that.
    fn by_parquet_type(column: &ColumnDescriptor) -> Result<Leaf> {
        use ConvertedType as Converted;
        let unit = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => Layout::Millis,
            TimeUnit::MICROS => Layout::Micros,
            TimeUnit::NANOS => Layout::Nanos,
        };
        let width = column.type_length().max(0) as usize;
        let (ty, layout) = match (column.physical_type(), column.logical_type_ref(), column.converted_type()) {
            (_, Some(LogicalType::Unknown), _) => (SqlType::Unknown, Layout::Int32),
            (Type::FIXED_LEN_BYTE_ARRAY, ..) if width == 0 => return Err(Error::unsupported("a value of 0 bytes")),
            (Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY, _, Converted::DECIMAL)
                if column.type_precision() > MAX_DECIMAL_DIGITS.into() =>
            {
                return wide_decimal(column);
            }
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

            (_, _, Converted::DECIMAL) => (decimal(column)?, Layout::FixedDecimal(width)),
            (_, _, Converted::INTERVAL) if width == 12 => (SqlType::Interval, Layout::Interval),
            (_, Some(LogicalType::Float16), _) if width == 2 => (SqlType::Float4, Layout::Float16),
            (_, Some(LogicalType::Uuid), _) if width == 16 => (SqlType::Uuid, Layout::FixedBinary(width)),
            (Type::FIXED_LEN_BYTE_ARRAY, ..) => (SqlType::Bytea, Layout::FixedBinary(width)),
        };
        Ok(Leaf { ty, layout, conversion: None, has_nat: false, is_reinterpreted: false })
    }

    /// With a type that is the declared one or widens to it. A table's log says what some writers leave out of a file.
    pub fn conformed(self, declared: &DeclaredType) -> Result<Leaf> {
        use SqlType::*;
        let ty = match declared {
            DeclaredType::Scalar(ty) => ty.clone(),
            DeclaredType::Unsupported(cause) => return Err(cause.clone()),
            _ if self.ty == Unknown || *declared == DeclaredType::Any => return Ok(self),
            _ => return Err(mismatch(&self.ty, &"a nested one")),
        };
        let layout = match (&self.ty, self.layout, &ty) {
            (Bytea, Layout::Binary, Text) => Layout::Text,
            (Text | Json, _, Bytea) => Layout::Binary,
            (Text, layout, Varchar(_) | Bpchar(_) | Name | Char | Json) => layout,
            (Text, layout, Numeric | Time | Interval | Uuid | Jsonb | JsonPath | Oid)
            | (Text, layout, Bit(_) | Varbit(_) | Inet | Cidr | Timetz | Range(_)) => {
                return Ok(Leaf::converted(ty, layout, Conversion::Printed));
            }
            (Int8, Layout::Int64, Time) => Layout::Micros,
            (Timestamp | Timestamptz, layout, Timestamp | Timestamptz)
            | (Bytea, layout @ Layout::FixedBinary(16), Uuid)
            | (Int4, layout, Int2) => layout,
            (Decimal { precision: stored, scale }, layout, Decimal { precision, scale: same })
                if scale == same && stored > precision =>
            {
                layout
            }
            _ if widens_to(&self.ty, &ty) => return Ok(self),
            _ => return Err(mismatch(&self.ty, &ty)),
        };
        let is_reinterpreted = ty != self.ty && !matches!(ty, Timestamp | Timestamptz);
        Ok(Leaf { ty, layout, is_reinterpreted, ..self })
    }

    /// The same, with the values that it has in a document.
    pub fn in_document(&self) -> Leaf {
        let is_float = matches!(self.ty, SqlType::Float4 | SqlType::Float8);
        Leaf {
            conversion: if is_float { Some(Conversion::PositiveZero) } else { self.conversion.clone() },
            ..self.clone()
        }
    }

    /// Whether its layout alone gives its values.
    pub fn is_as_stored(&self) -> bool {
        self.conversion.is_none() && !self.has_nat && !self.is_reinterpreted
    }

    /// Whether a value may be NULL although the file has one there.
    pub fn may_hide_nulls(&self) -> bool {
        self.has_nat
    }

    /// Takes what the layout gave.
    pub fn convert(&self, mut stored: Vector) -> Result<Vector> {
        if let (true, Data::I64(values)) = (self.has_nat, &stored.data) {
            let is_time = values.iter().map(|&value| value != i64::MIN).collect();
            stored.valid = both_valid(stored.valid.as_ref(), Some(&is_time));
        }
        match &self.conversion {
            Some(conversion) => conversion.apply(stored, &self.ty),
            None => Ok(stored),
        }
    }

    /// Takes the converted bounds of the stored values, which a conversion that reorders some must widen.
    pub fn bounds(&self, low: Value, high: Value) -> Option<(Value, Value)> {
        match &self.conversion {
            _ if self.has_nat => None,
            Some(conversion) => conversion.bounds(low, high),
            None => Some((low, high)),
        }
    }

    /// Whether values must fit 64 bits, whatever width they are stored in.
    pub fn is_narrow_decimal(&self) -> bool {
        matches!(self.ty, SqlType::Decimal { precision, .. } if precision <= NARROW_DECIMAL_DIGITS)
    }
}

pub fn mismatch(stored: &dyn std::fmt::Display, declared: &dyn std::fmt::Display) -> Error {
    error!(DATATYPE_MISMATCH, "its type is {stored} here, but the table declares {declared}")
}

fn wide_decimal(column: &ColumnDescriptor) -> Result<Leaf> {
    let layout = match column.physical_type() {
        Type::BYTE_ARRAY => Layout::Binary,
        _ => Layout::FixedBinary(column.type_length() as usize),
    };
    match u16::try_from(column.type_scale()) {
        Ok(scale) if scale <= Numeric::MAX_SCALE => {
            Ok(Leaf::converted(SqlType::Numeric, layout, Conversion::Numeric { scale }))
        }
        _ => Err(Error::unsupported(format!("a decimal with a scale of {}", column.type_scale()))),
    }
}

fn decimal(column: &ColumnDescriptor) -> Result<SqlType> {
    let precision = column.type_precision().clamp(1, MAX_DECIMAL_DIGITS.into()) as u8;
    match u8::try_from(column.type_scale()) {
        Ok(scale) if scale <= precision => Ok(SqlType::Decimal { precision, scale }),
        _ => Err(Error::unsupported(format!("a decimal with a scale of {}", column.type_scale()))),
    }
}
