//! One driver's aggregation by one set of keys.

use std::sync::Arc;

use foldhash::HashSet;
use veer_expr::aggregate::{Accumulator, Groups};
use veer_expr::{Batch, Column, Result, Vector, hash_rows};

use super::grouper::Grouper;
use super::grouping::{Grouping, Run};
use super::inputs::Arguments;
use crate::rows::{Divided, batch_bytes};
use crate::runtime::{Need, Reservation};

/// The groups at which a table is first flushed: just under what a table of 1 MiB holds.
const FIRST_CAPACITY: usize = 56_000;
/// One flushed key in this many is remembered, to tell whether keys come back.
const SAMPLING: u64 = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flush {
    /// More rows may follow.
    Early,
    Last,
}

pub(super) struct Partial {
    grouping: Arc<Grouping>,
    /// `None` before the first row, and where there are no keys.
    grouper: Option<Grouper>,
    accumulators: Vec<Box<dyn Accumulator>>,
    capacity: usize,
    flushed_sample: HashSet<u64>,
    memory: Reservation,
    /// The earliest runs, if memory fell short.
    pub divided: Divided,
    pub runs: Vec<Run>,
}

impl Partial {
    pub fn new(grouping: Arc<Grouping>) -> Partial {
        Partial {
            accumulators: grouping.accumulators(),
            memory: grouping.shuffle.store.reservation(),
            grouping,
            grouper: None,
            capacity: FIRST_CAPACITY,
            flushed_sample: HashSet::default(),
            divided: Vec::new(),
            runs: Vec::new(),
        }
    }

    pub fn update(&mut self, arguments: &Arguments, rows: usize) -> Result<()> {
        let Grouping { keys, key_types, dense_limit, .. } = &*self.grouping;
        let keys: Vec<&Column> = keys.iter().map(|&key| &arguments.filters[0].1[key]).collect();
        let start = || {
            let mut grouper = Grouper::new(key_types, &keys, *dense_limit);
            // After one table has filled, so will the next.
            grouper.reserve(if self.runs.is_empty() { 0 } else { FIRST_CAPACITY });
            grouper
        };
        let groups = (!keys.is_empty()).then(|| self.grouper.get_or_insert_with(start).groups(&keys));
        let count = self.grouper.as_ref().map_or(1, Grouper::len);
        let of_rows =
            |kept: &[u32]| groups.as_ref().map(|all| kept.iter().map(|&row| all[row as usize]).collect::<Vec<_>>());
        let kept_groups: Vec<_> = arguments.filters.iter().map(|(kept, _)| of_rows(kept.as_ref()?)).collect();
        for (accumulator, (filter, args)) in self.accumulators.iter_mut().zip(arguments.calls) {
            accumulator.grow(count);
            let (kept, values) = &arguments.filters[*filter];
            let groups = match kept_groups[*filter].as_ref().or(groups.as_ref()) {
                Some(groups) => Groups::Each(groups),
                None => Groups::Single { rows: kept.as_ref().map_or(rows, |kept| kept.len()) },
            };
            if groups.rows() > 0 {
                accumulator.update(groups, &values[args.clone()])?;
            }
        }
        let states: usize = self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum();
        let Some((grouper, groups)) = self.grouper.as_ref().zip(groups) else {
            return self.memory.claim(states);
        };
        // An array that keys fall all over is no slower when full. Keys that come in order will not come back.
        let full = count >= self.capacity && (!grouper.is_dense() || groups.is_sorted());
        if full || !self.memory.ask(states + grouper.bytes(), Need::Working) {
            self.flush(Flush::Early)?;
        }
        Ok(())
    }

    pub fn flush(&mut self, when: Flush) -> Result<()> {
        let grouping = self.grouping.clone();
        let count = self.grouper.as_ref().map_or(usize::from(grouping.keys.is_empty()), Grouper::len);
        if count == 0 {
            return Ok(());
        }
        let mut columns = self.grouper.take().map(Grouper::into_keys).unwrap_or_default();
        let hashes = (when == Flush::Early || grouping.carries_hashes()).then(|| hash_rows(&columns, count));
        for mut accumulator in std::mem::replace(&mut self.accumulators, grouping.accumulators()) {
            accumulator.grow(count);
            columns.extend(accumulator.into_states()?);
        }
        if let Some(hashes) = hashes {
            self.adapt_capacity(&hashes);
            let column = || Vector::new(hashes.iter().map(|&hash| hash as i64).collect::<Vec<_>>(), None);
            columns.extend(grouping.carries_hashes().then(column));
        }
        self.memory.claim(0)?;
        let (groups, mut memory) =
            (Batch::new(columns.into_iter().map(Column::from).collect(), count), self.memory.another());
        let kept = grouping.keys.is_empty() || memory.ask(batch_bytes(&groups), Need::Waiting);
        self.runs.push(Run { groups, _memory: memory });
        if !kept {
            for run in self.runs.drain(..) {
                self.divided.extend(grouping.divide(run)?);
            }
        }
        Ok(())
    }

    /// If these keys were flushed before, a larger table would have held them: without it the runs would grow with the
    /// rows instead of the groups.
    fn adapt_capacity(&mut self, hashes: &[u64]) {
        let sample = hashes.iter().filter(|&hash| hash % SAMPLING == 0);
        let repeated = sample.filter(|&&hash| !self.flushed_sample.insert(hash)).count();
        if repeated * SAMPLING as usize > hashes.len() / 8 {
            self.capacity = self.capacity.saturating_mul(4);
        }
    }
}
