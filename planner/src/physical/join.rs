//! How a join is run: its algorithm, its keys, and the side that is built into a table.

use veer_expr::{Comparison, Expr, Physical};

use super::FilterId;
use crate::PlanOptions;
use crate::plan::{Join, JoinAlgorithm, JoinHint, JoinKind, Node, Plan, is_non_null};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinSide {
    Left,
    Right,
}

pub struct PhysicalJoin {
    pub algorithm: JoinAlgorithm,
    /// A hint chose the algorithm, so no measurement may change it.
    pub hinted: bool,
    pub kind: JoinKind,
    pub built: JoinSide,
    /// What the built side was planned from.
    pub(super) built_source: Plan,
    pub estimated_build_bytes: f64,
    /// None for a nested loop.
    pub keys: Vec<JoinKey>,
    /// The inequalities of the condition by which the built rows of a key can be searched.
    pub ranges: Vec<JoinRange>,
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

pub struct JoinRange {
    pub probe: Expr,
    pub build: Expr,
    /// Whether the built value must be at most the probing one, rather than at least.
    pub build_is_below: bool,
}

impl JoinRange {
    fn of(term: &Expr, probe: &Plan, build: &Plan) -> Option<JoinRange> {
        let (a, comparison, b) = term.as_comparison().filter(|_| !term.can_fail() && !term.is_volatile())?;
        let a_is_below = match comparison {
            Comparison::Lt | Comparison::Le => true,
            Comparison::Gt | Comparison::Ge => false,
            _ => return None,
        };
        let is_number = matches!(a.ty().physical(), Physical::I32 | Physical::I64 | Physical::I128 | Physical::F64);
        let reads = |expr: &Expr, side: &Plan| !expr.attributes().is_empty() && expr.reads_only(side.column_set());
        let mut ways = [(a, b, a_is_below), (b, a, !a_is_below)].into_iter();
        let (build, probe, build_is_below) = ways.find(|(a, b, _)| is_number && reads(a, build) && reads(b, probe))?;
        Some(JoinRange { probe: probe.clone(), build: build.clone(), build_is_below })
    }
}

/// A side's estimated rows, and the bytes per row that it must carry.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub rows: f64,
    pub width: f64,
}

impl PhysicalJoin {
    pub(super) fn new(join: &Join, sizes: [Size; 2], options: &PlanOptions, notices: &mut Vec<String>) -> PhysicalJoin {
        let null_aware_key = match &join.kind {
            JoinKind::Mark { test, .. } if join.condition.conjuncts().is_empty() => {
                join.as_equality(test).filter(|(_, comparison, _)| *comparison == Comparison::Eq)
            }
            _ => None,
        };
        let keyed = null_aware_key.is_some() || join.equalities().next().is_some();
        let smaller = smaller_side(join, sizes);
        let hint = strongest_hint(join, keyed, smaller, notices);
        let keyed = keyed && hint.is_none_or(|(algorithm, _)| algorithm != JoinAlgorithm::NestedLoop);
        let null_aware_key = null_aware_key.filter(|_| keyed);
        let is_first = matches!(join.kind, JoinKind::First(_));
        let built = match hint {
            _ if null_aware_key.is_some() || is_first => JoinSide::Right,
            Some((algorithm, side)) if builds_named_side(algorithm) => side,
            _ => smaller,
        };
        if hint.is_some_and(|(algorithm, side)| side != built && builds_named_side(algorithm)) {
            let reason = if is_first {
                "a subquery with ORDER BY and LIMIT is built, to be searched"
            } else {
                "IN and NOT IN build their subquery, to learn of its NULLs"
            };
            notices.push(format!("the hinted side is not built: {reason}"));
        }
        let estimated_build_bytes = sizes[built as usize].rows * sizes[built as usize].width;
        let algorithm = match hint {
            _ if !keyed => JoinAlgorithm::NestedLoop,
            Some((algorithm, _)) => algorithm,
            None => options.algorithm_for(estimated_build_bytes),
        };

        let equalities = join.equalities().filter(|_| keyed).chain(null_aware_key);
        let keys = equalities.map(|(left, comparison, right)| {
            let can_be_null = !is_non_null(left, join.left.non_null()) && !is_non_null(right, join.right.non_null());
            let (probe, build) = if built == JoinSide::Right { (left, right) } else { (right, left) };
            let null_safe = comparison == Comparison::NotDistinct && can_be_null;
            JoinKey { probe: probe.clone(), build: build.clone(), null_safe, filter: None }
        });
        let residual = join.condition.conjuncts().iter().filter(|term| !keyed || join.as_equality(term).is_none());
        let kind = match &join.kind {
            JoinKind::Mark { mark, .. } if null_aware_key.is_some() => {
                JoinKind::Mark { mark: mark.clone(), test: Expr::boolean(true) }
            }
            kind => kind.clone(),
        };
        let [probed, source] =
            if built == JoinSide::Right { [&join.left, &join.right] } else { [&join.right, &join.left] };
        let ranges = join.condition.conjuncts().iter().filter_map(|term| JoinRange::of(term, probed, source));
        PhysicalJoin {
            ranges: ranges.collect(),
            algorithm,
            hinted: hint.is_some(),
            built_source: source.clone(),
            kind,
            built,
            estimated_build_bytes,
            keys: keys.collect(),
            residual: Expr::and(residual.cloned()),
            null_aware: null_aware_key.is_some(),
        }
    }

    /// Whether a probing row without a match leaves no trace in the result.
    pub fn drops_unmatched_probes(&self) -> bool {
        match &self.kind {
            JoinKind::Inner | JoinKind::Semi => true,
            JoinKind::First(first) => !first.is_outer,
            JoinKind::Full => false,
            _ => self.built == JoinSide::Left,
        }
    }
}

fn builds_named_side(hinted: JoinAlgorithm) -> bool {
    matches!(hinted, JoinAlgorithm::BroadcastHash | JoinAlgorithm::ShuffledHash)
}

fn smaller_side(join: &Join, sizes: [Size; 2]) -> JoinSide {
    // A table entry costs something beyond its columns.
    let [left, right] = sizes.map(|size| size.rows * (size.width + 32.0));
    // Building the left of a join that keeps it means a second pass over it.
    let penalty = if join.kind == JoinKind::Inner { 1.0 } else { 1.5 };
    if left * penalty < right { JoinSide::Left } else { JoinSide::Right }
}

/// The hints on a side, outermost first. They reach up to the nearest join or union.
pub(super) fn hints_on(mut side: &Plan) -> Vec<&JoinHint> {
    let mut hints = Vec::new();
    while let [input] = side.inputs()[..] {
        if let Node::JoinHint(hint) = side.node() {
            hints.push(hint);
        }
        side = input;
    }
    if let Node::Join(join) = side.node() {
        hints.extend(veer_expr::with_stack(|| hints_on(&join.left)).into_iter().filter(|hint| hint.whole_block));
    }
    hints
}

fn strongest_hint(
    join: &Join,
    keyed: bool,
    smaller: JoinSide,
    notices: &mut Vec<String>,
) -> Option<(JoinAlgorithm, JoinSide)> {
    let sides = [(&join.left, JoinSide::Left), (&join.right, JoinSide::Right)];
    let all = sides.into_iter().flat_map(|(plan, side)| hints_on(plan).into_iter().map(move |hint| (hint, side)));
    let needs_keys = |hint: &JoinHint| matches!(hint.algorithm, JoinAlgorithm::SortMerge | JoinAlgorithm::ShuffledHash);
    let (usable, unusable): (Vec<_>, Vec<_>) = all.partition(|(hint, _)| keyed || !needs_keys(hint));
    for (hint, _) in unusable {
        notices.push(format!("hint {} is not used: the join has no equality between its sides", hint.text));
    }
    let (chosen, side) = *usable.iter().min_by_key(|(hint, side)| (hint.algorithm, *side != smaller))?;
    for (hint, _) in usable.iter().filter(|(hint, _)| hint.algorithm != chosen.algorithm) {
        notices.push(format!("hint {} is not used: {} takes precedence", hint.text, chosen.text));
    }
    Some((chosen.algorithm, side))
}
