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
            .max_blocking_threads(std::thread::available_parallelism().map_or(1, NonZero::get).max(LEAST_THREADS))
            .thread_stack_size(8 << 20)
            .on_thread_stop(veer_expr::heap::leave_thread)
            .enable_time()
            .build()
            .expect("a thread can be started")
    });
    RUNTIME.handle()
}
