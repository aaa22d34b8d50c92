//! A table's shape in Delta's metadata, and the form of its columns in files.
//!
//! What Delta has no word for is kept in notes that other engines pass over: a column's own type, rounding, collation and default, and
//! unique keys.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use veer_expr::{
    Collation, ColumnShape, Error, Field, Fill, KeyKind, Result, Rounding, SqlType, TableShape, UniqueKey,
};

use crate::error::corrupt;
use crate::file_format::encode::{Form, StoredField, StoredType};
use crate::table_format::delta::actions::Metadata;
use crate::table_format::delta::schema::{self, Mapping, TYPE_NOTE, noted_type, scalar_type};

const COLLATION_NOTE: &str = "veer.collation";
const DEFAULT_NOTE: &str = "veer.default";
/// In PostgreSQL's encoding of modifiers.
const ROUNDING_NOTE: &str = "veer.typmod";
const SERIAL_NOTE: &str = "veer.serial";
/// Spark's, on a string that it holds to a length.
const LENGTH_NOTE: &str = "__CHAR_VARCHAR_TYPE_STRING";
const KEYS_PROPERTY: &str = "veer.keys";

#[derive(Deserialize, Serialize)]
struct StoredKey {
    name: String,
    columns: Vec<String>,
    primary: bool,
    #[serde(default)]
    index: bool,
}

/// Absent for a type that is kept as text.
fn delta_name(ty: &SqlType) -> Option<String> {
    const NAMES: [&str; 11] = [
        "boolean",
        "short",
        "integer",
        "long",
        "float",
        "double",
        "string",
        "binary",
        "date",
        "timestamp",
        "timestamp_ntz",
    ];
    match ty {
        SqlType::Decimal { precision, scale } => Some(format!("decimal({precision},{scale})")),
        _ => NAMES.into_iter().find(|name| scalar_type(name).as_ref() == Some(ty)).map(str::to_owned),
    }
}

fn field_json(ColumnShape { name, ty, rounding, collation, is_required, fill }: &ColumnShape) -> Result<Json> {
    StoredType::of(ty, |_| true)?;
    let (scalar, mut notes) = (ty.element().unwrap_or(ty), json!({}));
    let stored = delta_name(scalar).unwrap_or_else(|| {
        notes[TYPE_NOTE] = match scalar.length() {
            Some(length) => format!("{}({length})", ty.catalog_name()).into(),
            None => ty.catalog_name().into(),
        };
        "string".to_owned()
    });
    if let Some(rounding) = rounding {
        notes[ROUNDING_NOTE] = rounding.modifier().into();
    }
    if let Some(collation) = collation {
        notes[COLLATION_NOTE] = collation.name.into();
    }
    match fill {
        Fill::Null => {}
        Fill::Expression(text) => notes[DEFAULT_NOTE] = text[..].into(),
        Fill::Serial => notes[SERIAL_NOTE] = true.into(),
    }
    let list = json!({ "type": "array", "elementType": stored, "containsNull": true });
    let ty = if ty.element().is_some() { list } else { stored.into() };
    Ok(json!({ "name": name, "type": ty, "nullable": !is_required, "metadata": notes }))
}

/// Gives it the keys of `shape`, and those of its columns that it lacks.
pub fn reshape(metadata: &mut Metadata, shape: &TableShape) -> Result<()> {
    let mut schema = schema::parsed(metadata)?;
    let fields = schema["fields"].as_array_mut().ok_or_else(|| corrupt("its schema has no fields"))?;
    fields.iter_mut().zip(&shape.columns).for_each(|(field, column)| field["nullable"] = (!column.is_required).into());
    for column in &shape.columns[fields.len()..] {
        let folded = column.name.to_lowercase();
        if fields.iter().any(|field| field["name"].as_str().is_some_and(|name| name.to_lowercase() == folded)) {
            return Err(Error::unsupported(format!("storing two columns that are both \"{folded}\" in lower case")));
        }
        fields.push(field_json(column)?);
    }
    metadata.schema_string = Some(schema.to_string());
    let stored = |UniqueKey { name, columns, kind }: &UniqueKey| {
        let columns = columns.iter().map(|&column| shape.columns[column].name.clone()).collect();
        StoredKey { name: name.clone(), columns, primary: *kind == KeyKind::Primary, index: *kind == KeyKind::Index }
    };
    let (keys, properties) =
        (Vec::from_iter(shape.keys.iter().map(stored)), metadata.configuration.get_or_insert_default());
    properties.remove(KEYS_PROPERTY);
    properties.extend((!keys.is_empty()).then(|| (KEYS_PROPERTY.to_owned(), Some(json!(keys).to_string()))));
    Ok(())
}

/// `columns` are as a query sees them.
pub fn shape(
    metadata: &Metadata,
    schema: &Json,
    columns: &[Field],
    partition_columns: Vec<usize>,
) -> Result<TableShape> {
    let column = |(Field { name, ty }, json): (&Field, &Json)| {
        let notes = &json["metadata"];
        let limit = notes[LENGTH_NOTE].as_str().and_then(|ty| ty.split_once('(')?.1.strip_suffix(')')?.parse().ok());
        let fill = match notes[DEFAULT_NOTE].as_str() {
            _ if notes[SERIAL_NOTE] == true => Fill::Serial,
            default => default.map_or(Fill::Null, |text| Fill::Expression(text.to_owned())),
        };
        let ty = if *ty == SqlType::Text && limit.is_some() { SqlType::Varchar(limit) } else { ty.clone() };
        let modifier = notes[ROUNDING_NOTE].as_i64().and_then(|modifier| modifier.try_into().ok());
        let rounding = modifier.and_then(|modifier| Rounding::from_modifier(&ty, modifier));
        let collation = notes[COLLATION_NOTE].as_str().and_then(Collation::named);
        ColumnShape { name: name.clone(), ty, rounding, collation, is_required: json["nullable"] == false, fill }
    };
    let columns = columns.iter().zip(schema["fields"].as_array().into_iter().flatten()).map(column).collect();
    let mut shape = TableShape { columns, keys: Vec::new(), partition_columns };
    let keys: Vec<StoredKey> =
        serde_json::from_str(metadata.property(KEYS_PROPERTY).unwrap_or("[]")).map_err(corrupt)?;
    for StoredKey { name, columns, primary, index } in keys {
        let kind = match (primary, index) {
            (true, _) => KeyKind::Primary,
            (_, true) => KeyKind::Index,
            _ => KeyKind::Unique,
        };
        shape.keys.push(UniqueKey { columns: shape.positions(&columns, &name)?, name, kind });
    }
    Ok(shape)
}

pub fn stored_fields(schema: &Json, mapping: Mapping) -> Result<Vec<StoredField>> {
    let field = |json: &Json| {
        let (key, notes) = (json["name"].as_str().unwrap_or_default(), &json["metadata"]);
        let mapped = if mapping != Mapping::None { notes } else { &Json::Null };
        Ok(StoredField {
            name: mapped["delta.columnMapping.physicalName"].as_str().unwrap_or(key).to_owned(),
            key: key.to_owned(),
            id: mapped["delta.columnMapping.id"].as_i64().and_then(|id| id.try_into().ok()),
            is_required: json["nullable"] == false,
            ty: stored_type(&json["type"], noted_type(&notes[TYPE_NOTE]), mapping)?,
        })
    };
    schema["fields"].as_array().into_iter().flatten().map(field).collect()
}

fn stored_type(json: &Json, noted: Option<SqlType>, mapping: Mapping) -> Result<StoredType> {
    let inner = |key: &str, noted| stored_type(&json[key], noted, mapping);
    let name = json.as_str().or(json["type"].as_str()).unwrap_or_default();
    let mut ty = match (name, scalar_type(name)) {
        ("struct", _) => StoredType::Struct(stored_fields(json, mapping)?),
        ("array", _) => StoredType::list(inner("elementType", noted)?),
        ("map", _) => StoredType::map(inner("keyType", None)?, inner("valueType", None)?),
        ("byte", _) => StoredType::Scalar(SqlType::Int2, Form::Byte),
        ("string", _) if let Some(noted) = noted => StoredType::Scalar(noted, Form::Text),
        (_, Some(ty)) if delta_name(&ty).is_some() => StoredType::Scalar(ty, Form::Native),
        _ => return Err(Error::unsupported(format!("writing a table with Delta's type {name}"))),
    };
    match &mut ty {
        StoredType::List(element) => element.is_required = json["containsNull"] == false,
        StoredType::Map(pair) => pair[1].is_required = json["valueContainsNull"] == false,
        _ => {}
    }
    Ok(ty)
}
