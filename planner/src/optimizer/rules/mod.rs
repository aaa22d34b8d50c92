//! One rule per file. The order in which they run is in the parent module.

/// Declares a file's `RULE`: its name, whether it rewrites an `Expression`, a `Node` or the `Whole` plan, the
/// function that does so, and a description for users.
macro_rules! rule {
    ($name:ident, $scope:ident($rewrite:expr), $description:expr) => {
        rule!(RULE = $name, $scope($rewrite), $description);
    };
    ($constant:ident = $name:ident, $scope:ident($rewrite:expr), $description:expr) => {
        pub(in crate::optimizer) const $constant: crate::optimizer::Rule = crate::optimizer::Rule {
            name: stringify!($name),
            description: $description,
            required: false,
            rewrite: crate::optimizer::driver::Rewrite::$scope($rewrite),
        };
    };
}

pub mod aggregate_before_join;
pub mod boolean_simplification;
pub mod cascade_grouping_sets;
pub mod case_to_aggregate_filter;
pub mod collapse_project;
pub mod collapse_repartition;
pub mod collapse_window;
pub mod column_pruning;
pub mod combine_equalities;
pub mod combine_unions;
pub mod constant_folding;
pub mod constant_propagation;
pub mod count_from_footers;
pub mod decompose_average;
pub mod eliminate_aggregate_filter;
pub mod eliminate_limits;
pub mod eliminate_offsets;
pub mod eliminate_outer_join;
pub mod eliminate_sorts;
pub mod eliminate_window_partitions;
pub mod infer_filters;
pub mod limit_push_down;
pub mod limit_push_down_through_window;
pub mod merge_scalar_aggregates;
pub mod null_propagation;
pub mod optimize_join_condition;
pub mod optimize_rand;
pub mod optimize_repartition;
pub mod optimize_window_functions;
pub mod prefilter_fallible;
pub mod propagate_empty_relation;
pub mod prune_filters;
pub mod push_down_predicates;
pub mod push_filters_into_shared;
pub mod push_projection_through_limit;
pub mod push_projection_through_union;
pub mod read_nested_leaves;
pub mod reduce_group_keys;
pub mod remove_redundant_aggregates;
pub mod remove_redundant_aliases;
pub mod rewrite_distinct_aggregates;
pub mod rewrite_mark_joins;
pub mod share_offset_sums;
pub mod simplify_casts;
pub mod simplify_conditionals;
pub mod unwrap_cast_in_comparison;

mod support;

pub(super) use support::*;
