//! Divides columns of small decimals. The scales of all quotients are found first, by vector instructions.

use super::adapter::{Context, all_valid};
use crate::{Column, Numeric, POWERS_OF_TEN, Packed, Vector, accelerated};

/// Units below this, padded to whole digits in base 10000, are exact as floats.
const MOST_UNITS: u64 = 1 << 42;

/// `None` for a batch with a zero divisor, a large value, or a quotient beyond 128 bits.
pub fn divide_decimals(context: &Context, args: &[Column], rows: usize) -> Option<Column> {
    let (dividends, divisors) = (Operand::new(context, args, 0, rows)?, Operand::new(context, args, 1, rows)?);
    let least_scale = dividends.scale.max(divisors.scale);
    let mut scales = vec![0; rows];
    accelerated(
        #[inline(always)]
        || {
            for ((scale, &dividend), &divisor) in scales.iter_mut().zip(&dividends.units).zip(&divisors.units) {
                let groups = [dividends.leading_group(dividend), divisors.leading_group(divisor)];
                *scale = Numeric::scale_of_quotient(groups, least_scale) as u8;
            }
        },
    );
    let powers = POWERS_OF_TEN.get(usize::from(divisors.scale)..)?;
    let power = |scale: u8| powers.get(usize::from(u16::from(scale) - dividends.scale)).map(|&power| power as u128);
    // It bounds all products, and leaves room for rounding.
    power(scales.iter().copied().max()?)?.checked_mul((MOST_UNITS * 4).into())?;

    let (mut units, valid) = (vec![0; rows], all_valid(args));
    let operands = dividends.units.iter().zip(&divisors.units).zip(&scales);
    for (row, (quotient, ((&dividend, &divisor), &scale))) in units.iter_mut().zip(operands).enumerate() {
        let below = divisor.unsigned_abs();
        let scaled = power(scale)? * u128::from(dividend.unsigned_abs()) + u128::from(below / 2);
        match scaled.checked_div(below.into()).map(|magnitude| magnitude as i128) {
            Some(magnitude) => *quotient = if dividend ^ divisor < 0 { -magnitude } else { magnitude },
            None if valid.as_ref().is_some_and(|valid| !valid[row]) => {}
            None => return None,
        }
    }
    Some(Vector::new(Packed::Numerics { units: units.into(), scales: scales.into() }, valid).into())
}

struct Operand {
    /// One for each row.
    units: Vec<i64>,
    scale: u16,
    /// What makes its fraction whole digits in base 10000, and how many those are.
    padding: f64,
    fraction_groups: i32,
}

impl Operand {
    fn new(context: &Context, args: &[Column], side: usize, rows: usize) -> Option<Operand> {
        let (_, scale) = context.types[side].decimal_shape()?;
        let stored = args[side].vector().as_i64()?;
        let units = if let [constant] = stored[..] { vec![constant; rows] } else { stored.into_owned() };
        let (padding, fraction_groups) = ([1.0, 1000.0, 100.0, 10.0][usize::from(scale % 4)], scale.div_ceil(4).into());
        let is_small = units.iter().fold(0, |all, units| all | units.unsigned_abs()) < MOST_UNITS;
        is_small.then_some(Operand { units, scale: scale.into(), padding, fraction_groups })
    }

    /// The same as [`Numeric::leading_group`].
    #[inline(always)]
    fn leading_group(&self, units: i64) -> (i32, u32) {
        // Without AVX-512, no vector instruction converts 64 bits. Adding this float does, in both directions.
        const SHIFT: f64 = (1_u64 << 52) as f64;
        let whole = (f64::from_bits(SHIFT.to_bits() | units.unsigned_abs()) - SHIFT) * self.padding;
        let (mut unit, mut weight) = (1.0, -self.fraction_groups);
        for power in [1e4, 1e8, 1e12] {
            unit = if whole >= power { power } else { unit };
            weight += i32::from(whole >= power);
        }
        (if units == 0 { 0 } else { weight }, ((whole / unit).floor() + SHIFT).to_bits() as u32)
    }
}
