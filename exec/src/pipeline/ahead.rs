//! Keeps the other workers busy while one driver takes rows in order: they compute the next morsels, and the pure steps
//! that follow.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Mutex;
use veer_expr::{BATCH_ROWS, Batch, Column, Result};
use veer_planner::physical::Metrics;

use super::driver::{Order, Pipeline, Step};
use super::parts::{Morsel, Source};
use super::tally::Tally;
use crate::runtime::{Task, Workers};

/// Results wait unreserved, so past this a worker leaves the rest of its morsel to the driver.
const MOST_EARLY_BYTES: usize = 4 << 20;

/// The same pipeline, computed ahead if that is allowed and worth it.
pub fn computed_ahead(mut pipeline: Pipeline, workers: &Workers) -> Pipeline {
    if pipeline.order != Order::OfSmallMorsels || workers.threads == 1 || pipeline.rows <= 8 * BATCH_ROWS as u64 {
        return pipeline;
    }
    let before_limits = pipeline.satisfied.iter().map(|(step, _)| *step).min().unwrap_or(usize::MAX);
    let pure = pipeline.steps.iter().take(before_limits).take_while(|step| step.is_pure).count();
    for (step, _) in &mut pipeline.satisfied {
        *step -= pure;
    }
    let (steps, metrics) = (pipeline.steps.drain(..pure).collect(), std::mem::take(&mut pipeline.metrics));
    let ahead = Ahead {
        source: pipeline.source,
        metrics,
        steps,
        started: VecDeque::new(),
        distance: 1,
        workers: workers.clone(),
    };
    Pipeline { source: Box::new(Mutex::new(ahead)), ..pipeline }
}

struct Ahead {
    source: Box<dyn Source>,
    metrics: Arc<Metrics>,
    steps: Arc<[Step]>,
    started: VecDeque<Task<Morsel>>,
    /// The morsels to have under way. It grows, so that a LIMIT wastes little.
    distance: usize,
    workers: Workers,
}

impl Source for Mutex<Ahead> {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        async {
            let ahead = &mut *self.lock().await;
            while ahead.started.len() < ahead.distance
                && let Some(morsel) = ahead.source.next_morsel().await?
            {
                let (metrics, steps) = (ahead.metrics.clone(), ahead.steps.clone());
                ahead.started.push_back(ahead.workers.spawn(async move { Ok(compute(morsel, metrics, &steps)) }));
            }
            ahead.distance = (2 * ahead.distance).min(2 * ahead.workers.threads);
            let Some(next) = ahead.started.pop_front() else { return Ok(None) };
            next.await.map(Some)
        }
        .boxed()
    }
}

/// The morsel's batches after the steps. An error keeps its place, since a LIMIT may stop short of it.
fn compute(morsel: Morsel, metrics: Arc<Metrics>, steps: &[Step]) -> Morsel {
    let mut tally = Tally::new([Some(metrics)].into_iter().chain(steps.iter().map(|step| step.metrics.clone())));
    let mut transforms: Vec<_> = steps.iter().map(|step| (step.create)()).collect();
    let mut morsel = morsel.fuse();
    let mut results = std::iter::from_fn(move || {
        let mut clock = Instant::now();
        let mut result = morsel.next()?;
        for step in 0..=transforms.len() {
            let Ok(batch) = result else { break };
            tally.add(step, batch.rows, &mut clock);
            result = match transforms.get_mut(step) {
                Some(transform) if batch.rows > 0 => transform.start(batch),
                _ => Ok(batch),
            };
        }
        tally.publish();
        Some(result)
    });
    let (mut early, mut bytes) = (Vec::new(), 0);
    while bytes < MOST_EARLY_BYTES
        && let Some(result) = results.next()
    {
        bytes += result.as_ref().map_or(MOST_EARLY_BYTES, made_bytes);
        early.push(result);
    }
    Box::new(early.into_iter().chain(results))
}

/// An indexed column shares its entries with the morsel.
fn made_bytes(batch: &Batch) -> usize {
    batch.columns.iter().filter(|column| matches!(column, Column::Flat(_))).map(|column| column.vector().bytes()).sum()
}
