//! The share of rows that pass a condition.

use std::sync::Arc;

use veer_expr::{Attribute, Batch, Comparison, Expr, Op, Predicate, with_stack};

use super::{Estimator, Spread, match_probability};
use crate::plan::{Node, Plan, Scan};

/// The share assumed where nothing is known.
const UNKNOWN: f64 = 0.25;
/// A longer condition takes more time on the sample than a good estimate is likely to save.
const MAX_SAMPLED_PARTS: usize = 500;

/// The outcome of a filter on a table's sample.
pub(super) struct Sampled {
    scan: Scan,
    survivors: Vec<u32>,
    pub(super) share: f64,
}

impl Sampled {
    /// A filter on one column may confine another, as a year does the key of a calendar table.
    pub(super) fn narrow(&self, spread: Spread, column: &Attribute) -> Spread {
        let narrowed = || {
            let (position, _) = self.scan.columns.iter().find(|(_, known)| known == column)?;
            let (start, end) = spread.range.filter(|_| self.survivors.len() >= 2)?;
            let sample = self.scan.table.sample(*position).ok()?.flatten();
            let (all, kept) = (sample.as_i64()?, self.survivors.iter().map(|&row| row as usize));
            let kept = kept.filter(|&row| sample.is_valid(row)).map(|row| all[row]);
            let (low, high) = (kept.clone().min()? as f64, kept.max()? as f64 + 1.0);
            // The extremes of a few survivors lie well inside the true ones.
            let margin = (high - low) / (self.survivors.len() - 1) as f64;
            let (low, high) = ((low - margin).max(start), (high + margin).min(end));
            // The sample may miss whole row groups, so a range near the sample's own is no news.
            let sampled = *all.iter().max()? as f64 - *all.iter().min()? as f64;
            (high - low < sampled * 0.7)
                .then(|| Spread { distinct: spread.distinct.min(high - low), range: Some((low, high)) })
        };
        narrowed().unwrap_or(spread)
    }
}

impl Estimator {
    /// `None` unless `plan` is a filter on a table.
    pub(super) fn sampled(&mut self, plan: &Plan) -> Option<Arc<Sampled>> {
        let entry = self.samples.entry(plan.address());
        entry.or_insert_with(|| (plan.clone(), try_on_sample(plan).map(Arc::new))).1.clone()
    }

    /// `condition` reads the columns of `inputs`.
    pub fn selectivity(&mut self, condition: &Expr, inputs: &[&Plan]) -> f64 {
        let mut of = |term: &Expr| with_stack(|| self.selectivity(term, inputs));
        match (condition.op(), condition.args()) {
            (Op::And, terms) => terms.iter().map(of).product(),
            (Op::Or, terms) => 1.0 - terms.iter().map(|term| 1.0 - of(term)).product::<f64>(),
            (Op::Not, [term]) => (1.0 - of(term)).max(0.1),
            (Op::Literal(_), _) => f64::from(condition.as_bool() == Some(true)),
            (Op::IsNull, _) => 0.1,
            (Op::InList(values), [arg]) => (values.len() as f64 / self.spread_of(arg, inputs).distinct).min(1.0),
            (Op::Compare(Comparison::Eq | Comparison::NotDistinct), [a, b]) => {
                match_probability(&[self.spread_of(a, inputs), self.spread_of(b, inputs)])
            }
            (Op::Compare(Comparison::Ne), _) => 0.9,
            _ => UNKNOWN,
        }
    }
}

fn try_on_sample(plan: &Plan) -> Option<Sampled> {
    let Node::Filter { condition, input } = plan.node() else {
        return None;
    };
    let Node::Scan(scan) = input.node() else {
        return None;
    };
    let mut parts = 0;
    let unfit = condition.is_volatile()
        || condition.any(&mut |_| {
            parts += 1;
            parts > MAX_SAMPLED_PARTS
        });
    let layout = Some(condition.attributes()).filter(|_| !unfit)?;
    let sample = |column| scan.table.sample(scan.columns.iter().find(|(_, known)| known == column)?.0).ok();
    let columns: Vec<_> = layout.iter().map(sample).collect::<Option<_>>()?;
    let rows = columns.first()?.len();
    let survivors = Predicate::new(condition, layout).select(&Batch::new(columns, rows)).ok()?;
    let share = (survivors.len() as f64).max(0.5) / rows.max(1) as f64;
    Some(Sampled { scan: scan.clone(), survivors, share })
}
