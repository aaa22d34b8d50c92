//! Waits ever longer for a conflict to end.

use std::ops::Range;
use std::time::{Duration, Instant};

use veer_expr::interrupt;

/// How long a name may be taken by a file that cannot be read.
const LONGEST_CONFLICT: Duration = Duration::from_secs(10);
const PAUSES: Range<Duration> = Duration::from_millis(20)..Duration::from_secs(1);

pub struct Backoff {
    began: Instant,
    pause: Duration,
}

impl Default for Backoff {
    fn default() -> Backoff {
        Backoff { began: Instant::now(), pause: PAUSES.start }
    }
}

impl Backoff {
    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// False once it has lasted too long.
    pub fn wait(&mut self) -> bool {
        interrupt::sleep(self.pause);
        self.pause = PAUSES.end.min(self.pause * 2);
        self.elapsed() < LONGEST_CONFLICT
    }
}
