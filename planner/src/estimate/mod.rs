//! Guesses how many rows a plan gives. A bad guess costs time, never an answer.
//!
//! A filter on a table is tried on the table's sample. The rest follows from each column's distinct count and
//! range, assuming that values are spread evenly and columns are independent.

mod selectivity;
mod spread;

use std::sync::Arc;

use foldhash::HashMap;
pub use spread::{Spread, composite_key_correction, match_probability};
use veer_expr::{Attribute, Expr, Physical, SetSize, Value, with_stack};

use self::selectivity::Sampled;
use crate::plan::{Aggregate, Branch, Join, JoinKind, Node, Plan, Secrecy, SetCall, SharedId};

/// The rows assumed of each call of a set-returning function, and of each row that starts a recursion.
const ROWS_PER_CALL: f64 = 10.0;

fn rows_of_call(call: &SetCall) -> f64 {
    let integer = |arg: &Expr| match arg.as_literal() {
        Some(Value::Int(value)) if arg.ty().is_integer() => Some(*value as f64),
        _ => None,
    };
    match (call.function.size, call.args.iter().map(integer).collect::<Option<Vec<_>>>().as_deref()) {
        (SetSize::Steps, Some([first, last, step @ ..])) => (last - first) / step.first().unwrap_or(&1.0) + 1.0,
        _ => ROWS_PER_CALL,
    }
}

/// Plans are known by address, and kept so that no address is used again.
#[derive(Default)]
pub struct Estimator {
    rows: HashMap<usize, (Plan, f64)>,
    spreads: HashMap<(usize, Attribute), (Plan, Spread)>,
    samples: HashMap<usize, (Plan, Option<Arc<Sampled>>)>,
    shared: HashMap<SharedId, Branch>,
}

impl Estimator {
    /// One that knows only of the same shared plans.
    pub fn fresh(&self) -> Estimator {
        Estimator { shared: self.shared.clone(), ..Estimator::default() }
    }

    /// Must be told of a shared plan before it is asked about that plan's scans.
    pub fn enter(&mut self, plan: &Plan) {
        match plan.node() {
            Node::With { id, definition, .. } => self.shared.insert(*id, definition.clone()),
            Node::Recursive(recursive) => self.shared.insert(recursive.id, recursive.anchor.clone()),
            _ => None,
        };
    }

    /// At least 1.
    pub fn rows(&mut self, plan: &Plan) -> f64 {
        if let Some((_, rows)) = self.rows.get(&plan.address()) {
            return *rows;
        }
        self.enter(plan);
        let rows = with_stack(|| self.compute_rows(plan)).clamp(1.0, 1e30);
        self.rows.insert(plan.address(), (plan.clone(), rows));
        rows
    }

    fn compute_rows(&mut self, plan: &Plan) -> f64 {
        match plan.node() {
            Node::Scan(scan) => scan.table.rows() as f64,
            Node::Barrier(barrier) => match barrier.secrecy {
                Secrecy::Concealed { assumed_rows } => assumed_rows as f64,
                _ => self.rows(&barrier.definition.plan),
            },
            Node::Values { rows, .. } => rows.len() as f64,
            Node::Filter { condition, input }
                if let Node::Barrier(barrier) = input.node()
                    && !barrier.is_concealed() =>
            {
                let rest = condition.conjuncts().iter().filter(|term| !barrier.enforced.contains(term));
                self.rows(input) * self.selectivity(&Expr::and(rest.cloned()), &[input])
            }
            Node::Filter { condition, input } => {
                let share = self.sampled(plan).map(|sampled| sampled.share);
                self.rows(input) * share.unwrap_or_else(|| self.selectivity(condition, &[input]))
            }
            Node::Project { input, .. } | Node::Sort { input, .. } | Node::With { body: input, .. } => self.rows(input),
            Node::Window(_) | Node::JoinHint(_) | Node::Repartition(_) => self.rows(plan.inputs()[0]),
            Node::Limit { count, input } => self.rows(input).min(*count as f64),
            Node::Offset { skip, input } => self.rows(input) - *skip as f64,
            Node::Union { branches, .. } => branches.iter().map(|branch| self.rows(&branch.plan)).sum(),
            Node::ProjectSet(set) => self.rows(&set.input) * set.calls.iter().map(rows_of_call).fold(1.0, f64::max),
            Node::Recursive(recursive) => self.rows(&recursive.anchor.plan) * ROWS_PER_CALL,
            Node::SharedScan { id, .. } => self.shared.get(id).cloned().map_or(1.0, |shared| self.rows(&shared.plan)),
            Node::Aggregate(aggregate) => match &aggregate.grouping_sets {
                None => self.groups(aggregate, 0..aggregate.keys.len()),
                Some(grouping) => grouping.sets.iter().map(|set| self.groups(aggregate, set.iter().copied())).sum(),
            },
            Node::Join(join) => self.rows(&join.left) * self.rows_per_left_row(join),
        }
    }

    fn groups(&mut self, aggregate: &Aggregate, keys: impl Iterator<Item = usize>) -> f64 {
        let spread = |key: usize| self.spread_of(&aggregate.keys[key].1, &[&aggregate.input]).distinct;
        keys.map(spread).product::<f64>().min(self.rows(&aggregate.input))
    }

    pub fn rows_per_left_row(&mut self, join: &Join) -> f64 {
        let sides = [&join.left, &join.right];
        let (left_rows, right_rows) = (self.rows(&join.left), self.rows(&join.right));
        let (mut keys, mut residual) = (Vec::new(), 1.0);
        for term in join.condition.conjuncts() {
            match join.as_equality(term) {
                Some((left, _, right)) => keys.push([self.spread_of(left, &sides), self.spread_of(right, &sides)]),
                None => residual *= self.selectivity(term, &sides),
            }
        }
        let equal: f64 = keys.iter().map(|pair| match_probability(pair)).product();
        let matches = right_rows * equal * composite_key_correction(&keys, [left_rows, right_rows]) * residual;
        let shares = keys.iter().map(|pair| match_probability(pair) * pair[1].distinct);
        let matched = shares.fold(matches, f64::min).min(1.0);
        match &join.kind {
            JoinKind::First(first) => matches.min(first.count as f64).max(f64::from(first.is_outer)),
            JoinKind::Inner => matches,
            JoinKind::Left => matches.max(1.0),
            JoinKind::Full => matches.max(1.0 + right_rows / left_rows),
            JoinKind::Semi => matched,
            JoinKind::Anti => (1.0 - matched).max(0.2),
            JoinKind::Mark { .. } => 1.0,
        }
    }

    /// The bytes of a row of these columns.
    pub fn width<'a>(columns: impl IntoIterator<Item = &'a Attribute>) -> f64 {
        let width = |column: &Attribute| match column.ty().physical() {
            Physical::Bool => 1.0,
            Physical::I32 => 4.0,
            Physical::I64 | Physical::I128 | Physical::F64 => 8.0,
            Physical::Bytes | Physical::Boxed => 32.0,
        };
        columns.into_iter().map(width).fold(0.0, |sum, width| sum + width)
    }

    /// The values of an expression over the columns of `inputs`.
    pub fn spread_of(&mut self, expr: &Expr, inputs: &[&Plan]) -> Spread {
        let mut spreads = expr.attributes().iter().map(|column| {
            let input = inputs.iter().find(|input| input.column_set().contains(column));
            input.map_or(Spread::of_count(1.0), |input| self.spread(input, column))
        });
        match expr.op() {
            veer_expr::Op::Attribute(_) => spreads.next().unwrap_or(Spread::of_count(1.0)),
            _ if *expr.ty() == veer_expr::SqlType::Bool => Spread::of_count(2.0),
            _ => Spread::of_count(spreads.map(|spread| spread.distinct).fold(1.0, f64::max)),
        }
    }
}
