//! The last defence against running out of memory.
//!
//! Operators reserve what grows with their rows. They cannot foresee what one step makes: a batch of huge values, a
//! syntax tree, the text of an array. So the allocator counts what the process holds, and while that is above a
//! ceiling, a step that has itself taken much is stopped at its next [`point`](crate::interrupt::point).

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

use crate::{Error, alerts, error};

/// A thread reports to the shared count in amounts of this much.
const REPORTED_AT: usize = 1 << 20;
/// What a thread that is ending seems to have unreported, so that it reports each change at once.
const LEAVING: isize = isize::MAX / 2;
/// Steps that take less are not to blame, and go on.
pub const LARGE_STEP: usize = 16 << 20;
/// The least room above the memory limit, for what is outside it.
const LEAST_MARGIN: usize = 256 << 20;

static HELD: AtomicIsize = AtomicIsize::new(0);
static RESIDENT: AtomicUsize = AtomicUsize::new(0);
static CEILING: AtomicIsize = AtomicIsize::new(isize::MAX);

thread_local! {
    static UNREPORTED: Cell<isize> = const { Cell::new(0) };
    static TAKEN_BY_STEP: Cell<isize> = const { Cell::new(0) };
}

/// What the process may hold beyond its memory limit.
pub fn margin(limit: usize) -> usize {
    LEAST_MARGIN.max(limit / 4)
}

/// About what an allocation of this size takes, since allocators round it up to one of a few sizes.
pub fn block_bytes(size: usize) -> usize {
    (size + size / 16).next_multiple_of(16)
}

pub fn set_memory_limit(limit: usize) {
    let ceiling = limit.saturating_add(margin(limit));
    CEILING.store(ceiling.try_into().unwrap_or(isize::MAX), Relaxed);
}

/// Notes how large the process is, or 0 while that is of no concern.
pub fn set_resident(bytes: usize) {
    RESIDENT.store(bytes, Relaxed);
}

/// What the process takes beyond `reserved`, or beyond its allocations if those are less: free blocks, stacks and code.
pub fn resident_beyond(reserved: usize) -> usize {
    match RESIDENT.load(Relaxed) {
        0 => 0,
        resident => resident.saturating_sub(reserved.min(HELD.load(Relaxed).max(0) as usize)),
    }
}

pub fn is_full() -> bool {
    HELD.load(Relaxed) > CEILING.load(Relaxed)
}

/// `purpose` completes "out of memory for …".
pub fn exhausted(purpose: &str) -> Error {
    error!(OUT_OF_MEMORY, "out of memory for {purpose}").with_hint("Start the server with a higher --memory-limit.")
}

pub(crate) fn start_step() {
    TAKEN_BY_STEP.set(0);
}

pub(crate) fn is_overdrawn_by_step() -> bool {
    TAKEN_BY_STEP.get() > LARGE_STEP as isize && is_full()
}

#[inline]
fn count(freed: usize, taken: usize) {
    let change = UNREPORTED.get().wrapping_add(taken as isize - freed as isize);
    if change.unsigned_abs() < REPORTED_AT { UNREPORTED.set(change) } else { report(change) }
}

/// Each thread calls this as it ends, or the count would drift. Its thread-locals are freed later.
pub fn leave_thread() {
    report(UNREPORTED.get());
    UNREPORTED.set(LEAVING);
}

#[cold]
fn report(unreported: isize) {
    let rest = if unreported > LEAVING / 2 { LEAVING } else { 0 };
    let change = unreported - rest;
    UNREPORTED.set(rest);
    TAKEN_BY_STEP.set(TAKEN_BY_STEP.get().saturating_add(change));
    HELD.fetch_add(change, Relaxed);
    alerts::set_heap_full(is_full());
}

/// An allocator that keeps the count.
pub struct Counted<A>(pub A);

// SAFETY: each call goes to `A` unchanged, and its result comes back unchanged. Counting neither allocates nor unwinds:
// its thread-locals are constants without destructors.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counted<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        unsafe { self.0.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        unsafe { self.0.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        unsafe { self.0.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(layout.size(), new_size);
        unsafe { self.0.realloc(block, layout, new_size) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_end_leave_the_count_exact() {
        let before = HELD.load(Relaxed);
        count(0, 10 * REPORTED_AT);
        for _ in 0..10 {
            let free = || {
                count(REPORTED_AT / 2, 0);
                leave_thread();
                count(REPORTED_AT / 2, 0);
            };
            std::thread::spawn(free).join().unwrap();
        }
        assert_eq!(HELD.load(Relaxed), before);
    }
}
