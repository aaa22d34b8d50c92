//! What optimizer hints leave in a plan. They change how a query runs, never its rows.

use std::collections::BTreeSet;

use veer_expr::Expr;

use super::{Node, Plan, SortKey};

/// In order of precedence, where the two sides of a join disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JoinAlgorithm {
    BroadcastHash,
    SortMerge,
    ShuffledHash,
    NestedLoop,
}

impl JoinAlgorithm {
    pub fn operator_name(self) -> &'static str {
        match self {
            JoinAlgorithm::BroadcastHash => "BroadcastHashJoin",
            JoinAlgorithm::SortMerge => "SortMergeJoin",
            JoinAlgorithm::ShuffledHash => "ShuffledHashJoin",
            JoinAlgorithm::NestedLoop => "NestedLoopJoin",
        }
    }
}

/// Asks for an algorithm of the nearest join above.
#[derive(Clone)]
pub struct JoinHint {
    pub algorithm: JoinAlgorithm,
    /// As the user wrote it, for notices.
    pub text: std::sync::Arc<str>,
    /// It names no table, so it asks the same of the joins further up.
    pub whole_block: bool,
    pub input: Plan,
}

impl Plan {
    /// The texts of the join hints in it.
    pub fn join_hints(&self) -> BTreeSet<&str> {
        let mut texts = BTreeSet::new();
        self.walk(&mut |plan| {
            if let Node::JoinHint(hint) = plan.node() {
                texts.insert(&*hint.text);
            }
        });
        texts
    }
}

#[derive(Clone)]
pub struct Repartition {
    pub scheme: Partitioning,
    /// `None` leaves the count to the executor.
    pub count: Option<u32>,
    /// Without keys, rows are dealt in turn.
    pub keys: Vec<SortKey>,
    pub input: Plan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partitioning {
    Hash,
    Range,
    /// Fewer partitions, with no shuffle.
    Coalesce,
    /// By hash, then merged and split to even sizes.
    Rebalance,
}

impl Repartition {
    pub fn key_exprs(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().map(|key| &key.expr)
    }
}
