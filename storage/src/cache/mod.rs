//! Keeps decoded columns between queries, in a compact form that is ready to scan.
//!
//! Chunks hang off the version of the file that they came from, so they go when it does. A full cache takes a chunk
//! only in place of one that has lain unused since that chunk was last asked for. So repeated scans of more than fits
//! keep hitting what does, where least-recently-used would miss every time.
//!
//! What is fetched from a bucket is kept as it came until it has been decoded whole, so that it is fetched only once.

mod chunk;
mod codes;
mod request;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use bytes::Bytes;
pub use chunk::Chunk;
pub use codes::Passing;
use foldhash::HashMap;
use parking_lot::Mutex;
pub use request::Request;

/// The chunks that are looked at in search of an idle one.
const CANDIDATES: usize = 16;

pub struct ColumnCache {
    capacity: AtomicUsize,
    bytes: Arc<AtomicUsize>,
    /// Counts the uses of slots.
    clock: AtomicU64,
    /// The slots that were filled, next to be emptied first.
    filled: Mutex<VecDeque<Weak<Slot>>>,
}

/// A file's slots, by row group, rows and column.
#[derive(Default)]
pub(crate) struct Slots(Mutex<HashMap<SlotKey, Arc<Slot>>>);

type SlotKey = (usize, Range<u32>, usize);

#[derive(Default)]
pub(crate) struct Slot {
    held: Mutex<Option<Held>>,
    /// By the cache's clock. 0 is never.
    last_use: AtomicU64,
    /// The request that is bringing its undecoded bytes, or that someone holds for them.
    pub request: Mutex<Weak<Request>>,
}

enum Content {
    Decoded(Arc<Chunk>),
    Undecoded(Bytes),
}

struct Held {
    content: Content,
    bytes: usize,
    total_bytes: Arc<AtomicUsize>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.total_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

impl Slots {
    pub fn get(&self, group: usize, rows: &Range<u32>, column: usize) -> Arc<Slot> {
        self.0.lock().entry((group, rows.clone(), column)).or_default().clone()
    }

    pub fn undecoded(&self, group: usize, column: usize) -> Arc<Slot> {
        self.get(group, &(0..0), column)
    }
}

impl Slot {
    pub fn chunk(&self) -> Option<Arc<Chunk>> {
        if let Content::Decoded(chunk) = &self.held.lock().as_ref()?.content { Some(chunk.clone()) } else { None }
    }

    pub fn undecoded(&self) -> Option<Bytes> {
        if let Content::Undecoded(bytes) = &self.held.lock().as_ref()?.content { Some(bytes.clone()) } else { None }
    }

    pub fn empty(&self) {
        *self.held.lock() = None;
    }
}

impl ColumnCache {
    pub fn new(capacity: usize) -> ColumnCache {
        ColumnCache { capacity: capacity.into(), bytes: Arc::default(), clock: 1.into(), filled: Mutex::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Gives up whatever no longer fits.
    pub fn set_capacity(&self, capacity: usize) {
        self.capacity.store(capacity, Relaxed);
        self.trim();
    }

    fn trim(&self) {
        while !self.has_room(0) {
            let Some(slot) = self.filled.lock().pop_front() else { return };
            slot.upgrade().iter().for_each(|slot| slot.empty());
        }
    }

    fn has_room(&self, bytes: usize) -> bool {
        self.bytes() + bytes <= self.capacity.load(Relaxed)
    }

    /// Whether each of so many threads may hold a chunk of this size, and a copy, before the cache counts it.
    pub(crate) fn can_decode(&self, bytes: usize, threads: usize) -> bool {
        bytes <= self.capacity.load(Relaxed) / (4 * threads)
    }

    /// Notes a use, and gives the time of the one before.
    pub(crate) fn touch(&self, slot: &Slot) -> u64 {
        slot.last_use.swap(self.clock.fetch_add(1, Relaxed), Relaxed)
    }

    /// Tries to make room by emptying slots that were last used before `time`.
    pub(crate) fn make_room(&self, bytes: usize, time: u64) -> bool {
        let mut filled = self.filled.lock();
        for _ in 0..CANDIDATES {
            let Some(candidate) = filled.pop_front_if(|_| !self.has_room(bytes)) else { break };
            match candidate.upgrade() {
                Some(slot) if slot.last_use.load(Relaxed) < time => slot.empty(),
                Some(_) => filled.push_back(candidate),
                None => {}
            }
        }
        self.has_room(bytes)
    }

    pub(crate) fn fill(&self, slot: &Arc<Slot>, chunk: Arc<Chunk>) {
        self.hold(slot, chunk.bytes, Content::Decoded(chunk));
    }

    pub(crate) fn fill_undecoded(&self, slot: &Arc<Slot>, bytes: Bytes) {
        self.hold(slot, bytes.len(), Content::Undecoded(bytes));
    }

    fn hold(&self, slot: &Arc<Slot>, bytes: usize, content: Content) {
        self.bytes.fetch_add(bytes, Relaxed);
        if slot.held.lock().replace(Held { content, bytes, total_bytes: self.bytes.clone() }).is_none() {
            let mut filled = self.filled.lock();
            if filled.len() == filled.capacity() {
                filled.retain(|slot| slot.strong_count() > 0);
                let live = filled.len();
                filled.reserve(live);
            }
            filled.push_back(Arc::downgrade(slot));
        }
        self.trim();
    }
}
