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
    flow.through(None, move || Slices { batch: Batch::new(Vec::new(), 0), given: 0, rows })
}

struct Slices {
    batch: Batch,
    given: usize,
    rows: usize,
}

impl Slices {
    fn next(&mut self) -> Batch {
        let start = self.given;
        self.given = self.batch.rows.min(start + self.rows);
        self.batch.slice(start..self.given)
    }
}

impl Transform for Slices {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        (self.batch, self.given) = (batch, 0);
        Ok(self.next())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        Ok((self.given < self.batch.rows).then(|| self.next()))
    }
}
