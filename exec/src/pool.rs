//! The worker threads. Tasks are futures that run for a short slice and yield, which gives fairness and backpressure.
//! A cancelled task is dropped when it yields, or interrupted before that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::Instant;

use async_task::{Runnable, ScheduleInfo, WithInfo};
use parking_lot::{Condvar, Mutex};
use veer_expr::Result;
use veer_expr::interrupt::Interrupt;

/// Opening a plan nests one future per operator. Only the pages that are touched take memory.
const STACK_BYTES: usize = 256 << 20;

/// Dropping it cancels the work.
pub type Task<T> = async_task::Task<Result<T>>;

pub struct Pool(Arc<Queue>);

#[derive(Default)]
struct Queue {
    state: Mutex<QueueState>,
    changed: Condvar,
}

#[derive(Default)]
struct QueueState {
    /// By the time that the task's query has used, then by arrival.
    ready: BTreeMap<(u64, u64), (Runnable, Arc<Account>)>,
    arrivals: u64,
    closed: bool,
}

/// One query's share of the pool. The query that has used the least time goes first.
pub struct Account {
    queue: Arc<Queue>,
    used_nanos: AtomicU64,
    interrupt: Interrupt,
}

impl Pool {
    pub fn new(threads: usize) -> Pool {
        let queue = Arc::new(Queue::default());
        for number in 0..threads {
            let queue = queue.clone();
            let worker = std::thread::Builder::new().name(format!("worker-{number}")).stack_size(STACK_BYTES);
            worker.spawn(move || queue.work()).expect("the system refused a worker thread");
        }
        Pool(queue)
    }

    pub fn account(&self) -> Arc<Account> {
        Arc::new(Account { queue: self.0.clone(), used_nanos: AtomicU64::new(0), interrupt: Interrupt::default() })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.changed.notify_all();
    }
}

impl Queue {
    fn work(&self) {
        while let Some((task, account)) = self.next() {
            let start = Instant::now();
            task.run();
            account.used_nanos.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        }
    }

    fn next(&self) -> Option<(Runnable, Arc<Account>)> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.ready.is_empty() && !state.closed);
        state.ready.pop_first().map(|(_, entry)| entry)
    }
}

impl Account {
    /// Interrupts the query's running tasks. Its waiting ones go first, since they only have memory to give back.
    pub fn cancel(self: &Arc<Self>) {
        self.interrupt.raise();
        let ready = &mut self.queue.state.lock().ready;
        let own: Vec<_> = ready.extract_if(.., |_, (_, account)| Arc::ptr_eq(account, self)).collect();
        ready.extend(own.into_iter().map(|((_, arrival), entry)| ((0, arrival), entry)));
    }

    /// A panic in `work` becomes its error.
    pub fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        let account = self.clone();
        let schedule = move |task, info: ScheduleInfo| {
            let mut state = account.queue.state.lock();
            state.arrivals += 1;
            let used = if account.interrupt.is_raised() { 0 } else { account.used_nanos.load(Relaxed) };
            let rank = (used, state.arrivals);
            state.ready.insert(rank, (task, account.clone()));
            drop(state);
            // A task that yields is queued by its own worker, which is about to look for work anyway.
            if !info.woken_while_running {
                account.queue.changed.notify_one();
            }
        };
        let (interrupt, mut work) = (self.interrupt.clone(), Box::pin(work));
        let (runnable, task) =
            async_task::spawn(async move { interrupt.watch(work.as_mut()).await }, WithInfo(schedule));
        runnable.schedule();
        task
    }
}

/// Lets other tasks run, and this one be cancelled.
pub async fn yield_now() {
    let mut yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_fails_only_its_task() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let pool = Pool::new(1);
        let failure = runtime.block_on(pool.account().spawn::<()>(async { panic!("on purpose") })).unwrap_err();
        assert!(failure.to_string().contains("on purpose"), "{failure}");
        assert_eq!(runtime.block_on(pool.account().spawn(async { Ok(7) })).unwrap(), 7);
    }
}
