//! IGNORE NULLS. Each such window function is an aggregate over a frame, so it needs nothing new of the executor.

use veer_expr::{Error, Evaluator, Expr, Result, bail, error, functions};

use super::Analyzer;
use super::deferred::Deferred;
use crate::plan::{Frame, FrameBound, FrameExclusion, FrameUnits, SortKey, WindowCall, WindowFunction};

/// So many values are kept for each frame.
const MAX_OFFSET: u128 = 1000;

fn misplaced(name: &str) -> Error {
    error!(WRONG_OBJECT_TYPE, "IGNORE NULLS is not allowed for {name}")
        .with_hint("It applies to lag, lead, first, last, first_value, last_value and nth_value.")
}

impl Analyzer<'_> {
    /// The FILTER for an aggregate with IGNORE NULLS.
    pub fn without_nulls(&self, name: &str, filter: Expr, args: &[Expr]) -> Result<Expr> {
        match (name, args) {
            ("first" | "last" | "any_value" | "array_agg", [value]) if value.is_volatile() => {
                Err(Error::unsupported("IGNORE NULLS of a volatile value"))
            }
            ("first" | "last" | "any_value" | "array_agg", [value]) => {
                let is_present = value.clone().null_test().negated();
                // The value may fail on the rows that the filter drops.
                Ok(if filter.conjuncts().is_empty() {
                    is_present
                } else {
                    Expr::case([(filter, is_present)], Expr::boolean(false))
                })
            }
            _ => Err(misplaced(name)),
        }
    }

    pub fn ignoring_nulls(
        &mut self,
        name: &str,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        mut call: WindowCall,
    ) -> Result<Expr> {
        use WindowFunction::*;
        let args = std::mem::take(&mut call.args);
        let count = match (&call.function, args.get(1)) {
            (FirstValue | LastValue, _) => Some(1),
            (Aggregate(_), None) if matches!(name, "first" | "last") => Some(1),
            (Lag | Lead | NthValue, Some(count)) if count.is_constant() => Evaluator::constant(count)?.as_int(),
            // Its value comes with the next analysis.
            (Lag | Lead | NthValue, Some(count)) if self.reads_unbound_parameter(count) => {
                call.args = args;
                return Ok(self.defer_one(name, call.args[0].ty().clone(), |_| Deferred::Window {
                    partition,
                    order,
                    call,
                }));
            }
            (Lag | Lead | NthValue, _) => {
                return Err(Error::unsupported("IGNORE NULLS with an offset that is not a constant"));
            }
            _ => return Err(misplaced(name)),
        };
        let (value, ty) = (args[0].clone(), args[0].ty().clone());
        let count = match (count, &call.function) {
            (None, _) => return Ok(Expr::null(ty)),
            (Some(..=0), NthValue) => {
                bail!(INVALID_ARGUMENT_FOR_NTH_VALUE, "argument of nth_value must be greater than zero")
            }
            (Some(0), _) => return Ok(value),
            (Some(count), _) if count.unsigned_abs() > MAX_OFFSET => {
                bail!(PROGRAM_LIMIT_EXCEEDED, "an offset with IGNORE NULLS can be at most {MAX_OFFSET}")
            }
            (Some(count), _) => count as i64,
        };
        let mut is_from_end = name.starts_with("last");
        if matches!(call.function, Lag | Lead) {
            is_from_end = (call.function == Lag) == (count > 0);
            let (start, end) = match is_from_end {
                true => (FrameBound::Unbounded, FrameBound::Preceding(Expr::int8(1))),
                false => (FrameBound::Following(Expr::int8(1)), FrameBound::Unbounded),
            };
            call.frame = Frame { units: FrameUnits::Rows, start, end, exclusion: FrameExclusion::NoOthers };
        }
        let aggregate = if is_from_end { "nth_from_end" } else { "nth_from_start" };
        let (function, own_args) = functions::aggregate(aggregate, vec![value, Expr::int8(count.abs())], self.env)?;
        let call = WindowCall { function: Aggregate(function), args: own_args, ..call };
        let found = self.defer_one(name, ty, |_| Deferred::Window { partition, order, call });
        Ok(match args.get(2) {
            Some(default) => Expr::coalesce(vec![found, default.clone()]),
            None => found,
        })
    }
}
