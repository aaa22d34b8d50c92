//! One driver's probing of a join's table.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use veer_expr::{BATCH_ROWS, Batch, Buffer, Column, Evaluator, Predicate, Result, Value, Vector, true_positions};

use super::first::FirstMatches;
use super::matches::{Matches, NO_ROW};
use super::output::{MATCHED, Shape, UNKNOWN, UNMATCHED, Unpaired};
use super::spec::Misses;
use super::state::JoinState;
use crate::pipeline::slices::Slices;
use crate::pipeline::{Morsel, Transform};

/// Up to this many matches are copied faster one by one.
const FEW_MATCHES: usize = 8;

pub(super) struct Prober {
    join: Arc<JoinState>,
    keys: Evaluator,
    bounds: Evaluator,
    residual: Option<Predicate>,
    test: Option<Evaluator>,
    input: Batch,
    /// The slot of each input row.
    slots: Vec<u32>,
    /// The input rows whose pairs are to be listed.
    listed: Vec<u32>,
    /// For each input row, the only ones of its matches that may pass. Empty if nothing narrows them.
    candidates: Vec<Range<usize>>,
    /// If only these of each row's matches are wanted, and no unpaired rows.
    wanted_matches: Option<Range<usize>>,
    /// For a join of first matches, in place of `listed`.
    first: FirstMatches,
    /// The next pair: a place in `listed`, and how many of that row's matches are done.
    cursor: (usize, usize),
    /// One per input row, while the unpaired rows are still to be given.
    outcomes: Vec<u8>,
    oversized: Slices,
}

/// Rows of the input, and the built row that each is paired with.
struct Pairs {
    /// `None` for every input row, once and in order.
    probe: Option<Buffer<u32>>,
    build: Buffer<u32>,
}

impl Pairs {
    fn probe_row(&self, pair: usize) -> usize {
        self.probe.as_ref().map_or(pair, |rows| rows[pair] as usize)
    }

    fn retain(self, kept: Vec<u32>) -> Pairs {
        if kept.len() == self.build.len() {
            return self;
        }
        let build = self.build.gather(&kept);
        Pairs { probe: Some(self.probe.map(|rows| rows.gather(&kept)).unwrap_or_else(|| kept.into())), build }
    }
}

impl Prober {
    pub fn new(join: Arc<JoinState>) -> Prober {
        Prober {
            keys: Evaluator::new(&join.spec.probe_keys, &join.spec.probe_layout),
            bounds: Evaluator::new(&join.spec.probe_bounds, &join.spec.probe_layout),
            candidates: Vec::new(),
            residual: join
                .spec
                .residual
                .as_ref()
                .map(|(condition, _)| Predicate::new(condition, condition.attributes())),
            test: join
                .spec
                .test
                .as_ref()
                .map(|(test, _)| Evaluator::new(std::slice::from_ref(test), test.attributes())),
            input: Batch::default(),
            slots: Vec::new(),
            listed: Vec::new(),
            wanted_matches: None,
            first: FirstMatches::default(),
            cursor: (0, 0),
            outcomes: Vec::new(),
            oversized: Slices::default(),
            join,
        }
    }

    pub fn of_matches(join: Arc<JoinState>, wanted_matches: Range<usize>) -> Prober {
        Prober { wanted_matches: Some(wanted_matches), ..Prober::new(join) }
    }

    pub fn results(mut self, mut input: Morsel) -> Morsel {
        let mut next = move || match self.resume()? {
            Some(batch) => Ok(Some(batch)),
            None => input.next().map(|batch| self.start(batch?)).transpose(),
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }

    /// Where the keys alone decide and no pairs are given, the pairs need not be listed.
    fn mark_by_slot(&mut self, keys: &[Vector]) {
        let JoinState { table, build_outcomes, .. } = &*self.join;
        for (outcome, &slot) in self.outcomes.iter_mut().zip(&self.slots) {
            *outcome = if table.matches.of(slot).is_empty() { UNMATCHED } else { MATCHED };
        }
        if self.join.misses != Misses::Unmatched {
            let all_unknown = self.join.misses == Misses::Unknown;
            for (row, outcome) in self.outcomes.iter_mut().enumerate() {
                *outcome = (*outcome).max(if all_unknown || !keys[0].is_valid(row) { UNKNOWN } else { UNMATCHED });
            }
        }
        if !build_outcomes.is_empty() {
            // Whoever marks a slot's first row goes on to mark the rest.
            let is_new =
                |rows: &&[u32]| rows.first().is_some_and(|&row| build_outcomes[row as usize].load(Relaxed) != MATCHED);
            for rows in self.slots.iter().map(|&slot| table.matches.of(slot)).filter(is_new) {
                for &row in rows {
                    build_outcomes[row as usize].store(MATCHED, Relaxed);
                }
            }
        }
    }

    /// About a batch of pairs with equal keys.
    fn next_pairs(&mut self) -> Pairs {
        let matches = &self.join.table.matches;
        if self.join.spec.first.is_some() {
            let (probe, build) = self.first.offer(matches, &self.slots);
            return Pairs { probe: Some(probe.into()), build: build.into() };
        }
        if let Matches::Unique(only) = matches {
            self.cursor = (self.listed.len(), 0);
            let absent = self.join.table.absent();
            let build: Buffer<u32> = match self.join.table.has_rows_as_slots() {
                true => self.slots.iter().map(|&slot| if slot == absent { NO_ROW } else { slot }).collect(),
                false => self.slots.iter().map(|&slot| only[slot as usize]).collect(),
            };
            let found: Vec<bool> = build.iter().map(|&row| row != NO_ROW).collect();
            let pairs = Pairs { probe: None, build };
            return if veer_expr::all_true(&found) { pairs } else { pairs.retain(true_positions(&found)) };
        }
        let (mut place, mut done) = self.cursor;
        // One match settles a row that is not paired in the result.
        if !self.join.spec.gives_pairs && self.outcomes.get(self.listed[place] as usize) == Some(&MATCHED) {
            (place, done) = (place + 1, 0);
        }
        let wanted_matches = self.wanted_matches.clone().unwrap_or(0..usize::MAX);
        let (mut probe, mut build) = (Vec::with_capacity(BATCH_ROWS), Vec::with_capacity(BATCH_ROWS));
        while let Some(&row) = self.listed.get(place).filter(|_| build.len() < BATCH_ROWS) {
            let all = matches.of(self.slots[row as usize]);
            let wanted = self.candidates.get(row as usize).unwrap_or(&wanted_matches);
            let rest = all.get(wanted.start + done..wanted.end.min(all.len())).unwrap_or_default();
            let taken = rest.len().min(BATCH_ROWS - build.len());
            if taken > FEW_MATCHES {
                probe.resize(probe.len() + taken, row);
                build.extend_from_slice(&rest[..taken]);
            } else {
                for &partner in &rest[..taken] {
                    probe.push(row);
                    build.push(partner);
                }
            }
            (place, done) = if taken == rest.len() { (place + 1, 0) } else { (place, done + taken) };
        }
        self.cursor = (place, done);
        Pairs { probe: Some(probe.into()), build: build.into() }
    }

    fn paired(&self, shape: &Shape, pairs: &Pairs) -> Batch {
        let probe = self.input.project(&shape.from_probe);
        let probe = pairs.probe.as_ref().map(|rows| probe.select(rows)).unwrap_or(probe);
        shape.batch(Some(probe), &self.join.table.rows, Some(pairs.build.clone()), None)
    }

    fn has_pairs(&self) -> bool {
        self.cursor.0 < self.listed.len() || !self.first.is_done()
    }

    /// Those of the next pairs that match.
    fn next_matches(&mut self) -> Result<Pairs> {
        let mut pairs = self.next_pairs();
        let columns = self.join.spec.residual.as_ref().map(|(_, shape)| self.paired(shape, &pairs));
        if let Some((residual, columns)) = self.residual.as_mut().zip(columns) {
            pairs = pairs.retain(residual.select(&columns)?);
        }
        if self.join.spec.first.is_some() {
            let accepted = self.first.accept((0..pairs.build.len()).map(|pair| pairs.probe_row(pair)));
            pairs = pairs.retain(accepted);
        }
        Ok(pairs)
    }

    /// Sets the flag of each built row that is paired with a row of `batch`, and gives no result.
    pub fn mark_matches(&mut self, batch: Batch, flags: &mut [bool]) -> Result<()> {
        self.look_up(batch)?;
        while self.has_pairs() {
            veer_expr::interrupt::point();
            for &row in self.next_matches()?.build.iter() {
                flags[row as usize] = true;
            }
        }
        Ok(())
    }

    fn match_next_pairs(&mut self) -> Result<Batch> {
        let (join, pairs) = (self.join.clone(), self.next_matches()?);
        let columns = join.spec.test.as_ref().map(|(_, shape)| self.paired(shape, &pairs));
        let tests = self.test.as_mut().zip(columns).map(|(test, columns)| test.evaluate(&columns)).transpose()?;
        let outcome = |pair: usize| match tests.as_ref().map(|tests: &Vec<Column>| tests[0].get(pair)) {
            None | Some(Value::Bool(true)) => MATCHED,
            Some(Value::Null) => UNKNOWN,
            Some(_) => UNMATCHED,
        };
        if !self.outcomes.is_empty() {
            for pair in 0..pairs.build.len() {
                let known = &mut self.outcomes[pairs.probe_row(pair)];
                *known = outcome(pair).max(*known);
            }
        }
        if !join.build_outcomes.is_empty() {
            for (pair, &row) in pairs.build.iter().enumerate() {
                // Reading first keeps the drivers from taking the cache line from one another.
                let (known, outcome) = (&join.build_outcomes[row as usize], outcome(pair));
                if known.load(Relaxed) < outcome {
                    known.fetch_max(outcome, Relaxed);
                }
            }
        }
        Ok(if join.spec.gives_pairs { self.paired(&join.spec.output, &pairs) } else { Batch::default() })
    }

    /// Takes the next input, and finds the rows that each of its rows may be paired with.
    fn look_up(&mut self, batch: Batch) -> Result<()> {
        let keys: Vec<Vector> = self.keys.evaluate(&batch)?.iter().map(Column::flatten).collect();
        self.slots = self.join.table.slots(&keys, batch.rows);
        let JoinState { spec, table, heavy_hitters, .. } = &*self.join;
        let gives_unpaired = spec.unpaired_probes != Unpaired::None && self.wanted_matches.is_none();
        self.outcomes = vec![UNMATCHED; if gives_unpaired { batch.rows } else { 0 }];
        if let (Some(heavy_hitters), None) = (heavy_hitters, &self.wanted_matches) {
            for row in heavy_hitters.set_aside(table, &batch, &self.slots) {
                self.slots[row as usize] = table.absent();
                if gives_unpaired {
                    self.outcomes[row as usize] = MATCHED;
                }
            }
        }
        if !table.ranges.is_empty() || spec.first.is_some() {
            self.candidates = table.ranges.candidates(&table.matches, &self.slots, &self.bounds.evaluate(&batch)?);
        }
        if let Some((count, _)) = spec.first {
            self.first = FirstMatches::new(&self.candidates, count);
        }
        let by_slot = !spec.gives_pairs && self.residual.is_none() && self.test.is_none();
        self.listed = match &table.matches {
            _ if by_slot || spec.first.is_some() => Vec::new(),
            // All rows are paired in one go.
            Matches::Unique(_) => vec![0],
            // Sifted ahead, since nothing predicts which rows have a match.
            Matches::Many { starts, .. } => {
                let found = |&slot: &u32| starts[slot as usize] != starts[slot as usize + 1];
                true_positions(&self.slots.iter().map(found).collect::<Vec<_>>())
            }
        };
        (self.input, self.cursor) = (batch, (0, 0));
        if by_slot {
            self.mark_by_slot(&keys);
        }
        Ok(())
    }
}

impl Transform for Prober {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        self.look_up(batch)?;
        Ok(self.resume()?.unwrap_or_default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        if let Some(slice) = self.oversized.resume() {
            return Ok(Some(slice));
        } else if self.has_pairs() {
            // A long value that many pairs share is copied for each by whatever comes next.
            let pairs = self.match_next_pairs()?;
            let rows = pairs.affordable_rows();
            return Ok(Some(self.oversized.start(pairs, rows)));
        }
        let (input, outcomes) = (std::mem::take(&mut self.input), std::mem::take(&mut self.outcomes));
        Ok((!outcomes.is_empty()).then(|| {
            let JoinState { spec, table, .. } = &*self.join;
            let (rows, marks) = spec.unpaired_probes.pick(&outcomes);
            spec.output.batch(Some(input.project(&spec.output.from_probe).retain(rows)), &table.rows, None, marks)
        }))
    }
}
