//! Stops a query in the middle of a long step, when it is cancelled or takes more memory than there is.
//!
//! A [`point`] unwinds the thread with an [`Error`], so the loops that have one need no way to fail. Any loop whose
//! time or memory is not bounded by a batch of small values should pass one. State that outlives the query must be
//! whole at each point, or be changed in [`uninterrupted`].

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::{Error, Result, alerts, heap};

/// The cheap items that are handled between two points.
pub const AT_ONCE: usize = 1 << 18;

thread_local!(static WATCHED: RefCell<Option<Interrupt>> = const { RefCell::new(None) });

/// One query's flag. A cheap handle.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<Flag>);

#[derive(Default)]
struct Flag(AtomicBool);

impl Drop for Flag {
    fn drop(&mut self) {
        if *self.0.get_mut() {
            alerts::remove_cancelled();
        }
    }
}

impl Interrupt {
    pub fn raise(&self) {
        if !self.0.0.swap(true, Relaxed) {
            alerts::add_cancelled();
        }
    }

    pub fn is_raised(&self) -> bool {
        self.0.0.load(Relaxed)
    }

    /// Runs one step of the query on this thread. An interruption or a panic becomes its error.
    pub fn run<T>(&self, step: impl FnOnce() -> T) -> Result<T> {
        heap::start_step();
        catch_unwind(AssertUnwindSafe(|| watching(Some(self.clone()), step))).map_err(|it| Error::from_panic(&*it))
    }

    /// Runs each poll of `work` as a step.
    pub async fn watch<T>(&self, mut work: Pin<&mut impl Future<Output = Result<T>>>) -> Result<T> {
        std::future::poll_fn(|context| self.run(|| work.as_mut().poll(context))?).await
    }
}

fn watching<T>(interrupt: Option<Interrupt>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Interrupt>);
    impl Drop for Restore {
        fn drop(&mut self) {
            WATCHED.set(self.0.take());
        }
    }
    let _outer = Restore(WATCHED.replace(interrupt));
    work()
}

/// For work that an unwind would spoil for all queries, as it poisons a `LazyLock`.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    watching(None, work)
}

/// Unwinds if this thread's query must stop.
#[inline(always)]
pub fn point() {
    if alerts::any() {
        stop_if_due();
    }
}

#[cold]
fn stop_if_due() {
    let reason = match WATCHED.with_borrow(|watched| watched.as_ref().map(Interrupt::is_raised)) {
        Some(true) => Error::canceled(),
        Some(false) if heap::is_overdrawn_by_step() => heap::exhausted("the values that this statement makes"),
        _ => return,
    };
    if !std::thread::panicking() {
        resume_unwind(Box::new(reason));
    }
}

/// Gives a thread's other work to another, for as long as its result lives.
pub type HandOver = Box<dyn Fn() -> Box<dyn Any>>;

thread_local!(static HAND_OVER: OnceCell<HandOver> = const { OnceCell::new() });

/// For a thread that others wait for.
pub fn before_sleep(hand_over: HandOver) {
    let _ = HAND_OVER.with(|known| known.set(hand_over));
}

const NAP: Duration = Duration::from_millis(4);

/// Passes a point every few milliseconds.
pub fn sleep(duration: Duration) {
    if duration <= NAP {
        point();
        return std::thread::sleep(duration);
    }
    let start = Instant::now();
    wait_for(|| (start.elapsed() >= duration).then_some(()));
}

/// Tries `attempt` every few milliseconds until it gives something, and passes a point each time.
pub fn wait_for<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let _handed_over = HAND_OVER.with(|known| known.get().map(|hand_over| hand_over()));
    loop {
        point();
        std::thread::sleep(NAP);
        if let Some(outcome) = attempt() {
            return outcome;
        }
    }
}

/// Maps a whole table's worth of items, with no point in the inner loop.
#[inline]
pub fn map<T, U>(items: &[T], mut convert: impl FnMut(&T) -> U) -> Vec<U> {
    let mut results = Vec::with_capacity(items.len());
    for chunk in items.chunks(AT_ONCE) {
        point();
        results.extend(chunk.iter().map(&mut convert));
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_raised_query_stops() {
        let (raised, other) = (Interrupt::default(), Interrupt::default());
        raised.raise();
        assert_eq!(raised.run(point).unwrap_err().state.code(), "57014");
        assert_eq!(raised.run(|| uninterrupted(point)), Ok(()));
        assert_eq!(other.run(point), Ok(()));
    }
}
