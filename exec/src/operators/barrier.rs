//! Runs a view that is a security barrier, and passes on nothing but its rows.
//!
//! The rows are copied into full batches. An indexed column would bring along the entries of hidden rows, on which a
//! function may be run. And the sizes of the view's own batches tell where hidden rows lie, since they decide how far a
//! condition has been evaluated when a LIMIT is reached.

use std::sync::Arc;

use parking_lot::Mutex;
use veer_expr::{BATCH_ROWS, Batch, Error, Physical, Result};
use veer_planner::RunningPlan;
use veer_planner::physical::RuntimeFilter;
use veer_planner::plan::{Barrier, withheld};

use super::context::Context;
use crate::pipeline::{Flow, Transform, deferred, key_filtered};
use crate::rows::{Collector, Layout};

pub async fn open(
    plan: &RunningPlan,
    barrier: &Barrier,
    runtime_filters: &[RuntimeFilter],
    context: &Context,
) -> Result<Flow> {
    let opened = context.open(&plan.inputs[0]).await;
    let rows = if barrier.is_concealed() {
        let view = barrier.view.clone();
        let conceal = Arc::new(move |error| concealed(error, &view));
        opened.map_err(&*conceal)?.map_errors(conceal)
    } else {
        opened?
    };
    // The scans below may pause a filter, by what it does to the hidden rows.
    let rows = key_filtered(rows, &plan.columns, context.key_filters(runtime_filters).await?);
    Ok(in_full_batches(rows, Layout::of(plan).types()).through(Some(&plan.metrics), || Ok))
}

fn concealed(error: Error, view: &str) -> Error {
    // A fault of the system may not come again when an admin looks for it.
    if matches!(&error.state.code()[..2], "53" | "58" | "XX") {
        tracing::error!(view, state = error.state.code(), reason = error.message, "could not read a view");
    }
    withheld(error, &format!("view \"{view}\""))
}

fn in_full_batches(rows: Flow, types: Vec<Physical>) -> Flow {
    let unfilled = Arc::new(Unfilled { types, batches: Mutex::default() });
    let shared = unfilled.clone();
    let mut last = Flow::of_morsels([deferred(move || Ok(unfilled.take_all()))], 0, &Arc::default());
    if rows.is_ordered() {
        last = last.ordered();
    }
    rows.through(None, move || Coalescer { unfilled: shared.clone(), rest: Batch::default() }).followed_by(last)
}

/// The batches that are not full yet. A driver borrows one at a time, so a single driver keeps the order of the rows.
struct Unfilled {
    types: Vec<Physical>,
    batches: Mutex<Vec<Collector>>,
}

impl Unfilled {
    fn take_all(&self) -> Batch {
        let mut all = Collector::new(self.types.clone());
        for mut batch in std::mem::take(&mut *self.batches.lock()) {
            all.append(&batch.take());
        }
        all.take()
    }
}

struct Coalescer {
    unfilled: Arc<Unfilled>,
    /// What is left of the last input.
    rest: Batch,
}

impl Coalescer {
    /// A full batch, or else an empty one.
    fn fill(&mut self) -> Batch {
        let borrowed = self.unfilled.batches.lock().pop();
        let mut batch = borrowed.unwrap_or_else(|| Collector::new(self.unfilled.types.clone()));
        let taken = self.rest.rows.min(BATCH_ROWS - batch.count);
        batch.append(&self.rest.slice(0..taken));
        self.rest = self.rest.slice(taken..self.rest.rows);
        if batch.count == BATCH_ROWS {
            return batch.take();
        }
        self.unfilled.batches.lock().push(batch);
        Batch::default()
    }
}

impl Transform for Coalescer {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        self.rest = batch;
        Ok(self.fill())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        Ok((self.rest.rows > 0).then(|| self.fill()))
    }
}
