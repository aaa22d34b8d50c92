//! Window functions in a plan.

use veer_expr::aggregate::AggregateFunction;
use veer_expr::{Attribute, Comparison, Expr};

use super::{Plan, SortKey};

/// Gives the input's columns and then the calls'.
#[derive(Clone)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub calls: Vec<(Attribute, WindowCall)>,
    pub input: Plan,
}

impl Window {
    /// The greatest `row_number()` or `rank()` that passes `condition`, if no call depends on the rows after it.
    pub fn last_rank(&self, condition: &Expr) -> Option<u64> {
        use WindowFunction::{DenseRank, Rank, RowNumber};
        let bound = |term: &Expr| {
            let (rank, Comparison::Lt | Comparison::Le | Comparison::Eq, bound) = term.as_comparison()? else {
                return None;
            };
            let (_, call) = self.calls.iter().find(|(column, _)| rank.as_attribute() == Some(column))?;
            u64::try_from(bound.as_literal()?.as_int()?).ok().filter(|_| call.function != DenseRank)
        };
        let only_ranks = self.calls.iter().all(|(_, call)| matches!(call.function, RowNumber | Rank | DenseRank));
        condition.conjuncts().iter().filter_map(bound).min().filter(|_| only_ranks && !self.partition.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub args: Vec<Expr>,
    /// `true` where the call has no FILTER.
    pub filter: Expr,
    pub frame: Frame,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    /// Takes an `int4`.
    Ntile,
    /// Takes all three arguments: the value, an `int4` offset, and a default of the value's type.
    Lag,
    Lead,
    FirstValue,
    LastValue,
    /// Takes the value and an `int4`.
    NthValue,
    Aggregate(AggregateFunction),
}

impl WindowFunction {
    /// Whether some arguments raise an error.
    pub fn can_fail(&self) -> bool {
        match self {
            WindowFunction::Ntile | WindowFunction::NthValue => true,
            WindowFunction::Aggregate(function) => !function.properties.never_fails,
            _ => false,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            WindowFunction::RowNumber => "row_number",
            WindowFunction::Rank => "rank",
            WindowFunction::DenseRank => "dense_rank",
            WindowFunction::PercentRank => "percent_rank",
            WindowFunction::CumeDist => "cume_dist",
            WindowFunction::Ntile => "ntile",
            WindowFunction::Lag => "lag",
            WindowFunction::Lead => "lead",
            WindowFunction::FirstValue => "first_value",
            WindowFunction::LastValue => "last_value",
            WindowFunction::NthValue => "nth_value",
            WindowFunction::Aggregate(function) => &function.name,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclusion: FrameExclusion,
}

impl Default for Frame {
    fn default() -> Frame {
        Frame {
            units: FrameUnits::Range,
            start: FrameBound::Unbounded,
            end: FrameBound::CurrentRow,
            exclusion: FrameExclusion::NoOthers,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FrameBound {
    /// Preceding at the start of a frame, following at its end.
    Unbounded,
    CurrentRow,
    /// An `int8` number of rows or groups. The executor raises if it is NULL or negative.
    Preceding(Expr),
    Following(Expr),
    /// A RANGE offset: the frame reaches to the rows whose `key` is the current row's `limit`. The key is the one
    /// ORDER BY expression, cast to the type of the limit, which is that expression plus or minus the offset.
    Value {
        key: Expr,
        limit: Expr,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameExclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}

impl WindowCall {
    pub fn new(function: WindowFunction, args: Vec<Expr>) -> WindowCall {
        WindowCall { function, args, filter: Expr::boolean(true), frame: Frame::default() }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let bounds = [&self.frame.start, &self.frame.end].into_iter().flat_map(|bound| match bound {
            FrameBound::Unbounded | FrameBound::CurrentRow => vec![],
            FrameBound::Preceding(offset) | FrameBound::Following(offset) => vec![offset],
            FrameBound::Value { key, limit } => vec![key, limit],
        });
        self.args.iter().chain([&self.filter]).chain(bounds)
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let bounds = [&mut self.frame.start, &mut self.frame.end].into_iter().flat_map(|bound| match bound {
            FrameBound::Unbounded | FrameBound::CurrentRow => vec![],
            FrameBound::Preceding(offset) | FrameBound::Following(offset) => vec![offset],
            FrameBound::Value { key, limit } => vec![key, limit],
        });
        self.args.iter_mut().chain([&mut self.filter]).chain(bounds)
    }
}
