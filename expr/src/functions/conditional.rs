//! NULLIF, GREATEST and LEAST, and the checks behind a scalar subquery and LIMIT.

use std::cmp::Ordering;

use super::adapter::{Call, Rest, Typed, rewrite, rowwise};
use super::{Kind, Orders, Param, Registry, ScaleRule};
use crate::cast::{CastContext, cast, comparable, comparison_key};
use crate::{Comparison, Expr, Op, Result, SqlType, Value, bail};

pub fn register(functions: &mut Registry) {
    functions.scalar("nullif", "The first value, or NULL if it equals the second.").overload(rewrite(
        [Param::Uncast, Param::Uncast],
        Param::Any,
        null_if,
    ));
    for (name, wanted, description) in [
        ("greatest", Ordering::Greater, "The greatest of the values that are not NULL."),
        ("least", Ordering::Less, "The least of the values that are not NULL."),
    ] {
        let extreme = rowwise(move |Rest(args): Rest| {
            let values = args.into_iter().map(|Typed { value, .. }| value).filter(|value| !value.is_null());
            values.reduce(|best, value| if value.cmp(&best) == wanted { value } else { best })
        });
        let ordered = |call: &Call| comparison_key(call.args[0].clone(), call.env).err().map(Err);
        let of_two = rowwise(move |a: Option<Value>, b: Option<Value>| match (a, b) {
            (Some(a), Some(b)) => Some(if b.cmp(&a) == wanted { b } else { a }),
            (a, b) => a.or(b),
        });
        // The usual call has two arguments, and needs no list for each row.
        let special = move |call: &Call| {
            ordered(call).or_else(|| {
                (call.args.len() == 2)
                    .then(|| of_two.bind(Call { args: call.args.clone(), ty: call.ty.clone(), ..*call }))
            })
        };
        functions
            .scalar(name, description)
            .orders(Orders::All)
            .scale(ScaleRule::OfChosen)
            .overload(extreme.takes([Param::Element]).special(special));
    }
    functions
        .define("single_value", Kind::Internal, "The value of a scalar subquery, given its count of rows.")
        .overload(rowwise(single_value));
    functions
        .define("if_present", Kind::Internal, "The second value, unless the first is NULL.")
        .overload(rowwise(|_: Typed, value: Value| value));
    functions
        .define("row_count", Kind::Internal, "The argument of LIMIT or OFFSET, which must not be negative.")
        .overload(rowwise(row_count));
}

fn row_count(count: i64, is_limit: bool) -> Result<i64> {
    match (count, is_limit) {
        (0.., _) => Ok(count),
        (_, true) => bail!(INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, "LIMIT must not be negative"),
        (_, false) => bail!(INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE, "OFFSET must not be negative"),
    }
}

fn single_value(count: Option<i64>, value: Option<Value>) -> Result<Option<Value>> {
    if count > Some(1) {
        bail!(CARDINALITY_VIOLATION, "more than one row returned by a subquery used as an expression");
    }
    Ok(value)
}

fn null_if(call: &Call) -> Result<Expr> {
    let (left, right) = comparable(call.args[0].clone(), call.args[1].clone(), "=", call.env)?;
    // The result has the type that the comparison takes its first operand as.
    let value = match (call.args[0].ty(), call.args[1].ty()) {
        (own, other) if own.is_integer() && other.unmodified() == SqlType::Numeric => {
            crate::cast::coerce(call.args[0].clone(), &SqlType::Numeric, CastContext::Implicit, call.env)?
        }
        (own, SqlType::Float4 | SqlType::Float8) if *own != SqlType::Float4 => left.clone(),
        (SqlType::Unknown, _) | (SqlType::Time, SqlType::Timetz) => left.clone(),
        (SqlType::Cidr, _) => cast(left.clone(), &SqlType::Inet, CastContext::Implicit, call.env)?,
        (SqlType::Bit(_), SqlType::Varbit(_)) => {
            cast(left.clone(), &SqlType::Varbit(None), CastContext::Implicit, call.env)?
        }
        (SqlType::Varchar(_), _) | (SqlType::Bpchar(_), SqlType::Text) => {
            cast(call.args[0].clone(), &SqlType::Text, CastContext::Implicit, call.env)?
        }
        _ => call.args[0].clone(),
    };
    let ty = value.ty().clone();
    // The CASE computes the value twice, which is wrong if it is volatile and slow if such calls are nested.
    if value.is_volatile() || value.any(&mut |part| *part.op() == Op::Case) {
        let once =
            rowwise(|value: Value, other: Option<Value>| Some(value).filter(|value| Some(value) != other.as_ref()));
        let result = once.bind(Call { ty: left.ty().clone(), args: vec![left, right], ..*call })?;
        return cast(result, &ty, CastContext::Explicit, call.env);
    }
    Ok(Expr::case([(left.compare(Comparison::Eq, right), Expr::null(ty))], value))
}
