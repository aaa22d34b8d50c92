//! `min`, `max` and `any_value`: aggregates that keep one of their inputs.

use std::cmp::Ordering;
use std::sync::Arc;

use super::seen::Seen;
use super::{Accumulator, AggregateFunction, Groups};
use crate::{Column, Data, Physical, Result, SqlType, Value, Vector};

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
        order_sensitive: false,
        create: Arc::new(move || match physical {
            Physical::I32 | Physical::I64 => Box::new(IntegerExtreme {
                least: Vec::new(),
                flip: if better == Some(Ordering::Greater) { -1 } else { 0 },
                seen: Seen::default(),
                physical,
            }),
            _ => Box::new(ValueExtreme { kept: Vec::new(), better, physical, heap_bytes: 0 }),
        }),
    }
}

struct IntegerExtreme {
    /// The least of `value ^ flip`. Flipping all bits reverses the order, so one loop serves `min` and `max`.
    least: Vec<i64>,
    flip: i64,
    seen: Seen,
    physical: Physical,
}

impl Accumulator for IntegerExtreme {
    fn grow(&mut self, groups: usize) {
        self.least.resize(groups, i64::MAX);
        self.seen.grow(groups);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        let vector = args[0].flatten();
        let (valid, flip, least) = (vector.valid.as_deref(), self.flip, &mut self.least[..]);
        self.seen.mark(groups, valid);
        let values = vector.as_i64().expect("the argument is an integer");
        let mut offer = |group: usize, value: i64| least[group] = least[group].min(value);
        match (groups, valid) {
            (Groups::Single { .. }, None) => offer(0, values.iter().fold(i64::MAX, |min, value| min.min(value ^ flip))),
            (Groups::Each(groups), None) => {
                groups.iter().zip(values.iter()).for_each(|(&group, value)| offer(group as usize, value ^ flip));
            }
            (_, Some(valid)) => values.iter().zip(valid).enumerate().for_each(|(row, (value, &valid))| {
                offer(groups.of(row), if valid { value ^ flip } else { i64::MAX });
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
        let values = self.least.into_iter().map(|value| value ^ self.flip);
        let data = match self.physical {
            Physical::I32 => Data::I32(values.map(|value| value as i32).collect()),
            _ => Data::I64(values.collect()),
        };
        Ok(Vector::new(data, self.seen.into_valid()))
    }

    fn bytes(&self) -> usize {
        self.least.capacity() * (size_of::<i64>() + 1)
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
        let (column, vector) = (&args[0], args[0].vector());
        for row in 0..groups.rows() {
            let (position, kept) = (column.position(row), &mut self.kept[groups.of(row)]);
            let wins = vector.is_valid(position)
                && match (&*kept, self.better, &vector.data) {
                    (Value::Null, ..) => true,
                    (_, None, _) => false,
                    (Value::Bytes(kept), Some(better), Data::Bytes(strings)) => {
                        strings.get(position).cmp(kept) == better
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
