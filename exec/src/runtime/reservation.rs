//! What one operator, or one session, holds of the memory budget.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytesize::ByteSize;
use veer_expr::{Result, heap};
use veer_planner::physical::Metrics;

use super::admission::LARGE_QUERIES;
use super::memory::MemoryPool;
use super::spill_file::SpillFile;
use super::usage::Usage;

/// A reservation that grows takes one part in this many more than it needs.
const AHEAD: usize = 16;
/// A query that holds less than this share of the limit is not made to spill for larger ones.
const MODEST_SHARE: usize = 8;
/// All sessions together keep up to this share of the limit, or twice that in small pieces, and spill the rest.
const KEPT_SHARE: usize = 8;

/// What memory is asked for, by how much is lost without it.
#[derive(Clone, Copy)]
pub enum Need {
    /// Rows that would only be written and read back.
    Waiting,
    /// A table or a run that saves a whole pass.
    Working,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    /// It is never granted more than `work_memory` by asking.
    Operator { work_memory: usize },
    /// It keeps rows between queries, and its thread must not wait.
    Session,
}

pub struct Owner {
    pub pool: Arc<MemoryPool>,
    pub usage: Arc<Usage>,
    /// It completes "out of memory for …".
    pub purpose: &'static str,
    pub metrics: Arc<Metrics>,
    pub holder: Holder,
}

/// Returns its bytes when dropped.
pub struct Reservation {
    owner: Arc<Owner>,
    bytes: usize,
    /// What the pool counts. It runs a little ahead, so that most batches change nothing that threads share.
    held: usize,
}

/// The memory for the pages of one morsel. They lie in the margin above the limit while there is room.
pub struct Buffers {
    within_limit: Reservation,
    in_margin: usize,
}

impl Reservation {
    pub(crate) fn new(owner: Owner) -> Reservation {
        Reservation { owner: owner.into(), bytes: 0, held: 0 }
    }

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

    pub fn usage(&self) -> &Usage {
        &self.owner.usage
    }

    pub fn pool(&self) -> &Arc<MemoryPool> {
        &self.owner.pool
    }

    pub fn purpose(&self) -> &'static str {
        self.owner.purpose
    }

    pub fn spill_dir(&self) -> &Path {
        self.owner.pool.spill_dir()
    }

    pub fn is_for_session(&self) -> bool {
        self.owner.holder == Holder::Session
    }

    /// An operator gets a new one, and a session that of its user.
    pub fn spill_file(&self) -> std::io::Result<Arc<SpillFile>> {
        if !self.is_for_session() {
            return Ok(SpillFile::create(self.spill_dir())?.into());
        }
        let mut shared = self.usage().tenant.kept_file.lock();
        let file = shared.upgrade().map_or_else(|| SpillFile::create(self.spill_dir()).map(Arc::new), Ok)?;
        *shared = Arc::downgrade(&file);
        Ok(file)
    }

    fn work_memory(&self) -> usize {
        if let Holder::Operator { work_memory } = self.owner.holder { work_memory } else { usize::MAX }
    }

    /// What one driver may work with however full the pool is, so that it never spills in crumbs.
    pub fn allowance(&self) -> usize {
        (self.partition_limit() / 2).min(self.work_memory())
    }

    /// What a query can count on beside others.
    pub fn query_limit(&self) -> usize {
        (self.owner.pool.limit / LARGE_QUERIES).min(self.work_memory())
    }

    /// The most that one partition's table or sort should take.
    pub fn partition_limit(&self) -> usize {
        self.owner.pool.limit / (4 * LARGE_QUERIES * self.owner.pool.threads.max(2))
    }

    /// The most that a morsel's pages should take.
    pub fn buffer_limit(&self) -> usize {
        self.owner.pool.buffer_limit()
    }

    /// Resizes it unless that is a reason to spill.
    pub fn ask(&mut self, bytes: usize, need: Need) -> bool {
        let Owner { pool, metrics, usage, holder, .. } = &*self.owner;
        let more = bytes.saturating_sub(self.held);
        let (mut ceiling, is_allowed) = match (holder, need) {
            (Holder::Session, Need::Waiting) => {
                (pool.limit / 2, pool.kept.load(Relaxed) + more <= pool.limit / KEPT_SHARE)
            }
            (Holder::Session, Need::Working) => {
                (pool.limit, pool.kept.load(Relaxed) + more <= 2 * pool.limit / KEPT_SHARE)
            }
            (_, Need::Waiting) => {
                (pool.limit / 10 * 3, metrics.memory.load(Relaxed) as usize + bytes <= self.work_memory())
            }
            (_, Need::Working) if bytes <= self.allowance() => (pool.limit / 8 * 7, true),
            (_, Need::Working) => (pool.limit / 2, bytes <= self.work_memory()),
        };
        if more > 0 && usage.reserved() + more <= pool.limit / MODEST_SHARE {
            ceiling = ceiling.max(pool.limit / 4 * 3);
        }
        if more > 0 && *holder != Holder::Session {
            ceiling = ceiling.min(pool.limit / 8 * 7 - pool.overhead());
        }
        is_allowed && self.resize_within(bytes, ceiling)
    }

    /// Resizes it, or fails with 53200. A query waits while others may give memory back.
    pub fn claim(&mut self, bytes: usize) -> Result<()> {
        if self.resize_within(bytes, self.owner.pool.limit / 2) {
            return Ok(());
        }
        let (owner, more) = (self.owner.clone(), bytes.saturating_sub(self.held));
        let Owner { pool, usage, purpose, holder, .. } = &*owner;
        let mut attempt = |may_take_all: bool| {
            let ceiling = pool.claim_ceiling(usage.reserved(), more);
            self.resize_within(bytes, if may_take_all { ceiling.max(pool.limit) } else { ceiling })
        };
        if attempt(*holder == Holder::Session)
            || *holder != Holder::Session && more <= pool.limit && pool.wait_for(usage, more, attempt)
        {
            return Ok(());
        }
        let [more, own, used, limit] = [more, usage.reserved(), pool.used(), pool.limit].map(|it| ByteSize(it as u64));
        let detail =
            format!("It needs {more} more at once. It holds {own}, and all queries {used} of the {limit} allowed.");
        Err(heap::exhausted(purpose).with_detail(detail))
    }

    /// Takes over what another of the same operator holds.
    pub fn absorb(&mut self, mut other: Reservation) {
        self.bytes += std::mem::take(&mut other.bytes);
        self.held += std::mem::take(&mut other.held);
    }

    pub fn claim_more(&mut self, bytes: usize) -> Result<()> {
        self.claim(self.bytes.saturating_add(bytes))
    }

    /// `None` if memory is short, so that a scan had better go on with fewer workers.
    pub(crate) fn ask_buffers(&self, bytes: usize) -> Option<Buffers> {
        let Owner { pool, usage, .. } = &*self.owner;
        let mut within_limit = self.another();
        let grown = |held: usize| held.checked_add(bytes).filter(|total| *total <= pool.buffer_limit());
        if pool.buffered.fetch_update(Relaxed, Relaxed, grown).is_err() {
            return within_limit.resize_within(bytes, pool.limit / 4).then_some(Buffers { within_limit, in_margin: 0 });
        }
        usage.buffered.fetch_add(bytes, Relaxed);
        usage.note_peak();
        Some(Buffers { within_limit, in_margin: bytes })
    }

    pub(crate) fn claim_buffers(&self, bytes: usize) -> Result<Buffers> {
        if let Some(buffers) = self.ask_buffers(bytes) {
            return Ok(buffers);
        }
        let Owner { pool, usage, .. } = &*self.owner;
        // Under a small limit, they can only wait for room in the margin.
        let mut buffers = None;
        if bytes <= pool.buffer_limit() && bytes > pool.limit / 4 {
            pool.wait_for(&self.owner.usage, 0, |_| {
                buffers = self.ask_buffers(bytes);
                buffers.is_some() || usage.buffered.load(Relaxed) + bytes > pool.buffer_limit()
            });
        }
        let mut within_limit = self.another();
        buffers.map_or_else(|| within_limit.claim(bytes).map(|()| Buffers { within_limit, in_margin: 0 }), Ok)
    }

    fn resize_within(&mut self, bytes: usize, ceiling: usize) -> bool {
        let ahead = if self.bytes > 0 && bytes > self.bytes { bytes.saturating_add(bytes / AHEAD) } else { bytes };
        let is_held =
            (self.bytes..=self.held).contains(&bytes) || self.hold(ahead, ceiling) || self.hold(bytes, ceiling);
        if is_held {
            self.bytes = bytes;
        }
        is_held
    }

    fn hold(&mut self, bytes: usize, ceiling: usize) -> bool {
        let Owner { pool, usage, metrics, holder, .. } = &*self.owner;
        if !pool.resize(self.held, bytes, ceiling) {
            return false;
        }
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.held, bytes));
        if *holder == Holder::Session {
            pool.kept.fetch_add(change, Relaxed);
            return true;
        }
        usage.reserved.fetch_add(change, Relaxed);
        usage.note_peak();
        let total = metrics.memory.fetch_add(change as u64, Relaxed).wrapping_add(change as u64);
        metrics.peak_memory.fetch_max(total, Relaxed);
        true
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.held > 0 {
            self.hold(0, 0);
        }
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        let Owner { pool, usage, .. } = &*self.within_limit.owner;
        pool.buffered.fetch_sub(self.in_margin, Relaxed);
        usage.buffered.fetch_sub(self.in_margin, Relaxed);
    }
}
