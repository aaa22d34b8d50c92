//! The lakes and the stored definitions, as schemas and relations. A definition hides a lake's table of its name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use veer_exec::{LakeTable, Snapshots};
use veer_expr::{Result, StoredAs, bail, error};
use veer_planner::Table;
use veer_planner::parse::{Grammar, RelationKind, parse_stored};
use veer_storage::definitions::{Definitions, Entry, Name, Object, function_of};
use veer_storage::{FIRST_SCHEMA, Lakes, TableDraft, Tables};

use crate::source::{Definition, Listed, MayRead, Schema, Source, View};

pub fn kind_of(object: Option<&Object>) -> RelationKind {
    match object {
        Some(Object::View { .. }) => RelationKind::View,
        Some(Object::Table { view: Some(_), .. }) => RelationKind::MaterializedView,
        _ => RelationKind::Table,
    }
}

/// A view, or the one that is materialized.
pub fn stored_view(all: &Definitions, object: &Name) -> Result<View> {
    let (name, owner) =
        (object.relation.as_deref().unwrap_or_default(), all.get(object).and_then(|it| it.owner.clone()));
    let view = all.object(object).and_then(Object::view).cloned();
    let Some(Object::View { query: text, columns, search_path, binding, options, has_first_grammar, .. }) = view else {
        return Err(RelationKind::View.mismatch(name));
    };
    let grammar = if has_first_grammar { Grammar::First } else { Grammar::Current };
    let Ok(query) = parse_stored(&text, grammar) else {
        bail!(DATA_CORRUPTED, "the stored text of view \"{name}\" is not a query");
    };
    Ok(View { text, query, columns, search_path, binding, options, owner })
}

fn listed(name: &str, entry: &Entry) -> Listed {
    let options = if let Some(Object::View { options, .. }) = &entry.object { options.clone() } else { Vec::new() };
    let column_comments = entry.column_comments.clone().into_iter().collect();
    Listed {
        name: name.to_owned(),
        kind: kind_of(entry.object.as_ref()),
        options,
        comment: entry.comment.clone(),
        column_comments,
        keys: if let Some(Object::Table { keys, .. }) = &entry.object { keys.clone() } else { Default::default() },
    }
}

impl Source for Snapshots {
    fn definitions(&self) -> Result<&Arc<Definitions>> {
        Snapshots::definitions(self)
    }

    fn known_definitions(&self) -> Arc<Definitions> {
        Snapshots::known_definitions(self)
    }

    fn draft(&self, location: &str) -> Option<TableDraft> {
        Snapshots::draft(self, location).cloned()
    }

    fn pinned(&self) -> veer_exec::Pinned {
        Snapshots::pinned(self)
    }

    fn fork(&self) -> Arc<dyn Source> {
        Arc::new(Snapshots::fork(self))
    }

    fn schemas(&self) -> Result<Vec<Schema>> {
        let all = self.definitions()?;
        let mut mounted = self.lakes.mounted_schemas();
        mounted.extend(self.lakes.folder_schemas());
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
            if entry.object.is_some() && function_of(name).is_none() || tables.contains(name) {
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
        let (all, object) = (self.definitions()?, Name::of_relation(schema, name));
        Ok(match all.object(&object) {
            Some(Object::View { .. }) => Some(Definition::View(stored_view(all, &object)?.into())),
            Some(Object::Table { home, .. }) => {
                match self.lakes.location_of(home).and_then(|it| Snapshots::draft(self, &it)) {
                    Some(draft) => Some(Definition::Table(LakeTable::shared(draft.table()))),
                    None => {
                        let (lake, folder) = self.lakes.place_of(home)?;
                        self.matching(lake, name, &folder, &StoredAs::format("delta"))?.map(Definition::Table)
                    }
                }
            }
            Some(Object::ExternalTable { location, format, options }) => {
                let stored_as = veer_planner::stored_as(format.as_deref().or(Some("parquet")), options.clone())?;
                Some(Definition::Table(self.files(name, location, &stored_as, &|_, _| true)?))
            }
            _ => self.table(schema, name, || tables_of(&self.lakes, all, schema))?.map(Definition::Table),
        })
    }

    fn knows_schema(&self, schema: &str) -> Result<bool> {
        let all = self.definitions()?;
        let has_definitions = all.get(&Name::of_schema(schema)).is_some() || all.within(schema).next().is_some();
        Ok(has_definitions || self.lakes.known_tables(schema).is_some())
    }

    fn files(&self, name: &str, path: &str, stored_as: &StoredAs, may_read: &MayRead) -> Result<Arc<dyn Table>> {
        let (lake, pattern) = self.lakes.locate(path, may_read)?;
        let table = self.matching(&lake, name, &pattern, stored_as)?;
        let kind = if stored_as.format.as_deref() == Some("parquet") { "Parquet file" } else { "file with rows" };
        table.ok_or_else(|| error!(UNDEFINED_FILE, "no {kind} matches \"{path}\""))
    }
}

/// A schema that was made by CREATE SCHEMA doesn't wait for a catalog, nor fail with one.
fn tables_of(lakes: &Lakes, all: &Definitions, schema: &str) -> Result<Option<Arc<dyn Tables>>> {
    let is_only_stored = all.object(&Name::of_schema(schema)).is_some() && lakes.known_tables(schema).is_none();
    if is_only_stored { Ok(lakes.folder_tables(schema)) } else { lakes.tables(schema) }
}

/// The tables that a lake or a catalog has in the schema.
pub fn mounted_names(lakes: &Lakes, all: &Definitions, schema: &str) -> Result<Arc<BTreeSet<String>>> {
    tables_of(lakes, all, schema)?.map_or(Ok(Arc::default()), |tables| tables.table_names())
}
