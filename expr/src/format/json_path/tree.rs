//! The syntax tree of a path.

use std::sync::Arc;

use crate::regexp::{Flags, Pattern};
use crate::{Comparison, Json, Numeric};

#[derive(Clone)]
pub struct Path {
    pub strict: bool,
    /// Whether it has a part whose errors may be raised even in silent mode: a variable, or a method for dates.
    pub may_fail_silent_mode: bool,
    pub root: Arc<Term>,
}

pub enum Term {
    Root,
    Current,
    Last,
    Variable(String),
    Literal(Json),
    Access(Box<Term>, Step),
    /// Whether it negates.
    Sign(bool, Box<Term>),
    Arithmetic(&'static str, Box<[Term; 2]>),
    Test(Box<Test>),
}

/// `last` as a depth of `.**`.
pub const LAST_LEVEL: usize = usize::MAX;

pub enum Step {
    Member(String),
    Members,
    /// From one depth to another.
    Descendants(usize, usize),
    /// Each an index, or a range of them.
    Subscripts(Vec<(Term, Option<Term>)>),
    Items,
    Filter(Box<Test>),
    /// One that takes no arguments.
    Method(&'static str),
    /// With a precision and a scale, if they are given.
    Decimal(Vec<Numeric>),
    /// `.datetime()`, with its template.
    Datetime(Option<String>),
    /// `.date()`, `.time()` or one of their kin, with its precision.
    DatetimeAs(DatetimeType, Option<Numeric>),
}

pub enum Test {
    And(Box<[Test; 2]>),
    Or(Box<[Test; 2]>),
    Not(Box<Test>),
    IsUnknown(Box<Test>),
    Exists(Term),
    Compare(Term, Comparison, Term),
    StartsWith(Term, Term),
    Matches(Term, Regex),
}

/// The right side of `like_regex`, as written and compiled.
pub struct Regex {
    pub source: String,
    pub letters: String,
    pub pattern: Pattern,
    pub flags: Flags,
}

/// The first spelling of each is the one printed.
pub const COMPARISONS: [(&str, Comparison); 7] = {
    use Comparison::*;
    [("==", Eq), ("!=", Ne), ("<>", Ne), ("<=", Le), (">=", Ge), ("<", Lt), (">", Gt)]
};

#[derive(Clone, Copy, PartialEq)]
pub enum DatetimeType {
    Date,
    Time,
    Timetz,
    Timestamp,
    Timestamptz,
}

impl DatetimeType {
    pub fn of_method(name: &str) -> Option<DatetimeType> {
        use DatetimeType::*;
        [Date, Time, Timetz, Timestamp, Timestamptz].into_iter().find(|ty| ty.method() == name)
    }

    pub fn method(self) -> &'static str {
        match self {
            DatetimeType::Date => "date",
            DatetimeType::Time => "time",
            DatetimeType::Timetz => "time_tz",
            DatetimeType::Timestamp => "timestamp",
            DatetimeType::Timestamptz => "timestamp_tz",
        }
    }

    /// As `.type()` gives it.
    pub fn name(self) -> &'static str {
        match self {
            DatetimeType::Date => "date",
            DatetimeType::Time => "time without time zone",
            DatetimeType::Timetz => "time with time zone",
            DatetimeType::Timestamp => "timestamp without time zone",
            DatetimeType::Timestamptz => "timestamp with time zone",
        }
    }

    pub fn has_date(self) -> bool {
        !matches!(self, DatetimeType::Time | DatetimeType::Timetz)
    }

    pub fn has_zone(self) -> bool {
        matches!(self, DatetimeType::Timetz | DatetimeType::Timestamptz)
    }
}
