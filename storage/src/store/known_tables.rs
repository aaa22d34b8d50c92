//! Counts what is kept of tables' files between queries, and forgets the tables that were used longest ago.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;

/// A table that is loaded again when it is next wanted.
pub trait Forget: Send + Sync {
    fn forget(&self);
}

pub struct KnownTables {
    /// By address.
    tables: Mutex<HashMap<usize, Known>>,
    bytes: AtomicUsize,
    capacity: usize,
}

struct Known {
    table: Weak<dyn Forget>,
    bytes: usize,
    last_use: Instant,
}

impl KnownTables {
    pub fn new(capacity: usize) -> KnownTables {
        KnownTables { tables: Mutex::default(), bytes: AtomicUsize::new(0), capacity }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Others make room for it. It stays even if it is too large alone, until queries need the memory.
    pub(crate) fn note_use(&self, table: Arc<dyn Forget>, bytes: usize) {
        let known = Known { table: Arc::downgrade(&table), bytes, last_use: Instant::now() };
        {
            let mut tables = self.tables.lock();
            if tables.len() == tables.capacity() {
                for (_, gone) in tables.extract_if(|_, known| known.table.strong_count() == 0) {
                    self.bytes.fetch_sub(gone.bytes, Relaxed);
                }
                let live = tables.len();
                tables.reserve(live);
            }
            let before = tables.insert(Arc::as_ptr(&table).addr(), known).map_or(0, |known| known.bytes);
            self.bytes.fetch_add(bytes.wrapping_sub(before), Relaxed);
        }
        self.shrink_to(self.capacity.max(bytes));
    }

    pub fn shrink_to(&self, bytes: usize) {
        if self.bytes() <= bytes {
            return;
        }
        let mut tables = self.tables.lock();
        let mut by_use: Vec<_> = tables.iter().map(|(address, known)| (known.last_use, *address)).collect();
        by_use.sort_unstable();
        let mut forgotten = Vec::new();
        for (_, address) in by_use.into_iter().take_while(|_| self.bytes() > bytes) {
            let known = tables.remove(&address).expect("it was just listed");
            self.bytes.fetch_sub(known.bytes, Relaxed);
            forgotten.extend(known.table.upgrade());
        }
        drop(tables);
        for table in forgotten {
            table.forget();
        }
    }
}
