//! Turns SQL text into a physical plan. Sees tables through [`Catalog`], and does no I/O of its own.
//!
//! This crate is internal to Veer: its API may change in any release.

mod analyze;
mod catalog;
mod duplicates;
mod estimate;
pub mod optimizer;
mod options;
pub mod parse;
pub mod physical;
pub mod plan;
mod print;
mod table;

pub use analyze::{
    Analyzed, CHANGE_COLUMNS, FunctionTypes, Parameters, Purpose, Target, analyze, analyze_for, awaits_parameters,
    check_function, collation_for, column_rounding, is_type_of_postgres, lasting_default, stored_as,
};
pub use catalog::{Body, Catalog, Found, Function, Input, Mention, Origin, Policy, Restriction, View};
pub use duplicates::duplicates;
pub use estimate::Estimator;
pub use optimizer::rule_names;
pub use options::PlanOptions;
pub use physical::{ExplainOptions, PhysicalPlan, RunningPlan};
pub use plan::Plan;
pub use print::{Names, explain_logical, explain_rules};
pub use table::Table;

/// A query that is ready to run.
pub struct Optimized {
    /// Has the columns of the analyzed plan.
    pub plan: PhysicalPlan,
    /// For the client: the hints that could not be followed.
    pub notices: Vec<String>,
    /// Those that changed the plan, in the order in which they first did.
    pub rules: Vec<&'static str>,
}

/// May block, to sample tables.
pub fn optimize(plan: &Plan, options: &PlanOptions) -> Optimized {
    let mut rules = Vec::new();
    let rewritten = optimizer::rewrite(plan, &options.disabled_rules, &mut |change| {
        if !rules.contains(&change.rule) {
            rules.push(change.rule);
        }
    });
    let mut optimized = Optimized { rules, ..physical::choose_operators(&rewritten, options) };
    optimized.notices.extend(dropped_hints(plan, &rewritten));
    optimized
}

/// A notice for each join hint that the rules have removed.
pub fn dropped_hints(analyzed: &Plan, rewritten: &Plan) -> Vec<String> {
    let (before, after) = (analyzed.join_hints(), rewritten.join_hints());
    let notice = |hint| format!("hint {hint} is not used: the query need not read what it names");
    before.difference(&after).map(notice).collect()
}
