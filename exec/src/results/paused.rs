//! Takes memory back from the queries whose clients have stopped reading.
//!
//! Together they may keep a little, so that a slow client costs nothing. Beyond that, those that have waited longest drop
//! their scans' pages and spill their waiting batches. If others are short of memory, one that still holds a sort or a join
//! *spools*: it runs on into a spill file, so that it can finish. If that is not enough for a query that waits, the user
//! whose paused queries hold the most loses one of them.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use veer_expr::{Error, error, heap};

use crate::runtime::{MemoryPool, Usage};

/// A query is paused if nobody has read its results for this long.
const INTERVAL: Duration = Duration::from_millis(40);

/// How long a query waits for memory before a paused one is ended for it.
const STARVATION: Duration = Duration::from_millis(500);
/// About what a query holds without reserving it: its plan, and the batches within its pipelines.
const QUERY_BYTES: usize = 256 << 10;
/// A user's paused queries may always keep this share of the limit.
const SAFE_SHARE: usize = 8;

pub trait Pausable: Send + Sync {
    fn usage(&self) -> &Usage;

    /// Lets another query of its user run. Gives how long its results have lain unread, and the bytes that it holds.
    fn pause_if_unread(&self, least: Duration) -> Option<(Duration, usize)>;

    fn release(&self);

    /// False if it cannot.
    fn spool(&self) -> bool;

    fn abort(&self, cause: Error);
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
        let (watched, mut full_since) = (paused.clone(), None);
        let watch = move || loop {
            watched.added.wait_while(&mut watched.queries.lock(), |queries| queries.is_empty());
            std::thread::sleep(INTERVAL);
            full_since = heap::is_full().then(|| full_since.unwrap_or_else(Instant::now));
            watched.take_back(&memory, full_since.is_some_and(|since| since.elapsed() > STARVATION));
        };
        std::thread::Builder::new().name("paused-watch".into()).spawn(watch).expect("the system refused a thread");
        paused
    }

    pub fn watch(&self, query: Weak<dyn Pausable>) {
        self.queries.lock().push(query);
        self.added.notify_one();
    }

    /// `is_overfull` if the process has stayed above its ceiling.
    fn take_back(&self, memory: &MemoryPool, is_overfull: bool) {
        let queries: Vec<_> = {
            let mut queries = self.queries.lock();
            queries.retain(|query| query.strong_count() > 0);
            queries.iter().filter_map(Weak::upgrade).collect()
        };
        let mut paused: Vec<_> =
            queries.iter().filter_map(|query| Some((query.pause_if_unread(INTERVAL)?, query))).collect();
        paused.sort_by_key(|((unread, _), _)| *unread);
        let (is_short, mut held) = (memory.take_shortage() || is_overfull, 0);
        let mut stuck: HashMap<usize, Vec<&dyn Pausable>> = HashMap::default();
        for ((_, bytes), query) in paused {
            held += bytes;
            if bytes > 0 && (is_short || held > memory.buffer_limit() / 2) {
                query.release();
            }
            if is_short && !query.spool() && (is_overfull || query.usage().reserved() > 0) {
                stuck.entry(query.usage().tenant_id()).or_default().push(&**query);
            }
        }
        if let Some(waiter_holds) = memory.least_starved(STARVATION).or(is_overfull.then_some(0)) {
            end_some(stuck.into_values(), waiter_holds.max(memory.limit / SAFE_SHARE), memory.limit / SAFE_SHARE);
        }
    }
}

/// Frees about `wanted` bytes from the user who holds the most, if that is over `spared`. Each list ends with the longest unread.
fn end_some<'a>(by_user: impl Iterator<Item = Vec<&'a dyn Pausable>>, spared: usize, wanted: usize) {
    let held =
        |queries: &[&dyn Pausable]| queries.iter().map(|query| QUERY_BYTES + query.usage().reserved()).sum::<usize>();
    let Some(mut queries) = by_user.max_by_key(|queries| held(queries)) else { return };
    let kept = spared.max(held(&queries).saturating_sub(wanted));
    while held(&queries) > kept
        && let Some(query) = queries.pop()
    {
        let error = error!(OUT_OF_MEMORY, "the query was ended while it was paused, since others needed its memory");
        query.abort(error.with_hint("Read its rows sooner, or keep fewer cursors open."));
    }
}
