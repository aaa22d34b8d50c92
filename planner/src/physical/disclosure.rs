//! Which of a plan's measurements its user may see.
//!
//! Above a concealed view, memory, adaptive decisions and the rows read before an early stop all vary with the rows that
//! the view hides: those decide how many workers take part, and which stage ends first. So such a plan shows only the
//! row counts that follow from the visible rows alone.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;

use super::{Metrics, Operator, RunningPlan};

pub(super) enum Disclosure {
    Full,
    /// Of these operators.
    RowCounts(HashSet<*const Metrics>),
}

impl RunningPlan {
    pub fn reads_concealed_view(&self) -> bool {
        self.is_concealed_view()
            || self.inputs.iter().any(|input| veer_expr::with_stack(|| input.reads_concealed_view()))
    }

    fn is_concealed_view(&self) -> bool {
        matches!(&self.operator, Operator::Barrier { barrier, .. } if barrier.is_concealed())
    }

    pub(super) fn shown_inputs(&self) -> &[RunningPlan] {
        if self.is_concealed_view() { &[] } else { &self.inputs }
    }

    /// Those of its inputs that it reads to their end, with no runtime filter of its own.
    fn inputs_read_in_full(&self) -> &[RunningPlan] {
        match &self.operator {
            Operator::Join(_) | Operator::Recursive { .. } => &[],
            Operator::Limit { count: Some(_), .. } | Operator::Sort { bound: Some(_), .. } => &[],
            Operator::With { .. } => &self.inputs[1..],
            _ => self.shown_inputs(),
        }
    }
}

impl Disclosure {
    pub fn of(root: &RunningPlan) -> Disclosure {
        if !root.reads_concealed_view() {
            return Disclosure::Full;
        }
        let mut counted = HashSet::default();
        let mut pending = vec![root];
        while let Some(plan) = pending.pop() {
            counted.insert(Arc::as_ptr(&plan.metrics));
            pending.extend(plan.inputs_read_in_full());
        }
        Disclosure::RowCounts(counted)
    }

    /// The plan to show in the place of `plan`.
    pub fn shown<'a>(&self, plan: &'a RunningPlan) -> &'a RunningPlan {
        match self {
            Disclosure::Full => as_it_ran(plan),
            Disclosure::RowCounts(_) => plan,
        }
    }

    pub fn rows(&self, plan: &RunningPlan) -> Option<u64> {
        match self {
            Disclosure::RowCounts(counted) if !counted.contains(&Arc::as_ptr(&plan.metrics)) => None,
            _ => Some(as_it_ran(plan).metrics.rows.load(Relaxed)),
        }
    }

    pub fn metrics<'a>(&self, plan: &'a RunningPlan) -> Option<&'a Metrics> {
        matches!(self, Disclosure::Full).then_some(&*plan.metrics)
    }
}

fn as_it_ran(mut plan: &RunningPlan) -> &RunningPlan {
    while let Some(replacement) = plan.replacement.get() {
        plan = replacement;
    }
    plan
}
