//! Checks and makes the changes to stored definitions. The calls block.

use std::collections::BTreeSet;

use veer_expr::{Error, Field, Result, bail, error};
use veer_planner::Catalog;
use veer_planner::parse::{Commented, Define, TableName, read_only};
use veer_storage::definitions::{Definitions, Entry, Name, Object};

use crate::lookup::check_not_empty;
use crate::source::{Listed, View};
use crate::stored::{mounted_names, object, relation_name, schema_name, stored_view, within};
use crate::temporary::Content;
use crate::views::NewView;
use crate::visible::Visible;

type Notices = Vec<String>;

fn no_schema(schema: &str) -> Error {
    error!(INVALID_SCHEMA_NAME, "schema \"{schema}\" does not exist")
}

fn kind(is_view: bool) -> &'static str {
    if is_view { "view" } else { "table" }
}

fn described(all: &Definitions, name: &Name) -> String {
    match &name.relation {
        Some(relation) => {
            format!("{} {}.{relation}", kind(matches!(object(all, name), Some(Object::View { .. }))), name.schema)
        }
        None => format!("schema {}", name.schema),
    }
}

/// The error, or a notice in its place.
fn skip(allowed: bool, error: Error) -> Result<Notices> {
    if allowed { Ok(vec![format!("{error}, skipping")]) } else { Err(error) }
}

fn still_needed(needed: &str, dependent: &str) -> Error {
    error!(DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop {needed} because other objects depend on it")
        .with_detail(format!("{dependent} depends on {needed}"))
        .with_hint("Use DROP ... CASCADE to drop the dependent objects too.")
}

impl Visible {
    /// Also gives the session's temporary views that read what has been dropped.
    pub fn define(&self, define: &Define) -> Result<(Notices, Vec<String>)> {
        if !self.user().is_admin {
            let denied = error!(INSUFFICIENT_PRIVILEGE, "permission denied for {}", define.tag());
            return Err(denied.with_detail("Only admins may change stored definitions."));
        }
        let log = &self.engine.lakes().definitions;
        let (before, notices) = (log.current()?, self.apply(define)?);
        if self.temporary.is_empty() || !matches!(define, Define::DropSchemas { .. } | Define::DropRelations { .. }) {
            return Ok((notices, Vec::new()));
        }
        let after = log.current()?;
        let dropped = before.keys().filter(|name| object(&before, name).is_some() && object(&after, name).is_none());
        Ok((notices, dropped.flat_map(|name| self.temporary_readers(name)).cloned().collect()))
    }

    fn apply(&self, define: &Define) -> Result<Notices> {
        match define {
            Define::CreateSchema { name, if_not_exists } => self.create_schema(name, *if_not_exists),
            Define::DropSchemas { names, if_exists, cascade } => self.drop_schemas(names, *if_exists, *cascade),
            Define::CreateView { name, replace, definition } => {
                self.create_view(name, self.new_view(definition)?, *replace)
            }
            Define::CreateExternalTable { name, if_not_exists, format, location } => {
                check_not_empty(location)?;
                let table = Object::ExternalTable { location: location.clone(), format: format.clone() };
                let is_there = *if_not_exists && self.find(name)?.is_some();
                if !is_there {
                    self.stored.files(&name.name, location, format.as_deref(), &|_, _| true)?;
                }
                self.create(name, table, None, *if_not_exists)
            }
            Define::DropRelations { names, is_view, if_exists, cascade } => {
                self.drop_relations(names, *is_view, *if_exists, *cascade, define.tag())
            }
            Define::Comment { target, text } => self.comment(target, text.as_ref()).map(|()| Vec::new()),
        }
    }

    /// No name means everything.
    pub fn refresh(&self, table: Option<&TableName>) -> Result<()> {
        let lakes = self.engine.lakes();
        let Some(table) = table else {
            lakes.refresh();
            return Ok(());
        };
        lakes.definitions.refresh();
        lakes.refresh_table(&table.name);
        match self.find(table)?.ok_or_else(|| table.missing("relation"))? {
            (_, Listed { is_view: true, .. }) => lakes.refresh(),
            (_, Listed { name, .. }) => lakes.refresh_table(&name),
        }
        Ok(())
    }

    /// Whether one of the names stands for a stored view or an external table.
    pub fn names_a_definition(&self, names: &[TableName]) -> Result<bool> {
        let all = self.engine.lakes().definitions.current()?;
        let found = names.iter().map(|name| self.find_to_drop(name)).collect::<Result<Vec<_>>>()?;
        Ok(found.iter().flatten().any(|(schema, listed)| object(&all, &relation_name(schema, &listed.name)).is_some()))
    }

    /// With its schema.
    fn find(&self, table: &TableName) -> Result<Option<(String, Listed)>> {
        for schema in self.searched(table.schema.as_deref()) {
            let mut listed = self.list(&schema)?;
            listed.retain(|it| it.name == table.name || it.name.to_ascii_lowercase() == table.name);
            if let Some(found) = listed.iter().find(|it| it.name == table.name || listed.len() == 1) {
                return Ok(Some((schema, found.clone())));
            }
        }
        Ok(None)
    }

    /// Nothing is dropped under another spelling than its own.
    fn find_to_drop(&self, table: &TableName) -> Result<Option<(String, Listed)>> {
        Ok(self.find(table)?.filter(|(_, listed)| listed.name == table.name))
    }

    fn change<T>(&self, edit: impl FnMut(&mut Definitions) -> Result<T>) -> Result<T> {
        self.engine.lakes().definitions.change(edit)
    }

    fn is_lake(&self, schema: &str) -> bool {
        self.engine.lakes().tables(schema).is_ok_and(|tables| tables.is_some())
    }

    /// A lake that is no longer mounted leaves a schema behind while views remain in it.
    fn has_schema(&self, all: &Definitions, schema: &str) -> bool {
        self.is_lake(schema)
            || object(all, &schema_name(schema)).is_some()
            || within(all, schema).any(|(_, entry)| entry.object.is_some())
    }

    fn check_not_built_in(&self, schema: &str) -> Result<()> {
        if self.is_temporary_schema(schema) {
            return Err(Error::unsupported("this statement on a temporary relation"));
        } else if self.is_built_in(schema) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to change the system schema \"{schema}\"");
        }
        Ok(())
    }

    fn create_schema(&self, schema: &str, if_not_exists: bool) -> Result<Notices> {
        if schema.starts_with("pg_") {
            let error = error!(RESERVED_NAME, "unacceptable schema name \"{schema}\"");
            return Err(error.with_detail("The prefix \"pg_\" is reserved for system schemas."));
        }
        self.change(|all| {
            if self.has_schema(all, schema) || self.is_built_in(schema) {
                return skip(if_not_exists, error!(DUPLICATE_SCHEMA, "schema \"{schema}\" already exists"));
            }
            all.insert(schema_name(schema), Entry { object: Some(Object::Schema), ..Entry::default() });
            Ok(Vec::new())
        })
    }

    fn drop_schemas(&self, schemas: &[String], if_exists: bool, cascade: bool) -> Result<Notices> {
        for schema in schemas {
            self.check_not_built_in(schema)?;
            if self.is_lake(schema) {
                bail!(DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop schema {schema} because a lake is mounted there");
            }
        }
        self.change(|all| {
            let (found, missing): (Vec<_>, Vec<_>) = schemas.iter().partition(|schema| self.has_schema(all, schema));
            let skipped =
                missing.iter().map(|schema| skip(if_exists, no_schema(schema))).collect::<Result<Vec<_>>>()?;
            let found: Vec<_> = found.iter().map(|schema| schema_name(schema)).collect();
            Ok([skipped.concat(), self.remove(all, &found, cascade)?].concat())
        })
    }

    fn create_view(&self, name: &TableName, new: NewView, replace: bool) -> Result<Notices> {
        if new.view.inputs().iter().any(|input| self.is_temporary_schema(&input.schema)) {
            let error = Error::unsupported("a stored view of a temporary relation");
            return Err(error.with_hint("Use CREATE TEMPORARY VIEW."));
        }
        let all = self.engine.lakes().definitions.current()?;
        let inputs = new.view.inputs().iter().map(|input| relation_name(&input.schema, &input.name));
        let reads = inputs.filter(|name| object(&all, name).is_some()).collect();
        let View { text: query, columns, search_path, binding, options, .. } = new.view;
        let view = Object::View { query, columns, search_path, reads, binding, options, has_first_grammar: false };
        self.create(name, view, replace.then_some(&new.fields), false)
    }

    /// The session's temporary views that read it.
    fn temporary_readers<'a>(&'a self, read: &'a Name) -> impl Iterator<Item = &'a String> {
        let reads = |view: &View| read.relation.as_ref().is_some_and(|name| view.input(&read.schema, name).is_some());
        let readers =
            self.temporary.iter().filter(move |(_, it)| matches!(&it.content, Content::View(view, _) if reads(view)));
        readers.map(|(name, _)| name)
    }

    /// Also removes the definitions that depend on them, if `cascade` allows it.
    fn remove(&self, all: &mut Definitions, named: &[Name], cascade: bool) -> Result<Notices> {
        let (mut gone, mut notices) = (BTreeSet::from_iter(named.iter().cloned()), Vec::new());
        let mut pending = named.to_vec();
        while let Some(needed) = pending.pop() {
            if let Some(view) = self.temporary_readers(&needed).next().filter(|_| !cascade) {
                return Err(still_needed(&described(all, &needed), &format!("view {view}")));
            }
            for (name, entry) in all.iter() {
                let depends = match &entry.object {
                    Some(Object::View { reads, .. }) if reads.contains(&needed) => true,
                    _ => needed.relation.is_none() && name.schema == needed.schema,
                };
                if depends && gone.insert(name.clone()) && entry.object.is_some() {
                    if !cascade {
                        return Err(still_needed(&described(all, &needed), &described(all, name)));
                    }
                    notices.push(format!("drop cascades to {}", described(all, name)));
                    pending.push(name.clone());
                }
            }
        }
        all.retain(|name, _| !gone.contains(name));
        Ok(notices)
    }

    /// With `replacing`, a view of that name may give way to one with these columns.
    fn create(
        &self,
        table: &TableName,
        new: Object,
        replacing: Option<&[Field]>,
        if_not_exists: bool,
    ) -> Result<Notices> {
        self.change(|all| {
            let first = || self.named_path().into_iter().find(|it| self.has_schema(all, it) || self.is_built_in(it));
            let schema = table.schema.clone().or_else(first);
            let schema =
                schema.ok_or_else(|| error!(INVALID_SCHEMA_NAME, "no schema has been selected to create in"))?;
            self.check_not_built_in(&schema)?;
            if !self.has_schema(all, &schema) {
                return Err(no_schema(&schema));
            }
            if let Object::View { reads, .. } = &new
                && let Some(gone) = reads.iter().find(|name| object(all, name).is_none())
            {
                bail!(UNDEFINED_TABLE, "relation \"{}\" does not exist", gone.relation.as_deref().unwrap_or_default());
            }
            let name = relation_name(&schema, &table.name);
            let mounted = mounted_names(self.engine.lakes(), all, &schema)?;
            let is_in_lake = mounted.iter().any(|known| *known == table.name || known.to_lowercase() == table.name)
                && (if_not_exists || !self.is_located_in(&new, &schema, &table.name));
            match (object(all, &name), replacing) {
                (None, _) if !is_in_lake => drop(all.remove(&name)),
                (Some(old), Some(fields)) => {
                    self.check_replacement(&schema, stored_view(&table.name, old)?.into(), fields)?
                }
                (None, Some(_)) => bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a view", table.name),
                _ => return skip(if_not_exists, error!(DUPLICATE_TABLE, "relation \"{}\" already exists", table.name)),
            }
            all.entry(name).or_default().object = Some(new.clone());
            Ok(Vec::new())
        })
    }

    /// Whether it is an external table with a log within that table of a lake, whose place it may then take. That is how
    /// an Iceberg table without a version hint gets its metadata file.
    fn is_located_in(&self, new: &Object, schema: &str, table: &str) -> bool {
        let Object::ExternalTable { location, format: Some(_) } = new else { return false };
        self.engine.lakes().locate(location, |own_schema, own| own_schema == schema && own == Some(table)).is_ok()
    }

    fn drop_relations(
        &self,
        tables: &[TableName],
        is_view: bool,
        if_exists: bool,
        cascade: bool,
        command: &str,
    ) -> Result<Notices> {
        let found = tables.iter().map(|table| self.find_to_drop(table)).collect::<Result<Vec<_>>>()?;
        self.change(|all| {
            let (mut names, mut notices) = (Vec::new(), Vec::new());
            for (table, found) in tables.iter().zip(&found) {
                found.iter().try_for_each(|(schema, _)| self.check_not_built_in(schema))?;
                let name = found.as_ref().map(|(schema, listed)| relation_name(schema, &listed.name));
                match (found, name.filter(|name| object(all, name).is_some())) {
                    (Some((_, listed)), _) if listed.is_view != is_view => {
                        bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a {}", table.name, kind(is_view))
                    }
                    (_, Some(name)) => names.push(name),
                    (Some((schema, _)), None) if !is_view && self.is_lake(schema) => return Err(read_only(command)),
                    _ => notices.extend(skip(if_exists, table.missing(kind(is_view)))?),
                }
            }
            Ok([notices, self.remove(all, &names, cascade)?].concat())
        })
    }

    fn comment(&self, target: &Commented, text: Option<&String>) -> Result<()> {
        let find = |table| self.find(table)?.ok_or_else(|| table.missing("relation"));
        let (name, column) = match target {
            Commented::Schema(schema) => (schema_name(schema), None),
            Commented::Relation { name, is_view } => match find(name)? {
                (schema, listed) if listed.is_view == *is_view => (relation_name(&schema, &listed.name), None),
                _ => bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a {}", name.name, kind(*is_view)),
            },
            Commented::Column(table, column) => {
                let (schema, listed) = find(table)?;
                let found = self.relation(Some(&schema), &listed.name)?.ok_or_else(|| table.missing("relation"))?;
                let fields = self.listing()?.entry(found.oid).map(|entry| self.columns_of(entry)).unwrap_or_default();
                let exact = fields.iter().find(|field| field.name == *column);
                let field = exact.or(fields.iter().find(|field| field.name.to_ascii_lowercase() == *column));
                let field = field.ok_or_else(|| {
                    error!(UNDEFINED_COLUMN, "column \"{column}\" of relation \"{}\" does not exist", table.name)
                })?;
                (relation_name(&schema, &listed.name), Some(field.name.clone()))
            }
        };
        self.check_not_built_in(&name.schema)?;
        self.change(|all| {
            if !self.has_schema(all, &name.schema) {
                return Err(no_schema(&name.schema));
            }
            let entry = all.entry(name.clone()).or_default();
            match (&column, text) {
                (None, _) => entry.comment = text.cloned(),
                (Some(column), Some(text)) => drop(entry.column_comments.insert(column.clone(), text.clone())),
                (Some(column), None) => drop(entry.column_comments.remove(column)),
            }
            Ok(())
        })
    }
}
