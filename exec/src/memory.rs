//! One budget for whatever grows with the data, shared by all queries.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use veer_expr::{Result, error};

pub struct MemoryPool {
    limit: usize,
    used: AtomicUsize,
}

impl MemoryPool {
    pub fn new(limit: usize) -> Arc<MemoryPool> {
        Arc::new(MemoryPool { limit, used: AtomicUsize::new(0) })
    }

    /// `purpose` completes "out of memory for …".
    pub fn reservation(self: &Arc<Self>, purpose: &'static str) -> Reservation {
        Reservation { pool: self.clone(), purpose, bytes: 0 }
    }
}

/// Returns its bytes when dropped.
pub struct Reservation {
    pool: Arc<MemoryPool>,
    purpose: &'static str,
    bytes: usize,
}

impl Reservation {
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let MemoryPool { limit, used } = &*self.pool;
        if bytes != self.bytes {
            let fits = |used: usize| (used - self.bytes).checked_add(bytes).filter(|total| total <= limit);
            used.fetch_update(Relaxed, Relaxed, fits).map_err(|used| {
                error!(OUT_OF_MEMORY, "out of memory for {}", self.purpose)
                    .with_detail(format!(
                        "It needs {} more bytes, and queries hold {used} of the {limit} allowed.",
                        bytes - self.bytes
                    ))
                    .with_hint("Start the server with a higher --memory-limit.")
            })?;
            self.bytes = bytes;
        }
        Ok(())
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes.saturating_add(bytes))
    }

    /// An empty one for the same purpose.
    pub fn another(&self) -> Reservation {
        self.pool.reservation(self.purpose)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.used.fetch_sub(self.bytes, Relaxed);
    }
}
