//! The rows of an operator, before they are computed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures::future::try_join_all;
use parking_lot::Mutex;
use veer_expr::{BATCH_ROWS, Batch, Result};
use veer_planner::physical::Metrics;

use super::ahead::computed_ahead;
use super::driver::{Driver, Order, Phase, Pipeline, Step};
use super::errors::{ErrorMap, MappedErrors};
use super::parts::{Morsel, Sink, Source, Transform, in_batches};
use crate::runtime::Workers;

/// One pipeline, or several for a union or an outer join.
#[derive(Default)]
pub struct Flow(Vec<Pipeline>);

impl Flow {
    pub fn new(source: impl Source + 'static, rows: u64, metrics: &Arc<Metrics>) -> Flow {
        let (source, metrics) = (Box::new(source), metrics.clone());
        Flow(vec![Pipeline {
            source,
            metrics,
            rows,
            steps: vec![],
            satisfied: vec![],
            order: Order::WithinMorsels,
            width: usize::MAX,
            waits: false,
        }])
    }

    pub fn of_morsels(morsels: impl IntoIterator<Item = Morsel>, rows: usize, metrics: &Arc<Metrics>) -> Flow {
        Flow::new(Mutex::new(VecDeque::from_iter(morsels)), rows as u64, metrics)
    }

    pub fn of_batch(all: Batch, metrics: &Arc<Metrics>) -> Flow {
        let rows = all.rows;
        Flow::of_morsels(in_batches(all).map(|batch| Box::new(std::iter::once(batch)) as Morsel), rows, metrics)
    }

    pub fn ordered(self) -> Flow {
        self.in_order(Order::Total)
    }

    /// The same, where a few morsels for each worker fit in memory.
    pub fn ordered_in_small_morsels(self) -> Flow {
        self.in_order(Order::OfSmallMorsels)
    }

    fn in_order(mut self, order: Order) -> Flow {
        for pipeline in &mut self.0 {
            pipeline.order = order;
        }
        self
    }

    pub fn is_ordered(&self) -> bool {
        self.0.iter().any(Pipeline::is_ordered)
    }

    /// Gives up the order, except where a limit depends on it.
    pub fn unordered(mut self) -> Flow {
        for pipeline in self.0.iter_mut().filter(|pipeline| !pipeline.is_ordered() || pipeline.satisfied.is_empty()) {
            pipeline.order = Order::Irrelevant;
        }
        self
    }

    /// Says that the last step may give this many rows, so that there are drivers to share them.
    pub fn fanning_out(mut self, rows: f64) -> Flow {
        /// Fewer are done before others could join in.
        const LEAST_ROWS: f64 = (16 * BATCH_ROWS) as f64;
        if let Some(pipeline) = self.0.first_mut().filter(|_| rows >= LEAST_ROWS) {
            pipeline.rows = pipeline.rows.max((rows as u64).min(u32::MAX.into()));
        }
        self
    }

    pub fn narrowed(mut self, drivers: usize) -> Flow {
        for pipeline in &mut self.0 {
            pipeline.width = pipeline.width.min(drivers);
        }
        self
    }

    pub fn union(mut self, other: Flow) -> Flow {
        self.0.extend(other.0);
        self
    }

    /// The union with rows that are known only when these have all been read.
    pub fn followed_by(self, mut later: Flow) -> Flow {
        for pipeline in &mut later.0 {
            pipeline.waits = true;
        }
        self.union(later)
    }

    pub fn through<T: Transform + 'static>(
        self,
        metrics: Option<&Arc<Metrics>>,
        create: impl Fn() -> T + Send + Sync + 'static,
    ) -> Flow {
        self.with_step(Step { create: Arc::new(move || Box::new(create())), metrics: metrics.cloned(), is_pure: false })
    }

    /// The same for a function of each batch alone, which has no effect.
    pub fn mapped<F: FnMut(Batch) -> Result<Batch> + Send + 'static>(
        self,
        metrics: Option<&Arc<Metrics>>,
        create: impl Fn() -> F + Send + Sync + 'static,
    ) -> Flow {
        self.with_step(Step { create: Arc::new(move || Box::new(create())), metrics: metrics.cloned(), is_pure: true })
    }

    /// Keeps the columns at these positions.
    pub fn projected(self, columns: Vec<usize>) -> Flow {
        self.mapped(None, move || {
            let columns = columns.clone();
            move |batch: Batch| Ok(batch.project(&columns))
        })
    }

    fn with_step(mut self, step: Step) -> Flow {
        for pipeline in &mut self.0 {
            pipeline.steps.push(step.clone());
        }
        self
    }

    /// Keeps `memory` reserved until the rows have been read.
    pub fn holding(self, memory: impl Send + Sync + 'static) -> Flow {
        self.mapped(None, move || {
            let _ = &memory;
            Ok
        })
    }

    /// Applies to the errors of the source and of the steps so far, and not to those of later steps.
    pub fn map_errors(self, map: ErrorMap) -> Flow {
        let pipelines = self.0.into_iter().map(|mut pipeline| {
            for step in &mut pipeline.steps {
                let (create, map) = (step.create.clone(), map.clone());
                step.create = Arc::new(move || Box::new(MappedErrors(create(), map.clone())));
            }
            Pipeline { source: Box::new(MappedErrors(pipeline.source, map.clone())), ..pipeline }
        });
        Flow(pipelines.collect())
    }

    /// Stops producing rows once `satisfied` is set.
    pub fn until(mut self, satisfied: &Arc<AtomicBool>) -> Flow {
        for pipeline in &mut self.0 {
            pipeline.satisfied.push((pipeline.steps.len(), satisfied.clone()));
        }
        self
    }

    /// Runs pipelines that are all ordered into `sink`.
    pub async fn drain_in_order<S: Sink>(self, workers: &Workers, metrics: &Arc<Metrics>, sink: S) -> Result<S> {
        let mut sink = Some(sink);
        Ok(self.drain(workers, metrics, || sink.take().expect("ordered rows have one driver")).await?.swap_remove(0))
    }

    /// Runs the pipelines into one sink per driver. The sinks' time counts towards `metrics`.
    pub async fn drain<S: Sink>(
        self,
        workers: &Workers,
        metrics: &Arc<Metrics>,
        mut create_sink: impl FnMut() -> S,
    ) -> Result<Vec<S>> {
        let parallel_rows: u64 =
            self.0.iter().filter(|pipeline| !pipeline.is_ordered()).map(|pipeline| pipeline.rows).sum();
        let drivers = (parallel_rows as usize).div_ceil(BATCH_ROWS).clamp(1, workers.threads);
        let mut drivers: Vec<_> = (0..drivers).map(|number| Driver::new(number, create_sink(), metrics)).collect();
        let mut pipelines = self.0.into_iter().map(|pipeline| computed_ahead(pipeline, workers)).peekable();
        loop {
            let first = pipelines.next();
            let together = std::iter::from_fn(|| pipelines.next_if(|pipeline| !pipeline.waits));
            let (phase, sender) = Phase::new(first.into_iter().chain(together).collect(), drivers.len());
            let is_last = pipelines.peek().is_none();
            let is_alone = drivers.len() == 1;
            let runs = drivers.into_iter().map(move |mut driver| {
                let (phase, sender) = (phase.clone(), sender.clone());
                async move {
                    driver.run(&phase, sender).await?;
                    if is_last {
                        driver.finish()?;
                    }
                    Ok(driver)
                }
            });
            let runs: Vec<_> = runs.collect();
            drivers = match is_alone {
                true => try_join_all(runs).await?,
                false => try_join_all(runs.into_iter().map(|run| workers.spawn(run))).await?,
            };
            if is_last {
                return Ok(drivers.into_iter().map(|driver| driver.sink).collect());
            }
        }
    }
}
