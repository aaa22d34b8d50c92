//! Dates, times and intervals: the proleptic Gregorian calendar, time zones and arithmetic.

mod arithmetic;
pub mod iso;
mod timetz;
mod unit;
mod zone;

use std::time::{SystemTime, UNIX_EPOCH};

pub use timetz::Timetz;
pub use unit::Unit;
pub use zone::Zone;

use crate::{Error, Result, error};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
/// The Julian day number of 1970-01-01.
pub const JULIAN_EPOCH: i32 = 2_440_588;
/// 2000-01-01, from which PostgreSQL counts on the wire and when it rounds.
pub const POSTGRES_EPOCH_DAYS: i32 = 10_957;
pub const POSTGRES_EPOCH_MICROS: i64 = POSTGRES_EPOCH_DAYS as i64 * MICROS_PER_DAY;
/// The days in 400 years, after which the calendar repeats.
const DAYS_PER_ERA: i64 = 146_097;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const DAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Days since 1970-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub i32);

/// Microseconds since midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

/// Microseconds since 1970-01-01 on a wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

/// Microseconds since 1970-01-01 UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamptz(pub i64);

/// A day of the calendar. Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Civil {
    pub year: i32,
    pub month: u32,
    pub day: u32,
}

/// "`what` out of range", with 22008.
pub fn out_of_range(what: &str) -> Error {
    error!(DATETIME_FIELD_OVERFLOW, "{what} out of range")
}

pub fn days_in_month(year: i32, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

impl Civil {
    pub fn is_valid(self) -> bool {
        (1..=12).contains(&self.month) && (1..=days_in_month(self.year, self.month)).contains(&self.day)
    }

    /// Days since 1970-01-01.
    pub fn days(self) -> i64 {
        // Years start in March here, which puts the leap day last.
        let year = i64::from(self.year) - i64::from(self.month <= 2);
        let day_of_year = i64::from((153 * ((self.month + 9) % 12) + 2) / 5 + self.day) - 1;
        let (era, year) = (year.div_euclid(400), year.rem_euclid(400));
        era * DAYS_PER_ERA + year * 365 + year / 4 - year / 100 + day_of_year - 719_468
    }

    pub fn date(self) -> Result<Date> {
        Date::checked(self.days())
    }

    /// The year as it is written, where 1 BC is -1.
    pub fn written_year(self) -> i32 {
        self.year - i32::from(self.year <= 0)
    }
}

impl Date {
    pub const INFINITY: Date = Date(i32::MAX);
    pub const NEG_INFINITY: Date = Date(i32::MIN);

    /// Refuses a day outside PostgreSQL's range, 4714 BC to 5874897.
    #[inline]
    pub fn checked(days: i64) -> Result<Date> {
        let in_range = (0..2_147_483_494).contains(&days.saturating_add(JULIAN_EPOCH.into()));
        if in_range { Ok(Date(days as i32)) } else { Err(out_of_range("date")) }
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self != Date::INFINITY && self != Date::NEG_INFINITY
    }

    #[inline]
    pub fn civil(self) -> Civil {
        // Whole eras are added so that the arithmetic is unsigned.
        const ERAS: i64 = 15_000;
        let quarters = 4 * (i64::from(self.0) + 719_468 + ERAS * DAYS_PER_ERA) as u64 + 3;
        let (century, rest) = (quarters / DAYS_PER_ERA as u64, (quarters % DAYS_PER_ERA as u64) as u32 | 3);
        let (year, day_of_year) = (century as i32 * 100 + (rest / 1461) as i32, rest % 1461 / 4);
        let month = (5 * day_of_year + 2) / 153;
        Civil {
            year: year - ERAS as i32 * 400 + i32::from(day_of_year >= 306),
            month: if month < 10 { month + 3 } else { month - 9 },
            day: day_of_year - (153 * month + 2) / 5 + 1,
        }
    }

    /// Sunday is 0.
    pub fn day_of_week(self) -> u32 {
        (i64::from(self.0) + 4).rem_euclid(7) as u32
    }

    pub fn day_of_year(self) -> u32 {
        (i64::from(self.0) - Civil { month: 1, day: 1, ..self.civil() }.days()) as u32 + 1
    }

    /// The Monday on or before it.
    pub fn start_of_week(self) -> Date {
        Date(self.0.saturating_sub((self.day_of_week() as i32 + 6) % 7))
    }

    /// The ISO 8601 year and week, which are those of the week's Thursday.
    pub fn iso_week(self) -> (i32, u32) {
        let thursday = Date(self.start_of_week().0.saturating_add(3));
        (thursday.civil().year, (thursday.day_of_year() - 1) / 7 + 1)
    }

    #[inline]
    pub fn at(self, time: Time) -> Result<Timestamp> {
        match self {
            Date::INFINITY => Ok(Timestamp::INFINITY),
            Date::NEG_INFINITY => Ok(Timestamp::NEG_INFINITY),
            Date(days) => Timestamp::checked(i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(time.0)),
        }
    }

    #[inline]
    pub fn midnight(self) -> Result<Timestamp> {
        self.at(Time(0))
    }
}

impl Time {
    pub fn hour(self) -> i64 {
        self.0 / MICROS_PER_HOUR
    }

    pub fn minute(self) -> i64 {
        self.0 / MICROS_PER_MINUTE % 60
    }

    /// The seconds with their fraction, in microseconds.
    pub fn micros_of_minute(self) -> i64 {
        self.0 % MICROS_PER_MINUTE
    }
}

impl Timestamp {
    pub const INFINITY: Timestamp = Timestamp(i64::MAX);
    pub const NEG_INFINITY: Timestamp = Timestamp(i64::MIN);

    #[inline]
    pub fn checked(micros: i128) -> Result<Timestamp> {
        const LEAST: i128 = -(JULIAN_EPOCH as i128) * MICROS_PER_DAY as i128;
        if (LEAST..i64::MAX.into()).contains(&micros) {
            Ok(Timestamp(micros as i64))
        } else {
            Err(out_of_range("timestamp"))
        }
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self != Timestamp::INFINITY && self != Timestamp::NEG_INFINITY
    }

    #[inline]
    pub fn date(self) -> Date {
        match self {
            Timestamp::INFINITY => Date::INFINITY,
            Timestamp::NEG_INFINITY => Date::NEG_INFINITY,
            Timestamp(micros) => Date(micros.div_euclid(MICROS_PER_DAY) as i32),
        }
    }

    #[inline]
    pub fn time(self) -> Time {
        Time(self.0.rem_euclid(MICROS_PER_DAY))
    }
}

impl Timestamptz {
    /// The system's clock.
    pub fn now() -> Timestamptz {
        Timestamptz(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64))
    }

    /// What a clock in UTC shows.
    #[inline]
    pub fn utc(self) -> Timestamp {
        Timestamp(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_and_civil_dates_convert_both_ways() {
        assert_eq!(Date(0).civil(), Civil { year: 1970, month: 1, day: 1 });
        assert_eq!(Date(-JULIAN_EPOCH).civil(), Civil { year: -4713, month: 11, day: 24 });
        for days in (-800_000..800_000).step_by(7).chain([i32::MIN, i32::MAX]) {
            let civil = Date(days).civil();
            assert!(civil.is_valid());
            assert_eq!(civil.days(), i64::from(days));
        }
    }
}
