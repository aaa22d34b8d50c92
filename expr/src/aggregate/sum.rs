//! `sum` of numbers.

use std::sync::Arc;

use super::numeric_sum::NumericSum;
use super::seen::Seen;
use super::{Accumulator, AggregateFunction, AggregateProperties, Combine, Groups, Statistic};
use crate::{Column, Data, Error, MAX_DECIMAL_DIGITS, Physical, Result, SqlType, Vector, bail, error};

/// `argument` is an integer, float or numeric type.
pub fn sum(argument: &SqlType) -> AggregateFunction {
    let ty = match argument {
        SqlType::Int2 | SqlType::Int4 => SqlType::Int8,
        SqlType::Int8 => SqlType::Decimal { precision: MAX_DECIMAL_DIGITS, scale: 0 },
        SqlType::Decimal { scale, .. } => SqlType::Decimal { precision: MAX_DECIMAL_DIGITS, scale: *scale },
        other => other.clone(),
    };
    let mut function = sum_as(ty);
    // No table has rows enough to overflow the wider type.
    function.properties.never_fails = matches!(argument.physical(), Physical::I32 | Physical::I64);
    function
}

/// Adds up partial sums or counts of type `ty`, and keeps that type.
pub fn sum_as(ty: SqlType) -> AggregateFunction {
    let (physical, single) = (ty.physical(), ty == SqlType::Float4);
    AggregateFunction {
        name: "sum".into(),
        ty,
        state: vec![if physical == Physical::I64 { Physical::I128 } else { physical }],
        properties: AggregateProperties {
            skips_nulls: true,
            combine: Combine::ByAdding,
            statistic: Some(Statistic::Sum),
            ..AggregateProperties::default()
        },
        create: Arc::new(move || match physical {
            Physical::F64 => Box::new(FloatSum { sums: Vec::new(), seen: Seen::default(), single }),
            Physical::Boxed => Box::<NumericSum>::default(),
            _ => Box::new(IntegerSum { narrow: Vec::new(), wide: Vec::new(), seen: Seen::default(), physical }),
        }),
    }
}

fn overflow() -> Error {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
}

/// A group's sum is its narrow part plus its wide part.
struct IntegerSum {
    narrow: Vec<i64>,
    /// Empty until 64 bits overflow.
    wide: Vec<i128>,
    seen: Seen,
    physical: Physical,
}

impl IntegerSum {
    fn add_vector(&mut self, groups: Groups<'_>, vector: &Vector) -> Result<()> {
        let valid = vector.valid.as_deref();
        self.seen.mark(groups, valid);
        match (&vector.data, valid) {
            (Data::I32(values), None) => self.add(groups, values.iter().map(|&value| value.into())),
            (Data::I64(values), None) => self.add(groups, values.iter().copied()),
            (Data::I128(values), _) => (0..values.len())
                .filter(|&row| vector.is_valid(row))
                .try_for_each(|row| self.add_wide(groups.of(row), values[row])),
            (_, valid) => {
                let values = vector.as_i64().expect("the argument is an integer");
                let pairs = values.iter().zip(valid.unwrap_or_default());
                self.add(groups, pairs.map(|(&value, &valid)| value * i64::from(valid)))
            }
        }
    }

    #[inline]
    fn add(&mut self, groups: Groups<'_>, values: impl Iterator<Item = i64>) -> Result<()> {
        let Groups::Each(groups) = groups else {
            let total: i128 = values.map(i128::from).sum();
            match i64::try_from(total + i128::from(self.narrow[0])) {
                Ok(sum) => self.narrow[0] = sum,
                Err(_) => self.add_wide(0, total)?,
            }
            return Ok(());
        };
        let mut overflowed = Vec::new();
        let sums = &mut self.narrow[..];
        for (&group, value) in groups.iter().zip(values) {
            let sum = &mut sums[group as usize];
            *sum = sum.checked_add(value).unwrap_or_else(|| {
                set_aside(&mut overflowed, group, *sum);
                value
            });
        }
        overflowed.into_iter().try_for_each(|(group, part)| self.add_wide(group as usize, part.into()))
    }

    fn add_wide(&mut self, group: usize, value: i128) -> Result<()> {
        self.wide.resize(self.narrow.len(), 0);
        self.wide[group] = self.wide[group].checked_add(value).ok_or_else(overflow)?;
        Ok(())
    }

    fn totals(mut self) -> Result<Vector> {
        if self.wide.is_empty() {
            return Ok(Vector::new(self.narrow, self.seen.into_valid()));
        }
        for group in 0..self.narrow.len() {
            self.add_wide(group, self.narrow[group].into())?;
        }
        Ok(Vector::new(self.wide, self.seen.into_valid()))
    }
}

#[cold]
fn set_aside(overflowed: &mut Vec<(u32, i64)>, group: u32, part: i64) {
    overflowed.push((group, part));
}

impl Accumulator for IntegerSum {
    fn grow(&mut self, groups: usize) {
        self.narrow.resize(groups, 0);
        self.seen.grow(groups);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        self.add_vector(groups, &args[0].flatten())
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        self.add_vector(Groups::Each(groups), &states[0])
    }

    fn into_states(self: Box<Self>) -> Result<Vec<Vector>> {
        Ok(vec![self.totals()?])
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        let physical = self.physical;
        let totals = self.totals()?;
        let Data::I128(wide) = &totals.data else { return Ok(totals) };
        match wide.iter().map(|&sum| i64::try_from(sum)).collect::<Result<Vec<_>, _>>() {
            Ok(narrow) => Ok(Vector::new(narrow, totals.valid)),
            Err(_) if physical == Physical::I64 => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "bigint out of range"),
            Err(_) if wide.iter().any(|sum| sum.unsigned_abs() >= 10u128.pow(MAX_DECIMAL_DIGITS.into())) => {
                Err(overflow())
            }
            Err(_) => Ok(totals),
        }
    }

    fn bytes(&self) -> usize {
        self.narrow.capacity() * (size_of::<i64>() + 1) + self.wide.capacity() * size_of::<i128>()
    }
}

struct FloatSum {
    sums: Vec<f64>,
    seen: Seen,
    /// Whether each step rounds to `real`.
    single: bool,
}

impl FloatSum {
    fn add_vector(&mut self, groups: Groups<'_>, vector: &Vector) -> Result<()> {
        let Data::F64(values) = &vector.data else { panic!("the argument is not a float") };
        let valid = vector.valid.as_deref();
        self.seen.mark(groups, valid);
        let mut overflowed = false;
        for (row, &value) in values.iter().enumerate().filter(|&(row, _)| valid.is_none_or(|valid| valid[row])) {
            let sum = &mut self.sums[groups.of(row)];
            let next = if self.single { f64::from(*sum as f32 + value as f32) } else { *sum + value };
            overflowed |= next.is_infinite() && sum.is_finite() && value.is_finite();
            *sum = next;
        }
        if overflowed {
            bail!(NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow");
        }
        Ok(())
    }
}

impl Accumulator for FloatSum {
    fn grow(&mut self, groups: usize) {
        // The identity of addition, so that the sum of one -0 is -0.
        self.sums.resize(groups, -0.0);
        self.seen.grow(groups);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        self.add_vector(groups, &args[0].flatten())
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        self.add_vector(Groups::Each(groups), &states[0])
    }

    fn into_states(self: Box<Self>) -> Result<Vec<Vector>> {
        Ok(vec![self.finish()?])
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        Ok(Vector::new(self.sums, self.seen.into_valid()))
    }

    fn bytes(&self) -> usize {
        self.sums.capacity() * (size_of::<f64>() + 1)
    }
}
