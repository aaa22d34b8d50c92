//! Searching, trimming, padding, splitting and otherwise editing strings.

use std::borrow::Cow;

use memchr::memmem;
use unicode_normalization::UnicodeNormalization;

use super::Registry;
use super::adapter::{Call, TextBytes, Written, check_length, rowwise, set_of_nullable};
use super::locales::{Case, in_case};
use super::strings::{casefold, character_count, character_offset, substring, substring_from};
use crate::modifier::MAX_STRING_BYTES;
use crate::regexp::is_alphanumeric;
use crate::{Array, Environment, Result, SqlType, Value, bail, error};

pub fn register(functions: &mut Registry) {
    let bytes = || rowwise(|text: TextBytes| text.0.len() as i32);
    functions
        .scalar("octet_length", "The number of bytes.")
        .overload(bytes())
        .overload(bytes().takes([SqlType::Bpchar(None)]))
        .overload(bytes().takes([SqlType::Bytea]));
    let bits = || rowwise(|text: TextBytes| (text.0.len() as i32).saturating_mul(8));
    functions.scalar("bit_length", "The number of bits.").overload(bits()).overload(bits().takes([SqlType::Bytea]));
    functions
        .scalar("btrim", "Removes spaces, or the given characters, from both ends.")
        .overload(rowwise(trim::<true, true>).linear())
        .defaults(&[" "]);
    functions
        .scalar("ltrim", "Removes spaces, or the given characters, from the start.")
        .overload(rowwise(trim::<true, false>))
        .defaults(&[" "]);
    functions
        .scalar("rtrim", "Removes spaces, or the given characters, from the end.")
        .overload(rowwise(trim::<false, true>))
        .defaults(&[" "]);
    functions
        .scalar("lpad", "Fills on the left, or cuts, to a length.")
        .overload(rowwise(pad::<true>).safe_when(count_is_modest))
        .defaults(&[" "]);
    functions
        .scalar("rpad", "Fills on the right, or cuts, to a length.")
        .overload(rowwise(pad::<false>).safe_when(count_is_modest))
        .defaults(&[" "]);
    functions.scalar("left", "The first n characters, or all but the last -n.").overload(rowwise(left).linear());
    functions.scalar("right", "The last n characters, or all but the first -n.").overload(rowwise(right).linear());
    for name in ["strpos", "position"] {
        functions.scalar(name, "Where the second string first occurs in the first, or 0.").overload(rowwise(
            |text: TextBytes, sought: TextBytes| {
                memmem::find(text.0, sought.0).map_or(0, |offset| character_count(&text.0[..offset]) as i32 + 1)
            },
        ));
    }
    for name in ["starts_with", "^@"] {
        functions
            .scalar(name, "Whether the first string starts with the second.")
            .overload(rowwise(|text: TextBytes, start: TextBytes| text.0.starts_with(start.0)).linear());
    }
    functions
        .scalar("replace", "Replaces each occurrence of the second string with the third.")
        .overload(rowwise(replace));
    functions
        .scalar("translate", "Replaces each character of the second string with its counterpart in the third.")
        .overload(rowwise(translate));
    functions
        .scalar(
            "overlay",
            "Replaces the characters from a position on, for a count that defaults to the replacement's length.",
        )
        .overload(rowwise(overlay))
        .overload(rowwise(|text: TextBytes, new: TextBytes, start: i32| {
            overlay(text, new, start, character_count(new.0) as i32)
        }));
    functions.scalar("repeat", "Repeats a string.").overload(rowwise(repeat).safe_when(count_is_modest));
    functions
        .scalar("reverse", "Reverses the characters.")
        .overload(rowwise(|text: &str| text.chars().rev().collect::<String>()));
    functions
        .scalar("initcap", "Puts the first letter of each word in upper case, and the rest in lower.")
        .following_collation()
        .overload(rowwise(initcap));
    functions.scalar("casefold", "Folds case, for comparison.").following_collation().overload(rowwise(casefold));
    functions
        .scalar("ascii", "The code point of the first character.")
        .overload(rowwise(|text: &str| text.chars().next().map_or(0, |first| first as i32)));
    functions.scalar("chr", "The character with a code point.").overload(rowwise(character));
    functions
        .scalar("normalize", "Converts to a Unicode normal form.")
        .overload(rowwise(normalize).safe_when(form_is_known))
        .defaults(&["NFC"]);
    functions
        .scalar("is_normalized", "IS NORMALIZED: whether a string is in a Unicode normal form.")
        .overload(
            rowwise(|text: &str, form: &str| normalize(text, form).map(|normal| normal == text))
                .safe_when(form_is_known),
        )
        .defaults(&["NFC"]);
    functions
        .scalar("split_part", "The nth field between delimiters, or the -nth from the end.")
        .overload(rowwise(split_part).safe_when(|call| call.literal(2).is_some_and(|field| field.as_int() != Some(0))));
    let list = |text: &str, delimiter: Option<&str>, null: Option<&str>| Array::list(split(text, delimiter, null));
    functions
        .scalar(
            "string_to_array",
            "Splits at a delimiter, or into characters if that is NULL. Fields equal to a third argument become NULL.",
        )
        .overload(rowwise(list).returns(SqlType::array(SqlType::Text)))
        .overload(
            rowwise(move |text: &str, delimiter: Option<&str>| list(text, delimiter, None))
                .returns(SqlType::array(SqlType::Text)),
        );
    functions.set_returning("string_to_table", "Like `string_to_array`, with a row for each field.");
    for count in [2, 3] {
        functions.more("string_to_table").overload(set_of_nullable(
            vec![SqlType::Text; count],
            SqlType::Text,
            |args, _| {
                let text = |position: usize| args.get(position).and_then(Value::as_text);
                Ok(split(text(0).unwrap_or_default(), text(1), text(2)).into_iter().map(Ok))
            },
        ));
    }
}

fn form_is_known(call: &Call) -> bool {
    call.literal(1).and_then(Value::as_text).is_some_and(|form| normalize("", form).is_ok())
}

fn count_is_modest(call: &Call) -> bool {
    call.literal(1).and_then(Value::as_int).is_some_and(|count| count <= 1000)
}

fn trim<'a, const START: bool, const END: bool>(text: &'a str, characters: &str) -> &'a str {
    let unwanted = |character: char| {
        crate::interrupt::point();
        characters.chars().any(|listed| listed == character)
    };
    let text = if START { text.trim_start_matches(unwanted) } else { text };
    if END { text.trim_end_matches(unwanted) } else { text }
}

fn pad<const LEFT: bool>(
    text: TextBytes<'_>,
    length: i32,
    fill: TextBytes<'_>,
) -> Result<Written<impl FnOnce(&mut Vec<u8>)>> {
    let length = length.max(0) as usize;
    check_length(length * 4)?;
    let text = &text.0[..character_offset(text.0, length)];
    let (missing, period) = (length - character_count(text), character_count(fill.0));
    let bytes = missing
        .checked_div(period)
        .map_or(0, |whole| whole * fill.0.len() + character_offset(fill.0, missing % period));
    Ok(Written(move |out: &mut Vec<u8>| {
        out.extend_from_slice(if LEFT { b"" } else { text });
        out.extend(fill.0.iter().cycle().take(bytes));
        out.extend_from_slice(if LEFT { text } else { b"" });
    }))
}

fn repeat(TextBytes(text): TextBytes<'_>, count: i32) -> Result<Written<impl FnOnce(&mut Vec<u8>)>> {
    let bytes = text.len() * count.max(0) as usize;
    check_length(bytes)?;
    Ok(Written(move |out: &mut Vec<u8>| {
        out.extend_from_slice(&text[..text.len().min(bytes)]);
        while out.len() < bytes {
            crate::interrupt::point();
            out.extend_from_within(..out.len().min(bytes - out.len()));
        }
    }))
}

fn from_end(text: &[u8], count: i32) -> usize {
    character_count(text).saturating_sub(count.unsigned_abs() as usize)
}

fn left(TextBytes(text): TextBytes<'_>, count: i32) -> TextBytes<'_> {
    TextBytes(&text[..character_offset(text, if count < 0 { from_end(text, count) } else { count as usize })])
}

fn right(TextBytes(text): TextBytes<'_>, count: i32) -> TextBytes<'_> {
    let skipped = match count {
        // PostgreSQL's negation overflows.
        i32::MIN => 0,
        _ if count < 0 => count.unsigned_abs() as usize,
        _ => from_end(text, count),
    };
    TextBytes(&text[character_offset(text, skipped)..])
}

fn replace(
    TextBytes(mut text): TextBytes<'_>,
    old: TextBytes<'_>,
    new: TextBytes<'_>,
) -> Written<impl FnOnce(&mut Vec<u8>)> {
    Written(move |out: &mut Vec<u8>| {
        while let Some(offset) =
            memmem::find(text, old.0).filter(|_| !old.0.is_empty() && out.len() <= MAX_STRING_BYTES)
        {
            crate::interrupt::point();
            out.extend_from_slice(&text[..offset]);
            out.extend_from_slice(new.0);
            text = &text[offset + old.0.len()..];
        }
        out.extend_from_slice(text);
    })
}

fn translate(text: &str, old: &str, new: &str) -> Written<impl FnOnce(&mut Vec<u8>)> {
    let map =
        move |own: char| old.chars().position(|listed| listed == own).map_or(Some(own), |place| new.chars().nth(place));
    Written(move |out: &mut Vec<u8>| {
        let mapped = text.chars().inspect(|_| crate::interrupt::point()).filter_map(map);
        mapped.for_each(|it| out.extend_from_slice(it.encode_utf8(&mut [0; 4]).as_bytes()))
    })
}

fn overlay(text: TextBytes, new: TextBytes, start: i32, count: i32) -> Result<String> {
    let before = substring(text, 1, start.saturating_sub(1))?;
    let end = start.checked_add(count).ok_or_else(|| crate::Error::out_of_range("integer"))?;
    Ok(String::from_utf8_lossy(&[before.0, new.0, substring_from(text, end).0].concat()).into_owned())
}

fn initcap(env: &Environment, text: &str) -> String {
    if let crate::Ctype::Icu(language) = env.ctype {
        return in_case(text, Case::Title, language);
    }
    let mut within_word = false;
    let map = |own: char| {
        let mapped = if within_word { env.ctype.lower(own) } else { env.ctype.upper(own) };
        within_word = is_alphanumeric(own, env.ctype);
        mapped
    };
    text.chars().map(map).collect()
}

fn character(code: i32) -> Result<String> {
    match code {
        ..0 => bail!(INVALID_PARAMETER_VALUE, "character number must be positive"),
        0 => bail!(PROGRAM_LIMIT_EXCEEDED, "null character not permitted"),
        _ => char::from_u32(code as u32)
            .map(String::from)
            .ok_or_else(|| error!(PROGRAM_LIMIT_EXCEEDED, "requested character not valid for encoding: {code}")),
    }
}

fn normalize<'a>(text: &'a str, form: &str) -> Result<Cow<'a, str>> {
    Ok(match form.to_ascii_uppercase().as_str() {
        "NFC" => text.nfc().collect(),
        "NFD" => text.nfd().collect(),
        "NFKC" => text.nfkc().collect(),
        "NFKD" => text.nfkd().collect(),
        _ => bail!(INVALID_PARAMETER_VALUE, "invalid normalization form: {form}"),
    })
}

fn split_part<'a>(text: &'a str, delimiter: &str, field: i32) -> Result<&'a str> {
    let position = match field {
        0 => bail!(INVALID_PARAMETER_VALUE, "field position must not be zero"),
        _ if delimiter.is_empty() => return Ok(if matches!(field, 1 | -1) { text } else { "" }),
        1.. => Some(field as usize - 1),
        _ => text.split(delimiter).count().checked_sub(field.unsigned_abs() as usize),
    };
    let nth = |position: usize| match delimiter.as_bytes() {
        // A search for a string takes longer to set up than this takes to run.
        &[byte] => {
            let mut ends = memchr::memchr_iter(byte, text.as_bytes());
            let start = position.checked_sub(1).map_or(Some(0), |before| Some(ends.nth(before)? + 1))?;
            Some(&text[start..ends.next().unwrap_or(text.len())])
        }
        _ => text.split(delimiter).nth(position),
    };
    Ok(position.and_then(nth).unwrap_or_default())
}

fn split(text: &str, delimiter: Option<&str>, null: Option<&str>) -> Vec<Value> {
    let value = |field: &str| {
        crate::interrupt::point();
        if Some(field) == null { Value::Null } else { Value::text(field) }
    };
    match delimiter {
        _ if text.is_empty() => Vec::new(),
        None => text.split_inclusive(|_| true).map(value).collect(),
        Some("") => vec![value(text)],
        Some(delimiter) => text.split(delimiter).map(value).collect(),
    }
}
