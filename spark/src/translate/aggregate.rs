//! Aggregates and grouping sets. One call may need several of Spark's, whose results are then combined.

use veer_expr::aggregate::AggregateFunction;
use veer_expr::{Expr, MAX_DECIMAL_DIGITS, SqlType};
use veer_planner::Names;
use veer_planner::plan::{Aggregate, GroupingSets};

use super::expression::key;
use super::relation::Relation;
use super::term::{Term, all, call, case, spark_type};
use super::{Obstacle, Outputs, Translated, Translator, fresh_name, numeric};
use crate::failure::Fault;

/// Spark gives the sum of decimals this many more digits than they have.
const ADDED_DIGITS: u8 = 10;

impl Translator<'_> {
    /// Each argument is NULL in the rows that don't count. Spark's aggregates skip those.
    pub fn argument(&mut self, args: &[Expr], filter: &Expr) -> Translated<Term> {
        let value = args.first().map_or(Ok(true.into()), |arg| self.expr(arg))?;
        Ok(if filter.conjuncts().is_empty() { value } else { self.condition(filter)?.op("when", value) })
    }

    /// The result of `function` of `value`, from the columns that `compute` gives for Spark's calls.
    pub fn aggregate_call(
        &self,
        function: &AggregateFunction,
        args: &[Expr],
        value: &Term,
        distinct: bool,
        compute: &mut dyn FnMut(Term) -> Term,
    ) -> Option<Term> {
        let ty = args.first().map_or(&SqlType::Bool, Expr::ty);
        let mut of = |name: &str, value: Term| compute(value.to(name).distinct(distinct));
        let result = match (&*function.name, ty) {
            _ if args.len() > 1 => return None,
            ("count", _) => of("count", if distinct { key(value.clone(), ty) } else { value.clone() }),
            ("min" | "max", SqlType::Numeric) => {
                compute(value.op(&format!("{}_by", function.name), key(value.clone(), ty)))
            }
            // Its padding would count.
            ("min" | "max", SqlType::Bpchar(_)) => return None,
            (name @ ("min" | "max" | "bool_and" | "bool_or"), _) => compute(value.to(name)),
            ("every", _) => compute(value.to("bool_and")),
            ("any_value", _) => compute(value.op("first", true)),
            ("sum", _) if function.ty == SqlType::Int8 => of("sum", value.clone()),
            ("sum", _) => match ty {
                SqlType::Float8 if !distinct => {
                    // Spark starts from 0, and PostgreSQL from the first value.
                    let is_zero = value.op("==", 0.0).op("and", value.clone().cast("string").op("==", "-0.0"));
                    let sum = checked_float("sum", value, &mut of);
                    case([(of("bool_and", is_zero), (-0.0).into())], sum)
                }
                _ => of("sum", self.addend(value, ty)?),
            },
            ("avg", SqlType::Float8) if !distinct => {
                checked_float("sum", value, &mut of).op("/", of("count", value.clone()))
            }
            (
                name @ ("variance" | "var_samp" | "var_pop" | "stddev" | "stddev_samp" | "stddev_pop"),
                SqlType::Float8,
            ) if !distinct => checked_float(name, value, &mut of),
            ("avg", _) => {
                let (sum, count) = (of("try_sum", self.addend(value, ty)?), of("count", value.clone()));
                let sum = case([(all([sum.to("isnull"), count.op(">", 0)]), Term::raise(Fault::TooManyDigits))], sum);
                numeric::quotient(numeric::from_exact(sum, ty.decimal_shape()?.1), numeric::from_exact(count, 0))
            }
            _ => return None,
        };
        Some(result.cast(&spark_type(&function.ty)?))
    }

    /// An integer or a decimal, as a decimal whose sum has room for all the rows that the query scans.
    fn addend(&self, value: &Term, ty: &SqlType) -> Option<Term> {
        let ((precision, scale), row_digits) = (ty.decimal_shape()?, self.survey.rows.max(1).ilog10() as u8 + 1);
        let precision = (precision + row_digits.saturating_sub(ADDED_DIGITS)).min(MAX_DECIMAL_DIGITS);
        Some(value.clone().cast(&format!("decimal({precision},{scale})")))
    }

    pub fn aggregate(&mut self, aggregate: &Aggregate, input: Relation) -> Translated<Relation> {
        let (mut inputs, mut calls, mut results) = (Outputs::default(), Outputs::default(), Vec::new());
        let mut keys = Vec::new();
        for (_, expr) in &aggregate.keys {
            keys.push(inputs.add(self.pinned(expr)?));
        }
        let mut arguments = Vec::new();
        for (_, call) in &aggregate.calls {
            arguments.push(inputs.add(self.argument(&call.args, &call.filter)?));
        }
        let mut rows = input.unordered().project(inputs.named());

        let (mut groups, mut grouped) = (Outputs::default(), Vec::new());
        if let Some(sets) = &aggregate.grouping_sets {
            let number = fresh_name();
            rows = expanded(rows, sets, inputs.columns(), &number);
            for (position, key) in keys.iter_mut().enumerate() {
                let numbers = (0..).zip(&sets.sets).filter(|(_, set)| set.contains(&position));
                let numbers = [Term::column(&number), (-1).into()]
                    .into_iter()
                    .chain(numbers.map(|(number, _): (i32, _)| number.into()));
                *key = call("in", numbers).op("when", &*key);
            }
            grouped.push(groups.add(Term::column(&number)));
            results.push(grouped[0].clone().named(&self.name(&sets.number)));
        }
        for ((column, _), value) in aggregate.keys.iter().zip(keys) {
            let (ty, value) = (column.ty(), groups.add(value));
            // Of equal values that differ, such as 1.0 and 1.00, one stands for its group.
            let is_own_key = !matches!(ty, SqlType::Numeric | SqlType::Float4 | SqlType::Float8);
            grouped.push(value.clone());
            let shown = if is_own_key { value } else { calls.add(value.to("first")) };
            results.push(shown.named(&self.name(column)));
        }
        let types =
            aggregate.grouping_sets.iter().map(|sets| &sets.number).chain(aggregate.keys.iter().map(|(key, _)| key));
        let grouped = grouped.into_iter().zip(types).map(|(value, column)| key(value, column.ty())).collect();
        for ((column, own), value) in aggregate.calls.iter().zip(&arguments) {
            let result =
                self.aggregate_call(&own.function, &own.args, value, own.distinct, &mut |call| calls.add(call));
            let obstacle = || Obstacle(format!("the aggregate {}", Names::default().aggregate_call(own)));
            results.push(result.ok_or_else(obstacle)?.named(&self.name(column)));
        }
        if aggregate.keys.is_empty() && calls.is_empty() {
            calls.add(Term::from(true).to("count"));
        }
        let rows = rows.project(groups.named().into_iter().chain(arguments).collect());
        Ok(rows.aggregate(grouped, calls.named()).project(results))
    }
}

/// Spark gives infinity or NaN for a result that is out of range.
fn checked_float(function: &str, value: &Term, of: &mut dyn FnMut(&str, Term) -> Term) -> Term {
    let (result, largest) = (of(function, value.clone()), of("max", value.to("abs")));
    let overflows = all([result.to("abs").op(">=", f64::INFINITY), largest.op("<", f64::INFINITY)]);
    case([(overflows, Term::raise(Fault::FloatOverflow))], result)
}

/// Each row once for each set, with that set's number. A set without keys gives a group even for no input, so it also
/// gets a row of NULLs, which no aggregate counts.
fn expanded(rows: Relation, sets: &GroupingSets, columns: Vec<Term>, number: &str) -> Relation {
    let numbered = |rows: Relation, mut columns: Vec<Term>, numbers: Vec<i32>| {
        columns.push(call("array", numbers.into_iter().map(Term::from)).to("explode").named(number));
        rows.project(columns)
    };
    let empty: Vec<i32> = (0..).zip(&sets.sets).filter(|(_, set)| set.is_empty()).map(|(number, _)| number).collect();
    let nulls = columns.iter().map(|_| Term::null().named(&fresh_name())).collect();
    let mut branches = vec![numbered(rows, columns, (0..sets.sets.len() as i32).collect())];
    branches.extend((!empty.is_empty()).then(|| numbered(Relation::range(1), nulls, empty)));
    Relation::union(branches)
}
