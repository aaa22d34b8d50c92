//! The results that wait for a client. When it is full, their query pauses.

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use veer_expr::{BATCH_BYTES, Batch, Result};

use super::paused::Pausable;
use crate::rows::{Piece, Store, batch_bytes, compact_copy};
use crate::runtime::{Admission, Reservation, Task, Turn, Usage};

const QUEUED_BATCHES: usize = 4;
/// A paused query writes up to this many times the memory that it holds, in the hope of finishing.
const SPOOLED_PER_BYTE: u64 = 8;

/// A batch of results in the form that its client wants.
pub trait Output: Send + 'static {
    fn bytes(&self) -> usize;

    /// Flat columns, for a spill file.
    fn to_batch(&self) -> Batch;

    fn from_batch(batch: Batch) -> Self;
}

impl Output for Batch {
    fn bytes(&self) -> usize {
        batch_bytes(self)
    }

    fn to_batch(&self) -> Batch {
        compact_copy(self)
    }

    fn from_batch(batch: Batch) -> Batch {
        batch
    }
}

pub enum Item<T> {
    Encoding(Task<T>),
    Ready(Result<T>),
    Spilled(Piece),
}

pub struct Outbox<T> {
    state: Mutex<State<T>>,
    room: Notify,
    store: Arc<Store>,
    usage: Arc<Usage>,
    admission: Arc<Admission>,
    /// Locked while the query waits to count as running again.
    resuming: tokio::sync::Mutex<()>,
}

struct State<T> {
    /// Each with the bytes that it has in memory.
    items: VecDeque<(Item<T>, usize)>,
    bytes: usize,
    reader: Option<Waker>,
    last_read: Instant,
    has_ended: bool,
    /// Absent while the query is paused.
    turn: Option<Turn>,
    /// Until its file has this size, the query goes on without its client.
    spool_limit: Option<u64>,
}

impl<T> Outbox<T> {
    pub fn new(memory: &Reservation, usage: &Arc<Usage>, admission: &Arc<Admission>) -> Arc<Outbox<T>> {
        let state = State {
            items: VecDeque::new(),
            bytes: 0,
            reader: None,
            last_read: Instant::now(),
            has_ended: false,
            turn: None,
            spool_limit: None,
        };
        Arc::new(Outbox {
            state: state.into(),
            room: Notify::new(),
            store: Store::new(memory),
            usage: usage.clone(),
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

    pub(super) fn is_spooling(&self) -> bool {
        self.state.lock().spool_limit.is_some_and(|limit| self.store.written() < limit)
    }
}

impl<T: Output> Outbox<T> {
    pub(super) fn push(&self, item: Item<T>) {
        let bytes = if let Item::Ready(Ok(ready)) = &item { ready.bytes() } else { 0 };
        let mut state = self.state.lock();
        state.items.push_back((item, bytes));
        state.bytes += bytes;
        if let Some(reader) = state.reader.take() {
            state.last_read = Instant::now();
            drop(state);
            reader.wake();
        }
    }

    pub(super) fn put_back(&self, rest: T) {
        let (bytes, mut state) = (rest.bytes(), self.state.lock());
        state.items.push_front((Item::Ready(Ok(rest)), bytes));
        state.bytes += bytes;
    }

    pub(super) async fn wait_for_room(&self) -> Result<()> {
        loop {
            let mut room = pin!(self.room.notified());
            room.as_mut().enable();
            // If that fails, the query just stays paused.
            if self.is_spooling() && self.spill().is_ok() {
                return Ok(());
            }
            let (has_room, is_running) = {
                let state = self.state.lock();
                (state.items.len() <= QUEUED_BATCHES && state.bytes <= BATCH_BYTES, state.turn.is_some())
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
        match state.items.front_mut() {
            None if state.has_ended => return Poll::Ready(None),
            None => {
                (state.reader, state.spool_limit) = (Some(context.waker().clone()), None);
                return Poll::Pending;
            }
            Some((item @ Item::Encoding(_), _)) => {
                let Item::Encoding(task) = item else { unreachable!("it has just matched") };
                *item = Item::Ready(std::task::ready!(Pin::new(task).poll(context)));
            }
            Some(_) => {}
        }
        let (item, bytes) = state.items.pop_front().expect("it has a first");
        state.bytes -= bytes;
        Poll::Ready(Some(item))
    }

    fn spill(&self) -> Result<()> {
        let state = &mut *self.state.lock();
        for (item, bytes) in state.items.iter_mut().rev() {
            if state.bytes == 0 && matches!(item, Item::Spilled(_)) {
                break;
            }
            if let Item::Ready(Ok(ready)) = item {
                let batch = ready.to_batch();
                let written = self.store.write(&batch, std::iter::once(0..batch.rows));
                *item = Item::Spilled(written.inspect_err(|_| state.spool_limit = None)?.swap_remove(0));
                state.bytes -= std::mem::take(bytes);
            }
        }
        Ok(())
    }
}

impl<T: Output> Pausable for Outbox<T> {
    fn pause_if_unread(&self, least: Duration) -> Option<(Duration, usize)> {
        let mut guard = self.state.lock();
        let (state, unread) = (&mut *guard, Instant::now());
        let unread = unread - state.last_read;
        if state.items.is_empty() || unread < least {
            return None;
        }
        let first_encoding = state.items.len().saturating_sub(2 * QUEUED_BATCHES);
        for (item, bytes) in state.items.range_mut(first_encoding..) {
            if let Item::Encoding(task) = item
                && task.is_finished()
                && let Some(outcome) = task.now_or_never()
            {
                *bytes = outcome.as_ref().map_or(0, T::bytes);
                (*item, state.bytes) = (Item::Ready(outcome), state.bytes + *bytes);
            }
        }
        let is_full = state.items.len() > QUEUED_BATCHES || state.bytes > BATCH_BYTES;
        let (bytes, turn) = (state.bytes, state.turn.take_if(|_| is_full));
        drop(guard);
        drop(turn);
        Some((unread, bytes + self.usage.memory()))
    }

    fn release(&self) {
        // Without room on disk, it keeps its batches.
        let _ = self.spill();
        self.usage.release();
    }

    fn spool(&self) {
        let held = self.usage.reserved();
        if held > BATCH_BYTES / 8 {
            let limit = self.store.written() + SPOOLED_PER_BYTE * held as u64;
            self.state.lock().spool_limit.get_or_insert(limit);
            self.room.notify_waiters();
        }
    }
}
