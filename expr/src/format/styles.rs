//! The text forms that `DateStyle`, `IntervalStyle` and `bytea_output` choose in place of the usual ones.

use super::{IntervalFields, parse_interval};
use crate::temporal::iso::{write_offset, write_time};
use crate::temporal::{
    DAY_NAMES, Date, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, MONTH_NAMES, Time, Timestamp, Timestamptz,
};
use crate::{Environment, Interval, Numeric, Result, SqlType};

#[derive(Clone, Copy, Debug, Default)]
pub struct Styles {
    pub date: DateStyle,
    pub order: FieldOrder,
    pub interval: IntervalStyle,
    pub escapes_bytea: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DateStyle {
    #[default]
    Iso,
    Sql,
    Postgres,
    German,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FieldOrder {
    #[default]
    MonthFirst,
    DayFirst,
    YearFirst,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IntervalStyle {
    #[default]
    Postgres,
    Verbose,
    SqlStandard,
    Iso,
}

/// A date or timestamp in a style other than ISO. `None` for an infinite one.
#[cold]
pub(super) fn date_time(value: i64, ty: &SqlType, env: &Environment) -> Option<String> {
    let (date, time) = match ty {
        SqlType::Date => (Date(value as i32), None),
        SqlType::Timestamptz if Timestamp(value).is_finite() => {
            // Near either end of the range, the local time may lie outside it.
            let offset = i64::from(env.time_zone.offset_at(Timestamptz(value))) * MICROS_PER_SECOND;
            let since_midnight = Timestamp(Timestamp(value).time().0 + offset);
            (Date(Timestamp(value).date().0 + since_midnight.date().0), Some(since_midnight.time()))
        }
        _ => (Timestamp(value).date(), Some(Timestamp(value).time())),
    };
    let civil = date.is_finite().then(|| date.civil())?;
    let (year, month, day) = (civil.written_year().unsigned_abs(), civil.month, civil.day);
    let day_first = env.styles.order == FieldOrder::DayFirst;
    let (first, second) = if day_first { (day, month) } else { (month, day) };
    let clock = time.map_or(String::new(), |time| format!(" {}", written(|out| write_time(time, out))));
    let mut text = match env.styles.date {
        DateStyle::German => format!("{day:02}.{month:02}.{year:04}{clock}"),
        DateStyle::Postgres if time.is_none() => format!("{first:02}-{second:02}-{year:04}"),
        DateStyle::Postgres => {
            let (weekday, month) =
                (&DAY_NAMES[date.day_of_week() as usize][..3], &MONTH_NAMES[month as usize - 1][..3]);
            let date = if day_first { format!("{day:02} {month}") } else { format!("{month} {day:02}") };
            format!("{weekday} {date}{clock} {year:04}")
        }
        _ => format!("{first:02}/{second:02}/{year:04}{clock}"),
    };
    if *ty == SqlType::Timestamptz {
        let named = Some(env.time_zone.abbreviation_at(Timestamptz(value))).filter(|name| !name.is_empty());
        let offset = || written(|out| write_offset(env.time_zone.offset_at(Timestamptz(value)), out));
        text = format!("{text} {}", named.unwrap_or_else(offset));
    }
    Some(if civil.year <= 0 { text + " BC" } else { text })
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// A finite interval in a style other than PostgreSQL's own.
pub(super) fn interval(span: Interval, style: IntervalStyle) -> String {
    let (months, days, micros) = (i64::from(span.months), i64::from(span.days), span.micros);
    let (hours, minutes) = (micros / MICROS_PER_HOUR, micros % MICROS_PER_HOUR / MICROS_PER_MINUTE);
    // Each in millionths, so that seconds need no case of their own.
    let whole = [months / 12, months % 12, days, hours, minutes].map(|field| i128::from(field) * 1_000_000);
    let fields = whole.into_iter().chain([i128::from(micros % MICROS_PER_MINUTE)]);
    let number = |millionths: i128| Numeric::new(millionths, 6).trimmed();
    match style {
        IntervalStyle::Iso if (months, days, micros) == (0, 0, 0) => "PT0S".to_owned(),
        IntervalStyle::Iso => {
            let part = |(field, unit)| if field == 0 { String::new() } else { format!("{}{unit}", number(field)) };
            let parts: Vec<_> = fields.zip("YMDHMS".chars()).map(part).collect();
            format!("P{}{}{}", parts[..3].concat(), if micros == 0 { "" } else { "T" }, parts[3..].concat())
        }
        IntervalStyle::Verbose => {
            let Some(sign) = fields.clone().find(|&field| field != 0).map(i128::signum) else {
                return "@ 0".to_owned();
            };
            let units = fields.zip(["year", "mon", "day", "hour", "min", "sec"]).filter(|(field, _)| *field != 0);
            let parts = units.map(|(field, unit)| {
                let is_one = if unit == "sec" { field.abs() } else { field * sign } == 1_000_000;
                format!(" {} {unit}{}", number(field * sign), if is_one { "" } else { "s" })
            });
            format!("@{}{}", parts.collect::<String>(), if sign < 0 { " ago" } else { "" })
        }
        _ => {
            let clock = written(|out| write_time(Time(micros), out));
            let clock = clock.strip_prefix('0').unwrap_or(&clock);
            let years = format!("{}-{}", months.abs() / 12, months.abs() % 12);
            let (negative, positive) = (months.min(days).min(micros) < 0, months.max(days).max(micros) > 0);
            let (minus, sign) = (if negative { "-" } else { "" }, |field: i64| if field < 0 { '-' } else { '+' });
            match (months, days, micros) {
                (0, 0, 0) => "0".to_owned(),
                (_, 0, 0) => format!("{minus}{years}"),
                (0, 0, _) => format!("{minus}{clock}"),
                (0, ..) if negative != positive => format!("{days} {clock}"),
                _ => format!("{}{years} {days:+} {}{clock}", sign(months), sign(micros)),
            }
        }
    }
}

/// In SQL's style, a sign at the start that is the only one applies to all fields.
pub fn parse_styled_interval(text: &str, fields: Option<IntervalFields>, env: &Environment) -> Result<Interval> {
    let is_unsigned = |rest: &&str| !rest.split_whitespace().any(|word| word.starts_with(['+', '-']) || word == "ago");
    let applies =
        env.styles.interval == IntervalStyle::SqlStandard && text.contains(|next: char| next.is_ascii_digit());
    match text.trim_start().strip_prefix('-').filter(|_| applies).filter(is_unsigned) {
        Some(rest) => parse_interval(&format!("{rest} ago"), fields),
        None => parse_interval(text, fields),
    }
}

pub(super) fn write_escaped_bytea(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        match byte {
            b'\\' => out.extend_from_slice(b"\\\\"),
            b' '..=b'~' => out.push(byte),
            _ => out.extend_from_slice(&[b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
        }
    }
}
