//! Joins of every kind, with either side built.
//!
//! All algorithms share one shape. Take `orders LEFT JOIN customers ON customer = id AND since < day`, with the
//! customers 7, 9 and 7 on the *build side*:
//!
//! 1. An index maps each key to a *slot*, and the table lists the rows of each slot: 7 → slot 0 → rows 0 and 2.
//! 2. A *prober* looks up a batch of orders and lists the pairs with equal keys. It tests the *residual* `since < day`
//!    on them, and gives those that pass.
//! 3. It notes each order's *outcome*, and then gives the unmatched ones alone, as *unpaired* rows. Had the orders been
//!    built, their outcomes would be shared by all probers, and read when the last has ended.
//!
//! A broadcast join streams the probe side past one table. The shuffled and sort-merge joins make a table for each
//! partition. A nested loop has a single slot.

mod broadcast;
mod build;
mod concurrent;
mod first;
mod heavy_hitters;
mod index;
mod matches;
mod output;
mod partitioned;
mod probe;
mod ranges;
mod region;
mod sorted;
mod spec;
mod state;
mod table;
mod task;

use std::sync::Arc;

use futures::future::{Either, select};
use futures::{FutureExt, TryFutureExt};
use veer_expr::Result;
use veer_planner::RunningPlan;
use veer_planner::physical::Replanner;

use self::build::{Form, build};
pub use self::region::Region;
use self::spec::{JoinSpec, Roles, operator};
use super::context::Context;
use crate::pipeline::Flow;
use crate::rows::Layout;
use crate::runtime::Need;

pub async fn open(plan: &RunningPlan, context: &Context) -> Result<Flow> {
    match &plan.replanner {
        Some(replanner) => open_region(plan, replanner, context).await,
        None => open_as_planned(plan, context).await,
    }
}

/// Opens the joins under `root`, unless a better plan for them comes up first.
async fn open_region(root: &RunningPlan, replanner: &Arc<Replanner>, context: &Context) -> Result<Flow> {
    let (region, replacement) = Region::new(replanner);
    let mut inner = context.clone();
    inner.region = Some(Arc::new(region));
    let (better, bytes) = match select(replacement, open_as_planned(root, &inner).boxed()).await {
        Either::Left((Ok(replacement), _cancelled)) => replacement,
        Either::Left((Err(_no_new_plan), opening)) => return opening.await,
        Either::Right((flow, _)) => return flow,
    };
    let plan = root.replace_with(&better.plan);
    plan.metrics.decided(better.reason);
    // The finished stages outlive the joins that had reserved their memory. Those may not have let go yet.
    drop(inner);
    let mut memory = context.reservation("a join", &plan);
    memory.ask(bytes, Need::Working);
    Ok(context.open(&plan).await?.holding(memory))
}

async fn open_as_planned(plan: &RunningPlan, context: &Context) -> Result<Flow> {
    let join = operator(plan);
    let mut layout = Layout::of(&plan.inputs[1]);
    let spec = Arc::new(JoinSpec::new(plan, Roles::AsPlanned, &mut layout));
    let build_types = layout.types();
    let built = context
        .spawn({
            let (plan, spec, context) = (plan.clone(), spec.clone(), context.clone());
            async move {
                let input = context.open_as(&plan.inputs[1], &layout).await?;
                build(&plan, input, &layout, spec, context.region.as_deref(), &context).await
            }
        })
        .boxed()
        .shared();

    // The probing side opens meanwhile, and its scans wait for the filters that they need.
    let mut probe_context = context.clone();
    for (number, key) in join.keys.iter().enumerate() {
        let filter = || built.clone().map_ok(move |built| built.filters[number].clone()).boxed().shared();
        probe_context.filters.extend(key.filter.map(|id| (id, filter())));
    }
    let (built, probe) = match select(built, probe_context.open(&plan.inputs[0])).await {
        Either::Left((built, probe)) => (built?, probe),
        Either::Right((flow, built)) => (built.await?, std::future::ready(flow).boxed()),
    };
    drop(probe_context);
    if built.rows == 0 && join.drops_unmatched_probes() && plan.options.replan {
        plan.metrics.decided("replanned without the probing side, since the built side is empty".into());
        return Ok(Flow::default());
    }
    let probe = probe.await?.unordered();
    let pairs =
        if join.keys.is_empty() { plan.inputs[0].estimated_rows * built.rows as f64 } else { plan.estimated_rows };
    match &built.form {
        Form::Shared(shared) => Ok(broadcast::probe(shared.clone(), probe, &plan.metrics).fanning_out(pairs)),
        Form::Large(rows, algorithm) => {
            let sides = partitioned::Sides {
                spec,
                built: rows,
                build_types,
                misses: built.misses,
                algorithm: *algorithm,
                probe,
            };
            partitioned::open(plan, sides, context).await
        }
    }
}
