//! Commits a draft: all of it or nothing, and durably.
//!
//! New tables are written first, where nothing refers to them. Then one file decides: the catalog's, or that of the one existing
//! table, which the catalog's then awaits.

use parking_lot::Mutex;
use veer_expr::{Error, Result, SqlState, error};
use veer_storage::definitions::{Definitions, Object};
use veer_storage::{Lakes, PendingCommit, StoredTable, TableDraft};

use crate::draft::Draft;

fn conflict(table: &StoredTable, what: &str) -> Error {
    let name = table.snapshot.name();
    error!(SERIALIZATION_FAILURE, "could not serialize access to table \"{name}\": another transaction has {what}")
        .with_hint("Run the transaction again.")
}

impl Draft {
    /// A serializable transaction gives the tables that it has `read`. Blocks, and must not be interrupted.
    pub fn commit(&self, lakes: &Lakes, read: Option<Vec<StoredTable>>) -> Result<()> {
        // Else each of two could change what the other has just found unchanged.
        static SERIALIZABLE: Mutex<()> = Mutex::new(());
        let read = read.filter(|_| self.has_tables());
        let _turn = read.is_some().then(|| SERIALIZABLE.lock());
        for table in
            read.iter().flatten().chain(&self.displaced).filter(|table| !self.tables.contains_key(&*table.location))
        {
            if !table.is_latest()? {
                return Err(conflict(table, "changed it"));
            }
        }
        let (mut new, mut existing) = (Vec::new(), None);
        for table in self.tables.values() {
            let commit = PendingCommit::new(table, read.is_some())?;
            if !table.is_new() {
                existing = Some((table, commit));
            } else if commit.attempt()? {
                new.push(commit);
            } else {
                return Err(conflict(&table.table(), "written to its folder"));
            }
        }
        new.iter().for_each(|commit| commit.keep_files(true));
        existing.iter().for_each(|(_, commit)| commit.keep_files(true));
        let outcome = self.decide(lakes, existing.as_mut().map(|(table, commit)| (*table, commit)));
        self.tables.values().for_each(|table| lakes.refresh_table(table.table().snapshot.name()));
        let commits = new.iter().chain(existing.iter().map(|(_, commit)| commit));
        match &outcome {
            Ok(()) => commits.for_each(PendingCommit::finish),
            Err(error) if error.state == SqlState::SERIALIZATION_FAILURE => commits.for_each(|it| it.keep_files(false)),
            // A write that has failed may have been made all the same.
            Err(_) => {}
        }
        outcome.map(|()| self.mark_new_tables(lakes))
    }

    fn decide(&self, lakes: &Lakes, mut existing: Option<(&TableDraft, &mut PendingCommit)>) -> Result<()> {
        loop {
            let is_made = match &existing {
                Some((table, commit)) if !self.has_steps() => {
                    self.check_not_dropped(&*lakes.definitions.current()?, table)?;
                    commit.attempt()?
                }
                _ => {
                    let edit = |all: &mut Definitions| {
                        let before = all.clone();
                        self.apply_to(all)?;
                        existing.iter().try_for_each(|(table, _)| self.check_not_dropped(all, table))?;
                        all.dropped_homes(&before).iter().try_for_each(|home| lakes.mark_dropped(home))
                    };
                    lakes.definitions.change(edit, existing.as_ref().map(|(_, commit)| &**commit))?
                }
            };
            if is_made {
                return Ok(());
            }
            existing.iter_mut().try_for_each(|(_, commit)| commit.catch_up())?;
        }
    }

    fn check_not_dropped(&self, all: &Definitions, table: &TableDraft) -> Result<()> {
        let Some((name, home)) = self.places.get(&table.location()) else { return Ok(()) };
        let is_it = |object: &Object| object.home() == Some(home);
        let is_renamed = || all.entries().filter_map(|(_, entry)| entry.object.as_ref()).any(is_it);
        if all.object(name).is_some_and(is_it) || is_renamed() {
            Ok(())
        } else {
            Err(conflict(&table.table(), "dropped it"))
        }
    }

    /// A mark that stays means nothing while the catalog has the table.
    fn mark_new_tables(&self, lakes: &Lakes) {
        for (location, (_, home)) in self.places.iter().filter(|(location, _)| self.tables[*location].is_new()) {
            if let Err(cause) = lakes.mark_committed(home) {
                tracing::warn!(location, reason = cause.message, "could not remove the mark of a new table");
            }
        }
    }
}
