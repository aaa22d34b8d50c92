//! Arithmetic with PostgreSQL's result scales. Each operation tries 128 bits first.

use num_bigint::{BigInt, Sign};

use super::{Numeric, POWERS_OF_TEN, Repr, big_power_of_ten};
use crate::{Error, Result};

/// A quotient has at least this many significant digits, within [`MAX_QUOTIENT_SCALE`].
const QUOTIENT_DIGITS: i32 = 16;
const MAX_QUOTIENT_SCALE: i32 = 1000;

impl Numeric {
    #[inline]
    pub fn add(&self, other: &Numeric) -> Result<Numeric> {
        if let Some((a, b, scale)) = self.aligned(other)
            && let Some(sum) = a.checked_add(b)
        {
            return Ok(Numeric::new(sum, scale));
        }
        self.special(other, |a, b| a + b).map_or_else(
            || {
                let (a, b, scale) = self.aligned_big(other);
                Numeric::from_big(a + b, scale)
            },
            Ok,
        )
    }

    pub fn sub(&self, other: &Numeric) -> Result<Numeric> {
        self.add(&other.negated())
    }

    #[inline]
    pub fn mul(&self, other: &Numeric) -> Result<Numeric> {
        if let (Some((a, a_scale)), Some((b, b_scale))) = (self.parts(), other.parts())
            && let Some(units) = a.checked_mul(b).filter(|_| a_scale + b_scale <= Numeric::MAX_SCALE)
        {
            return Ok(Numeric::new(units, a_scale + b_scale));
        }
        self.mul_big(other)
    }

    /// Neither rounded nor held to the type's range, for a value within a longer computation.
    pub fn mul_unbounded(&self, other: &Numeric) -> Numeric {
        let scale = self.scale() + other.scale();
        let usual = self.mul(other).ok().filter(|product| !product.is_finite() || product.scale() == scale);
        usual.unwrap_or_else(|| Numeric::of_any_size(self.big_units() * other.big_units(), scale))
    }

    /// As [`Numeric::mul_unbounded`].
    pub fn add_unbounded(&self, other: &Numeric) -> Numeric {
        self.add(other).unwrap_or_else(|_| {
            let (a, b, scale) = self.aligned_big(other);
            Numeric::of_any_size(a + b, scale)
        })
    }

    fn mul_big(&self, other: &Numeric) -> Result<Numeric> {
        let scale = self.scale() + other.scale();
        let product = match self.special(other, |a, b| a * b) {
            Some(special) => special,
            None => Numeric::from_big(self.big_units() * other.big_units(), scale)?,
        };
        Ok(if scale > Numeric::MAX_SCALE { product.round(Numeric::MAX_SCALE.into()) } else { product })
    }

    #[inline]
    pub fn div(&self, other: &Numeric) -> Result<Numeric> {
        let scale = self.quotient_scale(other);
        match self.divide_small(other, scale, true) {
            Some(units) => Ok(Numeric::new(units, scale)),
            None => self.divide(other, scale, true),
        }
    }

    /// The quotient, rounded to `scale` places.
    pub fn div_to_scale(&self, other: &Numeric, scale: u16) -> Result<Numeric> {
        self.divide(other, scale, true)
    }

    /// The quotient's whole part.
    pub fn div_truncated(&self, other: &Numeric) -> Result<Numeric> {
        self.divide(other, 0, false)
    }

    fn divide(&self, other: &Numeric, scale: u16, round: bool) -> Result<Numeric> {
        if other.is_zero() && !self.is_nan() {
            return Err(Error::division_by_zero());
        }
        if let Some(special) = self.special(other, |a, b| a / b) {
            return Ok(special);
        }
        if let Some(units) = self.divide_small(other, scale, round) {
            return Ok(Numeric::new(units, scale));
        }
        let shift = i32::from(scale) + i32::from(other.scale()) - i32::from(self.scale());
        let a = self.big_units() * big_power_of_ten(shift.max(0).unsigned_abs());
        let b = other.big_units() * big_power_of_ten(shift.min(0).unsigned_abs());
        Numeric::from_big(divide_big(&a, &b, round), scale)
    }

    /// The quotient's units, if 128 bits are enough to find them.
    #[inline]
    fn divide_small(&self, other: &Numeric, scale: u16, round: bool) -> Option<i128> {
        let ((a, a_scale), (b, b_scale)) = (self.parts()?, other.parts().filter(|&(units, _)| units != 0)?);
        let shift = (usize::from(scale) + usize::from(b_scale)).checked_sub(a_scale.into())?;
        let (dividend, divisor) = (a.unsigned_abs(), b.unsigned_abs());
        let (quotient, rest) = match dividend.checked_mul(*POWERS_OF_TEN.get(shift)? as u128) {
            Some(scaled) => (scaled / divisor, scaled % divisor),
            None => long_division(dividend, divisor, shift)?,
        };
        let units = i128::try_from(quotient.checked_add((round && rest >= divisor - rest).into())?).ok()?;
        Some(if (a < 0) == (b < 0) { units } else { -units })
    }

    /// The scale that PostgreSQL gives `self / other`, from an estimate of the quotient in base 10000.
    #[inline]
    pub fn quotient_scale(&self, other: &Numeric) -> u16 {
        Numeric::scale_of_quotient([self.leading_group(), other.leading_group()], self.scale().max(other.scale()))
    }

    /// The same from the operands' leading groups, and the larger of their scales.
    #[inline]
    pub fn scale_of_quotient([(weight, first), (other_weight, other_first)]: [(i32, u32); 2], least: u16) -> u16 {
        let estimate = weight - other_weight - i32::from(first <= other_first);
        (QUOTIENT_DIGITS - estimate * 4).max(least.into()).min(MAX_QUOTIENT_SCALE) as u16
    }

    /// The exponent and value of the first digit in base 10000.
    #[inline]
    pub fn leading_group(&self) -> (i32, u32) {
        let small =
            |(units, scale): (i128, u16)| Numeric::leading_group_of_small(units.unsigned_abs().try_into().ok()?, scale);
        self.parts().and_then(small).unwrap_or_else(|| self.leading_group_of_any())
    }

    /// The same for `units` × 10^-`scale`, if 64 bits are enough to find it.
    #[inline]
    pub fn leading_group_of_small(units: u64, scale: u16) -> Option<(i32, u32)> {
        let whole_groups = units.checked_mul([1, 1000, 100, 10][usize::from(scale % 4)])?;
        // Without a branch, since nothing predicts the size of a value.
        let (mut first, mut weight) = (whole_groups, -i32::from(scale.div_ceil(4)));
        for power in [10_000, 100_000_000, 1_000_000_000_000, 10_000_000_000_000_000] {
            first = std::hint::select_unpredictable(whole_groups >= power, whole_groups / power, first);
            weight += i32::from(whole_groups >= power);
        }
        Some((if units == 0 { 0 } else { weight }, first as u32))
    }

    fn leading_group_of_any(&self) -> (i32, u32) {
        if self.is_zero() || !self.is_finite() {
            return (0, 0);
        }
        let weight = (self.digits() as i32 - i32::from(self.scale()) - 1).div_euclid(4);
        let below = i32::from(self.scale()) + weight * 4;
        let first = match self.parts() {
            Some((units, _)) if below <= 0 => units.unsigned_abs() as u32 * 10u32.pow(below.unsigned_abs()),
            Some((units, _)) => (units / POWERS_OF_TEN[below as usize]).unsigned_abs() as u32,
            None => {
                let [up, down] = [-below, below].map(|digits| big_power_of_ten(digits.max(0).unsigned_abs()));
                u32::try_from((self.big_units() * up / down).magnitude()).unwrap_or(0)
            }
        };
        (weight, first)
    }

    pub fn rem(&self, other: &Numeric) -> Result<Numeric> {
        if self.is_nan() || other.is_nan() {
            return Ok(Numeric::NAN);
        }
        if other.is_zero() {
            return Err(Error::division_by_zero());
        }
        Ok(match self.aligned(other) {
            Some((a, b, scale)) => Numeric::new(a.wrapping_rem(b), scale),
            None if !self.is_finite() => Numeric::NAN,
            None if !other.is_finite() => self.clone(),
            None => {
                let (a, b, scale) = self.aligned_big(other);
                Numeric::of_any_size(a % b, scale)
            }
        })
    }

    /// The square root of a finite value that is not negative, rounded to `scale` places.
    pub fn sqrt_to_scale(&self, scale: u16) -> Numeric {
        let shift = 2 * (i32::from(scale) + 1) - i32::from(self.scale());
        if let Some(root) = self.parts().and_then(|(units, _)| small_root(units.unsigned_abs(), shift.try_into().ok()?))
        {
            return Numeric::new((root + 5) / 10, scale);
        }
        let square = self.abs().big_units() * big_power_of_ten(shift.max(0).unsigned_abs())
            / big_power_of_ten(shift.min(0).unsigned_abs());
        Numeric::of_any_size(square.sqrt(), scale + 1).round(scale.into())
    }

    pub fn negated(&self) -> Numeric {
        match (&self.0, self.parts()) {
            (_, Some((units, scale))) if units != i128::MIN => Numeric::new(-units, scale),
            (Repr::NaN, _) => Numeric::NAN,
            (Repr::Infinity, _) => Numeric::NEG_INFINITY,
            (Repr::NegativeInfinity, _) => Numeric::INFINITY,
            _ => Numeric::of_any_size(-self.big_units(), self.scale()),
        }
    }

    pub fn abs(&self) -> Numeric {
        if self.signum() < 0 { self.negated() } else { self.clone() }
    }

    /// Rounds halves away from zero. A negative `scale` rounds to tens, hundreds and so on.
    pub fn round(&self, scale: i32) -> Numeric {
        self.rescale(scale, true)
    }

    pub fn truncate(&self, scale: i32) -> Numeric {
        self.rescale(scale, false)
    }

    #[inline]
    pub fn floor(&self) -> Result<Numeric> {
        if let Some((units, scale)) = self.parts()
            && let Some(&power) = POWERS_OF_TEN.get(usize::from(scale))
        {
            return Ok(Numeric::new(units.div_euclid(power), 0));
        }
        let whole = self.truncate(0);
        if whole > *self { whole.sub(&Numeric::from(1)) } else { Ok(whole) }
    }

    pub fn ceil(&self) -> Result<Numeric> {
        Ok(self.negated().floor()?.negated())
    }

    fn rescale(&self, scale: i32, round: bool) -> Numeric {
        if !self.is_finite() || scale == i32::from(self.scale()) {
            return self.clone();
        }
        let scale = scale.clamp(-(Numeric::MAX_WHOLE_DIGITS as i32) - 1, Numeric::MAX_SCALE.into());
        let kept = scale.max(0);
        let dropped = (i32::from(self.scale()) - scale).max(0) as u32;
        let added = (kept - scale.min(self.scale().into())) as u32;
        let small = || {
            let (units, divisor) = (self.parts()?.0, *POWERS_OF_TEN.get(dropped as usize)?);
            let reduced = if round { divide_rounding(units, divisor) } else { units / divisor };
            Some(Numeric::new(reduced.checked_mul(*POWERS_OF_TEN.get(added as usize)?)?, kept as u16))
        };
        small().unwrap_or_else(|| {
            let reduced = divide_big(&self.big_units(), &big_power_of_ten(dropped), round);
            Numeric::of_any_size(reduced * big_power_of_ten(added), kept as u16)
        })
    }

    /// The result where an operand is not finite. It follows the floats' rules, and only the other's sign matters.
    fn special(&self, other: &Numeric, operation: fn(f64, f64) -> f64) -> Option<Numeric> {
        let float = |value: &Numeric| if value.is_finite() { value.signum().into() } else { value.to_f64() };
        (!self.is_finite() || !other.is_finite()).then(|| Numeric::from_f64(operation(float(self), float(other))))
    }
}

/// `a / b`, with halves rounded away from zero.
#[inline]
fn divide_rounding(a: i128, b: i128) -> i128 {
    // Dividing 64 bits is one instruction, and halving is common.
    let quotient = match (i64::try_from(a), i64::try_from(b)) {
        (_, Ok(2)) => a / 2,
        (Ok(a), Ok(b @ 1..)) => (a / b).into(),
        _ => a / b,
    };
    let rest = (a - quotient * b).unsigned_abs();
    if rest >= b.unsigned_abs() - rest { quotient + a.signum() * b.signum() } else { quotient }
}

/// The quotient and remainder of `dividend` × 10^`shift`, which passes 128 bits, taking as many digits at once as fit.
fn long_division(dividend: u128, divisor: u128, mut shift: usize) -> Option<(u128, u128)> {
    let room = Some(divisor.leading_zeros() as usize * 3 / 10).filter(|&digits| digits > 0)?;
    let (mut quotient, mut rest) = (dividend / divisor, dividend % divisor);
    while shift > 0 {
        let digits = shift.min(room);
        let power = POWERS_OF_TEN[digits] as u128;
        quotient = quotient.checked_mul(power)?.checked_add(rest * power / divisor)?;
        (rest, shift) = (rest * power % divisor, shift - digits);
    }
    Some((quotient, rest))
}

fn divide_big(a: &BigInt, b: &BigInt, round: bool) -> BigInt {
    let half = if round { b.magnitude() >> 1u8 } else { Default::default() };
    let sign = if a.sign() == b.sign() { Sign::Plus } else { Sign::Minus };
    BigInt::from_biguint(sign, (a.magnitude() + half) / b.magnitude())
}

/// The whole part of the root of `units` × 10^`shift`, if it is below 2^85.
///
/// The square may pass 128 bits, but its distance from that of a float's estimate does not, so wrapping is exact.
fn small_root(units: u128, shift: u32) -> Option<i128> {
    let estimate =
        Some((units as f64 * 10f64.powi(shift as i32)).sqrt()).filter(|root| (1.0..2f64.powi(85)).contains(root))?;
    let square = (units as i128).wrapping_mul(10i128.wrapping_pow(shift));
    let excess = |root: i128| square.wrapping_sub(root.wrapping_mul(root));
    let mut root = estimate as i128 + (excess(estimate as i128) as f64 / (2.0 * estimate)) as i128 + 2;
    while excess(root) < 0 {
        root -= 1;
    }
    Some(root)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn random_numeric(random: &mut StdRng) -> Numeric {
        let units = match random.random_range(0..4) {
            0 => POWERS_OF_TEN[random.random_range(0..38)] * random.random_range(-9..10) + random.random_range(-1..2),
            _ => random.random::<i128>() >> random.random_range(0..128),
        };
        Numeric::new(units, random.random_range(0..30))
    }

    /// The same number in the form that 128 bits never handle.
    fn boxed(value: &Numeric) -> Numeric {
        Numeric(Repr::Big(value.big_units().into(), value.scale()))
    }

    #[test]
    fn small_numbers_compute_as_big_ones_do() {
        let random = &mut StdRng::seed_from_u64(1);
        let operations: [fn(&Numeric, &Numeric) -> Result<Numeric>; 9] = [
            Numeric::add,
            Numeric::mul,
            Numeric::div,
            Numeric::rem,
            Numeric::div_truncated,
            |a, _| a.floor(),
            |a, _| Ok(a.trimmed()),
            |a, b| Ok(a.round(i32::from(b.scale()) - 5)),
            |a, b| Ok(a.abs().sqrt_to_scale(b.scale())),
        ];
        for _ in 0..4000 {
            let (a, b) = (random_numeric(random), random_numeric(random));
            if a.is_zero() || b.is_zero() {
                continue;
            }
            assert_eq!(a.cmp(&b), boxed(&a).cmp(&boxed(&b)), "{a} and {b}");
            for (number, operation) in operations.iter().enumerate() {
                let [small, big] =
                    [operation(&a, &b), operation(&boxed(&a), &boxed(&b))].map(|it| it.unwrap().to_string());
                assert_eq!(small, big, "operation {number} of {a} and {b}");
            }
        }
    }
}
