//! The results that wait for a client. When it is full, their query pauses.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use veer_expr::{BATCH_BYTES, Error, Result, error};

use super::paused::Pausable;
use super::queue::{Item, Output, Queue};
use crate::rows::Store;
use crate::runtime::{Account, Admission, Reservation, Turn, Usage};

/// A paused query writes up to this many times the memory that it holds, in the hope of finishing.
const SPOOLED_PER_BYTE: u64 = 8;

pub struct Outbox<T> {
    state: Mutex<State<T>>,
    room: Notify,
    store: Arc<Store>,
    usage: Arc<Usage>,
    account: Weak<Account>,
    admission: Arc<Admission>,
    /// Locked while the query waits to count as running again.
    resuming: tokio::sync::Mutex<()>,
}

struct State<T> {
    queue: Queue<T>,
    reader: Option<Waker>,
    /// Whether the reader was waiting for the latest batch.
    was_awaited: bool,
    last_read: Instant,
    has_ended: bool,
    /// Absent while the query is paused.
    turn: Option<Turn>,
    /// Until it has written this much, the query goes on without its client.
    spool_limit: Option<u64>,
}

impl<T> Outbox<T> {
    pub fn new(memory: &Reservation, account: &Arc<Account>, admission: &Arc<Admission>) -> Arc<Outbox<T>> {
        let state = State {
            queue: Queue::new(memory.pool().clone()),
            reader: None,
            was_awaited: false,
            last_read: Instant::now(),
            has_ended: false,
            turn: None,
            spool_limit: None,
        };
        Arc::new(Outbox {
            state: state.into(),
            room: Notify::new(),
            store: Store::new(memory),
            usage: account.usage.clone(),
            account: Arc::downgrade(account),
            admission: admission.clone(),
            resuming: Default::default(),
        })
    }

    pub fn hold(&self, turn: Turn) {
        self.state.lock().turn = Some(turn);
    }

    /// No more results follow.
    pub fn end(&self) {
        let mut state = self.state.lock();
        let (reader, turn) = (state.reader.take(), state.turn.take());
        state.has_ended = true;
        drop(state);
        drop(turn);
        reader.into_iter().for_each(Waker::wake);
    }

    /// If not, a batch is encoded at once, so that it is counted and can be spilled.
    pub(super) fn can_wait_for_helpers(&self) -> bool {
        let state = self.state.lock();
        !state.queue.is_crowded() && !self.spools(&state)
    }

    fn spools(&self, state: &State<T>) -> bool {
        state.spool_limit.is_some_and(|limit| self.store.written() < limit && self.usage.has_spill_to_spare())
    }
}

impl<T: Output> Outbox<T> {
    pub(super) fn push(&self, item: Item<T>) {
        let mut state = self.state.lock();
        state.queue.push(item);
        state.was_awaited = state.reader.is_some();
        if let Some(reader) = state.reader.take() {
            state.last_read = Instant::now();
            drop(state);
            reader.wake();
        }
    }

    pub(super) fn put_back(&self, rest: T) {
        self.state.lock().queue.put_back(rest);
    }

    pub(super) async fn wait_for_room(&self) -> Result<()> {
        loop {
            let mut room = pin!(self.room.notified());
            room.as_mut().enable();
            let (has_room, is_running) = {
                let state = &mut *self.state.lock();
                let spools = self.spools(state);
                if spools || state.queue.is_crowded() && !state.was_awaited {
                    match state.queue.spill(&self.store) {
                        Ok(()) if spools => return Ok(()),
                        Ok(()) => {}
                        // The query just stays paused.
                        Err(_) => state.spool_limit = Some(0),
                    }
                }
                (!state.queue.is_full(), state.turn.is_some())
            };
            match (has_room, is_running) {
                (true, true) => return Ok(()),
                (true, false) => self.resume().await,
                (false, _) => room.await,
            }
        }
    }

    async fn resume(&self) {
        let _alone = self.resuming.lock().await;
        if self.state.lock().turn.is_none() {
            self.hold(self.admission.admit(&self.usage, 0.0).await);
        }
    }

    pub(super) async fn next(&self) -> Option<Result<T>> {
        let item = std::future::poll_fn(|context| self.poll_item(context)).await?;
        self.room.notify_waiters();
        Some(match item {
            Item::Ready(outcome) => outcome,
            Item::Spilled(piece) => piece.load().map(T::from_batch),
            Item::Encoding(_) => unreachable!("it has been waited for"),
        })
    }

    fn poll_item(&self, context: &mut Context) -> Poll<Option<Item<T>>> {
        let state = &mut *self.state.lock();
        state.last_read = Instant::now();
        if state.queue.is_empty() && !state.has_ended {
            (state.reader, state.spool_limit) = (Some(context.waker().clone()), None);
            return Poll::Pending;
        }
        state.queue.poll_pop(context)
    }
}

impl<T: Output> Pausable for Outbox<T> {
    fn usage(&self) -> &Usage {
        &self.usage
    }

    fn pause_if_unread(&self, least: Duration) -> Option<(Duration, usize)> {
        let mut state = self.state.lock();
        let unread = state.last_read.elapsed();
        if unread < least {
            return None;
        }
        state.queue.settle();
        let (is_empty, is_full, bytes) = (state.queue.is_empty(), state.queue.is_full(), state.queue.bytes());
        let turn = state.turn.take_if(|_| is_full);
        // One whose drivers have paused has given up its turn, or has yet to get one.
        let is_working = !state.has_ended && !is_full && (is_empty || state.turn.is_some());
        drop(state);
        drop(turn);
        if is_working && self.usage.caps.unattended_time.is_some_and(|cap| unread > cap) {
            self.abort(error!(QUERY_CANCELED, "canceling statement due to statement timeout"));
        }
        (!is_empty).then(|| (unread, bytes + self.usage.memory()))
    }

    fn release(&self) {
        // Without room on disk, it keeps its batches.
        let _ = self.state.lock().queue.spill(&self.store);
        self.usage.release();
    }

    fn spool(&self) -> bool {
        let (held, mut state) = (self.usage.reserved(), self.state.lock());
        if held > BATCH_BYTES / 8 {
            state.spool_limit.get_or_insert(self.store.written() + SPOOLED_PER_BYTE * held as u64);
            self.room.notify_waiters();
        }
        self.spools(&state)
    }

    fn abort(&self, cause: Error) {
        let Some(account) = self.account.upgrade() else { return };
        self.state.lock().queue.clear();
        self.push(Item::Ready(Err(cause)));
        account.cancel();
        self.room.notify_waiters();
    }
}
