//! Unique keys. A table's log has them, and the catalog has their names, so that a listing need open no table. The calls block.

use std::collections::HashSet;
use std::sync::Arc;

use veer_expr::format::to_text;
use veer_expr::{Expr, KeyKind, Result, TableShape, UniqueKey, bail, error};
use veer_planner::parse::{KeyDefinition, TableName};
use veer_planner::{Catalog, Plan, Table, duplicates};
use veer_storage::definitions::{Definitions, Name, Object};

use crate::draft::Draft;
use crate::notices::Notices;
use crate::source::{Listed, key_names};
use crate::visible::Visible;
use crate::writable::{Rows, Writable};

/// `taken` is from [`Visible::names_in`]. Gives its position.
pub fn add_key(shape: &mut TableShape, table: &str, key: &KeyDefinition, taken: &HashSet<String>) -> Result<usize> {
    let (columns, kind) = (shape.positions(&key.columns, table)?, key.kind);
    let is_taken = |name: &String| taken.contains(name) || shape.keys.iter().any(|known| known.name == *name);
    let stem = match kind {
        KeyKind::Primary => format!("{table}_pkey"),
        KeyKind::Unique => format!("{table}_{}_key", key.columns.join("_")),
        KeyKind::Index => format!("{table}_{}_idx", key.columns.join("_")),
    };
    let mut implied =
        [stem.clone()].into_iter().chain((1..=taken.len() + shape.keys.len()).map(|number| format!("{stem}{number}")));
    let name = key.name.clone().or_else(|| implied.find(|name| !is_taken(name))).unwrap_or_default();
    if kind == KeyKind::Primary && shape.keys.iter().any(|known| known.kind == kind) {
        bail!(INVALID_TABLE_DEFINITION, "multiple primary keys for table \"{table}\" are not allowed");
    } else if is_taken(&name) {
        bail!(DUPLICATE_TABLE, "relation \"{name}\" already exists");
    }
    columns.iter().for_each(|&column| shape.columns[column].is_required |= kind == KeyKind::Primary);
    shape.keys.push(UniqueKey { name, columns, kind });
    Ok(shape.keys.len() - 1)
}

impl Visible {
    /// Those of a schema's relations and keys, no two of which may be the same.
    pub fn names_in(&self, schema: &str) -> Result<HashSet<String>> {
        let names = |listed: &Listed| Vec::from_iter(listed.keys.all().chain([&listed.name]).cloned());
        Ok(self.list(schema)?.iter().flat_map(names).collect())
    }

    /// The table that has a key of this name.
    pub fn table_of_key(&self, key: &TableName) -> Result<Option<TableName>> {
        for schema in self.searched(key.schema.as_deref()) {
            if let Some(table) =
                self.list(&schema)?.into_iter().find(|listed| listed.keys.all().any(|name| *name == key.name))
            {
                return Ok(Some(TableName { schema: Some(schema), name: table.name }));
            }
        }
        Ok(None)
    }

    /// Those of the table's keys at these positions. With `added`, only its rows may break them.
    pub fn check_keys(
        &self,
        writable: &Writable,
        keys: impl IntoIterator<Item = usize>,
        added: Option<&Arc<dyn Table>>,
    ) -> Result<()> {
        let (shape, env) = (writable.shape(), self.environment());
        for UniqueKey { name, columns, kind } in keys.into_iter().map(|key| &shape.keys[key]) {
            let table = writable.table()?;
            for &column in columns.iter().filter(|_| *kind == KeyKind::Primary && added.is_none()) {
                let scan = Plan::scan(&table, &writable.name);
                if !self
                    .run(&scan.filter(Expr::from(&scan.columns()[column]).null_test()).select(&[]).limit(1))?
                    .is_empty()
                {
                    let column = &shape.columns[column].name;
                    bail!(
                        NOT_NULL_VIOLATION,
                        "column \"{column}\" of relation \"{}\" contains null values",
                        writable.name
                    );
                }
            }
            let plan = duplicates(&table, added, columns, &env)?;
            let Some(values) = self.run(&plan)?.pop() else { continue };
            let error = error!(UNIQUE_VIOLATION, "duplicate key value violates unique constraint \"{name}\"");
            let names = Vec::from_iter(columns.iter().map(|&column| &shape.columns[column].name[..])).join(", ");
            let values =
                Vec::from_iter(values.iter().zip(plan.columns()).map(|(value, it)| to_text(value, it.ty(), &env)));
            let detail = format!("Key ({names})=({}) already exists.", values.join(", "));
            return Err(if self.may_read(&writable.schema, &writable.name) {
                error.with_detail(detail)
            } else {
                error
            });
        }
        Ok(())
    }
}

impl Draft {
    /// Follows a change of the table's keys.
    pub fn note_keys(&mut self, catalog: &Visible, table: &Writable) -> Result<()> {
        let Rows::Stored(_) = table.rows else { return Ok(()) };
        let (name, names) = (Name::of_relation(&table.schema, &table.name), key_names(table.shape()));
        let step = move |catalog: &Visible, all: &mut Definitions| {
            catalog.check_still_there(all, &name)?;
            if all.object(&name).and_then(Object::home).is_some() {
                all.edit(&name, |entry| {
                    if let Some(Object::Table { keys, .. }) = &mut entry.object {
                        keys.clone_from(&names);
                    }
                });
            }
            Ok(Notices::new())
        };
        self.take_step(catalog, Arc::new(step)).map(drop)
    }
}
