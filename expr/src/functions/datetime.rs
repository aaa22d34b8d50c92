//! The operators on dates, times and intervals; time zones; and the current time.

use super::adapter::{Call, Prepare, Prepared, rowwise};
use super::arithmetic::second_is_constant;
use super::{Kind, Registry};
use crate::temporal::{Date, MICROS_PER_SECOND, POSTGRES_EPOCH_MICROS, Time, Timestamp, Timestamptz, Unit, Zone};
use crate::{Environment, Interval, Result, SqlType, Value, bail};

pub fn register(functions: &mut Registry) {
    macro_rules! commutative {
        ($name:literal, $(|$a:ident: $left:ty, $b:ident: $right:ty| $body:expr),* $(,)?) => {$(
            functions
                .more($name)
                .overload(rowwise(|$a: $left, $b: $right| $body).monotone_when(keeps_order))
                .overload(rowwise(|$b: $right, $a: $left| $body));
        )*};
    }
    functions
        .scalar("+", "Moves a date by days, or a date or time by an interval; joins a date and a time; adds intervals.")
        .overload(rowwise(Interval::plus))
        .overload(rowwise(|env: &Environment, at: Timestamptz, by: Interval| at.plus(by, &env.time_zone)))
        .overload(rowwise(|env: &Environment, by: Interval, at: Timestamptz| at.plus(by, &env.time_zone)));
    commutative!(
        "+",
        |date: Date, days: i32| date.plus_days(days.into()),
        |date: Date, by: Interval| date.midnight()?.plus(by),
        |date: Date, time: Time| date.at(time),
        |at: Timestamp, by: Interval| at.plus(by),
        |time: Time, by: Interval| time.plus(by),
    );
    functions
        .scalar("-", "Moves a date or time back; gives the days or the interval between two; negates an interval.")
        .overload(rowwise(|date: Date, days: i32| date.plus_days(-i64::from(days))).monotone_when(keeps_order))
        .overload(rowwise(|date: Date, by: Interval| date.midnight()?.plus(by.negated()?)).monotone_when(keeps_order))
        .overload(rowwise(|at: Timestamp, by: Interval| at.plus(by.negated()?)).monotone_when(keeps_order))
        .overload(rowwise(|env: &Environment, at: Timestamptz, by: Interval| at.plus(by.negated()?, &env.time_zone)))
        .overload(rowwise(|time: Time, by: Interval| time.plus(by.negated()?)))
        .overload(rowwise(Date::since).monotone_when(second_is_constant))
        .overload(rowwise(Timestamp::since))
        .overload(rowwise(|a: Timestamptz, b: Timestamptz| a.utc().since(b.utc())))
        .overload(rowwise(|a: Time, b: Time| Interval::from_micros(a.0 - b.0)))
        .overload(rowwise(Interval::minus))
        .overload(rowwise(Interval::negated));
    functions
        .scalar("*", "Multiplies an interval.")
        .overload(rowwise(Interval::times))
        .overload(rowwise(|factor: f64, interval: Interval| interval.times(factor)));
    functions.scalar("/", "Divides an interval.").overload(rowwise(Interval::divided_by).null_when_lenient());

    functions
        .scalar(
            "timezone",
            "AT TIME ZONE: the local time of an instant in a zone, or the instant of a local time there.",
        )
        .overload(rowwise(|env: &Environment, zone: Prepared<Zone>, at: Timestamptz| {
            zone.get()?.as_read_in(&env.time_zone).local(at)
        }))
        .overload(rowwise(|env: &Environment, zone: Prepared<Zone>, local: Timestamp| {
            zone.get()?.as_read_in(&env.time_zone).instant(local)
        }))
        .overload(rowwise(|offset: Interval, at: Timestamptz| offset_zone(offset)?.local(at)))
        .overload(rowwise(|offset: Interval, local: Timestamp| offset_zone(offset)?.instant(local)))
        .overload(rowwise(|env: &Environment, at: Timestamptz| env.time_zone.local(at)))
        .overload(rowwise(|env: &Environment, local: Timestamp| env.time_zone.instant(local)));

    for name in ["now", "current_timestamp", "transaction_timestamp"] {
        functions.scalar(name, "When the transaction began.").overload(rowwise(|env: &Environment| env.timed().now));
    }
    functions
        .scalar("statement_timestamp", "When the statement arrived.")
        .overload(rowwise(|env: &Environment| env.timed().statement_start));
    functions.scalar("clock_timestamp", "The time at this moment.").overload(rowwise(Timestamptz::now).volatile());
    let local = |env: &Environment| env.time_zone.local(env.timed().now);
    functions.scalar("localtimestamp", "The local date and time when the transaction began.").overload(rowwise(local));
    functions
        .scalar("current_date", "The date when the transaction began.")
        .overload(rowwise(move |env: &Environment| local(env).map(Timestamp::date)));
    functions
        .scalar("localtime", "The time of day when the transaction began.")
        .overload(rowwise(move |env: &Environment| local(env).map(Timestamp::time)));

    functions
        .define("round_seconds", Kind::Internal, "The cast to a type with a precision, such as `timestamp(3)`.")
        .overload(rowwise(|at: Timestamp, digits: i32| round_timestamp(at, digits)))
        .overload(rowwise(|at: Timestamptz, digits: i32| Timestamptz(round_timestamp(at.utc(), digits).0)))
        .overload(rowwise(|time: Time, digits: i32| Time(round_micros(time.0, digits))))
        .overload(rowwise(|span: Interval, digits: i32| match span.is_finite() {
            true => Interval { micros: round_micros(span.micros, digits), ..span },
            false => span,
        }));
    functions
        .define("interval_to", Kind::Internal, "The cast to an interval that ends at a field, such as `interval day`.")
        .overload(rowwise(|span: Interval, last: &str| Unit::parse(last).map(|last| span.truncated(last))));
}

impl Prepare for Zone {
    fn prepare(name: &str) -> Result<Zone> {
        Zone::named(name)
    }
}

/// Whether moving by a constant keeps the order. A month does not: January 30th and 31st land on one day, each with
/// its own time. Nor does a time of day, which wraps.
fn keeps_order(call: &Call) -> bool {
    match (call.args[0].ty(), call.literal(1)) {
        (SqlType::Date, Some(_)) => true,
        (SqlType::Timestamp, Some(Value::Interval(by))) => by.months == 0,
        _ => false,
    }
}

pub(super) fn offset_zone(offset: Interval) -> Result<Zone> {
    match i32::try_from(offset.micros / MICROS_PER_SECOND) {
        Ok(seconds) if offset.months == 0 && offset.days == 0 => Ok(Zone::fixed(seconds)),
        _ => bail!(INVALID_PARAMETER_VALUE, "interval time zone must not include months or days"),
    }
}

/// Halves go away from zero.
pub(super) fn round_micros(micros: i64, digits: i32) -> i64 {
    let unit = 10i64.pow(6 - digits.clamp(0, 6) as u32);
    micros.saturating_add(micros.signum() * (unit / 2)) / unit * unit
}

/// Halves go away from 2000-01-01, which is PostgreSQL's zero.
pub(super) fn round_timestamp(at: Timestamp, digits: i32) -> Timestamp {
    const ZERO: i64 = POSTGRES_EPOCH_MICROS;
    if at.is_finite() { Timestamp(round_micros(at.0.saturating_sub(ZERO), digits).saturating_add(ZERO)) } else { at }
}
