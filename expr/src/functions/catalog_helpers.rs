//! The functions of the catalog that need nothing but their arguments.

use super::adapter::{Call, rowwise, set_function};
use super::catalog::record;
use super::overload::Binder;
use super::{Overload, Param, Registry};
use crate::SqlType::{self, Int4, Name, Text, Timestamptz};
use crate::format::split_names;
use crate::{Array, Value, error};

pub fn register(functions: &mut Registry) {
    let (utf8, ascii) = (6, 0);
    let encoding = move |number: i32| {
        if number == utf8 {
            "UTF8"
        } else if number == ascii {
            "SQL_ASCII"
        } else {
            ""
        }
    };
    functions.scalar("pg_encoding_to_char", "The name of an encoding.").overload(rowwise(encoding).returns(Name));
    let number =
        move |name: &str| [utf8, ascii].into_iter().find(|&it| encoding(it).eq_ignore_ascii_case(name)).unwrap_or(-1);
    functions
        .scalar("pg_char_to_encoding", "The number of an encoding, or -1.")
        .overload(rowwise(number).takes([Name]));
    functions.scalar("getdatabaseencoding", "The server's encoding.").overload(rowwise(|| "UTF8").returns(Name));
    let parts = |text: &str| {
        let is_name = |part: &str| {
            part.chars().all(|next| next.is_alphanumeric() || !next.is_ascii() || " _$".contains(next))
                && !part.trim_start().starts_with(|first: char| first.is_ascii_digit() || first == '$')
        };
        let names = split_names(text, '.')
            .filter(|names| !names.is_empty() && (text.contains('"') || text.split('.').all(is_name)));
        let names =
            names.ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "string is not a valid identifier: \"{text}\""))?;
        Ok(Array::list(names.iter().map(|name| Value::text(name)).collect()))
    };
    functions
        .scalar("parse_ident", "The parts of a dotted name.")
        .overload(rowwise(parts).returns(SqlType::array(Text)));

    let expand = |call: &Call| {
        let ty = record(&[("x", call.args[0].ty().element().unwrap_or(&Text).clone()), ("n", Int4)]);
        Ok(set_function(&Call { args: call.args.clone(), ty, ..*call }, true, true, |args, _| {
            let elements = args[0].as_array().map_or(Vec::new(), |array| array.elements.clone());
            Ok(elements.into_iter().zip(1..).map(|(element, n)| Ok(Value::Record([element, Value::Int(n)].into()))))
        }))
    };
    let overload = Overload::new(vec![Param::Array], record(&[]).into(), Binder::Set(Box::new(expand)));
    functions.set_returning("_pg_expandarray", "Each element `x`, with its position `n`.").overload(overload);

    type Measure = fn(&SqlType, Option<i32>) -> Option<i32>;
    let measures: [(&str, Measure); 6] = [
        ("_pg_char_max_length", |ty, modifier| match ty {
            _ if ty.is_bit_string() => modifier,
            _ => without_header(modifier).filter(|_| ty.is_string()),
        }),
        ("_pg_char_octet_length", |ty, modifier| {
            (ty.is_string() && *ty != Name)
                .then(|| without_header(modifier).map_or(1 << 30, |length| length.saturating_mul(4)))
        }),
        ("_pg_numeric_precision", |ty, modifier| match ty {
            SqlType::Numeric => Some(without_header(modifier)? >> 16),
            SqlType::Float4 => Some(24),
            SqlType::Float8 => Some(53),
            _ => ty.is_integer().then(|| i32::from(ty.catalog_length()) * 8),
        }),
        ("_pg_numeric_precision_radix", |ty, _| match ty {
            SqlType::Numeric => Some(10),
            _ => (ty.is_integer() || matches!(ty, SqlType::Float4 | SqlType::Float8)).then_some(2),
        }),
        ("_pg_numeric_scale", |ty, modifier| match ty {
            SqlType::Numeric => Some(without_header(modifier)? & 0xffff),
            _ => ty.is_integer().then_some(0),
        }),
        ("_pg_datetime_precision", |ty, modifier| match ty {
            SqlType::Date => Some(0),
            SqlType::Time | SqlType::Timetz | SqlType::Timestamp | Timestamptz | SqlType::Interval => {
                let rounding = modifier.and_then(|modifier| crate::Rounding::from_modifier(ty, modifier));
                Some(rounding.and_then(crate::Rounding::second_digits).unwrap_or(crate::MAX_SECOND_DIGITS))
            }
            _ => None,
        }),
    ];
    for (name, measure) in measures {
        let of = move |oid: u32, modifier: i32| measure(&SqlType::from_oid(oid)?, (modifier >= 0).then_some(modifier));
        functions
            .scalar(name, "As `information_schema.columns` gives it, for a type and modifier.")
            .overload(rowwise(of));
    }
}

/// The modifiers of strings and of `numeric` count the four bytes of a value's header.
fn without_header(modifier: Option<i32>) -> Option<i32> {
    modifier.map(|modifier| modifier - 4).filter(|&rest| rest >= 0)
}
