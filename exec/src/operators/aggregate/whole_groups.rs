//! Aggregates groups of which all rows are at hand, and come once in each order that a call wants.

use std::sync::Arc;

use veer_expr::aggregate::{Accumulator, AggregateFunction, Groups, PercentileScan};
use veer_expr::{Batch, Column, Physical, Result, true_flags, true_positions};

use crate::pipeline::Sink;
use crate::rows::{KeyTable, SortKeys};
use crate::runtime::Reservation;

/// Where the keys and the calls' inputs lie in the rows.
pub(super) struct Spec {
    pub keys: Vec<usize>,
    pub calls: Vec<Call>,
    pub orders: Vec<SortKeys>,
    /// Some call is a percentile.
    pub counts: bool,
    pub types: Vec<Physical>,
}

pub(super) struct Call {
    pub function: AggregateFunction,
    pub args: Vec<usize>,
    pub filter: Option<usize>,
    /// The one in which it takes its rows.
    pub order: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    /// In any order.
    Counting,
    Sorted(usize),
}

impl Spec {
    pub fn passes(&self) -> impl Iterator<Item = Pass> + use<> {
        self.counts.then_some(Pass::Counting).into_iter().chain((0..self.orders.len()).map(Pass::Sorted))
    }
}

enum State {
    Plain(Box<dyn Accumulator>),
    Percentile(PercentileScan),
}

pub(super) struct WholeGroups {
    /// That of the rows that are pushed next.
    pub pass: Pass,
    spec: Arc<Spec>,
    table: Option<KeyTable>,
    states: Vec<State>,
    memory: Reservation,
}

impl WholeGroups {
    pub fn new(spec: Arc<Spec>, dense_limit: usize, memory: Reservation) -> WholeGroups {
        let state = |Call { function, .. }: &Call| {
            PercentileScan::new(function).map_or_else(|| State::Plain((function.create)()), State::Percentile)
        };
        let key_types = spec.keys.iter().map(|&key| spec.types[key]);
        let table = (!spec.keys.is_empty()).then(|| KeyTable::new(key_types, dense_limit));
        WholeGroups { pass: Pass::Counting, table, states: spec.calls.iter().map(state).collect(), spec, memory }
    }

    fn len(&self) -> usize {
        self.table.as_ref().map_or(1, KeyTable::len)
    }

    /// The keys, and then the calls' results.
    pub fn into_results(self) -> Result<Batch> {
        let count = self.len();
        let results = self.states.into_iter().map(|state| match state {
            State::Plain(mut accumulator) => {
                accumulator.grow(count);
                accumulator.finish()
            }
            State::Percentile(scan) => scan.finish(count),
        });
        let columns = self.table.map(KeyTable::into_keys).into_iter().flatten().map(Ok).chain(results);
        Ok(Batch::new(columns.map(|vector| vector.map(Column::from)).collect::<Result<_>>()?, count))
    }
}

impl Sink for WholeGroups {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let all_groups = match &mut self.table {
            Some(table) => {
                table.insert(&Vec::from_iter(self.spec.keys.iter().map(|&key| batch.columns[key].flatten())))
            }
            None => vec![0; batch.rows],
        };
        let count = self.len();
        for (state, call) in self.states.iter_mut().zip(&self.spec.calls) {
            let is_counted = self.pass == Pass::Counting && matches!(state, State::Percentile(_));
            if !is_counted && self.pass != Pass::Sorted(call.order) {
                continue;
            }
            let (mut args, mut groups) = (batch.project(&call.args), std::borrow::Cow::from(&all_groups));
            if let Some(filter) = call.filter {
                let kept = true_positions(&true_flags(&batch.columns[filter]));
                groups = kept.iter().map(|&row| all_groups[row as usize]).collect();
                args = args.retain(kept);
            }
            match state {
                _ if groups.is_empty() => {}
                State::Plain(accumulator) => {
                    accumulator.grow(count);
                    accumulator.update(Groups::Each(&groups), &args.columns)?;
                }
                State::Percentile(scan) if is_counted => scan.count(&groups, count, &args.columns),
                State::Percentile(scan) => scan.pick(&groups, &args.columns)?,
            }
        }
        let states = self.states.iter().map(|state| match state {
            State::Plain(accumulator) => accumulator.bytes(),
            State::Percentile(scan) => scan.bytes(),
        });
        self.memory.claim(self.table.as_ref().map_or(0, KeyTable::bytes) + states.sum::<usize>())
    }
}
