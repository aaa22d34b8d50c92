//! The statements that make, fill and drop temporary tables and views.

use std::collections::BTreeMap;
use std::sync::Arc;

use veer_catalog::settings::Setting;
use veer_catalog::{Collector, Content, Temporaries, Temporary, TemporaryTable, check_distinct, renamed};
use veer_exec::Keeper;
use veer_expr::{Attribute, Batch, Column, Ctype, Derivation, Field, Result, Value, bail, error};
use veer_planner::Catalog;
use veer_planner::parse::{CreateTable, OnCommit, Query, TableName, ViewDefinition, read_only};

use super::query::Planned;
use super::{Parameters, Session};
use crate::blocking::blocking;

/// Where INSERT or COPY puts rows.
pub struct Target {
    pub table: Arc<TemporaryTable>,
    /// The table's column for each that is given.
    pub positions: Vec<usize>,
}

impl Target {
    pub fn fields(&self) -> Vec<Field> {
        self.positions.iter().map(|&position| self.table.fields[position].clone()).collect()
    }

    /// With NULL in the other columns.
    pub fn widened(&self, given: &Batch) -> Batch {
        let nulls =
            self.table.fields.iter().map(|field| Column::constant(&Value::Null, field.ty.physical(), given.rows));
        let mut columns: Vec<_> = nulls.collect();
        self.positions.iter().zip(&given.columns).for_each(|(&position, column)| columns[position] = column.clone());
        Batch::new(columns, given.rows)
    }
}

/// Applies ON COMMIT.
pub fn committed(mut all: Temporaries) -> Temporaries {
    let passing = all.iter().filter_map(|(name, it)| Some((name.clone(), it.table()?.clone())));
    for (name, table) in passing.filter(|(_, table)| table.on_commit != OnCommit::Preserve).collect::<Vec<_>>() {
        match (table.on_commit, Arc::make_mut(&mut all)) {
            (OnCommit::Drop, all) => drop(remove(all, &name)),
            (_, all) => replace(all, table.emptied()),
        }
    }
    all
}

fn replace(all: &mut BTreeMap<String, Temporary>, table: TemporaryTable) {
    all.entry(table.name.clone()).and_modify(|known| known.content = Content::Table(table.into()));
}

/// Also removes the views that depend on it, and gives their names.
pub(super) fn remove(all: &mut BTreeMap<String, Temporary>, name: &str) -> Vec<String> {
    let (mut gone, mut views) = (Vec::from_iter(all.remove(name).map(|it| it.oid)), Vec::new());
    while let Some(oid) = gone.pop() {
        let depends =
            |_: &String, it: &mut Temporary| matches!(&it.content, Content::View(_, reads) if reads.contains(&oid));
        for (name, view) in all.extract_if(.., depends) {
            gone.push(view.oid);
            views.push(name);
        }
    }
    views
}

impl Session {
    pub(super) fn temporaries(&mut self) -> &mut BTreeMap<String, Temporary> {
        Arc::make_mut(&mut self.transaction().scope.temporary)
    }

    pub(super) fn check_writable(&mut self, command: &str) -> Result<()> {
        if self.transaction().scope.current.is_on(Setting::ReadOnly) {
            bail!(READ_ONLY_SQL_TRANSACTION, "cannot execute {command} in a read-only transaction");
        }
        Ok(())
    }

    /// Refuses a name that stands for anything else than a temporary relation.
    async fn temporary(&mut self, table: &TableName, command: &'static str) -> Result<Option<Temporary>> {
        let (catalog, table) = (self.catalog()?, table.clone());
        blocking(move || {
            for schema in catalog.searched(table.schema.as_deref()) {
                if !catalog.is_temporary_schema(&schema) {
                    let names = catalog.relation_names(Some(&schema))?;
                    // A stored view of this very name would not have come here.
                    if names.iter().any(|name| name.eq_ignore_ascii_case(&table.name)) {
                        return match command {
                            "DROP VIEW" if !names.contains(&table.name) => Ok(None),
                            "DROP VIEW" if !catalog.is_built_in(&schema) => {
                                Err(error!(WRONG_OBJECT_TYPE, "\"{}\" is not a view", table.name))
                            }
                            _ => Err(read_only(command)),
                        };
                    }
                } else if let Some(found) = catalog.temporary.get(&table.name) {
                    return Ok(Some(found.clone()));
                }
            }
            Ok(None)
        })
        .await
    }

    /// No `columns` means all.
    pub(super) async fn target(
        &mut self,
        name: &TableName,
        columns: &[String],
        command: &'static str,
    ) -> Result<Target> {
        let found = self.temporary(name, command).await?.ok_or_else(|| name.missing("relation"))?;
        let table = found.table().ok_or_else(|| error!(WRONG_OBJECT_TYPE, "\"{}\" is not a table", name.name))?.clone();
        check_distinct(columns.iter())?;
        let position = |column: &String| {
            let position = table.fields.iter().position(|field| field.name == *column);
            position.ok_or_else(|| {
                error!(UNDEFINED_COLUMN, "column \"{column}\" of relation \"{}\" does not exist", name.name)
            })
        };
        let positions = match columns {
            [] => (0..table.fields.len()).collect(),
            _ => columns.iter().map(position).collect::<Result<_>>()?,
        };
        Ok(Target { table, positions })
    }

    pub(super) async fn create_table(&mut self, create: CreateTable, parameters: Parameters) -> Result<String> {
        let CreateTable { name, query, columns, on_commit, .. } = create;
        let tag = if create.is_from_query { "CREATE TABLE AS" } else { "CREATE TABLE" };
        self.check_writable(tag)?;
        if self.temporaries().contains_key(&name) {
            let exists = error!(DUPLICATE_TABLE, "relation \"{name}\" already exists");
            if !create.if_not_exists {
                return Err(exists);
            }
            self.notice(format!("{exists}, skipping"));
            return Ok(tag.to_owned());
        }
        let planned = self.plan(&query, None, parameters).await?;
        if planned.analyzed.columns().iter().any(has_own_collation) {
            return Err(veer_expr::Error::unsupported("a table's column with a collation of its own"));
        }
        let fields = renamed(planned.columns.fields.clone(), columns.iter().map(|(name, _)| name))?;
        let not_null = (0..fields.len()).map(|index| columns.get(index).is_some_and(|column| column.1)).collect();
        let positions = (0..fields.len()).collect();
        let keeper = self.table_keeper();
        let table = Arc::new(TemporaryTable::new(name.clone(), fields, not_null, on_commit, keeper));
        self.temporaries().insert(name, Temporary::new(Content::Table(table.clone())));
        Ok(match create.with_data {
            true => format!("SELECT {}", self.fill(Target { table, positions }, planned).await?),
            false => tag.to_owned(),
        })
    }

    pub(super) async fn insert(
        &mut self,
        table: &TableName,
        columns: &[String],
        query: Result<Query>,
        parameters: Parameters,
    ) -> Result<usize> {
        let target = self.target(table, columns, "INSERT").await?;
        let planned = self.plan(&query?, Some(target.fields()), parameters).await?;
        if planned.columns.fields.len() < columns.len() {
            bail!(SYNTAX_ERROR, "INSERT has more target columns than expressions");
        }
        self.fill(target, planned).await
    }

    pub(super) fn table_keeper(&self) -> Keeper {
        self.engine.keeper("a temporary table", &self.usage())
    }

    async fn fill(&mut self, target: Target, planned: Planned) -> Result<usize> {
        let mut rows = target.table.collector(self.table_keeper());
        let mut results = self.engine.execute(&planned.plan, &planned.usage, Ok);
        while let Some(batch) = results.next().await? {
            rows.add(&target.widened(&batch))?;
        }
        self.store(rows)
    }

    /// Gives the number of rows.
    pub fn store(&mut self, rows: Collector) -> Result<usize> {
        let (count, table) = (rows.rows(), rows.finish()?);
        replace(self.temporaries(), table);
        Ok(count)
    }

    pub(super) async fn create_view(&mut self, name: String, replaces: bool, definition: ViewDefinition) -> Result<()> {
        self.check_writable("CREATE VIEW")?;
        let (catalog, known) = (self.catalog()?, self.temporaries().get(&name).map(|it| it.content.clone()));
        let content = blocking(move || {
            let new = catalog.new_view(&definition)?;
            if let (Some(Content::View(old, _)), true) = (known, replaces) {
                catalog.check_replacement("pg_temp", old, &new.fields)?;
            }
            Ok(Content::View(new.view.into(), new.relations.into()))
        })
        .await?;
        match self.temporaries().get_mut(&name) {
            None => drop(self.temporaries().insert(name, Temporary::new(content))),
            Some(_) if !replaces => bail!(DUPLICATE_TABLE, "relation \"{name}\" already exists"),
            Some(known) if known.table().is_some() => bail!(WRONG_OBJECT_TYPE, "\"{name}\" is not a view"),
            Some(known) => known.content = content,
        }
        Ok(())
    }

    /// Follows the CASCADE of a stored definition.
    pub(super) fn drop_dependent_views(&mut self, names: Vec<String>) {
        for name in names {
            if self.temporaries().contains_key(&name) {
                let further = remove(self.temporaries(), &name);
                [name].iter().chain(&further).for_each(|view| self.notice(format!("drop cascades to view {view}")));
            }
        }
    }

    pub(super) async fn truncate(&mut self, tables: &[TableName]) -> Result<()> {
        self.check_writable("TRUNCATE TABLE")?;
        for name in tables {
            let emptied = self.target(name, &[], "TRUNCATE TABLE").await?.table.emptied();
            replace(self.temporaries(), emptied);
        }
        Ok(())
    }

    pub(super) async fn drop_relations(
        &mut self,
        tables: &[TableName],
        is_view: bool,
        if_exists: bool,
        cascade: bool,
    ) -> Result<&'static str> {
        let (kind, command) = if is_view { ("view", "DROP VIEW") } else { ("table", "DROP TABLE") };
        self.check_writable(command)?;
        let mut left = self.temporaries().clone();
        for table in tables {
            let name = &table.name;
            match self.temporary(table, command).await? {
                None if if_exists => self.notice(format!("{}, skipping", table.missing(kind))),
                None => return Err(table.missing(kind)),
                Some(found) if found.table().is_none() != is_view => {
                    bail!(WRONG_OBJECT_TYPE, "\"{name}\" is not a {kind}")
                }
                Some(_) => {
                    let is_named = |view: &String| tables.iter().any(|table| table.name == *view);
                    for view in remove(&mut left, name).into_iter().filter(|view| !is_named(view)) {
                        if !cascade {
                            return Err(error!(
                                DEPENDENT_OBJECTS_STILL_EXIST,
                                "cannot drop {kind} {name} because other objects depend on it"
                            )
                            .with_detail(format!("view {view} depends on it")));
                        }
                        self.notice(format!("drop cascades to view {view}"));
                    }
                }
            }
        }
        *self.temporaries() = left;
        Ok(command)
    }
}

/// A table would forget it.
fn has_own_collation(column: &Attribute) -> bool {
    matches!(column.collation(), Derivation::Explicit(it) | Derivation::Implicit(it) if it.ctype != Ctype::default())
}
