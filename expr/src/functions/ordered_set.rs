//! The aggregates that are written with WITHIN GROUP. Their rows arrive sorted, with the sort key as the last argument.

use super::adapter::{Context, Fold, fold};
use super::statistics::Collected;
use super::{Kind, Param, Registry};
use crate::{Array, Result, SqlType, Value, bail};

pub fn register(functions: &mut Registry) {
    functions.define("mode", Kind::OrderedSet, "The most frequent value, or the first of several.").overload(fold(
        |Collected(values), _| {
            let runs = values.chunk_by(|a, b| a == b).filter(|run| !run[0].is_null());
            runs.min_by_key(|run| std::cmp::Reverse(run.len())).map(|run| run[0].clone())
        },
    ));
    let (one, many) = (Param::from(SqlType::Float8), Param::from(SqlType::array(SqlType::Float8)));
    let discrete = || fold(|sorted: Sorted, _: &Context| sorted.percentiles(Percentile::Discrete));
    functions
        .define(
            "percentile_disc",
            Kind::OrderedSet,
            "The first value at or past a fraction of the rows, or each of several.",
        )
        .overload(discrete().takes([one.clone(), Param::Element]))
        .overload(discrete().takes([many.clone(), Param::Element]).returns(Param::Array));
    functions.define(
        "percentile_cont",
        Kind::OrderedSet,
        "The value at a fraction of the rows, or each of several, interpolated.",
    );
    for ty in [SqlType::Float8, SqlType::Interval] {
        let continuous = || fold(|sorted: Sorted, _: &Context| sorted.percentiles(Percentile::Continuous));
        functions
            .more("percentile_cont")
            .overload(continuous().takes([one.clone(), ty.clone().into()]).returns(ty.clone()))
            .overload(continuous().takes([many.clone(), ty.clone().into()]).returns(SqlType::array(ty)));
    }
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

#[derive(Clone, Copy)]
pub(crate) enum Percentile {
    Discrete,
    Continuous,
}

impl Percentile {
    pub fn named(name: &str) -> Option<Percentile> {
        match name {
            "percentile_disc" => Some(Percentile::Discrete),
            "percentile_cont" => Some(Percentile::Continuous),
            _ => None,
        }
    }
}

/// The result for one fraction or an array of them. `at` gives each of `count` values by its place in their order.
pub(crate) fn percentiles(
    kind: Percentile,
    fractions: &Value,
    count: usize,
    mut at: impl FnMut(usize) -> Value,
) -> Result<Value> {
    let mut one = |fraction: &Value| match (fraction.as_float().filter(|_| count > 0), kind) {
        (None, _) => Ok(Value::Null),
        (Some(fraction @ 0.0..=1.0), Percentile::Discrete) => {
            Ok(at(((fraction * count as f64).ceil() as usize).saturating_sub(1)))
        }
        (Some(fraction @ 0.0..=1.0), Percentile::Continuous) => {
            let place = fraction * (count - 1) as f64;
            interpolated(at(place as usize), at(place.ceil() as usize), place.fract())
        }
        (Some(fraction), _) => {
            bail!(NUMERIC_VALUE_OUT_OF_RANGE, "percentile value {fraction:?} is not between 0 and 1")
        }
    };
    let Some(Array { elements, dimensions }) = fractions.as_array() else { return one(fractions) };
    Ok(Array { elements: elements.iter().map(one).collect::<Result<_>>()?, dimensions: dimensions.clone() }.into())
}

fn interpolated(low: Value, high: Value, share: f64) -> Result<Value> {
    Ok(match (low, high) {
        (Value::Float(low), Value::Float(high)) if share > 0.0 => Value::Float(low + share * (high - low)),
        (Value::Interval(low), Value::Interval(high)) if share > 0.0 => {
            Value::Interval(high.minus(low)?.times(share)?.plus(low)?)
        }
        (low, _) => low,
    })
}
