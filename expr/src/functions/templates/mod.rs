//! `to_char`, `to_date`, `to_timestamp` and `to_number`.

mod date_input;
mod date_output;
mod date_template;
mod number_input;
mod number_output;
mod number_template;
mod standard;

use std::num::NonZeroI64;

use super::adapter::{Call, Prepare, Prepared, TryWritten, rowwise};
use super::{Registry, ScaleRule};
use crate::temporal::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Timestamp, Timestamptz};
use crate::{Environment, Interval, Numeric, Result, SqlType, Value};
use date_output::Moment;
use date_template::{DateTemplate, Field, Item, Part};
use number_output::Number;
use number_template::NumberTemplate;
pub use standard::StandardTemplate;

pub fn register(functions: &mut Registry) {
    let exact = || rowwise(numeric_text).safe_when(is_valid::<NumberTemplate>);
    functions
        .scalar(
            "to_char",
            "Writes a date, time, interval or number by a template, such as `YYYY-MM-DD` or `FM9,990.00`.",
        )
        .scale(ScaleRule::Ignored)
        .overload(rowwise(timestamp_text).safe_when(|_| true).period_when(period))
        .overload(rowwise(timestamptz_text).safe_when(|_| true).period_when(period_in_zone))
        .overload(rowwise(interval_text).safe_when(suits_intervals))
        .overload(exact())
        .overload(exact().takes([SqlType::Int4, SqlType::Text]))
        .overload(exact().takes([SqlType::Int8, SqlType::Text]))
        .overload(rowwise(float_text::<15>).safe_when(is_valid::<NumberTemplate>))
        .overload(
            rowwise(float_text::<6>).takes([SqlType::Float4, SqlType::Text]).safe_when(is_valid::<NumberTemplate>),
        );
    let date = |text: &str, template: Prepared<DateTemplate>| Ok(date_input::read(text, template.get()?)?.date);
    functions.scalar("to_date", "Reads a date by a template.").overload(rowwise(date).null_when_lenient());
    let instant = |env: &Environment, text: &str, template: Prepared<DateTemplate>| {
        let read = date_input::read(text, template.get()?)?;
        read.zone
            .as_ref()
            .map_or(&env.time_zone, |zone| zone.as_read_in(&env.time_zone))
            .instant(read.date.at(read.time)?)
    };
    functions.scalar("to_timestamp", "Reads an instant by a template.").overload(rowwise(instant).null_when_lenient());
    let number = |text: &str, template: Prepared<NumberTemplate>| number_input::read(text, template.get()?);
    functions.scalar("to_number", "Reads a number by a template.").overload(rowwise(number).null_when_lenient());
}

fn is_valid<T: Prepare>(call: &Call) -> bool {
    call.literal(1).and_then(Value::as_text).is_some_and(|template| T::prepare(template).is_ok())
}

/// The microseconds of the shortest unit of time that the template shows, if that is a minute or more.
fn period(call: &Call) -> Option<NonZeroI64> {
    let template = DateTemplate::prepare(call.literal(1)?.as_text()?).ok()?;
    let length = |item: &Item| match item {
        Item::Field(Field { part: Part::Second | Part::Fraction | Part::SecondOfDay, .. }) => 0,
        Item::Field(Field { part: Part::Minute, .. }) => MICROS_PER_MINUTE,
        Item::Field(Field { part: Part::Hour12 | Part::Hour24 | Part::Meridiem, .. }) => MICROS_PER_HOUR,
        _ => MICROS_PER_DAY,
    };
    NonZeroI64::new(template.0.iter().map(length).min()?)
}

/// Only where the periods of the local clock are those of UTC.
fn period_in_zone(call: &Call) -> Option<NonZeroI64> {
    let zone = &call.env.time_zone;
    period(call).filter(|length| {
        zone.is_fixed() && i64::from(zone.offset_at(Timestamptz(0))) * MICROS_PER_SECOND % length.get() == 0
    })
}

fn suits_intervals(call: &Call) -> bool {
    let template = call.literal(1).and_then(Value::as_text).and_then(|template| DateTemplate::prepare(template).ok());
    template.is_some_and(|template| Moment::of_interval(Interval::default()).write(&template, &mut Vec::new()).is_ok())
}

/// An infinite value and an empty template give NULL.
fn moment_text(
    moment: Option<Moment>,
    template: Prepared<DateTemplate>,
) -> Option<TryWritten<impl FnOnce(&mut Vec<u8>) -> Result<()>>> {
    let moment = moment.filter(|_| template.get().is_ok_and(|template| !template.0.is_empty()))?;
    Some(TryWritten(move |out: &mut Vec<u8>| moment.write(template.get()?, out)))
}

fn timestamp_text(
    at: Timestamp,
    template: Prepared<DateTemplate>,
) -> Option<TryWritten<impl FnOnce(&mut Vec<u8>) -> Result<()>>> {
    moment_text(at.is_finite().then(|| Moment::of_clock(at, None)), template)
}

fn timestamptz_text(
    env: &Environment,
    at: Timestamptz,
    template: Prepared<DateTemplate>,
) -> Option<TryWritten<impl FnOnce(&mut Vec<u8>) -> Result<()>>> {
    let local = env.time_zone.local(at).unwrap_or(at.utc());
    moment_text(local.is_finite().then(|| Moment::of_clock(local, Some((&env.time_zone, at)))), template)
}

fn interval_text(
    span: Interval,
    template: Prepared<DateTemplate>,
) -> Option<TryWritten<impl FnOnce(&mut Vec<u8>) -> Result<()>>> {
    moment_text(span.is_finite().then(|| Moment::of_interval(span)), template)
}

fn numeric_text(
    value: Numeric,
    template: Prepared<NumberTemplate>,
) -> TryWritten<impl FnOnce(&mut Vec<u8>) -> Result<()>> {
    TryWritten(move |out: &mut Vec<u8>| Number::Exact(value).write(template.get()?, out))
}

fn float_text<const DIGITS: usize>(
    value: f64,
    template: Prepared<NumberTemplate>,
) -> TryWritten<impl FnOnce(&mut Vec<u8>) -> Result<()>> {
    TryWritten(move |out: &mut Vec<u8>| Number::Float { value, digits: DIGITS }.write(template.get()?, out))
}

/// The text at the start of a template that stands for itself, and what follows it.
fn literal(template: &str) -> (String, &str) {
    let (mut characters, mut text) = (template.chars(), String::new());
    match characters.next() {
        Some('"') => {
            while let Some(character) = characters.next().filter(|&character| character != '"') {
                text.push(if character == '\\' { characters.next().unwrap_or('\\') } else { character });
            }
        }
        Some('\\') if characters.as_str().starts_with('"') => text.extend(characters.next()),
        other => text.extend(other),
    }
    (text, characters.as_str())
}

/// Takes a keyword that is written all in upper case or all in lower, and says whether it was lower.
fn eat_keyword(template: &mut &str, keyword: &str) -> Option<bool> {
    let (written, rest) = template.split_at_checked(keyword.len())?;
    let lower = written != keyword;
    if lower && !written.bytes().eq(keyword.bytes().map(|byte| byte.to_ascii_lowercase())) {
        return None;
    }
    *template = rest;
    Some(lower)
}

/// The ordinal suffix for a number that ends in these digits.
fn ordinal(digits: &[u8], lower: bool) -> &'static [u8] {
    let position = match digits {
        [.., b'1', _] => 0,
        [.., last @ b'1'..=b'3'] => usize::from(last - b'0'),
        _ => 0,
    };
    &(if lower { b"thstndrd" } else { b"THSTNDRD" })[position * 2..][..2]
}

/// `value` is from 1 to 3999.
fn roman(mut value: usize) -> String {
    let numerals = ["M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"];
    let mut text = String::new();
    for (numeral, worth) in numerals.into_iter().zip([1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1]) {
        text.extend(std::iter::repeat_n(numeral, value / worth));
        value %= worth;
    }
    text
}
