//! Runs a function of one column once per dictionary entry instead of once per row.

use std::sync::Arc;

use super::Evaluator;
use crate::{BATCH_ROWS, Batch, Column, Expr, Result, Vector, VectorBuilder};

pub(super) struct PerEntry {
    evaluator: Evaluator,
    expr: Expr,
    dictionary: Option<Dictionary>,
}

struct Dictionary {
    entries: Arc<Vector>,
    state: State,
}

enum State {
    /// The entries are computed once as many rows have passed as there are entries, which at most doubles the
    /// least possible work.
    Counting {
        rows: usize,
    },
    Computed(Arc<Vector>),
    /// Some entry raises, but perhaps none that a row uses.
    Failed,
}

impl PerEntry {
    pub(super) fn new(expr: &Expr) -> PerEntry {
        let evaluator = Evaluator::compile(std::slice::from_ref(expr), expr.attributes(), super::Reuse::Periods);
        PerEntry { evaluator, expr: expr.clone(), dictionary: None }
    }

    pub(super) fn per_row(&mut self, input: Column) -> Result<Column> {
        let rows = input.len();
        Ok(self.evaluator.evaluate(&Batch::new(vec![input], rows))?.swap_remove(0))
    }

    /// The result, if going through the column's entries pays.
    pub(super) fn through_entries(&mut self, input: &Column) -> Option<Column> {
        let Column::Indexed { indices, entries } = input else {
            return None;
        };
        let known = self.dictionary.take().filter(|known| Arc::ptr_eq(&known.entries, entries));
        let state = match known.map_or(State::Counting { rows: 0 }, |known| known.state) {
            State::Counting { rows } if rows + indices.len() < entries.len() => {
                State::Counting { rows: rows + indices.len() }
            }
            State::Counting { .. } => self.all_entries(entries).map_or(State::Failed, State::Computed),
            settled => settled,
        };
        match &self.dictionary.insert(Dictionary { entries: entries.clone(), state }).state {
            State::Computed(entries) => Some(Column::Indexed { indices: indices.clone(), entries: entries.clone() }),
            _ => None,
        }
    }

    fn all_entries(&mut self, entries: &Vector) -> Result<Arc<Vector>> {
        let mut results = VectorBuilder::with_capacity(self.expr.ty().physical(), entries.len());
        for start in (0..entries.len()).step_by(BATCH_ROWS) {
            results.extend(&self.per_row(entries.slice(start..entries.len().min(start + BATCH_ROWS)).into())?);
        }
        Ok(Arc::new(results.finish()))
    }
}
