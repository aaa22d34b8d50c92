//! The aggregates that are written with WITHIN GROUP. Their rows arrive sorted, with the sort key as the last argument.

use super::adapter::{Context, Fold, fold};
use super::{Kind, Orders, Overload, Param, Registry};
use crate::aggregate::{Percentile, Statistic, percentiles};
use crate::{Result, SqlType, Value};

pub fn register(functions: &mut Registry) {
    functions
        .define("mode", Kind::OrderedSet, "The most frequent value, or the first of several.")
        .orders(Orders::Last)
        .overload(fold(|mode: Mode, _| mode.most_frequent.value));
    let (one, many) = (Param::from(SqlType::Float8), Param::from(SqlType::array(SqlType::Float8)));
    let discrete = || percentile(Percentile::Discrete);
    functions
        .define(
            "percentile_disc",
            Kind::OrderedSet,
            "The first value at or past a fraction of the rows, or each of several.",
        )
        .orders(Orders::Last)
        .overload(discrete().takes([one.clone(), Param::Element]))
        .overload(discrete().takes([many.clone(), Param::Element]).returns(Param::Array));
    functions.define(
        "percentile_cont",
        Kind::OrderedSet,
        "The value at a fraction of the rows, or each of several, interpolated.",
    );
    for ty in [SqlType::Float8, SqlType::Interval] {
        let continuous = || percentile(Percentile::Continuous);
        functions
            .more("percentile_cont")
            .overload(continuous().takes([one.clone(), ty.clone().into()]).returns(ty.clone()))
            .overload(continuous().takes([many.clone(), ty.clone().into()]).returns(SqlType::array(ty)));
    }
}

/// A percentile of any type, whose rows need not arrive sorted.
pub(super) fn unsorted_percentile(kind: Percentile) -> Overload {
    let finish = move |mut all: Sorted, _: &Context| {
        all.values.sort();
        all.percentiles(kind)
    };
    fold(finish).computes(Statistic::Percentile(kind))
}

fn percentile(kind: Percentile) -> Overload {
    fold(move |sorted: Sorted, _: &Context| sorted.percentiles(kind)).computes(Statistic::Percentile(kind))
}

#[derive(Default)]
struct Sorted {
    /// One, or an array of them.
    fractions: Value,
    values: Vec<Value>,
}

impl Fold for Sorted {
    type Input = (Value, Value);
    type Partial = (Value, Vec<Value>);
    const ORDER_SENSITIVE: bool = true;
    const RETAINS: bool = true;

    fn add(&mut self, (fractions, value): (Value, Value)) -> Result<()> {
        self.fractions = fractions;
        self.values.push(value);
        Ok(())
    }

    fn merge(&mut self, (fractions, values): Self::Partial) -> Result<()> {
        values.into_iter().try_for_each(|value| self.add((fractions.clone(), value)))
    }

    fn into_partial(self) -> Self::Partial {
        (self.fractions, self.values)
    }
}

impl Sorted {
    fn percentiles(self, kind: Percentile) -> Result<Value> {
        percentiles(kind, &self.fractions, self.values.len(), |place| self.values[place].clone())
    }
}

/// Of values that come in order.
#[derive(Default)]
struct Mode {
    latest: Run,
    most_frequent: Run,
}

#[derive(Clone, Default)]
struct Run {
    value: Value,
    count: i64,
}

impl Mode {
    fn add_run(&mut self, value: Value, count: i64) {
        if value != self.latest.value {
            self.latest = Run { value, count: 0 };
        }
        self.latest.count += count;
        if self.latest.count > self.most_frequent.count {
            self.most_frequent = self.latest.clone();
        }
    }
}

impl Fold for Mode {
    type Input = Value;
    type Partial = (Value, i64);
    const ORDER_SENSITIVE: bool = true;

    fn add(&mut self, value: Value) -> Result<()> {
        self.add_run(value, 1);
        Ok(())
    }

    /// States are merged only where no sort was needed, since all values are equal.
    fn merge(&mut self, (value, count): Self::Partial) -> Result<()> {
        self.add_run(value, count);
        Ok(())
    }

    fn into_partial(self) -> Self::Partial {
        (self.most_frequent.value, self.most_frequent.count)
    }
}
