//! Reads dates, times and timestamps. Where the order of fields is ambiguous, `DateStyle` decides.

use super::FieldOrder;
use crate::temporal::{
    Civil, DAY_NAMES, Date, JULIAN_EPOCH, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_SECOND, MONTH_NAMES, Time,
    Timetz, Zone,
};
use crate::{Environment, Error, Result, SqlType, error};

/// Gives the value as it is stored.
pub fn parse(text: &str, ty: &SqlType, env: &Environment) -> Result<i64> {
    let mut fields = Fields { order: env.styles.order, ..Fields::default() };
    let value = fields.read(&text.to_ascii_lowercase(), ty, env).and_then(|()| fields.value(ty, env));
    value.map_err(|fault| match fault {
        Fault::Syntax => {
            let name = ty.to_string().replace(" without time zone", "");
            error!(INVALID_DATETIME_FORMAT, "invalid input syntax for type {name}: \"{text}\"")
        }
        Fault::Field => error!(DATETIME_FIELD_OVERFLOW, "date/time field value out of range: \"{text}\""),
        Fault::Offset => {
            error!(INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement out of range: \"{text}\"")
        }
        Fault::Other(error) => error,
    })
}

/// Such as `+05:30`.
pub fn parse_offset(text: &str) -> Option<Zone> {
    let mut fields = Fields::default();
    text.starts_with(['+', '-']).then(|| fields.offset(text).ok())??;
    fields.zone
}

enum Fault {
    Syntax,
    Field,
    Offset,
    Other(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Other(error)
    }
}

#[derive(Default)]
struct Fields {
    order: FieldOrder,
    /// The date's numbers as written, each with its count of digits.
    numbers: Vec<(u32, usize)>,
    named_month: Option<u32>,
    /// A date given whole, as by `today`.
    date: Option<Date>,
    time: Option<i64>,
    afternoon: Option<bool>,
    before_christ: bool,
    zone: Option<Zone>,
    /// The instant of `now` or `epoch`.
    instant: Option<i64>,
}

fn set<T>(field: &mut Option<T>, value: T) -> Result<(), Fault> {
    field.replace(value).map_or(Ok(()), |_| Err(Fault::Syntax))
}

fn number(digits: &str) -> Result<u32, Fault> {
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return Err(Fault::Syntax);
    }
    digits.parse::<i32>().map(i32::unsigned_abs).map_err(|_| Fault::Field)
}

/// The position of a name that is given whole or by its usual abbreviation.
fn find_name(names: &[&str], word: &str) -> Option<u32> {
    let short = word.len() == 3 || matches!(word, "sept" | "tues" | "thur" | "thurs");
    let matches = |name: &&str| {
        name.get(..if short { word.len() } else { name.len() }).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    names.iter().position(matches).map(|position| position as u32)
}

/// The length of the token that `text` starts with.
fn token_length(text: &str) -> usize {
    let run =
        |from: usize, test: &dyn Fn(u8) -> bool| from + text.bytes().skip(from).take_while(|&byte| test(byte)).count();
    let clock = |from| run(from, &|byte| byte.is_ascii_digit() || b":.".contains(&byte));
    let bytes = text.as_bytes();
    if bytes[0].is_ascii_alphabetic() {
        let word = run(0, &|byte| byte.is_ascii_alphabetic());
        // A Julian day, which may have a fraction.
        if &text[..word] == "j" && bytes.get(word).is_some_and(u8::is_ascii_digit) {
            return run(word, &|byte| byte.is_ascii_digit() || byte == b'.');
        }
        let is_keyword =
            matches!(&text[..word], "t" | "am" | "pm" | "bc") || find_name(&MONTH_NAMES, &text[..word]).is_some();
        let continues = bytes.get(word).is_some_and(|next| {
            b"-/.".contains(next) || !is_keyword && (next.is_ascii_digit() || b"+_".contains(next))
        });
        return if continues {
            run(word, &|byte| byte.is_ascii_alphanumeric() || b"+-/_.:".contains(&byte))
        } else {
            word
        };
    }
    if b"+-".contains(&bytes[0]) {
        return clock(1).max(run(1, &|byte| byte.is_ascii_alphabetic()));
    }
    let digits = run(0, &|byte| byte.is_ascii_digit());
    match bytes[digits..] {
        [b':', ..] => clock(digits),
        [mark @ (b'-' | b'/' | b'.'), next, ..] if next.is_ascii_digit() => {
            run(digits, &|byte| byte.is_ascii_digit() || byte == mark)
        }
        [mark @ (b'-' | b'/' | b'.'), ..] => run(digits, &|byte| byte.is_ascii_alphanumeric() || byte == mark),
        _ => digits,
    }
}

impl Fields {
    fn read(&mut self, mut text: &str, ty: &SqlType, env: &Environment) -> Result<(), Fault> {
        loop {
            text = text.trim_start_matches(|next: char| {
                super::is_space(next) || next.is_ascii_punctuation() && !"+-.".contains(next)
            });
            if text.is_empty() {
                return Ok(());
            }
            let (token, rest) = text.split_at(token_length(text));
            match token.bytes().next() {
                Some(b'+' | b'-') if token[1..].starts_with(|next: char| next.is_ascii_digit()) => {
                    self.offset(token)?
                }
                Some(b'0'..=b'9') => self.digits(token, ty)?,
                Some(_) => self.word(token, env)?,
                None => return Err(Fault::Syntax),
            }
            text = rest;
        }
    }

    fn has_date(&self) -> bool {
        self.date.is_some() || self.numbers.len() + usize::from(self.named_month.is_some()) >= 3
    }

    fn digits(&mut self, token: &str, ty: &SqlType) -> Result<(), Fault> {
        if token.contains(':') {
            return match token.split(':').collect::<Vec<_>>()[..] {
                [minutes, seconds] if seconds.contains('.') => self.clock("0", minutes, seconds),
                [hours, minutes] => self.clock(hours, minutes, "0"),
                [hours, minutes, seconds] => self.clock(hours, minutes, seconds),
                _ => Err(Fault::Syntax),
            };
        }
        let parts = token.split(['-', '/', '.']).count();
        let whole = token.bytes().take_while(u8::is_ascii_digit).count();
        if (self.has_date() || matches!(ty, SqlType::Time | SqlType::Timetz)) && parts < 3 {
            let (clock, offset) = token.split_at(token.find('-').unwrap_or(token.len()));
            if !offset.is_empty() {
                self.offset(offset)?;
            }
            return match whole {
                6 => self.clock(&clock[..2], &clock[2..4], &clock[4..]),
                4 => self.clock(&clock[..2], &clock[2..], "0"),
                _ => Err(Fault::Syntax),
            };
        }
        if parts == 1 && whole >= 6 && self.numbers.is_empty() && self.named_month.is_none() {
            let year = (number(&token[..whole - 4])?, whole - 4);
            let civil = self.civil(year, number(&token[whole - 4..whole - 2])?, number(&token[whole - 2..])?)?;
            return set(&mut self.date, civil.date()?);
        }
        self.date_parts(token)
    }

    fn date_parts(&mut self, token: &str) -> Result<(), Fault> {
        for part in token.split(['-', '/', '.']).filter(|part| !part.is_empty()) {
            match find_name(&MONTH_NAMES, part) {
                Some(month) => set(&mut self.named_month, month + 1)?,
                None => self.numbers.push((number(part)?, part.len())),
            }
        }
        Ok(())
    }

    fn clock(&mut self, hours: &str, minutes: &str, seconds: &str) -> Result<(), Fault> {
        let (whole, fraction) = seconds.split_at(seconds.find('.').unwrap_or(seconds.len()));
        let fraction: f64 = format!("0{fraction}").parse().map_err(|_| Fault::Syntax)?;
        let [hours, minutes, whole] = [number(hours)?, number(minutes)?, number(whole)?].map(i64::from);
        let micros = (hours.min(25) * 3600 + minutes * 60 + whole) * MICROS_PER_SECOND
            + (fraction * 1e6).round_ties_even() as i64;
        if minutes > 59 || whole > 60 || micros > MICROS_PER_DAY {
            return Err(Fault::Field);
        }
        set(&mut self.time, micros)
    }

    fn offset(&mut self, token: &str) -> Result<(), Fault> {
        let parts = token[1..].trim_end_matches(':').split(':').map(number).collect::<Result<Vec<_>, _>>()?;
        let (hours, minutes, seconds) = match parts[..] {
            [joined] if token.len() > 3 && !token.ends_with(':') => (joined / 100, joined % 100, 0),
            [hours] => (hours, 0, 0),
            [hours, minutes] => (hours, minutes, 0),
            [hours, minutes, seconds] => (hours, minutes, seconds),
            _ => return Err(Fault::Syntax),
        };
        if hours > 15 || minutes > 59 || seconds > 59 {
            return Err(Fault::Offset);
        }
        let east = (hours * 3600 + minutes * 60 + seconds) as i32;
        set(&mut self.zone, Zone::fixed(if token.starts_with('-') { -east } else { east }))
    }

    fn word(&mut self, word: &str, env: &Environment) -> Result<(), Fault> {
        let from_today = |days| env.time_zone.local(env.now)?.date().plus_days(days);
        match word {
            "t" | "at" | "on" | "ad" => Ok(()),
            "am" | "pm" => set(&mut self.afternoon, word == "pm"),
            "bc" => {
                self.before_christ = true;
                Ok(())
            }
            "infinity" | "+infinity" => set(&mut self.date, Date::INFINITY),
            "-infinity" => set(&mut self.date, Date::NEG_INFINITY),
            "today" => set(&mut self.date, from_today(0)?),
            "tomorrow" => set(&mut self.date, from_today(1)?),
            "yesterday" => set(&mut self.date, from_today(-1)?),
            "allballs" => {
                set(&mut self.time, 0)?;
                set(&mut self.zone, Zone::utc())
            }
            "now" | "epoch" => {
                let local = if word == "now" { env.time_zone.local(env.now)? } else { Date(0).midnight()? };
                self.instant = Some(if word == "now" { env.now.0 } else { 0 });
                set(&mut self.date, local.date())?;
                set(&mut self.time, local.time().0)
            }
            _ if find_name(&DAY_NAMES, word).is_some() => Ok(()),
            _ if word.split(['-', '/', '.']).next().and_then(|first| find_name(&MONTH_NAMES, first)).is_some() => {
                self.date_parts(word)
            }
            "dst" => {
                let zone = self.zone.take().filter(|zone| zone.is_fixed()).ok_or(Fault::Syntax)?;
                set(&mut self.zone, Zone::fixed(zone.offset_at(env.now) + 3600))
            }
            _ if let Some(day) =
                word.strip_prefix('j').filter(|day| day.starts_with(|it: char| it.is_ascii_digit())) =>
            {
                self.julian_day(day)
            }
            _ => match Zone::named_in(word, &env.time_zone) {
                Ok(zone) => set(&mut self.zone, zone),
                Err(error) => Err(if word.contains('/') { error.into() } else { Fault::Syntax }),
            },
        }
    }

    fn julian_day(&mut self, text: &str) -> Result<(), Fault> {
        let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
        if !fraction.is_empty() {
            let fraction: f64 = format!("0{fraction}").parse().map_err(|_| Fault::Syntax)?;
            set(&mut self.time, (fraction * MICROS_PER_DAY as f64) as i64)?;
        }
        set(&mut self.date, Date::checked(i64::from(number(whole)?) - i64::from(JULIAN_EPOCH))?)
    }

    fn civil(&self, (year, digits): (u32, usize), month: u32, day: u32) -> Result<Civil, Fault> {
        let year = match year as i32 {
            year @ 0..70 if digits <= 2 && !self.before_christ => year + 2000,
            year if digits <= 2 && !self.before_christ => year + 1900,
            0 => return Err(Fault::Field),
            year if self.before_christ => 1 - year,
            year => year,
        };
        Some(Civil { year, month, day }).filter(|civil| civil.is_valid()).ok_or(Fault::Field)
    }

    fn written_date(&self) -> Result<Option<Date>, Fault> {
        let civil = match (self.date, self.named_month, &self.numbers[..]) {
            (date, None, []) => return Ok(date),
            (Some(_), ..) => return Err(Fault::Syntax),
            (_, Some(month), &[year, (day, ..3)]) | (_, None, &[year, (month, _), (day, _)])
                if self.order == FieldOrder::YearFirst =>
            {
                self.civil(year, month, day)?
            }
            (_, None, &[(day, ..3), (month, _), year]) if self.order == FieldOrder::DayFirst => {
                self.civil(year, month, day)?
            }
            (_, Some(month), &[year @ (_, 3..), (day, _)] | &[(day, _), year]) => self.civil(year, month, day)?,
            (_, None, &[year @ (_, 3..), (month, _), (day, _)] | &[(month, _), (day, _), year]) => {
                self.civil(year, month, day)?
            }
            (_, None, &[year @ (_, 3..), (day @ 1..=366, 3)]) => {
                return Ok(Some(self.civil(year, 1, 1)?.date()?.plus_days(i64::from(day) - 1)?));
            }
            _ => return Err(Fault::Syntax),
        };
        Ok(Some(civil.date()?))
    }

    /// Without a date, the offset is today's.
    fn time_with_zone(&self, date: Option<Date>, time: Time, env: &Environment) -> Result<i64, Fault> {
        let date = match date {
            Some(date) if date.is_finite() => date,
            None if !self.zone.as_ref().is_some_and(Zone::needs_date) => env.time_zone.local(env.now)?.date(),
            _ => return Err(Fault::Syntax),
        };
        Ok(Timetz::on(date, time, self.zone.as_ref().unwrap_or(&env.time_zone))?.0)
    }

    fn value(&self, ty: &SqlType, env: &Environment) -> Result<i64, Fault> {
        let date = self.written_date()?;
        let time = match (self.time, self.afternoon) {
            (Some(time), Some(_)) if time >= 13 * MICROS_PER_HOUR => return Err(Fault::Field),
            (Some(time), Some(afternoon)) => {
                Some(time % (12 * MICROS_PER_HOUR) + i64::from(afternoon) * 12 * MICROS_PER_HOUR)
            }
            (time, _) => time,
        };
        if *ty == SqlType::Time {
            return time.ok_or(Fault::Syntax);
        }
        if *ty == SqlType::Timetz {
            return self.time_with_zone(date, Time(time.ok_or(Fault::Syntax)?), env);
        }
        let date = date.filter(|date| date.is_finite() || time.is_none()).ok_or(Fault::Syntax)?;
        let local = || date.at(Time(time.unwrap_or(0)));
        Ok(match (ty, self.instant) {
            (SqlType::Date, _) => date.0.into(),
            (SqlType::Timestamp, _) => local()?.0,
            (_, Some(instant)) => instant,
            (_, None) => self.zone.as_ref().unwrap_or(&env.time_zone).instant(local()?)?.0,
        })
    }
}
