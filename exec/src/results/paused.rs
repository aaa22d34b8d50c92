//! Takes memory back from the queries whose clients have stopped reading.
//!
//! Together they may keep a little, so that a slow client costs nothing. Beyond that, those that have waited longest drop
//! their scans' pages and spill their waiting batches. If others are short of memory, one that still holds a sort or a join
//! *spools*: it runs on into a spill file, so that it can finish.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::runtime::MemoryPool;

/// A query is paused if nobody has read its results for this long.
const INTERVAL: Duration = Duration::from_millis(40);

pub trait Pausable: Send + Sync {
    /// Lets another query of its user run. Gives how long its results have lain unread, and the bytes that it holds.
    fn pause_if_unread(&self, least: Duration) -> Option<(Duration, usize)>;

    fn release(&self);

    fn spool(&self);
}

#[derive(Default)]
pub struct PausedQueries {
    /// All that may become so.
    queries: Mutex<Vec<Weak<dyn Pausable>>>,
    added: Condvar,
}

impl PausedQueries {
    /// Its thread lasts as long as the process.
    pub fn start(memory: Arc<MemoryPool>) -> Arc<PausedQueries> {
        let paused = Arc::new(PausedQueries::default());
        let watched = paused.clone();
        let watch = move || loop {
            watched.added.wait_while(&mut watched.queries.lock(), |queries| queries.is_empty());
            std::thread::sleep(INTERVAL);
            watched.take_back(&memory);
        };
        std::thread::Builder::new().name("paused-watch".into()).spawn(watch).expect("the system refused a thread");
        paused
    }

    pub fn watch(&self, query: Weak<dyn Pausable>) {
        self.queries.lock().push(query);
        self.added.notify_one();
    }

    fn take_back(&self, memory: &MemoryPool) {
        let queries: Vec<_> = {
            let mut queries = self.queries.lock();
            queries.retain(|query| query.strong_count() > 0);
            queries.iter().filter_map(Weak::upgrade).collect()
        };
        let mut paused: Vec<_> =
            queries.iter().filter_map(|query| Some((query.pause_if_unread(INTERVAL)?, query))).collect();
        paused.sort_by_key(|((unread, _), _)| *unread);
        let (is_short, mut held) = (memory.take_shortage(), 0);
        for ((_, bytes), query) in paused {
            held += bytes;
            if bytes > 0 && (is_short || held > memory.buffer_limit() / 2) {
                query.release();
            }
            if is_short {
                query.spool();
            }
        }
    }
}
