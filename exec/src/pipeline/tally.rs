//! One thread's rows and time for some operators. Their metrics are shared by all threads, so they hear of it only now and then.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use veer_planner::physical::Metrics;

pub struct Tally(Vec<Option<Counts>>);

struct Counts {
    metrics: Arc<Metrics>,
    rows: u64,
    nanos: u64,
}

impl Tally {
    /// The time of a step without metrics counts towards the next.
    pub fn new(metrics: impl Iterator<Item = Option<Arc<Metrics>>>) -> Tally {
        Tally(metrics.map(|metrics| Some(Counts { metrics: metrics?, rows: 0, nanos: 0 })).collect())
    }

    /// Counts some rows and the time since `clock`, which it restarts.
    pub fn add(&mut self, step: usize, rows: usize, clock: &mut Instant) {
        if let Some(counts) = &mut self.0[step] {
            let start = std::mem::replace(clock, Instant::now());
            counts.rows += rows as u64;
            counts.nanos += (*clock - start).as_nanos() as u64;
        }
    }

    pub fn publish(&mut self) {
        for Counts { metrics, rows, nanos } in
            self.0.iter_mut().flatten().filter(|counts| counts.rows + counts.nanos > 0)
        {
            metrics.rows.fetch_add(std::mem::take(rows), Relaxed);
            metrics.nanos.fetch_add(std::mem::take(nanos), Relaxed);
        }
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.publish();
    }
}
