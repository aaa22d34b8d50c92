//! What a join does, whatever its algorithm and its data.

use veer_expr::{Attribute, Expr, SortOrder};
use veer_planner::RunningPlan;
use veer_planner::physical::{JoinSide, Operator, PhysicalJoin};
use veer_planner::plan::JoinKind;

use super::output::{Shape, Unpaired};
use super::ranges::TableRange;
use crate::rows::{Layout, Shuffle, Sizing, SortKeys};
use crate::runtime::Reservation;

/// Which input is built.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Roles {
    AsPlanned,
    /// The one that was to probe.
    Swapped,
}

impl Roles {
    /// Takes something of each side as planned, and gives that of the probe side and then that of the build side.
    fn of<T>(self, probe: T, build: T) -> [T; 2] {
        if self == Roles::AsPlanned { [probe, build] } else { [build, probe] }
    }
}

#[derive(Clone, Copy)]
pub(super) struct TableKey {
    pub column: usize,
    pub null_safe: bool,
}

pub(super) struct JoinSpec {
    pub keys: Vec<TableKey>,
    pub ranges: Vec<TableRange>,
    pub probe_layout: Vec<Attribute>,
    pub probe_keys: Vec<Expr>,
    pub probe_bounds: Vec<Expr>,
    pub output: Shape,
    /// The condition beyond the keys, and a mark join's test, each with the columns that it reads.
    pub residual: Option<(Expr, Shape)>,
    pub test: Option<(Expr, Shape)>,
    pub null_aware: bool,
    /// If a probing row has only so many matches: the first, by these columns of the built rows.
    pub first: Option<(usize, SortKeys)>,
    pub gives_pairs: bool,
    pub unpaired_probes: Unpaired,
    pub unpaired_builds: Unpaired,
}

impl JoinSpec {
    /// Adds what must be collected of the build side to `layout`.
    pub fn new(plan: &RunningPlan, roles: Roles, layout: &mut Layout) -> JoinSpec {
        let join = operator(plan);
        let is_swapped = roles == Roles::Swapped;
        let inputs = roles.of(&plan.inputs[0].columns[..], &plan.inputs[1].columns[..]);
        let output = Shape::new(&plan.columns, inputs, layout);
        let mut shaped = |expr: &Expr| {
            (expr.as_bool() != Some(true)).then(|| (expr.clone(), Shape::new(expr.attributes(), inputs, layout)))
        };
        let residual = shaped(&join.residual);
        let test = if let JoinKind::Mark { test, .. } = &join.kind { shaped(test) } else { None };
        let (mut keys, mut probe_keys) = (Vec::new(), Vec::new());
        for key in &join.keys {
            let [probe, build] = roles.of(&key.probe, &key.build);
            keys.push(TableKey { column: layout.place(build), null_safe: key.null_safe });
            probe_keys.push(probe.clone());
        }
        let (mut ranges, mut probe_bounds) = (Vec::new(), Vec::new());
        for range in &join.ranges {
            let [probe, build] = roles.of(&range.probe, &range.build);
            ranges.push(TableRange { column: layout.place(build), is_below: range.build_is_below != is_swapped });
            probe_bounds.push(probe.clone());
        }
        let first = match &join.kind {
            JoinKind::First(first) if !is_swapped => Some((
                first.count as usize,
                first.order.iter().map(|key| (layout.place(&key.expr), key.order)).collect(),
            )),
            _ => None,
        };
        let [left, right] = match &join.kind {
            JoinKind::First(first) => {
                [if first.is_outer { Unpaired::Unmatched } else { Unpaired::None }, Unpaired::None]
            }
            JoinKind::Inner => [Unpaired::None; 2],
            JoinKind::Full => [Unpaired::Unmatched; 2],
            JoinKind::Left | JoinKind::Anti => [Unpaired::Unmatched, Unpaired::None],
            JoinKind::Semi => [Unpaired::Matched, Unpaired::None],
            JoinKind::Mark { .. } => [Unpaired::AllMarked, Unpaired::None],
        };
        let (unpaired_probes, unpaired_builds) =
            if (join.built == JoinSide::Right) != is_swapped { (left, right) } else { (right, left) };
        JoinSpec {
            keys,
            ranges,
            probe_bounds,
            probe_layout: inputs[0].to_vec(),
            probe_keys,
            output,
            residual,
            test,
            null_aware: join.null_aware,
            first,
            gives_pairs: join.kind.outputs_right(),
            unpaired_probes,
            unpaired_builds,
        }
    }

    /// In which to keep the built rows of a key, if any.
    pub fn order(&self) -> SortKeys {
        match &self.first {
            Some((_, order)) => order.clone(),
            None => self.ranges.iter().take(1).map(|range| (range.column, SortOrder::default())).collect(),
        }
    }

    /// Of the build side, by its keys.
    pub fn shuffle(&self, plan: &RunningPlan, memory: &Reservation) -> Shuffle {
        let count = if self.keys.is_empty() { 1 } else { Sizing::initial_count(&plan.options) };
        Shuffle::new(self.keys.iter().map(|key| key.column).collect(), count, memory)
    }

    /// Judged by the whole build side, even where that is partitioned.
    pub fn misses(&self, built_rows: usize, has_null_key: bool) -> Misses {
        match self.null_aware {
            true if has_null_key => Misses::Unknown,
            true if built_rows > 0 => Misses::UnknownForNull,
            _ => Misses::Unmatched,
        }
    }

    /// Whether a probing row's pairs may be made apart from one another: none decides if the row is given alone.
    pub fn pairs_are_independent(&self) -> bool {
        self.gives_pairs && self.first.is_none() && (self.unpaired_probes == Unpaired::None || self.residual.is_none())
    }
}

/// The outcome for a probing row that finds no key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Misses {
    Unmatched,
    UnknownForNull,
    Unknown,
}

pub(super) fn operator(plan: &RunningPlan) -> &PhysicalJoin {
    let Operator::Join(join) = &plan.operator else { unreachable!("only a join has a build side") };
    join
}
