//! The versions of tables that one query or transaction sees.

use std::sync::{Arc, OnceLock, Weak};

use foldhash::HashMap;
use imbl::OrdMap;
use parking_lot::Mutex;
use veer_expr::{Result, StoredAs};
use veer_planner::Table;
use veer_storage::definitions::Definitions;
use veer_storage::{Lake, Lakes, Pattern, StoredTable, TableDraft, Tables};

use super::lake::LakeTable;
use super::scannable::scannable;

/// Gives one query the same version of a table each time it asks. The calls block.
pub struct Snapshots {
    pub lakes: Arc<Lakes>,
    definitions: OnceLock<Result<Arc<Definitions>>>,
    seen: Arc<Mutex<SeenTables>>,
    drafts: TableDrafts,
}

/// The tables that a transaction has made or changed, by their locations.
pub type TableDrafts = OrdMap<String, TableDraft>;

/// What a transaction has seen, and will see, for as long as it lasts.
pub struct Pinned(Weak<Mutex<SeenTables>>);

impl Pinned {
    pub(crate) fn has_ended(&self) -> bool {
        self.0.strong_count() == 0
    }
}

type SeenTables = HashMap<Key, Option<Arc<dyn Table>>>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// A schema and a name.
    Own(String, String),
    /// A lake's address, a name, a pattern, and how it is read.
    Matching(String, String, String, StoredAs),
}

impl Snapshots {
    pub fn new(lakes: Arc<Lakes>) -> Snapshots {
        Snapshots { lakes, definitions: OnceLock::new(), seen: Arc::default(), drafts: OrdMap::new() }
    }

    /// With a transaction's own changes.
    pub fn amended(self, definitions: Option<Arc<Definitions>>, drafts: TableDrafts) -> Snapshots {
        Snapshots { definitions: definitions.map_or(self.definitions, |all| Ok(all).into()), drafts, ..self }
    }

    /// It gives what this one has given. What else it loads is not kept beyond its own life.
    pub fn fork(&self) -> Snapshots {
        Snapshots {
            lakes: self.lakes.clone(),
            definitions: self.definitions.clone(),
            seen: Arc::new(self.seen.lock().clone().into()),
            drafts: self.drafts.clone(),
        }
    }

    /// For the next statement of a transaction. It has the same tables, but reads the definitions anew, since rights that
    /// are given to a view must never apply to what it was before.
    pub fn successor(&self) -> Snapshots {
        Snapshots { seen: self.seen.clone(), ..Snapshots::new(self.lakes.clone()) }
    }

    pub fn pinned(&self) -> Pinned {
        Pinned(Arc::downgrade(&self.seen))
    }

    /// Whichever of the two transactions reads a table first fixes its version for both.
    pub(crate) fn sharing(lakes: Arc<Lakes>, pinned: &Pinned) -> Option<Snapshots> {
        Some(Snapshots { seen: pinned.0.upgrade()?, ..Snapshots::new(lakes) })
    }

    pub fn definitions(&self) -> Result<&Arc<Definitions>> {
        self.definitions.get_or_init(|| self.lakes.definitions.current()).as_ref().map_err(Clone::clone)
    }

    /// The same without waiting, and so perhaps as they were.
    pub fn known_definitions(&self) -> Arc<Definitions> {
        self.definitions.get().and_then(|read| read.clone().ok()).unwrap_or_else(|| self.lakes.definitions.latest())
    }

    pub fn draft(&self, location: &str) -> Option<&TableDraft> {
        self.drafts.get(location)
    }

    /// The committed versions that it has given.
    pub fn seen(&self) -> Vec<StoredTable> {
        self.seen.lock().values().flatten().filter_map(|table| scannable(table).stored().cloned()).collect()
    }

    /// One of the schema's `tables`.
    pub fn table(
        &self,
        schema: &str,
        name: &str,
        tables: impl FnOnce() -> Result<Option<Arc<dyn Tables>>>,
    ) -> Result<Option<Arc<dyn Table>>> {
        let load = || tables()?.map_or(Ok(None), |tables| tables.table(name));
        self.once(Key::Own(schema.to_owned(), name.to_owned()), load)
    }

    /// See [`Lake::matching`].
    pub fn matching(
        &self,
        lake: &Lake,
        name: &str,
        pattern: &Pattern,
        stored_as: &StoredAs,
    ) -> Result<Option<Arc<dyn Table>>> {
        let key = Key::Matching(lake.unique_address(), name.to_owned(), pattern.to_string(), stored_as.clone());
        self.once(key, || lake.matching(name, pattern, stored_as))
    }

    fn once(&self, key: Key, load: impl FnOnce() -> Result<Option<StoredTable>>) -> Result<Option<Arc<dyn Table>>> {
        let seen = self.seen.lock().get(&key).cloned();
        let table = match seen {
            Some(seen) => seen,
            None => {
                let loaded = load()?.map(LakeTable::shared);
                self.seen.lock().entry(key).or_insert(loaded).clone()
            }
        };
        let draft = table.as_ref().and_then(|table| self.draft(&scannable(table).stored()?.location));
        Ok(draft.map(|draft| LakeTable::shared(draft.table())).or(table))
    }
}
