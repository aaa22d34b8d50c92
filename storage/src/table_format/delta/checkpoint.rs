//! Reads a checkpoint in any of its forms: one Parquet file, several, or a file of JSON or Parquet that names *sidecars*.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use percent_encoding::percent_decode_str;
use veer_expr::format::write_json;
use veer_expr::{Batch, Result, Value};

use super::actions::{Actions, Remove, Sidecar};
use super::log_files::FOLDER;
use crate::file::{NamedFile, Reach, is_absolute};
use crate::snapshot::Summary;
use crate::table_format::batches::LoneFile;
use crate::types::declared::{DeclaredField, DeclaredType};

const CONCURRENT_FILES: usize = 16;

/// Each with the fields that are read.
type Columns = &'static [(&'static str, &'static [&'static str])];

const SIDECAR: (&str, &[&str]) = ("sidecar", &["path", "sizeInBytes", "modificationTime"]);
#[rustfmt::skip]
const STATE: Columns = &[
    ("add", &["path", "partitionValues", "size", "modificationTime", "stats", "stats_parsed", "deletionVector"]),
    ("metaData", &["id", "name", "description", "format", "schemaString", "partitionColumns", "configuration", "createdTime"]),
    ("protocol", &["minReaderVersion", "minWriterVersion", "readerFeatures", "writerFeatures"]),
    ("txn", &["appId", "version", "lastUpdated"]),
    SIDECAR,
];
const TOMBSTONES: Columns = &[("remove", &["path", "deletionTimestamp"]), SIDECAR];

pub async fn read(reach: &Arc<Reach>, parts: &[ObjectMeta]) -> Result<Vec<Actions>> {
    let mut actions = read_columns(reach, parts, STATE).await?;
    for actions in &mut actions {
        actions.removes.clear();
    }
    Ok(actions)
}

/// A checkpoint's `remove` only tells VACUUM which files earlier versions need.
pub async fn tombstones(reach: &Arc<Reach>, parts: &[ObjectMeta]) -> Result<Vec<Remove>> {
    Ok(read_columns(reach, parts, TOMBSTONES).await?.into_iter().flat_map(|actions| actions.removes).collect())
}

async fn read_columns(reach: &Arc<Reach>, parts: &[ObjectMeta], columns: Columns) -> Result<Vec<Actions>> {
    let parts = parts.iter().map(|part| (NamedFile::listed(reach, part), part.size)).collect();
    let mut actions = read_files(parts, columns).await?;
    let sidecars = actions.iter().flat_map(|actions| &actions.sidecars).map(|sidecar| sidecar_file(reach, sidecar));
    let sidecars = sidecars.collect::<Result<_>>()?;
    actions.extend(read_files(sidecars, columns).await?);
    Ok(actions)
}

fn sidecar_file(reach: &Arc<Reach>, sidecar: &Sidecar) -> Result<(NamedFile, u64)> {
    let path = percent_decode_str(&sidecar.path).decode_utf8_lossy();
    let address = if is_absolute(&path) { path.into_owned() } else { format!("{FOLDER}/_sidecars/{path}") };
    let stamp = sidecar.modification_time.map(|time| format!("{time} {}", sidecar.size_in_bytes).into());
    Ok((NamedFile::new(reach, &address, stamp)?, sidecar.size_in_bytes))
}

async fn read_files(files: Vec<(NamedFile, u64)>, columns: Columns) -> Result<Vec<Actions>> {
    let reads: Vec<_> = files.into_iter().map(|(file, size)| read_file(file, size, columns)).collect();
    stream::iter(reads).buffered(CONCURRENT_FILES).try_concat().await
}

async fn read_file(file: NamedFile, size: u64, columns: Columns) -> Result<Vec<Actions>> {
    if file.path.extension() == Some("json") {
        return Ok(vec![file.parsed(Actions::parse).await?]);
    }
    let column = |(name, fields): &(&str, &[&str])| {
        let fields = fields.iter().map(|field| DeclaredField::named(field, DeclaredType::Any));
        DeclaredField::named(name, DeclaredType::Struct(fields.collect()))
    };
    LoneFile::open(&file, size, Summary::new(None, size), columns.iter().map(column).collect())
        .await?
        .map_batches(move |batch| actions_of(batch, columns))
        .await
}

/// A row reads as the line that a commit would have for it.
fn actions_of(batch: &Batch, columns: Columns) -> Result<Actions> {
    let (mut actions, mut line) = (Actions::default(), Vec::new());
    for ((name, _), column) in columns.iter().zip(&batch.columns) {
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
