//! The defaults and keys of tables, and what views depend on, as the system relations show them.

use std::sync::Arc;

use veer_expr::functions::quote_identifier;
use veer_expr::{ColumnShape, Fill, KeyKind, Result, TableShape, UniqueKey};
use veer_storage::definitions::{Name, Object};

use super::facts::SystemRelation;
use super::procedures::oid_vector;
use super::rows::Row;
use crate::source::Entry;
use crate::visible::Visible;
use crate::{oids, row};

/// The access method that keys show as.
pub const BTREE: u32 = 403;

/// Of that method, or of a column of a key.
pub fn btree_property(name: &str) -> Option<bool> {
    match name.to_ascii_lowercase().as_str() {
        "can_order" | "can_unique" | "can_multi_col" | "can_exclude" | "can_include" | "asc" | "nulls_last"
        | "orderable" | "returnable" | "search_array" | "search_nulls" => Some(true),
        "desc" | "nulls_first" | "distance_orderable" => Some(false),
        _ => None,
    }
}

pub fn default_text(shape: &TableShape, column: usize) -> Option<&String> {
    if let Fill::Expression(text) = &shape.columns.get(column)?.fill { Some(text) } else { None }
}

fn not_null_name(entry: &Entry, column: &ColumnShape) -> String {
    format!("{}_{}_not_null", entry.listed.name, column.name)
}

fn column_numbers(key: &UniqueKey) -> Vec<u32> {
    key.columns.iter().map(|&column| column as u32 + 1).collect()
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
        let shape = self.own_shape(entry);
        let key = |key: &UniqueKey| {
            row! {
                oid: entry.key_oid(&key.name), conname: &key.name, conindid: entry.key_oid(&key.name), connoinherit: true,
                contype: if key.kind == KeyKind::Primary { "p" } else { "u" }, conkey: column_numbers(key),
            }
        };
        let not_null = |(index, column): (usize, &ColumnShape)| {
            let name = not_null_name(entry, column);
            row!(oid: entry.key_oid(&name), conname: name, contype: "n", conkey: vec![index + 1])
        };
        let keys = shape.keys.iter().filter(|key| key.kind != KeyKind::Index).map(key);
        let required = shape.columns.iter().enumerate().filter(|(_, column)| column.is_required).map(not_null);
        let common = row!(connamespace: entry.schema_oid, conenforced: true, convalidated: true, conislocal: true, confupdtype: " ", confdeltype: " ", confmatchtype: " ");
        keys.chain(required).map(|own| [own, common.clone()].concat()).collect()
    }

    pub(super) fn index_rows(&self, entry: &Entry) -> Vec<Row> {
        let row = |key: &UniqueKey| {
            let zeros = oid_vector(&vec![0; key.columns.len()]);
            row! {
                indexrelid: entry.key_oid(&key.name), indnatts: key.columns.len(), indnkeyatts: key.columns.len(),
                indisunique: true, indisprimary: key.kind == KeyKind::Primary, indimmediate: true, indisvalid: true,
                indisready: true, indislive: true, indkey: oid_vector(&column_numbers(key)), indoption: zeros.clone(), indcollation: zeros.clone(), indclass: zeros,
            }
        };
        self.own_shape(entry).keys.iter().map(row).collect()
    }

    /// The key with this OID, its columns as SQL writes them, and its table.
    fn key(&self, oid: u32) -> Result<Option<(UniqueKey, Vec<String>, &Entry)>> {
        let Some((index, entry)) = self.listing()?.index(oid) else { return Ok(None) };
        let shape = self.passing().own_shape(entry);
        let quoted = |&column: &usize| quote_identifier(&shape.columns[column].name).into_owned();
        let key = shape.keys.iter().find(|key| key.name == index.name);
        Ok(key.map(|key| (key.clone(), key.columns.iter().map(quoted).collect(), entry)))
    }

    /// With a `column` above 0, only its name.
    pub(super) fn index_definition(&self, oid: u32, column: usize) -> Result<Option<String>> {
        let Some((key, columns, entry)) = self.key(oid)? else { return Ok(None) };
        let [name, schema, table] = [&key.name, &*entry.schema, &entry.listed.name].map(quote_identifier);
        Ok(Some(match column {
            0 => format!("CREATE UNIQUE INDEX {name} ON {schema}.{table} USING btree ({})", columns.join(", ")),
            _ => columns.get(column - 1).cloned().unwrap_or_default(),
        }))
    }

    pub(super) fn constraint_definition(&self, oid: u32) -> Result<Option<String>> {
        if let Some((key, columns, _)) = self.key(oid)? {
            let kind = if key.kind == KeyKind::Primary { "PRIMARY KEY" } else { "UNIQUE" };
            return Ok(Some(format!("{kind} ({})", columns.join(", "))));
        }
        let table = oids::table_of_constraint(oid).and_then(|table| self.listing().ok()?.entry(table));
        let Some(entry) = table else { return Ok(None) };
        let shape = self.passing().own_shape(entry);
        let column = shape.columns.iter().find(|column| entry.key_oid(&not_null_name(entry, column)) == oid);
        Ok(column.map(|column| format!("NOT NULL {}", quote_identifier(&column.name))))
    }

    /// Of `pg_rewrite`, or of `pg_depend`. As in PostgreSQL, it is a view's rule that depends on the view and on what it reads,
    /// and an index belongs to its constraint.
    pub(super) fn rule_rows(&self, are_dependencies: bool) -> Result<Vec<Row>> {
        let class = |name| SystemRelation::named("pg_catalog", name).map(|relation| relation.oid);
        let (listing, all, mut rows) = (self.listing()?, self.directory().stored, Vec::new());
        if are_dependencies {
            let views = listing.entries.iter().filter(|it| &*it.schema == "veer").map(|it| ("pg_class", it.oid));
            rows.extend(views.chain([("pg_namespace", self.schema_oid("veer"))]).map(|(catalog, oid)| {
                row!(classid: class(catalog), objid: oid, refclassid: class("pg_extension"), refobjid: oids::OWN_EXTENSION, deptype: "e")
            }));
        }
        for entry @ Entry { oid, schema, listed, .. } in &listing.entries {
            for key in listed.keys.constraints.iter().filter(|_| are_dependencies).map(|name| entry.key_oid(name)) {
                rows.push(row!(classid: class("pg_class"), objid: key, refclassid: class("pg_constraint"), refobjid: key, deptype: "i"));
            }
            let view = all.object(&Name::of_relation(schema, &listed.name)).and_then(Object::view);
            let Some(Object::View { binding, query, .. }) = view.filter(|_| self.may_open(schema, &listed.name)) else {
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
            // GROUP BY may rely on a primary key, which a dump must then make first.
            let grouped = read.clone().filter(|_| query.to_ascii_lowercase().contains("group"));
            for table in grouped.filter_map(|oid| listing.entry(oid)) {
                rows.extend(table.listed.keys.constraints.iter().map(|name| {
                    row!(classid: class("pg_rewrite"), objid: rule, refclassid: class("pg_constraint"), refobjid: table.key_oid(name), deptype: "n")
                }));
            }
            for (needed, kind) in read.map(|read| (read, "n")).chain([(*oid, "i")]) {
                rows.push(row!(classid: class("pg_rewrite"), objid: rule, refclassid: class("pg_class"), refobjid: needed, deptype: kind));
            }
        }
        Ok(rows)
    }
}
