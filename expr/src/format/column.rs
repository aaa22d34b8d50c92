//! Writes the values of a column as fields of the wire protocol.

use super::binary::{self, write_field};
use crate::{Column, Data, Environment, SqlType, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Binary,
}

/// Writes the value at a position of a vector.
type Write<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Chooses the code for a column's type and form once, so that each field costs one call.
pub struct ColumnWriter<'a> {
    column: &'a Column,
    valid: Option<&'a [bool]>,
    write: Write<'a>,
}

impl<'a> ColumnWriter<'a> {
    pub fn new(column: &'a Column, ty: &'a SqlType, format: Format, env: &'a Environment) -> ColumnWriter<'a> {
        fn each<'a, T>(values: &'a [T], write: impl Fn(&'a T, &mut Vec<u8>) + 'a) -> Write<'a> {
            Box::new(move |position, out| write(&values[position], out))
        }
        fn integers<'a, T: Copy + Into<i128>>(
            values: &'a [T],
            ty: &'a SqlType,
            format: Format,
            env: &'a Environment,
        ) -> Write<'a> {
            match format {
                Format::Text => each(values, |&value, out| super::write_integer(value.into(), ty, env, out)),
                Format::Binary => each(values, |&value, out| binary::write_integer(value.into(), ty, out)),
            }
        }
        let write = match (&column.vector().data, format) {
            (Data::I32(values), _) => integers(values, ty, format, env),
            (Data::I64(values), _) => integers(values, ty, format, env),
            (Data::I128(values), _) => integers(values, ty, format, env),
            (Data::Bool(values), Format::Text) => {
                each(values, |&value, out| super::write_text(&Value::Bool(value), ty, env, out))
            }
            (Data::Bool(values), Format::Binary) => each(values, |&value, out| out.push(value.into())),
            (Data::F64(values), Format::Text) => each(values, |&value, out| super::write_float(value, ty, env, out)),
            (Data::F64(values), Format::Binary) => each(values, |&value, out| binary::write_float(value, ty, out)),
            (Data::Bytes(strings), Format::Text) => {
                each(&strings.views, |view, out| super::write_bytes(strings.resolve(view), ty, env, out))
            }
            (Data::Bytes(strings), Format::Binary) => {
                each(&strings.views, |view, out| binary::write_bytes(strings.resolve(view), ty, out))
            }
            (Data::Boxed(values), Format::Text) => each(values, |value, out| super::write_text(value, ty, env, out)),
            (Data::Boxed(values), Format::Binary) => each(values, |value, out| binary::write_binary(value, ty, out)),
        };
        ColumnWriter { column, valid: column.vector().valid.as_deref(), write }
    }

    /// Appends a field of a DataRow: the length, which is -1 for NULL, and the value.
    #[inline]
    pub fn write_field(&self, row: usize, out: &mut Vec<u8>) {
        let position = self.column.position(row);
        write_field(self.valid.is_none_or(|valid| valid[position]), out, |out| (self.write)(position, out));
    }

    /// Appends the value alone, and says whether there is one: NULL gives false.
    #[inline]
    pub fn write_value(&self, row: usize, out: &mut Vec<u8>) -> bool {
        let position = self.column.position(row);
        let valid = self.valid.is_none_or(|valid| valid[position]);
        if valid {
            (self.write)(position, out);
        }
        valid
    }
}
