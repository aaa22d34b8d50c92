//! The types that generated expressions have, and their values.

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Type {
    /// Any width, but small enough that a few additions cannot overflow.
    Int,
    /// Any `bigint`.
    Big,
    Num,
    Float,
    Text,
    Bool,
    Date,
    Time,
    Zoned,
    Ints,
    /// No file has the next five, so their columns are computed.
    Net,
    Bits,
    Range,
    Clock,
    /// Text under a collation of ICU.
    Collated,
    /// Equal values of these two may differ in use, so they are never keys or results.
    Span,
    Json,
}

/// Those that a query's columns may have.
pub const COLUMN_TYPES: [Type; 10] = [
    Type::Int,
    Type::Big,
    Type::Num,
    Type::Float,
    Type::Text,
    Type::Bool,
    Type::Date,
    Type::Time,
    Type::Zoned,
    Type::Ints,
];

/// Those that only computed columns have.
pub const COMPUTED_TYPES: [Type; 5] = [Type::Net, Type::Bits, Type::Range, Type::Clock, Type::Collated];

const WORDS: [&str; 12] = [
    "a",
    "ab",
    "",
    "A",
    "a long prefix, then b",
    "a long prefix, then a",
    "a ",
    "12 bytes: ab",
    "éa",
    "50%_b",
    "日本語",
    "b,a,,c",
];
const SPANS: [&str; 6] = ["1 day", "90 minutes", "-3 days", "1 month", "1 year 2 days 00:00:00.5", "0"];
const DOCUMENTS: [&str; 5] = [r#"{"a": 1, "b": [1, 2]}"#, "[1, null, [2]]", r#"{"a": {"b": "x"}}"#, "null", "3"];

impl Type {
    pub fn named(name: &str) -> Option<Type> {
        let mut all = COLUMN_TYPES.into_iter().chain(COMPUTED_TYPES).chain([Type::Span, Type::Json]);
        all.find(|ty| format!("{ty:?}").eq_ignore_ascii_case(name))
    }

    pub fn sql(self) -> &'static str {
        match self {
            Type::Int => "int",
            Type::Big => "bigint",
            Type::Num => "numeric",
            Type::Float => "float8",
            Type::Text | Type::Collated => "text",
            Type::Bool => "boolean",
            Type::Date => "date",
            Type::Time => "timestamp",
            Type::Zoned => "timestamptz",
            Type::Ints => "int[]",
            Type::Net => "inet",
            Type::Bits => "varbit",
            Type::Range => "int4range",
            Type::Clock => "timetz",
            Type::Span => "interval",
            Type::Json => "jsonb",
        }
    }

    /// The text of an ordinary value. Tables and constants both favour the low numbers, so that they meet.
    pub fn value(self, number: usize) -> String {
        // The days start just before a leap day, and the hours just before the clocks change in New York.
        let day = |number: usize| {
            let (year, month, day) = (2024 + number / 348, number / 29 % 12 + 1, number % 29 + 1);
            format!("{year}-{month:02}-{:02}", if month == 2 && year % 4 != 0 { day.min(28) } else { day })
        };
        let minutes = number * 97;
        let clock = format!("{:02}:{:02}:{:02}", minutes / 60 % 24, minutes % 60, number % 3 * 7);
        match self {
            Type::Big if number > 4 => (number * 1_000_000_007).to_string(),
            Type::Int | Type::Big => (number as i64 - 1).to_string(),
            Type::Num | Type::Float => ((number as f64 - 2.0) / 4.0).to_string(),
            Type::Text if number < WORDS.len() => WORDS[number].to_owned(),
            Type::Text => format!("{}{}", WORDS[number % WORDS.len()], number / WORDS.len()),
            Type::Bool => (number % 2 == 1).to_string(),
            Type::Date => day(55 + number),
            Type::Time => format!("{} {clock}", day(67 + minutes / 1440)),
            Type::Zoned => format!("{} {clock}+00:00", day(67 + minutes / 1440)),
            Type::Ints => {
                format!("{{{}}}", Vec::from_iter((0..number % 4).map(|i| (number / 4 + i).to_string())).join(","))
            }
            Type::Net => format!("10.0.0.{}/{}", number % 256, 32 - number % 3),
            Type::Bits => format!("{:03b}", number % 8),
            Type::Range => format!("[{},{})", number as i64 - 1, number + number % 3),
            Type::Clock => format!("{clock}+{:02}", number % 2),
            Type::Collated => Type::Text.value(number),
            Type::Span => SPANS[number % SPANS.len()].to_owned(),
            Type::Json => DOCUMENTS[number % DOCUMENTS.len()].to_owned(),
        }
    }

    pub fn extremes(self) -> &'static [&'static str] {
        match self {
            Type::Big => &["9223372036854775807", "-9223372036854775808", "2147483648", "9007199254740993"],
            Type::Num => &["9999999.99", "-9999999.99", "0.01"],
            Type::Float => &["NaN", "Infinity", "-Infinity", "-0", "16777216"],
            Type::Date => &["1969-12-31", "1900-03-01", "0100-01-01", "2262-04-12", "2020-12-31"],
            Type::Time => &["1969-12-31 23:59:59.999999", "1900-03-01 00:00:00", "2024-11-03 01:30:00"],
            Type::Zoned => &["1969-12-31 23:59:59.5+00:00", "2024-11-03 05:30:00+00:00", "2024-11-03 06:30:00+00:00"],
            Type::Net => &["0.0.0.0/0", "10.0.0.0/8", "::ffff:10.0.0.1", "2001:db8::/32", "255.255.255.255"],
            Type::Bits => &["", "0", "0100", "010000000"],
            Type::Range => &["empty", "(,)", "[2,)", "(,2)"],
            Type::Clock => &["24:00:00+00", "00:00:00+14", "00:00:00-12", "02:37:07+02"],
            Type::Collated => &["Évry", "B", "ä", "Z"],
            _ => &[],
        }
    }

    pub fn literal(self, value: Option<&str>) -> String {
        match (self, value) {
            (Type::Collated, _) => format!("({} COLLATE \"de-x-icu\")", Type::Text.literal(value)),
            (_, None) => format!("NULL::{}", self.sql()),
            (Type::Int, Some(value)) if !value.starts_with('-') => value.to_owned(),
            (Type::Num, Some(value)) if value.contains('.') => format!("({value})"),
            (_, Some(value)) => format!("'{value}'::{}", self.sql()),
        }
    }
}
