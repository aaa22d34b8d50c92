//! Streams the probe side past one table that all drivers share.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use veer_expr::{BATCH_ROWS, Batch, Result};
use veer_planner::physical::Metrics;

use super::heavy_hitters::{HeavyHitters, MOST_PAIRS};
use super::probe::Prober;
use super::state::JoinState;
use crate::pipeline::{Flow, Morsel, Source, Transform, lazy};
use crate::rows::ranges;

const PAIRS_PER_MORSEL: usize = 1 << 18;
const PAIRS_PER_SLICE: usize = 1 << 15;
const LEAST_SLICE_ROWS: usize = 16;

/// The probe side's results come first, then those of its heavy hitters, and last the build side's unpaired rows.
pub(super) fn probe(join: Arc<JoinState>, mut input: Flow, metrics: &Arc<Metrics>) -> Flow {
    // Where each row meets all built rows, even one batch is too much work for one driver.
    let meets_all = join.spec.keys.is_empty() && join.table.ranges.is_empty() && join.heavy_hitters.is_none();
    let rows = (PAIRS_PER_SLICE / join.table.rows.count.max(1)).max(LEAST_SLICE_ROWS);
    if meets_all && rows < BATCH_ROWS / 4 {
        input = input.through(None, move || Slicer { rest: Batch::default(), rows });
    }
    let shared = join.clone();
    let mut flow = input.through(Some(metrics), move || Prober::new(shared.clone()));
    if join.heavy_hitters.is_some() {
        let source = HeavyRows { join: join.clone(), metrics: metrics.clone(), morsels: Mutex::default() };
        flow = flow.followed_by(Flow::new(source, MOST_PAIRS as u64, metrics));
    }
    let tracked = join.build_outcomes.len();
    if tracked > 0 {
        flow = flow.followed_by(Flow::of_morsels(join.unpaired_build_rows(), tracked, metrics));
    }
    flow
}

/// Cuts batches into slices, which idle drivers can take.
struct Slicer {
    rest: Batch,
    rows: usize,
}

impl Transform for Slicer {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        self.rest = batch;
        Ok(self.resume()?.unwrap_or_default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        let all = std::mem::take(&mut self.rest);
        if all.rows <= self.rows {
            return Ok((all.rows > 0).then_some(all));
        }
        self.rest = all.slice(self.rows..all.rows);
        Ok(Some(all.slice(0..self.rows)))
    }
}

/// The results of the rows that were set aside.
struct HeavyRows {
    join: Arc<JoinState>,
    metrics: Arc<Metrics>,
    morsels: Mutex<VecDeque<Morsel>>,
}

impl Source for HeavyRows {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        let mut morsels = self.morsels.lock();
        if morsels.is_empty()
            && let Some((rows, most)) = self.join.heavy_hitters.as_ref().and_then(HeavyHitters::take)
        {
            self.metrics.decided("spread the matches of hot keys over the workers".into());
            for matches in ranges(most, (PAIRS_PER_MORSEL / rows.rows).max(256)) {
                let (join, input) = (self.join.clone(), Box::new(std::iter::once(Ok(rows.clone()))));
                morsels.push_back(lazy(move || Ok(Prober::of_matches(join, matches).results(input))));
            }
        }
        std::future::ready(Ok(morsels.pop_front())).boxed()
    }
}
