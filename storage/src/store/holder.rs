//! Keeps the footers or samples that are most used in memory, up to a number of bytes.
//!
//! It only holds on to them. Their owner finds each through a weak reference, so also while only a query holds it.

use std::hash::RandomState;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};

/// A footer of a few columns and one row group takes about this much.
const USUAL_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct HeldKey(u64);

#[derive(Clone)]
struct Held {
    _value: Arc<dyn Send + Sync>,
    bytes: u64,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<HeldKey, Held> for ByBytes {
    fn weight(&self, _: &HeldKey, held: &Held) -> u64 {
        held.bytes
    }
}

pub struct Holder {
    held: Cache<HeldKey, Held, ByBytes, RandomState>,
    next_key: AtomicU64,
}

impl Holder {
    pub fn new(capacity: usize) -> Holder {
        // Each shard has its share of the capacity, and would refuse the footer of a large file.
        let options = OptionsBuilder::new()
            .shards(1)
            .weight_capacity(capacity as u64)
            .estimated_items_capacity((capacity / USUAL_BYTES).clamp(1, 1 << 14))
            .build()
            .expect("the capacities are given");
        let held = Cache::with_options(options, ByBytes, RandomState::new(), DefaultLifecycle::default());
        Holder { held, next_key: AtomicU64::new(0) }
    }

    pub fn new_key(&self) -> HeldKey {
        HeldKey(self.next_key.fetch_add(1, Relaxed))
    }

    pub fn insert(&self, key: HeldKey, value: Arc<dyn Send + Sync>, bytes: usize) {
        self.held.insert(key, Held { _value: value, bytes: bytes as u64 });
    }

    pub fn touch(&self, key: HeldKey) {
        self.held.get(&key);
    }

    pub fn remove(&self, key: HeldKey) {
        self.held.remove(&key);
    }
}
