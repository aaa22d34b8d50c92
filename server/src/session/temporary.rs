//! The statements that make, rename and drop temporary relations.

use std::collections::BTreeMap;
use std::sync::Arc;

use veer_catalog::settings::Setting;
use veer_catalog::{Content, Temporaries, Temporary, TemporaryTable};
use veer_exec::Keeper;
use veer_expr::{Error, Result, bail, error};
use veer_planner::Catalog;
use veer_planner::parse::{Alteration, OnCommit, RelationKind, TableName, ViewDefinition};

use super::Session;
use crate::blocking::blocking;

/// Applies ON COMMIT.
pub fn committed(mut all: Temporaries) -> Temporaries {
    let passing = all.iter().filter_map(|(name, it)| Some((name.clone(), it.table()?.clone())));
    for (name, table) in passing.filter(|(_, table)| table.on_commit != OnCommit::Preserve).collect::<Vec<_>>() {
        match (table.on_commit, Arc::make_mut(&mut all)) {
            (OnCommit::Drop, all) => drop(remove(all, &name)),
            (_, all) => put_table(all, table.emptied().into()),
        }
    }
    all
}

/// One that takes the place of another keeps its OID.
pub(super) fn put_table(all: &mut BTreeMap<String, Temporary>, table: Arc<TemporaryTable>) {
    let (name, content) = (table.name.clone(), Content::Table(table));
    all.entry(name).or_insert_with(|| Temporary::new(content.clone())).content = content.clone();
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
    async fn temporary(&mut self, table: &TableName, kind: RelationKind) -> Result<Option<Temporary>> {
        let (catalog, table) = (self.catalog()?, table.clone());
        blocking(move || {
            for schema in catalog.searched(table.schema.as_deref()) {
                if !catalog.is_temporary_schema(&schema) {
                    let names = catalog.relation_names(Some(&schema))?;
                    // A stored view of this very name would not have come here.
                    if names.iter().any(|name| name.eq_ignore_ascii_case(&table.name)) {
                        return match kind {
                            _ if !catalog.exists(&table)? => Ok(None),
                            RelationKind::Table => Err(catalog.refusal_for_lake_table(kind.drop_tag())),
                            _ if !names.contains(&table.name) => Ok(None),
                            _ if catalog.is_built_in(&schema) => Err(catalog.refusal_for_lake_table(kind.drop_tag())),
                            _ => Err(kind.mismatch(&table.name)),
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

    pub(super) async fn is_temporary(&mut self, name: &TableName) -> Result<bool> {
        let (catalog, name) = (self.visible()?, name.clone());
        blocking(move || catalog.is_temporary(&name)).await
    }

    pub(super) fn table_keeper(&self) -> Keeper {
        self.engine.keeper("a temporary table", &self.usage())
    }

    pub(super) fn alter_temporary(&mut self, name: &str, kind: RelationKind, alteration: &Alteration) -> Result<()> {
        let Alteration::Rename(to) = alteration else {
            return Err(Error::unsupported("another owner for a temporary relation"));
        };
        let all = self.temporaries();
        let Temporary { oid, content } = all[name].clone();
        if kind != RelationKind::Table && kind != kind_of(&all[name]) {
            return Err(kind.mismatch(name));
        } else if all.contains_key(to) {
            bail!(DUPLICATE_TABLE, "relation \"{to}\" already exists");
        } else if !remove(all, name).is_empty() {
            return Err(Error::unsupported("renaming a relation that a temporary view reads"));
        }
        let content = if let Content::Table(table) = content {
            Content::Table(table.renamed(to.clone()).into())
        } else {
            content
        };
        all.insert(to.clone(), Temporary { oid, content });
        Ok(())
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

    pub(super) async fn drop_relations(
        &mut self,
        tables: &[TableName],
        kind: RelationKind,
        if_exists: bool,
        cascade: bool,
    ) -> Result<&'static str> {
        let command = kind.drop_tag();
        self.check_writable(command)?;
        let mut left = self.temporaries().clone();
        for table in tables {
            let name = &table.name;
            match self.temporary(table, kind).await? {
                None if if_exists => self.notice(format!("{}, skipping", table.missing(kind))),
                None => return Err(table.missing(kind)),
                Some(found) if kind_of(&found) != kind => return Err(kind.mismatch(name)),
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

fn kind_of(relation: &Temporary) -> RelationKind {
    if relation.table().is_some() { RelationKind::Table } else { RelationKind::View }
}
