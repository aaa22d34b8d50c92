//! One partition of a shuffle.

use std::ops::Range;
use std::sync::Arc;

use veer_expr::{Physical, Result};
use veer_planner::physical::Metrics;

use crate::pipeline::{Flow, Morsel};
use crate::rows::collected::{Collector, Rows};
use crate::rows::spill::Piece;
use crate::runtime::Reservation;

/// One partition's rows. Those that came from one driver are in the order in which they came.
#[derive(Clone, Default)]
pub struct Partition(pub Vec<Piece>);

impl Partition {
    pub fn rows(&self) -> usize {
        self.0.iter().map(|piece| piece.rows).sum()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|piece| piece.bytes).sum()
    }

    pub fn merged(partitions: &[Partition]) -> Partition {
        Partition(partitions.iter().flat_map(|partition| partition.0.iter().cloned()).collect())
    }

    /// `types` are those of the columns, in case there are no pieces.
    pub fn load(&self, types: &[Physical], mut memory: Reservation) -> Result<Rows> {
        memory.claim(self.bytes())?;
        if let [only] = &self.0[..] {
            return Ok(Rows::of(&only.load()?, memory));
        }
        let mut all = Collector::with_capacity(types.to_vec(), self.rows());
        for piece in &self.0 {
            piece.append_to(&mut all)?;
        }
        Ok(Rows::of(&all.take(), memory))
    }

    /// With a morsel for each piece.
    pub fn flow(&self, metrics: &Arc<Metrics>) -> Flow {
        let morsels =
            self.0.iter().cloned().map(|piece| Box::new(std::iter::once_with(move || piece.load())) as Morsel);
        Flow::of_morsels(morsels, self.rows(), metrics)
    }

    /// Cuts it between pieces, not by key, into parts of about `target` bytes.
    pub fn split(self, target: usize) -> Vec<Partition> {
        let sizes: Vec<usize> = self.0.iter().map(|piece| piece.bytes).collect();
        even_parts(&sizes, target).into_iter().map(|range| Partition(self.0[range].to_vec())).collect()
    }
}

/// Runs of `sizes` with about equal sums, as near to `target` as a whole number of them allows.
fn even_parts(sizes: &[usize], target: usize) -> Vec<Range<usize>> {
    let total: usize = sizes.iter().sum();
    let count = (total as f64 / target.max(1) as f64).round().max(1.0);
    let (mut parts, mut before): (Vec<Range<usize>>, usize) = (Vec::new(), 0);
    let mut current = None;
    for (number, &size) in sizes.iter().enumerate() {
        let part = ((before + size / 2) as f64 * count / total.max(1) as f64) as usize;
        match parts.last_mut() {
            Some(last) if current == Some(part) => last.end = number + 1,
            _ => parts.push(number..number + 1),
        }
        (current, before) = (Some(part), before + size);
    }
    parts
}
