//! A table's metadata file, as far as a reader needs it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use veer_expr::{Error, Result};

use crate::error::corrupt;

const NEWEST_FORMAT: u32 = 3;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct TableMetadata {
    pub table_uuid: Option<String>,
    pub location: String,
    /// Version 1 may have only these two, in place of the lists.
    schema: Option<Json>,
    partition_spec: Option<Vec<PartitionField>>,
    schemas: Option<Vec<Json>>,
    current_schema_id: Option<i64>,
    partition_specs: Option<Vec<PartitionSpec>>,
    default_spec_id: Option<i32>,
    properties: Option<BTreeMap<String, Json>>,
    #[serde(default, deserialize_with = "optional_id")]
    current_snapshot_id: Option<i64>,
    snapshots: Option<Vec<Snapshot>>,
    snapshot_log: Option<Vec<LogEntry>>,
    refs: Option<BTreeMap<String, Reference>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PartitionSpec {
    spec_id: i32,
    fields: Vec<PartitionField>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PartitionField {
    /// Absent for a transform of several columns.
    pub source_id: Option<i32>,
    pub field_id: Option<i32>,
    pub transform: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Snapshot {
    #[serde(deserialize_with = "id")]
    pub snapshot_id: i64,
    #[serde(default, deserialize_with = "optional_id")]
    pub parent_snapshot_id: Option<i64>,
    pub timestamp_ms: i64,
    pub manifest_list: Option<String>,
    /// In version 1, in place of the list.
    pub manifests: Option<Vec<String>>,
    pub summary: Option<BTreeMap<String, Json>>,
    pub schema_id: Option<i64>,
    pub key_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LogEntry {
    #[serde(deserialize_with = "id")]
    snapshot_id: i64,
    timestamp_ms: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Reference {
    #[serde(deserialize_with = "id")]
    snapshot_id: i64,
}

/// Some writers take a snapshot's id to be unsigned. It wraps around, as in Java's library.
fn id<'de, D: Deserializer<'de>>(json: D) -> Result<i64, D::Error> {
    i128::deserialize(json).map(|id| id as i64)
}

fn optional_id<'de, D: Deserializer<'de>>(json: D) -> Result<Option<i64>, D::Error> {
    Ok(Option::<i128>::deserialize(json)?.map(|id| id as i64))
}

impl TableMetadata {
    pub fn parse(json: &[u8]) -> Result<TableMetadata> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Header {
            format_version: u32,
        }
        let Header { format_version } = serde_json::from_slice(json).map_err(corrupt)?;
        if format_version > NEWEST_FORMAT {
            return Err(Error::unsupported(format!("version {format_version} of Iceberg's format")));
        }
        serde_json::from_slice(json).map_err(corrupt)
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.as_ref()?.get(name)?.as_str()
    }

    /// The current one, without an id.
    pub(super) fn schema(&self, id: Option<i64>) -> Result<&Json> {
        let id = id.or(self.current_schema_id);
        let listed = self.schemas.iter().flatten().find(|schema| schema["schema-id"].as_i64() == id);
        let only = self.schema.as_ref().filter(|_| self.schemas.is_none() || id.is_none());
        listed.or(only).ok_or_else(|| corrupt("its metadata lacks a schema that it refers to"))
    }

    /// Newest first.
    pub(super) fn schemas(&self) -> impl Iterator<Item = &Json> {
        self.schemas.iter().flatten().rev().chain(&self.schema)
    }

    /// By their ids.
    pub(super) fn partition_specs(&self) -> BTreeMap<i32, Vec<PartitionField>> {
        match &self.partition_specs {
            Some(specs) => specs.iter().map(|spec| (spec.spec_id, spec.fields.clone())).collect(),
            None => BTreeMap::from([(0, self.partition_spec.clone().unwrap_or_default())]),
        }
    }

    pub(super) fn default_spec_id(&self) -> i32 {
        self.default_spec_id.unwrap_or(0)
    }

    pub(super) fn snapshots(&self) -> &[Snapshot] {
        self.snapshots.as_deref().unwrap_or_default()
    }

    pub(super) fn snapshot(&self, id: i64) -> Option<&Snapshot> {
        self.snapshots().iter().find(|snapshot| snapshot.snapshot_id == id)
    }

    /// `None` for a table that was never written to.
    pub(super) fn current_snapshot(&self) -> Result<Option<&Snapshot>> {
        let Some(id) = self.reference("main") else { return Ok(None) };
        self.snapshot(id).map(Some).ok_or_else(|| corrupt(format!("its metadata lacks its current snapshot, {id}")))
    }

    /// The snapshot of a branch or a tag.
    pub(super) fn reference(&self, name: &str) -> Option<i64> {
        let current = self.current_snapshot_id.filter(|id| name == "main" && *id != -1);
        current.or_else(|| Some(self.refs.as_ref()?.get(name)?.snapshot_id))
    }

    pub(super) fn references_to(&self, id: i64) -> Vec<String> {
        let others = self.refs.iter().flatten().map(|(name, _)| name.as_str()).filter(|name| *name != "main");
        let names = ["main"].into_iter().chain(others);
        names.filter(|name| self.reference(name) == Some(id)).map(str::to_owned).collect()
    }

    /// The one that was current then. After a rollback, that need not be the last that was made by then.
    pub(super) fn snapshot_id_at(&self, millis: i64) -> Option<i64> {
        self.snapshot_log.iter().flatten().rfind(|entry| entry.timestamp_ms <= millis).map(|entry| entry.snapshot_id)
    }
}

impl Snapshot {
    pub fn summarized(&self, key: &str) -> Option<&str> {
        self.summary.as_ref()?.get(key)?.as_str()
    }

    pub fn total(&self, key: &str) -> Option<u64> {
        self.summarized(key)?.parse().ok()
    }
}
