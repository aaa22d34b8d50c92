//! Sorted rows in memory, for which a window's calls are computed together.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use veer_expr::{
    BATCH_ROWS, Batch, Buffer, Column, Comparison, Expr, Result, SortOrder, Value, Vector, compare, true_flags,
};

use super::spec::{Origin, WindowSpec};
use super::values::Values;
use crate::pipeline::Morsel;
use crate::rows::Rows;

/// Morsels are short, so that several workers share one long partition.
const MORSEL_ROWS: usize = 4 * BATCH_ROWS;

/// Some whole partitions, or a part of one. Within it a row is known by its position.
pub(super) struct Bucket {
    pub window: Arc<WindowSpec>,
    pub input: Rows,
    rows: Buffer<u32>,
    pub partitions: Runs,
    peers: OnceLock<Runs>,
    pub beyond: Beyond,
}

/// What lies before and after a bucket that is only part of a partition.
#[derive(Default)]
pub(super) struct Beyond {
    pub rows: [usize; 2],
    /// The rows of its peer group, if it is part of one.
    pub peers: [usize; 2],
    /// The peer groups that end before it.
    pub groups: usize,
    pub remainder: Option<Box<dyn Remainder>>,
}

/// The rows of a partition that lie outside a bucket.
pub(super) trait Remainder: Send + Sync {
    /// `row` counts from the bucket's first.
    fn value(&self, expr: &Expr, row: i128) -> Result<Value>;

    /// A call's states over the chunks of so many rows just before and just after the bucket.
    fn states(&self, call: usize, rows: [usize; 2]) -> [Batch; 2];
}

impl Beyond {
    pub fn value(&self, expr: &Expr, row: i128) -> Result<Value> {
        self.remainder.as_ref().expect("only a long partition has rows beyond a bucket").value(expr, row)
    }

    pub fn states(&self, call: usize, rows: [usize; 2]) -> Option<[Batch; 2]> {
        Some(self.remainder.as_ref()?.states(call, rows))
    }
}

impl Bucket {
    /// `rows` is the order of `input`, which is not empty.
    pub fn new(window: &Arc<WindowSpec>, input: Rows, rows: Buffer<u32>, beyond: Beyond) -> Arc<Bucket> {
        let partitions = Runs::new(&input, &rows, &window.keys[..window.partition_keys], vec![false; rows.len()]);
        Arc::new(Bucket { window: window.clone(), input, rows, partitions, peers: OnceLock::new(), beyond })
    }

    /// The rows of a partition that tie in the order.
    #[inline]
    pub fn peers(&self) -> &Runs {
        self.peers.get_or_init(|| {
            let mut starts = vec![false; self.len() + 1];
            for &start in &self.partitions.bounds {
                starts[start as usize] = true;
            }
            starts.pop();
            Runs::new(&self.input, &self.rows, &self.window.keys[self.window.partition_keys..], starts)
        })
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

    /// The operator's rows, given the values of each call.
    pub fn output(self: Arc<Self>, calls: Vec<Values>) -> impl Iterator<Item = Morsel> + Send {
        let (count, calls) = (self.len(), Arc::<[Values]>::from(calls));
        (0..count).step_by(MORSEL_ROWS).map(move |first| {
            let (bucket, calls) = (self.clone(), calls.clone());
            let starts = (first..count.min(first + MORSEL_ROWS)).step_by(BATCH_ROWS);
            Box::new(starts.map(move |start| bucket.batch(&calls, start..count.min(start + BATCH_ROWS)))) as Morsel
        })
    }

    fn batch(&self, calls: &[Values], rows: Range<usize>) -> Result<Batch> {
        let column = |origin: &Origin| match *origin {
            Origin::Input(column) => Ok(self.input.picked(column, &self.rows.slice(rows.clone()))),
            Origin::Call(call) => calls[call].of(rows.clone()),
        };
        Ok(Batch::new(self.window.outputs.iter().map(column).collect::<Result<_>>()?, rows.len()))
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

/// A division of a bucket into consecutive runs.
pub(super) struct Runs {
    /// Each row's run.
    numbers: Vec<u32>,
    /// Where each run starts, and then where the last ends.
    pub bounds: Vec<u32>,
}

impl Runs {
    /// A run starts at each row that `starts` says so of, and wherever one of `keys` changes.
    fn new(input: &Rows, rows: &[u32], keys: &[(usize, SortOrder)], mut starts: Vec<bool>) -> Runs {
        for (column, _) in keys {
            mark_changes(&input.columns[*column].gather(rows), &mut starts);
        }
        starts[0] = true;
        let mut bounds = veer_expr::true_positions(&starts);
        bounds.push(starts.len() as u32);
        let number = |count: &mut u32, &starts: &bool| {
            *count += u32::from(starts);
            Some(*count - 1)
        };
        Runs { numbers: starts.iter().scan(0, number).collect(), bounds }
    }

    pub fn number(&self, row: usize) -> usize {
        self.numbers[row] as usize
    }

    pub fn around(&self, row: usize) -> Range<usize> {
        self.bounds[self.number(row)] as usize..self.bounds[self.number(row) + 1] as usize
    }
}
