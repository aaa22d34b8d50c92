//! One budget for whatever grows with the data, shared by all queries.
//!
//! An operator that can spill *asks* for memory, and is refused once the pool is partly full. The rest of the pool is
//! kept for what must be in memory at once, such as one partition's table, which is *claimed*. A claim that doesn't fit
//! waits for other queries to give memory back. If only waiting queries stand in its way, the largest of them fails.
//! The column cache and the lists of tables' files have whatever queries leave.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use veer_expr::{heap, interrupt};
use veer_storage::{ColumnCache, KnownTables};

use super::admission::LARGE_QUERIES;
use super::usage::{Usage, Wait};

/// What a worker needs for its pages, for the allocator's free blocks, and to spill in pieces of a useful size.
const BYTES_PER_WORKER: usize = 32 << 20;
/// A query that holds less than this share of the limit may overdraw the pool by as much, so that it never waits.
const SMALL_SHARE: usize = 32;
/// A query that holds more than its share leaves this much of the pool free while others run, so that they can go on by spilling.
const HEADROOM_SHARE: usize = 8;
/// So much of the tables' lists lies in the margin, and never gives way.
const KEPT_TABLE_BYTES: usize = 16 << 20;
/// How long a claim waits while it seems hopeless, since its query's other tasks may be about to give memory back.
const GRACE: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(120);

pub struct MemoryPool {
    pub limit: usize,
    /// The workers that the limit allows.
    pub threads: usize,
    used: AtomicUsize,
    /// The part of `used` that sessions keep between their queries.
    pub(super) kept: AtomicUsize,
    /// The pages that scans hold in the margin above the limit.
    pub(super) buffered: AtomicUsize,
    /// The results that wait for clients, which lie there too.
    pub queued: AtomicUsize,
    /// One for each task that waits for memory.
    waiting: Mutex<Vec<Arc<Usage>>>,
    was_short: AtomicBool,
    spill_dir: PathBuf,
    pub cache: Arc<ColumnCache>,
    tables: Arc<KnownTables>,
}

/// In bytes.
pub struct MemoryUse {
    pub limit: usize,
    pub reserved: usize,
    pub cached: usize,
}

impl MemoryPool {
    pub fn new(limit: usize, threads: usize, spill_dir: PathBuf, tables: Arc<KnownTables>) -> Arc<MemoryPool> {
        Arc::new(MemoryPool {
            limit,
            threads: threads.min((limit / BYTES_PER_WORKER).max(2)),
            used: AtomicUsize::new(0),
            kept: AtomicUsize::new(0),
            buffered: AtomicUsize::new(0),
            queued: AtomicUsize::new(0),
            waiting: Mutex::default(),
            was_short: AtomicBool::new(false),
            spill_dir,
            cache: Arc::new(ColumnCache::new(limit / 2)),
            tables,
        })
    }

    pub fn usage(&self) -> MemoryUse {
        MemoryUse { limit: self.limit, reserved: self.used(), cached: self.cache.bytes() }
    }

    pub fn spill_dir(&self) -> &Path {
        &self.spill_dir
    }

    pub(super) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn buffer_limit(&self) -> usize {
        heap::margin(self.limit) / 4
    }

    /// The least that any query holds which has waited this long for memory.
    pub fn least_starved(&self, time: Duration) -> Option<usize> {
        self.waiting.lock().iter().filter(|usage| usage.current_wait() > time).map(|usage| usage.reserved()).min()
    }

    /// Whether any request was refused since the last call.
    pub fn take_shortage(&self) -> bool {
        self.was_short.swap(false, Relaxed)
    }

    /// Changes what one reservation holds, unless that would grow the pool past `ceiling`.
    pub(super) fn resize(&self, before: usize, after: usize, ceiling: usize) -> bool {
        let resized =
            |used: usize| (used - before).checked_add(after).filter(|total| *total <= ceiling || after < before);
        let Ok(earlier) = self.used.fetch_update(Relaxed, Relaxed, resized) else {
            self.was_short.store(true, Relaxed);
            return false;
        };
        // What is only kept gives way faster than queries grow, since the allocator cannot reuse all that it frees.
        let used = earlier - before + after;
        let crowding = used + used / 2;
        self.tables.shrink_to(KEPT_TABLE_BYTES + self.limit.saturating_sub(crowding));
        let tables = self.tables.bytes().saturating_sub(KEPT_TABLE_BYTES);
        self.cache.set_capacity((self.limit / 2).saturating_sub(crowding + tables));
        true
    }

    /// What the process takes unreserved, while it is near its ceiling. Queries that share the pool do without so much, which
    /// leaves the margin for sudden growth.
    pub(super) fn overhead(&self) -> usize {
        heap::resident_beyond(self.used() + self.cache.bytes()).min(self.limit / 2)
    }

    /// The most that the pool may hold when a query that has `own` claims `more`.
    pub(super) fn claim_ceiling(&self, own: usize, more: usize) -> usize {
        let (small, total) = (self.limit / SMALL_SHARE, own.saturating_add(more));
        let is_alone = self.used().saturating_sub(own + self.kept.load(Relaxed)) <= small;
        if total <= small {
            self.limit + small
        } else if is_alone {
            self.limit
        } else if total > self.limit / LARGE_QUERIES {
            self.limit - self.overhead() - self.limit / HEADROOM_SHARE
        } else {
            self.limit - self.overhead()
        }
    }

    /// Blocks until `attempt` gets `more` bytes for the query, or cannot. The worker's other tasks go on meanwhile.
    /// `attempt` is told when it may take the whole pool, since all would else wait for each other.
    pub(super) fn wait_for(&self, usage: &Arc<Usage>, more: usize, mut attempt: impl FnMut(bool) -> bool) -> bool {
        let (_waiting, _listed) = (usage.wait(Wait::Memory), Listed::new(self, usage));
        let (began, mut hopeless_since) = (Instant::now(), None);
        interrupt::wait_for(|| {
            let is_hopeless = self.must_give_up(usage, more);
            if attempt(is_hopeless && usage.reserved() + more <= self.limit / LARGE_QUERIES) {
                return Some(true);
            }
            hopeless_since = is_hopeless.then(|| hopeless_since.unwrap_or_else(Instant::now));
            (hopeless_since.is_some_and(|since| since.elapsed() > GRACE) || began.elapsed() > PATIENCE).then_some(false)
        })
    }

    /// Whether it is the largest waiting query, and wouldn't fit even if all that don't wait had ended.
    fn must_give_up(&self, usage: &Arc<Usage>, more: usize) -> bool {
        let mut waiting = self.waiting.lock().clone();
        waiting.sort_by_key(Arc::as_ptr);
        waiting.dedup_by_key(|usage| Arc::as_ptr(usage));
        let room = self.limit.saturating_sub(self.kept.load(Relaxed) + more);
        let stuck: usize = waiting.iter().map(|usage| usage.reserved()).sum();
        let headroom = if waiting.len() > 1 { self.limit / HEADROOM_SHARE + self.overhead() } else { 0 };
        let is_largest = waiting.iter().max_by_key(|usage| usage.reserved()).is_some_and(|it| Arc::ptr_eq(it, usage));
        room == 0 || usage.reserved() > room || stuck + headroom > room && is_largest
    }
}

/// A task's entry among those that wait.
struct Listed<'a>(&'a MemoryPool, &'a Arc<Usage>);

impl<'a> Listed<'a> {
    fn new(pool: &'a MemoryPool, usage: &'a Arc<Usage>) -> Listed<'a> {
        pool.waiting.lock().push(usage.clone());
        Listed(pool, usage)
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let mut waiting = self.0.waiting.lock();
        let own = waiting.iter().position(|usage| Arc::ptr_eq(usage, self.1));
        waiting.swap_remove(own.expect("it is listed"));
    }
}
