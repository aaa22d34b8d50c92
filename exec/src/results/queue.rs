//! One query's results in order, some of them still being encoded, and some on disk.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use veer_expr::{BATCH_BYTES, Batch, Result};

use crate::rows::{Piece, Store, batch_bytes, compact_copy};
use crate::runtime::{MemoryPool, Task};

const QUEUED_BATCHES: usize = 4;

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

pub struct Queue<T> {
    /// Each with the bytes that it has in memory.
    items: VecDeque<(Item<T>, usize)>,
    bytes: usize,
    pool: Arc<MemoryPool>,
}

impl<T> Queue<T> {
    pub fn new(pool: Arc<MemoryPool>) -> Queue<T> {
        Queue { items: VecDeque::new(), bytes: 0, pool }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Whether all queries together have queued more than their share of the margin.
    pub fn is_crowded(&self) -> bool {
        self.pool.queued.load(Relaxed) > self.pool.buffer_limit() / 2
    }

    pub fn is_full(&self) -> bool {
        self.items.len() > QUEUED_BATCHES || self.bytes > BATCH_BYTES || !self.is_empty() && self.is_crowded()
    }

    pub fn clear(&mut self) {
        self.items.clear();
        self.count(self.bytes, 0);
    }

    fn count(&mut self, removed: usize, added: usize) {
        self.bytes = self.bytes - removed + added;
        self.pool.queued.fetch_add(added.wrapping_sub(removed), Relaxed);
    }
}

impl<T> Drop for Queue<T> {
    fn drop(&mut self) {
        self.clear();
    }
}

impl<T: Output> Queue<T> {
    pub fn push(&mut self, item: Item<T>) {
        let bytes = if let Item::Ready(Ok(ready)) = &item { ready.bytes() } else { 0 };
        self.items.push_back((item, bytes));
        self.count(0, bytes);
    }

    pub fn put_back(&mut self, rest: T) {
        let bytes = rest.bytes();
        self.items.push_front((Item::Ready(Ok(rest)), bytes));
        self.count(0, bytes);
    }

    /// Waits while the first is being encoded.
    pub fn poll_pop(&mut self, context: &mut Context) -> Poll<Option<Item<T>>> {
        if let Some((Item::Encoding(task), _)) = self.items.front_mut() {
            self.items[0].0 = Item::Ready(ready!(Pin::new(task).poll(context)));
        }
        let Some((item, bytes)) = self.items.pop_front() else { return Poll::Ready(None) };
        self.count(bytes, 0);
        Poll::Ready(Some(item))
    }

    /// Counts those whose encoding has ended.
    pub fn settle(&mut self) {
        let (first_encoding, mut added) = (self.items.len().saturating_sub(2 * QUEUED_BATCHES), 0);
        for (item, bytes) in self.items.range_mut(first_encoding..) {
            if let Item::Encoding(task) = item
                && task.is_finished()
                && let Some(outcome) = task.now_or_never()
            {
                *bytes = outcome.as_ref().map_or(0, T::bytes);
                (*item, added) = (Item::Ready(outcome), added + *bytes);
            }
        }
        self.count(0, added);
    }

    pub fn spill(&mut self, store: &Arc<Store>) -> Result<()> {
        for number in (0..self.items.len()).rev() {
            if self.bytes == 0 {
                break;
            } else if let (Item::Ready(Ok(ready)), bytes) = &self.items[number] {
                let (batch, bytes) = (ready.to_batch(), *bytes);
                let piece = store.write(&batch, std::iter::once(0..batch.rows))?.swap_remove(0);
                self.items[number] = (Item::Spilled(piece), 0);
                self.count(bytes, 0);
            }
        }
        Ok(())
    }
}
