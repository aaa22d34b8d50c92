//! CASE and COALESCE: each arm runs only on the rows that reach it.

use std::sync::Arc;

use super::{Branch, true_flags};
use crate::{Batch, Buffer, Column, Physical, Result, VectorBuilder, true_positions};

pub(super) struct Case {
    /// `when, then, …, else`.
    branches: Vec<Branch>,
    physical: Physical,
}

impl Case {
    pub(super) fn new(branches: Vec<Branch>, physical: Physical) -> Case {
        Case { branches, physical }
    }

    pub(super) fn evaluate(&mut self, batch: &Batch) -> Result<Column> {
        let mut result = Interleaving::new(self.physical, batch.rows);
        let mut open: Buffer<u32> = (0..batch.rows as u32).collect();
        for arm in self.branches.chunks_mut(2) {
            let (value, taken) = match arm {
                [when, then] => {
                    let flags = true_flags(&when.on(batch, &open)?);
                    let taken = keep(&open, &flags, true);
                    open = keep(&open, &flags, false);
                    (then, taken)
                }
                otherwise => (&mut otherwise[0], open.clone()),
            };
            if taken.len() == batch.rows {
                return value.on_all(batch);
            }
            result.place(&taken, &value.on(batch, &taken)?);
            if open.is_empty() {
                break;
            }
        }
        Ok(result.finish())
    }
}

pub(super) struct Coalesce {
    branches: Vec<Branch>,
    physical: Physical,
}

impl Coalesce {
    pub(super) fn new(branches: Vec<Branch>, physical: Physical) -> Coalesce {
        Coalesce { branches, physical }
    }

    pub(super) fn evaluate(&mut self, batch: &Batch) -> Result<Column> {
        let mut result = Interleaving::new(self.physical, batch.rows);
        let mut open: Buffer<u32> = (0..batch.rows as u32).collect();
        for branch in &mut self.branches {
            let values = branch.on(batch, &open)?;
            let Some(valid) = &values.vector().valid else {
                if open.len() == batch.rows {
                    return Ok(values);
                }
                result.place(&open, &values);
                break;
            };
            // The NULLs are placed too, and stay if no later branch has a value.
            result.place(&open, &values);
            let valid: Vec<bool> = (0..open.len()).map(|row| valid[values.position(row)]).collect();
            open = keep(&open, &valid, false);
        }
        Ok(result.finish())
    }
}

fn keep(rows: &Buffer<u32>, flags: &[bool], wanted: bool) -> Buffer<u32> {
    rows.gather(&true_positions(&flags.iter().map(|&flag| flag == wanted).collect::<Vec<_>>()))
}

/// A column that is put together from parts.
struct Interleaving {
    entries: VectorBuilder,
    indices: Vec<u32>,
}

impl Interleaving {
    fn new(physical: Physical, rows: usize) -> Interleaving {
        Interleaving { entries: VectorBuilder::new(physical), indices: vec![0; rows] }
    }

    fn place(&mut self, rows: &[u32], values: &Column) {
        let first = self.entries.len() as u32;
        if let Column::Constant { value, .. } = values {
            self.entries.extend_gathered(value, &[0]);
            rows.iter().for_each(|&row| self.indices[row as usize] = first);
        } else {
            self.entries.extend(values);
            rows.iter().zip(first..).for_each(|(&row, entry)| self.indices[row as usize] = entry);
        }
    }

    fn finish(self) -> Column {
        Column::Indexed { indices: self.indices.into(), entries: Arc::new(self.entries.finish()) }
    }
}
