//! The shuffled hash join and the sort-merge join: both sides are partitioned by key, and each task joins some of
//! one side's partition with some of the other's.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use parking_lot::Mutex;
use veer_expr::{Physical, Result, SortOrder};
use veer_planner::PhysicalPlan;

use super::output::Lone;
use super::probe::Prober;
use super::table::{JoinTable, TABLE_BYTES_PER_ROW};
use super::{Join, Misses, Spec};
use crate::context::Context;
use crate::flow::{Flow, Morsel, in_batches_holding, lazy};
use crate::memory::Reservation;
use crate::operators::sort::{SortColumn, sort_rows};
use crate::partition::{Partition, Shuffle, Sizing};
use crate::rows::{Layout, Rows};
use crate::spill::read_pieces;

/// What all tasks share.
pub(super) struct Method {
    pub spec: Arc<Spec>,
    pub build_types: Vec<Physical>,
    pub misses: Misses,
    pub sorts: bool,
    pub memory: Reservation,
}

/// Built rows, and the table that the first of their tasks makes of them.
struct Table {
    rows: Partition,
    join: Mutex<Option<Arc<Join>>>,
    unfinished_tasks: AtomicUsize,
}

pub(super) async fn open(
    plan: &PhysicalPlan,
    method: Method,
    built: &[Partition],
    probe: Flow,
    context: &Context,
) -> Result<Flow> {
    let mut layout = Layout::of(&plan.inputs[0]);
    let keys: Vec<usize> = method.spec.probe_keys.iter().map(|key| layout.place(key)).collect();
    let shuffle = Shuffle::new(keys.clone(), built.len(), &method.memory);
    let probes = layout.shuffle(layout.arrange(probe, &plan.inputs[0]), shuffle, context).await?;
    let rows = built.iter().chain(&probes).map(Partition::rows).sum::<usize>();
    let groups = tasks(plan, &method, built, &probes, context.threads);
    let shared = Arc::new((method, layout.types(), keys));
    let morsels = groups.into_iter().flat_map(|(rows, probes)| {
        let table = Arc::new(Table { rows, join: Mutex::new(None), unfinished_tasks: probes.len().into() });
        let shared = shared.clone();
        probes.into_iter().map(move |probe| {
            let (table, shared) = (table.clone(), shared.clone());
            lazy(move || shared.0.run(table, probe, &shared.1, &shared.2))
        })
    });
    Ok(Flow::of_morsels(morsels, rows, &plan.metrics))
}

/// Each table's rows, with the probing rows of each of its tasks. Those that may take longest come first.
fn tasks(
    plan: &PhysicalPlan,
    method: &Method,
    built: &[Partition],
    probes: &[Partition],
    threads: usize,
) -> Vec<(Partition, Vec<Partition>)> {
    let sizing = Sizing::new(plan, threads, &method.memory);
    let [build_sizes, probe_sizes] = [built, probes].map(|side| side.iter().map(Partition::bytes).collect::<Vec<_>>());
    let (mut build_cuts, mut probe_cuts) = (sizing.skew(&build_sizes), sizing.skew(&probe_sizes));
    let limit = method.memory.partition_limit();
    for (number, partition) in built.iter().enumerate() {
        let table_bytes = build_sizes[number] + partition.rows() * TABLE_BYTES_PER_ROW;
        let to_fit = (table_bytes > limit).then(|| build_sizes[number] / table_bytes.div_ceil(limit));
        // Whether a probing row has no match is known only against the whole table. Built rows note their own matches.
        build_cuts[number] = build_cuts[number].or(to_fit).filter(|_| method.spec.lone_probes == Lone::None);
        probe_cuts[number] = probe_cuts[number].or((method.sorts && probe_sizes[number] > limit).then_some(limit));
    }
    let apart: Vec<bool> = build_cuts.iter().zip(&probe_cuts).map(|(a, b)| a.or(*b).is_some()).collect();
    let sizes: Vec<usize> = build_sizes.iter().zip(&probe_sizes).map(|(a, b)| a + b).collect();
    let mut groups = sizing.coalesce(&sizes, &apart);
    groups.sort_by_key(|range| !apart[range.start]);
    let mut tasks = Vec::new();
    for range in groups {
        let number = range.start;
        let [tables, parts] = [(built, &build_cuts), (probes, &probe_cuts)].map(|(side, cuts)| {
            let whole = Partition::merged(&side[range.clone()]);
            cuts[number].map_or_else(|| vec![whole.clone()], |target| whole.clone().split(target))
        });
        if tables.len() * parts.len() > 1 {
            plan.metrics.decided(format!("split skewed partition {number} into {}", tables.len() * parts.len()));
        }
        tasks.extend(tables.into_iter().map(|table| (table, parts.clone())));
    }
    tasks
}

fn sort(rows: &mut Rows, keys: impl Iterator<Item = usize>) {
    let keys: Vec<_> = keys.map(|key| SortColumn { values: rows.vector(key), order: SortOrder::default() }).collect();
    let mut order: Vec<u32> = (0..rows.count as u32).collect();
    sort_rows(&keys, &mut order);
    rows.reorder(&order);
}

impl Method {
    fn join(&self, table: &Table) -> Result<Arc<Join>> {
        let mut known = table.join.lock();
        if let Some(join) = &*known {
            return Ok(join.clone());
        }
        let mut rows = Rows::load(&table.rows, &self.build_types, self.memory.another())?;
        if self.sorts {
            sort(&mut rows, self.spec.keys.iter().map(|key| key.column));
        }
        let table = JoinTable::new(rows, &self.spec, self.sorts)?;
        Ok(known.insert(Join::new(self.spec.clone(), table, self.misses, None)).clone())
    }

    fn run(
        &self,
        table: Arc<Table>,
        probe: Partition,
        probe_types: &[Physical],
        probe_keys: &[usize],
    ) -> Result<Morsel> {
        let join = self.join(&table)?;
        let batches = if self.sorts {
            let mut rows = Rows::load(&probe, probe_types, self.memory.another())?;
            sort(&mut rows, probe_keys.iter().copied());
            in_batches_holding(rows.all(), rows.memory)
        } else {
            read_pieces(probe.0)
        };
        let results = Prober::new(join.clone()).results(batches);
        let lone = lazy(move || {
            let is_last = table.unfinished_tasks.fetch_sub(1, AcqRel) == 1;
            Ok(Box::new(is_last.then(|| join.lone_build_rows().flatten()).into_iter().flatten()))
        });
        Ok(Box::new(results.chain(lone)))
    }
}
