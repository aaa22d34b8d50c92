//! Writes the log on a thread of its own, so that a standard error that nobody reads holds up no query.

use std::io::{self, Write};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Lines are dropped while this much waits.
const MOST_WAITING_BYTES: usize = 4 << 20;
/// Lines gather for this long, so that a busy server wakes the thread seldom.
const PAUSE: Duration = Duration::from_millis(2);
const LAST_WAIT: Duration = Duration::from_secs(1);

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: Vec::new(), dropped: 0, is_writing: false });
static FILLED: Condvar = Condvar::new();
static WRITTEN: Condvar = Condvar::new();

struct Queue {
    waiting: Vec<u8>,
    dropped: u64,
    is_writing: bool,
}

/// Takes one whole line in each write.
pub struct Writer;

impl Write for Writer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = QUEUE.lock();
        if queue.waiting.len() < MOST_WAITING_BYTES {
            queue.waiting.extend_from_slice(line);
        } else {
            queue.dropped += 1;
        }
        FILLED.notify_one();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start() {
    // The default hook would wait for standard error.
    std::panic::set_hook(Box::new(|panic| {
        let trace = std::backtrace::Backtrace::capture();
        tracing::error!(%trace, "{}", panic.to_string().escape_debug());
        // The process may be about to abort.
        finish();
    }));
    std::thread::spawn(|| {
        loop {
            let mut queue = QUEUE.lock();
            queue.is_writing = false;
            WRITTEN.notify_all();
            FILLED.wait_while(&mut queue, |queue| queue.waiting.is_empty());
            let empty = Queue { waiting: Vec::new(), dropped: 0, is_writing: true };
            let Queue { waiting, dropped, .. } = std::mem::replace(&mut *queue, empty);
            drop(queue);
            let _nowhere_to_report = io::stderr().write_all(&waiting);
            if dropped > 0 {
                tracing::warn!("dropped {dropped} lines of the log, since standard error was not read");
            }
            std::thread::sleep(PAUSE);
        }
    });
}

/// Gives the last lines a moment to be written.
pub fn finish() {
    WRITTEN.wait_while_for(&mut QUEUE.lock(), |queue| queue.is_writing || !queue.waiting.is_empty(), LAST_WAIT);
}
