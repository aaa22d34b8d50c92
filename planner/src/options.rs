//! A session's settings for planning and for adapting a plan while it runs.

use crate::plan::JoinAlgorithm;

#[derive(Clone, Debug)]
pub struct PlanOptions {
    pub disabled_rules: Vec<String>,
    /// Whether measurements may change the plan, and joins pass their keys to scans.
    pub adaptive: bool,
    /// The most bytes of a side that is built into one shared table. `None` means never.
    pub broadcast_threshold: Option<u64>,
    /// Above the threshold, sort and merge instead of hashing.
    pub prefer_sort_merge: bool,
    /// The partitions that a shuffle starts with. `None` leaves that to the measured size.
    pub shuffle_partitions: Option<u32>,
}

impl Default for PlanOptions {
    fn default() -> PlanOptions {
        PlanOptions {
            disabled_rules: Vec::new(),
            adaptive: true,
            broadcast_threshold: Some(u64::MAX),
            prefer_sort_merge: false,
            shuffle_partitions: None,
        }
    }
}

impl PlanOptions {
    /// The algorithm for a join with keys, whose smaller side has this size.
    pub fn algorithm_for(&self, build_bytes: f64) -> JoinAlgorithm {
        match self.broadcast_threshold {
            Some(threshold) if build_bytes <= threshold as f64 => JoinAlgorithm::BroadcastHash,
            _ if self.prefer_sort_merge => JoinAlgorithm::SortMerge,
            _ => JoinAlgorithm::ShuffledHash,
        }
    }
}
