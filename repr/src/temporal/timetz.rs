//! A time of day with an offset from UTC.

use super::{Date, MICROS_PER_DAY, MICROS_PER_SECOND, Time, Timestamp, Timestamptz, Zone};
use crate::{Interval, Result, bail};

/// Enough for any zone's offset, which is less than a week.
const OFFSET_BITS: u32 = 21;
const OFFSET_BIAS: i64 = 1 << (OFFSET_BITS - 1);

/// The microseconds since midnight in UTC, and in the low bits the offset to the west.
/// So the integers sort as PostgreSQL sorts these times, and are equal only if the offsets are too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timetz(pub i64);

impl Timetz {
    pub const UTC_MIDNIGHT: Timetz = Timetz(OFFSET_BIAS);

    pub fn new(time: Time, seconds_east: i32) -> Result<Timetz> {
        let west = -i64::from(seconds_east);
        if west.abs() >= OFFSET_BIAS {
            bail!(INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement out of range");
        }
        Ok(Timetz(((time.0 + west * MICROS_PER_SECOND) << OFFSET_BITS) + west + OFFSET_BIAS))
    }

    /// With the offset that the zone has at that time of that day.
    pub fn on(date: Date, time: Time, zone: &Zone) -> Result<Timetz> {
        let local = date.at(time)?;
        Timetz::new(time, ((local.0 - zone.instant(local)?.0) / MICROS_PER_SECOND) as i32)
    }

    /// What the zone's clocks show at a finite instant.
    pub fn of(instant: Timestamptz, zone: &Zone) -> Result<Timetz> {
        Timetz::new(zone.local(instant)?.time(), zone.offset_at(instant))
    }

    /// Seconds east of UTC.
    pub fn offset(self) -> i32 {
        (OFFSET_BIAS - self.0.rem_euclid(1 << OFFSET_BITS)) as i32
    }

    /// It may lie in the day before or after.
    pub fn utc_micros(self) -> i64 {
        self.0 >> OFFSET_BITS
    }

    pub fn time(self) -> Time {
        Time(self.utc_micros() + i64::from(self.offset()) * MICROS_PER_SECOND)
    }

    /// The same instant at another offset.
    pub fn at_offset(self, seconds_east: i32) -> Result<Timetz> {
        let micros = self.utc_micros() + i64::from(seconds_east) * MICROS_PER_SECOND;
        Timetz::new(Time(micros.rem_euclid(MICROS_PER_DAY)), seconds_east)
    }

    pub fn plus(self, interval: Interval) -> Result<Timetz> {
        Timetz::new(self.time().plus(interval)?, self.offset())
    }

    /// Moves without wrapping at midnight, so the result serves only to compare with.
    pub fn shifted(self, micros: i64) -> Timetz {
        Timetz(self.0.saturating_add(micros.saturating_mul(1 << OFFSET_BITS)))
    }

    pub fn instant_on(self, date: Date) -> Result<Timestamptz> {
        if !date.is_finite() {
            return Ok(Timestamptz(date.midnight()?.0));
        }
        let micros = i128::from(date.0) * i128::from(MICROS_PER_DAY) + i128::from(self.utc_micros());
        Ok(Timestamptz(Timestamp::checked(micros)?.0))
    }
}
