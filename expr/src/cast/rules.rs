//! Which casts exist, where they apply unasked, and what may be assumed of them.

use crate::SqlType::{self, *};
use crate::{Environment, Properties};

/// Each allows the casts of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CastContext {
    Implicit,
    Assignment,
    Explicit,
}

/// Numbers convert upwards implicitly.
fn number_rank(ty: &SqlType) -> Option<u8> {
    Some(match ty {
        Int2 => 0,
        Int4 => 1,
        Int8 => 2,
        Decimal { .. } | Numeric => 3,
        Float4 => 4,
        Float8 => 5,
        _ => return None,
    })
}

/// The weakest context that allows the cast, if it exists.
pub fn context_needed(from: &SqlType, to: &SqlType) -> Option<CastContext> {
    use CastContext::*;
    if let (Some(from), Some(to)) = (number_rank(from), number_rank(to)) {
        return Some(if from <= to { Implicit } else { Assignment });
    }
    Some(match (from, to) {
        (Unknown, _) => Implicit,
        _ if from == to => Implicit,
        (Array(from), Array(to)) => context_needed(from, to)?,
        (Record(from), Record(to)) if from.len() == to.len() => {
            let mut fields = from.iter().zip(to.iter());
            fields.try_fold(Implicit, |most, (from, to)| Some(most.max(context_needed(&from.ty, &to.ty)?)))?
        }
        (Name, Varchar(_) | Bpchar(_)) => Assignment,
        _ if from.is_string() && to.is_string() => Implicit,
        (Text | Varchar(_), Reg(crate::Reg::Class)) => Implicit,
        // It stands for an element of an `int2vector` too.
        (Reg(crate::Reg::VectorItem), Int4) => Implicit,
        (Reg(crate::Reg::VectorItem), Int2) => Explicit,
        (Char, Text) | (Int2 | Int4 | Int8 | Oid | Reg(_), Oid | Reg(_)) => Implicit,
        (Date, Timestamp | Timestamptz) | (Timestamp, Timestamptz) | (Time, Interval) => Implicit,
        (Timestamp | Timestamptz, Date | Time | Timestamp) | (Interval, Time) => Assignment,
        (Bit(_) | Varbit(_), Bit(_) | Varbit(_)) | (Cidr, Inet) | (Time, Timetz) => Implicit,
        (Inet, Cidr) | (Timetz, Time) | (Timestamptz, Timetz) => Assignment,
        (Int4 | Int8, Bit(_)) | (Bit(_), Int4 | Int8) => Explicit,
        (Oid | Reg(_), Int4 | Int8) | (Json, Jsonb) | (Jsonb, Json) | (Text | Varchar(_) | Bpchar(_), Char) => {
            Assignment
        }
        (Int4, Bool | Char) | (Bool | Char, Int4) | (Jsonb, Bool) => Explicit,
        (Int2 | Int4 | Int8, Bytea) | (Bytea, Int2 | Int4 | Int8) => Explicit,
        (Jsonb, _) if number_rank(to).is_some() => Explicit,
        _ if to.is_string() => Assignment,
        _ if from.is_string() => Explicit,
        _ => return None,
    })
}

/// Whether every value of an integer or decimal type fits another, after rounding.
pub fn always_fits(from: &SqlType, to: &SqlType) -> bool {
    let (Some((precision, scale)), Some((to_precision, to_scale))) = (from.decimal_shape(), to.decimal_shape()) else {
        return false;
    };
    // Rounding may carry into a new digit, and an integer type holds only some values of its last digit.
    let needed = precision - scale + u8::from(scale > to_scale) + u8::from(to.is_integer() && !from.is_integer());
    needed <= to_precision - to_scale
}

pub fn properties(from: &SqlType, to: &SqlType, explicit: bool, env: &Environment) -> Properties {
    let safe = match (from, to) {
        (Array(from), Array(to)) => !properties(from, to, explicit, env).can_fail,
        (Record(from), Record(to)) => {
            from.iter().zip(to.iter()).all(|(from, to)| !properties(&from.ty, &to.ty, explicit, env).can_fail)
        }
        _ if from == to || always_fits(from, to) => true,
        (Int2 | Int4 | Int8 | Decimal { .. }, Numeric | Float4 | Float8) | (Float4, Float8) => true,
        (Float4 | Float8, Numeric) | (Int4, Bool) | (Bool, Int4) | (Time, Interval) | (Jsonb, Json) => true,
        (Int2 | Int4 | Oid | Reg(_), Oid | Reg(_)) | (Oid | Reg(_), Int4 | Int8) => true,
        (Timestamp | Timestamptz, Date | Time) => true,
        (Inet | Cidr, Inet | Cidr) | (Timetz, Time) | (Int4 | Int8, Bit(_)) => true,
        (Bit(_) | Varbit(_), Bit(length) | Varbit(length)) => explicit || length.is_none(),
        (Date | Timestamp, Timestamp | Timestamptz) => !explicit,
        (_, Varchar(Some(_)) | Bpchar(Some(_))) => explicit,
        _ => to.is_string(),
    };
    let monotone = match (from, to) {
        (Date, Timestamp | Timestamptz) | (Timestamp, Date) => true,
        (Timestamp | Timestamptz, Date | Timestamp | Timestamptz) => env.time_zone.is_fixed(),
        (Text | Varchar(_) | Name, Text | Varchar(None)) => true,
        _ => number_rank(from).is_some() && number_rank(to).is_some(),
    };
    let preserves_non_null = !matches!((from, to), (Jsonb, _) | (Timestamp | Timestamptz, Time | Timetz));
    Properties { strict: true, preserves_non_null, volatile: false, can_fail: !safe, monotone, ..Properties::default() }
}
