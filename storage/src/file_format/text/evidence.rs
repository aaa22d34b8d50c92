//! What all the values of a column have in common, and so which type it has.
//!
//! Each value rules out the *forms* that it doesn't fit. `13/04/2024` leaves only dates with the day first, and `03/04/2024`
//! leaves both orders. A column with no form left is text. One with two that differ is settled by the file's other columns,
//! and is else an error, never a guess.

use veer_expr::{Error, SqlType, error};

use super::moments::{self, Moment, Order};
use super::numbers::{self, Number, Style};
use super::options::TextOptions;
use super::reading::Reading;

const BOOLEAN: u8 = 1;
const WITH_POINT: u8 = 1 << 1;
const WITH_COMMA: u8 = 1 << 2;
const DAY_FIRST: u8 = 1 << 3;
const MONTH_FIRST: u8 = 1 << 4;
const TIME: u8 = 1 << 5;
const NUMBER: u8 = WITH_POINT | WITH_COMMA;
const MOMENT: u8 = DAY_FIRST | MONTH_FIRST;

/// What some value has shown. The first two have the bits of their forms.
const FRACTION_AFTER_POINT: u16 = WITH_POINT as u16;
const FRACTION_AFTER_COMMA: u16 = WITH_COMMA as u16;
/// Neither a plain integer nor a plain date, so that the range doesn't hold it.
const UNUSUAL: u16 = 1 << 3;
const NOT_WHOLE: u16 = 1 << 4;
const BEYOND_DOUBLE: u16 = 1 << 5;
const BEYOND_BIGINT: u16 = 1 << 6;
const CLOCK: u16 = 1 << 7;
const ZONED: u16 = 1 << 8;
const UNZONED: u16 = 1 << 9;
const NULL_WORD: u16 = 1 << 10;
const NOT_ISO: u16 = 1 << 11;

const NULL_WORDS: [&str; 6] = ["null", "na", "n/a", "#n/a", r"\n", "none"];
/// A double keeps any number of so many digits. It prints with up to two more.
const DOUBLE_DIGITS: usize = 15;

#[derive(Clone)]
pub struct Evidence {
    forms: u8,
    shown: u16,
    /// Those that are not NULL. It stops counting once the column is text.
    pub values: u64,
    /// Of the plain integers or dates.
    range: (i64, i64),
    /// A value that means something else in each of two forms.
    ambiguous: Option<Box<str>>,
}

/// These are NULL beside values that are not text.
pub fn is_null_word(text: &[u8]) -> bool {
    NULL_WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text))
}

pub fn boolean(text: &[u8]) -> Option<bool> {
    [(&b"true"[..], true), (b"false", false)].iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|it| it.1)
}

impl Evidence {
    fn of(forms: u8) -> Evidence {
        Evidence { forms, shown: 0, values: 0, range: (i64::MAX, i64::MIN), ambiguous: None }
    }

    pub fn for_any_cells() -> Evidence {
        Evidence::of(u8::MAX)
    }

    pub fn for_cells(options: &TextOptions) -> Evidence {
        Evidence::of(match options.number_style {
            _ if options.all_text => 0,
            Some(Style::Point) => !WITH_COMMA,
            Some(Style::Comma) => !WITH_POINT,
            None => u8::MAX,
        })
    }

    pub fn for_json_numbers() -> Evidence {
        Evidence::of(WITH_POINT)
    }

    pub fn for_json_strings() -> Evidence {
        Evidence::of(MOMENT | TIME)
    }

    pub fn is_text(&self) -> bool {
        self.forms == 0
    }

    /// Whether it has a value, and all are of some other type than text.
    pub fn is_typed(&self) -> bool {
        self.values > 0 && !self.is_text()
    }

    /// Whether SQL reads each value as this does.
    pub fn is_iso(&self) -> bool {
        self.shown & NOT_ISO == 0
    }

    /// Of an integer or a date.
    pub fn range(&self) -> Option<(i64, i64)> {
        (self.shown & UNUSUAL == 0 && self.is_typed()).then_some(self.range)
    }

    #[inline]
    fn add_plain(&mut self, forms: u8, value: i64) {
        self.forms &= forms;
        self.values += 1;
        self.range = (self.range.0.min(value), self.range.1.max(value));
    }

    /// `text` is not empty.
    #[inline]
    pub fn add(&mut self, text: &[u8], options: &TextOptions) {
        if self.forms & NUMBER != 0 {
            if let Some(value) = numbers::plain_integer(text) {
                return self.add_plain(NUMBER, value);
            }
            // With three digits after its point, it may as well have thousands.
            if numbers::plain_decimal(text).is_some_and(|(_, scale)| scale != 3 || self.forms & WITH_COMMA == 0) {
                self.shown |= UNUSUAL | NOT_WHOLE | FRACTION_AFTER_POINT;
                return self.add_plain(WITH_POINT, 0);
            }
        }
        if self.forms & MOMENT != 0
            && options.moment_formats.is_empty()
            && let Some(days) = moments::plain_date(text)
        {
            self.shown |= UNZONED;
            return self.add_plain(MOMENT, days);
        }
        self.add_other(text, options);
    }

    /// In JSON, no string is NULL.
    pub fn add_json_string(&mut self, text: &str, options: &TextOptions) {
        if is_null_word(text.trim_ascii().as_bytes()) || text.trim_ascii().is_empty() {
            self.forms = 0;
        } else if !self.is_text() {
            self.add(text.as_bytes(), options);
        }
    }

    fn add_other(&mut self, written: &[u8], options: &TextOptions) {
        let text = written.trim_ascii();
        if self.is_text() {
            return;
        } else if text.is_empty() || is_null_word(text) {
            self.shown |= NULL_WORD | NOT_ISO;
            return;
        }
        let mut forms = if boolean(text).is_some() { BOOLEAN } else { 0 };
        if self.forms & MOMENT != 0 {
            forms |= self.fitting_orders(text, options);
        }
        if self.forms & NUMBER != 0 && forms == 0 {
            forms |= self.fitting_styles(std::str::from_utf8(text).unwrap_or_default());
        }
        if forms == 0 && moments::time_of_day(text).is_some() {
            forms = TIME;
        }
        self.forms &= forms;
        self.shown |= UNUSUAL;
        self.values += 1;
    }

    fn fitting_styles(&mut self, text: &str) -> u8 {
        if numbers::special_float(text).is_some() {
            self.shown |= NOT_WHOLE;
            return NUMBER;
        }
        let styles = [(WITH_POINT, Style::Point), (WITH_COMMA, Style::Comma)];
        let read = styles.map(|(form, style)| (self.forms & form != 0).then(|| numbers::number(text, style))?);
        let mut forms = 0;
        for ((form, _), number) in styles.into_iter().zip(&read) {
            let Some(Number { text, is_whole, whole_digits, digits, .. }) = number else { continue };
            forms |= form;
            // Such a number is rather an amount that must stay exact than a measurement.
            let is_long = *digits > DOUBLE_DIGITS + 2 || *digits > DOUBLE_DIGITS && *whole_digits > 12;
            let flags = [
                (text.contains('.'), form.into()),
                (!is_whole && !text.contains('.'), NOT_WHOLE),
                (is_long, BEYOND_DOUBLE),
                (*is_whole && text.parse::<i64>().is_err(), BEYOND_BIGINT),
            ];
            self.shown |= flags.iter().filter(|(holds, _)| *holds).fold(0, |all, (_, flag)| all | flag);
        }
        if let [Some(with_point), Some(with_comma)] = &read
            && with_point.has_thousands != with_comma.has_thousands
        {
            self.ambiguous.get_or_insert_with(|| text.into());
        }
        forms
    }

    fn fitting_orders(&mut self, text: &[u8], options: &TextOptions) -> u8 {
        let has_format = !options.moment_formats.is_empty();
        let read: [Option<Moment>; 2] = match moments::formatted(text, &options.moment_formats) {
            Some(given) => [Some(given); 2],
            None if !moments::may_need_order(text) => [moments::moment(text, Order::DayFirst); 2],
            None if has_format => [None; 2],
            None => [Order::DayFirst, Order::MonthFirst].map(|order| moments::moment(text, order)),
        };
        if let Some(moment) = read[0].or(read[1]) {
            self.shown |= if moment.micros.is_some() { CLOCK } else { 0 };
            self.shown |= if moment.offset.is_some() { ZONED } else { UNZONED };
            self.shown |= if text.get(..10).and_then(moments::plain_date).is_none() { NOT_ISO } else { 0 };
        }
        if read.iter().all(Option::is_some) && read[0] != read[1] {
            self.ambiguous.get_or_insert_with(|| String::from_utf8_lossy(text).into());
        }
        read[0].map_or(0, |_| DAY_FIRST) | read[1].map_or(0, |_| MONTH_FIRST)
    }

    pub fn merge(&mut self, other: &Evidence) {
        self.forms &= other.forms;
        self.shown |= other.shown;
        self.values += other.values;
        self.range = (self.range.0.min(other.range.0), self.range.1.max(other.range.1));
        if self.ambiguous.is_none() {
            self.ambiguous.clone_from(&other.ambiguous);
        }
    }

    /// The one form of a pair that this column shows its file to use.
    fn proof(&self) -> u8 {
        match self.forms {
            _ if self.values == 0 => 0,
            WITH_POINT | WITH_COMMA if self.shown & u16::from(self.forms) == 0 => 0,
            single if single.is_power_of_two() => single,
            _ => 0,
        }
    }

    /// With an error if its values are ambiguous.
    pub fn reading(&self, habits: &Habits) -> (Reading, Option<Error>) {
        let is_mixed = self.shown & (ZONED | UNZONED) == ZONED | UNZONED;
        match self.forms {
            0 => (Reading::Text, None),
            _ if self.values == 0 && self.shown & NULL_WORD != 0 => (Reading::Text, None),
            _ if self.values == 0 => (Reading::Null, None),
            BOOLEAN => (Reading::Bool, None),
            TIME => (Reading::Time, None),
            forms if forms & NUMBER != 0 => self.number_reading(habits),
            _ if is_mixed => (Reading::Text, None),
            _ => self.moment_reading(habits),
        }
    }

    fn number_reading(&self, habits: &Habits) -> (Reading, Option<Error>) {
        let shows_comma = self.shown & FRACTION_AFTER_COMMA != 0;
        let (style, is_sure) = match (self.forms, &self.ambiguous, habits.proven & NUMBER, habits.delimiter) {
            _ if habits.number_style.is_some() => (habits.number_style.unwrap_or(Style::Point), true),
            (WITH_POINT, ..) | (NUMBER, None, ..) | (NUMBER, _, WITH_POINT, _) => (Style::Point, true),
            // As in 192.168.100.200.
            (WITH_COMMA, ..) if !shows_comma && habits.proven & WITH_COMMA == 0 => return (Reading::Text, None),
            // Between commas, "1,2" may be a list.
            (WITH_COMMA, .., delimiter) => (Style::Comma, delimiter != b','),
            (.., b',') => (Style::Point, true),
            (_, _, WITH_COMMA, _) => (Style::Comma, true),
            (.., delimiter) => (Style::Point, delimiter != b';' && !shows_comma),
        };
        let fraction = if style == Style::Point { FRACTION_AFTER_POINT } else { FRACTION_AFTER_COMMA };
        let has_long_integer = self.range.0.unsigned_abs().max(self.range.1.unsigned_abs()) > 1 << f64::MANTISSA_DIGITS;
        let ty = match self.shown & (NOT_WHOLE | fraction) == 0 {
            true if self.shown & BEYOND_BIGINT == 0 => SqlType::Int8,
            false if self.shown & BEYOND_DOUBLE == 0 && (!has_long_integer || self.range.0 > self.range.1) => {
                SqlType::Float8
            }
            _ => SqlType::Numeric,
        };
        let fault = (!is_sure).then(|| {
            let error = match &self.ambiguous {
                Some(value) if self.forms == NUMBER => {
                    error!(
                        INVALID_TEXT_REPRESENTATION,
                        "\"{value}\" is ambiguous, since it may have a fraction or thousands"
                    )
                }
                _ => error!(
                    INVALID_TEXT_REPRESENTATION,
                    "its values are ambiguous, since they may have decimal commas or be lists"
                ),
            };
            error.with_hint("Give read_csv the option decimal_separator => ',' or '.'.")
        });
        (Reading::Number(ty, style), fault)
    }

    fn moment_reading(&self, habits: &Habits) -> (Reading, Option<Error>) {
        let ty = match self.shown {
            shown if shown & ZONED != 0 => SqlType::Timestamptz,
            shown if shown & CLOCK != 0 => SqlType::Timestamp,
            _ => SqlType::Date,
        };
        let forms = if self.forms == MOMENT { habits.proven & MOMENT } else { self.forms };
        let fault = self.ambiguous.as_ref().filter(|_| !forms.is_power_of_two()).map(|value| {
            let error = error!(
                INVALID_DATETIME_FORMAT,
                "\"{value}\" is ambiguous, since it may start with the day or the month"
            );
            error.with_hint("Give read_csv or read_json the option dateformat, such as '%d/%m/%Y' or '%m/%d/%Y'.")
        });
        (Reading::Moment(ty, if forms == MONTH_FIRST { Order::MonthFirst } else { Order::DayFirst }), fault)
    }
}

/// How a file writes numbers and dates, as far as any of its columns shows.
pub struct Habits {
    proven: u8,
    delimiter: u8,
    number_style: Option<Style>,
}

impl Habits {
    pub fn new<'a>(columns: impl Iterator<Item = &'a Evidence>, delimiter: u8, options: &TextOptions) -> Habits {
        Habits { proven: columns.fold(0, |all, it| all | it.proof()), delimiter, number_style: options.number_style }
    }
}
