//! Finds the comments and the quoted strings of a text, and decodes the strings.
//! sqlparser tokenizes only what lies between them.
//!
//! A string goes on at a quote on a later line, and its first part decides how all are read. So this is one string, of a
//! tab, a quote and `é`, whose two bytes lie in different parts:
//!
//! ```sql
//! E'\t' -- a comment
//! '\'\xc3'
//! '\xa9'
//! ```

use std::ops::Range;

use veer_expr::format::checked_text;
use veer_expr::{Error, Result, bail, error, interrupt};

pub const OPERATOR_CHARACTERS: &str = "+-*/<>=~!@#%^&|`?";

pub struct Literal {
    /// Its bytes in the text, with its prefix and all its parts.
    pub range: Range<usize>,
    pub kind: Kind,
    pub value: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// `N'a'`, which is a `char`.
    National,
    /// `B'101'`
    Binary,
    /// `X'1f'`
    Hexadecimal,
    /// `E'\n'`
    Escaped,
    /// `U&'\000a'`
    Unicode,
    /// `U&"\0061"`, which is a name.
    UnicodeName,
    /// It has no value. sqlparser would take the start of one for the end of an operator, as in `a ||/* b */ c`.
    Comment,
    /// Operators with `&>` in them, after which sqlparser would swallow a character.
    Operators,
}

/// The first string or comment from the byte `start` on, which lies between tokens.
pub fn next_literal(text: &str, mut start: usize) -> Result<Option<Literal>> {
    while start < text.len() {
        interrupt::point();
        let (before, rest) = text.split_at(start);
        let position = || before.chars().count() + 1;
        let (kind, prefix) = match rest.as_bytes() {
            [b'\'', ..] => (Kind::Plain, 0),
            [b'n' | b'N', b'\'', ..] => (Kind::National, 1),
            [b'b' | b'B', b'\'', ..] => (Kind::Binary, 1),
            [b'x' | b'X', b'\'', ..] => (Kind::Hexadecimal, 1),
            [b'e' | b'E', b'\'', ..] => (Kind::Escaped, 1),
            [b'u' | b'U', b'&', b'\'', ..] => (Kind::Unicode, 2),
            [b'u' | b'U', b'&', b'"', ..] => (Kind::UnicodeName, 2),
            [b'-', b'-', ..] | [b'/', b'*', ..] => {
                let unclosed = || error!(SYNTAX_ERROR, "unterminated /* comment").at(position());
                let range = start..start + comment_length(rest).ok_or_else(unclosed)?;
                return Ok(Some(Literal { range, kind: Kind::Comment, value: String::new() }));
            }
            [first, ..] if OPERATOR_CHARACTERS.as_bytes().contains(first) => {
                let run = operator_run(rest);
                if run.contains("&>") {
                    return Ok(Some(Literal {
                        range: start..start + run.len(),
                        kind: Kind::Operators,
                        value: run.to_owned(),
                    }));
                }
                start += run.len();
                continue;
            }
            _ => {
                start += other_token_length(rest);
                continue;
            }
        };
        let (value, after) = read(&rest[prefix..], kind).map_err(|it| it.at(position()))?;
        return Ok(Some(Literal { range: start..text.len() - after.len(), kind, value }));
    }
    Ok(None)
}

/// The operator characters that start `text`, up to any comment.
fn operator_run(text: &str) -> &str {
    let is_part = |rest: &[u8]| {
        OPERATOR_CHARACTERS.as_bytes().contains(&rest[0]) && !matches!(rest, [b'-', b'-', ..] | [b'/', b'*', ..])
    };
    &text[..(0..text.len()).take_while(|&at| is_part(&text.as_bytes()[at..])).count()]
}

fn is_name_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The bytes of what starts `text` and could hide a quote or a prefix. What is never closed reaches the end.
fn other_token_length(text: &str) -> usize {
    let through = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    match text.as_bytes() {
        [b'"', ..] => through(1, "\""),
        [b'$', rest @ ..] => {
            let tag = rest.iter().take_while(|&&byte| is_name_part(byte)).count();
            let is_quote = rest.get(tag) == Some(&b'$') && !rest[0].is_ascii_digit();
            if is_quote { through(tag + 2, &text[..tag + 2]) } else { 1 }
        }
        bytes => bytes.iter().take_while(|&&byte| is_name_part(byte) || byte == b'$').count().max(1),
    }
}

fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("--") {
        return Some(text.find(['\n', '\r']).unwrap_or(text.len()));
    }
    let mut depth = 0;
    let mut length = 0;
    while length < text.len() {
        match text.as_bytes()[length..] {
            [b'/', b'*', ..] => depth += 1,
            [b'*', b'/', ..] => depth -= 1,
            _ => {
                length += 1;
                continue;
            }
        }
        length += 2;
        if depth == 0 {
            return Some(length);
        }
    }
    None
}

/// The value of the string whose first quote starts `text`, and what follows its last.
fn read(text: &str, kind: Kind) -> Result<(String, &str)> {
    let quote = text.as_bytes()[0];
    let mut rest = &text.as_bytes()[1..];
    let mut value = Vec::new();
    loop {
        interrupt::point();
        let plain = rest.iter().position(|&byte| byte == quote || byte == b'\\' && kind == Kind::Escaped);
        let (plain, special) = rest.split_at(plain.ok_or_else(unterminated)?);
        value.extend_from_slice(plain);
        rest = &special[1..];
        if special[0] == b'\\' {
            unescape(&mut rest, &mut value)?;
        } else if let Some(after) = rest.strip_prefix(&[quote]) {
            value.push(quote);
            rest = after;
        } else if let Some(after) = continuation(rest).filter(|_| kind != Kind::UnicodeName) {
            rest = after;
        } else {
            break;
        }
    }
    let mut after = &text[text.len() - rest.len()..];
    if matches!(kind, Kind::Unicode | Kind::UnicodeName) {
        value = with_code_points(&value, own_escape(&mut after)?.unwrap_or(b'\\'))?;
    }
    Ok((checked_text(&value)?.to_owned(), after))
}

/// Takes `UESCAPE 'c'`, if that comes next.
fn own_escape(text: &mut &str) -> Result<Option<u8>> {
    let Some((word, rest)) = text.trim_start().split_at_checked(7) else { return Ok(None) };
    if !word.eq_ignore_ascii_case("uescape") || rest.starts_with(|next: char| next.is_alphanumeric() || next == '_') {
        return Ok(None);
    }
    match *rest.trim_start().as_bytes() {
        [b'\'', escape, b'\'', ..]
            if escape.is_ascii_graphic() && !escape.is_ascii_hexdigit() && !b"+'\"".contains(&escape) =>
        {
            *text = &rest.trim_start()[3..];
            Ok(Some(escape))
        }
        _ => Err(error!(SYNTAX_ERROR, "invalid Unicode escape character")),
    }
}

fn unterminated() -> Error {
    error!(SYNTAX_ERROR, "unterminated quoted string")
}

/// What follows the next quote, if only spaces, `--` comments and at least one line break come before it.
fn continuation(mut rest: &[u8]) -> Option<&[u8]> {
    let mut has_line_break = false;
    loop {
        match rest {
            [b'\'', after @ ..] if has_line_break => return Some(after),
            [b'-', b'-', ..] => rest = &rest[rest.iter().position(|byte| matches!(byte, b'\n' | b'\r'))?..],
            [space @ (b' ' | b'\t'..=b'\r'), after @ ..] => {
                has_line_break |= matches!(space, b'\n' | b'\r');
                rest = after;
            }
            _ => return None,
        }
    }
}

/// Takes up to `most` digits, and gives their value and their count.
fn number(rest: &mut &[u8], radix: u32, most: usize) -> (u32, usize) {
    let mut value = 0;
    let mut count = 0;
    for digit in rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix)) {
        value = value * radix + digit;
        count += 1;
    }
    *rest = &rest[count..];
    (value, count)
}

/// Reads what follows a backslash in `E''`.
fn unescape(rest: &mut &[u8], out: &mut Vec<u8>) -> Result<()> {
    match **rest {
        [] => return Err(unterminated()),
        [b'0'..=b'7', ..] => out.push(number(rest, 8, 3).0 as u8),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
            *rest = &rest[1..];
            out.push(number(rest, 16, 2).0 as u8);
        }
        [b'u' | b'U', ..] => push_character(rest, out, b'\\', |rest| {
            let digits = match rest.split_off_first() {
                Some(b'u') => 4,
                Some(b'U') => 8,
                _ => return Err(bad_pair()),
            };
            match number(rest, 16, digits) {
                (code, count) if count == digits => Ok(code),
                _ => Err(error!(INVALID_ESCAPE_SEQUENCE, "invalid Unicode escape")
                    .with_hint("Unicode escapes must be \\uXXXX or \\UXXXXXXXX.")),
            }
        })?,
        [letter, ..] => {
            *rest = &rest[1..];
            let control = b"btnvfr".iter().position(|&known| known == letter);
            out.push(control.map_or(letter, |position| b"\x08\t\n\x0b\x0c\r"[position]));
        }
    }
    Ok(())
}

/// Decodes the escapes of `U&''`.
fn with_code_points(mut rest: &[u8], escape: u8) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        if byte != escape {
            out.push(byte);
        } else if rest.starts_with(&[escape]) {
            out.extend(rest.split_off_first());
        } else {
            push_character(&mut rest, &mut out, escape, |rest| {
                let after_plus = rest.strip_prefix(b"+");
                let digits = if after_plus.is_some() { 6 } else { 4 };
                *rest = after_plus.unwrap_or(rest);
                match number(rest, 16, digits) {
                    (code, count) if count == digits => Ok(code),
                    _ => Err(error!(SYNTAX_ERROR, "invalid Unicode escape")
                        .with_hint("Unicode escapes must be \\XXXX or \\+XXXXXX.")),
                }
            })?;
        }
    }
    Ok(out)
}

fn bad_pair() -> Error {
    error!(SYNTAX_ERROR, "invalid Unicode surrogate pair")
}

/// Reads one escape with `code_point`, or two if they are a surrogate pair.
fn push_character(
    rest: &mut &[u8],
    out: &mut Vec<u8>,
    escape: u8,
    code_point: fn(&mut &[u8]) -> Result<u32>,
) -> Result<()> {
    let mut code = code_point(rest)?;
    if (0xd800..0xdc00).contains(&code) {
        *rest = rest.strip_prefix(&[escape]).ok_or_else(bad_pair)?;
        let low @ 0xdc00..0xe000 = code_point(rest)? else { return Err(bad_pair()) };
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
    }
    match char::from_u32(code) {
        Some('\0') | None => bail!(SYNTAX_ERROR, "invalid Unicode escape value"),
        Some(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
    }
    Ok(())
}
