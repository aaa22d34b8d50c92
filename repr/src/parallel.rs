//! Fork and join within one step of a query, such as building a join's table.
//!
//! The caller works through the items itself, and idle workers join in. It waits only for items that a worker has
//! begun, so a busy pool makes it slower but never blocks it.

use std::any::Any;
use std::cell::RefCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// The cheap rows that are worth handing to another thread.
pub const SHARE_ROWS: usize = 1 << 14;

/// The other threads that may work for the running query.
pub trait Helpers {
    fn count(&self) -> usize;

    /// Has one of them call [`Job::run_one`] until that gives false.
    fn recruit(self: Arc<Self>, job: Arc<Job>);
}

thread_local!(static HELPERS: RefCell<Option<Arc<dyn Helpers>>> = const { RefCell::new(None) });

/// `work` must not unwind.
pub fn with_helpers(helpers: Arc<dyn Helpers>, work: impl FnOnce()) {
    let outer = HELPERS.replace(Some(helpers));
    work();
    HELPERS.set(outer);
}

/// Those that may work on one step.
pub fn threads() -> usize {
    HELPERS.with_borrow(|helpers| helpers.as_ref().map_or(1, |helpers| helpers.count() + 1))
}

/// The results of `work`, in the order of `items`. An interruption or a panic on any thread unwinds this one.
pub fn map<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    let cells: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    run(cells.len(), &|number| {
        let (item, result) = &mut *cells[number].lock();
        *result = item.take().map(&work);
    });
    cells.into_iter().filter_map(|cell| cell.into_inner().1).collect()
}

/// The same, but on this thread alone unless there is enough to do.
pub fn map_if<I: Send, T: Send>(
    is_large: bool,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    if is_large { map(items, work) } else { items.into_iter().map(work).collect() }
}

/// The results of `work` on consecutive ranges that cover `0..rows`.
pub fn map_ranges<T: Send>(rows: usize, work: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    map((0..rows).step_by(SHARE_ROWS), |start| work(start..rows.min(start + SHARE_ROWS)))
}

/// Has `work` fill consecutive parts of `slots`. It is told where each lies.
pub fn fill<T: Send>(slots: &mut [T], work: impl Fn(Range<usize>, &mut [T]) + Sync) {
    map(slots.chunks_mut(SHARE_ROWS).zip((0..).step_by(SHARE_ROWS)), |(part, start)| {
        work(start..start + part.len(), part);
    });
}

/// Consecutive parts of `slots` with these lengths.
pub fn split<T>(mut slots: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map(|length| slots.split_off_mut(..length).expect("the parts fit")).collect()
}

type Work<'a> = &'a (dyn Fn(usize) + Sync);

pub struct Job {
    state: Mutex<State>,
    ended: Condvar,
}

struct State {
    /// Gone once no more items may begin.
    work: Option<Work<'static>>,
    items: Range<usize>,
    running: usize,
    unwinding: Option<Box<dyn Any + Send>>,
}

impl Job {
    /// False if no item is left.
    pub fn run_one(&self) -> bool {
        let mut state = self.state.lock();
        let Some((work, item)) = state.work.zip(state.items.next()) else { return false };
        state.running += 1;
        let step = move || {
            crate::interrupt::point();
            work(item);
        };
        if let Err(cause) = MutexGuard::unlocked(&mut state, move || catch_unwind(AssertUnwindSafe(step))) {
            state.work = None;
            state.unwinding.get_or_insert(cause);
        }
        state.running -= 1;
        self.ended.notify_one();
        true
    }
}

/// Closes a job when it is dropped, and waits for the items that have begun.
struct Scope(Arc<Job>);

impl Drop for Scope {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.work = None;
        self.0.ended.wait_while(&mut state, |state| state.running > 0);
    }
}

fn run(count: usize, work: Work) {
    let Some(helpers) = HELPERS.with_borrow(Clone::clone).filter(|helpers| count > 1 && helpers.count() > 0) else {
        for item in 0..count {
            crate::interrupt::point();
            work(item);
        }
        return;
    };
    // SAFETY: `work` is used only between the changes of `running` in `run_one`. On every way out of this function,
    // `Scope` takes it from the job and waits until `running` is 0. Tasks could otherwise borrow nothing, and a large
    // join would have to build its table on one thread: see docs/performance.md for the gain on many cores.
    let work = unsafe { std::mem::transmute::<Work, Work<'static>>(work) };
    let state = State { work: Some(work), items: 0..count, running: 0, unwinding: None };
    let job = Arc::new(Job { state: Mutex::new(state), ended: Condvar::new() });
    let scope = Scope(job.clone());
    for _ in 0..helpers.count().min(count - 1) {
        helpers.clone().recruit(job.clone());
    }
    while job.run_one() {}
    drop(scope);
    let unwinding = job.state.lock().unwinding.take();
    if let Some(cause) = unwinding {
        resume_unwind(cause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Threads;

    impl Helpers for Threads {
        fn count(&self) -> usize {
            3
        }

        fn recruit(self: Arc<Self>, job: Arc<Job>) {
            std::thread::spawn(move || while job.run_one() {});
        }
    }

    #[test]
    fn results_keep_the_order_of_their_items() {
        let borrowed = Vec::from_iter(0..1000);
        with_helpers(Arc::new(Threads), || assert_eq!(map(0..1000, |item| borrowed[item]), borrowed));
    }

    #[test]
    fn an_unwinding_item_unwinds_the_caller() {
        with_helpers(Arc::new(Threads), || {
            let outcome = catch_unwind(|| {
                map(0..100, |item| {
                    if item == 70 {
                        resume_unwind(Box::new(item))
                    }
                })
            });
            assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&70));
        });
    }
}
