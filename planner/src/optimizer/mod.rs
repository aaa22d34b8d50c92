//! The rule optimizer.
//!
//! Laws for every rule:
//! - A rewrite may remove an error, never add one. An expression that can fail never moves to where it sees more
//!   rows, except that an equality may become a join key. Such conjuncts run last, in written order.
//! - A volatile expression is never moved, copied or merged.
//! - A rule never looks into a security barrier, which is a leaf.
//! - Row bounds, keys and nullability are proofs. Estimates only choose among equivalent plans.

mod barriers;
mod decorrelate;
mod driver;
mod join_order;
mod rules;
mod verify;

pub use driver::{Batch, Change, Rule};
pub(crate) use join_order::{BUILD_COST, reorder as reorder_joins};
use rules::*;

use crate::Plan;

const SIMPLIFY: &[&Rule] = &[
    &constant_folding::RULE,
    &null_propagation::RULE,
    &boolean_simplification::RULE,
    &simplify_conditionals::RULE,
    &simplify_casts::RULE,
    &unwrap_cast_in_comparison::RULE,
    &combine_equalities::RULE,
    &optimize_rand::RULE,
    &prune_filters::RULE,
    &propagate_empty_relation::RULE,
    &constant_propagation::RULE,
    &eliminate_outer_join::RULE,
    &rewrite_mark_joins::RULE,
    &optimize_join_condition::RULE,
    &push_down_predicates::RULE,
    &collapse_project::RULE,
    &push_projection_through_union::RULE,
    &push_projection_through_limit::RULE,
    &combine_unions::RULE,
    &eliminate_limits::RULE,
    &eliminate_offsets::RULE,
    &limit_push_down::RULE,
    &limit_push_down_through_window::RULE,
    &eliminate_sorts::RULE,
    &null_propagation::COUNTS,
    &eliminate_aggregate_filter::RULE,
    &remove_redundant_aggregates::RULE,
    &decompose_average::RULE,
    &eliminate_window_partitions::RULE,
    &collapse_window::RULE,
    &optimize_window_functions::RULE,
    &collapse_repartition::RULE,
    &optimize_repartition::RULE,
];

/// Every batch, in the order in which they run.
pub const BATCHES: &[Batch] = &[
    Batch { name: "Simplify", rules: SIMPLIFY },
    Batch {
        name: "Decorrelate",
        rules: &[
            &column_pruning::RULE,
            &decorrelate::first_matches::RULE,
            &decorrelate::RULE,
            &remove_redundant_aliases::RULE,
        ],
    },
    Batch { name: "Simplify joins", rules: SIMPLIFY },
    Batch { name: "Nested columns", rules: &[&read_nested_leaves::RULE] },
    Batch { name: "Filter shared plans", rules: &[&column_pruning::RULE, &push_filters_into_shared::RULE] },
    Batch { name: "Push shared filters", rules: SIMPLIFY },
    Batch { name: "Infer filters", rules: &[&infer_filters::RULE, &prefilter_fallible::RULE] },
    Batch { name: "Push inferred filters", rules: SIMPLIFY },
    Batch {
        name: "Aggregates",
        rules: &[
            &merge_scalar_aggregates::RULE,
            &count_from_footers::RULE,
            &reduce_group_keys::RULE,
            &share_offset_sums::RULE,
            &case_to_aggregate_filter::RULE,
            &rewrite_distinct_aggregates::RULE,
            &cascade_grouping_sets::RULE,
        ],
    },
    Batch { name: "Order joins", rules: &[&remove_redundant_aliases::RULE, &column_pruning::RULE, &join_order::RULE] },
    Batch { name: "Aggregate early", rules: &[&aggregate_before_join::RULE] },
];

/// What they make only Veer's own operators can run.
pub const LOCAL_RULES: [&str; 2] = [decorrelate::first_matches::RULE.name, read_nested_leaves::RULE.name];

/// Each rule once, with the first batch that runs it.
pub fn rules() -> Vec<(&'static Batch, &'static Rule)> {
    let mut all: Vec<(&Batch, &Rule)> = Vec::new();
    for (batch, rule) in BATCHES.iter().flat_map(|batch| batch.rules.iter().map(move |rule| (batch, *rule))) {
        if !all.iter().any(|(_, known)| known.name == rule.name) {
            all.push((batch, rule));
        }
    }
    all
}

/// The names that may be disabled.
pub fn rule_names() -> Vec<&'static str> {
    rules().into_iter().filter(|(_, rule)| !rule.required).map(|(_, rule)| rule.name).collect()
}

/// The plan after all rules but the `disabled` ones. `trace` hears of each change.
pub fn rewrite(plan: &Plan, disabled: &[String], trace: &mut dyn FnMut(Change)) -> Plan {
    let rewritten = driver::run(plan, BATCHES, disabled, trace);
    barriers::optimize_barriers(&rewritten, disabled, trace).unwrap_or(rewritten)
}
