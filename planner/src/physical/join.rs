//! How a join is run: its keys, and the side that is built into a table.

use veer_expr::{Comparison, Expr};

use super::FilterId;
use crate::estimate::Estimator;
use crate::plan::{Join, JoinKind, is_non_null};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinSide {
    Left,
    Right,
}

/// A hash join or, without keys, a nested loop.
pub struct PhysicalJoin {
    pub kind: JoinKind,
    pub built: JoinSide,
    pub keys: Vec<JoinKey>,
    /// The rest of the condition.
    pub residual: Expr,
    /// A mark join whose one key is its test, as for `x IN (SELECT y …)`: a miss is NULL if `x` or any `y` is.
    pub null_aware: bool,
}

pub struct JoinKey {
    pub probe: Expr,
    pub build: Expr,
    /// NULL matches NULL.
    pub null_safe: bool,
    /// The runtime filter to make of the built side's values.
    pub filter: Option<FilterId>,
}

impl PhysicalJoin {
    /// `widths` are the bytes per row that each side must carry.
    pub(super) fn new(join: &Join, widths: [f64; 2], estimator: &mut Estimator) -> PhysicalJoin {
        let mut kind = join.kind.clone();
        let (mut equalities, mut residual) = (Vec::new(), Vec::new());
        for term in join.condition.conjuncts() {
            match join.as_equality(term) {
                Some(equality) => equalities.push(equality),
                None => residual.push(term.clone()),
            }
        }
        let mut null_aware = false;
        if let JoinKind::Mark { mark, test } = &join.kind
            && join.condition.conjuncts().is_empty()
            && let Some(equality @ (_, Comparison::Eq, _)) = join.as_equality(test)
        {
            equalities.push(equality);
            kind = JoinKind::Mark { mark: mark.clone(), test: Expr::boolean(true) };
            null_aware = true;
        }
        // A table entry costs something beyond its columns.
        let bytes = |rows: f64, width: f64| rows * (width + 32.0);
        // Building the left of a join that keeps it means a second pass over it.
        let penalty = if kind == JoinKind::Inner { 1.0 } else { 1.5 };
        let left = bytes(estimator.rows(&join.left), widths[0]) * penalty;
        let left_is_smaller = left < bytes(estimator.rows(&join.right), widths[1]);
        let built = if left_is_smaller && !null_aware { JoinSide::Left } else { JoinSide::Right };
        let keys = equalities.into_iter().map(|(left, comparison, right)| {
            let can_be_null = !is_non_null(left, join.left.non_null()) && !is_non_null(right, join.right.non_null());
            let (probe, build) = if built == JoinSide::Right { (left, right) } else { (right, left) };
            let null_safe = comparison == Comparison::NotDistinct && can_be_null;
            JoinKey { probe: probe.clone(), build: build.clone(), null_safe, filter: None }
        });
        PhysicalJoin { kind, built, keys: keys.collect(), residual: Expr::and(residual), null_aware }
    }

    /// Whether a probing row without a match leaves no trace in the result.
    pub fn drops_unmatched_probes(&self) -> bool {
        match self.kind {
            JoinKind::Inner | JoinKind::Semi => true,
            JoinKind::Full => false,
            _ => self.built == JoinSide::Left,
        }
    }
}
