//! The stored schemas and relations, before any user's limits apply.

use std::collections::HashMap;
use std::sync::Arc;

use veer_exec::Pinned;
use veer_expr::{KeyKind, Result, StoredAs, TableShape};
use veer_planner::Table;
use veer_planner::parse::{Query, RelationKind};
use veer_storage::TableDraft;
use veer_storage::definitions::{Binding, Definitions, KeyNames};

use crate::oids;

/// One snapshot: asking twice gives the same. The calls may block.
pub trait Source: Send + Sync {
    fn definitions(&self) -> Result<&Arc<Definitions>>;

    /// The same without waiting, and so perhaps as they were.
    fn known_definitions(&self) -> Arc<Definitions>;

    /// If the transaction has made or changed the table that lies there.
    fn draft(&self, location: &str) -> Option<TableDraft>;

    /// The same snapshot, except that the tables which it opens first are let go with it.
    fn fork(&self) -> Arc<dyn Source>;

    fn pinned(&self) -> Pinned;

    fn schemas(&self) -> Result<Vec<Schema>>;

    /// Reads no data file. A schema that doesn't exist has no relations.
    fn list(&self, schema: &str) -> Result<Vec<Listed>>;

    /// By its exact name.
    fn find(&self, schema: &str, name: &str) -> Result<Option<Listed>>;

    fn open(&self, schema: &str, name: &str) -> Result<Option<Definition>>;

    /// Whether it is known to exist, without asking any catalog.
    fn knows_schema(&self, schema: &str) -> Result<bool>;

    /// The files that match a path or a glob, as a table called `name`. For a format with a log, the table that lies there.
    fn files(&self, name: &str, path: &str, stored_as: &StoredAs, may_read: &MayRead) -> Result<Arc<dyn Table>>;
}

/// Takes a schema, and one of its tables or else all.
pub type MayRead<'a> = dyn Fn(&str, Option<&str>) -> bool + 'a;

#[derive(Clone)]
pub struct Schema {
    pub name: String,
    pub comment: Option<String>,
}

#[derive(Clone, Default)]
pub struct Listed {
    pub name: String,
    pub kind: RelationKind,
    /// A view's, each as `name=value`.
    pub options: Vec<String>,
    pub comment: Option<String>,
    /// By the column's name.
    pub column_comments: Vec<(String, String)>,
    /// Those of a table that was made in SQL.
    pub keys: KeyNames,
}

pub(crate) fn key_names(shape: &TableShape) -> KeyNames {
    let names = |of_indexes: bool| {
        shape.keys.iter().filter(|key| (key.kind == KeyKind::Index) == of_indexes).map(|key| key.name.clone()).collect()
    };
    KeyNames { constraints: names(false), indexes: names(true) }
}

#[derive(Clone)]
pub enum Definition {
    Table(Arc<dyn Table>),
    View(Arc<View>),
}

#[derive(Clone)]
pub struct View {
    pub text: String,
    pub query: Query,
    /// Names for its first columns, in place of the query's own.
    pub columns: Vec<String>,
    /// The setting at the time when the view was made.
    pub search_path: String,
    /// Absent for the system's views, and until it is [first read](crate::LateBindings) for one from catalog format 1.
    pub binding: Option<Binding>,
    /// Each is `name=value`.
    pub options: Vec<String>,
    /// That of a stored view, unless it is an admin's.
    pub owner: Option<String>,
}

/// Every schema and relation that a user sees.
pub struct Listing {
    pub schemas: Vec<(u32, Schema)>,
    pub entries: Vec<Entry>,
    positions: HashMap<u32, usize>,
    pub indexes: Vec<Index>,
    index_positions: HashMap<u32, usize>,
}

/// What a unique key shows as. Its constraint has the same OID.
pub struct Index {
    pub oid: u32,
    pub name: String,
    /// By its position in the listing.
    pub table: usize,
}

pub struct Entry {
    pub oid: u32,
    pub schema: Arc<str>,
    pub schema_oid: u32,
    pub listed: Listed,
    /// Whether its name alone finds it.
    pub is_on_path: bool,
}

impl Entry {
    pub fn key_oid(&self, name: &str) -> u32 {
        oids::of_constraint(self.oid, name)
    }
}

impl Listing {
    pub fn new(schemas: Vec<(u32, Schema)>, entries: Vec<Entry>) -> Listing {
        let positions = entries.iter().enumerate().map(|(position, entry)| (entry.oid, position)).collect();
        let mut indexes = Vec::new();
        for (table, entry) in entries.iter().enumerate() {
            let index = |name: &String| Index { oid: entry.key_oid(name), name: name.clone(), table };
            indexes.extend(entry.listed.keys.all().map(index));
        }
        let index_positions = indexes.iter().enumerate().map(|(position, index)| (index.oid, position)).collect();
        Listing { schemas, entries, positions, indexes, index_positions }
    }

    /// With its table.
    pub fn index(&self, oid: u32) -> Option<(&Index, &Entry)> {
        let index = &self.indexes[*self.index_positions.get(&oid)?];
        Some((index, &self.entries[index.table]))
    }

    pub fn entry(&self, oid: u32) -> Option<&Entry> {
        Some(&self.entries[*self.positions.get(&oid)?])
    }

    pub fn schema(&self, oid: u32) -> Option<&Schema> {
        self.schemas.iter().find(|(own, _)| *own == oid).map(|(_, schema)| schema)
    }
}
