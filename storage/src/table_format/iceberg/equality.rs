//! Deletes by value. They become positions when a data file is opened, by one pass over its key columns.
//!
//! A delete file with the fields `(id)` and the row `(7)` removes every row with that id from the files that are older.
//! NULL equals NULL there, and a field counts even if it has since been dropped.

use std::sync::Arc;

use foldhash::HashMap;
use roaring::RoaringBitmap;
use veer_expr::{Batch, Error, Json, Result, Value};

use super::manifest::ListedFile;
use super::metadata::TableMetadata;
use super::schema::Schema;
use crate::error::corrupt;
use crate::snapshot::Summary;
use crate::table_format::batches::LoneFile;
use crate::types::declared::{DeclaredField, DeclaredType};

pub type Key = Arc<[Value]>;
/// For each key, the sequence number of its last delete.
pub type DeletedKeys = HashMap<Key, i64>;

/// The fields that some delete files compare.
pub struct KeyFields {
    /// The columns that hold them.
    columns: Vec<DeclaredField>,
    /// For each, its column and the names of the fields that lead to it from there.
    paths: Vec<(usize, Vec<String>)>,
}

impl KeyFields {
    /// Each comes from the newest schema that has it, to whose type all of its values widen.
    pub fn new(ids: &[i32], metadata: &TableMetadata) -> Result<KeyFields> {
        let mut fields = KeyFields { columns: Vec::new(), paths: Vec::new() };
        for &id in ids {
            let (column, path) = find(id, metadata)?;
            let known = fields.columns.iter().position(|known| known.id == column.id);
            fields.paths.push((known.unwrap_or(fields.columns.len()), path));
            match known {
                Some(known) => merge(&mut fields.columns[known], column),
                None => fields.columns.push(column),
            }
        }
        Ok(fields)
    }

    fn key(&self, batch: &Batch, row: usize) -> impl Iterator<Item = Value> {
        self.paths.iter().map(move |(column, path)| match batch.columns[*column].get(row) {
            Value::Json(document) => {
                member(&document, path).map_or(Value::Null, |json| Value::Json(json.clone().into()))
            }
            value => value,
        })
    }

    pub async fn read_keys(self: &Arc<Self>, deletes: &ListedFile) -> Result<Vec<Key>> {
        let this = self.clone();
        let keys =
            move |batch: &Batch| Ok((0..batch.rows).map(|row| this.key(batch, row).collect()).collect::<Vec<_>>());
        Ok(deletes.open_deletes(self.columns.clone()).await?.map_batches(keys).await?.concat())
    }

    /// `declared` are the fields that the summary of `data` speaks of.
    pub async fn deleted_rows(
        self: &Arc<Self>,
        data: &ListedFile,
        declared: &[DeclaredField],
        deleted: Arc<DeletedKeys>,
    ) -> Result<RoaringBitmap> {
        let mut summary = Summary::new(data.summary.is_counted.then_some(data.summary.rows), data.size);
        for (position, value) in &data.summary.constants {
            let is_same = |own: &DeclaredField| (own.id, &own.ty) == (declared[*position].id, &declared[*position].ty);
            summary.constants.extend(self.columns.iter().position(is_same).map(|own| (own, value.clone())));
        }
        let (this, written) = (self.clone(), data.sequence_number);
        let rows = move |batch: &Batch| {
            let (mut rows, mut key) = (RoaringBitmap::new(), Vec::new());
            for row in 0..batch.rows {
                key.clear();
                key.extend(this.key(batch, row));
                if deleted.get(&key[..]).is_some_and(|deleted| *deleted > written) {
                    rows.insert(batch.columns[this.columns.len()].get(row).as_int().unwrap_or_default() as u32);
                }
            }
            Ok(rows)
        };
        let batches =
            LoneFile::open(&data.named, data.size, summary, self.columns.clone()).await?.map_batches(rows).await?;
        Ok(roaring::MultiOps::union(batches))
    }
}

/// The column that holds the field, with nothing else in it, and the way to the field.
fn find(id: i32, metadata: &TableMetadata) -> Result<(DeclaredField, Vec<String>)> {
    for schema in metadata.schemas() {
        let schema = Schema::parse(schema, metadata)?;
        if schema.in_nanos.contains(&id) {
            return Err(Error::unsupported("an equality delete on a timestamp in nanoseconds"));
        }
        if let Some(found) = only(id, schema.fields) {
            return Ok(found);
        }
    }
    Err(corrupt(format!("an equality delete compares the field {id}, which no schema has")))
}

/// Fields are named by their ids, since two of them may come from different schemas.
fn only(id: i32, fields: Vec<DeclaredField>) -> Option<(DeclaredField, Vec<String>)> {
    fields.into_iter().find_map(|field| {
        let name = field.id?.to_string();
        match field.ty {
            DeclaredType::Scalar(_) if field.id == Some(id) => Some((DeclaredField { name, ..field }, Vec::new())),
            DeclaredType::Struct(inner) => {
                let (inner, mut path) = only(id, inner)?;
                path.insert(0, inner.name.clone());
                Some((
                    DeclaredField { name, ty: DeclaredType::Struct(vec![inner]), default: Value::Null, ..field },
                    path,
                ))
            }
            _ => None,
        }
    })
}

/// Both are the same field, with different ones within.
fn merge(known: &mut DeclaredField, new: DeclaredField) {
    let (DeclaredType::Struct(known), DeclaredType::Struct(new)) = (&mut known.ty, new.ty) else { return };
    for field in new {
        match known.iter_mut().find(|known| known.id == field.id) {
            Some(known) => merge(known, field),
            None => known.push(field),
        }
    }
}

/// `None` for NULL.
fn member<'a>(document: &'a Json, path: &[String]) -> Option<&'a Json> {
    match (document, path.split_first()) {
        (Json::Object(members), Some((name, rest))) => member(&members.iter().find(|(own, _)| own == name)?.1, rest),
        (Json::Null, _) | (_, Some(_)) => None,
        (leaf, None) => Some(leaf),
    }
}
