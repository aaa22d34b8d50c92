//! Grouping and aggregation.
//!
//! Each driver aggregates into a table of its own, small enough to stay in cache, and flushes it when it fills.
//! The flushed states are split by key into parts, and each part is merged as its rows are read.

mod grouper;
mod grouping;
mod inputs;
mod merge;
mod ordered;
mod partial;
mod whole_groups;

use std::sync::Arc;

use futures::future::try_join_all;
use veer_expr::aggregate::{AggregateFunction, buffered};
use veer_expr::{Attribute, Batch, Column, Physical, Result, Value};
use veer_planner::RunningPlan;
use veer_planner::plan::{AggregateCall, GroupingSets, Output};

use self::grouping::Grouping;
use self::inputs::Inputs;
use self::partial::{Flush, Partial};
use super::context::Context;
use crate::pipeline::{Flow, Sink, positions};
use crate::rows::{Shuffle, Sizing};

pub async fn open(
    plan: &RunningPlan,
    keys: &[Output],
    grouping_sets: Option<&GroupingSets>,
    calls: &[(Attribute, AggregateCall)],
    context: &Context,
) -> Result<Flow> {
    let input = &plan.inputs[0];
    let number = grouping_sets.map(|grouping| &grouping.number);
    let all_columns = keys.iter().map(|(column, _)| column).chain(calls.iter().map(|(column, _)| column)).chain(number);
    let outputs = positions(&plan.columns, &all_columns.cloned().collect::<Vec<_>>());
    let memory = context.reservation("an aggregation", plan);
    if grouping_sets.is_none() && ordered::suits(calls, input, &memory) {
        return Ok(ordered::open(plan, keys, calls, memory, context).await?.projected(outputs));
    }
    let key_types: Vec<Physical> = keys.iter().map(|(column, _)| column.ty().physical()).collect();
    let sets = grouping_sets.map_or_else(|| vec![(0..keys.len()).collect()], |grouping| grouping.sets.clone());
    let grouping = |set: Vec<usize>| Grouping {
        key_types: set.iter().map(|&key| key_types[key]).collect(),
        shuffle: Shuffle::new((0..set.len()).collect(), Sizing::initial_count(&plan.options), &memory),
        keys: set,
        functions: calls.iter().map(|(_, call)| function_for(call)).collect(),
        dense_limit: ((input.estimated_rows * 4.0).clamp(4096.0, 4_000_000.0) as usize).min(memory.allowance() / 8),
    };
    let groupings: Vec<Arc<Grouping>> = sets.into_iter().map(grouping).map(Arc::new).collect();

    let mut flow = context.open(input).await?;
    if !groupings.iter().flat_map(|grouping| &grouping.functions).any(|function| function.properties.order_sensitive) {
        flow = flow.unordered();
    }
    let sink = || Aggregator {
        inputs: Inputs::new(keys, calls, &input.columns),
        partials: groupings.iter().cloned().map(Partial::new).collect(),
    };
    let mut drivers: Vec<_> =
        flow.drain(context, &plan.metrics, sink).await?.into_iter().map(|sink| sink.partials).collect();

    let merges = groupings.iter().rev().map(|grouping| {
        merge::merged(grouping.clone(), drivers.iter_mut().filter_map(Vec::pop).collect(), plan, context)
    });
    let merged = try_join_all(merges.collect::<Vec<_>>()).await?;
    let mut flows = Vec::new();
    for ((number, grouping), merged) in groupings.into_iter().enumerate().rev().zip(merged) {
        let (key_types, outputs) = (key_types.clone(), outputs.clone());
        let complete =
            move |batch: Batch| Ok(with_all_keys(batch, &grouping.keys, &key_types, number).project(&outputs));
        flows.push(merged.through(None, move || complete.clone()));
    }
    Ok(flows.into_iter().rev().fold(Flow::default(), Flow::union))
}

fn function_for(call: &AggregateCall) -> AggregateFunction {
    if !call.distinct && call.order.is_empty() {
        return call.function.clone();
    }
    let args = call.args.iter().map(|arg| arg.ty().physical()).collect();
    buffered(&call.function, args, call.order.iter().map(|key| key.order).collect(), call.distinct)
}

/// Turns a set's keys and results into all keys, the results and the set's number.
fn with_all_keys(batch: Batch, set: &[usize], key_types: &[Physical], number: usize) -> Batch {
    let keys = key_types.iter().enumerate().map(|(key, &ty)| match set.iter().position(|&member| member == key) {
        Some(position) => batch.columns[position].clone(),
        None => Column::constant(&Value::Null, ty, batch.rows),
    });
    let number = Column::constant(&Value::Int(number as i128), Physical::I32, batch.rows);
    Batch::new(keys.chain(batch.columns[set.len()..].iter().cloned()).chain([number]).collect(), batch.rows)
}

struct Aggregator {
    inputs: Inputs,
    partials: Vec<Partial>,
}

impl Sink for Aggregator {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let arguments = self.inputs.evaluate(&batch)?;
        self.partials.iter_mut().try_for_each(|partial| partial.update(&arguments, batch.rows))
    }

    fn finish(&mut self) -> Result<()> {
        self.partials.iter_mut().try_for_each(|partial| partial.flush(Flush::Last))
    }
}
