//! Medians, the value beside an extreme, and the values at the ends of a group.

use std::cmp::Ordering;

use crate::aggregate::{AggregateFunction, Percentile};
use crate::cast::{CastContext, cast, comparison_key};
use crate::functions::adapter::{Call, Fold, aggregate_rewrite, fold};
use crate::functions::ordered_set::unsorted_percentile;
use crate::functions::{Kind, Orders, Param, Registry, aggregate};
use crate::{Expr, Result, SqlType, Value};

pub fn register(functions: &mut Registry) {
    register_percentiles(functions);
    let count_true = |call: &Call| {
        aggregate("sum", vec![cast(call.args[0].clone(), &SqlType::Int4, CastContext::Explicit, call.env)?], call.env)
    };
    functions
        .aggregate("count_if", "How many values are true. Like `sum`, it is NULL without any values.")
        .overload(aggregate_rewrite([SqlType::Bool], SqlType::Int8, count_true));

    let params = || [Param::Element, Param::Any];
    functions
        .define("at_greatest", Kind::Internal, "")
        .overload(fold(|best: Best<true>, _| best.value).takes(params()));
    functions.define("at_least", Kind::Internal, "").overload(fold(|best: Best<false>, _| best.value).takes(params()));
    for (names, inner, description) in [
        (
            ["arg_max", "max_by"],
            "at_greatest",
            "The first argument in the row with the greatest second, of rows without NULLs.",
        ),
        (
            ["arg_min", "min_by"],
            "at_least",
            "The first argument in the row with the least second, of rows without NULLs.",
        ),
    ] {
        let bind = move |call: &Call| {
            aggregate(inner, vec![call.args[0].clone(), comparison_key(call.args[1].clone(), call.env)?], call.env)
        };
        for name in names {
            functions.aggregate(name, description).orders(Orders::BySecond).overload(aggregate_rewrite(
                params(),
                Param::Element,
                bind,
            ));
        }
    }

    functions
        .aggregate("first", "The first value, even if it is NULL. Give it an ORDER BY.")
        .overload(fold(|end: End<false>, _| end.0));
    functions
        .aggregate("last", "The last value, even if it is NULL. Give it an ORDER BY.")
        .overload(fold(|end: End<true>, _| end.0));
    // Over a frame, these are the window functions with IGNORE NULLS.
    functions.define("nth_from_start", Kind::Internal, "").overload(fold(|kept: Nth<false>, _| kept.finish()));
    functions.define("nth_from_end", Kind::Internal, "").overload(fold(|kept: Nth<true>, _| kept.finish()));
}

fn register_percentiles(functions: &mut Registry) {
    let (one, many) = (Param::from(SqlType::Float8), Param::from(SqlType::array(SqlType::Float8)));
    for (name, kind) in [("quantile_between", Percentile::Continuous), ("quantile_among", Percentile::Discrete)] {
        functions
            .define(name, Kind::Internal, "")
            .overload(unsorted_percentile(kind).takes([one.clone(), Param::Element]))
            .overload(unsorted_percentile(kind).takes([many.clone(), Param::Element]).returns(Param::Array));
    }
    let median =
        |call: &Call| percentile(call, Expr::literal(Value::Float(0.5), SqlType::Float8), Percentile::Continuous);
    functions
        .aggregate("median", "The middle value, or the mean of two. Integers give a float, dates a timestamp, and a decimal keeps its scale.")
        .orders(Orders::First)
        .overload(aggregate_rewrite([Param::Element], Param::Element, median));
    const DISCRETE: &str = "As `percentile_disc`, with the fraction last. It is exact.";
    for (name, kind, description) in [
        ("approx_percentile", Percentile::Discrete, DISCRETE),
        ("approx_quantile", Percentile::Discrete, DISCRETE),
        ("percentile_approx", Percentile::Discrete, DISCRETE),
        ("quantile_disc", Percentile::Discrete, DISCRETE),
        ("quantile_cont", Percentile::Continuous, "As `median`, at any fraction."),
    ] {
        let bind = move |call: &Call| percentile(call, call.args[1].clone(), kind);
        functions
            .aggregate(name, description)
            .orders(Orders::First)
            .overload(aggregate_rewrite([Param::Element, one.clone()], Param::Element, bind))
            .overload(aggregate_rewrite([Param::NonArray, many.clone()], Param::Any, bind));
    }
}

fn percentile(call: &Call, fraction: Expr, kind: Percentile) -> Result<(AggregateFunction, Vec<Expr>)> {
    use SqlType::*;
    if !fraction.attributes().is_empty() || fraction.is_volatile() {
        return Err(crate::Error::unsupported(format_args!("{} with a fraction that is not a constant", call.name)));
    }
    let value = comparison_key(call.args[0].clone(), call.env)?;
    let (name, ty) = match value.ty() {
        ty if kind == Percentile::Discrete => ("quantile_among", ty),
        Int2 | Int4 | Int8 => ("quantile_between", &Float8),
        // Such as a sum of integers, whose half must not be cut off.
        Decimal { scale: 0, .. } => ("quantile_between", &Numeric),
        Date => ("quantile_between", &Timestamp),
        ty @ (Float4 | Float8 | Decimal { .. } | Numeric | Time | Timestamp | Timestamptz | Interval) => {
            ("quantile_between", ty)
        }
        ty => ("quantile_among", ty),
    };
    aggregate(name, vec![fraction, cast(value.clone(), ty, CastContext::Implicit, call.env)?], call.env)
}

#[derive(Default)]
struct Best<const IS_GREATEST: bool> {
    value: Value,
    key: Value,
}

impl<const IS_GREATEST: bool> Fold for Best<IS_GREATEST> {
    type Input = (Value, Value);
    type Partial = (Value, Value);

    /// The values break a tie, so that the result doesn't depend on the order of the rows.
    fn add(&mut self, (value, key): (Value, Value)) -> Result<()> {
        let better = if IS_GREATEST { Ordering::Greater } else { Ordering::Less };
        let order = || {
            key.cmp(&self.key).then_with(|| if IS_GREATEST { self.value.cmp(&value) } else { value.cmp(&self.value) })
        };
        if !key.is_null() && (self.key.is_null() || order() == better) {
            *self = Best { value, key };
        }
        Ok(())
    }

    fn merge(&mut self, partial: Self::Partial) -> Result<()> {
        self.add(partial)
    }

    fn into_partial(self) -> Self::Partial {
        (self.value, self.key)
    }

    fn buffer_bytes(&self) -> usize {
        self.value.heap_bytes() + self.key.heap_bytes()
    }
}

/// Absent before the first row.
#[derive(Default)]
struct End<const IS_LAST: bool>(Option<Value>);

impl<const IS_LAST: bool> Fold for End<IS_LAST> {
    type Input = Option<Value>;
    type Partial = (bool, Value);
    const ORDER_SENSITIVE: bool = true;

    fn add(&mut self, value: Option<Value>) -> Result<()> {
        self.merge((true, value.unwrap_or_default()))
    }

    fn merge(&mut self, (has_rows, value): Self::Partial) -> Result<()> {
        if has_rows && (IS_LAST || self.0.is_none()) {
            self.0 = Some(value);
        }
        Ok(())
    }

    fn into_partial(self) -> Self::Partial {
        (self.0.is_some(), self.0.unwrap_or_default())
    }

    fn buffer_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, Value::heap_bytes)
    }
}

/// The first or last `count` values that are not NULL.
#[derive(Default)]
struct Nth<const FROM_END: bool> {
    count: usize,
    values: std::collections::VecDeque<Value>,
}

impl<const FROM_END: bool> Nth<FROM_END> {
    fn finish(mut self) -> Option<Value> {
        let is_complete = self.values.len() == self.count;
        if FROM_END { self.values.pop_front() } else { self.values.pop_back() }.filter(|_| is_complete)
    }
}

impl<const FROM_END: bool> Fold for Nth<FROM_END> {
    type Input = (Value, i64);
    type Partial = (i64, Vec<Value>);
    const ORDER_SENSITIVE: bool = true;

    fn add(&mut self, (value, count): (Value, i64)) -> Result<()> {
        self.count = count as usize;
        if FROM_END && self.values.len() == self.count {
            self.values.pop_front();
        }
        if self.values.len() < self.count {
            self.values.push_back(value);
        }
        Ok(())
    }

    fn merge(&mut self, (count, values): Self::Partial) -> Result<()> {
        values.into_iter().try_for_each(|value| self.add((value, count)))
    }

    fn into_partial(self) -> Self::Partial {
        (self.count as i64, self.values.into())
    }

    fn buffer_bytes(&self) -> usize {
        self.values.capacity() * size_of::<Value>()
    }
}
