//! Finds the rows for which a condition is true.

use super::{Branch, Reuse, true_flags};
use crate::{Attribute, Batch, Buffer, Expr, Result, true_positions};

pub struct Predicate {
    conjuncts: Vec<Branch>,
}

impl Predicate {
    /// `layout` names the columns of the batches to come.
    pub fn new(condition: &Expr, layout: &[Attribute]) -> Predicate {
        let mut conjuncts: Vec<_> =
            condition.conjuncts().iter().map(|term| Branch::new(term, layout, Reuse::EntriesAndPeriods)).collect();
        // What can fail runs last, in written order, and sees only the rows that passed the rest.
        conjuncts.sort_by_key(|conjunct| conjunct.guarded);
        Predicate { conjuncts }
    }

    /// The passing rows, in ascending order.
    pub fn select(&mut self, batch: &Batch) -> Result<Vec<u32>> {
        let Some((first, rest)) = self.conjuncts.split_first_mut() else {
            return Ok((0..batch.rows as u32).collect());
        };
        let mut rows = true_positions(&true_flags(&first.on_all(batch)?));
        for conjunct in rest {
            let candidates = Buffer::from(rows);
            rows = true_positions(&true_flags(&conjunct.on(batch, &candidates)?));
            let candidates = &*candidates;
            rows.iter_mut().for_each(|row| *row = candidates[*row as usize]);
        }
        Ok(rows)
    }
}
