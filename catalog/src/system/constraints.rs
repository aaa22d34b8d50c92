//! The defaults and keys of tables, and what views depend on, as the system relations show them.

use std::sync::Arc;

use veer_expr::{Fill, Result, TableShape, UniqueKey};
use veer_storage::definitions::{Name, Object};

use super::facts::SystemRelation;
use super::rows::Row;
use crate::source::Entry;
use crate::visible::Visible;
use crate::{oids, row};

pub fn default_text(shape: &TableShape, column: usize) -> Option<&String> {
    if let Fill::Expression(text) = &shape.columns.get(column)?.fill { Some(text) } else { None }
}

fn key_oid(kind: &str, entry: &Entry, key: &UniqueKey) -> u32 {
    oids::of(kind, &entry.oid.to_string(), &key.name)
}

fn column_numbers(key: &UniqueKey) -> Vec<usize> {
    key.columns.iter().map(|column| column + 1).collect()
}

impl Visible {
    /// That of a table that was made in SQL, so that no lake's table is loaded for it.
    fn own_shape(&self, entry: &Entry) -> Arc<TableShape> {
        let object = Name::of_relation(&entry.schema, &entry.listed.name);
        let is_own = self.is_temporary_schema(&entry.schema)
            || self.stored.known_definitions().object(&object).and_then(Object::home).is_some();
        is_own.then(|| self.shape_of(entry)).flatten().unwrap_or_default()
    }

    pub(super) fn default_rows(&self, entry: &Entry) -> Vec<Row> {
        let shape = self.own_shape(entry);
        let row = |column: usize| {
            let oid = oids::of("default", &entry.oid.to_string(), &shape.columns[column].name);
            Some(row!(oid: oid, adnum: column + 1, adbin: default_text(&shape, column)?))
        };
        (0..shape.columns.len()).filter_map(row).collect()
    }

    pub(super) fn constraint_rows(&self, entry: &Entry) -> Vec<Row> {
        let row = |key: &UniqueKey| {
            row! {
                oid: key_oid("constraint", entry, key), conname: &key.name, connamespace: entry.schema_oid,
                contype: if key.is_primary { "p" } else { "u" }, conenforced: true, convalidated: true, conislocal: true,
                connoinherit: true, conindid: key_oid("index", entry, key), conkey: column_numbers(key),
            }
        };
        self.own_shape(entry).keys.iter().map(row).collect()
    }

    pub(super) fn index_rows(&self, entry: &Entry) -> Vec<Row> {
        let row = |key: &UniqueKey| {
            row! {
                indexrelid: key_oid("index", entry, key), indnatts: key.columns.len(), indnkeyatts: key.columns.len(),
                indisunique: true, indisprimary: key.is_primary, indimmediate: true, indisvalid: true, indisready: true,
                indislive: true, indkey: column_numbers(key),
            }
        };
        self.own_shape(entry).keys.iter().map(row).collect()
    }

    /// Of `pg_rewrite`, or of `pg_depend`. As in PostgreSQL, it is a view's rule that depends on the view and on what it reads.
    pub(super) fn rule_rows(&self, are_dependencies: bool) -> Result<Vec<Row>> {
        let class = |name| SystemRelation::named("pg_catalog", name).map(|relation| relation.oid);
        let (listing, all, mut rows) = (self.listing()?, self.directory().stored, Vec::new());
        for Entry { oid, schema, listed, .. } in &listing.entries {
            let view = all.object(&Name::of_relation(schema, &listed.name)).and_then(Object::view);
            let Some(Object::View { binding, .. }) = view.filter(|_| self.may_open(schema, &listed.name)) else {
                continue;
            };
            let rule = oids::of("rule", schema, &listed.name);
            if !are_dependencies {
                rows.push(row!(oid: rule, rulename: "_RETURN", ev_class: *oid, ev_type: "1", ev_enabled: "O", is_instead: true));
                continue;
            }
            let inputs = binding.iter().flat_map(|binding| &binding.inputs);
            let read = inputs
                .map(|it| self.relation_oid(&it.schema, it.current_name()))
                .filter(|&it| listing.entry(it).is_some());
            for (needed, kind) in read.map(|read| (read, "n")).chain([(*oid, "i")]) {
                rows.push(row!(classid: class("pg_rewrite"), objid: rule, refclassid: class("pg_class"), refobjid: needed, deptype: kind));
            }
        }
        Ok(rows)
    }
}
