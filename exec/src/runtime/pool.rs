//! The worker threads. Tasks are futures that run for a short slice and yield, which gives fairness and backpressure.
//! A cancelled task is dropped when it yields, or interrupted before that.
//!
//! One batch of very costly values can hold a worker for minutes. While all workers are held, each other query gets a
//! stand-in thread, so that it can still find the culprit and cancel it. Another user gets one far sooner.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use async_task::{Runnable, ScheduleInfo, WithInfo};
use parking_lot::{Condvar, Mutex, MutexGuard};
use veer_expr::Result;
use veer_expr::interrupt::{Interrupt, before_sleep};
use veer_expr::parallel::{self, Helpers, Job};

use super::ready::Ready;
use super::usage::Usage;

/// Opening a plan nests one future per operator. Only the pages that are touched take memory.
const STACK_BYTES: usize = 256 << 20;
/// The workers count as held when none has come back for a task in this time.
const HELD_AFTER: Duration = Duration::from_millis(100);
const HELD_FROM_OTHER_USERS_AFTER: Duration = Duration::from_millis(8);

/// Dropping it cancels the work.
pub type Task<T> = async_task::Task<Result<T>>;

pub struct Pool(Arc<Queue>);

#[derive(Default)]
struct Queue {
    threads: usize,
    state: Mutex<QueueState>,
    changed: Condvar,
    /// A task has arrived, and no worker was idle.
    backlog: Condvar,
}

type Entry = (Runnable, Arc<Account>);

#[derive(Default)]
struct QueueState {
    ready: Ready<Entry>,
    taken_by_workers: u64,
    closed: bool,
}

/// One query's share of the pool.
pub struct Account {
    pub usage: Arc<Usage>,
    queue: Arc<Queue>,
    used_nanos: AtomicU64,
    running_tasks: AtomicUsize,
    interrupt: Interrupt,
}

impl Pool {
    pub fn new(threads: usize) -> Pool {
        let queue = Arc::new(Queue { threads, ..Queue::default() });
        for number in 0..threads {
            let queue = queue.clone();
            start_thread(&format!("worker-{number}"), move || queue.work(&AtomicBool::new(false)))
                .expect("the system refused a worker thread");
        }
        let watched = queue.clone();
        start_thread("pool-watch", move || watched.watch()).expect("the system refused a thread");
        Pool(queue)
    }

    pub fn account(&self, usage: Arc<Usage>) -> Arc<Account> {
        let (used_nanos, running_tasks, interrupt) = Default::default();
        Arc::new(Account { usage, queue: self.0.clone(), used_nanos, running_tasks, interrupt })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.changed.notify_all();
        self.0.backlog.notify_all();
    }
}

fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let whole = move || {
        work();
        veer_expr::heap::leave_thread();
    };
    std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(whole).map(drop)
}

fn run((task, account): Entry) {
    let start = Instant::now();
    let counts = [&account.running_tasks, &account.usage.tenant.running_tasks];
    counts.iter().for_each(|count| _ = count.fetch_add(1, Relaxed));
    parallel::with_helpers(account.clone(), || _ = task.run());
    counts.iter().for_each(|count| _ = count.fetch_sub(1, Relaxed));
    let nanos = start.elapsed().as_nanos() as u64;
    account.used_nanos.fetch_add(nanos, Relaxed);
    account.usage.tenant.used_nanos.fetch_add(nanos, Relaxed);
}

impl Queue {
    /// Runs tasks until the pool closes or `dismissed` is set.
    fn work(self: &Arc<Self>, dismissed: &AtomicBool) {
        let queue = self.clone();
        before_sleep(Box::new(move || Box::new(Substitute::start(&queue))));
        std::iter::from_fn(|| self.next(dismissed)).for_each(run);
    }

    fn next(&self, dismissed: &AtomicBool) -> Option<Entry> {
        let mut state = self.state.lock();
        self.changed
            .wait_while(&mut state, |state| state.ready.is_empty() && !state.closed && !dismissed.load(Relaxed));
        if dismissed.load(Relaxed) {
            // It may have been woken for a task, or have queued one that yielded.
            self.changed.notify_one();
            return None;
        }
        state.taken_by_workers += 1;
        state.ready.pop()
    }

    fn watch(self: Arc<Self>) {
        let mut state = self.state.lock();
        let (mut taken, mut since) = (state.taken_by_workers, Instant::now());
        while !state.closed {
            self.backlog.wait_while(&mut state, |state| state.ready.is_empty() && !state.closed);
            if state.taken_by_workers != taken {
                (taken, since) = (state.taken_by_workers, Instant::now());
            }
            MutexGuard::unlocked(&mut state, || std::thread::sleep(HELD_FROM_OTHER_USERS_AFTER));
            let is_starving = if since.elapsed() < HELD_AFTER { is_user_starving } else { is_query_starving };
            if state.taken_by_workers == taken && state.ready.any(is_starving) {
                let queue = self.clone();
                // If the system refuses the thread, the task just waits on.
                _ = start_thread("stand-in", move || queue.stand_in(taken, is_starving));
            }
        }
    }

    fn stand_in(&self, taken: u64, is_starving: fn(&Entry) -> bool) {
        let next = || {
            let mut state = self.state.lock();
            if state.taken_by_workers == taken { state.ready.pop_where(is_starving) } else { None }
        };
        std::iter::from_fn(next).for_each(run);
        // The last task may have yielded, which wakes no one.
        self.changed.notify_one();
    }
}

/// A thread that does the work of one that sleeps or waits for memory, until this is dropped.
struct Substitute {
    queue: Arc<Queue>,
    dismissed: Arc<AtomicBool>,
}

impl Substitute {
    fn start(queue: &Arc<Queue>) -> Substitute {
        let substitute = Substitute { queue: queue.clone(), dismissed: Arc::default() };
        let (queue, dismissed) = (queue.clone(), substitute.dismissed.clone());
        // If the system refuses the thread, the pool is one short meanwhile.
        _ = start_thread("substitute", move || queue.work(&dismissed));
        substitute
    }
}

impl Drop for Substitute {
    fn drop(&mut self) {
        let _state = self.queue.state.lock();
        self.dismissed.store(true, Relaxed);
        self.queue.changed.notify_all();
    }
}

/// Whether no task of its query is running.
fn is_query_starving((_, account): &Entry) -> bool {
    account.running_tasks.load(Relaxed) == 0
}

fn is_user_starving((_, account): &Entry) -> bool {
    account.usage.tenant.running_tasks.load(Relaxed) == 0
}

impl Account {
    /// Interrupts the query's running tasks. Its waiting ones go first, since they only have memory to give back.
    pub fn cancel(self: &Arc<Self>) {
        self.interrupt.raise();
        self.queue.state.lock().ready.promote(|(_, account)| Arc::ptr_eq(account, self));
    }

    /// A panic in `work` becomes its error.
    pub fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        let account = self.clone();
        let schedule = move |task, info: ScheduleInfo| {
            let used = (!account.interrupt.is_raised()).then(|| account.used_nanos.load(Relaxed));
            account.queue.state.lock().ready.push(&account.usage.tenant, used, (task, account.clone()));
            // A task that yields is queued by its own worker, which is about to look for work anyway.
            if !info.woken_while_running && !account.queue.changed.notify_one() {
                account.queue.backlog.notify_one();
            }
        };
        let (interrupt, mut work) = (self.interrupt.clone(), Box::pin(work));
        let (runnable, task) =
            async_task::spawn(async move { interrupt.watch(work.as_mut()).await }, WithInfo(schedule));
        runnable.schedule();
        task
    }
}

impl Helpers for Account {
    fn count(&self) -> usize {
        self.queue.threads - 1
    }

    fn recruit(self: Arc<Self>, job: Arc<Job>) {
        let help = async move {
            while job.run_one() {
                yield_now().await;
            }
            Ok(())
        };
        self.spawn(help).detach();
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
        let account = || pool.account(Usage::new(&Arc::default(), Default::default()));
        let failure = runtime.block_on(account().spawn::<()>(async { panic!("on purpose") })).unwrap_err();
        assert!(failure.to_string().contains("on purpose"), "{failure}");
        assert_eq!(runtime.block_on(account().spawn(async { Ok(7) })).unwrap(), 7);
    }
}
