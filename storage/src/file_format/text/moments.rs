//! Dates and times as people and programs write them.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;

const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
];

/// How `03/04/2024` is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Moment {
    /// Since 1970.
    pub days: i64,
    pub micros: Option<i64>,
    /// In seconds east of UTC.
    pub offset: Option<i64>,
}

impl Moment {
    /// In UTC, if it has an offset.
    pub fn timestamp(self) -> i64 {
        self.days * MICROS_PER_DAY + self.micros.unwrap_or(0) - self.offset.unwrap_or(0) * MICROS_PER_SECOND
    }
}

#[inline]
fn days(year: i64, month: i64, day: i64) -> Option<i64> {
    let date =
        Date::new(i16::try_from(year).ok().filter(|year| *year > 0)?, month.try_into().ok()?, day.try_into().ok()?);
    Some(date.ok()?.duration_since(Date::constant(1970, 1, 1)).as_secs() / 86_400)
}

/// `2024-03-04`, as days since 1970.
#[inline]
pub fn plain_date(text: &[u8]) -> Option<i64> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    let digits = [y0, y1, y2, y3, m0, m1, d0, d1].map(|byte| byte.wrapping_sub(b'0'));
    let pair = |at: usize| i64::from(digits[at]) * 10 + i64::from(digits[at + 1]);
    digits.iter().all(|digit| *digit <= 9).then(|| days(pair(0) * 100 + pair(2), pair(4), pair(6)))?
}

/// What is left of some text.
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    fn run(&mut self, test: fn(&u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.0.split_at(self.0.iter().take_while(|byte| test(byte)).count());
        self.0 = rest;
        run
    }

    fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| any_of.contains(first))?;
        self.0 = rest;
        Some(first)
    }

    /// With the count of its digits.
    fn number(&mut self) -> Option<(i64, usize)> {
        let digits = self.run(u8::is_ascii_digit);
        let value = || digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
        (1..=4).contains(&digits.len()).then(|| (value(), digits.len()))
    }

    fn short_number(&mut self) -> Option<i64> {
        self.number().filter(|(_, digits)| *digits <= 2).map(|(value, _)| value)
    }

    /// As in POSIX, 69 is 1969 and 68 is 2068.
    fn year(&mut self, may_be_short: bool) -> Option<i64> {
        match self.number()? {
            (year, 4) => Some(year),
            (year, 2) if may_be_short => Some(year + if year < 69 { 2000 } else { 1900 }),
            _ => None,
        }
    }

    fn month_name(&mut self) -> Option<i64> {
        let word = self.run(u8::is_ascii_alphabetic);
        let is_it =
            |month: &&str| [month.len(), 3].iter().any(|&end| month.as_bytes()[..end].eq_ignore_ascii_case(word));
        MONTHS.iter().position(is_it).map(|month| month as i64 + 1)
    }

    fn date(&mut self, order: Order) -> Option<i64> {
        if self.0.first()?.is_ascii_alphabetic() {
            let (month, _, day) = (self.month_name()?, self.eat(b" ")?, self.short_number()?);
            self.eat(b",");
            self.eat(b" ")?;
            return days(self.year(false)?, month, day);
        }
        let ((first, digits), separator) = (self.number()?, self.eat(b"-/. ")?);
        if digits <= 2 && self.0.first()?.is_ascii_alphabetic() {
            let (month, _) = (self.month_name()?, self.eat(&[separator])?);
            return days(self.year(separator == b'-')?, month, first);
        }
        let (second, _) = (self.short_number()?, self.eat(&[separator])?);
        match (digits, separator, order) {
            (_, b' ', _) | (3, ..) => None,
            (4, ..) => days(first, second, self.short_number()?),
            // No country writes the month first with points.
            (_, b'.', _) | (_, _, Order::DayFirst) => days(self.year(separator == b'/')?, second, first),
            (_, _, Order::MonthFirst) => days(self.year(separator == b'/')?, first, second),
        }
    }

    /// Also says whether it has seconds.
    fn time(&mut self) -> Option<(i64, bool)> {
        let two_digits = |rest: &mut Rest| rest.number().filter(|&(value, digits)| digits == 2 && value < 60);
        let (mut hour, _, (minute, _)) = (self.short_number()?, self.eat(b":")?, two_digits(self)?);
        let second = if self.eat(b":").is_some() { Some(two_digits(self)?.0) } else { None };
        let mut micros = 0;
        if second.is_some() && self.eat(b".").is_some() {
            let digits = Some(self.run(u8::is_ascii_digit)).filter(|digits| !digits.is_empty())?;
            let tenths = (0..7).fold(0, |value, at| value * 10 + digits.get(at).map_or(0, |it| i64::from(it - b'0')));
            micros = (tenths + 5) / 10;
        }
        let half = self.0.strip_prefix(b" ").unwrap_or(self.0);
        if let [letter @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', rest @ ..] = half {
            hour =
                Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + if b"Pp".contains(letter) { 12 } else { 0 };
            self.0 = rest;
        }
        let seconds = (hour * 60 + minute) * 60 + second.unwrap_or(0);
        (hour < 24).then_some((seconds * MICROS_PER_SECOND + micros, second.is_some()))
    }

    fn offset(&mut self) -> Option<i64> {
        self.eat(b" ");
        if [&b"Z"[..], b"UTC", b"GMT"].contains(&self.0) {
            self.0 = &[];
            return Some(0);
        }
        let sign = if self.eat(b"+-")? == b'-' { -1 } else { 1 };
        let (hours, minutes) = match self.number()? {
            (both, 4) => (both / 100, both % 100),
            (hours, 2) if self.eat(b":").is_some() => (hours, self.short_number()?),
            (hours, 2) => (hours, 0),
            _ => return None,
        };
        (hours <= 15 && minutes < 60).then_some(sign * (hours * 60 + minutes) * 60)
    }
}

/// Whether [`moment`] may give another result in each order.
pub fn may_need_order(text: &[u8]) -> bool {
    text.iter().take(3).any(|byte| b"/-".contains(byte))
}

pub fn moment(text: &[u8], order: Order) -> Option<Moment> {
    let mut rest = Rest(text);
    let mut moment = Moment { days: rest.date(order)?, micros: None, offset: None };
    if !rest.0.is_empty() {
        rest.eat(b",");
        rest.eat(b"T ")?;
        moment.micros = Some(rest.time()?.0);
    }
    if !rest.0.is_empty() {
        moment.offset = Some(rest.offset()?);
    }
    rest.0.is_empty().then_some(moment)
}

/// Without seconds, it may as well be a score or a duration.
pub fn time_of_day(text: &[u8]) -> Option<i64> {
    let mut rest = Rest(text);
    rest.time().filter(|&(_, has_seconds)| has_seconds && rest.0.is_empty()).map(|(micros, _)| micros)
}

/// From the form that Python and DuckDB take.
pub fn translated_format(format: &str) -> String {
    format.replace(".%f", "%.f").replace(".%g", "%.f")
}

/// By the first of `formats` that fits. A format for dates also serves for those that a time follows.
pub fn formatted(text: &[u8], formats: &[String]) -> Option<Moment> {
    formats.iter().find_map(|format| {
        let (parts, length) = strtime::BrokenDownTime::parse_prefix(format, text).ok()?;
        let date = parts.to_date().ok()?;
        let time = parts.hour().map(|_| parts.to_time()).transpose().ok()?;
        let mut moment = Moment {
            days: days(date.year().into(), date.month().into(), date.day().into())?,
            micros: time.map(|time| time.duration_since(Time::midnight()).as_micros() as i64),
            offset: parts.offset().map(|offset| offset.seconds().into()),
        };
        let mut rest = Rest(&text[length..]);
        if time.is_none() && rest.eat(b"T ").is_some() {
            moment.micros = Some(rest.time()?.0);
        }
        rest.0.is_empty().then_some(moment)
    })
}
