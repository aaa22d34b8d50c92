//! What an operator can reach while it is opened: the workers, and what the operators above it have promised.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use veer_expr::{Attribute, KeyFilter, Result};
use veer_planner::RunningPlan;
use veer_planner::physical::{FilterId, RuntimeFilter};
use veer_planner::plan::SharedId;

use super::join::Region;
use super::shared::SharedRows;
use crate::pipeline::Flow;
use crate::rows::Layout;
use crate::runtime::Workers;

/// A result that several operators may wait for.
pub type Promise<T> = Shared<BoxFuture<'static, Result<T>>>;

#[derive(Clone)]
pub struct Context {
    workers: Workers,
    /// The runtime filters of the joins above. A join may decide that one is not worth making.
    pub filters: Vec<(FilterId, Promise<Option<Arc<KeyFilter>>>)>,
    /// The shared plans in scope.
    pub shared: Vec<(SharedId, Promise<SharedRows>)>,
    /// The tree of joins that is being opened, if it may be planned again.
    pub region: Option<Arc<Region>>,
}

impl std::ops::Deref for Context {
    type Target = Workers;

    fn deref(&self) -> &Workers {
        &self.workers
    }
}

impl Context {
    pub fn new(workers: Workers) -> Context {
        Context { workers, filters: Vec::new(), shared: Vec::new(), region: None }
    }

    /// Runs the stages below `plan`, and gives the pipelines that will produce its rows.
    pub fn open(&self, plan: &RunningPlan) -> BoxFuture<'static, Result<Flow>> {
        super::open(plan.clone(), self.clone()).boxed()
    }

    /// The same, with the columns of `layout`.
    pub async fn open_as(&self, plan: &RunningPlan, layout: &Layout) -> Result<Flow> {
        Ok(layout.arrange(self.open(plan).await?, plan))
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
}
