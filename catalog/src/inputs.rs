//! A fingerprint of all that a query's result follows from, by which a refresh knows that it has nothing to do.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use veer_planner::Table;

#[derive(Default)]
pub struct Inputs {
    hasher: Mutex<DefaultHasher>,
    is_unrepeatable: AtomicBool,
}

impl Inputs {
    pub(crate) fn add(&self, input: impl Hash) {
        input.hash(&mut *self.hasher.lock());
    }

    pub(crate) fn add_table(&self, table: &Arc<dyn Table>) {
        if !veer_exec::scannable(table).stored().is_some_and(|stored| stored.hash_version(&mut *self.hasher.lock())) {
            self.add_unknown();
        }
    }

    /// For the clock, the catalog, or chance. It may come while the query runs.
    pub(crate) fn add_unknown(&self) {
        self.is_unrepeatable.store(true, Relaxed);
    }

    /// `None` if another run could give other rows.
    pub(crate) fn fingerprint(&self) -> Option<u64> {
        (!self.is_unrepeatable.load(Relaxed)).then(|| self.hasher.lock().finish())
    }
}
