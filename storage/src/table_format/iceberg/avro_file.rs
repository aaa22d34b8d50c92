//! Opens an Avro file, whose schema may break Avro's rules for names in the ways that Iceberg's writers do.

use std::collections::HashSet;
use std::io::{Cursor, Read};
use std::sync::Once;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::validator::{RecordFieldNameValidator, set_record_field_name_validator};
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{AvroResult, Reader, Schema};
use serde_json::Value as Json;
use veer_expr::Result;

use crate::error::corrupt;

const MAGIC: &[u8] = b"Obj\x01";

/// A partition is named after its column, whose name may have any letters.
struct AnyName;

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

pub fn open(bytes: &[u8]) -> Result<Reader<'_, impl Read>> {
    static ACCEPT_NAMES: Once = Once::new();
    ACCEPT_NAMES.call_once(|| drop(set_record_field_name_validator(Box::new(AnyName))));

    let mut rest = bytes.strip_prefix(MAGIC).ok_or_else(|| corrupt("it is not an Avro file"))?;
    let header_type = Schema::map(Schema::Bytes).build();
    let header_reader = GenericDatumReader::builder(&header_type).build().map_err(corrupt)?;
    let mut header = header_reader.read_value(&mut rest).map_err(corrupt)?;
    if let Avro::Map(entries) = &mut header
        && let Some(Avro::Bytes(text)) = entries.get_mut("avro.schema")
    {
        let mut schema = serde_json::from_slice(text).map_err(corrupt)?;
        rename_repeated_types(&mut schema, &mut HashSet::new());
        *text = schema.to_string().into_bytes();
    }
    let header_writer = GenericDatumWriter::builder(&header_type).build().map_err(corrupt)?;
    let header = header_writer.write_value_to_vec(header).map_err(corrupt)?;
    Reader::new(MAGIC.chain(Cursor::new(header)).chain(rest)).map_err(corrupt)
}

/// PyIceberg defines `decimal_9_2` anew for each partition field of that type.
fn rename_repeated_types(schema: &mut Json, defined: &mut HashSet<String>) {
    match schema {
        Json::Object(members) => {
            if members.get("type").is_some_and(|ty| ty == "fixed")
                && let Some(Json::String(name)) = members.get_mut("name")
            {
                while !defined.insert(name.clone()) {
                    *name = format!("{name}_{}", defined.len());
                }
            }
            members.values_mut().for_each(|member| rename_repeated_types(member, defined));
        }
        Json::Array(items) => items.iter_mut().for_each(|item| rename_repeated_types(item, defined)),
        _ => {}
    }
}
