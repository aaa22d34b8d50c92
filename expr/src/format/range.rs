//! The text of ranges.

use super::nested::{needs_quotes, quote};
use super::{is_space, parse_text, write_text};
use crate::{Bound, Environment, Range, Result, SqlType, Subtype, Value, error};

pub fn parse(text: &str, subtype: Subtype, env: &Environment) -> Result<Range> {
    let malformed =
        |detail: &str| error!(INVALID_TEXT_REPRESENTATION, "malformed range literal: \"{text}\"").with_detail(detail);
    let trimmed = text.trim_matches(is_space);
    if trimmed.eq_ignore_ascii_case("empty") {
        return Ok(Range::Empty);
    }
    let rest =
        trimmed.strip_prefix(['[', '(']).ok_or_else(|| malformed("A range is \"empty\", or starts with [ or (."))?;
    let unclosed = || malformed("A range ends with ] or ).");
    let (lower, rest) = split_bound(rest).ok_or_else(unclosed)?;
    let rest = rest.strip_prefix(',').ok_or_else(|| malformed("A comma must follow the lower bound."))?;
    let (upper, end) = split_bound(rest).ok_or_else(unclosed)?;
    if !matches!(end, "]" | ")") {
        return Err(malformed("Only ] or ) may follow the upper bound."));
    }
    let value = |bound: Option<String>| bound.map_or(Ok(Value::Null), |text| parse_text(&text, subtype.ty(), env));
    let lower = Bound::lower(value(lower)?, trimmed.starts_with('['));
    Range::new(lower, Bound::upper(value(upper)?, end == "]"), subtype)
}

/// The text of a bound if there is one, and the rest from the mark that ends it.
fn split_bound(text: &str) -> Option<(Option<String>, &str)> {
    let mut bound = String::new();
    let mut is_quoted = false;
    let mut characters = text.char_indices().peekable();
    loop {
        match characters.next()? {
            (at, ',' | ')' | ']') if !is_quoted => return Some(((at > 0).then_some(bound), &text[at..])),
            (_, '\\') => bound.push(characters.next()?.1),
            (_, '"') if is_quoted && characters.next_if(|(_, next)| *next == '"').is_some() => bound.push('"'),
            (_, '"') => is_quoted = !is_quoted,
            (_, other) => bound.push(other),
        }
    }
}

/// `ty` is that of the bounds.
pub fn write(range: &Range, ty: &SqlType, env: &Environment, out: &mut Vec<u8>) {
    let Range::Between { lower, upper } = range else { return out.extend_from_slice(b"empty") };
    let write_bound = |bound: &Bound, out: &mut Vec<u8>| {
        let Some(value) = bound.value() else { return };
        let start = out.len();
        write_text(value, ty, env, out);
        if needs_quotes(&out[start..], b"()[]") {
            quote(out, start, |byte| byte);
        }
    };
    out.push(if range.includes_lower() { b'[' } else { b'(' });
    write_bound(lower, out);
    out.push(b',');
    write_bound(upper, out);
    out.push(if range.includes_upper() { b']' } else { b')' });
}
