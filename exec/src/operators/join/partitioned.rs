//! The shuffled hash join and the sort-merge join: both sides are partitioned by key, and each task joins some of
//! one side's partition with some of the other's.
//!
//! By then both sides have been measured, so they may change places: for the whole join, or for one partition.

use std::sync::Arc;

use veer_expr::{Physical, Result};
use veer_planner::RunningPlan;
use veer_planner::plan::JoinAlgorithm;

use super::broadcast;
use super::build::{Large, report_switch};
use super::output::Unpaired;
use super::spec::{JoinSpec, Misses, Roles, operator};
use super::state::JoinState;
use super::table::{IndexKind, TABLE_BYTES_PER_ROW};
use super::task::Method;
use crate::pipeline::{Flow, Morsel};
use crate::rows::{CHUNK_ROWS, Layout, Partition, Shuffle, Sizing, batch_bytes, ranges, read_pieces};
use crate::runtime::{Need, Workers};

/// The size of a morsel of rows that were shuffled for nothing.
const STREAMED_BYTES: usize = 1 << 20;

pub(super) struct Sides<'a> {
    pub spec: Arc<JoinSpec>,
    pub built: &'a Large,
    pub build_types: Vec<Physical>,
    pub misses: Misses,
    pub algorithm: JoinAlgorithm,
    pub probe: Flow,
}

pub(super) async fn open(plan: &RunningPlan, sides: Sides<'_>, workers: &Workers) -> Result<Flow> {
    let Sides { spec, built, build_types, misses, algorithm, probe } = sides;
    let (join, mut memory) = (operator(plan), workers.reservation("a join", plan));
    let mut layout = Layout::of(&plan.inputs[0]);
    let swapped = Arc::new(JoinSpec::new(plan, Roles::Swapped, &mut layout));
    let shuffle = swapped.shuffle(plan, &memory);
    let probes = layout.shuffle(layout.arrange(probe, &plan.inputs[0]), shuffle, workers).await?;

    let (all, may_swap) =
        (Partition::merged(&probes), plan.options.adaptive && !join.hinted && !join.null_aware && spec.first.is_none());
    if may_swap
        && !join.keys.is_empty()
        && all.bytes() < built.bytes()
        && plan.options.algorithm_for(all.bytes() as f64) == JoinAlgorithm::BroadcastHash
        && memory.ask(all.bytes() + all.rows() * TABLE_BYTES_PER_ROW, Need::Working)
    {
        report_switch(plan, [algorithm, JoinAlgorithm::BroadcastHash], plan.inputs[0].estimated_bytes(), all.bytes());
        plan.metrics.decided("swapped the built and the probing side".into());
        let shared = JoinState::shared(swapped, all.load(&layout.types(), memory)?, misses, &plan.options)?;
        return Ok(broadcast::probe(shared, built.flow(), &plan.metrics));
    }

    let built = built.partitions(spec.shuffle(plan, &memory), workers).await?;
    let rows = built.iter().chain(&probes).map(Partition::rows).sum::<usize>();
    let (specs, types) = ([spec, swapped], [build_types, layout.types()]);
    let methods = [0, 1].map(|side| {
        Arc::new(Method {
            spec: specs[side].clone(),
            build_types: types[side].clone(),
            probe_types: types[1 - side].clone(),
            probe_keys: specs[1 - side].keys.iter().map(|key| key.column).collect(),
            misses,
            index: if algorithm == JoinAlgorithm::SortMerge { IndexKind::Sorted } else { IndexKind::Hashed },
            memory: memory.another(),
        })
    });
    Ok(Flow::of_morsels(tasks(plan, &methods, [&built, &probes], may_swap, workers.threads), rows, &plan.metrics))
}

/// `methods[side]` builds `sides[side]`. The tasks that may take longest come first.
fn tasks(
    plan: &RunningPlan,
    methods: &[Arc<Method>; 2],
    sides: [&[Partition]; 2],
    may_swap: bool,
    threads: usize,
) -> Vec<Morsel> {
    let Method { spec, index, memory, .. } = &*methods[0];
    let sorts = *index == IndexKind::Sorted;
    let (sizing, limit) = (Sizing::new(plan, threads, memory), memory.partition_limit());
    let sizes = sides.map(|side| side.iter().map(Partition::bytes).collect::<Vec<_>>());
    let skewed = [0, 1].map(|side| sizing.skew(&sizes[side]));
    let table_bytes = |partition: &Partition| partition.bytes() + partition.rows() * TABLE_BYTES_PER_ROW;
    // Whether a probing row has no match is known only against the whole table. Built rows note their own matches.
    let divisible = |side: usize| methods[side].spec.unpaired_probes == Unpaired::None && spec.first.is_none();
    let needs_cuts = |number: usize| {
        let too_large = |side: usize| table_bytes(&sides[side][number]) > limit;
        skewed[0][number].or(skewed[1][number]).is_some() || too_large(0) || sorts && too_large(1)
    };
    let apart: Vec<bool> = (0..sides[0].len()).map(needs_cuts).collect();
    let mut groups = sizing.coalesce(&sizes[0].iter().zip(&sizes[1]).map(|(a, b)| a + b).collect::<Vec<_>>(), &apart);
    groups.sort_by_key(|range| !apart[range.start]);

    let mut morsels = Vec::new();
    for range in groups {
        let (number, whole) = (range.start, sides.map(|side| Partition::merged(&side[range.clone()])));
        let bytes = whole.each_ref().map(table_bytes);
        if let Some((count, _)) = spec.first.as_ref().filter(|_| bytes[0] > limit) {
            // The matches of each part of the probing rows must fit too.
            let kept = (whole[1].rows().saturating_mul(*count)).saturating_mul(bytes[0] / whole[0].rows());
            let parts =
                whole[1].clone().split(whole[1].bytes() / kept.min(bytes[0]).max(bytes[1]).div_ceil(limit).max(1));
            let chunks = whole[0].clone().split(whole[0].bytes() / bytes[0].div_ceil(limit));
            morsels.extend(parts.into_iter().map(|part| methods[0].task_in_passes(chunks.clone(), part)));
            continue;
        }
        let must_swap = bytes[0] > limit && !divisible(0) && (divisible(1) || bytes[1] < bytes[0]) && !spec.null_aware;
        let built = usize::from(must_swap || may_swap && bytes[1] * 2 < bytes[0]);
        let to_fit = |side: usize| (bytes[side] > limit).then(|| whole[side].bytes() / bytes[side].div_ceil(limit));
        let cut = |side: usize, size: Option<usize>| {
            size.map_or_else(|| vec![whole[side].clone()], |size| whole[side].clone().split(size))
        };
        let tables = cut(built, skewed[built][number].or(to_fit(built)).filter(|_| divisible(built)));
        let parts = cut(1 - built, skewed[1 - built][number].or(to_fit(1 - built).filter(|_| sorts)));
        if tables.len() * parts.len() > 1 {
            plan.metrics.decided(format!("split skewed partition {number} into {}", tables.len() * parts.len()));
        }
        morsels.extend(tables.into_iter().flat_map(|table| methods[built].tasks(table, parts.clone())));
    }
    morsels
}

impl Large {
    fn bytes(&self) -> usize {
        match self {
            Large::Whole(rows) => batch_bytes(&rows.all()),
            Large::Divided(partitions) => partitions.iter().map(Partition::bytes).sum(),
        }
    }

    fn flow(&self) -> Flow {
        match self {
            Large::Whole(rows) => Flow::of_batch(rows.all(), &Arc::default()).holding(rows.clone()),
            Large::Divided(partitions) => {
                let parts = partitions.iter().flat_map(|partition| partition.clone().split(STREAMED_BYTES));
                let rows = partitions.iter().map(Partition::rows).sum();
                Flow::of_morsels(parts.map(|part| read_pieces(part.0)), rows, &Arc::default())
            }
        }
    }

    async fn partitions(&self, shuffle: Shuffle, workers: &Workers) -> Result<Vec<Partition>> {
        match self {
            Large::Whole(rows) => {
                let (all, divider) = (rows.all(), shuffle.clone());
                let divide = move |range| divider.divide(all.slice(range), None);
                Ok(shuffle.partitions(workers.map(ranges(rows.count, CHUNK_ROWS).collect(), divide).await?))
            }
            Large::Divided(partitions) => Ok(partitions.clone()),
        }
    }
}
