//! A scan's filters, applied one after another in an order that is learned while running.

use std::sync::Arc;
use std::time::{Duration, Instant};

use veer_expr::{Batch, Column, Expr, KeyFilter, Predicate, Result, true_positions};

use super::morsel::Window;
use super::prune::rules_out;
use super::{ScanRequest, slots};
use crate::cache::Passing;

/// A key filter that passes more than this share of rows costs more than it saves the join.
const USEFUL_PASS_RATE: f64 = 0.75;
/// The rows on which a test is judged. Older measurements fade.
const TRIAL_ROWS: f64 = 8192.0;
const FIRST_PAUSE_WINDOWS: u32 = 16;

pub struct Test {
    pub condition: Condition,
    /// The columns that it reads, in the order of the filter's attributes.
    pub slots: Vec<usize>,
    /// Whether it must see only the rows that passed the tests before it in the list.
    ordered: bool,
}

pub enum Condition {
    Filter(Expr),
    Key(Arc<KeyFilter>),
}

impl Test {
    /// Filters on the same columns become one test, unless their order matters.
    pub fn list(request: &ScanRequest) -> Result<Vec<Test>> {
        let filters = request.filters.iter().flat_map(Expr::conjuncts);
        let (ordered, free): (Vec<_>, Vec<_>) = filters.partition(|filter| filter.can_fail() || filter.is_volatile());
        let mut merged: Vec<Vec<Expr>> = Vec::new();
        for filter in free {
            match merged.iter_mut().find(|terms| terms[0].attributes() == filter.attributes()) {
                Some(terms) => terms.push(filter.clone()),
                None => merged.push(vec![filter.clone()]),
            }
        }
        let filter = |expr: Expr, ordered| {
            Ok(Test { slots: slots(&request.columns, expr.attributes())?, condition: Condition::Filter(expr), ordered })
        };
        let keys = request.key_filters.iter().map(|(attribute, keys)| {
            let slots = slots(&request.columns, std::slice::from_ref(attribute))?;
            Ok(Test { condition: Condition::Key(keys.clone()), slots, ordered: false })
        });
        let free = merged.into_iter().map(|terms| filter(Expr::and(terms), false));
        free.chain(keys).chain(ordered.into_iter().map(|expr| filter(expr.clone(), true))).collect()
    }

    /// Whether it only compares a column with constants, which is cheap and gives the same rows every time.
    pub fn is_range(&self) -> bool {
        let is_bound = |term: &Expr| {
            term.as_comparison()
                .is_some_and(|(left, _, right)| left.as_attribute().is_some() && right.as_literal().is_some())
        };
        matches!(&self.condition, Condition::Filter(filter) if filter.conjuncts().iter().all(is_bound))
    }
}

/// One worker's state of a scan's tests.
#[derive(Default)]
pub struct Sieve {
    steps: Vec<Step>,
    /// The share of rows that lately passed every test, once there is a measurement.
    pub pass_rate: Option<f64>,
}

struct Step {
    test: usize,
    check: Check,
    /// For each entry of the current morsel's dictionary, whether it passes.
    passing: Option<Passing>,
    tested: f64,
    passed: f64,
    nanos: f64,
    paused_windows: u32,
    next_pause: u32,
}

enum Check {
    Filter(Predicate),
    Key(Arc<KeyFilter>),
}

impl Sieve {
    pub fn new(tests: &[Test]) -> Sieve {
        let steps = tests.iter().enumerate().map(|(test, Test { condition, .. })| Step {
            test,
            check: match condition {
                Condition::Filter(expr) => Check::Filter(Predicate::new(expr, expr.attributes())),
                Condition::Key(keys) => Check::Key(keys.clone()),
            },
            passing: None,
            tested: 0.0,
            passed: 0.0,
            nanos: 0.0,
            paused_windows: 0,
            next_pause: FIRST_PAUSE_WINDOWS,
        });
        Sieve { steps: steps.collect(), pass_rate: None }
    }

    pub fn forget_dictionaries(&mut self) {
        self.steps.iter_mut().for_each(|step| step.passing = None);
    }

    /// Narrows `window` to the rows that pass. `output` names the slots that are wanted afterwards.
    pub fn apply(&mut self, window: &mut Window, tests: &[Test], proven: &[bool], output: &[usize]) -> Result<()> {
        let before = window.len();
        for number in 0..self.steps.len() {
            let (step, later) = self.steps[number..].split_first_mut().expect("the step exists");
            if step.paused_windows > 0 {
                step.paused_windows -= 1;
                continue;
            }
            if proven[step.test] || window.len() == 0 {
                continue;
            }
            let test = &tests[step.test];
            let (started, loading, tested) = (Instant::now(), window.loading_time(&test.slots), window.len());
            let mut once_per_morsel = Duration::ZERO;
            if let Some(kept) = step.run(test, window, &mut once_per_morsel)? {
                let wanted =
                    |slot| output.contains(&slot) || later.iter().any(|step| tests[step.test].slots.contains(&slot));
                window.keep(kept, wanted);
            }
            // Pages are loaded whichever place a test has, unless hardly any row reaches it.
            let fixed = once_per_morsel + (window.loading_time(&test.slots) - loading);
            step.record(tested, window.len(), started.elapsed().saturating_sub(fixed));
        }
        let rate = window.len() as f64 / before as f64;
        self.pass_rate = Some(self.pass_rate.map_or(rate, |earlier| rate.max((earlier + rate) / 2.0)));
        let free = self.steps.partition_point(|step| !tests[step.test].ordered);
        self.steps[..free].sort_by(|a, b| a.cost_per_rejection().total_cmp(&b.cost_per_rejection()));
        Ok(())
    }
}

impl Step {
    /// The positions in the window that pass, or `None` if all are known to.
    fn run(&mut self, test: &Test, window: &mut Window, once_per_morsel: &mut Duration) -> Result<Option<Vec<u32>>> {
        if let [slot] = test.slots[..]
            && window.bounds(slot).is_some_and(|(low, high)| rules_out(&test.condition, low, high))
        {
            return Ok(Some(Vec::new()));
        }
        if let ([slot], false) = (&test.slots[..], test.ordered)
            && let Some(entries) = window.entry_count(*slot)?
        {
            self.passing.take_if(|passing| passing.entries.len() != entries);
            if self.passing.is_none() && entries <= window.expected_rows() / 3 {
                let started = Instant::now();
                self.passing = Some(self.check.on_entries((*window.dictionary(*slot)?).clone().into())?);
                *once_per_morsel = started.elapsed();
            }
            match &self.passing {
                Some(passing) if passing.count == entries => return Ok(None),
                Some(passing) if passing.count == 0 => return Ok(Some(Vec::new())),
                Some(passing) => return window.select(*slot, passing).map(Some),
                None => return self.check.select(vec![window.column(*slot)?.unindexed()], window.len()).map(Some),
            }
        }
        let columns = test.slots.iter().map(|&slot| window.column(slot)).collect::<Result<_>>()?;
        self.check.select(columns, window.len()).map(Some)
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
            (self.paused_windows, self.next_pause) = (self.next_pause, self.next_pause.saturating_mul(2));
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
