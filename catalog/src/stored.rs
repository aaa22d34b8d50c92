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

fn listed(name: &str, entry: &Entry) -> Listed {
    let (is_view, options) = match &entry.object {
        Some(Object::View { options, .. }) => (true, options.clone()),
        _ => (false, Vec::new()),
    };
    let column_comments = entry.column_comments.clone().into_iter().collect();
    Listed { name: name.to_owned(), is_view, options, comment: entry.comment.clone(), column_comments }
}

impl Source for Snapshots {
    fn definitions(&self) -> Result<&Arc<Definitions>> {
        Snapshots::definitions(self)
    }

    fn fork(&self) -> Arc<dyn Source> {
        Arc::new(Snapshots::fork(self))
    }

    fn schemas(&self) -> Result<Vec<Schema>> {
        let all = self.definitions()?;
        let mounted = self.lakes.schemas();
        let schemas = mounted.iter().chain(all.schemas()).collect::<BTreeSet<_>>().into_iter().map(|name| {
            let comment = all.get(&Name::of_schema(name)).and_then(|entry| entry.comment.clone());
            let standard = (name == FIRST_SCHEMA).then(|| "standard public schema".to_owned());
            Schema { name: name.clone(), comment: comment.or(standard) }
        });
        Ok(schemas.collect())
    }

    fn list(&self, schema: &str) -> Result<Vec<Listed>> {
        let tables = mounted_names(&self.lakes, self.definitions()?, schema)?;
        let mut all: BTreeMap<_, _> = tables.iter().map(|name| (name, listed(name, &Entry::default()))).collect();
        for (name, entry) in self.definitions()?.within(schema) {
            if entry.object.is_some() || tables.contains(name) {
                all.insert(name, listed(name, entry));
            }
        }
        Ok(all.into_values().collect())
    }

    fn find(&self, schema: &str, name: &str) -> Result<Option<Listed>> {
        let (all, absent) = (self.definitions()?, Entry::default());
        let entry = all.get(&Name::of_relation(schema, name)).unwrap_or(&absent);
        let exists = entry.object.is_some() || mounted_names(&self.lakes, all, schema)?.contains(name);
        Ok(exists.then(|| listed(name, entry)))
    }

    fn open(&self, schema: &str, name: &str) -> Result<Option<Definition>> {
        let all = self.definitions()?;
        Ok(match all.object(&Name::of_relation(schema, name)) {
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
        let has_definitions = all.get(&Name::of_schema(schema)).is_some() || all.within(schema).next().is_some();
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
    all.object(&Name::of_schema(schema)).is_some() && lakes.known_tables(schema).is_none()
}

/// The tables that a lake or a catalog has in the schema.
pub fn mounted_names(lakes: &Lakes, all: &Definitions, schema: &str) -> Result<Arc<BTreeSet<String>>> {
    let tables = if is_only_stored(lakes, all, schema) { None } else { lakes.tables(schema)? };
    tables.map_or(Ok(Arc::default()), |tables| tables.table_names())
}
