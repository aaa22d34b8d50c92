//! A session's settings for planning and for adapting a plan while it runs.

use crate::plan::JoinAlgorithm;

#[derive(Clone, Debug)]
pub struct PlanOptions {
    pub disabled_rules: Vec<String>,
    /// The most bytes of a side that is built into one shared table. `None` means never.
    pub broadcast_threshold: Option<u64>,
    /// Above the threshold, sort and merge instead of hashing.
    pub prefer_sort_merge: bool,
    /// The partitions that a shuffle starts with. Here and below, `None` leaves it to the executor.
    pub shuffle_partitions: Option<u32>,
    /// The bytes of a partition after coalescing or splitting.
    pub partition_size: Option<u64>,
    /// A partition is skewed if it is this many times the median, and over the threshold.
    pub skew_factor: f64,
    pub skew_threshold: Option<u64>,
    /// The rows by which a stage must miss its estimate for the joins to be planned again.
    pub replan_threshold: f64,
    /// The bytes beyond which an operator spills, however much memory is free.
    pub work_memory: Option<u64>,
    /// Whether scans use and fill the column cache.
    pub cache: bool,
    // What measurements may change.
    pub adaptive: bool,
    pub coalesce_partitions: bool,
    pub skew_join: bool,
    pub dynamic_pruning: bool,
    pub replan: bool,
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
