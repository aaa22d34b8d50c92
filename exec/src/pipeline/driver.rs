//! One worker's part in running pipelines.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, mpsc};
use veer_expr::{Batch, Result};
use veer_planner::physical::Metrics;

use super::parts::{Morsel, Sink, Source, Transform};
use super::tally::Tally;
use crate::runtime::{charge, yield_now};

/// How long a driver runs before it lets others.
const TIME_SLICE: Duration = Duration::from_millis(4);
/// A batch that takes less time is not worth waking another driver for.
const WORTH_SHARING: Duration = Duration::from_micros(40);

#[derive(Clone)]
pub struct Step {
    pub create: Arc<dyn Fn() -> Box<dyn Transform> + Send + Sync>,
    /// Absent for a step that is part of the next operator.
    pub metrics: Option<Arc<Metrics>>,
    /// It gives one batch for each, from that batch alone, and has no effect.
    pub is_pure: bool,
}

pub struct Pipeline {
    pub source: Box<dyn Source>,
    pub metrics: Arc<Metrics>,
    /// A guess at the most rows that the source or any step gives.
    pub rows: u64,
    pub steps: Vec<Step>,
    /// Once a flag is set, no more input is wanted by the step of that number.
    pub satisfied: Vec<(usize, Arc<AtomicBool>)>,
    pub order: Order,
    /// The most drivers that may take part.
    pub width: usize,
    /// It starts only when all pipelines before it have ended.
    pub waits: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Order {
    /// Nothing depends on it, so the batches of a step that fans out may go to other drivers.
    Irrelevant,
    /// Each morsel is taken by one driver.
    WithinMorsels,
    /// A single driver must take the rows. Its morsels are small enough for others to compute ahead.
    OfSmallMorsels,
    /// A single driver must do everything.
    Total,
}

/// The pipelines that run at one time.
pub struct Phase {
    pipelines: Vec<Pipeline>,
    /// The drivers that have found every source empty. They wait for `shared`, until no other can send.
    idle: AtomicUsize,
    shared: Mutex<mpsc::Receiver<Shared>>,
}

/// A batch for the step at `depth` of a pipeline.
pub struct Shared {
    pipeline: usize,
    depth: usize,
    batch: Batch,
}

impl Phase {
    pub fn new(pipelines: Vec<Pipeline>, drivers: usize) -> (Arc<Phase>, mpsc::Sender<Shared>) {
        let (sender, receiver) = mpsc::channel(2 * drivers);
        (Arc::new(Phase { pipelines, idle: AtomicUsize::new(0), shared: Mutex::new(receiver) }), sender)
    }
}

pub struct Driver<S> {
    number: usize,
    pub sink: S,
    /// Those that the sink's time counts towards.
    metrics: Arc<Metrics>,
    slice_start: Instant,
}

/// A driver's own state of one pipeline.
struct Lane<'a> {
    phase: &'a Phase,
    number: usize,
    transforms: Vec<Box<dyn Transform>>,
    tally: Tally,
    /// The time that the latest batch took on its way to the sink.
    batch_time: Duration,
}

impl<S: Sink> Driver<S> {
    pub fn new(number: usize, sink: S, metrics: &Arc<Metrics>) -> Driver<S> {
        Driver { number, sink, metrics: metrics.clone(), slice_start: Instant::now() }
    }

    pub async fn run(&mut self, phase: &Phase, sender: mpsc::Sender<Shared>) -> Result<()> {
        let mut lane: Option<Lane> = None;
        for (number, pipeline) in phase.pipelines.iter().enumerate() {
            if self.number > 0 && (pipeline.is_ordered() || self.number >= pipeline.width) {
                continue;
            }
            let sender = Some(&sender).filter(|_| pipeline.order == Order::Irrelevant && pipeline.width == usize::MAX);
            while !pipeline.is_satisfied_from(0)
                && let Some(morsel) = pipeline.source.next_morsel().await?
            {
                let lane = self.enter(&mut lane, phase, number);
                self.run_from(0, morsel, lane, sender).await?;
            }
        }
        drop(sender);
        phase.idle.fetch_add(1, Relaxed);
        loop {
            let next = phase.shared.lock().await.recv().await;
            let Some(Shared { pipeline, depth, batch }) = next else { return Ok(()) };
            let lane = self.enter(&mut lane, phase, pipeline);
            self.run_from(depth, Box::new(std::iter::once(Ok(batch))), lane, None).await?;
        }
    }

    fn enter<'a, 'b>(&self, lane: &'b mut Option<Lane<'a>>, phase: &'a Phase, number: usize) -> &'b mut Lane<'a> {
        lane.take_if(|lane| lane.number != number);
        lane.get_or_insert_with(|| {
            let Pipeline { steps, metrics, .. } = &phase.pipelines[number];
            let of_steps = steps.iter().map(|step| step.metrics.clone());
            let tally =
                Tally::new([Some(metrics.clone())].into_iter().chain(of_steps).chain([Some(self.metrics.clone())]));
            let transforms = steps.iter().map(|step| (step.create)()).collect();
            Lane { phase, number, transforms, tally, batch_time: Duration::ZERO }
        })
    }

    pub fn finish(&mut self) -> Result<()> {
        let mut clock = Instant::now();
        self.sink.finish()?;
        charge(&self.metrics, &mut clock);
        Ok(())
    }

    /// Pushes a morsel through the steps from the one at `first` on.
    async fn run_from(
        &mut self,
        first: usize,
        mut morsel: Morsel,
        lane: &mut Lane<'_>,
        sender: Option<&mpsc::Sender<Shared>>,
    ) -> Result<()> {
        let pipeline = &lane.phase.pipelines[lane.number];
        // The transforms from `first` to before `depth` may have more to give.
        let mut depth = first;
        let mut clock = Instant::now();
        while !pipeline.is_satisfied_from(depth) {
            veer_expr::interrupt::point();
            let mut next =
                if depth == first { morsel.next().transpose()? } else { lane.transforms[depth - 1].resume()? };
            match &next {
                None if depth == first => break,
                None => (depth, clock) = (depth - 1, Instant::now()),
                // Whoever shared it has counted it.
                Some(_) if depth == first && first > 0 => {}
                Some(batch) => lane.tally.add(depth, batch.rows, &mut clock),
            }
            if let Some(sender) = sender.filter(|_| depth > 0) {
                lane.share(depth, &mut next, sender);
            }
            let start = clock;
            while let Some(batch) = next.take().filter(|batch| batch.rows > 0) {
                let Some(transform) = lane.transforms.get_mut(depth) else {
                    self.sink.push(batch)?;
                    lane.tally.add(depth + 1, 0, &mut clock);
                    lane.batch_time = clock - start;
                    self.sink.hand_on().await?;
                    clock = Instant::now();
                    break;
                };
                let output = next.insert(transform.start(batch)?);
                depth += 1;
                lane.tally.add(depth, output.rows, &mut clock);
                lane.batch_time = clock - start;
            }
            if clock - self.slice_start > TIME_SLICE {
                lane.tally.publish();
                yield_now().await;
                clock = Instant::now();
                self.slice_start = clock;
            }
        }
        lane.tally.publish();
        Ok(())
    }
}

impl Lane<'_> {
    /// Takes the batch, if an idle driver had better go on with it.
    fn share(&self, depth: usize, batch: &mut Option<Batch>, sender: &mpsc::Sender<Shared>) {
        if self.batch_time >= WORTH_SHARING
            && self.phase.idle.load(Relaxed) > 0
            && batch.as_ref().is_some_and(|batch| batch.rows > 0)
            && let Ok(room) = sender.try_reserve()
            && let Some(batch) = batch.take()
        {
            room.send(Shared { pipeline: self.number, depth, batch });
        }
    }
}

impl Pipeline {
    pub fn is_ordered(&self) -> bool {
        self.order >= Order::OfSmallMorsels
    }

    fn is_satisfied_from(&self, depth: usize) -> bool {
        self.satisfied.iter().any(|(step, satisfied)| *step >= depth && satisfied.load(Relaxed))
    }
}
