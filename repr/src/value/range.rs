//! A range of values.
//!
//! A bound is a cut between values: `[1,5)` reaches from just before 1 to just before 5, and `(1,5]` from just after 1 to just after 5.
//! So lower and upper bounds compare alike, and two ranges are adjacent if one ends at the cut where the other starts.

use super::Value;
use crate::temporal::Date;
use crate::{Error, Result, Subtype, bail};

/// The variants and fields here and below are in the order in which PostgreSQL compares ranges.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Range {
    Empty,
    /// `lower` is less than `upper`.
    Between {
        lower: Bound,
        upper: Bound,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bound {
    BeforeAll,
    At(Value, Side),
    AfterAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Before,
    After,
}

impl Bound {
    /// NULL means that there is none.
    pub fn lower(value: Value, is_inclusive: bool) -> Bound {
        let side = if is_inclusive { Side::Before } else { Side::After };
        if value.is_null() { Bound::BeforeAll } else { Bound::At(value, side) }
    }

    pub fn upper(value: Value, is_inclusive: bool) -> Bound {
        let side = if is_inclusive { Side::After } else { Side::Before };
        if value.is_null() { Bound::AfterAll } else { Bound::At(value, side) }
    }

    pub fn value(&self) -> Option<&Value> {
        if let Bound::At(value, _) = self { Some(value) } else { None }
    }

    /// In a discrete type, the cut after a value is written as the one before the next.
    fn canonical(self, subtype: Subtype) -> Result<Bound> {
        let Bound::At(Value::Int(value), Side::After) = self else { return Ok(self) };
        let next = match (subtype, subtype.ty().integer_range()) {
            (_, Some(all)) if value == *all.end() => return Err(Error::out_of_range(subtype.ty())),
            (_, Some(_)) => Value::Int(value + 1),
            (Subtype::Date, _) if Date(value as i32).is_finite() => Value::int(Date(value as i32).plus_days(1)?.0),
            _ => return Ok(self),
        };
        Ok(Bound::At(next, Side::Before))
    }
}

impl Range {
    /// From bounds as a user gives them.
    pub fn new(lower: Bound, upper: Bound, subtype: Subtype) -> Result<Range> {
        if lower.value().zip(upper.value()).is_some_and(|(lower, upper)| lower > upper) {
            bail!(DATA_EXCEPTION, "range lower bound must be less than or equal to range upper bound");
        }
        if lower >= upper {
            return Ok(Range::Empty);
        }
        Ok(Range::between(&lower.canonical(subtype)?, &upper.canonical(subtype)?))
    }

    fn between(lower: &Bound, upper: &Bound) -> Range {
        if lower < upper { Range::Between { lower: lower.clone(), upper: upper.clone() } } else { Range::Empty }
    }

    pub fn lower(&self) -> Option<&Bound> {
        if let Range::Between { lower, .. } = self { Some(lower) } else { None }
    }

    pub fn upper(&self) -> Option<&Bound> {
        if let Range::Between { upper, .. } = self { Some(upper) } else { None }
    }

    fn bounds(&self) -> Option<(&Bound, &Bound)> {
        self.lower().zip(self.upper())
    }

    pub fn includes_lower(&self) -> bool {
        matches!(self.lower(), Some(Bound::At(_, Side::Before)))
    }

    pub fn includes_upper(&self) -> bool {
        matches!(self.upper(), Some(Bound::At(_, Side::After)))
    }

    pub fn contains_value(&self, value: Value) -> bool {
        let cut = Bound::At(value, Side::Before);
        self.bounds().is_some_and(|(lower, upper)| *lower <= cut && cut < *upper)
    }

    pub fn contains(&self, other: &Range) -> bool {
        *other == Range::Empty || self.starts_no_later(other) && other.ends_no_later(self)
    }

    pub fn overlaps(&self, other: &Range) -> bool {
        let starts_before_end = |a: &Range, b: &Range| a.lower().zip(b.upper()).is_some_and(|(start, end)| start < end);
        starts_before_end(self, other) && starts_before_end(other, self)
    }

    pub fn is_before(&self, other: &Range) -> bool {
        self.upper().zip(other.lower()).is_some_and(|(end, start)| end <= start)
    }

    pub fn starts_no_later(&self, other: &Range) -> bool {
        self.lower().zip(other.lower()).is_some_and(|(own, other)| own <= other)
    }

    pub fn ends_no_later(&self, other: &Range) -> bool {
        self.upper().zip(other.upper()).is_some_and(|(own, other)| own <= other)
    }

    pub fn is_adjacent(&self, other: &Range) -> bool {
        let meets = |a: &Range, b: &Range| a.upper().is_some_and(|end| Some(end) == b.lower());
        meets(self, other) || meets(other, self)
    }

    /// Of equal bounds, such as `1.0` and `1.00`, it keeps its own.
    pub fn intersection(&self, other: &Range) -> Range {
        match self.bounds().zip(other.bounds()) {
            Some((own, other)) => Range::between(other.0.max(own.0), own.1.min(other.1)),
            None => Range::Empty,
        }
    }

    /// The least range that contains both. Of equal bounds, it keeps those of `other`.
    pub fn hull(&self, other: &Range) -> Range {
        match (self.bounds(), other.bounds()) {
            (Some(own), Some(other)) => Range::between(other.0.min(own.0), own.1.max(other.1)),
            (Some(_), None) => self.clone(),
            (None, _) => other.clone(),
        }
    }

    pub fn union(&self, other: &Range) -> Result<Range> {
        if (self.is_before(other) || other.is_before(self)) && !self.is_adjacent(other) {
            bail!(DATA_EXCEPTION, "result of range union would not be contiguous");
        }
        Ok(self.hull(other))
    }

    pub fn difference(&self, other: &Range) -> Result<Range> {
        let Some((own, removed)) = self.bounds().zip(other.bounds()).filter(|_| self.overlaps(other)) else {
            return Ok(self.clone());
        };
        match (Range::between(own.0, removed.0), Range::between(removed.1, own.1)) {
            (Range::Empty, rest) | (rest, Range::Empty) => Ok(rest),
            _ => bail!(DATA_EXCEPTION, "result of range difference would not be contiguous"),
        }
    }
}

impl From<Range> for Value {
    fn from(range: Range) -> Value {
        Value::Range(range.into())
    }
}
