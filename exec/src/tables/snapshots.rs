//! The versions of tables that one query or transaction sees.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use veer_expr::{Result, StoredAs};
use veer_planner::Table;
use veer_storage::definitions::Definitions;
use veer_storage::{Lake, Lakes, Pattern, StoredTable, Tables};

use super::lake::LakeTable;

/// Gives one query the same version of a table each time it asks. The calls block.
pub struct Snapshots {
    pub lakes: Arc<Lakes>,
    definitions: OnceLock<Result<Arc<Definitions>>>,
    seen: Arc<Mutex<SeenTables>>,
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
        Snapshots { lakes, definitions: OnceLock::new(), seen: Arc::default() }
    }

    /// It gives what this one has given. What else it loads is not kept beyond its own life.
    pub fn fork(&self) -> Snapshots {
        Snapshots {
            lakes: self.lakes.clone(),
            definitions: self.definitions.clone(),
            seen: Arc::new(self.seen.lock().clone().into()),
        }
    }

    /// For the next statement of a transaction. It has the same tables, but reads the definitions anew, since rights that
    /// are given to a view must never apply to what it was before.
    pub fn successor(&self) -> Snapshots {
        Snapshots { lakes: self.lakes.clone(), definitions: OnceLock::new(), seen: self.seen.clone() }
    }

    pub fn definitions(&self) -> Result<&Arc<Definitions>> {
        self.definitions.get_or_init(|| self.lakes.definitions.current()).as_ref().map_err(Clone::clone)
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
        if let Some(seen) = self.seen.lock().get(&key) {
            return Ok(seen.clone());
        }
        let table = load()?.map(LakeTable::shared);
        Ok(self.seen.lock().entry(key).or_insert(table).clone())
    }
}
