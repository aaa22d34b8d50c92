//! Roots, logarithms and powers, with PostgreSQL's result scales.
//!
//! The work is done on integers that count units of 10^-places, with guard digits beyond the result's scale.

use std::f64::consts::{LN_10, LOG10_E};

use num_bigint::BigInt;

use super::{Numeric, big_power_of_ten, overflow};
use crate::{Error, Result, bail, error};

const SIGNIFICANT_DIGITS: i32 = 16;
const MAX_RESULT_SCALE: i32 = 1000;
const GUARD_DIGITS: u32 = 16;
/// `exp` overflows from here on.
const MAX_EXPONENT: f64 = 6000.0;
/// A whole power is multiplied out exactly up to this many digits.
const MAX_EXACT_DIGITS: u64 = 150_000;

/// The scale for a result near 10^`magnitude`.
fn result_scale(magnitude: i32, operands: &[&Numeric]) -> u16 {
    let least = operands.iter().map(|operand| i32::from(operand.scale())).max().unwrap_or(0);
    (SIGNIFICANT_DIGITS - magnitude).max(least).min(MAX_RESULT_SCALE) as u16
}

fn rounded(units: BigInt, places: u32, scale: u16) -> Result<Numeric> {
    let units = units / big_power_of_ten(places - u32::from(scale) - 1);
    Ok(Numeric::from_big(units, scale + 1)?.round(scale.into()))
}

fn shifted(units: BigInt, digits: i64) -> BigInt {
    let power = big_power_of_ten(digits.unsigned_abs() as u32);
    if digits >= 0 { units * power } else { units / power }
}

/// The logarithm of a value from 0.1 to 10. Square roots bring it near 1, where the series of `atanh` is quick.
fn ln_near_one(mut value: BigInt, one: &BigInt) -> BigInt {
    const ROOTS: u32 = 4;
    for _ in 0..ROOTS {
        value = (value * one).sqrt();
    }
    let mut power = (&value - one) * one / (&value + one);
    let square = &power * &power / one;
    let (mut sum, mut odd) = (BigInt::ZERO, 1u32);
    while power != BigInt::ZERO {
        sum += &power / odd;
        (power, odd) = (power * &square / one, odd + 2);
    }
    sum << (ROOTS + 1)
}

/// Halves the exponent until the Taylor series is quick, and squares the sum as often.
fn exp_fixed(exponent: BigInt, places: u32) -> BigInt {
    let one = big_power_of_ten(places);
    let halvings = (exponent.bits() + 6).saturating_sub(one.bits());
    let (mut sum, mut term, mut count) = (BigInt::ZERO, one.clone(), 1u32);
    let reduced = exponent >> halvings;
    while term != BigInt::ZERO {
        sum += &term;
        (term, count) = (term * &reduced / &one / count, count + 1);
    }
    (0..halvings).fold(sum, |sum, _| &sum * &sum / &one)
}

impl Numeric {
    /// The power of ten of the first digit.
    fn magnitude(&self) -> i32 {
        self.digits() as i32 - i32::from(self.scale()) - 1
    }

    fn fixed(&self, places: u32) -> BigInt {
        shifted(self.big_units(), i64::from(places) - i64::from(self.scale()))
    }

    /// The logarithm of the absolute value, to a float's precision.
    fn approximate_ln(&self) -> f64 {
        let magnitude = self.magnitude();
        if matches!(magnitude, -1 | 0) {
            return self.abs().sub(&1.into()).unwrap_or_default().to_f64().ln_1p();
        }
        let leading = shifted(self.abs().big_units(), 18 - i64::from(self.digits()));
        (i64::try_from(leading).unwrap_or(1) as f64 / 1e17).ln() + f64::from(magnitude) * LN_10
    }

    /// Of its first four digits in base 10000, from which PostgreSQL chooses the scale of a whole power.
    fn log10_of_leading_groups(&self) -> f64 {
        let places = 4 * (3 - self.leading_group().0);
        let leading = shifted(self.abs().big_units(), i64::from(places) - i64::from(self.scale()));
        (i64::try_from(leading).unwrap_or(1) as f64).log10() - f64::from(places)
    }

    fn ln_magnitude(&self) -> i32 {
        match self.sub(&1.into()).unwrap_or_default().abs() {
            distance if distance.is_zero() => 0,
            distance if distance <= Numeric::new(1, 1) => distance.magnitude(),
            _ => self.approximate_ln().abs().log10() as i32,
        }
    }

    fn ln_fixed(&self, places: u32) -> BigInt {
        let (one, tens) = (big_power_of_ten(places), Some(self.magnitude()).filter(|&tens| tens != -1).unwrap_or(0));
        let mantissa = shifted(self.big_units(), i64::from(places) - i64::from(self.scale()) - i64::from(tens));
        let whole = if tens == 0 { BigInt::ZERO } else { ln_near_one(&one * 10, &one) * tens };
        ln_near_one(mantissa, &one) + whole
    }

    fn check_logarithm(&self) -> Result<()> {
        match self.signum() {
            0 if !self.is_nan() => bail!(INVALID_ARGUMENT_FOR_LOG, "cannot take logarithm of zero"),
            ..0 => bail!(INVALID_ARGUMENT_FOR_LOG, "cannot take logarithm of a negative number"),
            _ => Ok(()),
        }
    }

    pub fn sqrt(&self) -> Result<Numeric> {
        if self.signum() < 0 {
            bail!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "cannot take square root of a negative number");
        }
        let scale = result_scale(self.leading_group().0 * 2 + 1, &[self]);
        Ok(if self.is_finite() { self.sqrt_to_scale(scale) } else { self.clone() })
    }

    pub fn ln(&self) -> Result<Numeric> {
        self.check_logarithm()?;
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let scale = result_scale(self.ln_magnitude(), &[self]);
        let places = u32::from(scale) + GUARD_DIGITS;
        rounded(self.ln_fixed(places), places, scale)
    }

    pub fn log(&self, base: &Numeric) -> Result<Numeric> {
        if self.is_nan() || base.is_nan() {
            return Ok(Numeric::NAN);
        }
        base.check_logarithm().and(self.check_logarithm())?;
        match (self.is_finite(), base.is_finite()) {
            (false, false) => return Ok(Numeric::NAN),
            (false, true) => return Ok(Numeric::INFINITY),
            (true, false) => return Ok(Numeric::ZERO),
            _ if *base == 1.into() => return Err(Error::division_by_zero()),
            _ => {}
        }
        let scale = result_scale(self.ln_magnitude() - base.ln_magnitude(), &[self, base]);
        let places = u32::from(scale) + GUARD_DIGITS + 2 * base.ln_magnitude().unsigned_abs();
        rounded(self.ln_fixed(places) * big_power_of_ten(places) / base.ln_fixed(places), places, scale)
    }

    pub fn exp(&self) -> Result<Numeric> {
        if !self.is_finite() {
            return Ok(if self.signum() < 0 { Numeric::ZERO } else { self.clone() });
        }
        let approximate = self.to_f64();
        if approximate.abs() >= MAX_EXPONENT {
            return if approximate > 0.0 { Err(overflow()) } else { Ok(Numeric::new(0, MAX_RESULT_SCALE as u16)) };
        }
        let magnitude = (approximate * LOG10_E) as i32;
        let scale = result_scale(magnitude, &[self]);
        let places = u32::from(scale) + magnitude.max(0).unsigned_abs() + GUARD_DIGITS;
        rounded(exp_fixed(self.fixed(places), places), places, scale)
    }

    pub fn power(&self, exponent: &Numeric) -> Result<Numeric> {
        let whole = exponent.truncate(0) == *exponent;
        if self.is_zero() && exponent.signum() < 0 {
            return Err(Numeric::zero_to_negative_power());
        }
        if self.signum() < 0 && !whole {
            return Err(Numeric::complex_power());
        }
        if !self.is_finite() || !exponent.is_finite() {
            return Ok(Numeric::from_f64(self.to_f64().powf(exponent.to_f64())));
        }
        let small = exponent.to_units(0).filter(|_| whole).and_then(|whole| i32::try_from(whole).ok());
        if self.is_zero() {
            let scale = small.map_or(SIGNIFICANT_DIGITS as u16, |_| result_scale(0, &[self, exponent]));
            return Ok(Numeric::from(i128::from(exponent.is_zero())).round(scale.into()));
        }
        let logarithm = if self.abs() == 1.into() { 0.0 } else { self.approximate_ln() * exponent.to_f64() };
        let magnitude = match small {
            Some(count) => (f64::from(count) * self.log10_of_leading_groups()) as i32,
            // The nudge keeps an exact power of ten from falling short of its magnitude.
            None => (logarithm * LOG10_E * (1.0 + 1e-14)) as i32,
        };
        if magnitude < -MAX_RESULT_SCALE - 1 {
            return Ok(Numeric::new(0, MAX_RESULT_SCALE as u16));
        }
        let scale = result_scale(magnitude, &[self, exponent]);
        let exact =
            small.filter(|count| u64::from(count.unsigned_abs()) * u64::from(self.digits()) <= MAX_EXACT_DIGITS);
        if let Some(count) = exact.filter(|_| magnitude <= Numeric::MAX_WHOLE_DIGITS as i32) {
            let (power, places) = (self.big_units().pow(count.unsigned_abs()), u32::from(scale) + 1);
            let shift = i64::from(places) - i64::from(self.scale()) * i64::from(count);
            let units = if count >= 0 { shifted(power, shift) } else { shifted(1.into(), shift) / power };
            return rounded(units, places, scale);
        }
        if logarithm >= MAX_EXPONENT {
            return Err(overflow());
        }
        let lost = magnitude.max(0) + exponent.magnitude().clamp(0, MAX_RESULT_SCALE);
        let places = u32::from(scale) + lost.unsigned_abs() + GUARD_DIGITS;
        let product = shifted(self.abs().ln_fixed(places) * exponent.big_units(), -i64::from(exponent.scale()));
        let result = rounded(exp_fixed(product, places), places, scale)?;
        Ok(if self.signum() < 0 && !exponent.rem(&2.into())?.is_zero() { result.negated() } else { result })
    }

    pub fn zero_to_negative_power() -> Error {
        error!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "zero raised to a negative power is undefined")
    }

    pub fn complex_power() -> Error {
        error!(
            INVALID_ARGUMENT_FOR_POWER_FUNCTION,
            "a negative number raised to a non-integer power yields a complex result"
        )
    }
}
