//! Whole-column arithmetic on `numeric`s of 128 bits, with the scales that [`Numeric`] gives.
//!
//! Each gives `None` for a batch with a value or a result that it cannot hold.

use std::borrow::Cow;

use super::adapter::{Context, all_valid};
use super::division::divide_decimals;
use crate::{Column, Data, Numeric, POWERS_OF_TEN, Packed, Value, Vector};

/// Units, and their scale.
type Small = (i128, u8);

pub fn add_numerics(context: &Context, args: &[Column], rows: usize) -> Option<Column> {
    combine(context, args, rows, |a, b| aligned(a, b, i128::checked_add))
}

pub fn subtract_numerics(context: &Context, args: &[Column], rows: usize) -> Option<Column> {
    combine(context, args, rows, |a, b| aligned(a, b, i128::checked_sub))
}

pub fn multiply_numerics(context: &Context, args: &[Column], rows: usize) -> Option<Column> {
    combine(context, args, rows, |(a, a_scale), (b, b_scale)| Some((product(a, b)?, a_scale.checked_add(b_scale)?)))
}

pub fn divide_numerics(context: &Context, args: &[Column], rows: usize) -> Option<Column> {
    divide_decimals(context, args, rows).or_else(|| combine(context, args, rows, quotient))
}

pub fn floor_numerics(context: &Context, args: &[Column], rows: usize) -> Option<Column> {
    let operand = Operand::new(context, args, 0, rows)?;
    let whole = |(units, scale): Small| Some(units.div_euclid(*POWERS_OF_TEN.get(usize::from(scale))?));
    let units: Vec<i128> = operand.iter().map(whole).collect::<Option<_>>()?;
    Some(Vector::new(Packed::Numerics { units: units.into(), scales: vec![0; rows].into() }, all_valid(args)).into())
}

/// The same as `checked_mul`, which is slow.
#[inline(always)]
pub fn product(a: i128, b: i128) -> Option<i128> {
    let surely_fits = a.unsigned_abs().leading_zeros() + b.unsigned_abs().leading_zeros() > i128::BITS;
    if surely_fits { Some(a.wrapping_mul(b)) } else { a.checked_mul(b) }
}

#[inline(always)]
pub fn aligned(a: Small, b: Small, operation: impl Fn(i128, i128) -> Option<i128>) -> Option<Small> {
    let scale = a.1.max(b.1);
    let widened = |(units, own): Small| product(units, *POWERS_OF_TEN.get(usize::from(scale - own))?);
    Some((operation(widened(a)?, widened(b)?)?, scale))
}

#[inline(always)]
fn quotient((dividend, dividend_scale): Small, (divisor, divisor_scale): Small) -> Option<Small> {
    let [above, below] = [i64::try_from(dividend).ok()?.unsigned_abs(), i64::try_from(divisor).ok()?.unsigned_abs()];
    let [above_scale, below_scale] = [u16::from(dividend_scale), u16::from(divisor_scale)];
    let groups =
        [Numeric::leading_group_of_small(above, above_scale)?, Numeric::leading_group_of_small(below, below_scale)?];
    let scale = Numeric::scale_of_quotient(groups, above_scale.max(below_scale));
    let power = *POWERS_OF_TEN.get(usize::from(scale + below_scale - above_scale))?;
    let scaled = product(power, above.into())? as u128 + u128::from(below / 2);
    let magnitude = i128::try_from(scaled.checked_div(below.into())?).ok()?;
    Some((if (dividend < 0) == (divisor < 0) { magnitude } else { -magnitude }, scale.try_into().ok()?))
}

#[inline(always)]
fn combine(
    context: &Context,
    args: &[Column],
    rows: usize,
    operation: impl Fn(Small, Small) -> Option<Small>,
) -> Option<Column> {
    let (left, right) = (Operand::new(context, args, 0, rows)?, Operand::new(context, args, 1, rows)?);
    let valid = all_valid(args);
    let (mut units, mut scales) = (vec![0; rows], vec![0; rows]);
    for (row, ((a, b), (units, scale))) in
        left.iter().zip(right.iter()).zip(units.iter_mut().zip(&mut scales)).enumerate()
    {
        if valid.as_ref().is_none_or(|valid| valid[row]) {
            (*units, *scale) = operation(a, b)?;
        }
    }
    Some(Vector::new(Packed::Numerics { units: units.into(), scales: scales.into() }, valid).into())
}

/// One for each row.
struct Operand<'a> {
    units: Cow<'a, [i128]>,
    scales: Cow<'a, [u8]>,
}

impl<'a> Operand<'a> {
    fn new(context: &Context, args: &'a [Column], side: usize, rows: usize) -> Option<Operand<'a>> {
        let vector = args[side].vector();
        let (units, scales): (Cow<[i128]>, Cow<[u8]>) = match &vector.data {
            Data::Boxed(values) if let Some(Packed::Numerics { units, scales }) = values.packed() => {
                (units[..].into(), scales[..].into())
            }
            Data::Boxed(values) => {
                let small = |value: &Value| match value {
                    Value::Numeric(value) => {
                        value.parts().and_then(|(units, scale)| Some((units, u8::try_from(scale).ok()?)))
                    }
                    _ => Some((0, 0)),
                };
                let (units, scales): (Vec<_>, Vec<_>) = values.iter().map(small).collect::<Option<_>>()?;
                (units.into(), scales.into())
            }
            _ => (vector.as_i128()?, vec![context.types[side].decimal_shape()?.1; vector.len()].into()),
        };
        Some(match units.len() {
            1 => Operand { units: vec![units[0]; rows].into(), scales: vec![scales[0]; rows].into() },
            _ => Operand { units, scales },
        })
    }

    fn iter(&self) -> impl Iterator<Item = Small> {
        self.units.iter().copied().zip(self.scales.iter().copied())
    }
}
