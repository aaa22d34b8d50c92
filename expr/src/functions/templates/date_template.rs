//! The templates of dates and times.

use super::{eat_keyword, literal};
use crate::Result;
use crate::functions::adapter::Prepare;

#[derive(Clone)]
pub struct DateTemplate(pub Vec<Item>);

#[derive(Clone)]
pub enum Item {
    /// A space or an ASCII mark outside quotes.
    Separator(char),
    Text(char),
    Field(Field),
}

#[derive(Clone, Copy)]
pub struct Field {
    pub part: Part,
    pub keyword: &'static str,
    /// The digits of a number, or the letters that a name is cut or padded to.
    pub width: usize,
    pub case: Case,
    /// `FM` or `TM`: without padding.
    pub tight: bool,
    /// `TH`, and whether it is in lower case.
    pub ordinal: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Upper,
    Capitalized,
    Lower,
}

/// Those before `Meridiem` are numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Hour12,
    Hour24,
    Minute,
    Second,
    Fraction,
    SecondOfDay,
    Year,
    YearWithComma,
    IsoYear,
    Century,
    Quarter,
    Month,
    Day,
    DayOfYear,
    IsoDayOfYear,
    DayOfWeek,
    IsoDayOfWeek,
    WeekOfMonth,
    Week,
    IsoWeek,
    Julian,
    ZoneMinutes,
    Meridiem,
    Era,
    MonthName,
    DayName,
    RomanMonth,
    ZoneName,
    ZoneHours,
    Offset,
    /// `FX`: input must match the template character by character.
    Exact,
}

/// A keyword comes before those that it starts with.
#[rustfmt::skip]
const KEYWORDS: &[(&str, Part, usize)] = {
    use Part::*;
    &[
        ("A.D.", Era, 4), ("B.C.", Era, 4), ("AD", Era, 2), ("BC", Era, 2),
        ("A.M.", Meridiem, 4), ("P.M.", Meridiem, 4), ("AM", Meridiem, 2), ("PM", Meridiem, 2),
        ("DAY", DayName, 9), ("DY", DayName, 3), ("DDD", DayOfYear, 3), ("DD", Day, 2), ("D", DayOfWeek, 1),
        ("FF1", Fraction, 1), ("FF2", Fraction, 2), ("FF3", Fraction, 3), ("FF4", Fraction, 4), ("FF5", Fraction, 5),
        ("FF6", Fraction, 6), ("MS", Fraction, 3), ("US", Fraction, 6),
        ("HH24", Hour24, 2), ("HH12", Hour12, 2), ("HH", Hour12, 2), ("MI", Minute, 2),
        ("SSSSS", SecondOfDay, 5), ("SSSS", SecondOfDay, 4), ("SS", Second, 2),
        ("IDDD", IsoDayOfYear, 3), ("ID", IsoDayOfWeek, 1), ("IW", IsoWeek, 2),
        ("IYYY", IsoYear, 4), ("IYY", IsoYear, 3), ("IY", IsoYear, 2), ("I", IsoYear, 1),
        ("MONTH", MonthName, 9), ("MON", MonthName, 3), ("MM", Month, 2), ("RM", RomanMonth, 4),
        ("TZH", ZoneHours, 2), ("TZM", ZoneMinutes, 2), ("TZ", ZoneName, 0), ("OF", Offset, 2),
        ("Y,YYY", YearWithComma, 5), ("YYYY", Year, 4), ("YYY", Year, 3), ("YY", Year, 2), ("Y", Year, 1),
        ("WW", Week, 2), ("W", WeekOfMonth, 1), ("CC", Century, 2), ("J", Julian, 1), ("Q", Quarter, 1), ("FX", Exact, 0),
    ]
};

impl Prepare for DateTemplate {
    fn prepare(mut rest: &str) -> Result<DateTemplate> {
        let mut items = Vec::new();
        loop {
            let tight = eat_keyword(&mut rest, "FM").or_else(|| eat_keyword(&mut rest, "TM")).is_some();
            let Some(first) = rest.chars().next() else { return Ok(DateTemplate(items)) };
            let found = KEYWORDS.iter().find_map(|entry| Some((*entry, eat_field(&mut rest, entry.0, entry.1)?)));
            if let Some(((keyword, part, width), case)) = found {
                items.push(Item::Field(Field {
                    part,
                    keyword,
                    width,
                    case,
                    tight,
                    ordinal: eat_keyword(&mut rest, "TH"),
                }));
                rest = rest.strip_prefix("SP").unwrap_or(rest);
            } else {
                let text;
                (text, rest) = literal(rest);
                let separates = first != '"' && (first.is_ascii_punctuation() || first.is_ascii_whitespace());
                items.extend(text.chars().map(if separates { Item::Separator } else { Item::Text }));
            }
        }
    }
}

fn eat_field(rest: &mut &str, keyword: &str, part: Part) -> Option<Case> {
    if let Some(lower) = eat_keyword(rest, keyword) {
        return Some(if lower { Case::Lower } else { Case::Upper });
    }
    let tail = rest.strip_prefix(&keyword[..1]).filter(|_| matches!(part, Part::MonthName | Part::DayName))?;
    *rest = tail.strip_prefix(&keyword[1..].to_ascii_lowercase())?;
    Some(Case::Capitalized)
}
