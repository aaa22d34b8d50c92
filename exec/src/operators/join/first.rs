//! Finds the first few matches of each probing row, whose candidates are in order.
//!
//! A row offers as many candidates as it wants matches. In an as-of join they all pass. If too few do, it offers twice as
//! many in each further round, so it never tests more than twice as many as it must.

use std::collections::VecDeque;
use std::ops::Range;

use veer_expr::BATCH_ROWS;

use super::matches::Matches;

#[derive(Default)]
pub(super) struct FirstMatches {
    /// A row has at most one search in `waiting` and `offered` together.
    waiting: VecDeque<Search>,
    offered: Vec<Search>,
    /// For each probing row, the matches that it still wants.
    wanted: Vec<usize>,
}

struct Search {
    row: u32,
    candidates: Range<usize>,
    step: usize,
}

impl FirstMatches {
    pub fn new(candidates: &[Range<usize>], count: usize) -> FirstMatches {
        let searches = candidates.iter().zip(0..).filter(|(candidates, _)| !candidates.is_empty());
        let waiting = searches.map(|(candidates, row)| Search { row, candidates: candidates.clone(), step: count });
        FirstMatches { waiting: waiting.collect(), offered: Vec::new(), wanted: vec![count; candidates.len()] }
    }

    pub fn is_done(&self) -> bool {
        self.waiting.is_empty()
    }

    /// About a batch of probing rows, and the built row that each is to be tested with.
    pub fn offer(&mut self, matches: &Matches, slots: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (mut probe, mut build) = (Vec::with_capacity(BATCH_ROWS), Vec::with_capacity(BATCH_ROWS));
        while let Some(mut search) = self.waiting.pop_front_if(|_| build.len() < BATCH_ROWS) {
            let taken = search.step.min(search.candidates.len()).min(BATCH_ROWS);
            build.extend_from_slice(&matches.of(slots[search.row as usize])[search.candidates.start..][..taken]);
            probe.resize(build.len(), search.row);
            search.candidates.start += taken;
            search.step = 2 * taken;
            self.offered.push(search);
        }
        (probe, build)
    }

    /// Takes the probing row of each offered pair that passed. Gives the positions of those that are wanted.
    pub fn accept(&mut self, passed: impl Iterator<Item = usize>) -> Vec<u32> {
        let mut accepted = Vec::new();
        for (row, position) in passed.zip(0..) {
            if let Some(left) = self.wanted[row].checked_sub(1) {
                self.wanted[row] = left;
                accepted.push(position);
            }
        }
        let goes_on = |search: &Search| self.wanted[search.row as usize] > 0 && !search.candidates.is_empty();
        self.waiting.extend(self.offered.drain(..).filter(goes_on));
        accepted
    }
}
