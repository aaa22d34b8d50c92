//! The form in which a column is written, and its type in Parquet.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use veer_expr::{Error, Field, NARROW_DECIMAL_DIGITS, Result, SqlType};

/// The most digits that are sure to fit 32 bits.
const SHORT_DECIMAL_DIGITS: u8 = 9;

#[derive(Clone)]
pub struct StoredField {
    /// In the file.
    pub name: String,
    /// In SQL, or in a document.
    pub key: String,
    pub id: Option<i32>,
    pub is_required: bool,
    pub ty: StoredType,
}

#[derive(Clone)]
pub enum StoredType {
    Scalar(SqlType, Form),
    List(Box<StoredField>),
    /// Its key and its value.
    Map(Box<[StoredField; 2]>),
    Struct(Vec<StoredField>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Native,
    /// As it prints.
    Text,
    /// An integer of 8 bits.
    Byte,
}

impl StoredType {
    /// `has_own_type` says which scalar types are not written as text.
    pub fn of(ty: &SqlType, has_own_type: fn(&SqlType) -> bool) -> Result<StoredType> {
        Ok(match ty {
            SqlType::Array(element) => StoredType::list(StoredType::of(element, has_own_type)?),
            SqlType::Record(_) | SqlType::Reg(_) | SqlType::Void | SqlType::Unknown => {
                return Err(Error::unsupported(format_args!("storing the type {ty}")).with_hint("Cast it to text."));
            }
            _ => StoredType::Scalar(ty.clone(), if has_own_type(ty) { Form::Native } else { Form::Text }),
        })
    }

    pub fn list(element: StoredType) -> StoredType {
        StoredType::List(StoredField::new("element", element).into())
    }

    pub fn map(key: StoredType, value: StoredType) -> StoredType {
        let key = StoredField { is_required: true, ..StoredField::new("key", key) };
        StoredType::Map([key, StoredField::new("value", value)].into())
    }
}

impl StoredField {
    pub fn new(name: &str, ty: StoredType) -> StoredField {
        StoredField { name: name.to_owned(), key: name.to_owned(), id: None, is_required: false, ty }
    }

    pub(super) fn exported(Field { name, ty }: &Field) -> Result<StoredField> {
        use SqlType::{Cidr, Inet, Interval, Numeric, Range, Timetz};
        let has_own_type = |ty: &SqlType| !matches!(ty, Numeric | Interval | Timetz | Inet | Cidr | Range(_));
        Ok(StoredField::new(name, StoredType::of(ty, has_own_type)?))
    }

    pub(super) fn leaf_count(&self) -> usize {
        match &self.ty {
            StoredType::Scalar(..) => 1,
            StoredType::List(element) => element.leaf_count(),
            StoredType::Map(pair) => pair.iter().map(StoredField::leaf_count).sum(),
            StoredType::Struct(fields) => fields.iter().map(StoredField::leaf_count).sum(),
        }
    }

    fn parquet_type(&self) -> ParquetResult<TypePtr> {
        let repetition = if self.is_required { Repetition::REQUIRED } else { Repetition::OPTIONAL };
        let repeated = |name, fields| {
            let group = Type::group_type_builder(name).with_repetition(Repetition::REPEATED);
            ParquetResult::<_>::Ok(vec![Arc::new(group.with_fields(parquet_types(fields)?).build()?)])
        };
        let (logical, fields) = match &self.ty {
            StoredType::Scalar(ty, form) => {
                let (physical, logical) = primitive(ty, *form);
                let mut leaf = Type::primitive_type_builder(&self.name, physical).with_logical_type(logical);
                if let SqlType::Decimal { precision, scale } = *ty {
                    leaf = leaf.with_precision(precision.into()).with_scale(scale.into());
                }
                let length = if physical == Physical::FIXED_LEN_BYTE_ARRAY { 16 } else { -1 };
                return leaf.with_length(length).with_repetition(repetition).with_id(self.id).build().map(Arc::new);
            }
            StoredType::List(element) => (Some(LogicalType::List), repeated("list", std::slice::from_ref(&**element))?),
            StoredType::Map(pair) => (Some(LogicalType::Map), repeated("key_value", &pair[..])?),
            StoredType::Struct(fields) => (None, parquet_types(fields)?),
        };
        let group = Type::group_type_builder(&self.name).with_logical_type(logical).with_fields(fields);
        group.with_repetition(repetition).with_id(self.id).build().map(Arc::new)
    }
}

fn parquet_types(fields: &[StoredField]) -> ParquetResult<Vec<TypePtr>> {
    fields.iter().map(StoredField::parquet_type).collect()
}

pub fn descriptor(fields: &[StoredField]) -> Result<SchemaDescriptor> {
    let root = parquet_types(fields).and_then(|fields| Type::group_type_builder("schema").with_fields(fields).build());
    Ok(SchemaDescriptor::new(root.map_err(Error::internal)?.into()))
}

fn primitive(ty: &SqlType, form: Form) -> (Physical, Option<LogicalType>) {
    match (ty, form) {
        (_, Form::Text) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        (_, Form::Byte) => (Physical::INT32, Some(LogicalType::integer(8, true))),
        (SqlType::Bool, _) => (Physical::BOOLEAN, None),
        (SqlType::Int2, _) => (Physical::INT32, Some(LogicalType::integer(16, true))),
        (SqlType::Int4, _) => (Physical::INT32, None),
        (SqlType::Int8 | SqlType::Oid, _) => (Physical::INT64, None),
        (SqlType::Float4, _) => (Physical::FLOAT, None),
        (SqlType::Float8, _) => (Physical::DOUBLE, None),
        (&SqlType::Decimal { precision, scale }, _) => {
            let physical = match precision {
                ..=SHORT_DECIMAL_DIGITS => Physical::INT32,
                _ if precision <= NARROW_DECIMAL_DIGITS => Physical::INT64,
                _ => Physical::FIXED_LEN_BYTE_ARRAY,
            };
            (physical, Some(LogicalType::decimal(scale.into(), precision.into())))
        }
        (SqlType::Date, _) => (Physical::INT32, Some(LogicalType::Date)),
        (SqlType::Time, _) => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
        (SqlType::Timestamp | SqlType::Timestamptz, _) => {
            (Physical::INT64, Some(LogicalType::timestamp(*ty == SqlType::Timestamptz, TimeUnit::MICROS)))
        }
        (SqlType::Uuid, _) => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        (SqlType::Bytea, _) => (Physical::BYTE_ARRAY, None),
        (SqlType::Json | SqlType::Jsonb, _) => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        _ => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    }
}
