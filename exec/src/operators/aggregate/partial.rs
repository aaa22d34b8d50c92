//! One driver's aggregation by one set of keys.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use veer_expr::aggregate::{Accumulator, Groups};
use veer_expr::{Buffer, Column, Result, Vector, hash_rows};

use super::grouper::Grouper;
use super::{Arguments, Grouping};
use crate::memory::Reservation;

/// The groups at which a table is first flushed.
const FIRST_CAPACITY: usize = 56_000;
/// One flushed key in this many is remembered, to tell whether keys come back.
const SAMPLING: u64 = 256;

/// The keys and states of some groups, each of which appears once.
#[derive(Clone)]
pub(super) struct Run {
    pub keys: Vec<Vector>,
    /// For each call, the columns of its state.
    pub states: Vec<Vec<Vector>>,
    pub groups: usize,
    /// Of the keys, if something has needed them.
    pub hashes: Option<Buffer<u64>>,
}

impl Run {
    pub fn slice(&self, range: Range<usize>) -> Run {
        let hashes = self.hashes.as_ref().map(|hashes| hashes.slice(range.clone()));
        self.map(range.len(), hashes, |vector| vector.slice(range.clone()))
    }

    pub fn gather(&self, rows: &[u32]) -> Run {
        self.map(rows.len(), self.hashes.as_ref().map(|hashes| hashes.gather(rows)), |vector| vector.gather(rows))
    }

    fn map(&self, groups: usize, hashes: Option<Buffer<u64>>, change: impl Fn(&Vector) -> Vector) -> Run {
        let all = |vectors: &Vec<Vector>| vectors.iter().map(&change).collect();
        Run { keys: all(&self.keys), states: self.states.iter().map(all).collect(), groups, hashes }
    }

    pub fn hashes(&mut self) -> &[u64] {
        self.hashes.get_or_insert_with(|| hash_rows(&self.keys, self.groups).into())
    }

    fn bytes(&self) -> usize {
        self.keys.iter().chain(self.states.iter().flatten()).map(Vector::bytes).sum::<usize>()
            + self.groups * size_of::<u64>()
    }
}

pub(super) struct Partial {
    grouping: Arc<Grouping>,
    /// `None` before the first row, and where there are no keys.
    grouper: Option<Grouper>,
    accumulators: Vec<Box<dyn Accumulator>>,
    capacity: usize,
    runs: Vec<Run>,
    flushed_sample: HashSet<u64>,
    flushed_bytes: usize,
    memory: Reservation,
}

impl Grouping {
    /// Without keys there is one group from the start.
    pub(super) fn accumulators(&self) -> Vec<Box<dyn Accumulator>> {
        let mut all: Vec<_> = self.functions.iter().map(|function| (function.create)()).collect();
        all.iter_mut().for_each(|accumulator| accumulator.grow(usize::from(self.keys.is_empty())));
        all
    }
}

impl Partial {
    pub fn new(grouping: Arc<Grouping>, memory: Reservation) -> Partial {
        Partial {
            accumulators: grouping.accumulators(),
            grouping,
            grouper: None,
            capacity: FIRST_CAPACITY,
            runs: Vec::new(),
            flushed_sample: HashSet::default(),
            flushed_bytes: 0,
            memory,
        }
    }

    /// `values` starts with all of the operator's keys.
    pub fn update(&mut self, values: &[Column], arguments: &[Arguments], rows: usize) -> Result<()> {
        let Grouping { keys, key_types, dense_limit, .. } = &*self.grouping;
        let keys: Vec<&Column> = keys.iter().map(|&key| &values[key]).collect();
        let start = || {
            let mut grouper = Grouper::new(key_types, &keys, *dense_limit);
            // After one table has filled, so will the next.
            grouper.reserve(if self.runs.is_empty() { 0 } else { FIRST_CAPACITY });
            grouper
        };
        let groups = (!keys.is_empty()).then(|| self.grouper.get_or_insert_with(start).groups(&keys));
        let count = self.grouper.as_ref().map_or(1, Grouper::len);
        for (accumulator, Arguments { columns, rows: kept }) in self.accumulators.iter_mut().zip(arguments) {
            accumulator.grow(count);
            match (&groups, kept) {
                (_, Some(kept)) if kept.is_empty() => Ok(()),
                (None, _) => accumulator.update(Groups::Single { rows: kept.as_ref().map_or(rows, Vec::len) }, columns),
                (Some(groups), None) => accumulator.update(Groups::Each(groups), columns),
                (Some(groups), Some(kept)) => {
                    let groups: Vec<u32> = kept.iter().map(|&row| groups[row as usize]).collect();
                    accumulator.update(Groups::Each(&groups), columns)
                }
            }?;
        }
        if count >= self.capacity {
            self.flush()?;
            self.adapt_capacity();
        }
        let states: usize = self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum();
        self.memory.resize(self.flushed_bytes + states + self.grouper.as_ref().map_or(0, Grouper::bytes))
    }

    fn flush(&mut self) -> Result<()> {
        let groups = self.grouper.as_ref().map_or(usize::from(self.grouping.keys.is_empty()), Grouper::len);
        if groups > 0 {
            let accumulators = std::mem::replace(&mut self.accumulators, self.grouping.accumulators());
            let states =
                accumulators.into_iter().map(|accumulator| accumulator.into_states()).collect::<Result<_>>()?;
            let run = Run {
                keys: self.grouper.take().map(Grouper::into_keys).unwrap_or_default(),
                states,
                groups,
                hashes: None,
            };
            self.flushed_bytes += run.bytes();
            self.runs.push(run);
        }
        Ok(())
    }

    /// If the last run's keys were flushed before, a larger table would have held them: without it the runs would
    /// grow with the rows instead of the groups.
    fn adapt_capacity(&mut self) {
        let Some(run) = self.runs.last_mut() else { return };
        let hashes = run.hashes().iter().filter(|&hash| hash % SAMPLING == 0);
        let repeated = hashes.filter(|&&hash| !self.flushed_sample.insert(hash)).count();
        if repeated * SAMPLING as usize > run.groups / 8 {
            self.capacity *= 4;
        }
    }

    /// The reservation covers the runs.
    pub fn into_runs(mut self) -> Result<(Vec<Run>, Reservation)> {
        self.flush()?;
        self.memory.resize(self.flushed_bytes)?;
        Ok((self.runs, self.memory))
    }
}
