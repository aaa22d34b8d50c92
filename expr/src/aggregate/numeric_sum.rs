//! `sum` and `avg` of `numeric`s that carry their own scales.

use super::{Accumulator, Groups};
use crate::functions::numeric_kernels::{aligned, product};
use crate::{Column, Data, Numeric, POWERS_OF_TEN, Packed, Physical, Result, Value, Vector};

/// A group's sum is its small part plus its large part.
#[derive(Default)]
pub(super) struct NumericSum {
    small: Vec<SmallSum>,
    /// Empty until a sum or a value needs more than 128 bits.
    large: Vec<Numeric>,
}

#[derive(Clone, Copy, Default)]
struct SmallSum {
    units: i128,
    scale: u8,
    has_value: bool,
}

impl NumericSum {
    #[inline(always)]
    fn add(&mut self, group: usize, units: i128, scale: u8) -> Result<()> {
        let sum = &mut self.small[group];
        if let Some(total) = sum.units.checked_add(units).filter(|_| sum.scale == scale) {
            (sum.units, sum.has_value) = (total, true);
            return Ok(());
        }
        let total = match sum.scale.checked_sub(scale).and_then(|by| POWERS_OF_TEN.get(usize::from(by))) {
            Some(&power) => product(units, power).and_then(|units| sum.units.checked_add(units)).zip(Some(sum.scale)),
            None => aligned((sum.units, sum.scale), (units, scale), i128::checked_add),
        };
        let earlier = *sum;
        let (units, scale) = total.unwrap_or((units, scale));
        *sum = SmallSum { units, scale, has_value: true };
        if total.is_some() { Ok(()) } else { self.add_large(group, &Numeric::new(earlier.units, earlier.scale.into())) }
    }

    #[cold]
    fn add_large(&mut self, group: usize, value: &Numeric) -> Result<()> {
        self.small[group].has_value = true;
        self.large.resize(self.small.len(), Numeric::ZERO);
        self.large[group] = self.large[group].add(value)?;
        Ok(())
    }
}

/// A batch's sums for each group and scale, which take no multiplication.
struct SumsByScale {
    sums: Vec<Option<i128>>,
    least_scale: u8,
    scales: usize,
}

impl SumsByScale {
    /// `None` if they would be nearly as many as the rows, or one overflows.
    fn new(groups: Groups<'_>, group_count: usize, units: &[i128], scales: &[u8]) -> Option<SumsByScale> {
        let (least_scale, greatest) = (scales.iter().copied().min()?, scales.iter().copied().max()?);
        let width = usize::from(greatest - least_scale) + 1;
        let mut sums = (group_count * width * 4 <= units.len()).then(|| vec![None; group_count * width])?;
        for (row, (&units, &scale)) in units.iter().zip(scales).enumerate() {
            let sum = &mut sums[groups.of(row) * width + usize::from(scale - least_scale)];
            *sum = Some(units.checked_add(sum.unwrap_or(0))?);
        }
        Some(SumsByScale { sums, least_scale, scales: width })
    }

    /// Each one's group, units and scale.
    fn iter(&self) -> impl Iterator<Item = (usize, i128, u8)> {
        let sums = self.sums.iter().enumerate();
        sums.filter_map(|(place, &sum)| {
            Some((place / self.scales, sum?, self.least_scale + (place % self.scales) as u8))
        })
    }
}

impl Accumulator for NumericSum {
    fn grow(&mut self, groups: usize) {
        self.small.resize(groups, SmallSum::default());
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        let vector = args[0].flatten();
        let Data::Boxed(values) = &vector.data else { panic!("the argument is not a numeric") };
        let mut rows = (0..values.len()).filter(|&row| vector.is_valid(row));
        if let Some(Packed::Numerics { units, scales }) = values.packed() {
            let (units, scales) = (&**units, &**scales);
            if vector.valid.is_none()
                && let Some(sums) = SumsByScale::new(groups, self.small.len(), units, scales)
            {
                return sums.iter().try_for_each(|(group, units, scale)| self.add(group, units, scale));
            }
            return rows.try_for_each(|row| self.add(groups.of(row), units[row], scales[row]));
        }
        for row in rows {
            let Value::Numeric(value) = &values[row] else { panic!("the argument is not a numeric") };
            match value.parts() {
                Some((units, scale @ ..=255)) => self.add(groups.of(row), units, scale as u8)?,
                _ => self.add_large(groups.of(row), value)?,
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
        let total = |(group, small): (usize, &SmallSum)| {
            let SmallSum { units, scale, has_value: true } = *small else { return Ok(Value::Null) };
            let small = Numeric::new(units, scale.into());
            self.large.get(group).map_or(Ok(small.clone()), |large| large.add(&small)).map(Value::Numeric)
        };
        let totals: Vec<Value> = self.small.iter().enumerate().map(total).collect::<Result<_>>()?;
        Ok(Vector::from_values(Physical::Boxed, &totals))
    }

    fn bytes(&self) -> usize {
        self.small.capacity() * size_of::<SmallSum>() + self.large.capacity() * size_of::<Numeric>()
    }
}
