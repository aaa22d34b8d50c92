//! The table that a statement changes, if the user may. The calls block.

use std::collections::BTreeSet;
use std::sync::Arc;

use veer_exec::{Keeper, LakeTable, scannable};
use veer_expr::{Error, Fill, Result, TableShape, bail, error};
use veer_planner::parse::{RelationKind, TableName, read_only};
use veer_planner::{Table, Target};
use veer_storage::definitions::{Name, Object};
use veer_storage::{StoredTable, TableDraft};

use crate::draft::StoredDraft;
use crate::settings::Setting;
use crate::source::Definition;
use crate::temporary::TemporaryTable;
use crate::visible::Visible;

/// A table as a statement has left it so far. Each change gives another.
#[derive(Clone)]
pub struct Writable {
    pub schema: String,
    pub name: String,
    pub kind: RelationKind,
    pub rows: Rows,
}

#[derive(Clone)]
pub enum Rows {
    Temporary(Arc<TemporaryTable>),
    Stored(StoredDraft),
}

fn serial_counter(column: &str) -> String {
    format!("veer.serial.{column}")
}

impl Writable {
    pub fn shape(&self) -> &Arc<TableShape> {
        match &self.rows {
            Rows::Temporary(table) => &table.shape,
            Rows::Stored(draft) => &draft.table.shape,
        }
    }

    pub fn table(&self) -> Result<Arc<dyn Table>> {
        match &self.rows {
            Rows::Temporary(table) => table.table(),
            Rows::Stored(draft) => Ok(LakeTable::shared(draft.table.table())),
        }
    }

    /// By the one of the two that applies.
    pub fn changed(
        &self,
        temporary: impl FnOnce(&TemporaryTable) -> Result<TemporaryTable>,
        stored: impl FnOnce(&TableDraft) -> Result<TableDraft>,
    ) -> Result<Writable> {
        let rows = match &self.rows {
            Rows::Temporary(table) => Rows::Temporary(temporary(table)?.into()),
            Rows::Stored(draft) => Rows::Stored(StoredDraft { table: stored(&draft.table)?, ..draft.clone() }),
        };
        Ok(Writable { rows, ..self.clone() })
    }

    /// For a stored table.
    pub fn with_draft(&self, table: TableDraft) -> Writable {
        let Rows::Stored(draft) = &self.rows else { unreachable!("only a stored table has a draft") };
        Writable { rows: Rows::Stored(StoredDraft { table, ..draft.clone() }), ..self.clone() }
    }

    pub fn emptied(&self) -> Result<Writable> {
        self.changed(|table| Ok(table.emptied()), TableDraft::emptied)
    }

    /// Further columns are NULL in its rows.
    pub fn with_shape(&self, shape: &TableShape, keeper: Keeper) -> Result<Writable> {
        shape.check_width()?;
        self.changed(|table| table.with_shape(shape.clone(), keeper), |table| table.with_shape(shape.clone()))
    }

    pub(crate) fn counter(&self, name: &str) -> Option<i64> {
        match &self.rows {
            Rows::Temporary(table) => table.counters.get(name).copied(),
            Rows::Stored(draft) => draft.table.table().counter(name),
        }
    }

    pub(crate) fn with_counter(&self, name: &str, value: i64) -> Result<Writable> {
        self.changed(|table| Ok(table.with_counter(name, value)), |table| table.with_counter(name, value))
    }

    fn serial_columns(&self) -> impl Iterator<Item = &String> {
        self.shape().columns.iter().filter(|column| column.fill == Fill::Serial).map(|column| &column.name)
    }

    /// `last` gives the last number that a serial column has taken.
    pub fn with_serials(&self, last: impl Fn(&str) -> i64) -> Result<Writable> {
        self.serial_columns()
            .try_fold(self.clone(), |table, column| table.with_counter(&serial_counter(column), last(column)))
    }
}

impl Visible {
    /// Any of the `privileges` will do, and none means that only its owner may.
    pub fn writable(&self, table: &TableName, command: &str, privileges: &[&str]) -> Result<Writable> {
        self.rights().failure.clone().map_or(Ok(()), Err)?;
        let (schema, listed) = self.find(table)?.ok_or_else(|| table.missing("relation"))?;
        let (name, kind) = (listed.name, listed.kind);
        if self.is_temporary_schema(&schema) {
            let table = self.temporary[&name].table().ok_or_else(|| RelationKind::Table.mismatch(&name))?;
            return Ok(Writable { schema: self.temporary_schema(), name, kind, rows: Rows::Temporary(table.clone()) });
        }
        self.check_may_write(command)?;
        self.check_not_built_in(&schema)?;
        self.check_may_use(&schema)?;
        let (object, all) = (Name::of_relation(&schema, &name), self.stored.definitions()?);
        if privileges.is_empty() {
            self.check_owns(all, &object)?;
        } else if !privileges.iter().any(|privilege| self.rights().holds(&object, privilege, None)) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied for {kind} {name}");
        }
        let changes_rows = !matches!(privileges, [] | ["maintain"]);
        if kind == RelationKind::MaterializedView && changes_rows {
            bail!(WRONG_OBJECT_TYPE, "cannot change materialized view \"{name}\"");
        } else if !self.has_all_rows(&schema, &name) {
            return Err(Error::unsupported(format!("{command} by a user whom row security limits")));
        }
        let Some(Definition::Table(opened)) = self.stored.open(&schema, &name)? else {
            return Err(if changes_rows {
                Error::unsupported(format!("{command} on a view"))
            } else {
                RelationKind::Table.mismatch(&name)
            });
        };
        // A rewrite would copy them to where the user may read them.
        self.check_foreign_files(&opened)?;
        let opened = scannable(&opened);
        let stored = opened.stored().ok_or_else(|| Error::internal("a lake's table has no files"))?;
        if stored.format != "iceberg" && !stored.lies_in_writable_lake() {
            return Err(read_only(command));
        }
        let table = self.stored.draft(&stored.location).map_or_else(|| TableDraft::of(stored), Ok)?;
        let place = all.object(&object).and_then(Object::home).map(|home| (object.clone(), home.clone()));
        Ok(Writable { schema, name, kind, rows: Rows::Stored(StoredDraft { table, place }) })
    }

    /// `None` if it has no log, or cannot be read.
    pub(crate) fn committed_version(&self, table: &TableName) -> Option<StoredTable> {
        let (schema, listed) = self.find_to_drop(table).ok()??;
        self.stored.definitions().ok()?.object(&Name::of_relation(&schema, &listed.name))?.home()?;
        self.engine.lakes().refresh_table(&listed.name);
        let Definition::Table(opened) = self.stored.open(&schema, &listed.name).ok()?? else { return None };
        scannable(&opened).stored().filter(|stored| stored.version.is_some()).cloned()
    }

    /// Fails unless the transaction may write to some lake.
    pub fn check_may_write(&self, command: &str) -> Result<()> {
        if !self.engine.lakes().has_writable() {
            return Err(read_only(command));
        } else if self.settings.is_on(Setting::ReadOnly) {
            bail!(READ_ONLY_SQL_TRANSACTION, "cannot execute {command} in a read-only transaction");
        }
        Ok(())
    }

    /// For DROP or ALTER of a table that is known by its folder.
    pub fn refusal_for_lake_table(&self, command: &str) -> Error {
        let unsupported = Error::unsupported(format!("{command} of a table that a lake or an Iceberg catalog names"));
        self.check_may_write(command)
            .err()
            .unwrap_or(unsupported.with_hint("Only a table that was made in SQL can be dropped or renamed."))
    }

    pub fn is_temporary(&self, table: &TableName) -> Result<bool> {
        Ok(self.find(table)?.is_some_and(|(schema, _)| self.is_temporary_schema(&schema)))
    }

    pub fn exists(&self, table: &TableName) -> Result<bool> {
        Ok(self.find(table)?.is_some())
    }

    pub fn target(&self, writable: &Writable) -> Result<Target> {
        let Writable { schema, name, kind, .. } = writable.clone();
        let (catalog, object, table) = (self.clone(), Name::of_relation(&schema, &name), name.clone());
        let check = move |privilege: &str, column: Option<&str>| {
            let is_held = match privilege {
                _ if catalog.is_temporary_schema(&object.schema) => true,
                "select" => {
                    let is_among = |granted: BTreeSet<String>| column.is_none_or(|it| granted.contains(it));
                    catalog.may_open(&object.schema, &table)
                        && catalog.granted_columns(&object.schema, &table).is_none_or(is_among)
                }
                _ => catalog.rights().holds(&object, privilege, column),
            };
            if is_held { Ok(()) } else { Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied for {kind} {table}")) }
        };
        let last = |column: &String| Arc::new(writable.counter(&serial_counter(column)).unwrap_or(0).into());
        let serials = writable.serial_columns().map(|column| (column.clone(), last(column))).collect();
        let (table, shape) = (writable.table()?, writable.shape().clone());
        Ok(Target { schema, name, table, shape, serials, check: Box::new(check), given_rows: None })
    }
}
