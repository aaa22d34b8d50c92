//! What an operator can reach while a query runs.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use veer_expr::{Attribute, KeyFilter, Result};
use veer_planner::PhysicalPlan;
use veer_planner::physical::{FilterId, RuntimeFilter};
use veer_planner::plan::SharedId;
use veer_storage::ColumnCache;

use crate::flow::Flow;
use crate::memory::{MemoryPool, Reservation};
use crate::operators::shared::SharedRows;
use crate::operators::{self, Region};
use crate::pool::{Account, Task};

/// A result that several operators may wait for.
pub type Promise<T> = Shared<BoxFuture<'static, Result<T>>>;

#[derive(Clone)]
pub struct Context {
    account: Arc<Account>,
    memory: Arc<MemoryPool>,
    pub threads: usize,
    /// The runtime filters of the joins above. A join may decide that one is not worth making.
    pub filters: Vec<(FilterId, Promise<Option<Arc<KeyFilter>>>)>,
    /// The shared plans in scope.
    pub shared: Vec<(SharedId, Promise<SharedRows>)>,
    /// The tree of joins that is being opened, if it may be planned again.
    pub region: Option<Arc<Region>>,
}

impl Context {
    pub fn new(account: Arc<Account>, memory: Arc<MemoryPool>, threads: usize) -> Context {
        Context { account, memory, threads, filters: Vec::new(), shared: Vec::new(), region: None }
    }

    /// Runs the stages below `plan`, and gives the pipelines that will produce its rows.
    pub fn open(&self, plan: &PhysicalPlan) -> BoxFuture<'static, Result<Flow>> {
        operators::open(plan.clone(), self.clone()).boxed()
    }

    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Task<T> {
        self.account.spawn(work)
    }

    /// Runs `work` on each item, in parallel.
    pub async fn map<I: Send + 'static, T: Send + 'static>(
        &self,
        items: Vec<I>,
        work: impl Fn(I) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        let start = move |item| {
            let work = work.clone();
            self.spawn(async move { work(item) })
        };
        let tasks: Vec<_> = items.into_iter().map(start).collect();
        futures::future::try_join_all(tasks).await
    }

    /// Waits for the filters, and gives those that were made.
    pub async fn key_filters(&self, wanted: &[RuntimeFilter]) -> Result<Vec<(Attribute, Arc<KeyFilter>)>> {
        let mut filters = Vec::new();
        for RuntimeFilter { id, column, is_steady } in wanted {
            if let Some((_, promise)) = self.filters.iter().rfind(|(known, _)| known == id) {
                let keys = promise.clone().await?;
                let keys = if *is_steady { keys.and_then(|keys| keys.steady()).map(Arc::new) } else { keys };
                filters.extend(keys.map(|keys| (column.clone(), keys)));
            }
        }
        Ok(filters)
    }

    pub fn cache(&self) -> &Arc<ColumnCache> {
        &self.memory.cache
    }

    /// Memory for the operator `plan`. `purpose` completes "out of memory for …".
    pub fn reservation(&self, purpose: &'static str, plan: &PhysicalPlan) -> Reservation {
        let work_memory = plan.options.work_memory.map_or(usize::MAX, |bytes| bytes as usize);
        self.memory.reservation(purpose, &plan.metrics, work_memory)
    }
}
