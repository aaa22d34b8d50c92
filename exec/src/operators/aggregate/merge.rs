//! Merges the drivers' runs of states into the final groups.

use std::sync::Arc;
use std::time::Instant;

use veer_expr::{BATCH_ROWS, Batch, Column, Data, Result};
use veer_planner::physical::Metrics;

use super::Grouping;
use super::partial::{Partial, Run};
use crate::context::Context;
use crate::flow::{Flow, charge, deferred};
use crate::key_table::KeyTable;
use crate::memory::Reservation;
use crate::shuffle::bucket_order;

/// The states in a part, whose table should stay in cache.
const PART_STATES: usize = 1 << 14;
const MAX_HASH_PARTS: usize = 512;

/// Batches of the grouping's keys and results.
pub(super) async fn merged(
    grouping: Arc<Grouping>,
    partials: Vec<Partial>,
    metrics: &Arc<Metrics>,
    context: &Context,
) -> Result<Flow> {
    let (runs, memory): (Vec<Vec<Run>>, Vec<Reservation>) =
        partials.into_iter().map(Partial::into_runs).collect::<Result<_>>()?;
    let runs: Vec<Run> = runs.into_iter().flatten().collect();
    let states: usize = runs.iter().map(|run| run.groups).sum();
    let wanted = states.div_ceil(PART_STATES);
    let parts = if wanted <= 1 {
        vec![runs]
    } else if let Some(parts) = split_sorted(&runs) {
        parts
    } else {
        let (count, metrics) = (wanted.next_power_of_two().clamp(4, MAX_HASH_PARTS), metrics.clone());
        let split = move |run: Run| {
            let mut clock = Instant::now();
            let pieces = split_by_hash(run, count);
            charge(&metrics, &mut clock);
            Ok(pieces)
        };
        let mut parts = vec![Vec::new(); count];
        for pieces in context.map(runs, split).await? {
            parts.iter_mut().zip(pieces).for_each(|(part, piece)| part.push(piece));
        }
        parts
    };
    let memory = Arc::new(memory);
    let morsels = parts.into_iter().map(|part| {
        let (grouping, memory) = (grouping.clone(), memory.clone());
        deferred(move || merge(&grouping, &part, memory[0].another()))
    });
    Ok(Flow::of_morsels(morsels, states, metrics))
}

fn split_by_hash(mut run: Run, count: usize) -> Vec<Run> {
    let parts: Vec<usize> = run.hashes().iter().map(|&hash| hash as usize & (count - 1)).collect();
    let (order, bounds) = bucket_order(&parts, count);
    let arranged = run.gather(&order);
    bounds.windows(2).map(|ends| arranged.slice(ends[0]..ends[1])).collect()
}

/// Runs of one ascending integer key, as a table sorted by it gives, are cut at common values with nothing copied.
fn split_sorted(runs: &[Run]) -> Option<Vec<Vec<Run>>> {
    let keys = runs.iter().map(|run| match &run.keys[..] {
        [key] if key.valid.is_none() && matches!(key.data, Data::I32(_) | Data::I64(_)) => {
            key.as_i64().filter(|values| values.is_sorted())
        }
        _ => None,
    });
    let keys: Vec<_> = keys.collect::<Option<_>>()?;
    let mut cuts: Vec<i64> = keys.iter().flat_map(|values| values.iter().step_by(PART_STATES / 4)).copied().collect();
    cuts.sort_unstable();
    let cuts: Vec<i64> = cuts.into_iter().step_by(4).collect();
    let part = |number: usize| {
        let pieces = runs.iter().zip(&keys).filter_map(|(run, values)| {
            let [start, end] = [number, number + 1]
                .map(|cut| cuts.get(cut).map_or(values.len(), |cut| values.partition_point(|value| value < cut)));
            (start < end).then(|| run.slice(start..end))
        });
        pieces.collect()
    };
    Some((0..cuts.len()).map(part).collect())
}

fn merge(grouping: &Grouping, runs: &[Run], mut memory: Reservation) -> Result<Batch> {
    let states: usize = runs.iter().map(|run| run.groups).sum();
    let mut accumulators = grouping.accumulators();
    let mut absorb = |run: &Run, groups: &[u32], count: usize| -> Result<usize> {
        for (accumulator, states) in accumulators.iter_mut().zip(&run.states) {
            accumulator.grow(count);
            accumulator.merge(groups, states)?;
        }
        Ok(accumulators.iter().map(|accumulator| accumulator.bytes()).sum())
    };
    let (keys, count) = match runs {
        [only] => {
            absorb(only, &(0..only.groups as u32).collect::<Vec<_>>(), only.groups)?;
            (only.keys.clone(), only.groups)
        }
        _ if grouping.keys.is_empty() => {
            runs.iter().try_for_each(|run| absorb(run, &[0], 1).map(drop))?;
            (Vec::new(), 1)
        }
        _ => {
            let mut table = KeyTable::new(grouping.key_types.iter().copied(), states * 16);
            table.reserve(states.min(4 * PART_STATES));
            for run in runs {
                for start in (0..run.groups).step_by(BATCH_ROWS) {
                    let end = run.groups.min(start + BATCH_ROWS);
                    let piece = run.slice(start..end);
                    let groups = table.insert_hashed(&piece.keys, piece.hashes.as_deref());
                    memory.resize(absorb(&piece, &groups, table.len())? + table.bytes())?;
                }
            }
            let count = table.len();
            (table.into_keys(), count)
        }
    };
    let results = accumulators.into_iter().map(|accumulator| accumulator.finish());
    Ok(Batch::new(keys.into_iter().map(Ok).chain(results).map(|v| v.map(Column::from)).collect::<Result<_>>()?, count))
}
