//! Brings several expressions to one type: the arms of CASE or UNION, or the operands of a comparison.

use super::{CastContext, cast, coerce, context_needed, values};
use crate::SqlType::{self, *};
use crate::{Category, Environment, Error, Expr, Field, MAX_DECIMAL_DIGITS, Result, Value, bail, error, with_stack};

/// What becomes of decimals of different scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scales {
    /// All take the widest scale, and so stay plain integers.
    Widest,
    /// The same, and analysis marks the values that it pads, so that their scales can be restored.
    Marked,
    /// Each value keeps its own, and so prints as in PostgreSQL.
    Kept,
}

/// PostgreSQL's procedure for UNION, CASE and their like, which `construct` names in errors.
pub fn common_type<'a>(
    types: impl IntoIterator<Item = &'a SqlType>,
    construct: &str,
    scales: Scales,
) -> Result<SqlType> {
    let common = types.into_iter().try_fold(Unknown, |common, ty| {
        merge(&common, ty, scales).ok_or_else(|| match common.category() == ty.category() {
            true => error!(CANNOT_COERCE, "{construct} could not convert type {ty} to {common}"),
            false => error!(DATATYPE_MISMATCH, "{construct} types {common} and {ty} cannot be matched"),
        })
    })?;
    Ok(if common == Unknown { Text } else { common })
}

/// Casts all of `exprs` to their common type.
pub fn unify(exprs: Vec<Expr>, construct: &str, scales: Scales, env: &Environment) -> Result<Vec<Expr>> {
    let mut ty = common_type(exprs.iter().map(Expr::ty), construct, scales)?;
    let mut exprs = exprs;
    if exprs.iter().any(|expr| *expr.ty() == Unknown && expr.as_literal() != Some(&Value::Null)) {
        // A quoted literal isn't bound by the others' modifiers.
        let plain = ty.unmodified();
        let typed = |expr: Expr| {
            if *expr.ty() == Unknown { coerce(expr, &plain, CastContext::Implicit, env) } else { Ok(expr) }
        };
        exprs = exprs.into_iter().map(typed).collect::<Result<_>>()?;
        ty = common_type(
            [&plain].into_iter().filter(|_| plain != Numeric).chain(exprs.iter().map(Expr::ty)),
            construct,
            scales,
        )?;
    }
    exprs.into_iter().map(|expr| cast(expr, &ty, CastContext::Implicit, env)).collect()
}

fn merge(a: &SqlType, b: &SqlType, scales: Scales) -> Option<SqlType> {
    let implicit = |from, to| context_needed(from, to) == Some(CastContext::Implicit);
    Some(match (a, b) {
        (Unknown, only) | (only, Unknown) => only.clone(),
        _ if a == b => a.clone(),
        (Array(a), Array(b)) => SqlType::array(merge(a, b, Scales::Kept)?),
        (Record(a), Record(b)) if a.len() == b.len() => {
            let field = |(a, b): (&Field, &Field)| {
                Some(Field { name: a.name.clone(), ty: with_stack(|| merge(&a.ty, &b.ty, Scales::Kept))? })
            };
            Record(a.iter().zip(b.iter()).map(field).collect::<Option<_>>()?)
        }
        (Decimal { .. }, _) | (_, Decimal { .. }) if a.decimal_shape().is_some() && b.decimal_shape().is_some() => {
            let ((a_precision, a_scale), (b_precision, b_scale)) = (a.decimal_shape()?, b.decimal_shape()?);
            let scale = a_scale.max(b_scale);
            let precision = (a_precision - a_scale).max(b_precision - b_scale) + scale;
            let fixed = precision <= MAX_DECIMAL_DIGITS && (scales != Scales::Kept || a_scale == b_scale);
            if fixed { Decimal { precision, scale } } else { Numeric }
        }
        _ if a.category() != b.category() => return None,
        _ if !a.is_preferred() && implicit(a, b) && !implicit(b, a) => b.unmodified(),
        _ if implicit(b, a) => a.unmodified(),
        _ => return None,
    })
}

/// Casts the operands of the comparison `symbol` so that their values can be compared as they are stored.
pub fn comparable(left: Expr, right: Expr, symbol: &str, env: &Environment) -> Result<(Expr, Expr)> {
    let (left_type, right_type) = (left.ty().clone(), right.ty().clone());
    let missing = || {
        error!(UNDEFINED_FUNCTION, "operator does not exist: {left_type} {symbol} {right_type}").with_hint(
            "No operator matches the given name and argument types. You might need to add explicit type casts.",
        )
    };
    let like = |expr: Expr, other: &SqlType| match (expr.ty(), other) {
        (Unknown, Unknown | Varchar(_) | Name) => cast(expr, &Text, CastContext::Implicit, env),
        (Unknown, Cidr) => cast(expr, &Inet, CastContext::Implicit, env),
        (Unknown, _) => coerce(expr, &other.unmodified(), CastContext::Implicit, env),
        (Varchar(_), Bpchar(_)) => cast(expr, &Bpchar(None), CastContext::Implicit, env),
        (Text | Varchar(_), _) if !env.ansi_mode && other.category() == Category::Number => {
            cast(expr, if matches!(other, Float4 | Float8) { other } else { &Numeric }, CastContext::Explicit, env)
        }
        _ => Ok(expr),
    };
    let (left, right) = (like(left, &right_type)?, like(right, &left_type)?);
    let (left, right) =
        (comparison_key(left, env).map_err(|_| missing())?, comparison_key(right, env).map_err(|_| missing())?);
    let textual = |ty: &SqlType| ty.is_string() || *ty == Char;
    if textual(left.ty()) && textual(right.ty()) {
        let differ = left.ty() != right.ty();
        let as_text = |expr: Expr| {
            if differ && *expr.ty() == Char { cast(expr, &Text, CastContext::Implicit, env) } else { Ok(expr) }
        };
        return Ok((as_text(left)?, as_text(right)?));
    }
    let ty = match (left.ty(), right.ty()) {
        (Time, Interval) | (Interval, Time) => Interval,
        (a, b) => match merge(a, b, Scales::Widest).ok_or_else(missing)? {
            Float4 if a != b => Float8,
            merged => merged,
        },
    };
    if let Some(right) = narrowed(&right, left.ty(), &ty, env) {
        return Ok((left, right));
    }
    if let Some(left) = narrowed(&left, right.ty(), &ty, env) {
        return Ok((left, right));
    }
    let widen = |expr: Expr| match (expr.ty(), &ty) {
        (own @ Decimal { scale, .. }, Decimal { scale: common, .. })
            if scale == common && own.physical() == ty.physical() =>
        {
            Ok(expr)
        }
        _ => cast(expr, &ty, CastContext::Implicit, env),
    };
    Ok((widen(left)?, widen(right)?))
}

/// A literal in the type of the other operand, if that loses nothing. It spares a column the cast to `common`.
fn narrowed(literal: &Expr, to: &SqlType, common: &SqlType, env: &Environment) -> Option<Expr> {
    // The cast that it spares must keep unequal values apart and in order.
    let exact = to.decimal_shape().is_some() && (*common == Numeric || common.decimal_shape().is_some());
    if !exact && (to, common) != (&Date, &Timestamp) {
        return None;
    }
    let (value, from) = (literal.as_literal()?, literal.ty());
    let narrow = values::convert(value, from, to, true, env).ok()?;
    (values::convert(&narrow, to, from, true, env).ok()? == *value).then(|| Expr::literal(narrow, to.clone()))
}

/// What to compare, sort or group by in place of `expr`: a `char(n)` loses its padding. Refuses types without an order.
pub fn comparison_key(expr: Expr, env: &Environment) -> Result<Expr> {
    fn unpadded(ty: &SqlType) -> Result<SqlType, Error> {
        Ok(match ty {
            Bpchar(_) | Unknown => Text,
            Json | JsonPath | Void => {
                bail!(UNDEFINED_FUNCTION, "could not identify an equality operator for type {ty}")
            }
            Array(element) => SqlType::array(unpadded(element)?),
            Record(fields) => {
                let field =
                    |field: &Field| Ok(Field { name: field.name.clone(), ty: with_stack(|| unpadded(&field.ty))? });
                Record(fields.iter().map(field).collect::<Result<_>>()?)
            }
            other => other.clone(),
        })
    }
    let ty = unpadded(expr.ty())?;
    cast(expr, &ty, CastContext::Implicit, env)
}
