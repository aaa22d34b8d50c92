//! Threads for reading local files and parsing metadata.
//!
//! They are apart from the runtime's own blocking threads, all of which may be taken by queries that wait for this work.

use std::num::NonZero;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

/// More than there may be CPUs, since a cold disk is waited for.
const LEAST_THREADS: usize = 16;

pub fn handle() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(1)
            .max_blocking_threads(count())
            .thread_stack_size(8 << 20)
            .on_thread_stop(veer_expr::heap::leave_thread)
            .enable_time()
            .build()
            .expect("a thread can be started")
    });
    RUNTIME.handle()
}

/// The results of `work` in order, on up to `threads` threads that each take at least `least` items. Blocks.
pub fn map<I: Sync, T: Send>(items: &[I], threads: usize, least: usize, work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let run = |share: &[I]| share.iter().map(&work).collect::<Vec<T>>();
    let help = |share| {
        let results = run(share);
        veer_expr::heap::leave_thread();
        results
    };
    let mut shares = items.chunks(items.len().div_ceil(threads).max(least));
    std::thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let helpers: Vec<_> = shares.map(|share| scope.spawn(move || help(share))).collect();
        let mut results = run(own);
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

pub fn count() -> usize {
    static COUNT: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get).max(LEAST_THREADS));
    *COUNT
}
