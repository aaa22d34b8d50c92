//! The records of an Avro file, by the names of their fields.

use apache_avro::Schema;
use apache_avro::types::Value as Avro;
use num_bigint::BigInt;
use veer_expr::{Error, Result, Value};

use crate::error::corrupt;

/// The field ids of the record that `path` leads to.
pub fn field_ids(schema: &Schema, path: &[&str]) -> Option<Vec<i32>> {
    let record = match schema {
        Schema::Record(record) => record,
        Schema::Union(union) => return union.variants().iter().find_map(|variant| field_ids(variant, path)),
        _ => return None,
    };
    match path.split_first() {
        Some((name, rest)) => field_ids(&record.fields.iter().find(|field| field.name == *name)?.schema, rest),
        None => {
            let ids =
                record.fields.iter().map(|field| field.custom_attributes.get("field-id")?.as_i64()?.try_into().ok());
            ids.collect()
        }
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a>(&'a [(String, Avro)]);

/// `None` for NULL.
fn present(value: &Avro) -> Option<&Avro> {
    match value {
        Avro::Union(_, inner) => present(inner),
        Avro::Null => None,
        other => Some(other),
    }
}

pub fn integer(value: &Avro) -> Option<i64> {
    match present(value)? {
        Avro::Int(value) => Some((*value).into()),
        Avro::Long(value) => Some(*value),
        _ => None,
    }
}

pub fn bytes(value: &Avro) -> Option<&[u8]> {
    if let Avro::Bytes(bytes) = present(value)? { Some(bytes) } else { None }
}

pub fn lacks(name: &str) -> Error {
    corrupt(format!("a record lacks its {name}"))
}

impl<'a> Record<'a> {
    pub fn new(value: &'a Avro) -> Result<Record<'a>> {
        if let Some(Avro::Record(fields)) = present(value) {
            Ok(Record(fields))
        } else {
            Err(corrupt("it holds no records"))
        }
    }

    pub fn get(self, name: &str) -> Option<&'a Avro> {
        present(&self.0.iter().find(|(own, _)| own == name)?.1)
    }

    pub fn record(self, name: &str) -> Result<Record<'a>> {
        Record::new(self.get(name).ok_or_else(|| lacks(name))?)
    }

    pub fn integer(self, name: &str) -> Option<i64> {
        integer(self.get(name)?)
    }

    /// Some writers give -1 for "unknown".
    pub fn count(self, name: &str) -> Option<u64> {
        self.integer(name)?.try_into().ok()
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        if let Avro::Boolean(flag) = self.get(name)? { Some(*flag) } else { None }
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        if let Avro::String(text) = self.get(name)? { Some(text) } else { None }
    }

    pub fn bytes(self, name: &str) -> Option<&'a [u8]> {
        bytes(self.get(name)?)
    }

    /// Empty if it is absent.
    pub fn list(self, name: &str) -> &'a [Avro] {
        if let Some(Avro::Array(items)) = self.get(name) { items } else { &[] }
    }

    /// A map by field id, which Iceberg stores as a list of pairs.
    pub fn by_id(self, name: &str) -> impl Iterator<Item = (i32, &'a Avro)> {
        self.list(name).iter().filter_map(|pair| match pair {
            Avro::Record(pair) if let [(_, Avro::Int(id)), (_, value)] = &pair[..] => Some((*id, value)),
            _ => None,
        })
    }

    /// Each as it is stored: a date as its days, a decimal as its units.
    pub fn values(self) -> Result<Vec<Value>> {
        let value = |(_, value): &(String, Avro)| {
            Ok(match present(value) {
                None => Value::Null,
                Some(Avro::Boolean(value)) => Value::Bool(*value),
                Some(Avro::Int(value) | Avro::Date(value)) => Value::int(*value),
                Some(
                    Avro::Long(value)
                    | Avro::TimeMicros(value)
                    | Avro::TimestampMicros(value)
                    | Avro::TimestampNanos(value)
                    | Avro::LocalTimestampMicros(value)
                    | Avro::LocalTimestampNanos(value),
                ) => Value::int(*value),
                Some(Avro::Float(value)) => Value::Float((*value).into()),
                Some(Avro::Double(value)) => Value::Float(*value),
                Some(Avro::String(text)) => Value::text(text),
                Some(Avro::Bytes(bytes) | Avro::Fixed(_, bytes)) => Value::Bytes(bytes[..].into()),
                Some(Avro::Uuid(uuid)) => Value::Bytes(uuid.as_bytes()[..].into()),
                Some(Avro::Decimal(decimal)) => {
                    let bytes = Vec::try_from(decimal).map_err(corrupt)?;
                    Value::Int(BigInt::from_signed_bytes_be(&bytes).try_into().map_err(corrupt)?)
                }
                Some(_) => return Err(corrupt("a partition has a value of no type of Iceberg's")),
            })
        };
        self.0.iter().map(value).collect()
    }
}
