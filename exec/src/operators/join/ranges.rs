//! Narrows a join on inequalities to a range of each key's built rows, which are sorted.
//!
//! No row before the first whose running maximum reaches `x` can be at least `x`, and likewise from the other end with
//! the running minimum. So `x BETWEEN low AND high` and `y BETWEEN a AND b` both take two binary searches. The rows that
//! are left are still tested, so the bounds may be loose.

use std::ops::Range;

use veer_expr::{Column, Data, Vector, float_order_key, parallel};

use super::matches::{Matches, shares};
use crate::rows::Rows;

#[derive(Clone, Copy)]
pub(super) struct TableRange {
    pub column: usize,
    /// Whether the built value must be at most the probing one, rather than at least.
    pub is_below: bool,
}

#[derive(Default)]
pub(super) struct RangeIndex(Vec<Extremes>);

/// For one inequality, the running extreme of each slot's built values, which ascends.
struct Extremes {
    /// Where the rows descend, the words are flipped, and with them the inequality.
    flip: i64,
    is_below: bool,
    words: Vec<i64>,
}

/// Words in the order of the values. Very large decimals tie.
fn words(values: &Vector, flip: i64, null: i64) -> Vec<i64> {
    let mut words: Vec<i64> = match &values.data {
        Data::F64(values) => values.iter().map(|&value| float_order_key(value)).collect(),
        Data::I128(values) => {
            values.iter().map(|&value| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64).collect()
        }
        _ => values.as_i64().expect("the planner picks numbers").into_owned(),
    };
    for (row, word) in words.iter_mut().enumerate() {
        *word = if values.is_valid(row) { *word ^ flip } else { null };
    }
    words
}

impl RangeIndex {
    pub fn new(table: &Rows, matches: &Matches, ranges: &[TableRange], descends: bool) -> RangeIndex {
        let Matches::Many { starts, rows, .. } = matches else { return RangeIndex::default() };
        let (flip, shares) = (-i64::from(descends), shares(starts));
        let extremes = |range: &TableRange| {
            let (is_below, mut all) = (range.is_below != descends, vec![0; rows.len()]);
            let parts = parallel::split(&mut all, shares.iter().map(|ends| (ends[ends.len() - 1] - ends[0]) as usize));
            parallel::map(shares.iter().zip(parts), |(ends, part)| {
                let values = table.columns[range.column].gather(&rows[ends[0] as usize..][..part.len()]);
                part.copy_from_slice(&words(&values, flip, if is_below { i64::MAX } else { i64::MIN }));
                for slot in ends.windows(2) {
                    run_through(&mut part[(slot[0] - ends[0]) as usize..(slot[1] - ends[0]) as usize], is_below);
                }
            });
            Extremes { flip, is_below, words: all }
        };
        RangeIndex(ranges.iter().map(extremes).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|extremes| size_of_val(&extremes.words[..])).sum()
    }

    /// For each probing row, those of its slot's rows that may match.
    pub fn candidates(&self, matches: &Matches, slots: &[u32], probes: &[Column]) -> Vec<Range<usize>> {
        let mut all: Vec<_> = slots.iter().map(|&slot| 0..matches.of(slot).len()).collect();
        let Matches::Many { starts, .. } = matches else { return all };
        for (Extremes { flip, is_below, words: extremes }, probes) in self.0.iter().zip(probes) {
            let words = words(&probes.flatten(), *flip, if *is_below { i64::MIN } else { i64::MAX });
            for ((rows, word), &slot) in all.iter_mut().zip(words).zip(slots) {
                let extremes = &extremes[starts[slot as usize] as usize..starts[slot as usize + 1] as usize];
                match is_below {
                    true => rows.end = rows.end.min(extremes.partition_point(|&least| least <= word)),
                    false => rows.start = rows.start.max(extremes.partition_point(|&greatest| greatest < word)),
                }
            }
        }
        all
    }
}

/// Replaces each word by the least from it on, or else by the greatest up to it.
fn run_through(words: &mut [i64], is_below: bool) {
    if is_below {
        for row in (1..words.len()).rev() {
            words[row - 1] = words[row - 1].min(words[row]);
        }
    } else {
        for row in 1..words.len() {
            words[row] = words[row].max(words[row - 1]);
        }
    }
}
