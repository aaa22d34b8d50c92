//! What one user and one query take of the server.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use parking_lot::Mutex;
use veer_expr::{Result, error};

use super::spill_file::SpillFile;

/// All the sessions of one user.
#[derive(Default)]
pub struct Tenant {
    /// Its time on the workers. It is moved on after a pause, so that a user cannot save up time.
    pub(super) used_nanos: AtomicU64,
    pub(super) running_tasks: AtomicUsize,
    spilled: AtomicU64,
    /// For all that its sessions keep, so that thousands of cursors or tables take one handle.
    pub(super) kept_file: Mutex<Weak<SpillFile>>,
}

/// The most that a user may have at once, over all sessions.
#[derive(Clone, Copy, Default)]
pub struct Caps {
    pub running_queries: Option<usize>,
    pub spill_bytes: Option<u64>,
    /// For each query, how long it may work while its client is not waiting for it, as behind a cursor.
    pub unattended_time: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// Large queries take turns.
    LargeQuerySlot,
    /// Its user has as many running as [`Caps::running_queries`] allows.
    UserSlot,
    Memory,
}

/// Something that a paused query can drop, and make again when it goes on.
pub trait Release: Send + Sync {
    fn release(&self);
}

pub struct Usage {
    pub(super) tenant: Arc<Tenant>,
    pub(crate) caps: Caps,
    /// Its bytes within the memory limit, and those of its scans' pages.
    pub(super) reserved: AtomicUsize,
    pub(super) buffered: AtomicUsize,
    peak: AtomicUsize,
    waits: Mutex<Waits>,
    releasable: Mutex<Vec<Weak<dyn Release>>>,
}

#[derive(Default)]
struct Waits {
    current: Option<(Wait, Instant)>,
    waiting_tasks: usize,
    earlier: Duration,
}

/// The query counts as waiting for as long as this lives.
pub struct Waiting<'a>(&'a Usage);

impl Usage {
    pub fn new(tenant: &Arc<Tenant>, caps: Caps) -> Arc<Usage> {
        let (reserved, buffered, peak, waits, releasable) = Default::default();
        Arc::new(Usage { tenant: tenant.clone(), caps, reserved, buffered, peak, waits, releasable })
    }

    pub fn peak_memory(&self) -> usize {
        self.peak.load(Relaxed)
    }

    pub fn waiting_for(&self) -> Option<Wait> {
        self.waits.lock().current.map(|(wait, _)| wait)
    }

    pub fn waited(&self) -> Duration {
        let earlier = self.waits.lock().earlier;
        earlier + self.current_wait()
    }

    pub(super) fn current_wait(&self) -> Duration {
        self.waits.lock().current.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    pub fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }

    pub fn memory(&self) -> usize {
        self.reserved() + self.buffered.load(Relaxed)
    }

    pub(super) fn note_peak(&self) {
        self.peak.fetch_max(self.memory(), Relaxed);
    }

    pub(super) fn wait(&self, wait: Wait) -> Waiting<'_> {
        let mut waits = self.waits.lock();
        waits.waiting_tasks += 1;
        waits.current.get_or_insert((wait, Instant::now()));
        Waiting(self)
    }

    pub(super) fn change_wait(&self, wait: Wait) {
        if let Some((current, _)) = &mut self.waits.lock().current {
            *current = wait;
        }
    }

    pub(crate) fn may_release(&self, held: Weak<dyn Release>) {
        let mut releasable = self.releasable.lock();
        releasable.retain(|held| held.strong_count() > 0);
        releasable.push(held);
    }

    pub(crate) fn release(&self) {
        let releasable: Vec<_> = self.releasable.lock().iter().filter_map(Weak::upgrade).collect();
        for held in releasable {
            held.release();
        }
    }

    pub(crate) fn add_spilled(&self, bytes: u64) -> Result<()> {
        let total = self.tenant.spilled.fetch_add(bytes, Relaxed) + bytes;
        let Some(cap) = self.caps.spill_bytes.filter(|cap| total > *cap) else { return Ok(()) };
        self.remove_spilled(bytes);
        let error =
            error!(CONFIGURATION_LIMIT_EXCEEDED, "temporary file size exceeds \"temp_file_limit\" ({}kB)", cap >> 10);
        Err(error.with_detail(format!("The user's sessions would have spilled {}.", ByteSize(total))))
    }

    /// Whether its user could spill more and still have half of the cap for other queries.
    pub(crate) fn has_spill_to_spare(&self) -> bool {
        self.caps.spill_bytes.is_none_or(|cap| self.tenant.spilled.load(Relaxed) < cap / 2)
    }

    /// The same for all queries of one user.
    pub(crate) fn tenant_id(&self) -> usize {
        Arc::as_ptr(&self.tenant).addr()
    }

    pub(crate) fn remove_spilled(&self, bytes: u64) {
        self.tenant.spilled.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let waits = &mut *self.0.waits.lock();
        waits.waiting_tasks -= 1;
        if let Some((_, since)) = waits.current.take_if(|_| waits.waiting_tasks == 0) {
            waits.earlier += since.elapsed();
        }
    }
}
