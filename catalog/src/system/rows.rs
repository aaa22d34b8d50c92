//! Rows of system relations, written by naming only the columns that say something.

use std::net::IpAddr;

use veer_expr::temporal::Timestamptz;
use veer_expr::{Array, Batch, Column, Field, Network, Physical, SqlType, Value, Vector};

pub type Row = Vec<(&'static str, Value)>;

#[macro_export]
macro_rules! row {
    ($($column:ident: $value:expr),* $(,)?) => {
        vec![$((stringify!($column), $crate::Cell::cell($value))),*]
    };
}

pub trait Cell {
    fn cell(self) -> Value;
}

macro_rules! cells {
    ($($rust:ty => $convert:expr,)*) => {$(
        impl Cell for $rust {
            fn cell(self) -> Value {
                $convert(self)
            }
        }
    )*};
}

cells! {
    bool => Value::Bool,
    i16 => Value::int,
    i32 => Value::int,
    i64 => Value::int,
    u16 => Value::int,
    u32 => Value::int,
    u64 => Value::int,
    usize => |count| Value::int(count as u64),
    f64 => Value::Float,
    f32 => |number: f32| Value::Float(number.into()),
    &str => Value::text,
    &String => Value::text,
    String => |text: String| Value::text(&text),
    Timestamptz => |time: Timestamptz| Value::int(time.0),
    IpAddr => |address| Value::from(Network::from(address)),
    Value => std::convert::identity,
}

impl<T: Cell> Cell for Option<T> {
    fn cell(self) -> Value {
        self.map_or(Value::Null, T::cell)
    }
}

impl<T: Cell> Cell for Vec<T> {
    fn cell(self) -> Value {
        Array::list(self.into_iter().map(T::cell).collect()).into()
    }
}

/// A column that a row leaves out is zero, false or an empty `"char"`; and of any other type, NULL.
pub fn batch(fields: &[Field], rows: &[Row], wanted: impl Fn(usize) -> bool) -> Batch {
    let column = |(position, Field { name, ty }): (usize, &Field)| {
        let default = match (ty, ty.physical()) {
            (SqlType::Timestamptz, _) => Value::Null,
            (SqlType::Char, _) => Value::text(""),
            (_, Physical::Bool) => Value::Bool(false),
            (_, Physical::I32 | Physical::I64) => Value::int(0),
            (_, Physical::F64) => Value::Float(0.0),
            _ => Value::Null,
        };
        if !wanted(position) {
            return Column::constant(&default, ty.physical(), rows.len());
        }
        let values =
            rows.iter().map(|row| row.iter().find(|(own, _)| own == name).map_or(&default, |(_, value)| value));
        Vector::from_values(ty.physical(), values).into()
    };
    Batch::new(fields.iter().enumerate().map(column).collect(), rows.len())
}

pub fn fields(columns: impl IntoIterator<Item = (&'static str, SqlType)>) -> Vec<Field> {
    columns.into_iter().map(|(name, ty)| Field { name: name.to_owned(), ty }).collect()
}
