//! Reads dates and times by a template.

use super::date_template::{DateTemplate, Field, Item, Part};
use super::roman;
use crate::temporal::{Civil, DAY_NAMES, Date, JULIAN_EPOCH, MICROS_PER_SECOND, MONTH_NAMES, Time, Zone};
use crate::{Error, Result, bail, error};

pub struct Reading {
    pub date: Date,
    pub time: Time,
    pub zone: Option<Zone>,
}

pub fn read(text: &str, template: &DateTemplate) -> Result<Reading> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    for (position, item) in template.0.iter().enumerate() {
        if reader.rest.is_empty() {
            break;
        }
        if position == 0 || matches!(item, Item::Field(_)) {
            reader.exact |= matches!(item, Item::Field(Field { part: Part::Exact, .. }));
            reader.skip_spaces();
        }
        match item {
            Item::Field(field) => {
                reader.field(field, is_adjoined(field, template.0.get(position + 1)), text)?;
                reader.surplus = 0;
                reader.skip_spaces();
            }
            Item::Separator(_) if !reader.exact => {
                match reader.rest.strip_prefix(|next: char| next.is_ascii_punctuation() || next.is_ascii_whitespace()) {
                    Some(rest) => reader.rest = rest,
                    None => reader.surplus -= 1,
                }
            }
            _ if !reader.exact && reader.surplus > 0 => reader.surplus -= 1,
            _ => reader.skip(1),
        }
    }
    finish(reader, text)
}

/// The text must have all that the template has, and no more.
pub fn read_exactly(text: &str, template: &DateTemplate) -> Result<Reading> {
    let mut reader = Reader { rest: text, exact: true, ..Reader::default() };
    for (position, item) in template.0.iter().enumerate() {
        if reader.rest.is_empty() {
            bail!(INVALID_DATETIME_FORMAT, "input string is too short for datetime format");
        }
        match item {
            Item::Field(field) => {
                let adjoined = is_adjoined(field, template.0.get(position + 1));
                // `FF3` may be given more digits, which the caller rounds.
                let width = if field.keyword.starts_with("FF") && !adjoined { 6 } else { field.width };
                reader.field(&Field { width, ..*field }, adjoined, text)?;
            }
            Item::Separator(mark) | Item::Text(mark) if reader.rest.starts_with(*mark) => reader.skip(1),
            Item::Separator(mark) | Item::Text(mark) => {
                bail!(INVALID_DATETIME_FORMAT, "unmatched format character \"{mark}\"")
            }
        }
    }
    if !reader.rest.trim_ascii_start().is_empty() {
        bail!(INVALID_DATETIME_FORMAT, "trailing characters remain in input string after datetime format");
    }
    if reader.zone.as_ref().is_some_and(|zone| !zone.is_abbreviation()) {
        bail!(INVALID_DATETIME_FORMAT, "time zone abbreviation is not recognized: \"{text}\"");
    }
    finish(reader, text)
}

/// Whether digits follow a field with nothing between.
fn is_adjoined(field: &Field, next: Option<&Item>) -> bool {
    let digits_follow = match next {
        Some(Item::Field(next)) => next.part < Part::Meridiem,
        Some(Item::Text(next)) => next.is_ascii_digit(),
        _ => false,
    };
    digits_follow && !field.tight && field.ordinal.is_none()
}

fn finish(reader: Reader, text: &str) -> Result<Reading> {
    let overflow = || error!(DATETIME_FIELD_OVERFLOW, "date/time field value out of range: \"{text}\"");
    let time = reader.time()?.ok_or_else(overflow)?;
    let date = Date::checked(reader.days()?.ok_or_else(overflow)?)?;
    let (hours, minutes) = (reader.get(Part::ZoneHours), reader.get(Part::ZoneMinutes));
    if !(0..=15).contains(&hours) || !(0..60).contains(&minutes) {
        bail!(INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement out of range: \"{text}\"");
    }
    let offset = reader.zone_sign.map(|sign| Zone::fixed((sign * (hours * 60 + minutes) * 60) as i32));
    Ok(Reading { date, time, zone: offset.or(reader.zone) })
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    exact: bool,
    /// How many more characters were skipped since the last field than the template has there.
    surplus: i32,
    /// By [`Part`]. Zero stands for a part that is not given.
    values: [i64; Part::Exact as usize],
    year_digits: usize,
    twelve_hours: bool,
    /// The microseconds that `FF3` or its like rounds further digits to.
    precision: Option<i64>,
    /// Whether the date is given by ISO weeks, once a field has told.
    iso: Option<bool>,
    zone_sign: Option<i64>,
    zone: Option<Zone>,
}

impl Reader<'_> {
    fn skip(&mut self, characters: usize) {
        self.rest = &self.rest[self.rest.char_indices().nth(characters).map_or(self.rest.len(), |(at, _)| at)..];
    }

    fn skip_spaces(&mut self) {
        if !self.exact {
            self.surplus += (self.rest.len() - self.rest.trim_ascii_start().len()) as i32;
            self.rest = self.rest.trim_ascii_start();
        }
    }

    fn get(&self, part: Part) -> i64 {
        self.values[part as usize]
    }

    fn bad(&self, field: &Field) -> Error {
        let value: String = self.rest.chars().take(field.keyword.len()).collect();
        error!(INVALID_DATETIME_FORMAT, "invalid value \"{value}\" for \"{}\"", field.keyword)
    }

    /// A number, and its length. One that another adjoins takes exactly its field's width.
    fn number(&mut self, field: &Field, adjoined: bool) -> Result<(i64, usize)> {
        let text = self.rest.trim_ascii_start();
        if adjoined && text.len() < field.width {
            bail!(INVALID_DATETIME_FORMAT, "source string too short for \"{}\" formatting field", field.keyword);
        }
        let sign = usize::from(text.starts_with(['+', '-']));
        let digits = text.bytes().skip(sign).take_while(u8::is_ascii_digit).count();
        let length = if adjoined { field.width } else { sign + digits };
        if length <= sign || length > sign + digits {
            return Err(self.bad(field));
        }
        let Ok(value) = text[..length].parse::<i32>() else {
            bail!(DATETIME_FIELD_OVERFLOW, "value for \"{}\" in source string is out of range", field.keyword)
        };
        self.rest = &text[length..];
        Ok((value.into(), length))
    }

    /// The position of the longest of `names` that comes next, each cut to the field's width.
    fn name(&mut self, field: &Field, names: &[impl AsRef<str>]) -> Result<i64> {
        let cut = names.iter().map(|name| name.as_ref().get(..field.width).unwrap_or(name.as_ref())).zip(0..);
        let next = cut.filter(|(name, _)| self.rest.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name)));
        let (name, position) = next.max_by_key(|(name, _)| name.len()).ok_or_else(|| self.bad(field))?;
        self.rest = &self.rest[name.len()..];
        Ok(position)
    }

    fn field(&mut self, field: &Field, adjoined: bool, whole: &str) -> Result<()> {
        use Part::*;
        let iso = matches!(field.part, IsoYear | IsoDayOfYear | IsoDayOfWeek | IsoWeek);
        let gregorian = matches!(
            field.part,
            Year | YearWithComma | Month | Day | DayOfYear | DayOfWeek | WeekOfMonth | Week | MonthName | RomanMonth
        );
        if (iso || gregorian) && *self.iso.get_or_insert(iso) != iso {
            return Err(error!(INVALID_DATETIME_FORMAT, "invalid combination of date conventions")
                .with_hint("Do not mix Gregorian and ISO week date conventions in a formatting template."));
        }
        self.twelve_hours |= matches!(field.part, Hour12 | Meridiem);
        let dotted = field.width == 4;
        let (part, value) = match field.part {
            Exact => return Ok(()),
            Meridiem => (Meridiem, self.name(field, &if dotted { ["A.M.", "P.M."] } else { ["AM", "PM"] })?),
            Era => (Era, self.name(field, &if dotted { ["A.D.", "B.C."] } else { ["AD", "BC"] })?),
            MonthName => (Month, self.name(field, &MONTH_NAMES)? + 1),
            RomanMonth => (Month, self.name(field, &(1..=12).map(roman).collect::<Vec<_>>())? + 1),
            DayName => (IsoDayOfWeek, (self.name(field, &DAY_NAMES)? + 6) % 7 + 1),
            ZoneName if self.rest.starts_with(char::is_alphabetic) => {
                let name = &self.rest[..self.rest.bytes().take_while(u8::is_ascii_alphabetic).count()];
                self.zone = Some(Zone::named(name).map_err(|_| self.bad(field))?);
                self.skip(name.len());
                return Ok(());
            }
            ZoneName | ZoneHours | Offset => (ZoneHours, self.offset(field, adjoined, whole)?),
            YearWithComma => {
                let thousands = self.number(field, false)?.0;
                self.rest = self.rest.strip_prefix(',').ok_or_else(|| self.bad(field))?;
                self.year_digits = 4;
                (Year, thousands * 1000 + self.number(&Field { width: 3, ..*field }, true)?.0)
            }
            Fraction if field.keyword.starts_with("FF") && !self.exact => {
                let (value, length) = self.number(field, adjoined)?;
                self.precision = Some(10i64.pow(6 - field.width as u32));
                (Fraction, value * 10i64.pow(6 - length.min(6) as u32))
            }
            part => match (part, self.number(field, adjoined)?) {
                (Fraction, (value, length)) => (Fraction, value * 10i64.pow(6 - length.min(field.width) as u32)),
                (Year | IsoYear, (value, length)) => {
                    self.year_digits = field.width;
                    // A short year is the one nearest to 2020.
                    let omitted = match value {
                        _ if field.width == 4 || length >= 4 => 0,
                        70..100 => 1900,
                        ..520 => 2000,
                        _ => 1000,
                    };
                    (Year, value + omitted)
                }
                (Hour12, (value, _)) => (Hour24, value),
                (ZoneMinutes, (value, _)) => {
                    self.zone_sign.get_or_insert(1);
                    (ZoneMinutes, value)
                }
                (_, (value, _)) => (part, value),
            },
        };
        if ![0, value].contains(&self.get(part)) {
            bail!(INVALID_DATETIME_FORMAT, "conflicting values for \"{}\" field in formatting string", field.keyword);
        }
        self.values[part as usize] = value;
        self.skip(if field.ordinal.is_some() { 2 } else { 0 });
        Ok(())
    }

    /// Gives the hours, and keeps the sign and the minutes.
    fn offset(&mut self, field: &Field, adjoined: bool, whole: &str) -> Result<i64> {
        // The minus may have been skipped as a separator.
        let skipped = self.surplus > 0 && whole[..whole.len() - self.rest.len()].ends_with('-');
        self.zone_sign = Some(if self.rest.starts_with('-') || skipped { -1 } else { 1 });
        self.rest = self.rest.strip_prefix(['+', '-', ' ']).unwrap_or(self.rest);
        let hours = self.number(&Field { width: 2, ..*field }, adjoined)?.0;
        if let Some(rest) = self.rest.strip_prefix(':').filter(|_| field.part != Part::ZoneHours) {
            self.rest = rest;
            self.values[Part::ZoneMinutes as usize] = self.number(field, false)?.0;
        }
        Ok(hours)
    }

    /// `None` if a field is out of range.
    fn time(&self) -> Result<Option<Time>> {
        let seconds = self.get(Part::SecondOfDay);
        let given = |part, otherwise| Some(self.get(part)).filter(|&value| value != 0).unwrap_or(otherwise);
        let mut hour = given(Part::Hour24, seconds / 3600);
        if self.twelve_hours {
            if !(1..=12).contains(&hour) {
                return Err(error!(INVALID_DATETIME_FORMAT, "hour \"{hour}\" is invalid for the 12-hour clock")
                    .with_hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self.get(Part::Meridiem);
        }
        let (minute, second) = (given(Part::Minute, seconds / 60 % 60), given(Part::Second, seconds % 60));
        let fields = [(hour, 24), (minute, 60), (second, 60), (self.get(Part::Fraction), MICROS_PER_SECOND)];
        Ok(fields
            .iter()
            .try_fold(0, |sum, &(value, size)| (0..size).contains(&value).then(|| sum * size + value))
            .map(|micros| Time(self.precision.map_or(micros, |unit| (micros + unit / 2) / unit * unit))))
    }

    /// Where 1 BC is 0.
    fn year(&self) -> Option<i64> {
        let sign = 1 - 2 * self.get(Part::Era);
        let written = match (self.get(Part::Year), self.get(Part::Century) * sign) {
            (0, 0) => return None,
            (0, century @ 1..) => century * 100 - 99,
            (0, century) => century * 100,
            (year, century) if century != 0 && self.year_digits <= 2 => {
                century.signum() * ((century.abs() - 1) * 100 + (year - 1).rem_euclid(100) + 1)
            }
            (year, _) => year * sign,
        };
        Some(written + i64::from(written < 0))
    }

    /// Since 1970. `None` if a field is out of range. Fields that say the same override each other in PostgreSQL's order.
    fn days(&self) -> Result<Option<i64>> {
        use Part::*;
        let given = |part| Some(self.get(part)).filter(|&value| value != 0);
        let week_start = |part| given(part).map(|week| week * 7 - 6);
        let civil = |days: i64| Date::checked(days).map(Date::civil);
        let year = self.year().unwrap_or(0);
        if year.abs() >= 6_000_000 {
            return Ok(None);
        }
        let mut date = Civil { year: year as i32, month: 1, day: 1 };
        if let Some(julian) = given(Julian) {
            date = civil(julian - i64::from(JULIAN_EPOCH))?;
        }
        if let Some(start) = week_start(IsoWeek) {
            date = civil(first_iso_day(date.year) + start + given(IsoDayOfWeek).map_or(1, |day| day.min(7)) - 2)?;
        }
        let mut month = given(Month).unwrap_or(date.month.into());
        let mut day = week_start(WeekOfMonth).or(given(Day)).unwrap_or(date.day.into());
        let ordinal = week_start(Week).or(given(DayOfYear)).or(given(IsoDayOfYear));
        if let Some(ordinal) = ordinal.filter(|_| month <= 1 || day <= 1) {
            if date.year == 0 && self.get(Era) == 0 {
                bail!(INVALID_DATETIME_FORMAT, "cannot calculate day of year without year information");
            }
            if self.iso == Some(true) {
                return Ok(Some(first_iso_day(date.year) + ordinal - 1));
            }
            let named = civil(Civil { month: 1, day: 1, ..date }.days() + ordinal - 1).ok();
            let Some(named) = named.filter(|named| named.year == date.year) else { return Ok(None) };
            month = if month <= 1 { named.month.into() } else { month };
            day = if day <= 1 { named.day.into() } else { day };
        }
        let date = Civil { month: month as u32, day: day as u32, ..date };
        Ok(date.is_valid().then(|| date.days()))
    }
}

/// The Monday of a year's first ISO week, in days since 1970.
fn first_iso_day(year: i32) -> i64 {
    let fourth = Civil { year, month: 1, day: 4 }.days();
    fourth - (fourth + 3).rem_euclid(7)
}
