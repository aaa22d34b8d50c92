//! The way of a query's results to its client.

mod outbox;
mod paused;
mod queue;

use std::sync::Arc;

pub use outbox::Outbox;
pub use paused::PausedQueries;
pub use queue::Output;
use veer_expr::{BATCH_ROWS, Batch, Result};

use self::queue::Item;
use crate::pipeline::Sink;
use crate::runtime::{Account, Task, Workers};

/// A running query. Dropping it cancels the query.
pub struct Results<T> {
    pub(crate) outbox: Arc<Outbox<T>>,
    pub(crate) query: Option<Task<()>>,
    pub(crate) account: Arc<Account>,
}

impl<T> Drop for Results<T> {
    fn drop(&mut self) {
        // Each task holds the account.
        if Arc::strong_count(&self.account) > 1 {
            self.account.cancel();
        }
    }
}

impl<T: Output> Results<T> {
    /// `None` at the end. Nothing is lost if the call is dropped unfinished.
    pub async fn next(&mut self) -> Result<Option<T>> {
        if let Some(next) = self.outbox.next().await {
            return next.map(Some);
        }
        if let Some(query) = &mut self.query {
            let outcome = query.await;
            self.query = None;
            outcome?;
        }
        Ok(None)
    }

    /// Makes `rest` the next result, so that it too can be spilled while nobody reads.
    pub fn put_back(&mut self, rest: T) {
        self.outbox.put_back(rest);
    }
}

pub struct Delivery<T, E> {
    encode: Arc<E>,
    /// Rows in order come from one driver, so other workers encode them.
    helpers: Option<Workers>,
    outbox: Arc<Outbox<T>>,
}

impl<T, E> Delivery<T, E> {
    pub fn new(encode: &Arc<E>, helpers: Option<Workers>, outbox: &Arc<Outbox<T>>) -> Delivery<T, E> {
        Delivery { encode: encode.clone(), helpers, outbox: outbox.clone() }
    }
}

impl<T: Output, E: Fn(Batch) -> Result<T> + Send + Sync + 'static> Sink for Delivery<T, E> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let encode = self.encode.clone();
        let helpers =
            self.helpers.as_ref().filter(|_| batch.rows >= BATCH_ROWS / 4 && self.outbox.can_wait_for_helpers());
        self.outbox.push(match helpers {
            Some(helpers) => Item::Encoding(helpers.spawn(async move { encode(batch) })),
            None => Item::Ready(Ok(encode(batch)?)),
        });
        Ok(())
    }

    async fn hand_on(&mut self) -> Result<()> {
        self.outbox.wait_for_room().await
    }
}
