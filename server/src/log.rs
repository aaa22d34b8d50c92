//! The log. A thread of its own writes it, so that a standard error that nobody reads holds up no query.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;
use veer_expr::{Result, error};

use crate::config::LogFormat;

/// Lines are dropped while this many wait.
const MOST_WAITING_LINES: usize = 8192;
/// After a panic the process may abort, so its message gets this long to be written.
const TIME_FOR_LAST_WORDS: Duration = Duration::from_millis(50);
/// These would report each retry, each manifest and each request for credentials.
const QUIET_LIBRARIES: &str = "object_store=warn,apache_avro=error,aws=off,foyer=error";

static WORKER: Mutex<Option<WorkerGuard>> = Mutex::new(None);
static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

pub fn start(filter: &str, format: LogFormat) -> Result<()> {
    let filter = EnvFilter::try_new(format!("{QUIET_LIBRARIES},{filter}"))
        .map_err(|cause| error!(INVALID_PARAMETER_VALUE, "invalid log \"{filter}\": {cause}"))?;
    let queue = NonBlockingBuilder::default().buffered_lines_limit(MOST_WAITING_LINES);
    let (writer, worker) = queue.finish(StandardError { reported_as_dropped: 0 });
    DROPPED.get_or_init(|| writer.error_counter());
    *WORKER.lock() = Some(worker);

    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(writer);
    match format {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    // The default hook would wait for standard error.
    std::panic::set_hook(Box::new(|panic| {
        let trace = std::backtrace::Backtrace::capture();
        tracing::error!(%trace, "{}", panic.to_string().escape_debug());
        std::thread::sleep(TIME_FOR_LAST_WORDS);
    }));
    Ok(())
}

/// Gives the last lines a moment to be written.
pub fn finish() {
    drop(WORKER.lock().take());
}

struct StandardError {
    reported_as_dropped: usize,
}

impl Write for StandardError {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write(line)
    }

    /// Called whenever the queue is empty, so there is room for a warning.
    fn flush(&mut self) -> io::Result<()> {
        let dropped = DROPPED.get().map_or(0, ErrorCounter::dropped_lines);
        let unreported = dropped - std::mem::replace(&mut self.reported_as_dropped, dropped);
        if unreported > 0 {
            tracing::warn!("dropped {unreported} lines of the log, since standard error was not read");
        }
        Ok(())
    }
}
