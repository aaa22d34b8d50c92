//! Plans a tree of joins again when one of its stages turns out far from its estimate.

use std::sync::Arc;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{Either, select};
use parking_lot::Mutex;
use veer_expr::{Field, Result};
use veer_planner::PhysicalPlan;
use veer_planner::physical::{FinishedStage, Replanner};

use crate::context::Context;
use crate::flow::Flow;
use crate::memory::Need;
use crate::memory_table::MemoryTable;
use crate::rows::Rows;

pub struct Region {
    replanner: Arc<Replanner>,
    state: Mutex<State>,
}

struct State {
    finished: Vec<FinishedStage>,
    bytes: usize,
    /// Gone once a new plan has been sent.
    replace: Option<oneshot::Sender<(PhysicalPlan, usize)>>,
}

/// Opens the joins under `root`, unless a better plan for them comes up first.
pub async fn open_region(root: &PhysicalPlan, replanner: &Arc<Replanner>, context: &Context) -> Result<Flow> {
    let (replace, replacement) = oneshot::channel();
    let state = Mutex::new(State { finished: Vec::new(), bytes: 0, replace: Some(replace) });
    let mut inner = context.clone();
    inner.region = Some(Arc::new(Region { replanner: replanner.clone(), state }));
    let (plan, bytes) = match select(replacement, super::open_as_planned(root, &inner).boxed()).await {
        Either::Left((Ok(replacement), _cancelled)) => replacement,
        Either::Left((Err(oneshot::Canceled), opening)) => return opening.await,
        Either::Right((flow, _)) => return flow,
    };
    // The finished stages outlive the joins that had reserved their memory. Those may not have let go yet.
    drop(inner);
    let mut memory = context.reservation("a join", &plan);
    memory.ask(bytes, Need::Working);
    let _ = root.replacement.set(plan.clone());
    Ok(context.open(&plan).await?.holding(memory))
}

impl Region {
    /// Hears that `rows` are the built side of `join`. Never returns if the joins are to run in another way.
    pub async fn stage_finished(&self, join: &PhysicalPlan, rows: &Rows) {
        if self.replaced(join, rows) {
            std::future::pending().await
        }
    }

    fn replaced(&self, join: &PhysicalPlan, rows: &Rows) -> bool {
        let columns = &join.inputs[1].columns;
        let fields = columns.iter().map(|column| Field { name: column.name().to_owned(), ty: column.ty().clone() });
        let all = rows.all().project(&(0..columns.len()).collect::<Vec<_>>());
        let mut state = self.state.lock();
        let table = Arc::new(MemoryTable::new("finished stage", fields.collect(), all));
        state.finished.push(FinishedStage { join: join.clone(), table });
        state.bytes += rows.memory.bytes();
        let Some(plan) = state.replace.as_ref().and_then(|_| self.replanner.reconsider(&state.finished)) else {
            return false;
        };
        let bytes = state.bytes;
        state.replace.take().is_some_and(|replace| replace.send((plan, bytes)).is_ok())
    }
}
