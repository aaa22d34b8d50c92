//! The hash join, for every kind of join and with either side built. Without keys it is a nested loop.

mod index;
mod probe;
mod table;

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Instant;

use futures::future::{Either, select};
use futures::{FutureExt, TryFutureExt};
use veer_expr::{Attribute, BATCH_ROWS, Batch, Buffer, Column, Expr, Physical, Result, Value, Vector, true_positions};
use veer_planner::PhysicalPlan;
use veer_planner::physical::{JoinSide, PhysicalJoin};
use veer_planner::plan::JoinKind;

use self::probe::Prober;
use self::table::{JoinTable, TableKey};
use crate::context::Context;
use crate::flow::{Flow, charge, deferred};
use crate::rows::{Job, Layout};

/// What is known of a row's matches, in an order in which the greater outcome prevails.
const UNMATCHED: u8 = 0;
const UNKNOWN: u8 = 1;
const MATCHED: u8 = 2;

/// The rows that a side gives on its own, apart from matched pairs.
#[derive(Clone, Copy, PartialEq)]
enum Lone {
    None,
    Unmatched,
    Matched,
    AllMarked,
}

impl Lone {
    /// The rows to give, by their outcomes, and their marks if those are wanted.
    fn pick(self, outcomes: &[u8]) -> (Vec<u32>, Option<Vector>) {
        let having = |wanted: u8| outcomes.iter().map(|&outcome| outcome == wanted).collect::<Vec<_>>();
        match self {
            Lone::None => (Vec::new(), None),
            Lone::Unmatched => (true_positions(&having(UNMATCHED)), None),
            Lone::Matched => (true_positions(&having(MATCHED)), None),
            Lone::AllMarked => {
                let valid = outcomes.contains(&UNKNOWN).then(|| outcomes.iter().map(|&o| o != UNKNOWN).collect());
                ((0..outcomes.len() as u32).collect(), Some(Vector::new(having(MATCHED), valid)))
            }
        }
    }
}

/// Where a column of the join comes from.
#[derive(Clone, Copy)]
enum Origin {
    Probe(usize, Physical),
    Build(usize),
    Mark,
}

/// Some columns of the join, to be put together from rows of its sides.
struct Shape {
    origins: Vec<Origin>,
    from_probe: Vec<usize>,
}

impl Shape {
    fn new(columns: &[Attribute], plan: &PhysicalPlan, layout: &mut Layout) -> Shape {
        let mut from_probe = Vec::new();
        let origin = |column: &Attribute| match plan.inputs[0].columns.iter().position(|known| known == column) {
            Some(position) => {
                from_probe.push(position);
                Origin::Probe(from_probe.len() - 1, column.ty().physical())
            }
            None if plan.inputs[1].columns.contains(column) => Origin::Build(layout.place(&column.into())),
            None => Origin::Mark,
        };
        Shape { origins: columns.iter().map(origin).collect(), from_probe }
    }

    /// `probe` holds the columns of `from_probe`. A side that is absent is all NULL.
    fn batch(
        &self,
        probe: Option<Batch>,
        table: &JoinTable,
        build: Option<Buffer<u32>>,
        mark: Option<Vector>,
    ) -> Batch {
        let rows = probe.as_ref().map(|probe| probe.rows).or(build.as_ref().map(|rows| rows.len())).unwrap_or(0);
        let column = |origin: &Origin| match (*origin, &probe, &build) {
            (Origin::Probe(position, _), Some(probe), _) => probe.columns[position].clone(),
            (Origin::Probe(_, physical), None, _) => Column::constant(&Value::Null, physical, rows),
            (Origin::Build(position), _, Some(build)) => table.rows.picked(position, build),
            (Origin::Build(position), _, None) => {
                Column::constant(&Value::Null, table.rows.columns[position].physical(), rows)
            }
            (Origin::Mark, ..) => mark.clone().expect("a mark join gives marks").into(),
        };
        Batch::new(self.origins.iter().map(column).collect(), rows)
    }
}

/// What all drivers of a join share.
struct Join {
    table: Arc<JoinTable>,
    probe_layout: Vec<Attribute>,
    probe_keys: Vec<Expr>,
    output: Shape,
    /// The condition beyond the keys, and a mark join's test, each with the columns that it reads.
    residual: Option<(Expr, Shape)>,
    test: Option<(Expr, Shape)>,
    null_aware: bool,
    gives_pairs: bool,
    lone_probes: Lone,
    lone_builds: Lone,
    /// One per built row, unless `lone_builds` is `None`.
    build_outcomes: Vec<AtomicU8>,
}

pub async fn open(plan: &PhysicalPlan, join: &PhysicalJoin, context: &Context) -> Result<Flow> {
    let mut layout = Layout::default();
    let output = Shape::new(&plan.columns, plan, &mut layout);
    let mut shaped = |expr: &Expr| {
        (expr.as_bool() != Some(true)).then(|| (expr.clone(), Shape::new(expr.attributes(), plan, &mut layout)))
    };
    let residual = shaped(&join.residual);
    let test = if let JoinKind::Mark { test, .. } = &join.kind { shaped(test) } else { None };
    let keys = join.keys.iter().map(|key| TableKey { column: layout.place(&key.build), null_safe: key.null_safe });
    let keys = keys.collect();
    let table = context.spawn(build(plan.clone(), layout, keys, context.clone())).boxed().shared();

    // The probing side opens meanwhile, and its scans wait for the filters that they need.
    let mut probe_context = context.clone();
    for (number, key) in join.keys.iter().enumerate() {
        let filter = || table.clone().map_ok(move |table| table.filter(number)).boxed().shared();
        probe_context.filters.extend(key.filter.map(|id| (id, filter())));
    }
    let (table, probe) = match select(table, probe_context.open(&plan.inputs[0])).await {
        Either::Left((table, probe)) => (table?, probe),
        Either::Right((flow, table)) => (table.await?, std::future::ready(flow).boxed()),
    };
    if table.rows.count == 0 && join.drops_unmatched_probes() {
        return Ok(Flow::default());
    }

    let [left, right] = match join.kind {
        JoinKind::Inner => [Lone::None; 2],
        JoinKind::Full => [Lone::Unmatched; 2],
        JoinKind::Left | JoinKind::Anti => [Lone::Unmatched, Lone::None],
        JoinKind::Semi => [Lone::Matched, Lone::None],
        JoinKind::Mark { .. } => [Lone::AllMarked, Lone::None],
    };
    let (lone_probes, lone_builds) = if join.built == JoinSide::Right { (left, right) } else { (right, left) };
    let tracked = if lone_builds == Lone::None { 0 } else { table.rows.count };
    let shared = Arc::new(Join {
        table,
        probe_layout: plan.inputs[0].columns.clone(),
        probe_keys: join.keys.iter().map(|key| key.probe.clone()).collect(),
        output,
        residual,
        test,
        null_aware: join.null_aware,
        gives_pairs: join.kind.outputs_right(),
        lone_probes,
        lone_builds,
        build_outcomes: (0..tracked).map(|_| AtomicU8::new(UNMATCHED)).collect(),
    });
    let lone_builds = (tracked > 0).then(|| lone_build_rows(&shared, plan));
    let flow = probe.await?.unordered().through(Some(&plan.metrics), move || Prober::new(shared.clone()));
    Ok(lone_builds.into_iter().fold(flow, Flow::followed_by))
}

async fn build(plan: PhysicalPlan, layout: Layout, keys: Vec<TableKey>, context: Context) -> Result<Arc<JoinTable>> {
    let job = Job { purpose: "a join", metrics: &plan.metrics };
    let rows = layout.collect(layout.open(&plan.inputs[1], &context).await?, &context, job).await?;
    let mut clock = Instant::now();
    let table = JoinTable::new(rows, keys)?;
    charge(&plan.metrics, &mut clock);
    Ok(Arc::new(table))
}

fn lone_build_rows(join: &Arc<Join>, plan: &PhysicalPlan) -> Flow {
    let count = join.build_outcomes.len();
    let morsels = (0..count).step_by(BATCH_ROWS).map(|start| {
        let join = join.clone();
        deferred(move || {
            let outcomes = &join.build_outcomes[start..count.min(start + BATCH_ROWS)];
            let (rows, marks) = join.lone_builds.pick(&outcomes.iter().map(|o| o.load(Relaxed)).collect::<Vec<_>>());
            let rows = rows.iter().map(|row| row + start as u32).collect();
            Ok(join.output.batch(None, &join.table, Some(rows), marks))
        })
    });
    Flow::of_morsels(morsels, count, &plan.metrics)
}
