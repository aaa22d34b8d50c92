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
use crate::flow::{Flow, Morsel, in_batches_holding, lazy};
use crate::partition::{Partition, Shuffle, Sizing};
use crate::rows::{Layout, Rows};

struct Window {
    /// The partition keys, and then the order keys, by their places in the collected rows.
    keys: Vec<(usize, SortOrder)>,
    partition_keys: usize,
    calls: Vec<WindowCall>,
    /// Where each expression of the calls lies in the collected rows.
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

    let window = Arc::new(Window { keys, partition_keys: partition.len(), calls, places, outputs });
    let (input, memory) = (layout.open(&plan.inputs[0], context).await?, context.reservation("a window", plan));
    if partition.is_empty() {
        let mut rows = layout.collect(input, memory, context).await?;
        rows.memory.claim_more(rows.count * SORT_BYTES_PER_ROW)?;
        let (count, sorted) = (rows.count, sorted_rows(window.keys_of(&rows), rows.count, context).await?);
        return Ok(Flow::of_morsels([lazy(move || window.results(rows, sorted))], count, &plan.metrics).ordered());
    }
    let places = window.keys[..partition.len()].iter().map(|(place, _)| *place).collect();
    let shuffle = Shuffle::new(places, Sizing::initial_count(&plan.options), &memory);
    let buckets = Sizing::new(plan, context.threads, &memory).tasks(&layout.shuffle(input, shuffle, context).await?);
    let count = buckets.iter().map(Partition::rows).sum();
    let morsel = |bucket: Partition| {
        let (window, types, memory) = (window.clone(), layout.types(), memory.another());
        lazy(move || {
            let mut rows = Rows::load(&bucket, &types, memory)?;
            rows.memory.claim_more(rows.count * SORT_BYTES_PER_ROW)?;
            let mut sorted: Vec<u32> = (0..rows.count as u32).collect();
            sort_rows(&window.keys_of(&rows), &mut sorted);
            window.results(rows, sorted)
        })
    };
    Ok(Flow::of_morsels(buckets.into_iter().map(morsel), count, &plan.metrics))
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
    fn keys_of(&self, rows: &Rows) -> Vec<SortColumn> {
        self.keys.iter().map(|&(column, order)| SortColumn { values: rows.vector(column), order }).collect()
    }

    /// `input` holds whole partitions, and `sorted` is their order.
    fn results(&self, input: Rows, sorted: Vec<u32>) -> Result<Morsel> {
        if sorted.is_empty() {
            return Ok(Box::new(std::iter::empty()));
        }
        let (rows, keys) = (Buffer::from(sorted), self.keys_of(&input));
        let mut starts = vec![false; rows.len()];
        let (partition_keys, order_keys) = keys.split_at(self.partition_keys);
        let partitions = Stretches::new(partition_keys, &rows, &mut starts);
        let peers = Stretches::new(order_keys, &rows, &mut starts);
        let bucket = Bucket { window: self, input: &input, rows, partitions, peers };
        let column = |origin: &Origin| match *origin {
            Origin::Input(column) => Ok(input.picked(column, &bucket.rows)),
            Origin::Call(call) => functions::compute(&self.calls[call], &bucket),
        };
        let all = Batch::new(self.outputs.iter().map(column).collect::<Result<_>>()?, input.count);
        Ok(in_batches_holding(all, input.memory))
    }
}

/// Some partitions, sorted. Within it a row is known by its position.
struct Bucket<'a> {
    window: &'a Window,
    input: &'a Rows,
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
            Some((_, column)) => self.input.picked(*column, &self.rows),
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
