//! The basic functions of strings.

use std::cmp::Ordering;

use super::adapter::{Call, Rest, TextBytes, Written, rewrite, rowwise};
use super::locales::{Case, in_case};
use super::{Param, Registry, call};
use crate::cast::{CastContext, cast};
use crate::modifier::MAX_STRING_BYTES;
use crate::{Ctype, Environment, Result, SqlType, Value, bail, format};

pub fn register(functions: &mut Registry) {
    let as_text = |concatenation: &Call| {
        let text = |arg: &crate::Expr| cast(arg.clone(), &SqlType::Text, CastContext::Explicit, concatenation.env);
        call("||", concatenation.args.iter().map(text).collect::<Result<_>>()?, concatenation.env)
    };
    functions
        .scalar("||", "Joins two strings. One operand may be of another type, and is cast to text.")
        .overload(rowwise(concatenate))
        .overload(rowwise(|a: &[u8], b: &[u8]| [a, b].concat()))
        .overload(rewrite([SqlType::Text.into(), Param::NonArray], SqlType::Text, as_text))
        .overload(rewrite([Param::NonArray, SqlType::Text.into()], SqlType::Text, as_text));
    functions
        .scalar("concat", "Joins the text forms of the values that are not NULL.")
        .overload(rowwise(|env: &Environment, values: Rest| joined(env, "", values)));
    for (name, order, holds) in [
        ("~<~", Ordering::Less, true),
        ("~<=~", Ordering::Greater, false),
        ("~>=~", Ordering::Less, false),
        ("~>~", Ordering::Greater, true),
    ] {
        functions
            .scalar(name, "Compares texts by their bytes, whatever their collation.")
            .overload(rowwise(move |a: TextBytes, b: TextBytes| (a.0.cmp(b.0) == order) == holds));
    }
    functions.scalar("concat_ws", "Like `concat`, with the first argument as a separator.").overload(rowwise(joined));
    for name in ["substring", "substr"] {
        functions
            .scalar(name, "The characters from a position, counted from 1, to the end or for a given count.")
            .overload(rowwise(substring_from).linear())
            .overload(rowwise(substring).linear().safe_when(count_is_not_negative))
            .overload(rowwise(bytes_from).linear())
            .overload(rowwise(bytes_between).linear().safe_when(count_is_not_negative));
    }
    functions.scalar("upper", "Converts to upper case.").following_collation().overload(rowwise(upper).linear());
    functions.scalar("lower", "Converts to lower case.").following_collation().overload(rowwise(lower).linear());
    for name in ["length", "char_length", "character_length"] {
        functions
            .scalar(name, "The number of characters.")
            .overload(rowwise(|text: TextBytes| character_count(text.0) as i32).linear());
    }
    functions.more("length").overload(rowwise(|bytes: &[u8]| bytes.len() as i32).linear());
}

fn joined(env: &Environment, separator: &str, Rest(values): Rest) -> String {
    let present = values.iter().filter(|typed| !typed.value.is_null());
    join_texts(present.map(|typed| format::to_text(&typed.value, typed.ty, env)), separator)
}

fn count_is_not_negative(call: &Call) -> bool {
    call.literal(2).and_then(Value::as_int).is_some_and(|count| count >= 0)
}

#[inline]
fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// The bytes that the first `count` characters take.
#[inline]
pub fn character_offset(text: &[u8], count: usize) -> usize {
    let count = count.min(text.len());
    if text[..count].is_ascii() {
        return count;
    }
    text.iter()
        .enumerate()
        .filter(|(_, byte)| starts_character(**byte))
        .nth(count)
        .map_or(text.len(), |(offset, _)| offset)
}

/// How many items to skip and how many to take. Positions before the first use up the count.
#[inline]
fn window(start: i32, count: i32) -> Result<(usize, usize)> {
    if count < 0 {
        bail!(SUBSTRING_ERROR, "negative substring length not allowed");
    }
    let (start, end) = (i64::from(start.max(1)), i64::from(start) + i64::from(count));
    Ok((start as usize - 1, (end - start).max(0) as usize))
}

pub fn substring_from(text: TextBytes<'_>, start: i32) -> TextBytes<'_> {
    TextBytes(&text.0[character_offset(text.0, start.max(1) as usize - 1)..])
}

#[inline]
pub fn substring(text: TextBytes<'_>, start: i32, count: i32) -> Result<TextBytes<'_>> {
    let (skip, take) = window(start, count)?;
    let rest = &text.0[character_offset(text.0, skip)..];
    Ok(TextBytes(&rest[..character_offset(rest, take)]))
}

pub fn bytes_from(bytes: &[u8], start: i32) -> &[u8] {
    &bytes[bytes.len().min(start.max(1) as usize - 1)..]
}

pub fn bytes_between(bytes: &[u8], start: i32, count: i32) -> Result<&[u8]> {
    let rest = bytes_from(bytes, start);
    Ok(&rest[..rest.len().min(window(start, count)?.1)])
}

#[inline]
fn map_case(text: &[u8], case: Case, ctype: Ctype, out: &mut Vec<u8>) {
    match (ctype, case) {
        (Ctype::Icu(language), _) => out.extend(in_case(&String::from_utf8_lossy(text), case, language).bytes()),
        (_, Case::Upper) if text.is_ascii() => out.extend(text.iter().map(u8::to_ascii_uppercase)),
        _ if text.is_ascii() => out.extend(text.iter().map(u8::to_ascii_lowercase)),
        _ => {
            for own in String::from_utf8_lossy(text).chars() {
                let mapped = match case {
                    Case::Upper => ctype.upper(own),
                    Case::Folded => ctype.fold(own),
                    Case::Lower | Case::Title => ctype.lower(own),
                };
                out.extend_from_slice(mapped.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
    }
}

fn upper(env: &Environment, text: TextBytes<'_>) -> Written<impl FnOnce(&mut Vec<u8>)> {
    Written(move |out: &mut Vec<u8>| map_case(text.0, Case::Upper, env.ctype, out))
}

pub fn lower(env: &Environment, text: TextBytes<'_>) -> Written<impl FnOnce(&mut Vec<u8>)> {
    Written(move |out: &mut Vec<u8>| map_case(text.0, Case::Lower, env.ctype, out))
}

pub fn casefold(env: &Environment, text: TextBytes<'_>) -> Written<impl FnOnce(&mut Vec<u8>)> {
    Written(move |out: &mut Vec<u8>| map_case(text.0, Case::Folded, env.ctype, out))
}

fn concatenate(a: TextBytes<'_>, b: TextBytes<'_>) -> Written<impl FnOnce(&mut Vec<u8>)> {
    Written(move |out: &mut Vec<u8>| {
        out.extend_from_slice(a.0);
        out.extend_from_slice(b.0);
    })
}

pub fn character_count(text: &[u8]) -> usize {
    // Counts of 8 bits fill a vector register.
    let count = |part: &[u8]| part.iter().fold(0, |count: u8, &byte| count + u8::from(starts_character(byte)));
    if text.is_ascii() { text.len() } else { text.chunks(224).map(|part| usize::from(count(part))).sum() }
}

/// Stops once the result is too long, which its caller's adapter reports.
pub fn join_texts(texts: impl Iterator<Item = String>, separator: &str) -> String {
    let mut joined = String::new();
    for (number, text) in texts.enumerate() {
        crate::interrupt::point();
        joined.extend([if number == 0 { "" } else { separator }, &text]);
        if joined.len() > MAX_STRING_BYTES {
            break;
        }
    }
    joined
}
