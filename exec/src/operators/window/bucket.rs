//! Sorted rows in memory, for which a window's calls are computed together.

use std::ops::Range;

use veer_expr::{Batch, Buffer, Column, Comparison, Expr, Result, Vector, compare, true_flags};

use super::long::Beyond;
use super::{Origin, Window};
use crate::rows::Rows;

/// Some whole partitions, or a part of one. Within it a row is known by its position.
pub(super) struct Bucket<'a> {
    pub window: &'a Window,
    pub input: &'a Rows,
    rows: Buffer<u32>,
    pub partitions: Stretches,
    /// The rows of a partition that tie in the order.
    pub peers: Stretches,
    pub beyond: Beyond<'a>,
}

impl<'a> Bucket<'a> {
    /// `rows` is the order of `input`, which is not empty.
    pub fn new(window: &'a Window, input: &'a Rows, rows: Buffer<u32>, beyond: Beyond<'a>) -> Bucket<'a> {
        let mut starts = vec![false; rows.len()];
        let (partition_keys, order_keys) = window.keys.split_at(window.partition_keys);
        let [partitions, peers] = [partition_keys, order_keys].map(|keys| {
            keys.iter().for_each(|(column, _)| mark_changes(&input.columns[*column].gather(&rows), &mut starts));
            Stretches::new(&mut starts)
        });
        Bucket { window, input, rows, partitions, peers, beyond }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn values(&self, expr: &Expr) -> Column {
        match self.window.place_of(expr) {
            Some(column) => self.input.picked(column, &self.rows),
            None => {
                Column::constant(expr.as_literal().expect("the rest have places"), expr.ty().physical(), self.len())
            }
        }
    }

    /// The operator's columns, given the values of each call by its number.
    pub fn output(&self, values_of: impl Fn(usize) -> Result<Column>) -> Result<Batch> {
        let column = |origin: &Origin| match *origin {
            Origin::Input(column) => Ok(self.input.picked(column, &self.rows)),
            Origin::Call(call) => values_of(call),
        };
        Ok(Batch::new(self.window.outputs.iter().map(column).collect::<Result<_>>()?, self.len()))
    }
}

/// Sets the flag of each value that differs from the one before.
pub(super) fn mark_changes(values: &Vector, starts: &mut [bool]) {
    if values.len() > 1 {
        let [earlier, later] = [0, 1].map(|skip| Column::from(values.slice(skip..values.len() - 1 + skip)));
        let same = true_flags(&compare(&earlier, Comparison::NotDistinct, &later).into());
        starts[1..].iter_mut().zip(same.iter()).for_each(|(starts, same)| *starts |= !same);
    }
}

/// A division of a bucket into consecutive stretches.
pub(super) struct Stretches {
    /// Each row's stretch.
    numbers: Vec<u32>,
    /// Where each stretch starts, and then where the last ends.
    pub bounds: Vec<u32>,
}

impl Stretches {
    fn new(starts: &mut [bool]) -> Stretches {
        starts[0] = true;
        let mut bounds = veer_expr::true_positions(starts);
        bounds.push(starts.len() as u32);
        let number = |count: &mut u32, &starts: &bool| {
            *count += u32::from(starts);
            Some(*count - 1)
        };
        Stretches { numbers: starts.iter().scan(0, number).collect(), bounds }
    }

    pub fn number(&self, row: usize) -> usize {
        self.numbers[row] as usize
    }

    pub fn around(&self, row: usize) -> Range<usize> {
        self.bounds[self.number(row)] as usize..self.bounds[self.number(row) + 1] as usize
    }
}
