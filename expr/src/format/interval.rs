//! The text form of intervals: PostgreSQL's own, SQL's and ISO 8601's on input; the first on output.

use super::temporal::write_time;
use crate::temporal::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Time, Unit};
use crate::{Interval, Result, error};

/// The qualifier in `INTERVAL '1:30' MINUTE TO SECOND`. A single field is both first and last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntervalFields {
    pub first: Unit,
    pub last: Unit,
}

/// With `fields`, a bare number counts the last of them, and what is smaller than that is dropped.
pub fn parse_interval(text: &str, fields: Option<IntervalFields>) -> Result<Interval> {
    let lowered = text.trim_matches(super::is_space).to_ascii_lowercase();
    let sum = match lowered.as_str() {
        "infinity" | "+infinity" => return Ok(Interval::INFINITY),
        "-infinity" => return Ok(Interval::NEG_INFINITY),
        lowered => lowered.strip_prefix('p').map_or_else(|| read_words(lowered, fields), read_iso),
    };
    let sum =
        sum.ok_or_else(|| error!(INVALID_DATETIME_FORMAT, "invalid input syntax for type interval: \"{text}\""))?;
    let interval = Interval::checked(sum.months, sum.days, sum.micros).ok().filter(|_| !sum.overflowed);
    let interval =
        interval.ok_or_else(|| error!(INTERVAL_FIELD_OVERFLOW, "interval field value out of range: \"{text}\""))?;
    Ok(fields.filter(|fields| fields.last != Unit::Second).map_or(interval, |fields| interval.truncated(fields.last)))
}

#[derive(Default)]
struct Sum {
    months: i128,
    days: i128,
    micros: i128,
    /// A bit for each unit that was given.
    seen: u32,
    overflowed: bool,
}

impl Sum {
    fn add(&mut self, number: &str, unit: Unit) -> Option<()> {
        let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
        if self.seen & 1 << unit as u32 != 0 || !unsigned.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
            return None;
        }
        self.seen |= 1 << unit as u32;
        self.overflowed |= number.parse::<f64>().ok()?.abs() > 1e19;
        let (whole, fraction) = unsigned.split_at(unsigned.find('.').unwrap_or(unsigned.len()));
        let sign = if number.starts_with('-') { -1 } else { 1 };
        let whole = i128::from(whole.parse::<u64>().unwrap_or(0)) * i128::from(sign);
        let fraction = format!("0{fraction}").parse::<f64>().ok()? * f64::from(sign);
        let (months, days, micros) = match unit {
            Unit::Microsecond => (0, 0, 1),
            Unit::Millisecond => (0, 0, 1000),
            Unit::Second => (0, 0, MICROS_PER_SECOND),
            Unit::Minute => (0, 0, MICROS_PER_MINUTE),
            Unit::Hour => (0, 0, MICROS_PER_HOUR),
            Unit::Day => (0, 1, 0),
            Unit::Week => (0, 7, 0),
            Unit::Month => (1, 0, 0),
            Unit::Year => (12, 0, 0),
            Unit::Decade => (120, 0, 0),
            Unit::Century => (1200, 0, 0),
            Unit::Millennium => (12_000, 0, 0),
            _ => return None,
        };
        // A fraction of a year is rounded to months; smaller ones spill into days and then into time.
        let spilled_months = if months > 1 { (fraction * f64::from(months)).round_ties_even() } else { 0.0 };
        let spilled_days = fraction * if months == 1 { 30.0 } else { f64::from(days) };
        let spilled_micros = fraction * micros as f64 + spilled_days.fract() * MICROS_PER_DAY as f64;
        self.months += whole * i128::from(months) + spilled_months as i128;
        self.days += whole * i128::from(days) + spilled_days as i128;
        self.micros += whole * i128::from(micros) + spilled_micros.round_ties_even() as i128;
        Some(())
    }

    /// Adds numbers that share one leading sign, such as `-1:30`. Those after the first must be below `limit`.
    fn add_parts(&mut self, token: &str, separator: char, units: &[Unit], limit: f64) -> Option<()> {
        let sign = if token.starts_with('-') { "-" } else { "" };
        for (position, part) in token.strip_prefix(['+', '-']).unwrap_or(token).split(separator).enumerate() {
            self.overflowed |= position > 0 && part.parse::<f64>().ok()? >= limit;
            self.add(&format!("{sign}{part}"), *units.get(position)?)?;
        }
        Some(())
    }
}

/// Splits words from numbers. A sign may stand apart from its number.
fn tokens(mut text: &str) -> Option<Vec<String>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(|next| super::is_space(next) || "@,".contains(next));
        let (sign, rest) = text.split_at(usize::from(text.starts_with(['+', '-'])));
        let rest = rest.trim_start();
        let word = rest.bytes().take_while(u8::is_ascii_alphabetic).count();
        let number = rest.bytes().take_while(|byte| byte.is_ascii_digit() || b".:-".contains(byte)).count();
        if word + number == 0 {
            return text.is_empty().then_some(tokens);
        }
        tokens.push(format!("{sign}{}", &rest[..word + number]));
        text = &rest[word + number..];
    }
}

/// Reads from the right, since a unit follows its number.
fn read_words(text: &str, fields: Option<IntervalFields>) -> Option<Sum> {
    let mut tokens = tokens(text)?;
    let ago = tokens.pop_if(|last| last == "ago").is_some();
    let (mut sum, mut named) = (Sum::default(), None);
    let mut implied = fields.map_or(Unit::Second, |fields| fields.last);
    for token in tokens.iter().rev() {
        if token.starts_with(char::is_alphabetic) {
            if named.replace(Unit::parse(token)?).is_some() {
                return None;
            }
            continue;
        }
        let unit = named.take().unwrap_or(implied);
        if token.contains(':') {
            let minutes_first =
                fields == Some(IntervalFields { first: Unit::Minute, last: Unit::Second }) || token.contains('.');
            let skipped = usize::from(minutes_first && token.split(':').count() == 2);
            sum.add_parts(token, ':', &[Unit::Hour, Unit::Minute, Unit::Second][skipped..], 60.0)?;
        } else if token[1..].contains('-') {
            sum.add_parts(token, '-', &[Unit::Year, Unit::Month], 12.0)?;
        } else {
            sum.add(token, unit)?;
        }
        implied = if token.contains(':') || unit == Unit::Hour { Unit::Day } else { unit };
    }
    let sign = if ago { -1 } else { 1 };
    let signed = Sum { months: sum.months * sign, days: sum.days * sign, micros: sum.micros * sign, ..sum };
    (named.is_none() && signed.seen != 0).then_some(signed)
}

/// What follows the `P` of `P1Y2M3DT4H5M6S` or `P0001-02-03T04:05:06`.
fn read_iso(text: &str) -> Option<Sum> {
    let (date, time) = text.split_once('t').unwrap_or((text, ""));
    let mut sum = Sum::default();
    let sections =
        [(date, '-', [Unit::Year, Unit::Month, Unit::Day]), (time, ':', [Unit::Hour, Unit::Minute, Unit::Second])];
    for (section, separator, units) in sections {
        if section.ends_with(|last: char| last.is_ascii_digit()) {
            sum.add_parts(section, separator, &units, f64::INFINITY)?;
            continue;
        }
        for item in section.split_inclusive(|next: char| next.is_ascii_alphabetic()) {
            let (number, letter) = item.split_at_checked(item.len() - 1)?;
            sum.add(number, if letter == "m" { units[1] } else { Unit::parse(letter)? })?;
        }
    }
    (!text.is_empty()).then_some(sum)
}

pub fn write(interval: Interval, out: &mut Vec<u8>) {
    if !interval.is_finite() {
        return out.extend_from_slice(if interval.months > 0 { b"infinity" } else { b"-infinity" });
    }
    // A field after a negative one shows its sign.
    let lead = |previous: i32, value: i64| match previous {
        0 => "",
        ..0 if value > 0 => " +",
        _ => " ",
    };
    let mut previous = 0;
    for (value, unit) in [(interval.months / 12, "year"), (interval.months % 12, "mon"), (interval.days, "day")] {
        if value != 0 {
            let plural = if value == 1 { "" } else { "s" };
            out.extend_from_slice(format!("{}{value} {unit}{plural}", lead(previous, value.into())).as_bytes());
            previous = value;
        }
    }
    if interval.micros != 0 || previous == 0 {
        out.extend_from_slice(lead(previous, interval.micros).as_bytes());
        out.extend((interval.micros < 0).then_some(b'-'));
        write_time(Time(interval.micros), out);
    }
}
