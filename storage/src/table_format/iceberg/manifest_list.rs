//! The manifests of a snapshot.

use veer_expr::{Error, Result};

use super::avro::{Record, lacks};
use super::avro_file;
use super::bounds::PartitionBounds;
use super::metadata::Snapshot;
use super::paths::Paths;
use crate::error::corrupt;

/// A manifest, as its list describes it. Version 1 may leave out all but the path.
#[derive(Clone, Default)]
pub struct ListedManifest {
    pub path: String,
    pub bytes: Option<u64>,
    pub spec_id: Option<i32>,
    pub holds_deletes: bool,
    /// These two are passed on to the files that have none of their own.
    pub sequence_number: i64,
    pub snapshot_id: Option<i64>,
    /// Of the files that are live.
    pub files: Option<u64>,
    pub rows: Option<u64>,
    /// For each field of its partition spec.
    pub partitions: Vec<PartitionBounds>,
}

/// Leaves out those that only record which files were removed.
pub async fn read(paths: &Paths, snapshot: &Snapshot) -> Result<Vec<ListedManifest>> {
    if snapshot.key_id.is_some() {
        return Err(Error::unsupported("an encrypted Iceberg table"));
    }
    let Some(list) = &snapshot.manifest_list else {
        let paths = snapshot.manifests.as_ref().ok_or_else(|| corrupt("a snapshot has no manifest list"))?;
        return Ok(paths.iter().map(|path| ListedManifest { path: path.clone(), ..Default::default() }).collect());
    };
    let has_files = snapshot.total("total-data-files").is_some_and(|files| files > 0);
    let parse = move |bytes: &[u8]| {
        let records = avro_file::open(bytes)?.map(|record| listed(Record::new(&record.map_err(corrupt)?)?));
        let mut manifests = records.collect::<Result<Vec<_>>>()?;
        // Avro has no mark for the end of a file.
        if manifests.is_empty() && has_files {
            return Err(corrupt("it lists no manifest, but its snapshot has files"));
        }
        manifests.retain(|manifest| manifest.files != Some(0));
        Ok(manifests)
    };
    paths.file(list, Some(snapshot.snapshot_id))?.parsed(parse).await
}

fn listed(record: Record) -> Result<ListedManifest> {
    if record.bytes("key_metadata").is_some_and(|key| !key.is_empty()) {
        return Err(Error::unsupported("an encrypted Iceberg table"));
    }
    // The counts of files have had two names.
    let files =
        |kind: &str| record.count(&format!("{kind}_files_count")).or(record.count(&format!("{kind}_data_files_count")));
    let sum = |a: Option<u64>, b: Option<u64>| a?.checked_add(b?);
    let partitions = record.list("partitions").iter().map(|summary| {
        let summary = Record::new(summary)?;
        let range = summary.bytes("lower_bound").zip(summary.bytes("upper_bound"));
        Ok(PartitionBounds {
            may_have_null: summary.flag("contains_null").unwrap_or(true),
            range: range.map(|(low, high)| (low.to_vec(), high.to_vec())),
        })
    });
    Ok(ListedManifest {
        path: record.text("manifest_path").ok_or_else(|| lacks("path"))?.to_owned(),
        bytes: record.count("manifest_length"),
        spec_id: record.integer("partition_spec_id").and_then(|id| id.try_into().ok()),
        holds_deletes: match record.integer("content").unwrap_or(0) {
            0 => false,
            1 => true,
            other => return Err(Error::unsupported(format!("a manifest with the content {other}"))),
        },
        sequence_number: record.integer("sequence_number").unwrap_or(0),
        snapshot_id: record.integer("added_snapshot_id"),
        files: sum(files("added"), files("existing")),
        rows: sum(record.count("added_rows_count"), record.count("existing_rows_count")),
        partitions: partitions.collect::<Result<_>>()?,
    })
}
