//! `min`, `max` and `any_value`: aggregates that keep one of their inputs.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::BitXor;
use std::sync::Arc;

use super::seen::Seen;
use super::{Accumulator, AggregateFunction, AggregateProperties, Combine, Groups, Statistic};
use crate::{Column, Data, Packed, Physical, Result, SqlType, Value, Vector};

pub fn min(ty: &SqlType) -> AggregateFunction {
    keeping("min", ty, Some(Ordering::Less))
}

pub fn max(ty: &SqlType) -> AggregateFunction {
    keeping("max", ty, Some(Ordering::Greater))
}

/// Some value that is not NULL, if there is one.
pub fn any_value(ty: &SqlType) -> AggregateFunction {
    keeping("any_value", ty, None)
}

/// A value replaces the kept one if it compares to it as `better`.
fn keeping(name: &str, ty: &SqlType, better: Option<Ordering>) -> AggregateFunction {
    let physical = ty.physical();
    AggregateFunction {
        name: name.into(),
        ty: ty.clone(),
        state: vec![physical],
        properties: AggregateProperties {
            skips_nulls: true,
            never_fails: true,
            ignores_duplicates: true,
            combine: Combine::ByItself,
            statistic: better.map(|better| if better.is_lt() { Statistic::Least } else { Statistic::Greatest }),
            ..AggregateProperties::default()
        },
        create: Arc::new(move || match physical {
            Physical::I32 | Physical::I64 | Physical::F64 => Box::new(IntegerExtreme::<i64>::new(better, physical)),
            Physical::I128 => Box::new(IntegerExtreme::<i128>::new(better, physical)),
            _ => Box::new(ValueExtreme { kept: Vec::new(), better, physical, heap_bytes: 0 }),
        }),
    }
}

/// The one row that stands for a batch of one value in one group.
fn first_of_constant(groups: Groups<'_>, args: &[Column]) -> Option<Column> {
    matches!((groups, &args[0]), (Groups::Single { rows: 2.. }, Column::Constant { .. })).then(|| args[0].slice(0..1))
}

/// A word in the order of floats. Unlike [`crate::float_order_key`], it keeps the sign of zero.
#[inline]
pub(super) fn word_of_float(value: f64) -> i64 {
    flip_negative(if value.is_nan() { f64::NAN.abs() } else { value }.to_bits() as i64)
}

pub(super) fn float_of_word(word: i64) -> f64 {
    f64::from_bits(flip_negative(word) as u64)
}

fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

trait Integer: Copy + Ord + Send + BitXor<Output = Self> + From<i8> + Into<i128> + 'static {
    const MAX: Self;

    fn values(vector: &Vector) -> Option<Cow<'_, [Self]>>;
}

impl Integer for i64 {
    const MAX: i64 = i64::MAX;

    fn values(vector: &Vector) -> Option<Cow<'_, [i64]>> {
        match &vector.data {
            Data::F64(values) => Some(values.iter().map(|&value| word_of_float(value)).collect()),
            _ => vector.as_i64(),
        }
    }
}

impl Integer for i128 {
    const MAX: i128 = i128::MAX;

    fn values(vector: &Vector) -> Option<Cow<'_, [i128]>> {
        vector.as_i128()
    }
}

struct IntegerExtreme<T> {
    /// The least of `value ^ flip`. Flipping all bits reverses the order, so one loop serves `min` and `max`.
    least: Vec<T>,
    flip: T,
    seen: Seen,
    physical: Physical,
}

impl<T: Integer> IntegerExtreme<T> {
    fn new(better: Option<Ordering>, physical: Physical) -> IntegerExtreme<T> {
        let flip = T::from(if better == Some(Ordering::Greater) { -1 } else { 0 });
        IntegerExtreme { least: Vec::new(), flip, seen: Seen::default(), physical }
    }
}

impl<T: Integer> Accumulator for IntegerExtreme<T> {
    fn grow(&mut self, groups: usize) {
        self.least.resize(groups, T::MAX);
        self.seen.grow(groups);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        if let Some(first) = first_of_constant(groups, args) {
            return self.update(Groups::Single { rows: 1 }, &[first]);
        }
        let vector = args[0].flatten();
        let (valid, flip, least) = (vector.valid.as_deref(), self.flip, &mut self.least[..]);
        self.seen.mark(groups, valid);
        let values = T::values(&vector).expect("the argument is an integer");
        let values = values.iter().map(|&value| value ^ flip);
        let mut offer = |group: usize, value: T| least[group] = least[group].min(value);
        match (groups, valid) {
            (Groups::Single { .. }, None) => offer(0, values.fold(T::MAX, T::min)),
            (Groups::Each(groups), None) => {
                groups.iter().zip(values).for_each(|(&group, value)| offer(group as usize, value));
            }
            (_, Some(valid)) => values.zip(valid).enumerate().for_each(|(row, (value, &valid))| {
                offer(groups.of(row), if valid { value } else { T::MAX });
            }),
        }
        Ok(())
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        self.update(Groups::Each(groups), &[states[0].clone().into()])
    }

    fn into_states(self: Box<Self>) -> Result<Vec<Vector>> {
        Ok(vec![self.finish()?])
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        // No decimal reaches the initial value, so it marks an empty group, which must not keep the rest wide.
        let values = self.least.iter().map(|&value| {
            if value == T::MAX && self.physical == Physical::I128 { 0 } else { (value ^ self.flip).into() }
        });
        let data = match self.physical {
            Physical::I32 => Data::I32(values.map(|value| value as i32).collect()),
            Physical::F64 => Data::F64(values.map(|word| float_of_word(word as i64)).collect()),
            _ if values.clone().all(|value| i64::try_from(value).is_ok()) => {
                Data::I64(values.map(|value| value as i64).collect())
            }
            _ => Data::I128(values.collect()),
        };
        Ok(Vector::new(data, self.seen.into_valid()))
    }

    fn bytes(&self) -> usize {
        self.least.capacity() * (size_of::<T>() + 1)
    }
}

struct ValueExtreme {
    kept: Vec<Value>,
    better: Option<Ordering>,
    physical: Physical,
    heap_bytes: usize,
}

impl Accumulator for ValueExtreme {
    fn grow(&mut self, groups: usize) {
        self.kept.resize(groups, Value::Null);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        if let Some(first) = first_of_constant(groups, args) {
            return self.update(Groups::Single { rows: 1 }, &[first]);
        }
        let (column, vector) = (&args[0], args[0].vector());
        let intervals = if let Some(Packed::Intervals(intervals)) = vector.packed() { &intervals[..] } else { &[] };
        for row in 0..groups.rows() {
            let (position, kept) = (column.position(row), &mut self.kept[groups.of(row)]);
            let wins = vector.is_valid(position)
                && match (&*kept, self.better, &vector.data) {
                    (Value::Null, ..) => true,
                    (_, None, _) => false,
                    (Value::Bytes(kept), Some(better), Data::Bytes(strings)) => {
                        strings.get(position).cmp(kept) == better
                    }
                    (Value::Interval(kept), Some(better), _) if !intervals.is_empty() => {
                        intervals[position].cmp(kept) != better.reverse()
                    }
                    // Of two that are equal but not identical, PostgreSQL keeps the later.
                    (kept, Some(better), _) => vector.get(position).cmp(kept) != better.reverse(),
                };
            if wins {
                self.heap_bytes -= kept.heap_bytes();
                *kept = vector.get(position);
                self.heap_bytes += kept.heap_bytes();
            }
        }
        Ok(())
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        self.update(Groups::Each(groups), &[states[0].clone().into()])
    }

    fn into_states(self: Box<Self>) -> Result<Vec<Vector>> {
        Ok(vec![self.finish()?])
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        Ok(Vector::from_values(self.physical, &self.kept))
    }

    fn bytes(&self) -> usize {
        self.kept.capacity() * size_of::<Value>() + self.heap_bytes
    }
}
