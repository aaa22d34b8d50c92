//! Passes rows on in smaller batches.

use veer_expr::{BATCH_ROWS, Batch, Expr, Result, batch_rows};

use super::flow::Flow;
use super::parts::Transform;

/// For an operator that computes `exprs`. The effects of calls such as `set_config` must follow each other row by row, as
/// in PostgreSQL, and a batch of thousands of columns must have few rows.
pub fn if_needed(flow: Flow, exprs: &[Expr]) -> Flow {
    let (flow, rows) = match exprs.iter().any(Expr::has_effect) {
        true => (flow.narrowed(1), 1),
        false => (flow, batch_rows(exprs.len())),
    };
    if rows == BATCH_ROWS {
        return flow;
    }
    flow.through(None, move || Slicer { rows, slices: Slices::default() })
}

/// What is left of a batch.
#[derive(Default)]
pub struct Slices {
    batch: Batch,
    given: usize,
    rows: usize,
}

impl Slices {
    /// Gives the first `rows` rows, and keeps the rest.
    pub fn start(&mut self, batch: Batch, rows: usize) -> Batch {
        if batch.rows <= rows {
            return batch;
        }
        *self = Slices { batch, given: rows, rows };
        self.batch.slice(0..rows)
    }

    pub fn resume(&mut self) -> Option<Batch> {
        let start = self.given;
        if start == self.batch.rows {
            *self = Slices::default();
            return None;
        }
        self.given = self.batch.rows.min(start + self.rows);
        Some(self.batch.slice(start..self.given))
    }
}

struct Slicer {
    rows: usize,
    slices: Slices,
}

impl Transform for Slicer {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        Ok(self.slices.start(batch, self.rows))
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        Ok(self.slices.resume())
    }
}
