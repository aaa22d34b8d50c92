//! Keeps what the allocator wastes in bounds when the process is large.
//!
//! For speed, it keeps freed memory for seconds, and takes and returns memory only in huge pages. With many threads that
//! wastes hundreds of MiB. So near the ceiling it gives that speed up, and what it still wastes counts against the limit.

use std::time::Duration;

use mimalloc::{option_get, option_set, sys};
use veer_expr::heap;

/// Below this, the program itself is most of the process.
const LEAST_TRIMMED_BYTES: usize = 256 << 20;
/// What the allocator may waste for each thread before it is trimmed.
const WASTE_PER_THREAD: usize = 32 << 20;
/// How fast the process is assumed to grow at most.
const BYTES_PER_MILLISECOND: usize = 8 << 20;
const INTERVALS: std::ops::Range<Duration> = Duration::from_millis(20)..Duration::from_secs(1);

/// It does nothing on a system without `/proc`.
pub fn start(memory_limit: usize, threads: usize) {
    let ceiling = memory_limit.saturating_add(heap::margin(memory_limit));
    let threshold = memory_limit.min(ceiling.saturating_sub(threads * WASTE_PER_THREAD)).max(LEAST_TRIMMED_BYTES);
    let watch = move || {
        let (mut is_frugal, purge_delay) = (false, option_get(sys::mi_option_purge_delay));
        loop {
            // Reading it fails while no file handle is free.
            let resident = resident_bytes().unwrap_or(0);
            if is_frugal && resident < threshold / 2 || !is_frugal && resident >= threshold {
                is_frugal = !is_frugal;
                allow_huge_pages(!is_frugal);
            }
            // This thread may get too little time to keep up, so above the limit each thread returns what it frees.
            option_set(
                sys::mi_option_purge_delay,
                if resident >= memory_limit.max(threshold) { 0 } else { purge_delay },
            );
            if resident >= threshold {
                mimalloc::collect(true);
            }
            heap::set_resident(resident_bytes().filter(|&left| left >= threshold).unwrap_or(0));
            let room = threshold.saturating_sub(resident);
            std::thread::sleep(
                Duration::from_millis((room / BYTES_PER_MILLISECOND) as u64).clamp(INTERVALS.start, INTERVALS.end),
            );
        }
    };
    std::thread::Builder::new().name("memory-trim".into()).spawn(watch).expect("the system refused a thread");
}

fn allow_huge_pages(is_allowed: bool) {
    // In KiB, where 0 is the allocator's own choice.
    option_set(sys::mi_option_arena_purge_min_size, if is_allowed { 0 } else { 64 });
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(!is_allowed);
}

fn resident_bytes() -> Option<usize> {
    let pages: usize = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}
