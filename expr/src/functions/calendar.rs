//! Making dates, times and intervals from their fields; ages, bins and overlaps.

use super::Registry;
use super::adapter::{Prepared, rowwise};
use super::arithmetic::checked_float;
use crate::temporal::{
    Civil, Date, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, POSTGRES_EPOCH_MICROS, Time,
    Timestamp, Timestamptz, Zone, days_in_month, out_of_range,
};
use crate::{Environment, Interval, Result, SqlType, Value, bail};

const FIELDS: &[&str] = &["year", "month", "mday", "hour", "min", "sec", "timezone"];

pub fn register(functions: &mut Registry) {
    functions
        .scalar("make_date", "The date of a year, month and day. Negative years are BC.")
        .overload(rowwise(make_date).null_when_lenient())
        .names(&["year", "month", "day"]);
    functions
        .scalar("make_time", "The time of an hour, minute and second.")
        .overload(rowwise(make_time).null_when_lenient())
        .names(&FIELDS[3..6]);
    functions
        .scalar("make_timestamp", "The timestamp of a year, month, day, hour, minute and second.")
        .overload(rowwise(make_timestamp).null_when_lenient())
        .names(&FIELDS[..6]);
    let in_session = |env: &Environment, year: i32, month: i32, day: i32, hour: i32, minute: i32, second: f64| {
        env.time_zone.instant(make_timestamp(year, month, day, hour, minute, second)?)
    };
    let in_zone =
        |env: &Environment, year: i32, month: i32, day: i32, hour: i32, minute: i32, second: f64, zone: &str| {
            written_zone(zone, env)?.instant(make_timestamp(year, month, day, hour, minute, second)?)
        };
    functions
        .scalar("make_timestamptz", "Like `make_timestamp`, in the session's time zone or the given one.")
        .overload(rowwise(in_session).null_when_lenient())
        .names(&FIELDS[..6])
        .overload(rowwise(in_zone).null_when_lenient())
        .names(FIELDS);
    functions
        .scalar("make_interval", "The interval of the given fields.")
        .overload(rowwise(make_interval).null_when_lenient())
        .names(&["years", "months", "weeks", "days", "hours", "mins", "secs"])
        .defaults(&["0"; 7]);
    functions
        .scalar("to_timestamp", "The instant at a number of seconds since 1970.")
        .overload(rowwise(from_epoch).null_when_lenient());
    let today = |env: &Environment| env.time_zone.local(env.timed().now)?.date().midnight();
    functions
        .scalar(
            "age",
            "The difference in years, months, days and time. With one argument, it is counted up to today's midnight.",
        )
        .overload(rowwise(age))
        .overload(rowwise(|env: &Environment, a: Timestamptz, b: Timestamptz| {
            age(env.time_zone.local(a)?, env.time_zone.local(b)?)
        }))
        .overload(rowwise(move |env: &Environment, since: Timestamp| age(today(env)?, since)))
        .overload(rowwise(move |env: &Environment, since: Timestamptz| age(today(env)?, env.time_zone.local(since)?)));
    functions
        .scalar("date_bin", "The start of the bin that holds a time, given the bins' width and the start of one.")
        .overload(rowwise(bin))
        .overload(rowwise(|width: Interval, at: Timestamptz, origin: Timestamptz| {
            bin(width, at.utc(), origin.utc()).map(|start| Timestamptz(start.0))
        }));
    functions
        .scalar("date_add", "Adds an interval, by the calendar of the session's time zone or the given one.")
        .overload(rowwise(|env: &Environment, at: Timestamptz, by: Interval| at.plus(by, &env.time_zone)))
        .overload(rowwise(|env: &Environment, at: Timestamptz, by: Interval, zone: Prepared<Zone>| {
            at.plus(by, zone.get()?.as_read_in(&env.time_zone))
        }));
    functions
        .scalar("date_subtract", "Subtracts an interval, by the calendar of the session's time zone or the given one.")
        .overload(rowwise(|env: &Environment, at: Timestamptz, by: Interval| at.plus(by.negated()?, &env.time_zone)))
        .overload(rowwise(|env: &Environment, at: Timestamptz, by: Interval, zone: Prepared<Zone>| {
            at.plus(by.negated()?, zone.get()?.as_read_in(&env.time_zone))
        }));
    for (name, description, justify) in [
        ("justify_hours", "Turns each 24 hours into a day.", justify_hours as fn(Interval) -> Result<Interval>),
        ("justify_days", "Turns each 30 days into a month.", justify_days),
        ("justify_interval", "Does both, and gives all fields one sign.", justify_all),
    ] {
        functions
            .scalar(name, description)
            .overload(rowwise(move |span: Interval| if span.is_finite() { justify(span) } else { Ok(span) }));
    }
    functions
        .scalar("isfinite", "Whether it is neither `infinity` nor `-infinity`.")
        .overload(rowwise(Date::is_finite))
        .overload(rowwise(Timestamp::is_finite))
        .overload(rowwise(|at: Timestamptz| at.utc().is_finite()))
        .overload(rowwise(Interval::is_finite));
    functions
        .scalar("overlaps", "OVERLAPS: whether two periods share an instant. Each is a start, and an end or a length.");
    for ty in [SqlType::Time, SqlType::Timetz, SqlType::Timestamp, SqlType::Timestamptz] {
        functions.more("overlaps").overload(rowwise(overlaps).takes(vec![ty.clone(); 4]));
        if ty == SqlType::Timetz {
            continue;
        }
        for (first, second) in
            [(&ty, &SqlType::Interval), (&SqlType::Interval, &ty), (&SqlType::Interval, &SqlType::Interval)]
        {
            functions.more("overlaps").overload(super::adapter::rewrite(
                [&ty, first, &ty, second].map(Clone::clone),
                SqlType::Bool,
                |call| {
                    let mut args = call.args.clone();
                    for end in [1, 3].into_iter().filter(|&end| *call.args[end].ty() == SqlType::Interval) {
                        args[end] = super::call("+", call.args[end - 1..=end].to_vec(), call.env)?;
                    }
                    super::call("overlaps", args, call.env)
                },
            ));
        }
    }
}

fn make_date(year: i32, month: i32, day: i32) -> Result<Date> {
    let civil = Civil { year: year + i32::from(year < 0), month: month as u32, day: day as u32 };
    if year == 0 || !civil.is_valid() {
        bail!(DATETIME_FIELD_OVERFLOW, "date field value out of range: {year}-{month:02}-{day:02}");
    }
    civil.date()
}

fn make_time(hour: i32, minute: i32, second: f64) -> Result<Time> {
    let in_range = (0..=24).contains(&hour) && (0..60).contains(&minute) && (0.0..=60.0).contains(&second);
    let micros = || {
        i64::from(hour) * MICROS_PER_HOUR
            + i64::from(minute) * MICROS_PER_MINUTE
            + (second * 1e6).round_ties_even() as i64
    };
    if !in_range || micros() > MICROS_PER_DAY {
        bail!(DATETIME_FIELD_OVERFLOW, "time field value out of range: {hour}:{minute:02}:{second:02}");
    }
    Ok(Time(micros()))
}

fn make_timestamp(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: f64) -> Result<Timestamp> {
    make_date(year, month, day)?.at(make_time(hour, minute, second)?)
}

/// A bare offset counts east here, as it does in a timestamp, and not west as in a POSIX rule.
fn written_zone(name: &str, env: &Environment) -> Result<Zone> {
    if !name.starts_with(|first: char| first.is_ascii_digit() || "+-".contains(first)) {
        return Zone::named_in(name, &env.time_zone);
    }
    let refusal = || crate::error!(INVALID_PARAMETER_VALUE, "invalid numeric time zone: \"{name}\"");
    crate::format::parse_offset(name).ok_or_else(refusal)
}

fn make_interval(
    years: i32,
    months: i32,
    weeks: i32,
    days: i32,
    hours: i32,
    minutes: i32,
    seconds: f64,
) -> Result<Interval> {
    let [years, months, weeks, days, hours, minutes] = [years, months, weeks, days, hours, minutes].map(i128::from);
    if !seconds.is_finite() {
        return Err(out_of_range("interval"));
    }
    Interval::checked(years * 12 + months, weeks * 7 + days, 0)?;
    checked_float(seconds * 1e6, false, true)?;
    let micros = ((hours * 60 + minutes) * i128::from(MICROS_PER_MINUTE))
        .saturating_add((seconds * 1e6).round_ties_even() as i128);
    Interval::checked(years * 12 + months, weeks * 7 + days, micros)
}

fn from_epoch(seconds: f64) -> Result<Timestamptz> {
    // Rounding happens on the distance from 2000, as in PostgreSQL.
    const ORIGIN: i64 = POSTGRES_EPOCH_MICROS / MICROS_PER_SECOND;
    Ok(Timestamptz(match seconds {
        _ if seconds.is_nan() => bail!(DATETIME_FIELD_OVERFLOW, "timestamp cannot be NaN"),
        f64::INFINITY => Timestamp::INFINITY.0,
        f64::NEG_INFINITY => Timestamp::NEG_INFINITY.0,
        _ => {
            Timestamp::checked(
                (((seconds - ORIGIN as f64) * 1e6).round_ties_even() as i128)
                    .saturating_add(POSTGRES_EPOCH_MICROS.into()),
            )?
            .0
        }
    }))
}

fn age(end: Timestamp, start: Timestamp) -> Result<Interval> {
    if !end.is_finite() || !start.is_finite() {
        return end.since(start);
    }
    if end < start {
        return age(start, end)?.negated();
    }
    let (from, to, micros) = (start.date().civil(), end.date().civil(), end.time().0 - start.time().0);
    let mut days = to.day as i32 - from.day as i32 - i32::from(micros < 0);
    let mut months = (to.year - from.year) * 12 + to.month as i32 - from.month as i32;
    if days < 0 {
        (days, months) = (days + days_in_month(from.year, from.month) as i32, months - 1);
    }
    Ok(Interval { months, days, micros: micros.rem_euclid(MICROS_PER_DAY) })
}

fn bin(width: Interval, at: Timestamp, origin: Timestamp) -> Result<Timestamp> {
    match width.nominal_micros() {
        _ if !at.is_finite() => Ok(at),
        _ if !origin.is_finite() => Err(out_of_range("origin")),
        _ if !width.is_finite() => {
            bail!(DATETIME_FIELD_OVERFLOW, "timestamps cannot be binned into infinite intervals")
        }
        _ if width.months != 0 => {
            bail!(FEATURE_NOT_SUPPORTED, "timestamps cannot be binned into intervals containing months or years")
        }
        ..=0 => bail!(DATETIME_FIELD_OVERFLOW, "stride must be greater than zero"),
        width => Timestamp::checked(i128::from(at.0) - (i128::from(at.0) - i128::from(origin.0)).rem_euclid(width)),
    }
}

const DAY: i128 = MICROS_PER_DAY as i128;

fn justify_hours(span: Interval) -> Result<Interval> {
    let micros = Interval { months: 0, ..span }.nominal_micros();
    Interval::checked(span.months.into(), micros / DAY, micros % DAY)
}

fn justify_days(span: Interval) -> Result<Interval> {
    let days = i128::from(span.months) * 30 + i128::from(span.days);
    Interval::checked(days / 30, days % 30, span.micros.into())
}

fn justify_all(span: Interval) -> Result<Interval> {
    let micros = span.nominal_micros();
    Interval::checked(micros / DAY / 30, micros / DAY % 30, micros % DAY)
}

fn overlaps(a: Option<Value>, b: Option<Value>, c: Option<Value>, d: Option<Value>) -> Option<bool> {
    let period = |a: Option<Value>, b: Option<Value>| match (a, b) {
        (Some(a), Some(b)) => Some(if a <= b { (a, Some(b)) } else { (b, Some(a)) }),
        (a, b) => Some((a.or(b)?, None)),
    };
    let (first, second) = (period(a, b)?, period(c, d)?);
    let (early, late) = if first.0 <= second.0 { (first, second) } else { (second, first) };
    match early.1? {
        _ if early.0 == late.0 => late.1.map(|_| true),
        end if late.0 < end => Some(true),
        _ => late.1.map(|_| false),
    }
}
