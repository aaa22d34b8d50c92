//! Checks and makes the changes to stored definitions, in a copy of them. The calls block.

use std::collections::BTreeSet;

use veer_expr::{Error, Field, Result, bail, error};
use veer_planner::parse::{Commented, Define, RelationKind, TableName};
use veer_planner::{Body, Catalog};
use veer_storage::definitions::{Definitions, Entry, Name, Object, function_of};
use veer_storage::table_of;

use crate::lookup::check_not_empty;
use crate::notices::{Notices, notice, skip};
use crate::source::{Listed, View};
use crate::stored::{kind_of, mounted_names, stored_view};
use crate::temporary::Content;
use crate::visible::Visible;

pub(crate) fn no_schema(schema: &str) -> Error {
    error!(INVALID_SCHEMA_NAME, "schema \"{schema}\" does not exist")
}

fn described(all: &Definitions, name: &Name) -> String {
    match &name.relation {
        Some(key) if let Some((function, parameters)) = function_of(key) => {
            format!("function {}.{function}({parameters})", name.schema)
        }
        Some(relation) => {
            format!("{} {}.{relation}", kind_of(all.object(name)), name.schema)
        }
        None => format!("schema {}", name.schema),
    }
}

fn still_needed(needed: &str, dependent: &str) -> Error {
    error!(DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop {needed} because other objects depend on it")
        .with_detail(format!("{dependent} depends on {needed}"))
        .with_hint("Use DROP ... CASCADE to drop the dependent objects too.")
}

impl Visible {
    /// The session's temporary views that read what `after` no longer has.
    pub(crate) fn orphans(&self, before: &Definitions, after: &Definitions) -> Vec<String> {
        let is_dropped = |name: Name| before.object(&name).is_some() && after.object(&name).is_none();
        let is_orphan =
            |view: &View| view.inputs().iter().any(|it| is_dropped(Name::of_relation(&it.schema, &it.name)));
        let orphans =
            self.temporary.iter().filter(|(_, it)| matches!(&it.content, Content::View(view, _) if is_orphan(view)));
        orphans.map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn apply(&self, all: &mut Definitions, define: &Define) -> Result<Notices> {
        self.check_may_define(define)?;
        match define {
            Define::CreateSchema { name, if_not_exists } => self.create_schema(all, name, *if_not_exists),
            Define::DropSchemas { names, if_exists, cascade } => self.drop_schemas(all, names, *if_exists, *cascade),
            Define::RenameSchema { name, to } => self.rename_schema(all, name, to).map(|()| Notices::new()),
            Define::CreateView { name, replace, definition } => {
                self.check_may_create(all, name, define.tag())?;
                let new = self.new_view(definition)?;
                self.create(all, name, self.view_object(new.view)?, replace.then_some(&new.fields), false)
            }
            Define::AlterRelation { name, kind, if_exists, alteration } => match self.find_to_drop(name)? {
                Some(found) => self.alter_relation(all, found, *kind, alteration).map(|()| Notices::new()),
                None => skip(*if_exists, name.missing("relation")),
            },
            Define::CreateExternalTable { name, if_not_exists, format, location, options } => {
                check_not_empty(location)?;
                let table = Object::ExternalTable {
                    location: location.clone(),
                    format: format.clone(),
                    options: options.clone(),
                };
                let is_there = *if_not_exists && self.find(name)?.is_some();
                if !is_there {
                    let stored_as = veer_planner::stored_as(format.as_deref().or(Some("parquet")), options.clone())?;
                    self.stored.files(&name.name, location, &stored_as, &|_, _| true)?;
                }
                self.create(all, name, table, None, *if_not_exists)
            }
            Define::CreateFunction { name, replace, definition } => {
                self.create_function(all, name, *replace, definition)
            }
            Define::DropFunctions { functions, if_exists, cascade } => {
                self.drop_functions(all, functions, *if_exists, *cascade)
            }
            Define::DropRelations { names, kind, if_exists, cascade } => {
                self.drop_relations(all, names, *kind, *if_exists, *cascade)
            }
            Define::Comment { target, text } => self.comment(all, target, text.as_ref()).map(|()| Vec::new()),
            Define::Role(change) => self.change_role(all, change),
            Define::Membership(change) => self.change_membership(all, change),
            Define::Privileges(change) => self.change_privileges(all, change),
            Define::Policy(change) => self.change_policy(all, change),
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
            (_, Listed { kind: RelationKind::View, .. }) => lakes.refresh(),
            (_, Listed { name, .. }) => lakes.refresh_table(&name),
        }
        Ok(())
    }

    /// Whether one of the names stands for a stored definition.
    pub fn names_a_definition(&self, names: &[TableName]) -> Result<bool> {
        let all = self.stored.definitions()?;
        let found = names.iter().map(|name| self.find_to_drop(name)).collect::<Result<Vec<_>>>()?;
        Ok(found
            .iter()
            .flatten()
            .any(|(schema, listed)| all.object(&Name::of_relation(schema, &listed.name)).is_some()))
    }

    /// With its schema.
    pub(crate) fn find(&self, table: &TableName) -> Result<Option<(String, Listed)>> {
        for schema in self.searched(table.schema.as_deref()) {
            if let Some(exact) = self.listed(&schema, &table.name)? {
                return Ok(Some((schema, exact)));
            }
            // The name of a table that was made in SQL has been spelled on purpose.
            let (mut listed, all) = (self.list(&schema)?, self.stored.known_definitions());
            let is_own = |name: &str| all.object(&Name::of_relation(&schema, name)).and_then(Object::home).is_some();
            listed.retain(|it| it.name.to_ascii_lowercase() == table.name && !is_own(&it.name));
            if let [only] = &listed[..] {
                return Ok(Some((schema, only.clone())));
            }
        }
        Ok(None)
    }

    /// A table that has left its lake, and whose rights or policies wait for its return.
    pub(crate) fn remembered(&self, table: &TableName) -> Result<Option<Name>> {
        let all = self.stored.definitions()?;
        let mut names =
            self.searched(table.schema.as_deref()).into_iter().map(|it| Name::of_relation(&it, &table.name));
        Ok(names.find(|name| self.rights().is_admin && all.get(name).is_some()))
    }

    /// A column of a relation, as that spells it.
    pub(crate) fn column_name(&self, schema: &str, relation: &str, column: &str) -> Result<String> {
        let fields = match self.relation(Some(schema), relation)?.map(|found| found.body) {
            Some(Body::Table(table)) => table.columns().to_vec(),
            Some(Body::View(view)) => self.view_columns(&view)?,
            None => Vec::new(),
        };
        let exact = fields.iter().find(|field| field.name == column);
        let field = exact.or(fields.iter().find(|field| field.name.to_ascii_lowercase() == column));
        let missing = || error!(UNDEFINED_COLUMN, "column \"{column}\" of relation \"{relation}\" does not exist");
        Ok(field.ok_or_else(missing)?.name.clone())
    }

    /// Another session may have dropped it since it was found, and what is stored for it would pass to the next of its name.
    pub(crate) fn check_still_there(&self, all: &Definitions, name: &Name) -> Result<()> {
        match &name.relation {
            _ if !self.has_schema(all, &name.schema) => Err(no_schema(&name.schema)),
            Some(relation) if all.object(name).is_none() && self.stored.definitions()?.object(name).is_some() => {
                bail!(UNDEFINED_TABLE, "relation \"{relation}\" does not exist")
            }
            Some(_) => self.check_unreplaced(all, name),
            None => Ok(()),
        }
    }

    /// Nothing is dropped under another spelling than its own.
    pub(crate) fn find_to_drop(&self, table: &TableName) -> Result<Option<(String, Listed)>> {
        Ok(self.find(table)?.filter(|(_, listed)| listed.name == table.name))
    }

    /// Another session may have put another table in the place of the one that was found, or an admin's view in that of one's own.
    pub(crate) fn check_unreplaced(&self, all: &Definitions, name: &Name) -> Result<()> {
        fn identity<'a>(all: &'a Definitions, name: &Name) -> impl PartialEq + use<'a> {
            let (owner, object) = (all.get(name).and_then(|entry| entry.owner.as_ref()), all.object(name));
            let text = if let Some(Object::View { query, .. }) = object { Some(query) } else { None };
            (owner, object.map(Object::home), text)
        }
        if identity(all, name) != identity(self.stored.definitions()?, name) {
            bail!(SERIALIZATION_FAILURE, "{} has been replaced", described(all, name));
        }
        Ok(())
    }

    pub(crate) fn is_lake(&self, schema: &str) -> bool {
        self.engine.lakes().tables(schema).is_ok_and(|tables| tables.is_some())
    }

    /// Unlike a folder of the first lake, which a stored schema may share its name with.
    fn is_mounted(&self, schema: &str) -> bool {
        self.engine.lakes().mounted_tables(schema).is_ok_and(|tables| tables.is_some())
    }

    /// A lake that is no longer mounted leaves a schema behind while views remain in it.
    pub(crate) fn has_schema(&self, all: &Definitions, schema: &str) -> bool {
        self.is_lake(schema) || all.has_schema(schema)
    }

    pub(crate) fn check_not_built_in(&self, schema: &str) -> Result<()> {
        if self.is_temporary_schema(schema) {
            return Err(Error::unsupported("this statement on a temporary relation"));
        } else if self.is_built_in(schema) {
            bail!(INSUFFICIENT_PRIVILEGE, "permission denied to change the system schema \"{schema}\"");
        }
        Ok(())
    }

    pub(crate) fn create_schema(&self, all: &mut Definitions, schema: &str, if_not_exists: bool) -> Result<Notices> {
        if schema.starts_with("pg_") {
            let error = error!(RESERVED_NAME, "unacceptable schema name \"{schema}\"");
            return Err(error.with_detail("The prefix \"pg_\" is reserved for system schemas."));
        }
        if self.is_mounted(schema) || all.has_schema(schema) || self.is_built_in(schema) {
            return skip(if_not_exists, error!(DUPLICATE_SCHEMA, "schema \"{schema}\" already exists"));
        }
        all.edit(&Name::of_schema(schema), |entry| *entry = Entry { object: Some(Object::Schema), ..Entry::default() });
        Ok(Vec::new())
    }

    fn drop_schemas(
        &self,
        all: &mut Definitions,
        schemas: &[String],
        if_exists: bool,
        cascade: bool,
    ) -> Result<Notices> {
        for schema in schemas {
            self.check_not_built_in(schema)?;
            if self.is_mounted(schema) || self.is_lake(schema) && !self.stored.definitions()?.has_schema(schema) {
                bail!(DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop schema {schema} because a lake is mounted there");
            }
        }
        let (found, missing): (Vec<_>, Vec<_>) = schemas.iter().partition(|schema| self.has_schema(all, schema));
        let skipped = missing.iter().map(|schema| skip(if_exists, no_schema(schema))).collect::<Result<Vec<_>>>()?;
        let found: Vec<_> = found.iter().map(|schema| Name::of_schema(schema)).collect();
        Ok([skipped.concat(), self.remove(all, &found, cascade)?].concat())
    }

    pub(crate) fn check_reads_nothing_temporary(&self, view: &View) -> Result<()> {
        if view.inputs().iter().any(|input| self.is_temporary_schema(&input.schema)) {
            let error = Error::unsupported("a stored view of a temporary relation or function");
            return Err(error.with_hint("Use CREATE TEMPORARY VIEW."));
        }
        Ok(())
    }

    pub(crate) fn view_object(&self, view: View) -> Result<Object> {
        self.check_reads_nothing_temporary(&view)?;
        let all = self.stored.definitions()?;
        let inputs = view.inputs().iter().map(|input| Name::of_relation(&input.schema, &input.name));
        let reads = inputs.filter(|name| all.object(name).is_some()).collect();
        let View { text: query, columns, search_path, binding, options, .. } = view;
        Ok(Object::View { query, columns, search_path, reads, binding, options, has_first_grammar: false })
    }

    /// The session's temporary views that read it.
    pub(crate) fn temporary_readers<'a>(&'a self, read: &'a Name) -> impl Iterator<Item = &'a String> {
        let reads = |view: &View| read.relation.as_ref().is_some_and(|name| view.input(&read.schema, name).is_some());
        let readers =
            self.temporary.iter().filter(move |(_, it)| matches!(&it.content, Content::View(view, _) if reads(view)));
        readers.map(|(name, _)| name)
    }

    /// Also removes the definitions that depend on them, if `cascade` allows it.
    pub(crate) fn remove(&self, all: &mut Definitions, named: &[Name], cascade: bool) -> Result<Notices> {
        let (mut gone, mut notices) = (BTreeSet::from_iter(named.iter().cloned()), Vec::new());
        let mut pending = named.to_vec();
        while let Some(needed) = pending.pop() {
            if let Some(view) = self.temporary_readers(&needed).next().filter(|_| !cascade) {
                return Err(still_needed(&described(all, &needed), &format!("view {view}")));
            }
            let within = all.within(&needed.schema).take_while(|_| needed.relation.is_none());
            let within = within.map(|(relation, _)| Name::of_relation(&needed.schema, relation));
            for name in all.readers_of(&needed).cloned().chain(within) {
                if gone.insert(name.clone()) && all.object(&name).is_some() {
                    if !cascade {
                        return Err(still_needed(&described(all, &needed), &described(all, &name)));
                    }
                    notices.push(notice(format!("drop cascades to {}", described(all, &name))));
                    pending.push(name);
                }
            }
        }
        for name in &gone {
            let readers = all.policies_reading(name).into_iter().filter(|(table, _)| !gone.contains(table));
            for (table, policy) in readers {
                let dependent = format!("policy {policy} on {}", described(all, &table));
                if !cascade {
                    return Err(still_needed(&described(all, name), &dependent));
                }
                notices.push(notice(format!("drop cascades to {dependent}")));
                all.edit(&table, |entry| entry.row_security.policies.remove(&policy));
            }
            all.remove(name);
        }
        Ok(notices)
    }

    pub(crate) fn schema_to_create_in(&self, all: &Definitions, name: &TableName) -> Result<String> {
        let first = || self.named_path().into_iter().find(|it| self.has_schema(all, it) || self.is_built_in(it));
        let schema = name.schema.clone().or_else(first);
        let schema = schema.ok_or_else(|| error!(INVALID_SCHEMA_NAME, "no schema has been selected to create in"))?;
        self.check_not_built_in(&schema)?;
        if self.has_schema(all, &schema) { Ok(schema) } else { Err(no_schema(&schema)) }
    }

    /// With `replacing`, a view of that name may give way to one with these columns.
    pub(crate) fn create(
        &self,
        all: &mut Definitions,
        table: &TableName,
        new: Object,
        replacing: Option<&[Field]>,
        if_not_exists: bool,
    ) -> Result<Notices> {
        let schema = self.schema_to_create_in(all, table)?;
        if let Some(Object::View { reads, .. }) = new.view() {
            reads.iter().try_for_each(|read| self.check_still_there(all, read))?;
        }
        let name = Name::of_relation(&schema, &table.name);
        let mounted = mounted_names(self.engine.lakes(), all, &schema)?;
        let is_in_lake = mounted.iter().any(|known| *known == table.name || known.to_lowercase() == table.name)
            && (if_not_exists || !self.is_located_in(&new, &schema, &table.name));
        let owner = self.new_owner(all, &name)?;
        match (all.object(&name), replacing) {
            // One that takes the place of a lake's table keeps its rights and policies.
            (None, _) if !is_in_lake && mounted.contains(&table.name) => {}
            (None, _) if !is_in_lake => all.edit(&name, |entry| *entry = Entry { owner, ..Entry::default() }),
            (Some(Object::View { .. }), Some(fields)) => {
                self.check_owns(all, &name)?;
                self.check_replacement(&schema, stored_view(all, &name)?.into(), fields)?
            }
            (_, Some(_)) => bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a view", table.name),
            _ => return skip(if_not_exists, error!(DUPLICATE_TABLE, "relation \"{}\" already exists", table.name)),
        }
        all.edit(&name, |entry| entry.object = Some(new));
        Ok(Vec::new())
    }

    /// Whether it is an external table of another format than Parquet within that table of a lake, whose place it may then take. That is how
    /// an Iceberg table without a version hint gets its metadata file.
    fn is_located_in(&self, new: &Object, schema: &str, table: &str) -> bool {
        let Object::ExternalTable { location, format: Some(_), .. } = new else { return false };
        self.engine
            .lakes()
            .locate(location, |own_schema, own| own_schema == schema && own.map(table_of) == Some(table))
            .is_ok()
    }

    fn drop_relations(
        &self,
        all: &mut Definitions,
        tables: &[TableName],
        kind: RelationKind,
        if_exists: bool,
        cascade: bool,
    ) -> Result<Notices> {
        let found = tables.iter().map(|table| self.find_to_drop(table)).collect::<Result<Vec<_>>>()?;
        let (mut names, mut notices) = (Vec::new(), Vec::new());
        for (table, found) in tables.iter().zip(&found) {
            found.iter().try_for_each(|(schema, _)| self.check_not_built_in(schema))?;
            let name = found.as_ref().map(|(schema, listed)| Name::of_relation(schema, &listed.name));
            match (found, name.filter(|name| all.object(name).is_some())) {
                (Some((_, listed)), _) if listed.kind != kind => return Err(kind.mismatch(&table.name)),
                (_, Some(name)) => {
                    self.check_owns(all, &name)?;
                    self.check_unreplaced(all, &name)?;
                    names.push(name);
                }
                (Some((schema, _)), None) if kind == RelationKind::Table && self.is_lake(schema) => {
                    return Err(self.refusal_for_lake_table(kind.drop_tag()));
                }
                _ => notices.extend(skip(if_exists, table.missing(kind))?),
            }
        }
        Ok([notices, self.remove(all, &names, cascade)?].concat())
    }

    fn comment(&self, all: &mut Definitions, target: &Commented, text: Option<&String>) -> Result<()> {
        let find = |table| self.find(table)?.ok_or_else(|| table.missing("relation"));
        let (name, column) = match target {
            Commented::Schema(schema) => (Name::of_schema(schema), None),
            Commented::Relation { name, kind } => match find(name)? {
                (schema, listed) if listed.kind == *kind => (Name::of_relation(&schema, &listed.name), None),
                _ => return Err(kind.mismatch(&name.name)),
            },
            Commented::Column(table, column) => {
                let (schema, listed) = find(table)?;
                (Name::of_relation(&schema, &listed.name), Some(self.column_name(&schema, &listed.name, column)?))
            }
        };
        self.check_not_built_in(&name.schema)?;
        self.check_still_there(all, &name)?;
        self.check_owns(all, &name)?;
        all.edit(&name, |entry| match (&column, text) {
            (None, _) => entry.comment = text.cloned(),
            (Some(column), Some(text)) => drop(entry.column_comments.insert(column.clone(), text.clone())),
            (Some(column), None) => drop(entry.column_comments.remove(column)),
        });
        Ok(())
    }
}
