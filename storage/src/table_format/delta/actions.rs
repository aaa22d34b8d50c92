//! The actions of a commit or a checkpoint, as far as Veer needs them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use veer_expr::{Error, Result};

use crate::error::corrupt;

const NEWEST_READER: u32 = 3;
const READER_FEATURES: [&str; 11] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
];

/// Those of one file. Within a commit, their order means nothing.
#[derive(Default)]
pub struct Actions {
    pub adds: Vec<Add>,
    pub removes: Vec<Remove>,
    pub metadata: Option<Metadata>,
    pub protocol: Option<Protocol>,
    pub sidecars: Vec<Sidecar>,
    pub transactions: Vec<Transaction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    add: Option<Add>,
    remove: Option<Remove>,
    meta_data: Option<Metadata>,
    protocol: Option<Protocol>,
    sidecar: Option<Sidecar>,
    txn: Option<Transaction>,
}

pub type Properties = BTreeMap<String, Option<String>>;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Add {
    /// A URI.
    pub path: String,
    pub partition_values: Option<Properties>,
    pub size: u64,
    pub modification_time: Option<i64>,
    /// False if its rows only moved here from other files.
    pub data_change: Option<bool>,
    /// JSON within a string.
    pub stats: Option<String>,
    #[serde(rename = "stats_parsed")]
    pub stats_parsed: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "unless_blank")]
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remove {
    pub path: String,
    pub deletion_timestamp: Option<i64>,
    #[serde(default, deserialize_with = "unless_blank")]
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u32>,
    pub size_in_bytes: u32,
    pub cardinality: u64,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub id: Option<String>,
    pub name: Option<String>,
    pub description: Option<String>,
    pub format: Option<Format>,
    pub schema_string: Option<String>,
    pub partition_columns: Option<Vec<String>>,
    pub configuration: Option<Properties>,
    pub created_time: Option<i64>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Format {
    pub provider: Option<String>,
    pub options: Option<Properties>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: u32,
    pub min_writer_version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<Vec<String>>,
}

/// A number that some program keeps with the table.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Transaction {
    pub app_id: String,
    pub version: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_updated: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sidecar {
    pub path: String,
    pub size_in_bytes: u64,
    pub modification_time: Option<i64>,
}

/// Some versions of delta-rs give every file in a checkpoint a vector whose fields are empty.
fn unless_blank<'de, D: Deserializer<'de>>(json: D) -> Result<Option<DeletionVector>, D::Error> {
    let json = serde_json::Value::deserialize(json)?;
    let is_blank = |field: &str| json[field].as_str().is_none_or(str::is_empty);
    if is_blank("storageType") && is_blank("pathOrInlineDv") {
        return Ok(None);
    }
    serde_json::from_value(json).map_err(serde::de::Error::custom)
}

impl Actions {
    /// A file of JSON objects.
    pub fn parse(bytes: &[u8]) -> Result<Actions> {
        if bytes.trim_ascii().is_empty() {
            return Err(corrupt("it is empty"));
        }
        let mut actions = Actions::default();
        actions.add_all(bytes)?;
        Ok(actions)
    }

    /// A file that stands for several commits. If it has two actions on one thing, the first is the newer.
    pub fn parse_compacted(bytes: &[u8]) -> Result<Actions> {
        let (mut actions, mut seen) = (Actions::default(), BTreeSet::new());
        let mut is_first = |path: &str, vector: &Option<DeletionVector>| {
            seen.insert(format!("{path} {:?}", vector.as_ref().map(DeletionVector::id)))
        };
        for line in serde_json::Deserializer::from_slice(bytes).into_iter() {
            let Line { add, remove, meta_data, protocol, txn, .. } = line.map_err(corrupt)?;
            actions.transactions.splice(..0, txn);
            actions.adds.extend(add.filter(|add| is_first(&add.path, &add.deletion_vector)));
            actions.removes.extend(remove.filter(|remove| is_first(&remove.path, &remove.deletion_vector)));
            actions.metadata = actions.metadata.or(meta_data);
            actions.protocol = actions.protocol.or(protocol);
        }
        Ok(actions)
    }

    pub fn add_all(&mut self, objects: &[u8]) -> Result<()> {
        for line in serde_json::Deserializer::from_slice(objects).into_iter() {
            let Line { add, remove, meta_data, protocol, sidecar, txn } = line.map_err(corrupt)?;
            self.transactions.extend(txn);
            self.adds.extend(add);
            self.removes.extend(remove);
            self.sidecars.extend(sidecar);
            self.metadata = meta_data.or(self.metadata.take());
            self.protocol = protocol.or(self.protocol.take());
        }
        Ok(())
    }
}

impl Add {
    /// As a JSON object. A checkpoint may hold them in either form.
    pub fn statistics(&self) -> Option<&str> {
        self.stats.as_deref().or(self.stats_parsed.as_deref().map(RawValue::get))
    }
}

impl DeletionVector {
    /// With a path, it is the key of a live file.
    pub fn id(&self) -> (&str, &str, Option<u32>) {
        (&self.storage_type, &self.path_or_inline_dv, self.offset)
    }
}

impl Metadata {
    pub fn property(&self, name: &str) -> Option<&str> {
        self.configuration.as_ref()?.get(name)?.as_deref()
    }

    pub fn enables(&self, property: &str) -> bool {
        self.property(property).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

impl Protocol {
    pub fn allows_column_mapping(&self) -> bool {
        self.min_reader_version == 2 || self.reader_features.iter().flatten().any(|feature| feature == "columnMapping")
    }

    pub fn check_supported(&self) -> Result<()> {
        if self.min_reader_version > NEWEST_READER {
            return Err(Error::unsupported(format!("Delta's reader version {}", self.min_reader_version)));
        }
        match self.reader_features.iter().flatten().find(|feature| !READER_FEATURES.contains(&feature.as_str())) {
            Some(feature) => Err(Error::unsupported(format!("Delta's reader feature \"{feature}\""))),
            None => Ok(()),
        }
    }
}

/// As the log counts time.
pub fn now_millis() -> i64 {
    veer_expr::temporal::Timestamptz::now().0 / 1000
}
