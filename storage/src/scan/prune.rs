//! Decides from statistics alone whether no row of a row group passes a test, or every row does.

use veer_expr::{Attribute, Batch, Column, Comparison, Expr, Op, Physical, Predicate, SqlType, Value, with_stack};

use super::sieve::{Condition, Test};
use crate::Table;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    NoRow,
    EveryRow,
    Unknown,
}

/// What an expression may be in a row group. It errs towards more.
#[derive(Clone)]
struct Possible {
    null: bool,
    values: Values,
}

#[derive(Clone)]
enum Values {
    None,
    Between(Value, Value),
    Any,
}

impl Possible {
    const ANYTHING: Possible = Possible { null: true, values: Values::Any };

    fn truth(may_hold: bool, may_fail: bool, null: bool) -> Possible {
        let between = Values::Between(Value::Bool(!may_fail), Value::Bool(may_hold));
        Possible { null, values: if may_hold || may_fail { between } else { Values::None } }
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
    table: &'a Table,
    columns: &'a [(usize, Attribute)],
    tests: &'a [Test],
    /// For each test, made when a row group first has one value in each of its columns.
    predicates: Vec<Option<Predicate>>,
    /// For each test, the row group that it was last tried on, and the outcome.
    latest: Vec<Option<(usize, Verdict)>>,
    group: usize,
}

impl<'a> Pruner<'a> {
    pub fn new(table: &'a Table, columns: &'a [(usize, Attribute)], tests: &'a [Test]) -> Pruner<'a> {
        let (predicates, latest) = (tests.iter().map(|_| None).collect(), vec![None; tests.len()]);
        Pruner { table, columns, tests, predicates, latest, group: 0 }
    }

    /// The row groups of a partition follow each other, and share one verdict on its value.
    pub fn verdict(&mut self, test: usize, group: usize) -> Verdict {
        let is_like = |other: usize| {
            self.tests[test].slots.iter().all(|&slot| {
                let (column, attribute) = &self.columns[slot];
                let groups = &self.table.summary(*column).groups;
                let (own, other) = (&groups[group], &groups[other]);
                (own.nulls, other.nulls) == (Some(0), Some(0))
                    && own.range == other.range
                    && attribute.ty().equal_means_identical()
            })
        };
        if let Some((_, verdict)) = self.latest[test].filter(|(other, _)| is_like(*other)) {
            return verdict;
        }
        let verdict = self.judge(test, group);
        self.latest[test] = Some((group, verdict));
        verdict
    }

    fn judge(&mut self, test: usize, group: usize) -> Verdict {
        self.group = group;
        let expr = match &self.tests[test].condition {
            Condition::Filter(expr) if expr.is_volatile() => return Verdict::Unknown,
            Condition::Filter(expr) => expr,
            Condition::Key(filter) => {
                let possible = self.column(self.tests[test].slots[0]);
                return match possible.values {
                    _ if possible.null && filter.may_contain_null() => Verdict::Unknown,
                    Values::None => Verdict::NoRow,
                    Values::Between(low, high) if !filter.may_contain_range(&low, &high) => Verdict::NoRow,
                    _ => Verdict::Unknown,
                };
            }
        };
        if let Some(passes) = self.evaluate_on_constants(test, expr) {
            return if passes { Verdict::EveryRow } else { Verdict::NoRow };
        }
        let column = |attribute: &Attribute| {
            let slot = self.columns.iter().position(|(_, column)| column == attribute);
            slot.map_or(Possible::ANYTHING, |slot| self.column(slot))
        };
        let possible = Columns(&column).possible(expr);
        match (possible.may_be(true), possible.may_be(false) || possible.null || expr.can_fail()) {
            (false, _) => Verdict::NoRow,
            (true, false) => Verdict::EveryRow,
            (true, true) => Verdict::Unknown,
        }
    }

    /// This is how a filter of any form prunes partitions. An error is left for the scan to meet, or not.
    fn evaluate_on_constants(&mut self, test: usize, expr: &Expr) -> Option<bool> {
        let constants = self.tests[test].slots.iter().map(|&slot| {
            let (possible, ty) = (self.column(slot), self.columns[slot].1.ty());
            let value = possible.only().filter(|value| value.is_null() || ty.equal_means_identical())?;
            Some(Column::constant(value, ty.physical(), 1))
        });
        let batch = Batch::new(constants.collect::<Option<_>>()?, 1);
        let predicate = match &mut self.predicates[test] {
            Some(predicate) => predicate,
            absent => absent.insert(Predicate::new(expr, expr.attributes())),
        };
        Some(!predicate.select(&batch).ok()?.is_empty())
    }

    fn column(&self, slot: usize) -> Possible {
        let known = &self.table.summary(self.columns[slot].0).groups[self.group];
        let values = match known.range.clone() {
            _ if known.nulls == Some(self.table.groups[self.group].rows.into()) => Values::None,
            Some((low, high)) => Values::Between(low, high),
            None => Values::Any,
        };
        Possible { null: known.nulls != Some(0), values }
    }
}

/// Whether no row passes a test of one column, whose values are NULL or lie between the two.
pub fn rules_out(condition: &Condition, low: Value, high: Value) -> bool {
    match condition {
        Condition::Key(filter) => !filter.may_contain_null() && !filter.may_contain_range(&low, &high),
        Condition::Filter(expr) => {
            let possible = Possible { null: true, values: Values::Between(low, high) };
            !expr.is_volatile() && !Columns(&|_| possible.clone()).possible(expr).may_be(true)
        }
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
            Op::Literal(Value::Null) => Possible { null: true, values: Values::None },
            Op::Literal(value) => Possible { null: false, values: Values::Between(value.clone(), value.clone()) },
            Op::Compare(comparison) if comparable(expr.args()[0].ty()) => compare(&arg(0), *comparison, &arg(1)),
            Op::InList(list) if comparable(expr.args()[0].ty()) => {
                let operand = arg(0);
                let (may_hold, may_fail) = match &operand.values {
                    Values::None => (false, false),
                    Values::Between(low, high) => {
                        let found =
                            list.get(list.partition_point(|value| value < low)).is_some_and(|next| next <= high);
                        (found, !found || low != high)
                    }
                    Values::Any => (true, true),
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
        Some(Possible { null: input.null || !function.properties.preserves_non_null, values })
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
