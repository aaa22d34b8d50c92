//! One run of a physical plan: each operator with what was measured of it, and with the plan that took its place.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use veer_expr::{drop_with_stack, with_stack};

use super::{PhysicalPlan, Step};

const MAX_DECISIONS: usize = 20;

/// A cheap handle.
#[derive(Clone)]
pub struct RunningPlan(Arc<RunningStep>);

pub struct RunningStep {
    pub planned: PhysicalPlan,
    pub inputs: Vec<RunningPlan>,
    pub metrics: Arc<Metrics>,
    pub replacement: OnceLock<RunningPlan>,
}

impl RunningPlan {
    pub fn new(plan: &PhysicalPlan) -> RunningPlan {
        RunningPlan::continuing(plan, &HashMap::default())
    }

    /// The stages that `plan` takes over keep their measurements.
    pub fn replace_with(&self, plan: &PhysicalPlan) -> RunningPlan {
        let mut started = HashMap::default();
        let mut pending = vec![self];
        while let Some(step) = pending.pop() {
            started.insert(Arc::as_ptr(&step.planned.0), step);
            pending.extend(&step.inputs);
        }
        self.replacement.get_or_init(|| RunningPlan::continuing(plan, &started)).clone()
    }

    fn continuing(plan: &PhysicalPlan, started: &HashMap<*const Step, &RunningPlan>) -> RunningPlan {
        if let Some(&step) = started.get(&Arc::as_ptr(&plan.0)) {
            return step.clone();
        }
        let inputs = plan.inputs.iter().map(|input| with_stack(|| RunningPlan::continuing(input, started))).collect();
        let (metrics, replacement) = Default::default();
        RunningPlan(Arc::new(RunningStep { planned: plan.clone(), inputs, metrics, replacement }))
    }
}

impl std::ops::Deref for RunningPlan {
    type Target = RunningStep;

    fn deref(&self) -> &RunningStep {
        &self.0
    }
}

impl std::ops::Deref for RunningStep {
    type Target = Step;

    fn deref(&self) -> &Step {
        &self.planned
    }
}

impl Drop for RunningStep {
    fn drop(&mut self) {
        drop_with_stack(|| self.inputs.clear());
    }
}

/// What the executor measured of one operator, summed over its threads.
#[derive(Debug, Default)]
pub struct Metrics {
    pub rows: AtomicU64,
    /// Its own time, without that of its inputs.
    pub nanos: AtomicU64,
    pub has_started_scan: AtomicBool,
    /// These three are counted for a table with a log.
    pub files: AtomicU64,
    pub files_pruned: AtomicU64,
    pub rows_deleted: AtomicU64,
    pub row_groups: AtomicU64,
    pub row_groups_pruned: AtomicU64,
    /// By Bloom filters, by page indexes, and with their statistics in their place.
    pub row_groups_filtered: AtomicU64,
    pub rows_skipped: AtomicU64,
    pub row_groups_summarized: AtomicU64,
    pub bytes_read: AtomicU64,
    /// A scan's rows after pruning, and those of them that it has taken.
    pub rows_to_scan: AtomicU64,
    pub rows_scanned: AtomicU64,
    pub bytes_spilled: AtomicU64,
    /// The bytes that it has reserved.
    pub memory: AtomicU64,
    pub peak_memory: AtomicU64,
    /// What the executor chose from its measurements, in words.
    pub decisions: Mutex<Vec<String>>,
}

impl Metrics {
    /// An operator that runs many times, as in a recursion, lists each decision once.
    pub fn decided(&self, decision: String) {
        let mut decisions = self.decisions.lock();
        if decisions.len() < MAX_DECISIONS && !decisions.contains(&decision) {
            decisions.push(decision);
        }
    }
}
