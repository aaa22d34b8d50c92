//! Percentiles. Those of numbers select among the values instead of sorting them.

use std::sync::Arc;

use super::extreme::{float_of_word, word_of_float};
use super::selection::{Selection, words_of};
use super::{Accumulator, AggregateFunction, AggregateProperties, Groups, Percentile, Statistic};
use crate::parallel::SHARE_ROWS;
use crate::{Array, BATCH_ROWS, Column, Data, Numeric, Physical, Result, SortOrder, Value, Vector, bail};

/// The result for one fraction or an array of them. `at` gives each of `count` values by its place in their order.
pub fn percentiles(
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
        // A time, or a decimal in units of its scale, which is cut short as in DuckDB.
        (Value::Int(low), Value::Int(high)) if share > 0.0 => {
            let step = (high as f64 - low as f64) * share;
            let step = if share == 0.5 { low.midpoint(high) - low } else { step as i128 };
            Value::Int(low + step)
        }
        (Value::Numeric(low), Value::Numeric(high)) if share > 0.0 && low != high => {
            Value::Numeric(high.sub(&low)?.mul(&Numeric::parse(&share.to_string())?)?.add(&low)?)
        }
        (low, _) => low,
    })
}

/// What [`super::buffered`] would compute, if `function` is such a percentile.
pub fn percentile_of_numbers(
    function: &AggregateFunction,
    arguments: &[Physical],
    order: &[SortOrder],
) -> Option<AggregateFunction> {
    let Some(Statistic::Percentile(kind)) = function.properties.statistic else { return None };
    let (&[_, physical @ (Physical::I32 | Physical::I64 | Physical::F64)], [order]) = (arguments, order) else {
        return None;
    };
    let (flip, result) = (-i64::from(order.descending), function.ty.physical());
    Some(AggregateFunction {
        state: vec![Physical::Boxed; 2],
        properties: AggregateProperties { order_sensitive: false, ..function.properties },
        create: Arc::new(move || Box::new(Numbers { groups: Vec::new(), kept: 0, kind, flip, physical, result })),
        ..function.clone()
    })
}

#[derive(Default)]
struct Group {
    fractions: Option<Value>,
    /// Its values as words in the wanted order. Many are sealed into chunks, which pass between states uncopied.
    words: Vec<i64>,
    chunks: Vec<Arc<[u8]>>,
}

impl Group {
    fn seal(&mut self) {
        self.chunks.push(bytemuck::cast_slice(&self.words).into());
        self.words.clear();
    }
}

struct Numbers {
    groups: Vec<Group>,
    kept: usize,
    kind: Percentile,
    flip: i64,
    physical: Physical,
    result: Physical,
}

impl Accumulator for Numbers {
    fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups, Default::default);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        let values = args[1].flatten();
        let words = match &values.data {
            Data::F64(values) => values.iter().map(|&value| word_of_float(value)).collect(),
            _ => values.as_i64().expect("the rest are integers"),
        };
        for (row, &word) in words.iter().enumerate().filter(|&(row, _)| values.is_valid(row)) {
            let group = &mut self.groups[groups.of(row)];
            group.fractions.get_or_insert_with(|| args[0].get(row));
            group.words.push(word ^ self.flip);
            if group.words.len() >= SHARE_ROWS {
                group.seal();
            }
        }
        self.kept += words.len();
        Ok(())
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        for (row, &group) in groups.iter().enumerate() {
            let (state, group) = (states[1].get(row), &mut self.groups[group as usize]);
            for chunk in state.as_record().unwrap_or_default() {
                let Value::Bytes(chunk) = chunk else { continue };
                let words = words_of(chunk);
                group.fractions.get_or_insert_with(|| states[0].get(row));
                self.kept += words.len();
                if words.len() >= BATCH_ROWS {
                    group.chunks.push(chunk.clone());
                } else {
                    group.words.extend(words);
                }
            }
        }
        Ok(())
    }

    fn into_states(self: Box<Self>) -> Result<Vec<Vector>> {
        let state = |mut group: Group| {
            if !group.words.is_empty() {
                group.seal();
            }
            (group.fractions.unwrap_or_default(), Value::Record(group.chunks.into_iter().map(Value::Bytes).collect()))
        };
        let (fractions, chunks): (Vec<Value>, Vec<Value>) = self.groups.into_iter().map(state).unzip();
        Ok(vec![Vector::from_values(Physical::Boxed, &fractions), Vector::new(chunks, None)])
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        let Numbers { kind, flip, physical, result, .. } = *self;
        let of_group = |Group { fractions, words, chunks }| {
            let mut selection = Selection::new(words, chunks);
            percentiles(kind, &fractions.unwrap_or_default(), selection.len(), |place| {
                let word = selection.at(place) ^ flip;
                if physical == Physical::F64 { Value::Float(float_of_word(word)) } else { Value::int(word) }
            })
        };
        Ok(Vector::from_values(result, &self.groups.into_iter().map(of_group).collect::<Result<Vec<_>>>()?))
    }

    fn bytes(&self) -> usize {
        self.groups.capacity() * size_of::<Group>() + self.kept * size_of::<i64>() * 3 / 2
    }
}
