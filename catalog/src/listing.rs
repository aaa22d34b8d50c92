//! Every schema and relation that a user sees, by OID. Made once for a statement that asks, from names alone.

use std::collections::HashMap;
use std::sync::Arc;

use veer_expr::{Field, Result, TableShape};
use veer_planner::parse::RelationKind;
use veer_planner::{Body, Catalog, Table};

use crate::source::{Entry, Listing, Schema};
use crate::system::facts::SystemRelation;
use crate::visible::Visible;

impl Visible {
    pub(crate) fn listing(&self) -> Result<&Listing> {
        self.listing.get_or_init(|| self.outermost().list_all()).as_ref().map_err(Clone::clone)
    }

    fn list_all(&self) -> Result<Listing> {
        let schemas: Vec<_> =
            self.schemas()?.into_iter().map(|schema| (self.schema_oid(&schema.name), schema)).collect();
        let (mut entries, mut first_on_path, path) = (Vec::new(), HashMap::new(), self.path());
        for (schema_oid, Schema { name, .. }) in &schemas {
            let (schema, rank) =
                (Arc::<str>::from(&name[..]), path.iter().position(|own| own == name && self.may_use(name)));
            // One lake that cannot be listed must not hide the others. A query on it gives the cause.
            let relations = self
                .list(name)
                .inspect_err(|cause| tracing::warn!(schema = name, reason = cause.message, "could not list a schema"));
            for listed in relations.unwrap_or_default() {
                if let Some(rank) = rank {
                    let first = first_on_path.entry(listed.name.clone()).or_insert((rank, entries.len()));
                    *first = (rank, entries.len()).min(*first);
                }
                let oid = self.relation_oid(name, &listed.name);
                entries.push(Entry { oid, schema: schema.clone(), schema_oid: *schema_oid, listed, is_on_path: false });
            }
        }
        first_on_path.into_values().for_each(|(_, position)| entries[position].is_on_path = true);
        Ok(Listing::new(schemas, entries))
    }

    /// One relation that cannot be read must not empty a tool's whole list. A query on it gives the cause.
    fn body_of(&self, entry: &Entry) -> Option<Body> {
        let found = Visible { describes: true, ..self.outermost() }.relation(Some(&entry.schema), &entry.listed.name);
        found
            .inspect_err(|error| tracing::debug!(reason = error.message, "a relation is listed without columns"))
            .ok()?
            .map(|found| found.body)
    }

    /// That of a stored or temporary table, if the user may know how many rows it has.
    pub(crate) fn table_of(&self, entry: &Entry) -> Option<Arc<dyn Table>> {
        let is_stored = entry.listed.kind != RelationKind::View
            && SystemRelation::named(&entry.schema, &entry.listed.name).is_none();
        let is_stored = is_stored && self.outermost().has_all_rows(&entry.schema, &entry.listed.name);
        if let Body::Table(table) = is_stored.then(|| self.body_of(entry))?? { Some(table) } else { None }
    }

    /// That of a temporary or a Delta table.
    pub(crate) fn shape_of(&self, entry: &Entry) -> Option<Arc<TableShape>> {
        if self.is_temporary_schema(&entry.schema) {
            return Some(self.temporary.get(&entry.listed.name)?.table()?.shape.clone());
        }
        veer_exec::scannable(&self.table_of(entry)?).stored()?.shape().map(Arc::new)
    }

    pub(crate) fn columns_of(&self, entry: &Entry) -> Vec<Field> {
        if let Some(system) = SystemRelation::named(&entry.schema, &entry.listed.name) {
            return system.fields();
        }
        match self.body_of(entry) {
            Some(Body::Table(table)) => table.columns().to_vec(),
            Some(Body::View(view)) => self.view_columns(&view).unwrap_or_default(),
            None => Vec::new(),
        }
    }
}
