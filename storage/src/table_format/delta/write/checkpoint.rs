//! Writes a checkpoint now and then, so that no reader needs every commit.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use veer_expr::format::parse_json;
use veer_expr::{BATCH_ROWS, Batch, Column, Physical, Result, SqlType, Value, Vector};

use super::added::add_json;
use super::commit::log_path;
use super::{features, vacuum};
use crate::file_format::encode::{FileEncoder, FileLayout, Form, RowGroupWriter, StoredField, StoredType};
use crate::store::Creation;
use crate::table_format::delta::log_files::checkpoint_name;
use crate::table_format::delta::table::DeltaTable;

const INTERVAL: i64 = 100;

fn layout() -> Result<Arc<FileLayout>> {
    let [text, int, long, flag] =
        [SqlType::Text, SqlType::Int4, SqlType::Int8, SqlType::Bool].map(|ty| StoredType::Scalar(ty, Form::Native));
    let (texts, map) = (StoredType::list(text.clone()), StoredType::map(text.clone(), text.clone()));
    let of = |fields: &[(&str, &StoredType)]| {
        StoredType::Struct(fields.iter().map(|(name, ty)| StoredField::new(name, StoredType::clone(ty))).collect())
    };
    let format = of(&[("provider", &text), ("options", &map)]);
    #[rustfmt::skip]
    let actions = [
        ("protocol", of(&[("minReaderVersion", &int), ("minWriterVersion", &int), ("readerFeatures", &texts), ("writerFeatures", &texts)])),
        ("metaData", of(&[
            ("id", &text), ("name", &text), ("description", &text), ("format", &format), ("schemaString", &text),
            ("partitionColumns", &texts), ("configuration", &map), ("createdTime", &long),
        ])),
        ("txn", of(&[("appId", &text), ("version", &long), ("lastUpdated", &long)])),
        ("add", of(&[
            ("path", &text), ("partitionValues", &map), ("size", &long), ("modificationTime", &long), ("dataChange", &flag), ("stats", &text),
        ])),
        ("remove", of(&[("path", &text), ("deletionTimestamp", &long), ("dataChange", &flag)])),
    ];
    FileLayout::new(actions.map(|(name, ty)| StoredField::new(name, ty)).into(), "snappy")
}

/// `committed` is the version just made after `earlier`.
pub fn write_if_due(earlier: &Arc<DeltaTable>, committed: i64) -> Result<()> {
    let (reach, runtime) = (&earlier.place.reach, &earlier.place.reach.home.io.runtime);
    let Some(table) = (committed % INTERVAL == 0).then(|| runtime.block_on(earlier.latest())).transpose()?.flatten()
    else {
        return Ok(());
    };
    let (state, layout) = (&table.state, layout()?);
    let has_vectors = state.files.values().any(|add| add.deletion_vector.is_some());
    if has_vectors || !state.protocol.as_deref().is_some_and(features::can_write_checkpoint) {
        return Ok(());
    }
    let tombstones = runtime.block_on(vacuum::tombstones(&table, vacuum::own_retention(&table), false))?;
    let removed =
        tombstones.values().map(|(path, time)| json!({ "path": path, "deletionTimestamp": time, "dataChange": false }));
    let columns: [Box<dyn Iterator<Item = Json>>; 5] = [
        Box::new(state.protocol.iter().map(|protocol| json!(**protocol))),
        Box::new(state.metadata.iter().map(|metadata| json!(**metadata))),
        Box::new(state.transactions.values().map(|counter| json!(counter))),
        Box::new(state.files.values().map(|add| add_json(add, false))),
        Box::new(removed),
    ];
    let (mut group, mut file, mut bytes) = (RowGroupWriter::new(&layout)?, FileEncoder::new(&layout)?, Vec::new());
    for (position, mut actions) in columns.into_iter().enumerate() {
        while let Some(batch) = batch(actions.by_ref().take(BATCH_ROWS), position, layout.fields().len())? {
            group.push(&batch)?;
        }
    }
    if let Some(group) = group.take()? {
        bytes = file.append(group)?;
    }
    bytes.extend(file.finish()?);
    let hint = json!({ "version": table.version, "size": file.rows }).to_string();
    runtime.block_on(async {
        if reach.home.create(&log_path(reach, &checkpoint_name(table.version))?, bytes.into()).await? == Creation::Done
        {
            reach.home.put(&log_path(reach, "_last_checkpoint")?, hint.into()).await?;
        }
        Ok(())
    })
}

/// Each action is a row, in which the other columns are NULL.
fn batch(actions: impl Iterator<Item = Json>, position: usize, width: usize) -> Result<Option<Batch>> {
    let values =
        actions.map(|action| Ok(Value::Json(parse_json(&action.to_string())?.into()))).collect::<Result<Vec<_>>>()?;
    let (rows, mut columns) =
        (values.len(), vec![Column::constant(&Value::Null, Physical::Boxed, values.len()); width]);
    columns[position] = Vector::from_values(Physical::Boxed, &values).into();
    Ok((rows > 0).then(|| Batch::new(columns, rows)))
}
