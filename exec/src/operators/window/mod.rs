//! Window functions. Whole partitions are dealt into buckets, and each bucket is sorted and computed by one worker.

mod aggregate;
mod frame;
mod functions;

use std::ops::Range;
use std::sync::Arc;

use veer_expr::{Attribute, Batch, Buffer, Column, Comparison, Expr, Result, SortOrder, compare, true_flags};
use veer_planner::PhysicalPlan;
use veer_planner::plan::{SortKey, WindowCall};

use super::sort::{SORT_BYTES_PER_ROW, SortColumn, sort_rows, sorted_rows};
use crate::context::Context;
use crate::flow::{Flow, deferred};
use crate::rows::{Job, Layout, Rows};
use crate::shuffle::{Shuffle, default_partitions};

/// A window operator's definition and its collected input.
struct Window {
    rows: Rows,
    /// The partition keys, and then the order keys.
    keys: Vec<SortColumn>,
    partition_keys: usize,
    calls: Vec<WindowCall>,
    /// Where each expression of the calls lies in `rows`.
    places: Vec<(Expr, usize)>,
    outputs: Vec<Origin>,
}

enum Origin {
    Input(usize),
    Call(usize),
}

pub async fn open(
    plan: &PhysicalPlan,
    partition: &[Expr],
    order: &[SortKey],
    calls: &[(Attribute, WindowCall)],
    context: &Context,
) -> Result<Flow> {
    let mut layout = Layout::default();
    let origin = |column: &Attribute| match calls.iter().position(|(result, _)| result == column) {
        Some(call) => Origin::Call(call),
        None => Origin::Input(layout.place(&column.into())),
    };
    let outputs = plan.columns.iter().map(origin).collect();
    let keys =
        partition.iter().map(|key| (key, SortOrder::default())).chain(order.iter().map(|key| (&key.expr, key.order)));
    let keys: Vec<_> = keys.map(|(expr, order)| (layout.place(expr), order)).collect();
    let calls: Vec<WindowCall> = calls.iter().map(|(_, call)| guarded(call)).collect();
    let varying = calls.iter().flat_map(WindowCall::expressions).filter(|expr| expr.as_literal().is_none());
    let places = varying.map(|expr| (expr.clone(), layout.place(expr))).collect();

    let input = layout.open(&plan.inputs[0], context).await?;
    let mut rows = layout.collect(input, context, Job { purpose: "a window", metrics: &plan.metrics }).await?;
    let count = rows.count;
    rows.memory.grow(count * SORT_BYTES_PER_ROW)?;
    let keys = keys.into_iter().map(|(column, order)| SortColumn { values: rows.vector(column), order }).collect();
    let window = Arc::new(Window { rows, keys, partition_keys: partition.len(), calls, places, outputs });
    let buckets = default_partitions(count * 4);
    if partition.is_empty() || buckets == 1 {
        let sorted = sorted_rows(window.keys.clone(), count, context).await?;
        return Ok(Flow::of_morsels([deferred(move || window.compute(sorted))], count, &plan.metrics).ordered());
    }
    let keys = window.keys[..partition.len()].iter().map(|key| key.values.clone()).collect();
    let shuffle = Arc::new(Shuffle::new(&window.rows, keys, buckets, context).await?);
    let morsel = |bucket: usize| {
        let (window, shuffle) = (window.clone(), shuffle.clone());
        deferred(move || {
            let mut rows = shuffle.rows_of(bucket);
            sort_rows(&window.keys, &mut rows);
            window.compute(rows)
        })
    };
    Ok(Flow::of_morsels((0..buckets).map(morsel), count, &plan.metrics))
}

/// The arguments are computed for all rows ahead, so those that can fail must skip the rows that the FILTER drops.
fn guarded(call: &WindowCall) -> WindowCall {
    let guard = |arg: &Expr| match arg.can_fail() && !call.filter.conjuncts().is_empty() {
        true => Expr::case([(call.filter.clone(), arg.clone())], Expr::null(arg.ty().clone())),
        false => arg.clone(),
    };
    WindowCall { args: call.args.iter().map(guard).collect(), ..call.clone() }
}

impl Window {
    /// `sorted` holds whole partitions.
    fn compute(&self, sorted: Vec<u32>) -> Result<Batch> {
        if sorted.is_empty() {
            return Ok(Batch::default());
        }
        let rows = Buffer::from(sorted);
        let mut starts = vec![false; rows.len()];
        let (partition_keys, order_keys) = self.keys.split_at(self.partition_keys);
        let partitions = Stretches::new(partition_keys, &rows, &mut starts);
        let peers = Stretches::new(order_keys, &rows, &mut starts);
        let bucket = Bucket { window: self, rows, partitions, peers };
        let column = |origin: &Origin| match *origin {
            Origin::Input(column) => Ok(self.rows.picked(column, &bucket.rows)),
            Origin::Call(call) => functions::compute(&self.calls[call], &bucket),
        };
        Ok(Batch::new(self.outputs.iter().map(column).collect::<Result<_>>()?, bucket.rows.len()))
    }
}

/// Some partitions, sorted. Within it a row is known by its position.
struct Bucket<'a> {
    window: &'a Window,
    rows: Buffer<u32>,
    partitions: Stretches,
    /// The rows of a partition that tie in the order.
    peers: Stretches,
}

impl Bucket<'_> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn values(&self, expr: &Expr) -> Column {
        match self.window.places.iter().find(|(known, _)| known == expr) {
            Some((_, column)) => self.window.rows.picked(*column, &self.rows),
            None => {
                Column::constant(expr.as_literal().expect("the rest have places"), expr.ty().physical(), self.len())
            }
        }
    }
}

/// A division of a bucket into consecutive stretches.
struct Stretches {
    /// Each row's stretch.
    numbers: Vec<u32>,
    /// Where each stretch starts, and then where the last ends.
    bounds: Vec<u32>,
}

impl Stretches {
    /// A stretch starts wherever one of `keys` changes, or `starts` says so already.
    fn new(keys: &[SortColumn], rows: &[u32], starts: &mut [bool]) -> Stretches {
        starts[0] = true;
        for key in keys.iter().filter(|_| rows.len() > 1) {
            let values = key.values.gather(rows);
            let [earlier, later] = [0, 1].map(|skip| Column::from(values.slice(skip..rows.len() - 1 + skip)));
            let same = true_flags(&compare(&earlier, Comparison::NotDistinct, &later).into());
            starts[1..].iter_mut().zip(same.iter()).for_each(|(starts, same)| *starts |= !same);
        }
        let mut bounds = veer_expr::true_positions(starts);
        bounds.push(rows.len() as u32);
        let number = |count: &mut u32, &starts: &bool| {
            *count += u32::from(starts);
            Some(*count - 1)
        };
        Stretches { numbers: starts.iter().scan(0, number).collect(), bounds }
    }

    fn number(&self, row: usize) -> usize {
        self.numbers[row] as usize
    }

    fn around(&self, row: usize) -> Range<usize> {
        self.bounds[self.number(row)] as usize..self.bounds[self.number(row) + 1] as usize
    }
}
