//! One query's share of the workers and of the memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use veer_expr::Result;
use veer_planner::RunningPlan;
use veer_planner::physical::Metrics;
use veer_storage::ColumnCache;

use super::memory::MemoryPool;
use super::pool::{Account, Task};
use super::reservation::{Holder, Owner, Reservation};

/// A cheap handle.
#[derive(Clone)]
pub struct Workers {
    account: Arc<Account>,
    memory: Arc<MemoryPool>,
    pub threads: usize,
}

impl Workers {
    pub fn new(account: Arc<Account>, memory: Arc<MemoryPool>) -> Workers {
        Workers { account, threads: memory.threads, memory }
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

    /// The column cache, unless `plan` is to bypass it.
    pub fn cache(&self, plan: &RunningPlan) -> Option<Arc<ColumnCache>> {
        plan.options.cache.then(|| self.memory.cache.clone())
    }

    /// Memory for the operator `plan`. `purpose` completes "out of memory for …".
    pub fn reservation(&self, purpose: &'static str, plan: &RunningPlan) -> Reservation {
        let work_memory = plan.options.work_memory.map_or(usize::MAX, |bytes| bytes as usize);
        let (pool, usage, metrics) = (self.memory.clone(), self.account.usage.clone(), plan.metrics.clone());
        Reservation::new(Owner { pool, usage, purpose, metrics, holder: Holder::Operator { work_memory } })
    }
}

/// Adds the time since `clock` to an operator, and restarts the clock.
pub fn charge(metrics: &Metrics, clock: &mut Instant) {
    let start = std::mem::replace(clock, Instant::now());
    metrics.nanos.fetch_add((*clock - start).as_nanos() as u64, Relaxed);
}
