//! Plans whose rows are read by name: shared subplans and recursion.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Mutex;
use veer_expr::{Error, Result};
use veer_planner::RunningPlan;
use veer_planner::plan::SharedId;

use super::context::Context;
use crate::pipeline::{Flow, Morsel, Sink, Source};
use crate::rows::{Layout, Partition, SeenRows, Shuffle, read_pieces};
use crate::runtime::{Reservation, yield_now};

#[derive(Clone)]
pub struct SharedRows {
    rows: Arc<Partition>,
    /// Readers keep the order of a definition that has one, as they do in PostgreSQL.
    is_ordered: bool,
}

fn storage(owner: &RunningPlan, context: &Context) -> Shuffle {
    Shuffle::new(Vec::new(), 1, &context.reservation("a common table expression", owner))
}

async fn collect(input: &RunningPlan, flow: Flow, storage: Shuffle, context: &Context) -> Result<Partition> {
    Ok(Layout::of(input).shuffle(flow, storage, context).await?.swap_remove(0))
}

async fn materialize(definition: RunningPlan, storage: Shuffle, context: Context) -> Result<SharedRows> {
    let flow = context.open(&definition).await?;
    let is_ordered = flow.is_ordered();
    Ok(SharedRows { rows: Arc::new(collect(&definition, flow, storage, &context).await?), is_ordered })
}

/// The definition runs when its first reader asks for it.
pub async fn open_with(plan: &RunningPlan, id: SharedId, context: &Context) -> Result<Flow> {
    let (definition, storage, outer) = (plan.inputs[0].clone(), storage(plan, context), context.clone());
    let rows = async move { outer.spawn(materialize(definition, storage, outer.clone())).await };
    let mut inner = context.clone();
    inner.shared.push((id, rows.boxed().shared()));
    Ok(inner.open(&plan.inputs[1]).await?.through(Some(&plan.metrics), || Ok))
}

pub async fn open_scan(plan: &RunningPlan, id: SharedId, positions: &[usize], context: &Context) -> Result<Flow> {
    let found = context.shared.iter().rfind(|(known, _)| *known == id);
    let SharedRows { rows, is_ordered } =
        found.ok_or_else(|| Error::internal("a shared plan is out of scope"))?.1.clone().await?;
    let flow = rows.flow(&plan.metrics).projected(positions.to_vec());
    Ok(if is_ordered { flow.ordered() } else { flow })
}

/// A round runs only when its rows are asked for, so a LIMIT can end a recursion that has no end of its own.
pub fn recursion(plan: &RunningPlan, id: SharedId, distinct: bool, context: &Context) -> Flow {
    let seen = distinct.then(|| SeenRows::new(&Layout::of(plan).types(), context.threads));
    let storage = storage(plan, context);
    let memory = storage.store.reservation();
    let recursion =
        Recursion { plan: plan.clone(), id, context: context.clone(), storage, last_round: None, seen, memory };
    Flow::new(Mutex::new(recursion), 0, &plan.metrics).ordered()
}

struct Recursion {
    plan: RunningPlan,
    id: SharedId,
    context: Context,
    storage: Shuffle,
    last_round: Option<Arc<Partition>>,
    seen: Option<SeenRows>,
    memory: Reservation,
}

impl Recursion {
    async fn next_round(&mut self) -> Result<Partition> {
        yield_now().await;
        let mut context = self.context.clone();
        let input = &self.plan.inputs[usize::from(self.last_round.is_some())];
        let earlier = self.last_round.take().map(|rows| SharedRows { rows, is_ordered: false });
        context.shared.extend(earlier.map(|rows| (self.id, std::future::ready(Ok(rows)).boxed().shared())));
        let mut rows = collect(input, context.open(input).await?, self.storage.clone(), &context).await?;
        if let Some(seen) = &mut self.seen {
            let memory_per_step = self.memory.partition_limit().min(1 << 20) * context.threads;
            let mut kept = self.storage.partitioner(Layout::of(input).types());
            for part in rows.split(memory_per_step) {
                for batch in seen.keep_new(read_pieces(part.0).collect::<Result<_>>()?) {
                    kept.push(batch)?;
                }
                self.memory.claim(seen.bytes())?;
            }
            kept.finish()?;
            rows = self.storage.partitions([kept.into_divided()]).swap_remove(0);
        }
        self.last_round = Some(Arc::new(rows.clone()));
        Ok(rows)
    }
}

impl Source for Mutex<Recursion> {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        async {
            let round = self.lock().await.next_round().await?;
            Ok((round.rows() > 0).then(|| read_pieces(round.0)))
        }
        .boxed()
    }
}
