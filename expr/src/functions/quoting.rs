//! `format`, and the functions that quote text for use in SQL or read it back.

use std::borrow::Cow;

use super::adapter::{Call, Rest, Typed, check_length, rewrite, rowwise};
use super::{Param, Registry, call};
use crate::cast::{CastContext, cast};
use crate::keywords::{self, Category};
use crate::{Environment, Result, SqlType, bail, error, format};

pub fn register(functions: &mut Registry) {
    functions.scalar("quote_ident", "Quotes a name, if SQL needs that.").overload(rowwise(quote_identifier));
    functions.scalar("quote_literal", "Quotes a value as an SQL string.").overload(rowwise(quote_literal));
    functions
        .scalar("quote_nullable", "Like `quote_literal`, but NULL becomes the word NULL.")
        .overload(rowwise(|text: Option<&str>| text.map_or_else(|| "NULL".to_owned(), quote_literal)));
    for name in ["quote_literal", "quote_nullable"] {
        functions.more(name).overload(rewrite([Param::Any], SqlType::Text, |quote| {
            call(
                quote.name,
                vec![cast(quote.args[0].clone(), &SqlType::Text, CastContext::Explicit, quote.env)?],
                quote.env,
            )
        }));
    }
    functions
        .scalar(
            "format",
            "Fills in `%s`, `%I` (a name) and `%L` (a literal), each with an optional position and width.",
        )
        .overload(rowwise(fill).safe_when(only_joins))
        .overload(rowwise(|env: &Environment, template: &str| fill(env, template, Rest(Vec::new()))));
    functions
        .scalar("unistr", "Replaces escapes such as `\\00e9` and `\\+01F600` with their characters.")
        .overload(rowwise(unescape));
}

/// Whether the template is a constant with only `%s` and `%L`, and has an argument for each.
fn only_joins(call: &Call) -> bool {
    call.literal(0).and_then(crate::Value::as_text).is_some_and(|template| {
        let mut pieces = template.split('%').skip(1);
        pieces.clone().count() < call.args.len() && pieces.all(|piece| piece.starts_with(['s', 'L']))
    })
}

pub fn quote_identifier(name: &str) -> Cow<'_, str> {
    let plain = name.starts_with(|first| matches!(first, 'a'..='z' | '_'))
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if plain && keywords::category(name) == Category::Unreserved {
        name.into()
    } else {
        format!("\"{}\"", name.replace('"', "\"\"")).into()
    }
}

pub fn quote_literal(text: &str) -> String {
    format!("{}'{}'", if text.contains('\\') { "E" } else { "" }, text.replace('\\', "\\\\").replace('\'', "''"))
}

/// Takes digits, if they come next and are followed by `suffix`.
fn number(rest: &mut &str, suffix: &str) -> Result<Option<i32>> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let Some(after) = after.strip_prefix(suffix).filter(|_| !digits.is_empty()) else { return Ok(None) };
    *rest = after;
    digits.parse().map(Some).map_err(|_| error!(NUMERIC_VALUE_OUT_OF_RANGE, "number is out of range"))
}

fn fill(env: &Environment, mut rest: &str, Rest(args): Rest) -> Result<String> {
    let (mut out, mut next) = (String::new(), 0);
    let mut argument = |position: Option<i32>| {
        next = position.map_or(next + 1, |position| position as usize);
        match next.checked_sub(1).map(|index| args.get(index)) {
            None => bail!(INVALID_PARAMETER_VALUE, "format specifies argument 0, but arguments are numbered from 1"),
            Some(None) => bail!(INVALID_PARAMETER_VALUE, "too few arguments for format()"),
            Some(Some(Typed { value, ty })) => Ok((!value.is_null()).then(|| format::to_text(value, ty, env))),
        }
    };
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        if let Some(after) = after.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        rest = after;
        let position = number(&mut rest, "$")?;
        let left = rest.starts_with('-');
        rest = rest.trim_start_matches('-');
        let width = if let Some(after) = rest.strip_prefix('*') {
            rest = after;
            argument(number(&mut rest, "$")?)?.map_or(Ok(0), |width| format::parse_integer(&width, &SqlType::Int4))?
        } else {
            number(&mut rest, "")?.unwrap_or(0).into()
        };
        let text = match rest.chars().next() {
            Some('s') => argument(position)?.unwrap_or_default(),
            Some('L') => argument(position)?.map_or_else(|| "NULL".to_owned(), |text| quote_literal(&text)),
            Some('I') => match argument(position)? {
                Some(name) => quote_identifier(&name).into_owned(),
                None => bail!(NULL_VALUE_NOT_ALLOWED, "null values cannot be formatted as an SQL identifier"),
            },
            Some(other) => bail!(INVALID_PARAMETER_VALUE, "unrecognized format() type specifier \"{other}\""),
            None => bail!(INVALID_PARAMETER_VALUE, "unterminated format() type specifier"),
        };
        rest = &rest[1..];
        check_length(out.len() + width.unsigned_abs() as usize)?;
        let padding = " ".repeat((width.unsigned_abs() as usize).saturating_sub(text.chars().count()));
        out.extend(if left || width < 0 { [text, padding] } else { [padding, text] });
    }
    Ok(out + rest)
}

fn unescape(mut rest: &str) -> Result<String> {
    let mut units: Vec<u16> = Vec::new();
    while let Some((before, after)) = rest.split_once('\\') {
        units.extend(before.encode_utf16());
        let digits = match after.bytes().next() {
            Some(b'\\') => {
                units.push(b'\\'.into());
                rest = &after[1..];
                continue;
            }
            Some(b'+') => 1..7,
            Some(b'u') => 1..5,
            Some(b'U') => 1..9,
            _ => 0..4,
        };
        let code = after.get(digits.clone()).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        match code.ok_or_else(|| error!(SYNTAX_ERROR, "invalid Unicode escape"))? {
            unit @ 1..=0xffff => units.push(unit as u16),
            code => match char::from_u32(code).filter(|_| code != 0) {
                Some(character) => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
                None => bail!(INVALID_PARAMETER_VALUE, "invalid Unicode code point: {code:04X}"),
            },
        }
        rest = &after[digits.end..];
    }
    Ok(String::from_utf16(&units).map_err(|_| error!(SYNTAX_ERROR, "invalid Unicode surrogate pair"))? + rest)
}
