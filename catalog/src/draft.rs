//! What a transaction has changed and not yet committed. The calls block.
//!
//! It keeps its changes of definitions as *steps*. Whenever another transaction has committed, they are made again on that one's
//! result. So they need no locks, and only a step that can no longer be made is a conflict.

use std::sync::Arc;

use imbl::{OrdMap, Vector};
use veer_exec::{Snapshots, TableDrafts};
use veer_expr::{Error, Result, error};
use veer_planner::parse::{Define, read_only};
use veer_storage::definitions::{Definitions, Home, Name};
use veer_storage::{Lakes, StoredTable, TableDraft};

use crate::notices::Notices;
use crate::visible::Visible;

type Step = Arc<dyn Fn(&Visible, &mut Definitions) -> Result<Notices> + Send + Sync>;

/// A copy costs little, so a savepoint keeps one.
#[derive(Clone, Default)]
pub struct Draft {
    /// Each with the catalog as its statement saw it.
    steps: Vector<(Visible, Step)>,
    pub(crate) definitions: Option<Edited>,
    pub(crate) tables: TableDrafts,
    /// For those that are Veer's own, where the catalog had them.
    pub(crate) places: OrdMap<String, (Name, Home)>,
    /// The tables that it has dropped or renamed after making others, which may be copies that are to take their place.
    pub(crate) displaced: Vector<StoredTable>,
}

#[derive(Clone)]
pub(crate) struct Edited {
    base: Arc<Definitions>,
    current: Arc<Definitions>,
}

/// A table in a lake, on its way into a [`Draft`].
#[derive(Clone)]
pub struct StoredDraft {
    pub table: TableDraft,
    pub(crate) place: Option<(Name, Home)>,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.tables.is_empty()
    }

    pub fn has_tables(&self) -> bool {
        !self.tables.is_empty()
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// What the transaction's next statement sees. It blocks only if it has steps.
    pub fn amend(&mut self, snapshots: Snapshots) -> Result<Snapshots> {
        if let Some(Edited { base, .. }) = &self.definitions
            && let latest = snapshots.lakes.definitions.current()?
            && !latest.is_same(base)
        {
            let mut current = Definitions::clone(&latest);
            self.apply_to(&mut current)?;
            self.definitions = Some(Edited { base: latest, current: current.into() });
        }
        Ok(snapshots.amended(self.definitions.as_ref().map(|edited| edited.current.clone()), self.tables.clone()))
    }

    /// `all` are committed definitions.
    pub(crate) fn apply_to(&self, all: &mut Definitions) -> Result<()> {
        if let Some(edited) = self.definitions.as_ref().filter(|edited| edited.base.is_same(all)) {
            all.clone_from(&edited.current);
            return Ok(());
        }
        self.steps.iter().try_for_each(|(catalog, step)| step(catalog, all).map(drop)).map_err(|cause| {
            let conflict =
                error!(SERIALIZATION_FAILURE, "could not serialize access due to a concurrent change of definitions");
            conflict.with_detail(format!("Now {cause}.")).with_hint("Run the transaction again.")
        })
    }

    /// `catalog` sees this draft. Also gives the definitions before and after.
    pub(crate) fn take_step(&mut self, catalog: &Visible, step: Step) -> Result<(Notices, [Arc<Definitions>; 2])> {
        let before = catalog.stored.definitions()?.clone();
        let mut after = Definitions::clone(&before);
        let (notices, after) = (step(catalog, &mut after)?, Arc::new(after));
        if !after.is_same(&before) {
            let base = self.definitions.take().map_or(before.clone(), |edited| edited.base);
            self.definitions = Some(Edited { base, current: after.clone() });
            self.steps.push_back((catalog.clone(), step));
        }
        Ok((notices, [before, after]))
    }

    /// Also gives the session's temporary views that read what has been dropped.
    pub fn define(&mut self, catalog: &Visible, define: Define) -> Result<(Notices, Vec<String>)> {
        let tag = define.tag();
        if self.has_tables() {
            let names = match &define {
                Define::DropRelations { names, .. } => &names[..],
                Define::AlterRelation { name, .. } => std::slice::from_ref(name),
                _ => &[],
            };
            self.displaced.extend(names.iter().filter_map(|name| catalog.committed_version(name)));
        }
        let (notices, [before, after]) =
            self.take_step(catalog, Arc::new(move |catalog, all| catalog.apply(all, &define)))?;
        if tag.starts_with("DROP") {
            after.dropped_homes(&before).iter().try_for_each(|home| self.forget(catalog.engine.lakes(), home, tag))?;
        }
        Ok((notices, catalog.orphans(&before, &after)))
    }

    fn forget(&mut self, lakes: &Lakes, home: &Home, command: &str) -> Result<()> {
        if !lakes.can_keep_tables_of(&home.lake) {
            return Err(read_only(command));
        }
        if let Some(location) = lakes.location_of(home) {
            self.tables.remove(&location);
            self.places.remove(&location);
        }
        Ok(())
    }

    /// One file decides a commit, and it lies in the log of one table. New tables count only once the catalog has them.
    pub fn check_can_take(&self, StoredDraft { table, .. }: &StoredDraft) -> Result<()> {
        let location = table.location();
        match self.tables.iter().find(|(own, other)| !table.is_new() && !other.is_new() && **own != location) {
            Some((_, other)) => Err(Error::unsupported("changing two existing tables in one transaction")
                .with_detail(format!("It has already changed \"{}\".", other.table().snapshot.name()))
                .with_hint("Commit first.")),
            None => Ok(()),
        }
    }

    pub fn put(&mut self, draft: StoredDraft) -> Result<()> {
        if draft.table.is_changed() {
            self.check_can_take(&draft)?;
            self.places.extend(draft.place.map(|place| (draft.table.location(), place)));
            self.tables.insert(draft.table.location(), draft.table);
        }
        Ok(())
    }
}
