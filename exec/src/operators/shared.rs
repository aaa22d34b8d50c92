//! Plans whose rows are read by name: shared subplans and recursion.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Mutex;
use veer_expr::{Batch, Column, Error, Result};
use veer_planner::PhysicalPlan;
use veer_planner::plan::SharedId;

use crate::context::Context;
use crate::flow::{Flow, Morsel, Sink, Source, in_batches};
use crate::key_table::KeyTable;
use crate::memory::Reservation;
use crate::pool::yield_now;
use crate::rows::{Job, Layout, Rows, concatenate};

async fn collect(input: &PhysicalPlan, context: &Context, job: Job<'_>) -> Result<Rows> {
    Layout::of(input).collect(context.open(input).await?, context, job).await
}

fn job(owner: &PhysicalPlan) -> Job<'_> {
    Job { purpose: "a common table expression", metrics: &owner.metrics }
}

/// The definition runs when its first reader asks for it.
pub async fn open_with(plan: &PhysicalPlan, id: SharedId, context: &Context) -> Result<Flow> {
    let (owner, outer) = (plan.clone(), context.clone());
    let rows = async move {
        let context = outer.clone();
        outer.spawn(async move { collect(&owner.inputs[0], &context, job(&owner)).await.map(Arc::new) }).await
    };
    let mut inner = context.clone();
    inner.shared.push((id, rows.boxed().shared()));
    Ok(inner.open(&plan.inputs[1]).await?.through(Some(&plan.metrics), || Ok))
}

pub async fn open_scan(plan: &PhysicalPlan, id: SharedId, positions: &[usize], context: &Context) -> Result<Flow> {
    let found = context.shared.iter().rfind(|(known, _)| *known == id);
    let rows = found.ok_or_else(|| Error::internal("a shared plan is out of scope"))?.1.clone().await?;
    Ok(Flow::of_batch(rows.batch(positions.iter().copied()), &plan.metrics).holding(rows))
}

/// A round runs only when its rows are asked for, so a LIMIT can end a recursion that has no end of its own.
pub fn recursion(plan: &PhysicalPlan, id: SharedId, distinct: bool, context: &Context) -> Flow {
    let seen = distinct.then(|| KeyTable::new(plan.columns.iter().map(|column| column.ty().physical()), 0));
    let memory = context.reservation(job(plan).purpose);
    let recursion = Recursion { plan: plan.clone(), id, context: context.clone(), last_round: None, seen, memory };
    Flow::new(Mutex::new(recursion), 0, &plan.metrics).ordered()
}

struct Recursion {
    plan: PhysicalPlan,
    id: SharedId,
    context: Context,
    last_round: Option<Arc<Rows>>,
    seen: Option<KeyTable>,
    memory: Reservation,
}

impl Recursion {
    async fn next_round(&mut self) -> Result<Batch> {
        yield_now().await;
        let (mut context, job) = (self.context.clone(), job(&self.plan));
        let input = &self.plan.inputs[usize::from(self.last_round.is_some())];
        context
            .shared
            .extend(self.last_round.take().map(|rows| (self.id, std::future::ready(Ok(rows)).boxed().shared())));
        let mut rows = collect(input, &context, job).await?;
        let all_columns = 0..rows.columns.len();
        if let Some(seen) = &mut self.seen {
            let all = rows.batch(all_columns.clone());
            let known = seen.len();
            let numbers = seen.insert(&all.columns.iter().map(Column::flatten).collect::<Vec<_>>());
            let mut is_taken = vec![false; seen.len() - known];
            let mut is_first = |number: u32| {
                (number as usize).checked_sub(known).is_some_and(|new| !std::mem::replace(&mut is_taken[new], true))
            };
            let new_rows = (0..).zip(numbers).filter(|&(_, number)| is_first(number)).map(|(row, _)| row).collect();
            self.memory.resize(seen.bytes())?;
            let mut kept = Layout::of(input).collector(self.memory.another());
            kept.push(all.retain(new_rows))?;
            rows = concatenate(vec![kept], &context, job).await?;
        }
        Ok(self.last_round.insert(Arc::new(rows)).batch(all_columns))
    }
}

impl Source for Mutex<Recursion> {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        async {
            let round = self.lock().await.next_round().await?;
            Ok((round.rows > 0).then(|| in_batches(round)))
        }
        .boxed()
    }
}
