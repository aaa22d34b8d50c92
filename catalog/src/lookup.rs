//! Finds schemas and relations, for the planner and for listings.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::block_in_place;
use tokio::time::timeout;
use veer_exec::Usage;
use veer_expr::{AsOf, Error, Result, StoredAs, TableShape, Value, bail, error, interrupt};
use veer_planner::parse::{Query, RelationKind};
use veer_planner::plan::withheld;
use veer_planner::{Body, Catalog, Found, Function, Origin, Plan, RunningPlan, Table, optimize};
use veer_storage::definitions::Name;

use crate::materialized::is_populated;
use crate::oids::{self, CATALOG_SCHEMA};
use crate::source::{Definition, Listed, Schema};
use crate::system::facts::{RELATIONS, SystemRelation};
use crate::system::veer_schema;
use crate::visible::Visible;

/// The tables that one query loads at once.
const MOST_STARTED: usize = 32;

impl Visible {
    pub fn schemas(&self) -> Result<Vec<Schema>> {
        let built_in =
            |name: &str, comment: Option<&str>| Schema { name: name.into(), comment: comment.map(Into::into) };
        let mut schemas =
            vec![built_in("pg_catalog", Some("system catalog schema")), built_in("information_schema", None)];
        let stored = block_in_place(|| self.stored.schemas())?.into_iter();
        let is_seen = |schema: &str| self.rights().sees_all_names || self.rights().may_use(schema);
        schemas.extend(stored.filter(|schema| is_seen(&schema.name) && !self.is_built_in(&schema.name)));
        schemas.push(built_in("veer", Some("views of the server's state")));
        schemas.extend((!self.temporary.is_empty()).then(|| built_in(&self.temporary_schema(), None)));
        Ok(schemas)
    }

    pub fn list(&self, schema: &str) -> Result<Vec<Listed>> {
        let listed = |name: &str, is_view| {
            let kind = if is_view { RelationKind::View } else { RelationKind::Table };
            Listed { name: name.to_owned(), kind, ..Listed::default() }
        };
        Ok(match schema {
            "veer" => veer_schema::VIEWS.iter().map(|name| listed(name, true)).collect(),
            "pg_catalog" | "information_schema" => {
                RELATIONS.iter().filter(|it| it.schema == schema).map(|it| listed(it.name, it.is_view)).collect()
            }
            _ if self.is_temporary_schema(schema) => {
                self.temporary.iter().filter_map(|(name, it)| it.listed(name)).collect()
            }
            // Even the error for a lake that cannot be listed would tell that it is there.
            _ if !self.may_list(schema) => Vec::new(),
            _ if self.is_absent_user_schema(schema)? => Vec::new(),
            _ => {
                let mut stored = block_in_place(|| self.stored.list(schema))?;
                stored.retain(|relation| self.may_see(schema, &relation.name));
                stored
            }
        })
    }

    /// By its exact name.
    pub(crate) fn listed(&self, schema: &str, name: &str) -> Result<Option<Listed>> {
        if self.is_built_in(schema) {
            return Ok(self.list(schema)?.into_iter().find(|listed| listed.name == name));
        } else if !self.may_see(schema, name) || self.is_absent_user_schema(schema)? {
            return Ok(None);
        }
        block_in_place(|| self.stored.find(schema, name))
    }

    fn may_list(&self, schema: &str) -> bool {
        self.may_use(schema) || self.rights().sees_all_names
    }

    fn may_see(&self, schema: &str, name: &str) -> bool {
        self.may_open(schema, name)
            || self.rights().sees_all_names
            || self.may_use(schema) && self.rights().has_any_grant(&Name::of_relation(schema, name))
    }

    pub(crate) fn open(&self, schema: &str, name: &str) -> Result<Option<Definition>> {
        match schema {
            "veer" => Ok(self.veer_view(name)?.map(Definition::Table)),
            "pg_catalog" | "information_schema" => {
                SystemRelation::named(schema, name).map(|relation| self.system_relation(relation)).transpose()
            }
            _ if self.is_temporary_schema(schema) => self.temporary.get(name).map(|it| it.definition()).transpose(),
            _ if self.is_absent_user_schema(schema)? => Ok(None),
            _ if self.may_open(schema, name) => block_in_place(|| self.stored.open(schema, name)),
            _ => Ok(None),
        }
    }

    /// The default search path starts with a schema of the user's name, and must not wait for a catalog that is down.
    fn is_absent_user_schema(&self, schema: &str) -> Result<bool> {
        let is_users = self.users.iter().map(|user| &*user.name).chain([&*self.env.user]).any(|name| name == schema)
            || self.stored.known_definitions().role(schema).is_some();
        Ok(is_users && !block_in_place(|| self.stored.knows_schema(schema))?)
    }

    fn has_others_rights(&self) -> bool {
        self.unlimited || self.definer.is_some()
    }

    /// For a table that a query is about to read.
    fn checked(&self, table: Arc<dyn Table>) -> Result<Arc<dyn Table>> {
        self.inputs.iter().for_each(|inputs| inputs.add_table(&table));
        self.check_foreign_files(&table).map(|()| table)
    }

    pub(crate) fn schema_oid(&self, schema: &str) -> u32 {
        match schema {
            "pg_catalog" => CATALOG_SCHEMA,
            "public" => 2200,
            "information_schema" => 13_000,
            _ if self.is_temporary_schema(schema) => oids::FIRST_TEMPORARY - 1,
            _ => oids::of("schema", "", schema),
        }
    }

    /// The relation must exist.
    pub(crate) fn relation_oid(&self, schema: &str, name: &str) -> u32 {
        match schema {
            "pg_catalog" | "information_schema" => SystemRelation::named(schema, name).map_or(0, |it| it.oid),
            _ if self.is_temporary_schema(schema) => self.temporary.get(name).map_or(0, |it| it.oid),
            _ => oids::of("relation", schema, name),
        }
    }
}

impl Catalog for Visible {
    fn relation(&self, schema: Option<&str>, written: &str) -> Result<Option<Found>> {
        let is_qualified = schema.is_some();
        for schema in self.searched(schema).into_iter().filter(|schema| self.is_in_reach(schema, written)) {
            let name = self.current_name(&schema, written);
            if !self.may_open(&schema, name) && !self.is_absent_user_schema(&schema)? {
                self.refuse(&schema, name, is_qualified)?;
            }
            self.check_holds_no_secured_rows(&schema, name)?;
            let opened = match self.open(&schema, name) {
                Err(cause) if self.is_hidden(&schema, written) => return Err(hidden_cause(cause)),
                opened => opened?,
            };
            let body = match opened {
                // What a view read is gone, and nothing further along the path may stand in for it.
                None if self.known_columns(&schema, written).is_some() => break,
                None => continue,
                Some(Definition::Table(table)) if !self.describes && !is_populated(&table) => {
                    let error = error!(
                        OBJECT_NOT_IN_PREREQUISITE_STATE,
                        "materialized view \"{written}\" has not been populated"
                    );
                    return Err(error.with_hint("Use the REFRESH MATERIALIZED VIEW command."));
                }
                Some(Definition::Table(table)) => Body::Table(self.checked(table)?),
                Some(Definition::View(view)) => {
                    self.inputs
                        .iter()
                        .for_each(|it| it.add((&view.text, &view.columns, view.binding.as_ref().map(|it| it.made))));
                    Body::View(self.opened(&schema, view)?)
                }
            };
            let (oid, restriction) = (self.relation_oid(&schema, name), self.restriction(&schema, name)?);
            self.inputs.iter().filter(|_| restriction.is_some()).for_each(|inputs| inputs.add_unknown());
            let shape = self.declared_shape(&schema, name);
            return Ok(Some(Found { oid, schema, name: written.to_owned(), body, shape, restriction }));
        }
        Ok(None)
    }

    fn files(&self, name: &str, path: &str, stored_as: &StoredAs) -> Result<Arc<dyn Table>> {
        check_not_empty(path)?;
        self.rights().failure.clone().map_or(Ok(()), Err)?;
        let may_read = |schema: &str, table: Option<&str>| self.may_read_files(schema, table);
        match block_in_place(|| self.stored.files(name, path, stored_as, &may_read)) {
            Err(cause) if self.are_files_hidden(path) => Err(hidden_cause(cause)),
            table => table.inspect(|table| self.inputs.iter().for_each(|inputs| inputs.add_table(table))),
        }
    }

    fn table_as_of(&self, table: &dyn Table, as_of: &AsOf) -> Result<Arc<dyn Table>> {
        self.checked(block_in_place(|| table.as_of(as_of))?)
    }

    fn is_hidden(&self, schema: &str, name: &str) -> bool {
        self.has_others_rights()
            && !self.is_built_in(schema)
            && !self.outermost().may_read(schema, self.current_name(schema, name))
    }

    fn are_files_hidden(&self, path: &str) -> bool {
        let reader = self.outermost();
        let may_read = |schema: &str, table: Option<&str>| reader.may_read_files(schema, table);
        self.has_others_rights()
            && !reader.rights().is_unlimited()
            && block_in_place(|| self.engine.lakes().locate(path, may_read).is_err())
    }

    fn known_columns(&self, schema: &str, name: &str) -> Option<&[String]> {
        Some(&self.view.as_ref()?.input(&self.actual_schema(schema), name)?.columns)
    }

    fn refuses_null(&self, Origin { relation, column }: Origin) -> bool {
        let shape = self.listing().ok().and_then(|listing| self.shape_of(listing.entry(relation)?));
        shape.is_some_and(|shape| shape.columns.get(column as usize - 1).is_some_and(|column| column.is_required))
    }

    fn shape(&self, schema: &str, table: &str) -> Option<Arc<TableShape>> {
        self.declared_shape(schema, self.current_name(schema, table))
    }

    fn functions(&self, schema: Option<&str>, name: &str) -> Result<Vec<Function>> {
        self.callable(schema, name)
    }

    fn run(&self, plan: &Plan) -> Result<Vec<Vec<Value>>> {
        const PATIENCE: Duration = Duration::from_millis(10);
        let caps = self.directory().caps(&self.settings, &self.late_bindings.server_settings);
        let usage = Usage::new(&self.engine.tenant(&self.login.name), caps);
        let plan = RunningPlan::new(&optimize(plan, &self.settings.plan_options()).plan);
        let (mut results, mut rows) = (self.engine.execute(&plan, &usage, Ok), Vec::new());
        loop {
            interrupt::point();
            let next = block_in_place(|| self.runtime.block_on(async { timeout(PATIENCE, results.next()).await }));
            match next.ok().transpose()? {
                Some(Some(batch)) => {
                    rows.extend((0..batch.rows).map(|row| batch.columns.iter().map(|it| it.get(row)).collect()))
                }
                Some(None) => return Ok(rows),
                None => {}
            }
        }
    }

    fn expect(&self, query: &Query) {
        let lakes = self.engine.lakes();
        if !lakes.has_remote() {
            return;
        }
        for (written, name) in query.names_in_from().iter().take(MOST_STARTED) {
            for schema in self.searched(written.as_deref()) {
                if !self.is_built_in(&schema) && self.may_open(&schema, name) {
                    lakes.start_table(&schema, name);
                }
            }
        }
    }

    /// A view may read what its reader may not see.
    fn suggestions(&self, schema: Option<&str>) -> Result<Vec<String>> {
        self.outermost().relation_names(schema)
    }

    fn relation_names(&self, schema: Option<&str>) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for schema in self.searched(schema).into_iter().filter(|schema| self.may_use(schema)) {
            let listed = self.list(&schema)?.into_iter().map(|listed| listed.name);
            names.extend(listed.filter(|name| self.is_in_reach(&schema, name)));
            let inputs = self.view.iter().flat_map(|view| view.inputs());
            names.extend(inputs.filter(|it| it.schema == schema && it.renamed.is_some()).map(|it| it.name.clone()));
        }
        Ok(names)
    }
}

/// Why a table cannot be read tells of its files and columns.
fn hidden_cause(cause: Error) -> Error {
    tracing::warn!(state = cause.state.code(), reason = cause.message, "could not read a table of a view");
    withheld(cause, "a table of the view")
}

/// It would stand for a whole lake, and is far more likely a mistake.
pub fn check_not_empty(path: &str) -> Result<()> {
    if path.trim().is_empty() {
        bail!(INVALID_PARAMETER_VALUE, "a path must not be empty");
    }
    Ok(())
}
