//! The terms in which a function declares what it takes and gives.

use std::fmt;

use crate::SqlType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    /// A scalar function that the planner calls, and SQL cannot.
    Internal,
    Aggregate,
    /// An aggregate that is written with WITHIN GROUP.
    OrderedSet,
    SetReturning,
}

/// How the scales of a function's `numeric` arguments show in its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ScaleRule {
    #[default]
    Unknown,
    /// It gives the same for `1.50` as for `1.5`.
    Ignored,
    /// The result has the widest of them.
    Widest,
    /// The result has their sum.
    Added,
    /// The result is one of the arguments.
    OfChosen,
    /// The result's digits depend on them, as a quotient's do.
    Significant,
    /// An aggregate that is a sum divided by a count.
    OfMean,
}

/// The arguments that a function puts in order, and so those whose collation counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Orders {
    #[default]
    Nothing,
    /// With these three, the result is made of the values that are ordered.
    First,
    Last,
    All,
    /// With these two, it is something else.
    BySecond,
    ByBothOfTwo,
}

impl Orders {
    /// Among `count` arguments.
    pub fn positions(self, count: usize) -> std::ops::Range<usize> {
        match self {
            Orders::First => 0..1,
            Orders::Last => count.saturating_sub(1)..count,
            Orders::All => 0..count,
            Orders::BySecond => 1..2,
            Orders::ByBothOfTwo if count == 2 => 0..2,
            Orders::ByBothOfTwo | Orders::Nothing => 0..0,
        }
    }

    pub fn gives_ordered_values(self) -> bool {
        matches!(self, Orders::First | Orders::Last | Orders::All)
    }
}

/// The type of a parameter or a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Param {
    /// With any modifiers: `numeric` takes decimals as they are.
    Exact(SqlType),
    /// Any type, whatever the other arguments are.
    Any,
    /// Like `Any`, but a quoted literal or NULL is not made text: for a rewrite that types it itself.
    Uncast,
    /// Any type but an array, whatever the other arguments are.
    NonArray,
    /// One type in all of a call's `Element`s and `Array`s, to which each is cast.
    Element,
    Array,
    /// One range type in all of a call's `Range`s. Its `Element`s must then have just the type of the bounds.
    Range,
}

impl From<SqlType> for Param {
    fn from(ty: SqlType) -> Param {
        Param::Exact(ty)
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Param::Exact(ty) => return ty.fmt(f),
            Param::Any | Param::Uncast => "any",
            Param::NonArray => "anynonarray",
            Param::Element => "anyelement",
            Param::Array => "anyarray",
            Param::Range => "anyrange",
        })
    }
}
