//! Checks JSON text and finds its members, without building anything.

use super::json::parse_json;
use crate::{Data, Documents, Packed, Strings, Value, Vector};

/// Deeper documents are left to the parser, which knows the limit.
const MAX_DEPTH: usize = 32;
/// Longer numbers may lie beyond `numeric`.
const MAX_DIGITS: usize = 100;

/// The texts as `jsonb`, if all are plainly valid.
pub fn unparsed_documents(texts: &Vector) -> Option<Data> {
    let Data::Bytes(strings) = &texts.data else { return None };
    let is_valid = |(row, text): (usize, &[u8])| {
        crate::interrupt::point();
        !texts.is_valid(row)
            || checked_value(text, 0).is_some_and(|rest| skip_space(rest).is_empty())
            || parse(text) != Value::Null
    };
    strings.iter().enumerate().all(is_valid).then(|| documents(strings.clone()))
}

/// The texts have been checked.
pub fn documents(texts: Strings) -> Data {
    Packed::Documents(Documents { texts, parse }).into()
}

fn parse(text: &[u8]) -> Value {
    let document = std::str::from_utf8(text).ok().and_then(|text| parse_json(text).ok());
    document.map_or(Value::Null, |document| Value::Json(document.into()))
}

#[inline]
fn skip_space(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = text {
        text = rest;
    }
    text
}

/// What follows the value at the start. `None` if it is invalid, or unusual enough to need the parser.
fn checked_value(text: &[u8], depth: usize) -> Option<&[u8]> {
    let text = skip_space(text);
    match text.split_first()? {
        (b'"', rest) => checked_string(rest),
        (&open @ (b'{' | b'['), rest) if depth < MAX_DEPTH => {
            let close = if open == b'{' { b'}' } else { b']' };
            let mut rest = skip_space(rest);
            if let Some(after) = rest.strip_prefix(&[close]) {
                return Some(after);
            }
            loop {
                if open == b'{' {
                    rest = checked_string(skip_space(rest).strip_prefix(b"\"")?)?;
                    rest = skip_space(rest).strip_prefix(b":")?;
                }
                match skip_space(checked_value(rest, depth + 1)?).split_first()? {
                    (b',', after) => rest = after,
                    (&mark, after) => return (mark == close).then_some(after),
                }
            }
        }
        (b't', _) => text.strip_prefix(b"true"),
        (b'f', _) => text.strip_prefix(b"false"),
        (b'n', _) => text.strip_prefix(b"null"),
        _ => checked_number(text),
    }
}

fn checked_number(text: &[u8]) -> Option<&[u8]> {
    fn digits(text: &[u8], most: usize) -> Option<&[u8]> {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (1..=most).contains(&count).then(|| &text[count..])
    }

    let whole = text.strip_prefix(b"-").unwrap_or(text);
    let mut rest = digits(whole, if whole.starts_with(b"0") { 1 } else { MAX_DIGITS })?;
    if let [b'.', fraction @ ..] = rest {
        rest = digits(fraction, MAX_DIGITS)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => digits(exponent, 3),
        _ => Some(rest),
    }
}

/// What follows a string, given what follows its opening quote.
#[inline]
fn checked_string(mut text: &[u8]) -> Option<&[u8]> {
    loop {
        text = match &text[plain_length(text)..] {
            [b'"', rest @ ..] => return Some(rest),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', rest @ ..] => rest,
            [b'\\', b'u', rest @ ..] => {
                let (digits, rest) = rest.split_first_chunk::<4>()?;
                let unit =
                    digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))?;
                char::from_u32(unit).filter(|&character| character != '\0').map(|_| rest)?
            }
            _ => return None,
        };
    }
}

/// The bytes before the first quote, backslash or control character. Looks at eight at a time.
#[inline]
fn plain_length(text: &[u8]) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    // The high bit of the first byte that is less than `limit`, and perhaps of later ones.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let (words, rest) = text.as_chunks::<8>();
    for (number, &word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        let found = below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1);
        if found != 0 {
            return number * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

/// The same for a string that is known to be valid, and whether it has an escape.
#[inline]
fn skip_string(mut text: &[u8]) -> Option<(&[u8], bool)> {
    let mut has_escape = false;
    loop {
        match &text[plain_length(text)..] {
            [b'"', rest @ ..] => return Some((rest, has_escape)),
            [_, _, rest @ ..] => (text, has_escape) = (rest, true),
            _ => return None,
        }
    }
}

/// From the comma or closing mark that follows a valid value.
#[inline]
fn skip_value(mut text: &[u8]) -> Option<&[u8]> {
    let mut depth = 0_usize;
    loop {
        let (&byte, mut rest) = text.split_first()?;
        match byte {
            b'"' => rest = skip_string(rest)?.0,
            b',' | b']' | b'}' if depth == 0 => return Some(text),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        text = rest;
    }
}

/// The text of a member of a valid document, if that is an object. The last of equal keys counts.
pub fn member<'a>(document: &'a [u8], key: &str) -> Option<&'a [u8]> {
    let (mut rest, mut found) = (skip_space(document).strip_prefix(b"{")?, None);
    while let quoted @ [b'"', name @ ..] = skip_space(rest) {
        let (after, has_escape) = skip_string(name)?;
        let is_wanted = if has_escape {
            is_string(&quoted[..quoted.len() - after.len()], key)
        } else {
            name[..name.len() - after.len() - 1] == *key.as_bytes()
        };
        let value = skip_space(after).get(1..)?;
        rest = skip_value(value)?;
        if is_wanted {
            found = Some(value[..value.len() - rest.len()].trim_ascii());
        }
        rest = &rest[1..];
    }
    found
}

#[cold]
fn is_string(quoted: &[u8], wanted: &str) -> bool {
    matches!(parse(quoted), Value::Json(json) if matches!(&*json, crate::Json::String(own) if own == wanted))
}
