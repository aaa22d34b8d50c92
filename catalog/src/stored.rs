//! The lakes and the stored definitions, as schemas and relations. A definition hides a lake's table of its name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use veer_exec::Snapshots;
use veer_expr::{Result, bail, error};
use veer_planner::Table;
use veer_planner::parse::{Grammar, parse_stored};
use veer_storage::definitions::{Definitions, Entry, Name, Object};
use veer_storage::{FIRST_SCHEMA, Lakes};

use crate::source::{Definition, Listed, MayRead, Schema, Source, View};

pub fn schema_name(schema: &str) -> Name {
    Name { schema: schema.to_owned(), relation: None }
}

pub fn relation_name(schema: &str, relation: &str) -> Name {
    Name { schema: schema.to_owned(), relation: Some(relation.to_owned()) }
}

pub fn object<'a>(all: &'a Definitions, name: &Name) -> Option<&'a Object> {
    all.get(name)?.object.as_ref()
}

/// The entries for the relations of a schema.
pub fn within<'a>(all: &'a Definitions, schema: &'a str) -> impl Iterator<Item = (&'a String, &'a Entry)> {
    let entries = all.range(schema_name(schema)..).take_while(move |(name, _)| name.schema == schema);
    entries.filter_map(|(name, entry)| Some((name.relation.as_ref()?, entry)))
}

pub fn stored_view(name: &str, object: &Object) -> Result<View> {
    let Object::View { query: text, columns, search_path, binding, options, has_first_grammar, .. } = object.clone()
    else {
        bail!(WRONG_OBJECT_TYPE, "\"{name}\" is not a view");
    };
    let grammar = if has_first_grammar { Grammar::First } else { Grammar::Current };
    let Ok(query) = parse_stored(&text, grammar) else {
        bail!(DATA_CORRUPTED, "the stored text of view \"{name}\" is not a query");
    };
    Ok(View { text, query, columns, search_path, binding, options })
}

impl Source for Snapshots {
    fn schemas(&self) -> Result<Vec<Schema>> {
        let all = self.definitions()?;
        let mounted = self.lakes.schemas();
        let made = all.iter().filter(|(_, entry)| entry.object.is_some()).map(|(name, _)| &name.schema);
        let schemas = mounted.iter().chain(made).collect::<BTreeSet<_>>().into_iter().map(|name| {
            let comment = all.get(&schema_name(name)).and_then(|entry| entry.comment.clone());
            let standard = (name == FIRST_SCHEMA).then(|| "standard public schema".to_owned());
            Schema { name: name.clone(), comment: comment.or(standard) }
        });
        Ok(schemas.collect())
    }

    fn list(&self, schema: &str) -> Result<Vec<Listed>> {
        let tables = mounted_names(&self.lakes, self.definitions()?, schema)?;
        let mut listed: BTreeMap<_, _> =
            tables.iter().map(|name| (name, Listed { name: name.clone(), ..Listed::default() })).collect();
        for (name, entry) in within(self.definitions()?, schema) {
            if entry.object.is_some() || tables.contains(name) {
                let (is_view, options) = match &entry.object {
                    Some(Object::View { options, .. }) => (true, options.clone()),
                    _ => (false, Vec::new()),
                };
                let comment = entry.comment.clone();
                let column_comments = entry.column_comments.clone().into_iter().collect();
                listed.insert(name, Listed { name: name.clone(), is_view, options, comment, column_comments });
            }
        }
        Ok(listed.into_values().collect())
    }

    fn open(&self, schema: &str, name: &str) -> Result<Option<Definition>> {
        let all = self.definitions()?;
        Ok(match object(all, &relation_name(schema, name)) {
            Some(view @ Object::View { .. }) => Some(Definition::View(stored_view(name, view)?.into())),
            Some(Object::ExternalTable { location, format }) => {
                Some(Definition::Table(self.files(name, location, format.as_deref(), &|_, _| true)?))
            }
            _ if is_only_stored(&self.lakes, all, schema) => None,
            _ => self.table(schema, name)?.map(Definition::Table),
        })
    }

    fn knows_schema(&self, schema: &str) -> Result<bool> {
        let all = self.definitions()?;
        let has_definitions = all.contains_key(&schema_name(schema)) || within(all, schema).next().is_some();
        Ok(has_definitions || self.lakes.known_tables(schema).is_some())
    }

    fn files(&self, name: &str, path: &str, format: Option<&str>, may_read: &MayRead) -> Result<Arc<dyn Table>> {
        let (lake, pattern) = self.lakes.locate(path, may_read)?;
        let table = self.matching(lake, name, &pattern, format)?;
        table.ok_or_else(|| error!(UNDEFINED_FILE, "no Parquet file matches \"{path}\""))
    }
}

/// A schema that was made by CREATE SCHEMA doesn't wait for a catalog, nor fail with one.
fn is_only_stored(lakes: &Lakes, all: &Definitions, schema: &str) -> bool {
    object(all, &schema_name(schema)).is_some() && lakes.known_tables(schema).is_none()
}

/// The tables that a lake or a catalog has in the schema.
pub fn mounted_names(lakes: &Lakes, all: &Definitions, schema: &str) -> Result<Arc<BTreeSet<String>>> {
    let tables = if is_only_stored(lakes, all, schema) { None } else { lakes.tables(schema)? };
    tables.map_or(Ok(Arc::default()), |tables| tables.table_names())
}
