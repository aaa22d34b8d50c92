//! Spreads the work of a *heavy hitter*, a key with very many rows on the build side, over all workers.
//!
//! A probing row with very many matches is set aside. When the probing side has ended, each range of those matches
//! is a morsel of its own.

use parking_lot::Mutex;
use veer_expr::{BATCH_ROWS, Batch, true_positions};
use veer_planner::PlanOptions;

use super::spec::JoinSpec;
use super::table::{JoinTable, TABLE_BYTES_PER_ROW};
use crate::rows::compact_copy;

/// A key with this many built rows is hot, as is one whose rows pass the skew threshold.
const HOT_MATCHES: usize = 1 << 12;
/// Once this many rows are set aside, they are so common that the workers share them anyway.
const MAX_ROWS_ASIDE: usize = 4 * BATCH_ROWS;
/// About the most pairs that the rows set aside make.
pub(super) const MOST_PAIRS: usize = MAX_ROWS_ASIDE * HOT_MATCHES;

pub(super) struct HeavyHitters {
    hot_matches: usize,
    /// Probing rows, and the most matches that one of them has.
    rows: Mutex<Vec<(Batch, usize)>>,
}

impl HeavyHitters {
    /// `None` unless the table has a hot key whose work is to be spread.
    pub fn new(spec: &JoinSpec, table: &JoinTable, options: &PlanOptions) -> Option<HeavyHitters> {
        let by_threshold = options.skew_threshold.map_or(usize::MAX, |bytes| bytes as usize / TABLE_BYTES_PER_ROW);
        let hot_matches = by_threshold.clamp(2, HOT_MATCHES);
        let spreads = options.skew_join
            && table.ranges.is_empty()
            && spec.pairs_are_independent()
            && table.matches.most() >= hot_matches;
        spreads.then(|| HeavyHitters { hot_matches, rows: Mutex::default() })
    }

    /// Takes the rows with hot keys, if there is room, and says which those are.
    pub fn set_aside(&self, table: &JoinTable, batch: &Batch, slots: &[u32]) -> Vec<u32> {
        let matches = |slot: u32| table.matches.of(slot).len();
        let hot = true_positions(&slots.iter().map(|&slot| matches(slot) >= self.hot_matches).collect::<Vec<_>>());
        let Some(most) = hot.iter().map(|&row| matches(slots[row as usize])).max() else { return hot };
        let mut aside = self.rows.lock();
        if aside.iter().map(|(batch, _)| batch.rows).sum::<usize>() >= MAX_ROWS_ASIDE {
            return Vec::new();
        }
        aside.push((compact_copy(&batch.select(&hot.clone().into())), most));
        hot
    }

    /// Some of the rows that were set aside, and the most matches that one of them has.
    pub fn take(&self) -> Option<(Batch, usize)> {
        self.rows.lock().pop()
    }
}
