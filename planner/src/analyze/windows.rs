//! Window calls, their windows and their frames.

use veer_expr::cast::{CastContext, coerce, comparison_key, context_needed, unify};
use veer_expr::functions::Kind;
use veer_expr::{Category, Comparison, Error, Evaluator, Expr, Interval, Result, SqlType, Value, bail, error};

use super::calls::{Call, WINDOW_FUNCTIONS, kind_of, unknown_function};
use super::deferred::Deferred;
use super::scope::Clause;
use super::{Analyzer, At};
use crate::parse::ast::{self, NamedWindow, Over};
use crate::plan::{Frame, FrameBound, FrameExclusion, FrameUnits, SortKey, WindowCall, WindowFunction};

/// A window as written, with what it takes from a named one.
#[derive(Clone, Copy)]
struct Definition<'a> {
    partition: &'a [ast::Expr],
    order: &'a [ast::OrderKey],
    frame: Option<&'a ast::Frame>,
}

/// A window of the WINDOW clause may build only on an earlier one.
fn named<'a>(name: &str, windows: &'a [NamedWindow]) -> Result<Definition<'a>> {
    let index = windows.iter().position(|window| window.name.value == name);
    let index = index.ok_or_else(|| error!(UNDEFINED_OBJECT, "window \"{name}\" does not exist"))?;
    veer_expr::with_stack(|| definition(&windows[index].window, &windows[..index]))
}

fn definition<'a>(window: &'a ast::Window, windows: &'a [NamedWindow]) -> Result<Definition<'a>> {
    let own = Definition { partition: &window.partition, order: &window.order, frame: window.frame.as_ref() };
    let Some(name) = window.base.as_ref().map(|base| &base.value) else { return Ok(own) };
    match named(name, windows)? {
        _ if !own.partition.is_empty() => {
            bail!(WINDOWING_ERROR, "cannot override PARTITION BY clause of window \"{name}\"")
        }
        base if !own.order.is_empty() && !base.order.is_empty() => {
            bail!(WINDOWING_ERROR, "cannot override ORDER BY clause of window \"{name}\"")
        }
        base if base.frame.is_some() => {
            bail!(WINDOWING_ERROR, "cannot copy window \"{name}\" because it has a frame clause")
        }
        base => Ok(Definition {
            partition: base.partition,
            order: if own.order.is_empty() { base.order } else { own.order },
            ..own
        }),
    }
}

impl<'a> Analyzer<'a> {
    pub fn define_windows(&mut self, windows: &'a [NamedWindow]) -> Result<()> {
        for (index, NamedWindow { name, .. }) in windows.iter().enumerate() {
            if windows[..index].iter().any(|earlier| earlier.name.value == name.value) {
                return Err(error!(WINDOWING_ERROR, "window \"{}\" is already defined", name.value).at(name.span.start));
            }
            let defined = named(&name.value, windows).at(name.span.start)?;
            self.in_clause(Clause::WindowArgument, |this| this.window(defined))?;
        }
        self.level().windows = windows;
        Ok(())
    }

    pub fn window_call(&mut self, call: &Call<'a>, window: &'a Over) -> Result<Expr> {
        match self.level().clause {
            Clause::Select => {}
            Clause::WindowArgument => bail!(WINDOWING_ERROR, "window function calls cannot be nested"),
            Clause::AggregateArgument => {
                bail!(GROUPING_ERROR, "aggregate function calls cannot contain window function calls")
            }
            clause => bail!(WINDOWING_ERROR, "window functions are not allowed in {}", clause.name()),
        }
        let written = [
            ("DISTINCT", call.distinct),
            ("ORDER BY", !call.order.is_empty()),
            ("WITHIN GROUP", !call.within_group.is_empty()),
        ];
        if let Some((words, _)) = written.into_iter().find(|(_, given)| *given) {
            return Err(Error::unsupported(format_args!("{words} in the call of a window function")));
        }
        let defined = match window {
            Over::Window(spec) => definition(spec, self.level().windows)?,
            Over::Named(name) => named(&name.value, self.level().windows).at(name.span.start)?,
        };
        self.in_clause(Clause::WindowArgument, |this| {
            let mut args = this.arguments(call)?;
            let keyed = this.collate_arguments(call.name, &mut args)?;
            let (function, args, ty) = this.window_function(call, args)?;
            let (partition, order, frame) = this.collating_apart(|this| this.window(defined))?;
            let bound = WindowCall { function, args, filter: this.aggregate_filter(call)?, frame };
            if call.ignores_nulls {
                return this.ignoring_nulls(call.name, partition, order, bound);
            }
            let result = this.defer_one(call.name, ty, |_| Deferred::Window { partition, order, call: bound });
            this.uncollated(result, keyed)
        })
    }

    fn window_function(&mut self, call: &Call, mut args: Vec<Expr>) -> Result<(WindowFunction, Vec<Expr>, SqlType)> {
        use WindowFunction::*;
        let Some(function) = WINDOW_FUNCTIONS.iter().find(|function| function.name() == call.name).cloned() else {
            return match kind_of(call.name) {
                Some(Kind::Aggregate) => {
                    let (function, args) = self.aggregate_function(call, args)?;
                    Ok((Aggregate(function.clone()), args, function.ty))
                }
                Some(_) => bail!(
                    WRONG_OBJECT_TYPE,
                    "OVER specified, but {} is not a window function nor an aggregate function",
                    call.name
                ),
                None => Err(unknown_function(call.name, &args)),
            };
        };
        if call.filter.is_some() {
            return Err(Error::unsupported("FILTER for a window function that is not an aggregate"));
        }
        let mismatch = unknown_function(call.name, &args);
        let integer = |arg: &Expr| match context_needed(arg.ty(), &SqlType::Int4) {
            Some(CastContext::Implicit) => self.implicit(arg.clone(), &SqlType::Int4),
            _ => Err(mismatch.clone()),
        };
        let ty = match (&function, &args[..]) {
            (RowNumber | Rank | DenseRank, []) => SqlType::Int8,
            (PercentRank | CumeDist, []) => SqlType::Float8,
            (Ntile, [count]) => {
                args = vec![integer(count)?];
                SqlType::Int4
            }
            (FirstValue | LastValue, [value]) | (NthValue, [value, _]) => {
                args =
                    [self.typed(value.clone())].into_iter().chain(args.get(1).map(integer)).collect::<Result<_>>()?;
                args[0].ty().clone()
            }
            (Lag | Lead, [value, rest @ ..]) if rest.len() <= 2 => {
                let offset = rest.first().map_or(Ok(Expr::literal(Value::int(1), SqlType::Int4)), integer)?;
                let default = rest.get(1).cloned().unwrap_or(Expr::null(SqlType::Unknown));
                args = unify(vec![value.clone(), default], call.name, self.scales(), self.env).map_err(|_| mismatch)?;
                args.insert(1, offset);
                args[0].ty().clone()
            }
            _ => return Err(mismatch),
        };
        // As with any function, its result has no declared length.
        Ok((function, args, if ty.element().unwrap_or(&ty).is_string() { ty.unmodified() } else { ty }))
    }

    fn window(&mut self, defined: Definition<'a>) -> Result<(Vec<Expr>, Vec<SortKey>, Frame)> {
        let key = |key: &'a ast::Expr| comparison_key(self.expr(key)?, self.env).at(key.position());
        let partition = defined.partition.iter().map(key).collect::<Result<_>>()?;
        let order = self.sort_keys(defined.order)?;
        let Some(frame) = defined.frame else { return Ok((partition, order, Frame::default())) };

        let (start, end) = (&frame.start, &frame.end);
        match (start, end) {
            (ast::FrameBound::Following(None), _) => {
                bail!(WINDOWING_ERROR, "frame start cannot be UNBOUNDED FOLLOWING")
            }
            (_, ast::FrameBound::Preceding(None)) => bail!(WINDOWING_ERROR, "frame end cannot be UNBOUNDED PRECEDING"),
            (ast::FrameBound::CurrentRow, ast::FrameBound::Preceding(_)) => {
                bail!(WINDOWING_ERROR, "frame starting from current row cannot have preceding rows")
            }
            (ast::FrameBound::Following(_), ast::FrameBound::Preceding(_) | ast::FrameBound::CurrentRow) => {
                bail!(WINDOWING_ERROR, "frame starting from following row cannot have preceding rows")
            }
            _ => {}
        }
        let units = match frame.units {
            ast::FrameUnits::Rows => FrameUnits::Rows,
            ast::FrameUnits::Range => FrameUnits::Range,
            ast::FrameUnits::Groups if order.is_empty() => {
                bail!(WINDOWING_ERROR, "GROUPS mode requires an ORDER BY clause")
            }
            ast::FrameUnits::Groups => FrameUnits::Groups,
        };
        let (start, end) =
            (self.frame_bound(start, units, &order, true)?, self.frame_bound(end, units, &order, false)?);
        let exclusion = match frame.exclusion {
            ast::FrameExclusion::NoOthers => FrameExclusion::NoOthers,
            ast::FrameExclusion::CurrentRow => FrameExclusion::CurrentRow,
            ast::FrameExclusion::Group => FrameExclusion::Group,
            ast::FrameExclusion::Ties => FrameExclusion::Ties,
        };
        Ok((partition, order, Frame { units, start, end, exclusion }))
    }

    fn frame_bound(
        &mut self,
        bound: &'a ast::FrameBound,
        units: FrameUnits,
        order: &[SortKey],
        is_start: bool,
    ) -> Result<FrameBound> {
        let (written, following) = match bound {
            ast::FrameBound::CurrentRow => return Ok(FrameBound::CurrentRow),
            ast::FrameBound::Preceding(None) | ast::FrameBound::Following(None) => return Ok(FrameBound::Unbounded),
            ast::FrameBound::Preceding(Some(offset)) => (offset, false),
            ast::FrameBound::Following(Some(offset)) => (offset, true),
        };
        let offset = self.row_independent(written, "a window frame")?;
        match (units, order) {
            (FrameUnits::Range, [key]) => self.range_bound(key, offset, following, is_start).at(written.position()),
            (FrameUnits::Range, _) => {
                bail!(WINDOWING_ERROR, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
            }
            _ => {
                let count = self.assigned(offset, &SqlType::Int8, "a window frame").at(written.position())?;
                Ok(if following { FrameBound::Following(count) } else { FrameBound::Preceding(count) })
            }
        }
    }

    fn range_bound(&self, key: &SortKey, offset: Expr, following: bool, is_start: bool) -> Result<FrameBound> {
        let ty = key.expr.ty();
        // The limit is computed in a type that the offset cannot overflow or wrap.
        let (wide, offset_type) = match ty {
            SqlType::Int2 | SqlType::Int4 | SqlType::Int8 => (SqlType::Numeric, SqlType::Int8),
            SqlType::Decimal { .. } | SqlType::Numeric => (SqlType::Numeric, SqlType::Numeric),
            SqlType::Float4 | SqlType::Float8 => (SqlType::Float8, SqlType::Float8),
            SqlType::Time => (SqlType::Interval, SqlType::Interval),
            _ if matches!(ty.category(), Category::DateTime | Category::Timespan) => (ty.clone(), SqlType::Interval),
            _ => bail!(
                FEATURE_NOT_SUPPORTED,
                "RANGE with offset PRECEDING/FOLLOWING is not supported for column type {ty}"
            ),
        };
        if context_needed(offset.ty(), &offset_type) != Some(CastContext::Implicit) {
            let types = format!("column type {ty} and offset type {}", offset.ty());
            bail!(FEATURE_NOT_SUPPORTED, "RANGE with offset PRECEDING/FOLLOWING is not supported for {types}");
        }
        let mut offset = coerce(offset, &offset_type, CastContext::Implicit, self.env)?;
        if offset.is_constant() {
            let value = Evaluator::constant(&offset)?;
            let negative = match &value {
                Value::Null => bail!(NULL_VALUE_NOT_ALLOWED, "frame offset must not be null"),
                Value::Float(value) => *value < 0.0 || value.is_nan(),
                Value::Numeric(value) => value.signum() < 0 || value.is_nan(),
                Value::Interval(value) if *ty == SqlType::Timetz => value.micros < 0,
                Value::Interval(value) => *value < Interval::default(),
                other => other.as_int() < Some(0),
            };
            if negative {
                bail!(INVALID_PRECEDING_OR_FOLLOWING_SIZE, "invalid preceding or following size in window function");
            }
            offset = Expr::literal(value, offset.ty().clone());
        }
        if *ty == SqlType::Timetz {
            let name = if following == key.order.descending { "timetz_preceding" } else { "timetz_following" };
            return Ok(FrameBound::Value {
                key: key.expr.clone(),
                limit: self.function(name, vec![key.expr.clone(), offset])?,
            });
        }
        let widened = coerce(key.expr.clone(), &wide, CastContext::Implicit, self.env)?;
        let subtracts = following == key.order.descending;
        let mut limit = self.function(if subtracts { "-" } else { "+" }, vec![widened, offset.clone()])?;
        // Infinity less infinity has no value, and bounds nothing but NaN.
        if *ty != SqlType::Time && offset.as_literal().is_some_and(is_infinite) {
            let infinity = |is_positive: bool| {
                let text =
                    Expr::literal(Value::text(if is_positive { "infinity" } else { "-infinity" }), SqlType::Unknown);
                self.implicit(text, limit.ty())
            };
            let cancels = self.compare(key.expr.clone(), Comparison::Eq, infinity(subtracts)?)?;
            limit = Expr::case([(cancels, infinity(is_start == key.order.descending)?)], limit.clone());
        }
        Ok(FrameBound::Value { key: self.implicit(key.expr.clone(), limit.ty())?, limit })
    }
}

fn is_infinite(offset: &Value) -> bool {
    match offset {
        Value::Float(value) => value.is_infinite(),
        Value::Numeric(value) => !value.is_finite(),
        Value::Interval(value) => !value.is_finite(),
        _ => false,
    }
}
