//! One budget for whatever grows with the data, shared by all queries.
//!
//! An operator that can spill *asks* for memory, and is refused once the pool is partly full. The rest of the pool is
//! kept for what must be in memory at once, such as one partition's table, which is *claimed*.
//! The column cache has whatever queries leave.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytesize::ByteSize;
use tokio::sync::{Semaphore, SemaphorePermit};
use veer_expr::{Result, heap};
use veer_planner::physical::Metrics;
use veer_storage::ColumnCache;

/// This many large queries run their stages at once. Later ones wait.
const LARGE_QUERIES: usize = 4;
/// A reservation that grows takes one part in this many more than it needs.
const AHEAD: usize = 16;
/// Admission counts in parts of this many to the limit. A query that needs less than one never waits.
const ADMISSION_UNITS: usize = 1024;

pub struct MemoryPool {
    limit: usize,
    /// At least 2.
    threads: usize,
    used: AtomicUsize,
    admission: Semaphore,
    spill_dir: PathBuf,
    pub cache: Arc<ColumnCache>,
}

/// In bytes.
pub struct MemoryUse {
    pub limit: usize,
    pub reserved: usize,
    pub cached: usize,
}

/// What memory is asked for, by how much is lost without it.
#[derive(Clone, Copy)]
pub enum Need {
    /// Rows that would only be written and read back.
    Waiting,
    /// A table or a run that saves a whole pass.
    Working,
}

/// The cache gives way faster than queries grow, since the allocator cannot reuse all that it frees.
fn cache_capacity(limit: usize, used: usize) -> usize {
    (limit / 2).saturating_sub(used + used / 2)
}

impl MemoryPool {
    pub fn new(limit: usize, threads: usize, spill_dir: PathBuf) -> Arc<MemoryPool> {
        Arc::new(MemoryPool {
            limit,
            threads: threads.max(2),
            used: AtomicUsize::new(0),
            admission: Semaphore::new(ADMISSION_UNITS),
            spill_dir,
            cache: Arc::new(ColumnCache::new(cache_capacity(limit, 0))),
        })
    }

    pub fn usage(&self) -> MemoryUse {
        MemoryUse { limit: self.limit, reserved: self.used.load(Relaxed), cached: self.cache.bytes() }
    }

    /// Waits until a query that expects to collect this many bytes has its turn.
    pub async fn admit(&self, expected_bytes: f64) -> Option<SemaphorePermit<'_>> {
        let units = (expected_bytes / self.limit as f64 * ADMISSION_UNITS as f64) as usize;
        let units = Some(units.min(ADMISSION_UNITS / LARGE_QUERIES)).filter(|&units| units > 0)?;
        self.admission.acquire_many(units as u32).await.ok()
    }

    /// It is never granted more than `work_memory` by asking.
    pub fn reservation(
        self: &Arc<Self>,
        purpose: &'static str,
        metrics: &Arc<Metrics>,
        work_memory: usize,
    ) -> Reservation {
        Reservation {
            owner: Arc::new(Owner { pool: self.clone(), purpose, metrics: metrics.clone(), work_memory }),
            bytes: 0,
            held: 0,
        }
    }
}

/// An operator, as the pool knows it.
struct Owner {
    pool: Arc<MemoryPool>,
    purpose: &'static str,
    metrics: Arc<Metrics>,
    work_memory: usize,
}

/// Returns its bytes when dropped.
pub struct Reservation {
    owner: Arc<Owner>,
    bytes: usize,
    /// What the pool counts. It runs a little ahead, so that most batches change nothing that threads share.
    held: usize,
}

impl Reservation {
    /// An empty one for the same operator.
    pub fn another(&self) -> Reservation {
        Reservation { owner: self.owner.clone(), bytes: 0, held: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn metrics(&self) -> &Arc<Metrics> {
        &self.owner.metrics
    }

    pub fn purpose(&self) -> &'static str {
        self.owner.purpose
    }

    pub fn spill_dir(&self) -> &Path {
        &self.owner.pool.spill_dir
    }

    /// What one driver may work with however full the pool is, so that it never spills in crumbs.
    pub fn allowance(&self) -> usize {
        (self.partition_limit() / 2).min(self.owner.work_memory)
    }

    /// What a query can count on beside others.
    pub fn query_limit(&self) -> usize {
        (self.owner.pool.limit / LARGE_QUERIES).min(self.owner.work_memory)
    }

    /// The most that one partition's table or sort should take.
    pub fn partition_limit(&self) -> usize {
        self.owner.pool.limit / (4 * LARGE_QUERIES * self.owner.pool.threads)
    }

    /// Resizes it unless that is a reason to spill.
    pub fn ask(&mut self, bytes: usize, need: Need) -> bool {
        let Owner { pool, metrics, work_memory, .. } = &*self.owner;
        let (ceiling, within_work_memory) = match need {
            Need::Waiting => (pool.limit / 10 * 3, metrics.memory.load(Relaxed) as usize + bytes <= *work_memory),
            Need::Working if bytes <= self.allowance() => (pool.limit, true),
            Need::Working => (pool.limit / 2, bytes <= *work_memory),
        };
        within_work_memory && self.resize_within(bytes, ceiling).is_ok()
    }

    /// Resizes it, or fails with 53200.
    pub fn claim(&mut self, bytes: usize) -> Result<()> {
        let (limit, more) = (self.owner.pool.limit, bytes.saturating_sub(self.bytes));
        self.resize_within(bytes, limit).map_err(|used| {
            let [more, used, limit] = [more, used, limit].map(|bytes| ByteSize(bytes as u64));
            heap::exhausted(self.owner.purpose)
                .with_detail(format!("It needs {more} more at once, and queries hold {used} of the {limit} allowed."))
        })
    }

    /// Takes over what another of the same operator holds.
    pub fn absorb(&mut self, mut other: Reservation) {
        self.bytes += std::mem::take(&mut other.bytes);
        self.held += std::mem::take(&mut other.held);
    }

    pub fn claim_more(&mut self, bytes: usize) -> Result<()> {
        self.claim(self.bytes.saturating_add(bytes))
    }

    /// The error is the bytes in use.
    fn resize_within(&mut self, bytes: usize, ceiling: usize) -> Result<(), usize> {
        let ahead = if self.bytes > 0 && bytes > self.bytes { bytes.saturating_add(bytes / AHEAD) } else { bytes };
        if bytes > self.held || bytes < self.bytes {
            self.hold(ahead, ceiling).or_else(|_| self.hold(bytes, ceiling))?;
        }
        self.bytes = bytes;
        Ok(())
    }

    fn hold(&mut self, bytes: usize, ceiling: usize) -> Result<(), usize> {
        let fits = |total: &usize| *total <= ceiling || bytes < self.held;
        let resized = |used: usize| (used - self.held).checked_add(bytes).filter(fits);
        let pool = &self.owner.pool;
        let used = pool.used.fetch_update(Relaxed, Relaxed, resized)? - self.held + bytes;
        pool.cache.set_capacity(cache_capacity(pool.limit, used));
        let (metrics, change) = (&self.owner.metrics, bytes.wrapping_sub(self.held) as u64);
        metrics.peak_memory.fetch_max(metrics.memory.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
        self.held = bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let _ = self.resize_within(0, 0);
    }
}
