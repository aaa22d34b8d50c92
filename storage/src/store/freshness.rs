//! Whether what was learned of a store or a catalog may still be used.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::io::Io;

pub struct Freshness {
    pub io: Arc<Io>,
    pub is_remote: bool,
    /// Loads that began before this are not trusted.
    outdated_at: Mutex<Option<Instant>>,
}

impl Freshness {
    pub fn local(io: &Arc<Io>) -> Arc<Freshness> {
        Arc::new(Freshness { io: io.clone(), is_remote: false, outdated_at: Mutex::default() })
    }

    pub fn remote(io: &Arc<Io>) -> Arc<Freshness> {
        Arc::new(Freshness { io: io.clone(), is_remote: true, outdated_at: Mutex::default() })
    }

    /// Has the next queries load everything again.
    pub fn outdate(&self) {
        *self.outdated_at.lock() = Some(Instant::now());
    }

    pub fn is_outdated(&self, began: Instant) -> bool {
        self.outdated_at.lock().is_some_and(|outdated| began <= outdated)
    }
}
