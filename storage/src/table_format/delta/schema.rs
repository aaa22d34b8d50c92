//! A table's columns, from the schema that Spark writes as JSON.

use serde_json::Value as Json;
use veer_expr::{Error, Result, SqlType, Value};

use super::actions::{Metadata, Protocol};
use crate::error::corrupt;
use crate::table_format::values::decimal_type;
use crate::types::declared::{DeclaredField, DeclaredType};
use crate::types::text::without_nul;

/// A note on a column of strings, or of lists of them: the type of SQL that they are the text of.
pub const TYPE_NOTE: &str = "veer.type";

/// How a column is found in a file. In each mode, the log's partition values and statistics go by its stored name.
#[derive(Clone, Copy, PartialEq)]
pub enum Mapping {
    None,
    Name,
    Id,
}

/// The fields, and the positions of those that the table is partitioned by.
pub fn columns(metadata: &Metadata, protocol: &Protocol) -> Result<(Vec<DeclaredField>, Vec<usize>)> {
    let provider = metadata.format.as_ref().and_then(|format| format.provider.as_deref());
    if let Some(other) = provider.filter(|provider| !provider.eq_ignore_ascii_case("parquet")) {
        return Err(Error::unsupported(format!("a Delta table of {other} files")));
    }
    let fields = fields(&parsed(metadata)?, mapping(metadata, protocol)?)?;
    let partitions = metadata.partition_columns.iter().flatten().map(|name| {
        let exact = fields.iter().position(|field| field.name == *name);
        let found = exact.or_else(|| fields.iter().position(|field| field.name.to_lowercase() == name.to_lowercase()));
        found.ok_or_else(|| invalid(&format_args!("it lacks the partition column \"{name}\"")))
    });
    let partitions = partitions.collect::<Result<_>>()?;
    Ok((fields, partitions))
}

pub fn mapping(metadata: &Metadata, protocol: &Protocol) -> Result<Mapping> {
    Ok(match metadata.property("delta.columnMapping.mode").map(str::to_lowercase).as_deref() {
        _ if !protocol.allows_column_mapping() => Mapping::None,
        None | Some("none") => Mapping::None,
        Some("name") => Mapping::Name,
        Some("id") => Mapping::Id,
        Some(other) => return Err(Error::unsupported(format!("Delta's column mapping \"{other}\""))),
    })
}

pub fn parsed(metadata: &Metadata) -> Result<Json> {
    let schema = metadata.schema_string.as_deref().ok_or_else(|| corrupt("it has no schema"))?;
    serde_json::from_str(schema).map_err(|cause| invalid(&cause))
}

/// Such as `uuid` or `varchar(10)`.
pub fn noted_type(note: &Json) -> Option<SqlType> {
    let (name, length) = match note.as_str()?.split_once('(') {
        Some((name, length)) => (name, Some(length.strip_suffix(')')?.parse().ok()?)),
        None => (note.as_str()?, None),
    };
    Some(SqlType::from_catalog_name(name)?.with_length(length))
}

fn invalid(cause: &dyn std::fmt::Display) -> Error {
    corrupt(format!("its schema is invalid: {cause}"))
}

fn fields(ty: &Json, mapping: Mapping) -> Result<Vec<DeclaredField>> {
    let fields = ty["fields"].as_array().ok_or_else(|| invalid(&"a struct has no fields"))?;
    fields.iter().map(|json| field(json, mapping)).collect()
}

fn field(json: &Json, mapping: Mapping) -> Result<DeclaredField> {
    let name = json["name"].as_str().ok_or_else(|| invalid(&"a field has no name"))?;
    let unmapped = || invalid(&format_args!("the field \"{name}\" is not mapped"));
    let stored_name = match mapping {
        Mapping::None => name,
        _ => json["metadata"]["delta.columnMapping.physicalName"].as_str().ok_or_else(unmapped)?,
    };
    let id = json["metadata"]["delta.columnMapping.id"].as_i64().and_then(|id| i32::try_from(id).ok());
    let text = DeclaredType::Scalar(SqlType::Text);
    let ty = match (declared_type(&json["type"], mapping)?, noted_type(&json["metadata"][TYPE_NOTE])) {
        (ty, Some(noted)) if ty == text => DeclaredType::Scalar(noted),
        (DeclaredType::List(element), Some(noted)) if *element == text => {
            DeclaredType::List(DeclaredType::Scalar(noted).into())
        }
        (ty, _) => ty,
    };
    Ok(DeclaredField {
        name: without_nul(name).into_owned(),
        id: if mapping == Mapping::Id { Some(id.ok_or_else(unmapped)?) } else { None },
        stored_names: vec![stored_name.to_owned()],
        ty,
        default: Value::Null,
    })
}

fn declared_type(ty: &Json, mapping: Mapping) -> Result<DeclaredType> {
    let inner = |key: &str| declared_type(&ty[key], mapping).map(Box::new);
    let name = ty.as_str().or(ty["type"].as_str()).ok_or_else(|| invalid(&"a field has no type"))?;
    Ok(match name {
        "struct" => DeclaredType::Struct(fields(ty, mapping)?),
        "array" => DeclaredType::List(inner("elementType")?),
        "map" => DeclaredType::Map(inner("keyType")?, inner("valueType")?),
        "variant" => DeclaredType::Variant,
        "udt" => *inner("sqlType")?,
        _ => match scalar_type(name) {
            Some(ty) => DeclaredType::Scalar(ty),
            None => DeclaredType::Unsupported(Error::unsupported(format!("Delta's type {name}"))),
        },
    })
}

pub fn scalar_type(name: &str) -> Option<SqlType> {
    Some(match name {
        "boolean" => SqlType::Bool,
        "byte" | "short" => SqlType::Int2,
        "integer" => SqlType::Int4,
        "long" => SqlType::Int8,
        "float" => SqlType::Float4,
        "double" => SqlType::Float8,
        "decimal" => SqlType::Decimal { precision: 10, scale: 0 },
        "string" => SqlType::Text,
        "binary" => SqlType::Bytea,
        "date" => SqlType::Date,
        "timestamp" => SqlType::Timestamptz,
        "timestamp_ntz" => SqlType::Timestamp,
        "void" | "null" => SqlType::Unknown,
        _ if name.starts_with("char(") || name.starts_with("varchar(") => SqlType::Text,
        _ if name.starts_with("interval ") => SqlType::Interval,
        _ => return decimal_type(name),
    })
}
