//! A table's columns, from one of its schemas.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::Value as Json;
use veer_expr::{Array, Error, Result, SqlType, Value};

use super::metadata::TableMetadata;
use crate::error::corrupt;
use crate::table_format::values::{decimal_type, parse};
use crate::types::declared::{DeclaredField, DeclaredType};
use crate::types::text::without_nul;
use veer_expr::format::{key_text, to_json};

const NAME_MAPPING: &str = "schema.name-mapping.default";

pub struct Schema {
    pub fields: Vec<DeclaredField>,
    /// The ids of the timestamps that count nanoseconds.
    pub in_nanos: HashSet<i32>,
}

/// For files that were written without field ids, and added to the table later.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct MappedField {
    field_id: Option<i32>,
    names: Vec<String>,
    fields: Option<Vec<MappedField>>,
}

struct Reader {
    /// By field id.
    stored_names: HashMap<i32, Vec<String>>,
    in_nanos: HashSet<i32>,
}

fn invalid(cause: &dyn std::fmt::Display) -> Error {
    corrupt(format!("its schema is invalid: {cause}"))
}

impl Schema {
    pub fn parse(schema: &Json, metadata: &TableMetadata) -> Result<Schema> {
        let mapping = metadata.property(NAME_MAPPING).map(serde_json::from_str::<Vec<MappedField>>).transpose();
        let mut pending =
            mapping.map_err(|cause| corrupt(format!("its name mapping is invalid: {cause}")))?.unwrap_or_default();
        let mut reader = Reader { stored_names: HashMap::default(), in_nanos: HashSet::default() };
        while let Some(MappedField { field_id, names, fields }) = pending.pop() {
            reader.stored_names.extend(field_id.map(|id| (id, names)));
            pending.extend(fields.into_iter().flatten());
        }
        Ok(Schema { fields: reader.fields(schema)?, in_nanos: reader.in_nanos })
    }
}

impl Reader {
    fn fields(&mut self, ty: &Json) -> Result<Vec<DeclaredField>> {
        let fields = ty["fields"].as_array().ok_or_else(|| invalid(&"a struct has no fields"))?;
        fields.iter().map(|field| self.field(field)).collect()
    }

    fn field(&mut self, json: &Json) -> Result<DeclaredField> {
        let name = json["name"].as_str().ok_or_else(|| invalid(&"a field has no name"))?;
        let id = json["id"].as_i64().and_then(|id| i32::try_from(id).ok());
        let id = id.ok_or_else(|| invalid(&format_args!("the field \"{name}\" has no id")))?;
        if json["type"].as_str().is_some_and(|ty| ty.ends_with("_ns")) {
            self.in_nanos.insert(id);
        }
        let ty = self.declared_type(&json["type"])?;
        let default = value(&json["initial-default"], &ty);
        Ok(DeclaredField {
            name: without_nul(name).into_owned(),
            id: Some(id),
            stored_names: self.stored_names.get(&id).cloned().unwrap_or_default(),
            default: default.map_err(|cause| invalid(&format_args!("the default of \"{name}\": {cause}")))?,
            ty,
        })
    }

    fn declared_type(&mut self, ty: &Json) -> Result<DeclaredType> {
        let name = ty.as_str().or(ty["type"].as_str()).ok_or_else(|| invalid(&"a field has no type"))?;
        Ok(match name {
            "struct" => DeclaredType::Struct(self.fields(ty)?),
            "list" => DeclaredType::List(self.declared_type(&ty["element"])?.into()),
            "map" => {
                DeclaredType::Map(self.declared_type(&ty["key"])?.into(), self.declared_type(&ty["value"])?.into())
            }
            "variant" => DeclaredType::Variant,
            _ => match scalar_type(name) {
                Some(ty) => DeclaredType::Scalar(ty),
                None => DeclaredType::Unsupported(Error::unsupported(format!("Iceberg's type {name}"))),
            },
        })
    }
}

fn scalar_type(name: &str) -> Option<SqlType> {
    Some(match name {
        "boolean" => SqlType::Bool,
        "int" => SqlType::Int4,
        "long" => SqlType::Int8,
        "float" => SqlType::Float4,
        "double" => SqlType::Float8,
        "string" => SqlType::Text,
        "uuid" => SqlType::Uuid,
        "date" => SqlType::Date,
        "time" => SqlType::Time,
        "timestamp" | "timestamp_ns" => SqlType::Timestamp,
        "timestamptz" | "timestamptz_ns" => SqlType::Timestamptz,
        "unknown" => SqlType::Unknown,
        _ if ["binary", "fixed[", "geometry", "geography"].iter().any(|start| name.starts_with(start)) => {
            SqlType::Bytea
        }
        _ => return decimal_type(name),
    })
}

/// From the JSON in which Iceberg writes a single value.
fn value(json: &Json, ty: &DeclaredType) -> Result<Value> {
    let document = |json: &Json, ty: &DeclaredType| to_json(&value(json, ty)?, &ty.sql_type());
    let items = |json: &Json| json.as_array().cloned().ok_or_else(|| corrupt("it is no list"));
    let nested = match ty {
        _ if json.is_null() => return Ok(Value::Null),
        DeclaredType::Scalar(ty) => return scalar(json, ty),
        DeclaredType::List(element) if element.is_scalar() => {
            return Ok(Array::list(items(json)?.iter().map(|item| value(item, element)).collect::<Result<_>>()?).into());
        }
        DeclaredType::List(element) => {
            veer_expr::Json::Array(items(json)?.iter().map(|item| document(item, element)).collect::<Result<_>>()?)
        }
        DeclaredType::Map(key_type, value_type) => {
            let (keys, values) = (items(&json["keys"])?, items(&json["values"])?);
            let pairs = keys.iter().zip(&values);
            let members =
                pairs.map(|(key, value)| Ok((key_text(document(key, key_type)?), document(value, value_type)?)));
            veer_expr::Json::object(members.collect::<Result<_>>()?)
        }
        DeclaredType::Struct(fields) => {
            let given: BTreeMap<i32, Json> = serde_json::from_value(json.clone()).map_err(corrupt)?;
            let members = fields.iter().map(|field| match field.id.and_then(|id| given.get(&id)) {
                Some(own) => Ok((field.name.clone(), document(own, &field.ty)?)),
                None => Ok((field.name.clone(), to_json(&field.default, &field.ty.sql_type())?)),
            });
            veer_expr::Json::object(members.collect::<Result<_>>()?)
        }
        DeclaredType::Unsupported(_) => return Ok(Value::Null),
        DeclaredType::Variant | DeclaredType::Any => return Err(corrupt("its type takes none")),
    };
    Ok(Value::Json(nested.into()))
}

fn scalar(json: &Json, ty: &SqlType) -> Result<Value> {
    let text = json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    match (ty, text.split_once('.')) {
        (SqlType::Bytea, _) => Ok(Value::Bytes(hex::decode(text).map_err(corrupt)?.into())),
        // Nanoseconds are rounded down, as those in files are.
        (SqlType::Timestamp | SqlType::Timestamptz, Some((seconds, rest))) => {
            let zone = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            parse(&format!("{seconds}.{:.6}{zone}", &rest[..rest.len() - zone.len()]), ty)
        }
        _ => parse(&text, ty),
    }
}
