//! Sums, counts and means of integers over any frames in O(n): a frame's state is a difference of running totals.

use veer_expr::aggregate::AggregateFunction;
use veer_expr::{Physical, Vector};

use super::frame::Pieces;

/// For each column of the state, the totals of the rows before each row.
pub(super) struct Prefixes(Vec<Totals>);

struct Totals {
    sums: Vec<i128>,
    /// Of the values that are not NULL.
    counts: Vec<u32>,
}

impl Prefixes {
    pub fn suit(function: &AggregateFunction) -> bool {
        let integers = function.state.iter().all(|state| matches!(state, Physical::I64 | Physical::I128));
        integers && matches!(&*function.name, "sum" | "count" | "avg")
    }

    /// From the state of each row alone. `None` if one is so large that the totals could overflow.
    pub fn new(states: &[Vector]) -> Option<Prefixes> {
        let totals = |state: &Vector| {
            let (mut sums, mut counts) = (vec![0; state.len() + 1], vec![0; state.len() + 1]);
            for (row, &value) in state.as_i64()?.iter().enumerate() {
                let valid = state.is_valid(row);
                sums[row + 1] = sums[row] + i128::from(value * i64::from(valid));
                counts[row + 1] = counts[row] + u32::from(valid);
            }
            Some(Totals { sums, counts })
        };
        states.iter().map(totals).collect::<Option<_>>().map(Prefixes)
    }

    pub fn states(&self, frames: &[Pieces]) -> Vec<Vector> {
        let state = |Totals { sums, counts }: &Totals| {
            let totals =
                frames.iter().map(|frame| frame.iter().map(|rows| sums[rows.end] - sums[rows.start]).sum::<i128>());
            let valid = frames.iter().map(|frame| frame.iter().any(|rows| counts[rows.end] > counts[rows.start]));
            match totals.clone().map(i64::try_from).collect::<Result<Vec<_>, _>>() {
                Ok(narrow) => Vector::new(narrow, Some(valid.collect())),
                Err(_) => Vector::new(totals.collect::<Vec<_>>(), Some(valid.collect())),
            }
        };
        self.0.iter().map(state).collect()
    }
}
