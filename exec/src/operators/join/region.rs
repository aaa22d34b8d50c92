//! Plans a tree of joins again when one of its stages turns out far from its estimate.

use std::sync::Arc;

use futures::channel::oneshot;
use parking_lot::Mutex;
use veer_expr::Field;
use veer_planner::RunningPlan;
use veer_planner::physical::{FinishedStage, Replacement, Replanner};

use crate::rows::Rows;
use crate::tables::MemoryTable;

pub struct Region {
    replanner: Arc<Replanner>,
    state: Mutex<State>,
}

struct State {
    finished: Vec<FinishedStage>,
    bytes: usize,
    /// Gone once a new plan has been sent.
    replace: Option<oneshot::Sender<(Replacement, usize)>>,
}

impl Region {
    /// The receiver may get a better plan, and the bytes of the finished stages that it reads.
    pub fn new(replanner: &Arc<Replanner>) -> (Region, oneshot::Receiver<(Replacement, usize)>) {
        let (replace, replacement) = oneshot::channel();
        let state = Mutex::new(State { finished: Vec::new(), bytes: 0, replace: Some(replace) });
        (Region { replanner: replanner.clone(), state }, replacement)
    }

    /// Hears that `rows` are the build side of `join`. Never returns if the joins are to run in another way.
    pub async fn stage_finished(&self, join: &RunningPlan, rows: &Rows) {
        if self.replaced(join, rows) {
            std::future::pending().await
        }
    }

    fn replaced(&self, join: &RunningPlan, rows: &Rows) -> bool {
        let columns = &join.inputs[1].columns;
        let fields = columns.iter().map(|column| Field { name: column.name().to_owned(), ty: column.ty().clone() });
        let all = rows.all().project(&(0..columns.len()).collect::<Vec<_>>());
        let mut state = self.state.lock();
        let table = Arc::new(MemoryTable::new("finished stage", fields.collect(), all));
        state.finished.push(FinishedStage { join: join.planned.clone(), table });
        state.bytes += rows.memory.bytes();
        let Some(plan) = state.replace.as_ref().and_then(|_| self.replanner.reconsider(&state.finished)) else {
            return false;
        };
        let bytes = state.bytes;
        state.replace.take().is_some_and(|replace| replace.send((plan, bytes)).is_ok())
    }
}
