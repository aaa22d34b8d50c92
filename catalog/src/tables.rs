//! Makes tables, and enforces their keys. The calls block.

use std::sync::Arc;

use veer_expr::format::to_text;
use veer_expr::{
    Attribute, ColumnShape, Ctype, Derivation, Error, Expr, Field, Result, TableShape, UniqueKey, bail, error,
};
use veer_planner::parse::{ColumnDefinition, CreateTable, KeyDefinition, TableName, read_only};
use veer_planner::{
    Catalog, Parameters, Plan, Purpose, Table, analyze_for, column_rounding, duplicates, lasting_default,
};
use veer_storage::definitions::{Name, Object};

use crate::columns::{check_distinct, renamed};
use crate::draft::{Draft, StoredDraft};
use crate::stored::kind_of;
use crate::visible::Visible;
use crate::writable::{Rows, Writable};

/// Does nothing if it has one on the same columns. Gives its position if it is new.
pub fn add_key(shape: &mut TableShape, table: &str, key: &KeyDefinition) -> Result<Option<usize>> {
    let (columns, is_primary) = (shape.positions(&key.columns, table)?, key.is_primary);
    let implied = if is_primary { format!("{table}_pkey") } else { format!("{table}_{}_key", key.columns.join("_")) };
    let name = key.name.clone().unwrap_or(implied);
    if is_primary && shape.keys.iter().any(|known| known.is_primary) {
        bail!(INVALID_TABLE_DEFINITION, "multiple primary keys for table \"{table}\" are not allowed");
    } else if key.name.is_some() && shape.keys.iter().any(|known| known.name == name) {
        bail!(DUPLICATE_TABLE, "relation \"{name}\" already exists");
    } else if !is_primary && shape.keys.iter().any(|known| known.columns == columns) {
        return Ok(None);
    }
    columns.iter().for_each(|&column| shape.columns[column].is_required |= is_primary);
    shape.keys.push(UniqueKey { name, columns, is_primary });
    Ok(Some(shape.keys.len() - 1))
}

/// A table would forget it.
fn has_own_collation(column: &Attribute) -> bool {
    matches!(column.collation(), Derivation::Explicit(it) | Derivation::Implicit(it) if it.ctype != Ctype::default())
}

/// `rows` is the query that the table is made of.
pub fn shape_of_rows(rows: &Plan, names: &[String]) -> Result<TableShape> {
    if rows.columns().iter().any(has_own_collation) {
        return Err(Error::unsupported("a table's column with a collation of its own"));
    }
    let fields = rows.columns().iter().map(|it| Field { name: it.name().to_owned(), ty: it.ty().clone() });
    let columns = renamed(fields.collect(), names.iter())?.into_iter().map(ColumnShape::from).collect();
    Ok(TableShape { columns, ..TableShape::default() })
}

impl Visible {
    pub fn column_shape(&self, definition: &ColumnDefinition) -> Result<ColumnShape> {
        let ColumnDefinition { name, ty, is_required, fill } = definition;
        let env = self.environment();
        let ty = analyze_for(ty, Purpose::Table, self, &env, Parameters::NONE)?.columns.remove(0).ty;
        let rounding = column_rounding(definition)?;
        let column = ColumnShape { name: name.clone(), ty, rounding, is_required: *is_required, fill: fill.clone() };
        Ok(ColumnShape { fill: lasting_default(&column, self, &env)?, ..column })
    }

    /// `rows` is its query, if it has one.
    pub fn table_shape(&self, create: &CreateTable, rows: Option<&Plan>) -> Result<TableShape> {
        let mut shape = rows.map_or(Ok(TableShape::default()), |rows| shape_of_rows(rows, &create.names))?;
        for column in &create.columns {
            shape.columns.push(self.column_shape(column)?);
        }
        check_distinct(shape.columns.iter().map(|column| &column.name))?;
        create.keys.iter().try_for_each(|key| add_key(&mut shape, &create.name.name, key).map(drop))?;
        shape.partition_columns = shape.positions(&create.partition_columns, &create.name.name)?;
        Ok(shape)
    }

    /// The name with its schema, if the user may make a table there, and whether it is taken.
    pub fn place_for_table(&self, name: &TableName, command: &str) -> Result<(TableName, bool)> {
        self.check_may_write(command)?;
        let all = self.stored.definitions()?;
        self.check_may_create(all, name, command)?;
        let schema = self.schema_to_create_in(all, name)?;
        if !self.engine.lakes().can_keep_tables_of(&schema) {
            return Err(read_only(command));
        }
        let is_taken = self.stored.find(&schema, &name.name)?.is_some();
        Ok((TableName { schema: Some(schema), name: name.name.clone() }, is_taken))
    }

    /// Those of the table's keys at these positions. With `added`, only its rows may break them.
    pub fn check_keys(
        &self,
        writable: &Writable,
        keys: impl IntoIterator<Item = usize>,
        added: Option<&Arc<dyn Table>>,
    ) -> Result<()> {
        let (shape, env) = (writable.shape(), self.environment());
        for UniqueKey { name, columns, is_primary } in keys.into_iter().map(|key| &shape.keys[key]) {
            let table = writable.table()?;
            for &column in columns.iter().filter(|_| *is_primary && added.is_none()) {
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

    /// Veer's own tables and materialized views, and the session's temporary tables.
    pub fn own_tables(&self) -> Result<Vec<TableName>> {
        let stored = self
            .stored
            .definitions()?
            .entries()
            .filter(|(_, entry)| matches!(entry.object, Some(Object::Table { .. })));
        let owned =
            stored.filter(|(name, _)| self.may_use(&name.schema) && self.rights().holds(name, "maintain", None));
        let stored = owned.filter_map(|(name, _)| Some((name.schema.clone(), name.relation.clone()?)));
        let temporary = self.temporary.iter().filter(|(_, it)| it.table().is_some());
        let all = temporary.map(|(name, _)| (self.temporary_schema(), name.clone())).chain(stored);
        Ok(all.map(|(schema, name)| TableName { schema: Some(schema), name }).collect())
    }
}

impl Draft {
    /// `name` is from [`Visible::place_for_table`]. The table that it gives has yet to be [put](Draft::put).
    pub fn create_table(
        &mut self,
        catalog: &Visible,
        name: TableName,
        shape: &TableShape,
        view: Option<Object>,
    ) -> Result<Writable> {
        shape.check_width()?;
        let (schema, own_name) = (name.schema.clone().unwrap_or_default(), name.name.clone());
        let (home, table) = catalog.engine.lakes().create_table(&schema, &own_name, shape)?;
        let object = Object::Table { home: home.clone(), view: view.map(Box::new) };
        let kind = kind_of(Some(&object));
        self.take_step(catalog, Arc::new(move |catalog, all| catalog.create(all, &name, object.clone(), None, false)))?;
        let place = Some((Name::of_relation(&schema, &own_name), home));
        Ok(Writable { schema, name: own_name, kind, rows: Rows::Stored(StoredDraft { table, place }) })
    }
}
