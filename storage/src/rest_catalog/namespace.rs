//! The tables of one of a catalog's namespaces.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use veer_expr::Result;

use super::source::{CatalogSource, Connection};
use crate::refreshed::{Loaded, Refreshed};
use crate::store::Freshness;
use crate::table_format::{StoredTable, iceberg};
use crate::tables::Tables;

/// `None` while the catalog has no table of that name.
type KnownTable = Arc<Refreshed<Option<StoredTable>>>;

pub struct Namespace {
    pub levels: Vec<String>,
    connection: Arc<Connection>,
    freshness: Arc<Freshness>,
    names: Arc<Refreshed<Arc<BTreeSet<String>>>>,
    tables: Arc<Mutex<HashMap<String, KnownTable>>>,
}

impl Namespace {
    pub fn new(levels: Vec<String>, connection: &Arc<Connection>, freshness: &Arc<Freshness>) -> Arc<Namespace> {
        let (connection, freshness) = (connection.clone(), freshness.clone());
        Arc::new(Namespace { levels, connection, freshness, names: Arc::default(), tables: Arc::default() })
    }
}

impl Tables for Namespace {
    fn table_names(&self) -> Result<Arc<BTreeSet<String>>> {
        let (connection, levels, tables) = (self.connection.clone(), self.levels.clone(), self.tables.clone());
        self.names.get(&self.freshness, move |_| {
            let names = connection.io.runtime.block_on(connection.client.table_names(&levels))?;
            tables.lock().retain(|name, _| names.contains(name));
            Ok(Loaded { value: Arc::new(names), is_costly: true })
        })
    }

    fn table(&self, name: &str) -> Result<Option<StoredTable>> {
        let known = self.tables.lock().entry(name.to_owned()).or_default().clone();
        let (source, own) = (CatalogSource::new(&self.connection, &self.levels, name), name.to_owned());
        let table = known.get(&self.freshness, move |previous| {
            let value = match previous.flatten().and_then(|previous| previous.log) {
                Some(log) => log.refreshed()?,
                None => iceberg::open(&own, Arc::new(source))?,
            };
            Ok(Loaded { is_costly: value.is_some(), value })
        });
        match known.latest().flatten() {
            Some(table) => self.connection.io.tables.note_use(known, table.snapshot.memory_bytes()),
            None => drop(self.tables.lock().remove(name)),
        }
        table
    }

    fn needs_fetching(&self, name: &str) -> bool {
        self.tables.lock().get(name).is_none_or(|known| known.needs_loading(&self.freshness))
    }

    fn refresh_table(&self, name: &str) {
        self.names.outdate();
        self.tables.lock().get(name).iter().for_each(|known| known.outdate());
    }
}
