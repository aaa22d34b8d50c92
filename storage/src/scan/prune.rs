//! Decides from statistics alone whether no row of a file or a row group passes a test, or every row does.

use std::cell::OnceCell;
use std::sync::Arc;

use veer_expr::{
    Attribute, Batch, Column, ColumnStatistics, Comparison, Expr, KeyFilter, Op, Physical, Predicate, SqlType, Value,
    with_stack,
};

use super::request::{Condition, Test};
use crate::types::buckets::HashBuckets;

/// Of all the tests together.
pub enum Outcome {
    FailsFilter,
    /// Some rows may pass the filters, but none the key filters.
    FailsKeys,
    /// For each test, whether every row passes it.
    MayPass(Arc<[bool]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    NoRow,
    EveryRow,
    Unknown,
}

/// What an expression may be in some rows. It errs towards more.
#[derive(Clone, PartialEq)]
pub struct Possible {
    null: bool,
    values: Values,
    /// Of a column by whose hash the table is partitioned.
    buckets: Option<HashBuckets>,
}

#[derive(Clone, PartialEq)]
enum Values {
    None,
    Between(Value, Value),
    Any,
}

impl Possible {
    pub const ANYTHING: Possible = Possible::new(true, Values::Any);

    const fn new(null: bool, values: Values) -> Possible {
        Possible { null, values, buckets: None }
    }

    pub fn of(known: &ColumnStatistics, rows: u64) -> Possible {
        let values = match &known.range {
            _ if known.nulls == Some(rows) => Values::None,
            Some((low, high)) => Values::Between(low.clone(), high.clone()),
            None => Values::Any,
        };
        Possible::new(known.nulls != Some(0), values)
    }

    pub fn within(self, buckets: Option<&HashBuckets>) -> Possible {
        Possible { buckets: buckets.cloned(), ..self }
    }

    /// Whether its buckets allow the value.
    fn admits(&self, value: &Value) -> bool {
        self.buckets.as_ref().is_none_or(|buckets| buckets.may_hold(value))
    }

    /// Whether it may be one of `sorted`.
    fn may_be_among(&self, sorted: &[Value]) -> bool {
        let candidates = match &self.values {
            Values::None => &[],
            Values::Between(low, high) => {
                let from_low = &sorted[sorted.partition_point(|value| value < low)..];
                &from_low[..from_low.partition_point(|value| value <= high)]
            }
            Values::Any => sorted,
        };
        candidates.iter().any(|value| self.admits(value))
    }

    pub fn range(&self) -> Option<(&Value, &Value)> {
        if let Values::Between(low, high) = &self.values { Some((low, high)) } else { None }
    }

    fn truth(may_hold: bool, may_fail: bool, null: bool) -> Possible {
        let between = Values::Between(Value::Bool(!may_fail), Value::Bool(may_hold));
        Possible::new(null, if may_hold || may_fail { between } else { Values::None })
    }

    fn may_be(&self, truth: bool) -> bool {
        match &self.values {
            Values::None => false,
            Values::Between(low, high) => (low..=high).contains(&&Value::Bool(truth)),
            Values::Any => true,
        }
    }

    /// The value, if there is only one.
    fn only(&self) -> Option<&Value> {
        match &self.values {
            Values::None => Some(&Value::Null),
            Values::Between(low, high) if low == high && !self.null => Some(low),
            _ => None,
        }
    }
}

pub struct Pruner<'a> {
    columns: &'a [(usize, Attribute)],
    tests: &'a [Test],
    /// For each test, made when some rows first have one value in each of its columns.
    predicates: Vec<Option<Predicate>>,
    /// For each test, what its columns were when it was last tried, and the verdict.
    latest: Vec<Option<(Vec<Possible>, Verdict)>>,
    /// For each key filter, its keys if they are few. Made when some rows first lie in buckets.
    listed_keys: Vec<OnceCell<Option<Vec<Value>>>>,
}

impl<'a> Pruner<'a> {
    pub fn new(columns: &'a [(usize, Attribute)], tests: &'a [Test]) -> Pruner<'a> {
        let predicates = tests.iter().map(|_| None).collect();
        let (latest, listed_keys) = (vec![None; tests.len()], vec![OnceCell::new(); tests.len()]);
        Pruner { columns, tests, predicates, latest, listed_keys }
    }

    /// `possible` tells what the column of a slot may be.
    pub fn judge(&mut self, possible: &dyn Fn(usize) -> Possible) -> Outcome {
        let mut proven = vec![false; self.tests.len()];
        let mut fails_keys = false;
        for (number, test) in self.tests.iter().enumerate() {
            let is_key = matches!(test.condition, Condition::Key(_));
            if is_key && fails_keys {
                continue;
            }
            match self.verdict(number, test.slots.iter().map(|&slot| possible(slot)).collect()) {
                Verdict::NoRow if is_key => fails_keys = true,
                Verdict::NoRow => return Outcome::FailsFilter,
                verdict => proven[number] = verdict == Verdict::EveryRow,
            }
        }
        if fails_keys { Outcome::FailsKeys } else { Outcome::MayPass(proven.into()) }
    }

    /// The files of a partition follow each other, and share one verdict on its value.
    fn verdict(&mut self, test: usize, columns: Vec<Possible>) -> Verdict {
        let is_exact = |&slot: &usize| self.columns[slot].1.ty().equal_means_identical();
        if let Some((before, verdict)) = &self.latest[test]
            && *before == columns
            && self.tests[test].slots.iter().all(is_exact)
        {
            return *verdict;
        }
        let verdict = match &self.tests[test].condition {
            Condition::Key(filter) if keys_rule_out(filter, &columns[0]) => Verdict::NoRow,
            Condition::Key(filter) if columns[0].buckets.is_some() => {
                let keys = self.listed_keys[test].get_or_init(|| filter.listed_keys());
                if keys.as_ref().is_none_or(|keys| columns[0].may_be_among(keys)) {
                    Verdict::Unknown
                } else {
                    Verdict::NoRow
                }
            }
            Condition::Filter(expr) if !expr.is_volatile() => self.try_filter(test, expr, &columns),
            _ => Verdict::Unknown,
        };
        self.latest[test] = Some((columns, verdict));
        verdict
    }

    /// `columns` are those of the attributes of `expr`.
    fn try_filter(&mut self, test: usize, expr: &Expr, columns: &[Possible]) -> Verdict {
        if let Some(passes) = self.evaluate_on_constants(test, expr, columns) {
            return if passes { Verdict::EveryRow } else { Verdict::NoRow };
        }
        let column = |attribute: &Attribute| {
            let position = expr.attributes().iter().position(|column| column == attribute);
            position.map_or(Possible::ANYTHING, |position| columns[position].clone())
        };
        let possible = Columns(&column).possible(expr);
        match (possible.may_be(true), possible.may_be(false) || possible.null || expr.can_fail()) {
            (false, _) => Verdict::NoRow,
            (true, false) => Verdict::EveryRow,
            (true, true) => Verdict::Unknown,
        }
    }

    /// This is how a filter of any form prunes partitions. An error is left for the scan to meet, or not.
    fn evaluate_on_constants(&mut self, test: usize, expr: &Expr, columns: &[Possible]) -> Option<bool> {
        let constants = columns.iter().zip(expr.attributes()).map(|(possible, attribute)| {
            let value = possible.only().filter(|value| value.is_null() || attribute.ty().equal_means_identical())?;
            Some(Column::constant(value, attribute.ty().physical(), 1))
        });
        let batch = Batch::new(constants.collect::<Option<_>>()?, 1);
        let predicate = self.predicates[test].get_or_insert_with(|| Predicate::new(expr, expr.attributes()));
        Some(!predicate.select(&batch).ok()?.is_empty())
    }
}

pub fn keys_rule_out(filter: &KeyFilter, column: &Possible) -> bool {
    match &column.values {
        _ if column.null && filter.may_contain_null() => false,
        Values::None => true,
        Values::Between(low, high) => !filter.may_contain_range(low, high),
        Values::Any => false,
    }
}

/// Whether no row passes a test of one column, whose values are NULL or lie between the two.
pub fn rules_out(condition: &Condition, low: Value, high: Value) -> bool {
    let possible = Possible::new(true, Values::Between(low, high));
    match condition {
        Condition::Key(filter) => keys_rule_out(filter, &possible),
        Condition::Filter(expr) => !expr.is_volatile() && !Columns(&|_| possible.clone()).possible(expr).may_be(true),
    }
}

/// What each column may be.
struct Columns<'a>(&'a dyn Fn(&Attribute) -> Possible);

impl Columns<'_> {
    fn possible(&self, expr: &Expr) -> Possible {
        let arg = |number: usize| with_stack(|| self.possible(&expr.args()[number]));
        // Trailing spaces don't count in `char(n)`, nor do nested values compare as `Value`s do.
        let comparable = |ty: &SqlType| !matches!(ty, SqlType::Bpchar(_) | SqlType::Array(_) | SqlType::Record(_));
        match expr.op() {
            Op::Attribute(attribute) => self.0(attribute),
            Op::Literal(Value::Null) => Possible::new(true, Values::None),
            Op::Literal(value) => Possible::new(false, Values::Between(value.clone(), value.clone())),
            Op::Compare(comparison) if comparable(expr.args()[0].ty()) => compare(&arg(0), *comparison, &arg(1)),
            Op::InList(list) if comparable(expr.args()[0].ty()) => {
                let operand = arg(0);
                let may_hold = operand.may_be_among(list);
                let may_fail = match &operand.values {
                    Values::None => false,
                    Values::Between(low, high) => !may_hold || low != high,
                    Values::Any => true,
                };
                Possible::truth(may_hold, may_fail, operand.null)
            }
            Op::And | Op::Or => {
                let terms: Vec<_> = (0..expr.args().len()).map(arg).collect();
                let decisive = *expr.op() == Op::Or;
                let decided = terms.iter().any(|term| term.may_be(decisive));
                let undecided = terms.iter().all(|term| term.may_be(!decisive));
                let null =
                    terms.iter().any(|term| term.null) && terms.iter().all(|term| term.null || term.may_be(!decisive));
                if decisive {
                    Possible::truth(decided, undecided, null)
                } else {
                    Possible::truth(undecided, decided, null)
                }
            }
            Op::Not => {
                let operand = arg(0);
                Possible::truth(operand.may_be(false), operand.may_be(true), operand.null)
            }
            Op::IsNull => {
                let operand = arg(0);
                Possible::truth(operand.null, !matches!(operand.values, Values::None), false)
            }
            Op::Call(_) | Op::Cast(_) => self.call(expr).unwrap_or(Possible::ANYTHING),
            _ => Possible::ANYTHING,
        }
    }

    /// A monotone function of one argument lies between its results at that argument's bounds.
    fn call(&self, expr: &Expr) -> Option<Possible> {
        let (Op::Call(function) | Op::Cast(function)) = expr.op() else { return None };
        let mut varying = expr.args().iter().filter(|arg| arg.as_literal().is_none_or(Value::is_null));
        let (Some(operand), None, true) = (varying.next(), varying.next(), function.properties.strict) else {
            return None;
        };
        let input = with_stack(|| self.possible(operand));
        let apply = |bound: &Value| {
            let args = expr
                .args()
                .iter()
                .map(|arg| Column::constant(arg.as_literal().unwrap_or(bound), arg.ty().physical(), 1));
            Some((function.kernel)(&args.collect::<Vec<_>>(), 1).ok()?.get(0)).filter(|result| !result.is_null())
        };
        let values = match &input.values {
            Values::None => Values::None,
            Values::Between(low, high) if function.properties.monotone && operand.ty().physical() != Physical::F64 => {
                let (low, high) = (apply(low)?, apply(high)?);
                if low <= high { Values::Between(low, high) } else { Values::Any }
            }
            _ => Values::Any,
        };
        Some(Possible::new(input.null || !function.properties.preserves_non_null, values))
    }
}

fn compare(left: &Possible, comparison: Comparison, right: &Possible) -> Possible {
    use std::cmp::Ordering::{Equal, Greater, Less};
    let (less, equal, greater) = match (&left.values, &right.values) {
        (Values::None, _) | (_, Values::None) => (false, false, false),
        (Values::Between(low, high), Values::Between(other_low, other_high)) => {
            (low < other_high, low <= other_high && other_low <= high, high > other_low)
        }
        _ => (true, true, true),
    };
    let admits = |column: &Possible, other: &Possible| match other.range() {
        Some((low, high)) if column.buckets.is_some() && low == high => column.admits(low),
        _ => true,
    };
    let equal = equal && admits(left, right) && admits(right, left);
    let may = |truth| {
        [(less, Less), (equal, Equal), (greater, Greater)]
            .iter()
            .any(|&(possible, order)| possible && comparison.holds(order) == truth)
    };
    let any_null = left.null || right.null;
    match comparison {
        Comparison::NotDistinct => Possible::truth(may(true) || left.null && right.null, may(false) || any_null, false),
        _ => Possible::truth(may(true), may(false), any_null),
    }
}
