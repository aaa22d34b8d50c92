//! Makes tables. The calls block.

use std::sync::Arc;

use veer_expr::{Attribute, Collation, ColumnShape, Derivation, Error, Field, KeyKind, Result, TableShape, bail};
use veer_planner::parse::{ColumnDefinition, CreateTable, KeyDefinition, TableName, read_only};
use veer_planner::{Parameters, Plan, Purpose, analyze_for, collation_for, column_rounding, lasting_default};
use veer_storage::definitions::{Name, Object};

use crate::columns::{check_distinct, renamed};
use crate::draft::{Draft, StoredDraft};
use crate::keys::add_key;
use crate::source::{Definition, key_names};
use crate::stored::kind_of;
use crate::visible::Visible;
use crate::writable::{Rows, Writable};

/// `rows` is the query that the table is made of.
pub fn shape_of_rows(rows: &Plan, names: &[String]) -> Result<TableShape> {
    let fields = rows.columns().iter().map(|it| Field { name: it.name().to_owned(), ty: it.ty().clone() });
    let column = |(field, source): (Field, &Attribute)| {
        let collation = match source.collation() {
            Derivation::Implicit(own) | Derivation::Explicit(own) => unless_default(own),
            Derivation::Conflict => {
                bail!(INDETERMINATE_COLLATION, "no collation was derived for column \"{}\"", field.name)
            }
            Derivation::Untracked { .. } if field.ty.is_string() => {
                return Err(Error::unsupported("a table's column with the collation of a record's field"));
            }
            _ => None,
        };
        Ok(ColumnShape { collation, ..field.into() })
    };
    let columns = renamed(fields.collect(), names.iter())?.into_iter().zip(rows.columns()).map(column);
    Ok(TableShape { columns: columns.collect::<Result<_>>()?, ..TableShape::default() })
}

fn unless_default(collation: Collation) -> Option<Collation> {
    (!collation.is_default()).then_some(collation)
}

impl Visible {
    pub fn column_shape(&self, definition: &ColumnDefinition) -> Result<ColumnShape> {
        let ColumnDefinition { name, ty, collation, is_required, fill } = definition;
        let env = self.environment();
        let ty = analyze_for(ty, Purpose::Table, self, &env, Parameters::NONE)?.columns.remove(0).ty;
        let rounding = column_rounding(definition, self)?;
        let collation = collation.as_ref().map(|name| collation_for(&ty, name)).transpose()?.and_then(unless_default);
        let column =
            ColumnShape { name: name.clone(), ty, rounding, collation, is_required: *is_required, fill: fill.clone() };
        Ok(ColumnShape { fill: lasting_default(&column, self, &env)?, ..column })
    }

    /// Absent for any table that was not made in SQL.
    pub(crate) fn declared_shape(&self, schema: &str, table: &str) -> Option<Arc<TableShape>> {
        if self.is_temporary_schema(schema) {
            return Some(self.temporary.get(table)?.table()?.shape.clone());
        }
        self.stored.known_definitions().object(&Name::of_relation(schema, table))?.home()?;
        let Definition::Table(opened) = self.open(schema, table).ok()?? else { return None };
        veer_exec::scannable(&opened).stored()?.shape().map(Arc::new)
    }

    /// `rows` is its query, if it has one.
    pub fn table_shape(&self, create: &CreateTable, rows: Option<&Plan>) -> Result<TableShape> {
        let mut shape = rows.map_or(Ok(TableShape::default()), |rows| shape_of_rows(rows, &create.names))?;
        for column in &create.columns {
            shape.columns.push(self.column_shape(column)?);
        }
        check_distinct(shape.columns.iter().map(|column| &column.name))?;
        let taken = match create.on_commit {
            _ if create.keys.is_empty() => Default::default(),
            Some(_) => self.names_in(&self.temporary_schema())?,
            None => self.names_in(&self.schema_to_create_in(self.stored.definitions()?, &create.name)?)?,
        };
        for (position, key) in create.keys.iter().enumerate() {
            let repeats = |(own, other): (usize, &KeyDefinition)| {
                other.columns == key.columns && (own < position || other.kind == KeyKind::Primary)
            };
            // As in PostgreSQL, one statement makes no two keys that are the same.
            if key.kind == KeyKind::Primary || !create.keys.iter().enumerate().any(repeats) {
                add_key(&mut shape, &create.name.name, key, &taken)?;
            }
        }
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
        let stored = stored.filter(|(schema, name)| self.has_all_rows(schema, name));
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
        let object = Object::Table { home: home.clone(), view: view.map(Box::new), keys: key_names(shape) };
        let kind = kind_of(Some(&object));
        self.take_step(catalog, Arc::new(move |catalog, all| catalog.create(all, &name, object.clone(), None, false)))?;
        let place = Some((Name::of_relation(&schema, &own_name), home));
        Ok(Writable { schema, name: own_name, kind, rows: Rows::Stored(StoredDraft { table, place }) })
    }
}
