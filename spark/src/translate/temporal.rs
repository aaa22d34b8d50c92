//! Dates and timestamps. Veer's infinities are the least and greatest values, which Spark takes for ordinary ones.

use veer_expr::temporal::{JULIAN_EPOCH, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, Unit};
use veer_expr::{Interval, SqlType, Value};

use super::term::{Term, all, call, case};
use crate::failure::Fault;

/// In days since 1970.
const YEAR_ONE: i32 = -719_162;
const LAST_DATE: i32 = 2_147_483_493 - JULIAN_EPOCH;
const LAST_MIDNIGHT: i32 = (i64::MAX / MICROS_PER_DAY) as i32;
/// More would overflow Spark's dates, with another error than PostgreSQL's.
const MOST_MONTHS: u32 = 1_000_000;
/// The nodes of an operand that is copied rather than named.
const COPIED: usize = 24;

pub fn date(days: i32) -> Term {
    Term::value(&Value::int(days), &SqlType::Date).expect("Spark has dates")
}

fn infinities(ty: &SqlType) -> [Term; 2] {
    if *ty == SqlType::Date { [date(i32::MIN), date(i32::MAX)] } else { [i64::MIN.into(), i64::MAX.into()] }
}

/// `finite` of the value, or else one of `infinite`, of which the negative is the first.
fn unless_infinite(value: Term, ty: &SqlType, infinite: [Term; 2], finite: impl FnOnce(&Term) -> Term) -> Term {
    let tests = |value: &Term| infinities(ty).map(|infinity| value.op("==", infinity));
    value.bind_above(COPIED, |value| case(tests(value).into_iter().zip(infinite), finite(value)))
}

pub fn floor_div(value: &Term, divisor: i64) -> Term {
    value.op("div", divisor) - value.op("%", divisor).op("<", 0).cast("long")
}

fn between(value: &Term, least: impl Into<Term>, most: impl Into<Term>) -> Term {
    all([value.op(">=", least), value.op("<=", most)])
}

fn day_of(timestamp: &Term) -> Term {
    floor_div(timestamp, MICROS_PER_DAY).cast("integer").to("date_from_unix_date")
}

fn checked_midnight(day: Term, beyond: impl FnOnce(&Term) -> Term) -> Term {
    day.to("unix_date").cast("long").bind_above(COPIED, |days| {
        case([(!between(days, -JULIAN_EPOCH, LAST_MIDNIGHT), beyond(days))], days.clone() * MICROS_PER_DAY)
    })
}

pub fn to_date(timestamp: Term) -> Term {
    unless_infinite(timestamp, &SqlType::Timestamp, infinities(&SqlType::Date), day_of)
}

/// A comparison saturates: it puts a date beyond the timestamps between the last one and infinity.
pub fn midnight(day: Term, saturates: bool) -> Term {
    let beyond = |days: &Term| match saturates {
        true => days.to("signum").cast("long") * (i64::MAX - 1),
        false => Term::raise(Fault::TimestampRange),
    };
    unless_infinite(day, &SqlType::Date, infinities(&SqlType::Timestamp), |day| checked_midnight(day.clone(), beyond))
}

/// `days` is a long.
pub fn plus_days(day: Term, days: Term) -> Term {
    days.bind_above(COPIED, |days| {
        let same = infinities(&SqlType::Date).map(|infinity| call("when", [days.to("isnotnull"), infinity]));
        unless_infinite(day, &SqlType::Date, same, |day| {
            let sum = day.to("unix_date").cast("long") + days;
            let beyond = (!between(&sum, -JULIAN_EPOCH, LAST_DATE), Term::raise(Fault::DateRange));
            case([beyond], sum.cast("integer").to("date_from_unix_date"))
        })
    })
}

pub fn days_between(later: Term, earlier: Term) -> Term {
    let days = |day| {
        let refused = [Fault::InfiniteDates; 2].map(Term::raise);
        unless_infinite(day, &SqlType::Date, refused, |day| day.to("unix_date"))
    };
    later.bind_above(COPIED, |later| {
        earlier.bind_above(COPIED, |earlier| {
            let present = all([later.to("isnotnull"), earlier.to("isnotnull")]);
            call("when", [present, days(later.clone()) - days(earlier.clone())])
        })
    })
}

pub fn plus_interval(timestamp: Term, by: Interval) -> Option<Term> {
    let micros = i64::try_from(Interval { months: 0, ..by }.nominal_micros()).ok();
    let micros = micros.filter(|_| by.months.unsigned_abs() <= MOST_MONTHS)?;
    let checked = |sum: Term| {
        sum.bind_above(COPIED, |sum| {
            let fits = between(sum, -i64::from(JULIAN_EPOCH) * MICROS_PER_DAY, i64::MAX - 1);
            case([(fits, sum.clone())], Term::raise(Fault::TimestampRange))
        })
    };
    Some(unless_infinite(timestamp, &SqlType::Timestamp, infinities(&SqlType::Timestamp), |at| {
        let moved = match by.months {
            0 => at.clone(),
            months => checked_midnight(day_of(at).op("add_months", months), |_| Term::raise(Fault::TimestampRange))
                .op("try_add", at.op("pmod", MICROS_PER_DAY)),
        };
        call("when", [at.to("isnotnull"), checked(moved.op("try_add", micros))])
    }))
}

/// A whole field of a date or a timestamp. `infinite` is the year of the infinities.
pub fn field(unit: Unit, value: Term, ty: &SqlType, infinite: [Term; 2]) -> Option<Term> {
    let of_day: fn(Term) -> Term = match unit {
        // There is no year zero.
        Unit::Year => |day| day.to("year") - day.op("<", date(YEAR_ONE)).cast("integer"),
        Unit::Quarter => |day| day.to("quarter"),
        Unit::Month => |day| day.to("month"),
        Unit::Day => |day| day.to("dayofmonth"),
        Unit::DayOfYear => |day| day.to("dayofyear"),
        Unit::DayOfWeek => |day| day.to("dayofweek") - 1,
        Unit::IsoDayOfWeek => |day| day.to("weekday") + 1,
        Unit::Week => |day| day.to("weekofyear"),
        Unit::Hour | Unit::Minute if *ty != SqlType::Date => |day| day,
        _ => return None,
    };
    let infinite = if unit == Unit::Year { infinite } else { [Term::null(), Term::null()] };
    Some(unless_infinite(value, ty, infinite, |value| match unit {
        Unit::Hour => value.op("pmod", MICROS_PER_DAY).op("div", MICROS_PER_HOUR),
        Unit::Minute => value.op("pmod", MICROS_PER_HOUR).op("div", MICROS_PER_MINUTE),
        _ if *ty == SqlType::Date => of_day(value.clone()),
        _ => of_day(day_of(value)),
    }))
}

pub fn truncated(unit: Unit, timestamp: Term) -> Option<Term> {
    let size = unit.micros().or((unit == Unit::Day).then_some(MICROS_PER_DAY));
    let name = match unit {
        Unit::Week => "week",
        Unit::Month => "month",
        Unit::Quarter => "quarter",
        Unit::Year => "year",
        _ => size.map(|_| "")?,
    };
    Some(unless_infinite(timestamp, &SqlType::Timestamp, infinities(&SqlType::Timestamp), |at| match size {
        Some(size) => at.clone() - at.op("pmod", size),
        None => checked_midnight(day_of(at).op("trunc", name), |_| Term::raise(Fault::TimestampRange)),
    }))
}
