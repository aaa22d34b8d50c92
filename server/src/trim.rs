//! Gives freed memory back to the system at once when the process is large. The allocator would keep it for seconds, and
//! cannot always use it again.

use std::time::Duration;

/// Below this, the program itself is most of the process.
const LEAST_TRIMMED_BYTES: usize = 256 << 20;
/// How fast the process is assumed to grow at most.
const BYTES_PER_MILLISECOND: usize = 8 << 20;
const INTERVALS: std::ops::Range<Duration> = Duration::from_millis(20)..Duration::from_secs(1);

/// It does nothing on a system without `/proc`.
pub fn start(memory_limit: usize) {
    let threshold = memory_limit.max(LEAST_TRIMMED_BYTES);
    let watch = move || {
        loop {
            // Reading it fails while no file handle is free.
            let room = resident_bytes().map_or(usize::MAX, |resident| threshold.saturating_sub(resident));
            if room == 0 {
                mimalloc::collect(true);
            }
            std::thread::sleep(
                Duration::from_millis((room / BYTES_PER_MILLISECOND) as u64).clamp(INTERVALS.start, INTERVALS.end),
            );
        }
    };
    std::thread::Builder::new().name("memory-trim".into()).spawn(watch).expect("the system refused a thread");
}

fn resident_bytes() -> Option<usize> {
    let pages: usize = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}
