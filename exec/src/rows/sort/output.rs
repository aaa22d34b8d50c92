//! The rows of a finished sort, as a flow.

use std::ops::Range;
use std::sync::Arc;

use veer_planner::physical::Metrics;

use super::buckets::Buckets;
use super::external::Merge;
use crate::pipeline::{Flow, deferred};

pub enum Sorted {
    /// A few wanted rows are all in the first bucket.
    InMemory(Buckets),
    Merged(Box<Merge>),
}

pub struct SortedFlow {
    pub flow: Flow,
    /// The first rows, which it leaves out.
    pub skipped: u64,
}

impl Sorted {
    /// At least the `wanted` rows. They are counted in `output`.
    pub fn into_flow(self, wanted: Range<u64>, output: &Arc<Metrics>) -> SortedFlow {
        match self {
            Sorted::InMemory(buckets) => of_buckets(buckets, wanted, output),
            Sorted::Merged(merge) => SortedFlow { flow: merge.into_flow(output), skipped: 0 },
        }
    }
}

/// A bucket is sorted when its rows are about to be read.
fn of_buckets(buckets: Buckets, wanted: Range<u64>, output: &Arc<Metrics>) -> SortedFlow {
    let (buckets, mut morsels) = (Arc::new(buckets), Vec::new());
    let (mut end, mut skipped) = (0, 0);
    for number in 0..buckets.len() {
        let start = end;
        end += buckets.rows(number) as u64;
        if end <= wanted.start {
            skipped = end;
        } else if start < wanted.end {
            let buckets = buckets.clone();
            morsels.push(deferred(move || {
                let (all, mut order) = buckets.sorted(number);
                order.truncate((wanted.end - start) as usize);
                Ok(all.select(&order.into()))
            }));
        }
    }
    let rows = end.min(wanted.end).saturating_sub(skipped) as usize;
    SortedFlow { flow: Flow::of_morsels(morsels, rows, output).ordered_in_small_morsels().holding(buckets), skipped }
}
