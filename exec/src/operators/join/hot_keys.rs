//! Spreads the work of a hot built key over all workers.
//!
//! A probing row with very many matches is set aside. When the probing side has ended, each stretch of those matches
//! is a morsel of its own.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use veer_expr::{BATCH_ROWS, Batch, Result, true_positions};
use veer_planner::PlanOptions;
use veer_planner::physical::Metrics;

use super::probe::Prober;
use super::table::{JoinTable, TABLE_BYTES_PER_ROW};
use super::{Join, Spec};
use crate::flow::{Flow, Morsel, Source, lazy};
use crate::rows::compact_copy;
use crate::spill::ranges;

/// A key with this many built rows is hot, as is one whose rows pass the skew threshold.
const HOT_MATCHES: usize = 1 << 12;
/// Once this many rows are set aside, they are so common that the workers share them anyway.
const MAX_ROWS_ASIDE: usize = 4 * BATCH_ROWS;
const PAIRS_PER_MORSEL: usize = 1 << 18;

pub(super) struct Aside {
    hot_matches: usize,
    /// Probing rows, and the most matches that one of them has.
    rows: Mutex<Vec<(Batch, usize)>>,
}

impl Aside {
    /// `None` unless the table has a hot key whose work is to be spread.
    pub fn new(spec: &Spec, table: &JoinTable, options: &PlanOptions) -> Option<Aside> {
        let by_threshold = options.skew_threshold.map_or(usize::MAX, |bytes| bytes as usize / TABLE_BYTES_PER_ROW);
        let hot_matches = by_threshold.clamp(2, HOT_MATCHES);
        let spreads = options.skew_join
            && spec.ranges.is_empty()
            && spec.pairs_are_independent()
            && table.matches.most() >= hot_matches;
        spreads.then(|| Aside { hot_matches, rows: Mutex::default() })
    }

    /// Takes the rows with hot keys, if there is room, and says which those are.
    pub fn take_hot(&self, join: &Join, batch: &Batch, slots: &[u32]) -> Vec<u32> {
        let matches = |slot: u32| join.table.matches.of(slot).len();
        let hot = true_positions(&slots.iter().map(|&slot| matches(slot) >= self.hot_matches).collect::<Vec<_>>());
        let Some(most) = hot.iter().map(|&row| matches(slots[row as usize])).max() else { return hot };
        let mut aside = self.rows.lock();
        if aside.iter().map(|(batch, _)| batch.rows).sum::<usize>() >= MAX_ROWS_ASIDE {
            return Vec::new();
        }
        aside.push((compact_copy(&batch.select(&hot.clone().into())), most));
        hot
    }
}

/// The results of the rows that were set aside, to be read once all others have been probed.
pub(super) fn hot_rows(join: Arc<Join>, metrics: &Arc<Metrics>) -> Flow {
    let rows = (MAX_ROWS_ASIDE * HOT_MATCHES) as u64;
    Flow::new(HotRows { join, metrics: metrics.clone(), morsels: Mutex::default() }, rows, metrics)
}

struct HotRows {
    join: Arc<Join>,
    metrics: Arc<Metrics>,
    morsels: Mutex<VecDeque<Morsel>>,
}

impl Source for HotRows {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        let mut morsels = self.morsels.lock();
        let next_rows = || self.join.aside.as_ref()?.rows.lock().pop();
        if let Some((rows, most)) = morsels.is_empty().then(next_rows).flatten() {
            self.metrics.decided("spread the matches of hot keys over the workers".into());
            morsels.extend(ranges(most, (PAIRS_PER_MORSEL / rows.rows).max(256)).map(|stretch| {
                let (join, rows) = (self.join.clone(), rows.clone());
                lazy(move || Ok(Prober::of_stretch(join, stretch).results(Box::new(std::iter::once(Ok(rows))))))
            }));
        }
        std::future::ready(Ok(morsels.pop_front())).boxed()
    }
}
