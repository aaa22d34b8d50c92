//! The executor's front door.

use std::future::{Ready, ready};
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::Either;
use tokio::sync::mpsc;
use veer_expr::{BATCH_ROWS, Batch, Result};
use veer_planner::RunningPlan;
use veer_storage::Lakes;

use crate::operators::Context;
use crate::pipeline::Sink;
use crate::prefetch;
use crate::remote_engine::RemoteEngine;
use crate::runtime::{Account, MemoryPool, MemoryUse, Pool, Reservation, Task, Workers};
use crate::tables::Snapshots;

/// The batches that may wait for a client before its query pauses.
const QUEUED_BATCHES: usize = 4;

pub struct EngineOptions {
    pub threads: usize,
    pub memory_limit: usize,
    pub spill_dir: PathBuf,
    pub remote: Option<Arc<dyn RemoteEngine>>,
}

/// A cheap handle.
#[derive(Clone)]
pub struct Engine {
    lakes: Arc<Lakes>,
    pool: Arc<Pool>,
    memory: Arc<MemoryPool>,
    threads: usize,
    remote: Option<Arc<dyn RemoteEngine>>,
}

impl Engine {
    pub fn new(lakes: Lakes, options: EngineOptions) -> Engine {
        Engine {
            lakes: Arc::new(lakes),
            pool: Arc::new(Pool::new(options.threads)),
            memory: MemoryPool::new(options.memory_limit, options.threads, options.spill_dir),
            threads: options.threads,
            remote: options.remote,
        }
    }

    /// One query's view of the tables. Its calls block, so they must not run in an async task.
    pub fn catalog(&self) -> Snapshots {
        Snapshots::new(self.lakes.clone())
    }

    pub fn lakes(&self) -> &Lakes {
        &self.lakes
    }

    pub fn remote(&self) -> Option<Arc<dyn RemoteEngine>> {
        self.remote.clone()
    }

    pub fn memory_use(&self) -> MemoryUse {
        self.memory.usage()
    }

    /// For rows that a session keeps between queries.
    pub fn reservation(&self, purpose: &'static str) -> Reservation {
        self.memory.reservation(purpose, &Arc::default(), usize::MAX)
    }

    /// Starts the plan. `encode` runs on the workers, for each batch of results.
    pub fn execute<T: Send + 'static>(
        &self,
        plan: &RunningPlan,
        encode: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
    ) -> Results<T> {
        let (sender, receiver) = mpsc::channel(QUEUED_BATCHES);
        let account = self.pool.account();
        let context = Context::new(Workers::new(account.clone(), self.memory.clone(), self.threads));
        let (plan, encode, memory) = (plan.clone(), Arc::new(encode), self.memory.clone());
        let query = account.spawn(async move {
            // Its turn ends with its stages, so a client that stops reading holds up no other query.
            let turn = memory.admit(plan.expected_memory()).await;
            let _held_for_the_scans = prefetch::start_scans(&plan, &context).await;
            let flow = context.open(&plan).await?;
            drop(turn);
            let helpers = flow.is_ordered().then(|| Workers::clone(&context));
            let sink =
                || Delivery { encode: encode.clone(), helpers: helpers.clone(), encoded: None, sender: sender.clone() };
            flow.drain(&context, &Arc::default(), sink).await.map(drop)
        });
        Results { receiver, next: None, query: Some(query), account }
    }
}

type Encoded<T> = Either<Ready<Result<T>>, Task<T>>;

/// A running query. Dropping it cancels the query.
pub struct Results<T> {
    receiver: mpsc::Receiver<Encoded<T>>,
    next: Option<Encoded<T>>,
    query: Option<Task<()>>,
    account: Arc<Account>,
}

impl<T> Drop for Results<T> {
    fn drop(&mut self) {
        // Each task holds the account.
        if Arc::strong_count(&self.account) > 1 {
            self.account.cancel();
        }
    }
}

impl<T> Results<T> {
    /// `None` at the end. Nothing is lost if the call is dropped unfinished.
    pub async fn next(&mut self) -> Result<Option<T>> {
        if self.next.is_none() {
            self.next = self.receiver.recv().await;
        }
        if let Some(next) = &mut self.next {
            let encoded = next.await;
            self.next = None;
            return encoded.map(Some);
        }
        if let Some(query) = &mut self.query {
            let outcome = query.await;
            self.query = None;
            outcome?;
        }
        Ok(None)
    }
}

struct Delivery<T, E> {
    encode: Arc<E>,
    /// Rows in order come from one driver, so other workers encode them.
    helpers: Option<Workers>,
    encoded: Option<Encoded<T>>,
    sender: mpsc::Sender<Encoded<T>>,
}

impl<T: Send + 'static, E: Fn(Batch) -> Result<T> + Send + Sync + 'static> Sink for Delivery<T, E> {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let encode = self.encode.clone();
        self.encoded = Some(match self.helpers.as_ref().filter(|_| batch.rows >= BATCH_ROWS / 4) {
            Some(helpers) => Either::Right(helpers.spawn(async move { encode(batch) })),
            None => Either::Left(ready(Ok(encode(batch)?))),
        });
        Ok(())
    }

    async fn hand_on(&mut self) {
        if let Some(encoded) = self.encoded.take() {
            // Without a receiver the query is being cancelled.
            let _ = self.sender.send(encoded).await;
        }
    }
}
