//! A lake as the planner sees it.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use veer_expr::{Column, Field, Result};
use veer_planner::{ColumnStatistics, Table};
use veer_storage::Lake;

use crate::distinct_count;

pub struct LakeCatalog {
    lake: Lake,
    runtime: Handle,
    /// The latest version of each table, kept for the estimates that were made of it.
    latest: Mutex<HashMap<String, Arc<LakeTable>>>,
}

impl LakeCatalog {
    pub fn new(lake: Lake, runtime: Handle) -> LakeCatalog {
        LakeCatalog { lake, runtime, latest: Mutex::default() }
    }

    fn table(&self, name: &str) -> Result<Option<Arc<LakeTable>>> {
        let stored = self.runtime.block_on(self.lake.table(name))?;
        let mut latest = self.latest.lock();
        let known = latest.remove(name);
        Ok(stored.map(|stored| {
            let table = known.filter(|known| Arc::ptr_eq(&known.stored, &stored)).unwrap_or_else(|| {
                let statistics = stored.columns().iter().map(|_| OnceLock::new()).collect();
                Arc::new(LakeTable { stored, runtime: self.runtime.clone(), statistics })
            });
            latest.insert(name.to_owned(), table.clone());
            table
        }))
    }
}

/// Gives one query the same version of a table each time it asks.
pub struct Snapshot {
    catalog: Arc<LakeCatalog>,
    seen: Mutex<HashMap<String, Option<Arc<LakeTable>>>>,
}

impl Snapshot {
    pub fn new(catalog: Arc<LakeCatalog>) -> Snapshot {
        Snapshot { catalog, seen: Mutex::default() }
    }

    pub fn table(&self, name: &str) -> Result<Option<Arc<dyn Table>>> {
        let mut seen = self.seen.lock();
        if !seen.contains_key(name) {
            seen.insert(name.to_owned(), self.catalog.table(name)?);
        }
        Ok(seen[name].clone().map(|table| table as Arc<dyn Table>))
    }

    pub fn table_names(&self) -> Result<Vec<String>> {
        self.catalog.runtime.block_on(self.catalog.lake.table_names())
    }
}

pub struct LakeTable {
    pub stored: Arc<veer_storage::Table>,
    runtime: Handle,
    statistics: Vec<OnceLock<ColumnStatistics>>,
}

impl Table for LakeTable {
    fn name(&self) -> &str {
        self.stored.name()
    }

    fn columns(&self) -> &[Field] {
        self.stored.columns()
    }

    fn rows(&self) -> u64 {
        self.stored.rows()
    }

    fn stored_bytes(&self) -> u64 {
        self.stored.bytes()
    }

    fn nullable(&self, column: usize) -> bool {
        self.stored.nullable(column)
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let compute = || {
            let veer_storage::ColumnStatistics { range, distinct, .. } = self.stored.statistics(column);
            // A column that cannot be read fails in the scan, if the query gets that far.
            let sample = self.sample(column).ok();
            let sampled = sample.map(|sample| distinct_count::estimate(&sample.flatten(), self.rows(), range.as_ref()));
            ColumnStatistics { range, distinct: distinct.into_iter().chain(sampled).min() }
        };
        self.statistics[column].get_or_init(compute).clone()
    }

    fn sample(&self, column: usize) -> Result<Column> {
        self.runtime.block_on(self.stored.sample(column))
    }
}
