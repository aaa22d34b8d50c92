//! Joins of every kind, with either side built.
//!
//! All algorithms share one shape. An index maps a key to a slot that lists the built rows with that key, and a
//! prober turns slots into results. A broadcast join streams the other side past one shared table; the shuffled
//! and sort-merge joins make a table per partition; a nested loop has a single slot.

mod index;
mod output;
mod partitioned;
mod probe;
mod sorted;
mod table;

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Instant;

use bytesize::ByteSize;
use futures::future::{Either, select};
use futures::{FutureExt, TryFutureExt};
use veer_expr::{Attribute, BATCH_ROWS, Expr, KeyFilter, Result};
use veer_planner::PhysicalPlan;
use veer_planner::physical::{JoinSide, Operator, PhysicalJoin};
use veer_planner::plan::{JoinAlgorithm, JoinKind};

use self::output::{Lone, Shape, UNMATCHED};
use self::probe::Prober;
use self::table::{JoinTable, TableKey};
use crate::context::Context;
use crate::flow::{Flow, Morsel, charge, deferred};
use crate::rows::{Job, Layout, Rows};

/// A Bloom filter of more keys misses the cache as often as the table does.
const MAX_BLOOM_KEYS: usize = 1 << 22;

/// What a join does, whatever its algorithm and its data.
struct Spec {
    keys: Vec<TableKey>,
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
}

impl Spec {
    /// Adds what must be collected of the built side to `layout`.
    fn new(plan: &PhysicalPlan, join: &PhysicalJoin, layout: &mut Layout) -> Spec {
        let output = Shape::new(&plan.columns, plan, layout);
        let mut shaped = |expr: &Expr| {
            (expr.as_bool() != Some(true)).then(|| (expr.clone(), Shape::new(expr.attributes(), plan, layout)))
        };
        let residual = shaped(&join.residual);
        let test = if let JoinKind::Mark { test, .. } = &join.kind { shaped(test) } else { None };
        let keys = join.keys.iter().map(|key| TableKey { column: layout.place(&key.build), null_safe: key.null_safe });
        let [left, right] = match join.kind {
            JoinKind::Inner => [Lone::None; 2],
            JoinKind::Full => [Lone::Unmatched; 2],
            JoinKind::Left | JoinKind::Anti => [Lone::Unmatched, Lone::None],
            JoinKind::Semi => [Lone::Matched, Lone::None],
            JoinKind::Mark { .. } => [Lone::AllMarked, Lone::None],
        };
        let (lone_probes, lone_builds) = if join.built == JoinSide::Right { (left, right) } else { (right, left) };
        Spec {
            keys: keys.collect(),
            probe_layout: plan.inputs[0].columns.clone(),
            probe_keys: join.keys.iter().map(|key| key.probe.clone()).collect(),
            output,
            residual,
            test,
            null_aware: join.null_aware,
            gives_pairs: join.kind.outputs_right(),
            lone_probes,
            lone_builds,
        }
    }

    /// Judged by the whole built side, even where that is partitioned.
    fn misses(&self, built: &Rows) -> Misses {
        match &self.keys[..] {
            [key] if self.null_aware && built.columns[key.column].valid.is_some() => Misses::Unknown,
            [_] if self.null_aware && built.count > 0 => Misses::UnknownForNull,
            _ => Misses::Unmatched,
        }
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
}

impl Join {
    fn new(spec: Arc<Spec>, table: JoinTable, misses: Misses) -> Arc<Join> {
        let tracked = if spec.lone_builds == Lone::None { 0 } else { table.rows.count };
        Arc::new(Join { spec, table, misses, build_outcomes: (0..tracked).map(|_| AtomicU8::new(UNMATCHED)).collect() })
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

/// The built side, once it has been collected and measured.
#[derive(Clone)]
enum Built {
    Shared(Arc<Join>),
    ToPartition(Arc<Rows>, JoinAlgorithm),
}

impl Built {
    fn rows(&self) -> &Rows {
        match self {
            Built::Shared(join) => &join.table.rows,
            Built::ToPartition(rows, _) => rows,
        }
    }

    /// The runtime filter for a key column, if one is likely to pay.
    fn filter(&self, column: usize) -> Option<Arc<KeyFilter>> {
        if let Built::Shared(join) = self
            && let Some(bitmap) = join.table.bitmap()
        {
            return Some(Arc::new(bitmap.clone().into()));
        }
        (self.rows().count <= MAX_BLOOM_KEYS).then(|| Arc::new(KeyFilter::new(&self.rows().columns[column])))
    }
}

pub async fn open(plan: &PhysicalPlan, join: &PhysicalJoin, context: &Context) -> Result<Flow> {
    let mut layout = Layout::default();
    let spec = Arc::new(Spec::new(plan, join, &mut layout));
    let built = context.spawn(build(plan.clone(), layout, spec.clone(), context.clone())).boxed().shared();

    // The probing side opens meanwhile, and its scans wait for the filters that they need.
    let mut probe_context = context.clone();
    for (key, &TableKey { column, .. }) in join.keys.iter().zip(&spec.keys) {
        let filter = || built.clone().map_ok(move |built| built.filter(column)).boxed().shared();
        probe_context.filters.extend(key.filter.map(|id| (id, filter())));
    }
    let (built, probe) = match select(built, probe_context.open(&plan.inputs[0])).await {
        Either::Left((built, probe)) => (built?, probe),
        Either::Right((flow, built)) => (built.await?, std::future::ready(flow).boxed()),
    };
    if built.rows().count == 0 && join.drops_unmatched_probes() {
        return Ok(Flow::default());
    }
    let probe = probe.await?.unordered();
    match built {
        Built::Shared(shared) => {
            let tracked = shared.build_outcomes.len();
            let lone =
                (tracked > 0).then(|| Flow::of_morsels(shared.clone().lone_build_rows(), tracked, &plan.metrics));
            let flow = probe.through(Some(&plan.metrics), move || Prober::new(shared.clone()));
            Ok(lone.into_iter().fold(flow, Flow::followed_by))
        }
        Built::ToPartition(built, algorithm) => {
            let sorts = algorithm == JoinAlgorithm::SortMerge;
            partitioned::open(plan, partitioned::Sides { spec, built, probe, sorts }, &join.options, context).await
        }
    }
}

async fn build(plan: PhysicalPlan, layout: Layout, spec: Arc<Spec>, context: Context) -> Result<Built> {
    let rows = layout.collect(layout.open(&plan.inputs[1], &context).await?, &context, job(&plan)).await?;
    let algorithm = measured_algorithm(&plan, &rows);
    if matches!(algorithm, JoinAlgorithm::ShuffledHash | JoinAlgorithm::SortMerge) {
        return Ok(Built::ToPartition(Arc::new(rows), algorithm));
    }
    let (mut clock, misses) = (Instant::now(), spec.misses(&rows));
    let table = JoinTable::new(rows, &spec.keys, false)?;
    charge(&plan.metrics, &mut clock);
    Ok(Built::Shared(Join::new(spec, table, misses)))
}

fn job(plan: &PhysicalPlan) -> Job<'_> {
    Job { purpose: "a join", metrics: &plan.metrics }
}

fn measured_algorithm(plan: &PhysicalPlan, built: &Rows) -> JoinAlgorithm {
    let Operator::Join(join) = &plan.operator else { unreachable!("only a join has a built side") };
    if join.hinted || join.keys.is_empty() || !join.options.adaptive {
        return join.algorithm;
    }
    let measured = built.bytes();
    let algorithm = join.options.algorithm_for(measured as f64);
    if algorithm != join.algorithm {
        let [from, to] = [join.algorithm, algorithm].map(JoinAlgorithm::operator_name);
        let [estimated, measured] =
            [join.estimated_build_bytes as u64, measured as u64].map(|b| ByteSize(b).display().si());
        plan.metrics.decided(format!("switched {from} to {to} (estimated {estimated:.0}, measured {measured:.0})"));
    }
    algorithm
}
