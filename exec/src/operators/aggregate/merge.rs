//! Merges the drivers' runs of states into the final groups.

use std::sync::Arc;
use std::time::Instant;

use veer_expr::{BATCH_ROWS, Batch, Column, Result, Vector, parallel};
use veer_planner::RunningPlan;

use super::grouping::{Grouping, Run};
use super::partial::Partial;
use crate::operators::context::Context;
use crate::pipeline::{Flow, Morsel, deferred, in_batches};
use crate::rows::{Divided, KeyTable, Sizing, read_pieces};
use crate::runtime::charge;

/// This many states are merged by one worker, within its cache.
const PART_STATES: usize = 1 << 14;
/// Calls whose states take more than this together are finished in parallel.
const PARALLEL_BYTES: usize = 1 << 20;

/// Some states, with all of those of their groups.
struct Part {
    batches: Morsel,
    states: usize,
}

impl Part {
    fn of(runs: Vec<Batch>) -> Part {
        Part { states: runs.iter().map(|run| run.rows).sum(), batches: Box::new(runs.into_iter().flat_map(in_batches)) }
    }
}

/// Batches of the grouping's keys and results.
pub(super) async fn merged(
    grouping: Arc<Grouping>,
    partials: Vec<Partial>,
    plan: &RunningPlan,
    context: &Context,
) -> Result<Flow> {
    let (divided, runs): (Vec<Divided>, Vec<Vec<Run>>) = partials.into_iter().map(|p| (p.divided, p.runs)).unzip();
    let mut runs: Vec<Run> = runs.into_iter().flatten().collect();
    let few = runs.iter().map(|run| run.groups.rows).sum::<usize>() <= PART_STATES;
    // A count of partitions that the user has set is followed, however few the groups.
    let shuffles = !divided.iter().all(Vec::is_empty) || plan.options.shuffle_partitions.is_some();
    let unshuffled = match grouping.keys.is_empty() || few && !shuffles {
        true => Some(vec![Part::of(runs.iter().map(|run| run.groups.clone()).collect())]),
        false => (!shuffles).then(|| split_sorted(&grouping, &runs)).flatten(),
    };
    let parts = match unshuffled {
        Some(parts) => parts,
        None => shuffled(&grouping, divided, std::mem::take(&mut runs), plan, context).await?,
    };
    let states = parts.iter().map(|part| part.states).sum();
    let morsels = parts.into_iter().map(|part| {
        let grouping = grouping.clone();
        deferred(move || merge(&grouping, part))
    });
    Ok(Flow::of_morsels(morsels, states, &plan.metrics).holding(runs))
}

async fn shuffled(
    grouping: &Arc<Grouping>,
    mut divided: Vec<Divided>,
    runs: Vec<Run>,
    plan: &RunningPlan,
    context: &Context,
) -> Result<Vec<Part>> {
    let (shared, metrics) = (grouping.clone(), plan.metrics.clone());
    let divide = move |run: Run| {
        let mut clock = Instant::now();
        let pieces = shared.divide(run);
        charge(&metrics, &mut clock);
        pieces
    };
    divided.extend(context.map(runs, divide).await?);
    let sizing = Sizing::new(plan, context.threads, &grouping.shuffle.store.reservation());
    let tasks = sizing.tasks(&grouping.shuffle.partitions(divided));
    Ok(tasks.into_iter().map(|task| Part { states: task.rows(), batches: read_pieces(task.0) }).collect())
}

/// Runs of one ascending integer key, as a table sorted by it gives, are cut at common values with nothing copied.
fn split_sorted(grouping: &Grouping, runs: &[Run]) -> Option<Vec<Part>> {
    let keys = runs.iter().map(|run| {
        let key = run.groups.columns[0].vector();
        key.as_i64().filter(|values| grouping.keys.len() == 1 && key.valid.is_none() && values.is_sorted())
    });
    let keys: Vec<_> = keys.collect::<Option<_>>()?;
    let mut cuts: Vec<i64> = keys.iter().flat_map(|values| values.iter().step_by(PART_STATES / 4)).copied().collect();
    cuts.sort_unstable();
    let cuts: Vec<i64> = cuts.into_iter().step_by(4).collect();
    let part = |number: usize| {
        let pieces = runs.iter().zip(&keys).filter_map(|(run, values)| {
            let [start, end] = [number, number + 1]
                .map(|cut| cuts.get(cut).map_or(values.len(), |cut| values.partition_point(|value| value < cut)));
            (start < end).then(|| run.groups.slice(start..end))
        });
        Part::of(pieces.collect())
    };
    Some((0..cuts.len()).map(part).collect())
}

fn merge(grouping: &Grouping, Part { batches, states }: Part) -> Result<Batch> {
    let (mut accumulators, mut memory) = (grouping.accumulators(), grouping.shuffle.store.reservation());
    let mut table = (!grouping.keys.is_empty()).then(|| KeyTable::new(grouping.key_types.iter().copied(), states * 16));
    if let Some(table) = &mut table
        && states > BATCH_ROWS
    {
        table.reserve(states.min(16 * PART_STATES));
    }
    for batch in batches {
        veer_expr::interrupt::point();
        let batch = batch?;
        let columns: Vec<Vector> = batch.columns.iter().map(Column::flatten).collect();
        let (keys, mut rest) = columns.split_at(grouping.keys.len());
        let groups = match &mut table {
            Some(table) => table.insert_hashed(keys, grouping.hashes(&batch).as_deref()),
            None => vec![0; batch.rows],
        };
        for (accumulator, function) in accumulators.iter_mut().zip(&grouping.functions) {
            accumulator.grow(table.as_ref().map_or(1, KeyTable::len));
            accumulator.merge(&groups, rest.split_off(..function.state.len()).expect("each call has its state"))?;
        }
        let states: usize = accumulators.iter().map(|accumulator| accumulator.bytes()).sum();
        memory.claim(states + table.as_ref().map_or(0, KeyTable::bytes))?;
    }
    let count = table.as_ref().map_or(1, KeyTable::len);
    let keys = table.map(KeyTable::into_keys).unwrap_or_default().into_iter().map(Ok);
    // Without keys, this is all that the workers have to do.
    let is_large = grouping.keys.is_empty() && memory.bytes() > PARALLEL_BYTES;
    let columns = keys.chain(parallel::map_if(is_large, accumulators, |accumulator| accumulator.finish()));
    Ok(Batch::new(columns.map(|vector| vector.map(Column::from)).collect::<Result<_>>()?, count))
}
