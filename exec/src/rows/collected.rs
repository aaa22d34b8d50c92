//! Rows that are collected in memory: the end of a stage.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use veer_expr::parallel::{self, SHARE_ROWS};
use veer_expr::{Batch, Buffer, Column, Physical, Result, Vector, VectorBuilder, bail};

use crate::runtime::{Reservation, charge};

/// Rows are numbered by 32 bits, and a few numbers are set aside.
const MAX_ROWS: usize = 4_000_000_000;

/// The memory that a compact copy takes. A row counts for something even without columns.
pub fn batch_bytes(batch: &Batch) -> usize {
    batch.columns.iter().map(|column| column.vector().bytes()).sum::<usize>().max(batch.rows)
}

/// The same rows, which keep no page or table alive.
pub fn compact_copy(batch: &Batch) -> Batch {
    Collector::starting_with(batch, batch.rows).take()
}

pub struct Rows {
    pub columns: Vec<Arc<Vector>>,
    pub count: usize,
    pub memory: Reservation,
}

impl Rows {
    pub fn of(all: &Batch, memory: Reservation) -> Rows {
        Rows { columns: all.columns.iter().map(|column| Arc::new(column.flatten())).collect(), count: all.rows, memory }
    }

    pub fn vector(&self, column: usize) -> Vector {
        (*self.columns[column]).clone()
    }

    pub fn all(&self) -> Batch {
        Batch::new(self.columns.iter().map(|column| Column::from((**column).clone())).collect(), self.count)
    }

    pub fn reorder(&mut self, rows: &[u32]) {
        for column in &mut self.columns {
            *column = Arc::new(column.gather(rows));
        }
    }

    pub fn picked(&self, column: usize, rows: &Buffer<u32>) -> Column {
        Column::Indexed { indices: rows.clone(), entries: self.columns[column].clone() }
    }
}

/// Compact columns that grow.
pub struct Collector {
    types: Vec<Physical>,
    columns: Vec<VectorBuilder>,
    pub count: usize,
}

impl Collector {
    pub fn new(types: Vec<Physical>) -> Collector {
        Collector::with_capacity(types, 0)
    }

    pub fn with_capacity(types: Vec<Physical>, rows: usize) -> Collector {
        Collector { columns: types.iter().map(|&ty| VectorBuilder::with_capacity(ty, rows)).collect(), types, count: 0 }
    }

    /// One that starts with the rows of `first`, and has room for `rows` in all.
    pub fn starting_with(first: &Batch, rows: usize) -> Collector {
        let types = first.columns.iter().map(|column| column.vector().physical()).collect();
        let mut all = Collector::with_capacity(types, rows);
        all.append(first);
        all
    }

    pub fn append(&mut self, batch: &Batch) {
        for (builder, column) in self.columns.iter_mut().zip(&batch.columns) {
            builder.extend(column);
        }
        self.count += batch.rows;
    }

    /// `batch` is flat.
    pub fn append_range(&mut self, batch: &Batch, rows: Range<usize>) {
        for (builder, column) in self.columns.iter_mut().zip(&batch.columns) {
            builder.extend_range(column.vector(), rows.clone());
        }
        self.count += rows.len();
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(VectorBuilder::allocated_bytes).sum()
    }

    /// Leaves it empty.
    pub fn take(&mut self) -> Batch {
        let empty = self.types.iter().map(|&ty| VectorBuilder::new(ty)).collect();
        let columns = std::mem::replace(&mut self.columns, empty).into_iter().map(|column| column.finish().into());
        Batch::new(columns.collect(), std::mem::take(&mut self.count))
    }
}

/// One driver's rows, and the memory for them.
pub struct ReservedRows {
    pub rows: Collector,
    pub memory: Reservation,
}

/// `parts` is not empty.
pub fn concatenate(mut parts: Vec<ReservedRows>, mut memory: Reservation) -> Result<Rows> {
    let count = parts.iter().map(|part| part.rows.count).sum();
    if count > MAX_ROWS {
        bail!(PROGRAM_LIMIT_EXCEEDED, "{} cannot hold more than {MAX_ROWS} rows", memory.purpose());
    }
    let mut by_column: Vec<Vec<VectorBuilder>> = parts[0].rows.types.iter().map(|_| Vec::new()).collect();
    for part in &mut parts {
        for (pieces, piece) in by_column.iter_mut().zip(part.rows.columns.drain(..)) {
            pieces.push(piece);
        }
    }
    let mut clock = Instant::now();
    let bytes = by_column.iter().flatten().map(VectorBuilder::allocated_bytes).sum();
    let join = |pieces| Arc::new(VectorBuilder::concatenated(pieces));
    let columns = parallel::map_if(count > SHARE_ROWS, by_column, join);
    drop(parts);
    memory.claim(bytes)?;
    charge(memory.metrics(), &mut clock);
    Ok(Rows { columns, count, memory })
}
