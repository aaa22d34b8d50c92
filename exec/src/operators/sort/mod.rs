//! ORDER BY: whole, for the top rows only, or on disk.

mod external;
mod order;
mod presorted;

use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use veer_expr::{Batch, Buffer, Expr, KeyFilter, Physical, Result, SortOrder, true_positions};
use veer_planner::PhysicalPlan;
use veer_planner::physical::{FilterId, Metrics};
use veer_planner::plan::SortKey;

use self::external::{Merge, Runs};
use self::order::{SortColumn, sort_rows, sorted_rows};
use self::presorted::is_presorted;
use super::evaluated;
use crate::context::Context;
use crate::flow::{Flow, Sink, charge};
use crate::layout::Layout;
use crate::memory::{Need, Reservation};
use crate::rows::{Collector, Held, Rows, concatenate};
use crate::spill::Store;

/// The working memory of a sort, per row.
pub const SORT_BYTES_PER_ROW: usize = 32;
/// The rows beyond twice the wanted ones that a driver keeps before it drops the worst.
const TOP_SLACK: usize = 1024;

/// Each key's position in the collected rows, and its direction.
pub type Keys = Arc<[(usize, SortOrder)]>;

pub async fn open(
    plan: &PhysicalPlan,
    keys: &[SortKey],
    top: Option<u64>,
    bound: Option<FilterId>,
    context: &Context,
) -> Result<Flow> {
    if top.is_none() && plan.options.adaptive && is_presorted(plan, keys, context).await? {
        plan.metrics.decided("skipped the sort, since the files are in that order".into());
        let (input, columns) = (&plan.inputs[0], plan.columns.iter().map(Expr::from).collect());
        return Ok(evaluated(context.open(input).await?, columns, input, Some(&plan.metrics)).ordered());
    }
    sorted(plan, keys, top, bound, &plan.metrics, context).await
}

/// The columns of `plan` from its input's rows in order, which are counted in `output`.
pub async fn sorted(
    plan: &PhysicalPlan,
    keys: &[SortKey],
    top: Option<u64>,
    bound: Option<FilterId>,
    output: &Arc<Metrics>,
    context: &Context,
) -> Result<Flow> {
    let mut layout = Layout::default();
    let outputs: Vec<usize> = plan.columns.iter().map(|column| layout.place(&column.into())).collect();
    let keys: Keys = keys.iter().map(|key| (layout.place(&key.expr), key.order)).collect();
    let top = top.and_then(|top| top.try_into().ok()).zip(keys.first());
    let top =
        top.map_or_else(Top::all, |(rows, (_, order))| Top { rows, contenders: Arc::new(KeyFilter::leading(*order)) });
    let (mut context, memory) = (context.clone(), context.reservation("a sort", plan));
    let promise = std::future::ready(Ok(Some(top.contenders.clone()))).boxed().shared();
    context.filters.extend(bound.map(|id| (id, promise)));
    if let Some(first_pass) = plan.inputs.get(1) {
        let (flow, key) = (context.open(first_pass).await?, Keys::from([(0, keys[0].1)]));
        sort_flow(flow, &Layout::of(first_pass).types(), &key, &top, memory.another(), &context).await?;
    }
    let input = layout.open(&plan.inputs[0], &context).await?;
    match sort_flow(input, &layout.types(), &keys, &top, memory, &context).await? {
        Sorted::InMemory(rows, order) => {
            let order = Buffer::from(order);
            let sorted = Batch::new(outputs.iter().map(|&column| rows.picked(column, &order)).collect(), order.len());
            Ok(Flow::of_batch(sorted, output).ordered().holding(rows))
        }
        Sorted::Merged(merge) => Ok(merge.into_flow(output).through(None, move || {
            let outputs = outputs.clone();
            move |batch: Batch| Ok(batch.project(&outputs))
        })),
    }
}

/// The rows that are wanted, and the first keys that can still be among them.
#[derive(Clone)]
pub struct Top {
    rows: usize,
    contenders: Arc<KeyFilter>,
}

impl Top {
    pub fn all() -> Top {
        Top { rows: usize::MAX, contenders: Arc::new(KeyFilter::leading(SortOrder::default())) }
    }

    /// Keeps the wanted ones of some rows in `order`, and learns from the last of them.
    fn cut(&self, all: &Batch, keys: &Keys, order: &mut Vec<u32>) {
        if let Some(&last) = self.rows.checked_sub(1).and_then(|last| order.get(last)) {
            self.contenders.tighten(all.columns[keys[0].0].flatten().gather(&[last]));
        }
        order.truncate(self.rows);
    }
}

pub enum Sorted {
    /// With the order of the wanted rows.
    InMemory(Rows, Vec<u32>),
    Merged(Box<Merge>),
}

/// At least the wanted rows of `input`, in order.
pub async fn sort_flow(
    input: Flow,
    types: &[Physical],
    keys: &Keys,
    top: &Top,
    memory: Reservation,
    context: &Context,
) -> Result<Sorted> {
    let (store, metrics) = (Store::new(&memory), memory.metrics().clone());
    let sink = || Sorter {
        held: Held { rows: Collector::new(types.to_vec()), memory: memory.another() },
        runs: Runs::new(types, keys),
        store: store.clone(),
        keys: keys.clone(),
        top: top.clone(),
    };
    let parts = input.drain(context, &metrics, sink).await?;
    if parts.iter().any(|part| !part.runs.is_empty()) {
        let runs = context.map(parts, |mut part| part.spill().map(|()| part.runs)).await?;
        let runs = runs.into_iter().fold(Runs::new(types, keys), Runs::appended);
        return Ok(Sorted::Merged(Box::new(runs.merged(memory, context))));
    }
    let mut rows = concatenate(parts.into_iter().map(|part| part.held).collect(), memory, context).await?;
    let mut scratch = rows.memory.another();
    scratch.claim(rows.count * SORT_BYTES_PER_ROW)?;
    let mut clock = Instant::now();
    let mut order = sorted_rows(key_columns(&rows.all(), keys), rows.count, context).await?;
    top.cut(&rows.all(), keys, &mut order);
    charge(&metrics, &mut clock);
    drop(scratch);
    rows.memory.claim_more(size_of_val(&order[..]))?;
    Ok(Sorted::InMemory(rows, order))
}

fn key_columns(all: &Batch, keys: &Keys) -> Vec<SortColumn> {
    keys.iter().map(|&(column, order)| SortColumn { values: all.columns[column].flatten(), order }).collect()
}

pub fn order_of(all: &Batch, keys: &Keys) -> Vec<u32> {
    let mut order: Vec<u32> = (0..all.rows as u32).collect();
    sort_rows(&key_columns(all, keys), &mut order);
    order
}

/// One driver's rows, without those that cannot be among the top ones.
struct Sorter {
    held: Held,
    runs: Runs,
    store: Arc<Store>,
    keys: Keys,
    top: Top,
}

impl Sorter {
    /// Takes the held rows, and gives them with the order of the wanted ones.
    fn take_sorted(&mut self) -> (Batch, Vec<u32>) {
        let all = self.held.rows.take();
        let mut order = order_of(&all, &self.keys);
        self.top.cut(&all, &self.keys, &mut order);
        (all, order)
    }

    fn spill(&mut self) -> Result<()> {
        let (all, order) = self.take_sorted();
        self.runs.write(&all, &order, &self.store)?;
        self.held.memory.claim(0)
    }
}

impl Sink for Sorter {
    fn push(&mut self, batch: Batch) -> Result<()> {
        match self.top.rows {
            usize::MAX => self.held.rows.append(&batch),
            _ => {
                let contenders = self.top.contenders.test(&batch.columns[self.keys[0].0].flatten());
                self.held.rows.append(&batch.retain(true_positions(&contenders)));
            }
        }
        if self.held.rows.count > self.top.rows.saturating_mul(2).saturating_add(TOP_SLACK) {
            let (all, order) = self.take_sorted();
            self.held.rows.append(&all.select(&order.into()));
        }
        let Held { rows, memory } = &mut self.held;
        // A sort that has spilled gains little from long runs, so it leaves the pool to others.
        let needed = rows.bytes() + rows.count * SORT_BYTES_PER_ROW;
        let keeps = (self.runs.is_empty() || needed <= 8 * memory.allowance()) && memory.ask(needed, Need::Working);
        if keeps { Ok(()) } else { self.spill() }
    }
}
