//! Reads a checkpoint in any of its forms: one Parquet file, several, or a file of JSON or Parquet that names *sidecars*.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use percent_encoding::percent_decode_str;
use veer_expr::format::write_json;
use veer_expr::{Batch, Result, Value};

use super::actions::{Actions, Sidecar};
use super::log_files::FOLDER;
use crate::file::{NamedFile, Reach, is_absolute};
use crate::snapshot::Summary;
use crate::table_format::batches::LoneFile;
use crate::types::declared::{DeclaredField, DeclaredType};

const CONCURRENT_FILES: usize = 16;

/// The columns that are read, with their fields. A checkpoint's `remove` is only a tombstone.
const COLUMNS: [(&str, &[&str]); 4] = [
    ("add", &["path", "partitionValues", "size", "modificationTime", "stats", "stats_parsed", "deletionVector"]),
    ("metaData", &["id", "format", "schemaString", "partitionColumns", "configuration"]),
    ("protocol", &["minReaderVersion", "readerFeatures"]),
    ("sidecar", &["path", "sizeInBytes", "modificationTime"]),
];

pub async fn read(reach: &Arc<Reach>, parts: &[ObjectMeta]) -> Result<Vec<Actions>> {
    let mut actions =
        read_files(parts.iter().map(|part| (NamedFile::listed(reach, part), part.size)).collect()).await?;
    let sidecars = actions.iter().flat_map(|actions| &actions.sidecars).map(|sidecar| sidecar_file(reach, sidecar));
    let sidecars = sidecars.collect::<Result<_>>()?;
    actions.extend(read_files(sidecars).await?);
    for actions in &mut actions {
        actions.removes.clear();
    }
    Ok(actions)
}

fn sidecar_file(reach: &Arc<Reach>, sidecar: &Sidecar) -> Result<(NamedFile, u64)> {
    let path = percent_decode_str(&sidecar.path).decode_utf8_lossy();
    let address = if is_absolute(&path) { path.into_owned() } else { format!("{FOLDER}/_sidecars/{path}") };
    let stamp = sidecar.modification_time.map(|time| format!("{time} {}", sidecar.size_in_bytes).into());
    Ok((NamedFile::new(reach, &address, stamp)?, sidecar.size_in_bytes))
}

async fn read_files(files: Vec<(NamedFile, u64)>) -> Result<Vec<Actions>> {
    let reads: Vec<_> = files.into_iter().map(|(file, size)| read_file(file, size)).collect();
    stream::iter(reads).buffered(CONCURRENT_FILES).try_concat().await
}

async fn read_file(file: NamedFile, size: u64) -> Result<Vec<Actions>> {
    if file.path.extension() == Some("json") {
        return Ok(vec![file.parsed(Actions::parse).await?]);
    }
    let column = |(name, fields): (&str, &[&str])| {
        let fields = fields.iter().map(|field| DeclaredField::named(field, DeclaredType::Any));
        DeclaredField::named(name, DeclaredType::Struct(fields.collect()))
    };
    LoneFile::open(&file, size, Summary::new(None, size), COLUMNS.map(column).into())
        .await?
        .map_batches(actions_of)
        .await
}

/// A row reads as the line that a commit would have for it.
fn actions_of(batch: &Batch) -> Result<Actions> {
    let (mut actions, mut line) = (Actions::default(), Vec::new());
    for ((name, _), column) in COLUMNS.iter().zip(&batch.columns) {
        for row in 0..batch.rows {
            let Value::Json(action) = column.get(row) else { continue };
            line.clear();
            line.extend_from_slice(format!("{{\"{name}\":").as_bytes());
            write_json(&action, &mut line);
            line.push(b'}');
            actions.add_all(&line)?;
        }
    }
    Ok(actions)
}
