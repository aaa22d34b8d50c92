//! A scan's filters, applied one after another in an order that is learned while running.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use veer_expr::{Batch, Column, KeyFilter, Predicate, Result, true_positions};

use super::block::Block;
use super::prune::rules_out;
use super::request::{Condition, Test};
use crate::cache::Passing;

/// A key filter that passes more than this share of rows costs more than it saves the join.
const USEFUL_PASS_RATE: f64 = 0.75;
/// The rows on which a test is judged. Older measurements fade.
const TRIAL_ROWS: f64 = 8192.0;
const FIRST_PAUSE_BLOCKS: u32 = 16;

/// One worker's state of a scan's tests.
#[derive(Default)]
pub struct AdaptiveFilter {
    timed: Vec<TimedTest>,
    /// The share of rows that lately passed every test, once there is a measurement.
    pub pass_rate: Option<f64>,
}

struct TimedTest {
    test: usize,
    check: Check,
    /// For each entry of the current morsel's dictionary, whether it passes.
    passing: Option<Passing>,
    tested: f64,
    passed: f64,
    nanos: f64,
    paused_blocks: u32,
    next_pause: u32,
}

enum Check {
    Filter(Predicate),
    Key(Arc<KeyFilter>),
}

impl AdaptiveFilter {
    pub fn new(tests: &[Test]) -> AdaptiveFilter {
        let timed = tests.iter().enumerate().map(|(test, Test { condition, .. })| TimedTest {
            test,
            check: match condition {
                Condition::Filter(expr) => Check::Filter(Predicate::new(expr, expr.attributes())),
                Condition::Key(keys) => Check::Key(keys.clone()),
            },
            passing: None,
            tested: 0.0,
            passed: 0.0,
            nanos: 0.0,
            paused_blocks: 0,
            next_pause: FIRST_PAUSE_BLOCKS,
        });
        AdaptiveFilter { timed: timed.collect(), pass_rate: None }
    }

    pub fn forget_dictionaries(&mut self) {
        self.timed.iter_mut().for_each(|timed_test| timed_test.passing = None);
    }

    /// Narrows `block` to the live rows that pass. `output` names the slots that are wanted afterwards.
    pub fn apply(&mut self, block: &mut Block, tests: &[Test], proven: &[bool], output: &[usize]) -> Result<()> {
        let before = block.len();
        let free = self.timed.partition_point(|timed_test| !tests[timed_test.test].is_ordered);
        self.run(0..free, block, tests, proven, output)?;
        // The first test is quickest on all rows, and one that can fail must not see a deleted row.
        if let Some(live) = block.undeleted() {
            block.keep(live, |slot| output.contains(&slot) || is_read_by(&self.timed[free..], tests, slot));
        }
        self.run(free..self.timed.len(), block, tests, proven, output)?;
        let rate = block.len() as f64 / before as f64;
        self.pass_rate = Some(self.pass_rate.map_or(rate, |earlier| rate.max((earlier + rate) / 2.0)));
        self.timed[..free].sort_by(|a, b| a.cost_per_rejection().total_cmp(&b.cost_per_rejection()));
        Ok(())
    }

    fn run(
        &mut self,
        numbers: Range<usize>,
        block: &mut Block,
        tests: &[Test],
        proven: &[bool],
        output: &[usize],
    ) -> Result<()> {
        for number in numbers {
            let (timed_test, later) = self.timed[number..].split_first_mut().expect("the test exists");
            if timed_test.paused_blocks > 0 {
                timed_test.paused_blocks -= 1;
                continue;
            }
            if proven[timed_test.test] || block.len() == 0 {
                continue;
            }
            let test = &tests[timed_test.test];
            let (started, loading, tested) = (Instant::now(), block.loading_time(&test.slots), block.len());
            let mut once_per_morsel = Duration::ZERO;
            if let Some(kept) = timed_test.run(test, block, &mut once_per_morsel)? {
                block.keep(kept, |slot| output.contains(&slot) || is_read_by(later, tests, slot));
            }
            // Pages are loaded whichever place a test has, unless hardly any row reaches it.
            let fixed = once_per_morsel + (block.loading_time(&test.slots) - loading);
            timed_test.record(tested, block.len(), started.elapsed().saturating_sub(fixed));
        }
        Ok(())
    }
}

fn is_read_by(timed: &[TimedTest], tests: &[Test], slot: usize) -> bool {
    timed.iter().any(|timed_test| tests[timed_test.test].slots.contains(&slot))
}

impl TimedTest {
    /// The positions in the block that pass, or `None` if all are known to.
    fn run(&mut self, test: &Test, block: &mut Block, once_per_morsel: &mut Duration) -> Result<Option<Vec<u32>>> {
        if let [slot] = test.slots[..]
            && block.bounds(slot).is_some_and(|(low, high)| rules_out(&test.condition, low, high))
        {
            return Ok(Some(Vec::new()));
        }
        if let ([slot], false) = (&test.slots[..], test.is_ordered)
            && let Some(entries) = block.entry_count(*slot)?
        {
            self.passing.take_if(|passing| passing.entries.len() != entries);
            if self.passing.is_none() && entries <= block.expected_rows() / 3 {
                let started = Instant::now();
                self.passing = Some(self.check.on_entries((*block.dictionary(*slot)?).clone().into())?);
                *once_per_morsel = started.elapsed();
            }
            match &self.passing {
                Some(passing) if passing.count == entries => return Ok(None),
                Some(passing) if passing.count == 0 => return Ok(Some(Vec::new())),
                Some(passing) => return block.select(*slot, passing).map(Some),
                None => return self.check.select(vec![block.column(*slot)?.unindexed()], block.len()).map(Some),
            }
        }
        let columns = test.slots.iter().map(|&slot| block.column(slot)).collect::<Result<_>>()?;
        self.check.select(columns, block.len()).map(Some)
    }

    fn record(&mut self, tested: usize, passed: usize, time: Duration) {
        let fade = if self.tested > 4.0 * TRIAL_ROWS { 0.75 } else { 1.0 };
        self.tested = self.tested * fade + tested as f64;
        self.passed = self.passed * fade + passed as f64;
        self.nanos = self.nanos * fade + time.as_nanos() as f64;
        if matches!(&self.check, Check::Key(keys) if !keys.is_steady())
            && self.tested >= TRIAL_ROWS
            && self.passed > self.tested * USEFUL_PASS_RATE
        {
            (self.paused_blocks, self.next_pause) = (self.next_pause, self.next_pause.saturating_mul(2));
            (self.tested, self.passed, self.nanos) = (0.0, 0.0, 0.0);
        }
    }

    /// Tests are best run in rising order of this. One that has not been measured goes last.
    fn cost_per_rejection(&self) -> f64 {
        if self.tested == 0.0 { f64::INFINITY } else { self.nanos / (self.tested - self.passed + 0.01) }
    }
}

impl Check {
    fn select(&mut self, columns: Vec<Column>, rows: usize) -> Result<Vec<u32>> {
        match self {
            Check::Filter(predicate) => predicate.select(&Batch::new(columns, rows)),
            Check::Key(keys) => Ok(true_positions(&keys.test(&columns[0].flatten()))),
        }
    }

    fn on_entries(&mut self, dictionary: Column) -> Result<Passing> {
        let count = dictionary.len();
        Ok(Passing::new(&self.select(vec![dictionary], count)?, count))
    }
}
