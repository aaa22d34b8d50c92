//! Joins of every kind, with either side built.
//!
//! All algorithms share one shape. An index maps a key to a slot that lists the built rows with that key, and a
//! prober turns slots into results. A broadcast join streams the other side past one shared table; the shuffled
//! and sort-merge joins make a table per partition; a nested loop has a single slot.

mod build;
mod hot_keys;
mod index;
mod output;
mod partitioned;
mod probe;
mod ranges;
mod region;
mod sorted;
mod table;
mod task;

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use futures::future::{Either, select};
use futures::{FutureExt, TryFutureExt};
use veer_expr::{Attribute, BATCH_ROWS, Expr, Result};
use veer_planner::physical::{JoinKey, JoinRange, JoinSide, Metrics, Operator, PhysicalJoin};
use veer_planner::plan::JoinKind;
use veer_planner::{PhysicalPlan, PlanOptions};

use self::build::{Form, build};
use self::hot_keys::{Aside, hot_rows};
use self::output::{Lone, Shape, UNMATCHED};
use self::probe::Prober;
use self::ranges::TableRange;
pub use self::region::Region;
use self::table::{JoinTable, TableKey};
use crate::context::Context;
use crate::flow::{Flow, Morsel, deferred};
use crate::layout::Layout;
use crate::memory::Reservation;
use crate::partition::{Shuffle, Sizing};
use crate::rows::Rows;

/// What a join does, whatever its algorithm and its data.
struct Spec {
    keys: Vec<TableKey>,
    ranges: Vec<TableRange>,
    probe_layout: Vec<Attribute>,
    probe_keys: Vec<Expr>,
    probe_bounds: Vec<Expr>,
    output: Shape,
    /// The condition beyond the keys, and a mark join's test, each with the columns that it reads.
    residual: Option<(Expr, Shape)>,
    test: Option<(Expr, Shape)>,
    null_aware: bool,
    gives_pairs: bool,
    lone_probes: Lone,
    lone_builds: Lone,
}

impl Spec {
    /// Adds what must be collected of the built side to `layout`. If `mirrored`, that is the side that was to probe.
    fn new(plan: &PhysicalPlan, mirrored: bool, layout: &mut Layout) -> Spec {
        let (join, probe, build) = (operator(plan), usize::from(mirrored), usize::from(!mirrored));
        let inputs = [probe, build].map(|side| &plan.inputs[side].columns[..]);
        let output = Shape::new(&plan.columns, inputs, layout);
        let mut shaped = |expr: &Expr| {
            (expr.as_bool() != Some(true)).then(|| (expr.clone(), Shape::new(expr.attributes(), inputs, layout)))
        };
        let residual = shaped(&join.residual);
        let test = if let JoinKind::Mark { test, .. } = &join.kind { shaped(test) } else { None };
        let key = |key: &JoinKey, side: usize| [&key.probe, &key.build][side].clone();
        let bound = |range: &JoinRange, side: usize| [&range.probe, &range.build][side].clone();
        let keys = join.keys.iter().map(|k| TableKey { column: layout.place(&key(k, build)), null_safe: k.null_safe });
        let keys = keys.collect();
        let ranges = join.ranges.iter().map(|range| TableRange {
            column: layout.place(&bound(range, build)),
            is_below: range.build_is_below != mirrored,
        });
        let [left, right] = match join.kind {
            JoinKind::Inner => [Lone::None; 2],
            JoinKind::Full => [Lone::Unmatched; 2],
            JoinKind::Left | JoinKind::Anti => [Lone::Unmatched, Lone::None],
            JoinKind::Semi => [Lone::Matched, Lone::None],
            JoinKind::Mark { .. } => [Lone::AllMarked, Lone::None],
        };
        let (lone_probes, lone_builds) =
            if (join.built == JoinSide::Right) != mirrored { (left, right) } else { (right, left) };
        Spec {
            keys,
            ranges: ranges.collect(),
            probe_bounds: join.ranges.iter().map(|range| bound(range, probe)).collect(),
            probe_layout: inputs[0].to_vec(),
            probe_keys: join.keys.iter().map(|k| key(k, probe)).collect(),
            output,
            residual,
            test,
            null_aware: join.null_aware,
            gives_pairs: join.kind.outputs_right(),
            lone_probes,
            lone_builds,
        }
    }

    /// Of the built side, by its keys.
    fn shuffle(&self, plan: &PhysicalPlan, memory: &Reservation) -> Shuffle {
        let count = if self.keys.is_empty() { 1 } else { Sizing::initial_count(&plan.options) };
        Shuffle::new(self.keys.iter().map(|key| key.column).collect(), count, memory)
    }

    /// Judged by the whole built side, even where that is partitioned.
    fn misses(&self, built_rows: usize, has_null_key: bool) -> Misses {
        match self.null_aware {
            true if has_null_key => Misses::Unknown,
            true if built_rows > 0 => Misses::UnknownForNull,
            _ => Misses::Unmatched,
        }
    }

    /// Whether a probing row's pairs may be made apart from one another: none decides if the row is given alone.
    fn pairs_are_independent(&self) -> bool {
        self.gives_pairs && (self.lone_probes == Lone::None || self.residual.is_none())
    }
}

/// The outcome for a probing row that finds no key.
#[derive(Clone, Copy, PartialEq)]
enum Misses {
    Unmatched,
    UnknownForNull,
    Unknown,
}

/// A table, and what all who probe it share.
struct Join {
    spec: Arc<Spec>,
    table: JoinTable,
    misses: Misses,
    /// One per built row, if the built side gives rows on its own.
    build_outcomes: Vec<AtomicU8>,
    aside: Option<Aside>,
}

impl Join {
    fn new(spec: Arc<Spec>, table: JoinTable, misses: Misses, aside: Option<Aside>) -> Arc<Join> {
        let tracked = if spec.lone_builds == Lone::None { 0 } else { table.rows.count };
        Arc::new(Join {
            aside,
            spec,
            table,
            misses,
            build_outcomes: (0..tracked).map(|_| AtomicU8::new(UNMATCHED)).collect(),
        })
    }

    /// One table for all drivers.
    fn shared(spec: Arc<Spec>, rows: Rows, misses: Misses, options: &PlanOptions) -> Result<Arc<Join>> {
        let table = JoinTable::new(rows, &spec, false)?;
        let aside = Aside::new(&spec, &table, options);
        Ok(Join::new(spec, table, misses, aside))
    }

    fn probed_by(self: Arc<Join>, probe: Flow, metrics: &Arc<Metrics>) -> Flow {
        let tracked = self.build_outcomes.len();
        let hot = self.aside.is_some().then(|| hot_rows(self.clone(), metrics));
        let lone = (tracked > 0).then(|| Flow::of_morsels(self.clone().lone_build_rows(), tracked, metrics));
        let flow = probe.through(Some(metrics), move || Prober::new(self.clone()));
        hot.into_iter().chain(lone).fold(flow, Flow::followed_by)
    }

    /// To be read once all probing is done.
    fn lone_build_rows(self: Arc<Join>) -> impl Iterator<Item = Morsel> {
        let count = self.build_outcomes.len();
        (0..count).step_by(BATCH_ROWS).map(move |start| {
            let join = self.clone();
            deferred(move || {
                let outcomes =
                    join.build_outcomes[start..count.min(start + BATCH_ROWS)].iter().map(|o| o.load(Relaxed));
                let (rows, marks) = join.spec.lone_builds.pick(&outcomes.collect::<Vec<_>>());
                let rows = rows.iter().map(|row| row + start as u32).collect();
                Ok(join.spec.output.batch(None, &join.table, Some(rows), marks))
            })
        })
    }
}

fn operator(plan: &PhysicalPlan) -> &PhysicalJoin {
    let Operator::Join(join) = &plan.operator else { unreachable!("only a join has a built side") };
    join
}

pub async fn open(plan: &PhysicalPlan, context: &Context) -> Result<Flow> {
    match &plan.replanner {
        Some(replanner) => region::open_region(plan, replanner, context).await,
        None => open_as_planned(plan, context).await,
    }
}

async fn open_as_planned(plan: &PhysicalPlan, context: &Context) -> Result<Flow> {
    let join = operator(plan);
    let mut layout = Layout::of(&plan.inputs[1]);
    let spec = Arc::new(Spec::new(plan, false, &mut layout));
    let build_types = layout.types();
    let built = context.spawn(build(plan.clone(), layout, spec.clone(), context.clone())).boxed().shared();

    // The probing side opens meanwhile, and its scans wait for the filters that they need.
    let mut probe_context = context.clone();
    for (number, key) in join.keys.iter().enumerate() {
        let filter = || built.clone().map_ok(move |built| built.filters[number].clone()).boxed().shared();
        probe_context.filters.extend(key.filter.map(|id| (id, filter())));
    }
    let (built, probe) = match select(built, probe_context.open(&plan.inputs[0])).await {
        Either::Left((built, probe)) => (built?, probe),
        Either::Right((flow, built)) => (built.await?, std::future::ready(flow).boxed()),
    };
    drop(probe_context);
    if built.rows == 0 && join.drops_unmatched_probes() && plan.options.replan {
        plan.metrics.decided("replanned without the probing side, since the built side is empty".into());
        return Ok(Flow::default());
    }
    let probe = probe.await?.unordered();
    match &built.form {
        Form::Shared(shared) => Ok(shared.clone().probed_by(probe, &plan.metrics)),
        Form::Large(rows, algorithm) => {
            let sides = partitioned::Sides {
                spec,
                built: rows,
                build_types,
                misses: built.misses,
                algorithm: *algorithm,
                probe,
            };
            partitioned::open(plan, sides, context).await
        }
    }
}
