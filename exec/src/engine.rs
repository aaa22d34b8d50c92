//! The executor's front door.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use veer_expr::{Batch, Result};
use veer_planner::RunningPlan;
use veer_storage::{Lakes, RowGroups};

use crate::operators::Context;
use crate::prefetch;
use crate::remote_engine::RemoteEngine;
use crate::results::{Delivery, Outbox, Output, PausedQueries, Results};
use crate::runtime::{Admission, Holder, MemoryPool, MemoryUse, Owner, Pool, Reservation, Tenant, Usage, Workers};
use crate::tables::{Keeper, Pinned, Snapshots};
use crate::writing::{FileSink, Prepare};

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
    admission: Arc<Admission>,
    paused: Arc<PausedQueries>,
    tenants: Arc<Mutex<HashMap<String, Weak<Tenant>>>>,
    exported: Arc<Mutex<HashMap<String, Pinned>>>,
    remote: Option<Arc<dyn RemoteEngine>>,
}

impl Engine {
    pub fn new(lakes: Lakes, options: EngineOptions) -> Engine {
        let memory = MemoryPool::new(options.memory_limit, options.threads, options.spill_dir, lakes.io.tables.clone());
        Engine {
            lakes: Arc::new(lakes),
            pool: Arc::new(Pool::new(memory.threads)),
            admission: Arc::default(),
            paused: PausedQueries::start(memory.clone()),
            memory,
            tenants: Arc::default(),
            exported: Arc::default(),
            remote: options.remote,
        }
    }

    /// One query's view of the tables. Its calls block, so they must not run in an async task.
    pub fn catalog(&self) -> Snapshots {
        Snapshots::new(self.lakes.clone())
    }

    /// Gives a name for [`Engine::import`].
    pub fn export(&self, pinned: Pinned) -> String {
        let (name, mut exported) = (format!("{:016X}-1", veer_expr::next_id()), self.exported.lock());
        exported.retain(|_, other| !other.has_ended());
        exported.insert(name.clone(), pinned);
        name
    }

    /// The same view of the tables as the transaction that exported it has.
    pub fn import(&self, name: &str) -> Option<Snapshots> {
        Snapshots::sharing(self.lakes.clone(), self.exported.lock().get(name)?)
    }

    pub fn lakes(&self) -> &Lakes {
        &self.lakes
    }

    pub fn remote(&self) -> Option<Arc<dyn RemoteEngine>> {
        self.remote.clone()
    }

    /// Fewer than were asked for, under a small memory limit.
    pub fn threads(&self) -> usize {
        self.memory.threads
    }

    pub fn memory_use(&self) -> MemoryUse {
        self.memory.usage()
    }

    /// The same for all sessions of a user.
    pub fn tenant(&self, user: &str) -> Arc<Tenant> {
        let mut tenants = self.tenants.lock();
        tenants.retain(|_, tenant| tenant.strong_count() > 0);
        let tenant = tenants.get(user).and_then(Weak::upgrade).unwrap_or_default();
        tenants.insert(user.to_owned(), Arc::downgrade(&tenant));
        tenant
    }

    /// For rows that a session keeps between queries. `purpose` completes "out of memory for …".
    pub fn keeper(&self, purpose: &'static str, usage: &Arc<Usage>) -> Keeper {
        Keeper::new(&self.session_memory(purpose, usage))
    }

    fn session_memory(&self, purpose: &'static str, usage: &Arc<Usage>) -> Reservation {
        let (pool, usage) = (self.memory.clone(), usage.clone());
        Reservation::new(Owner { pool, usage, purpose, metrics: Arc::default(), holder: Holder::Session })
    }

    /// Starts the plan. `encode` runs on the workers, for each batch of results.
    pub fn execute<T: Output>(
        &self,
        plan: &RunningPlan,
        usage: &Arc<Usage>,
        encode: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
    ) -> Results<T> {
        let account = self.pool.account(usage.clone());
        let outbox = Outbox::new(&self.session_memory("a query's results", usage), &account, &self.admission);
        self.paused.watch(Arc::downgrade(&outbox) as _);
        let context = Context::new(Workers::new(account.clone(), self.memory.clone()));
        let (plan, encode, limit) = (plan.clone(), Arc::new(encode), self.memory.limit);
        let (admission, usage, ending) = (self.admission.clone(), usage.clone(), Ending(outbox.clone()));
        let query = account.spawn(async move {
            let ending = ending;
            let mut turn = admission.admit(&usage, plan.expected_memory() / limit as f64).await;
            let _held_for_the_scans = prefetch::start_scans(&plan, &context).await;
            let flow = context.open(&plan).await?;
            // A client that stops reading holds up no other query.
            turn.end_stages();
            ending.0.hold(turn);
            let helpers = flow.is_ordered().then(|| Workers::clone(&context));
            let sink = || Delivery::new(&encode, helpers.clone(), &ending.0);
            flow.drain(&context, &Arc::default(), sink).await.map(drop)
        });
        Results { outbox, query: Some(query), account }
    }

    /// Runs the plan into files. `prepare` runs on the workers, for each batch. Dropping the future cancels the query.
    pub async fn write(
        &self,
        plan: &RunningPlan,
        usage: &Arc<Usage>,
        prepare: Prepare,
        files: Arc<dyn RowGroups>,
    ) -> Result<()> {
        let account = self.pool.account(usage.clone());
        let outbox = Outbox::<Batch>::new(&self.session_memory("a query's results", usage), &account, &self.admission);
        let context = Context::new(Workers::new(account.clone(), self.memory.clone()));
        let (plan, limit) = (plan.clone(), self.memory.limit);
        let (admission, usage, ending) = (self.admission.clone(), usage.clone(), Ending(outbox.clone()));
        let query = account.spawn(async move {
            let _ending = ending;
            let _turn = admission.admit(&usage, plan.expected_memory() / limit as f64).await;
            let _held_for_the_scans = prefetch::start_scans(&plan, &context).await;
            let flow = context.open(&plan).await?;
            // Each worker takes whole runs of the sorted rows, and so whole partitions.
            let flow = if files.partition_columns().is_empty() { flow } else { flow.unordered() };
            let sink = || FileSink::new(&prepare, &files, context.reservation("writing files", &plan));
            flow.drain(&context, &Arc::default(), sink).await.map(drop)
        });
        Results { outbox, query: Some(query), account }.next().await.map(drop)
    }
}

/// Tells the reader when the query has ended, in whatever way.
struct Ending<T>(Arc<Outbox<T>>);

impl<T> Drop for Ending<T> {
    fn drop(&mut self) {
        self.0.end();
    }
}
