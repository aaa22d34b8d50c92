//! Turns SQL text into a physical plan. Sees tables through [`Catalog`], and does no I/O of its own.
//!
//! This crate is internal to Veer: its API may change in any release.

mod analyze;
mod catalog;
mod estimate;
pub mod optimizer;
pub mod parse;
pub mod physical;
pub mod plan;
mod print;

pub use analyze::{Analyzed, Parameters, analyze};
pub use catalog::{Catalog, ColumnStatistics, Table};
pub use optimizer::rule_names;
pub use physical::{ExplainOptions, PhysicalPlan};
pub use plan::Plan;

#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    pub disabled_rules: Vec<String>,
    /// Whether joins pass their keys to scans.
    pub runtime_filters: bool,
}

/// The physical plan for an analyzed one, with the same columns. It may block to sample tables.
pub fn optimize(plan: &Plan, options: &PlanOptions) -> PhysicalPlan {
    let plan = optimizer::rewrite(plan, &options.disabled_rules, &mut drop);
    physical::choose_operators(&plan, options.runtime_filters)
}
