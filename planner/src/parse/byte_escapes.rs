//! `E'\xc3\xa9'`: escapes that spell a character by its bytes, which sqlparser refuses.

use std::borrow::Cow;

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};
use veer_expr::Result;
use veer_expr::format::checked_text;

/// The byte, if `text` starts with an escape for one beyond ASCII. Each such escape has four characters.
fn high_byte(text: &[u8]) -> Option<u8> {
    let byte = match text {
        [b'\\', b'x', high, low, ..] => char::from(*high).to_digit(16)? * 16 + char::from(*low).to_digit(16)?,
        [b'\\', rest @ ..] => {
            rest.get(..3)?.iter().try_fold(0, |sum, &it| Some(sum * 8 + char::from(it).to_digit(8)?))?
        }
        _ => return None,
    };
    u8::try_from(byte).ok().filter(|byte| !byte.is_ascii())
}

/// Writes such characters out. Spaces follow each literal that shrinks, so that later positions stay.
pub fn written_out(text: &str) -> Result<Cow<'_, str>> {
    let is_escape = |at: usize| high_byte(&text.as_bytes()[at..]).is_some();
    if !text.match_indices('\\').any(|(at, _)| is_escape(at)) {
        return Ok(text.into());
    }
    // With the escapes made harmless, the tokenizer tells which quotes are those of such literals.
    let mask = |(at, character): (usize, char)| if at > 0 && is_escape(at - 1) { '1' } else { character };
    let masked: String = text.char_indices().map(mask).collect();
    let Ok(tokens) = Tokenizer::new(&PostgreSqlDialect {}, &masked).tokenize_with_location() else {
        return Ok(text.into());
    };
    let (mut characters, mut out, mut at) = (text.chars(), String::new(), (1, 1));
    for token in tokens {
        let mut written = String::new();
        while at < (token.span.end.line, token.span.end.column)
            && let Some(character) = characters.next()
        {
            at = if character == '\n' { (at.0 + 1, 1) } else { (at.0, at.1 + 1) };
            written.push(character);
        }
        out += &if matches!(token.token, Token::EscapedStringLiteral(_)) { decoded(&written)? } else { written };
    }
    Ok((out + characters.as_str()).into())
}

fn decoded(literal: &str) -> Result<String> {
    let (mut rest, mut bytes) = (literal.as_bytes(), Vec::new());
    while !rest.is_empty() {
        let (byte, plain) = (high_byte(rest), if rest.starts_with(b"\\\\") { 2 } else { 1 });
        bytes.extend_from_slice(byte.as_ref().map_or(&rest[..plain], std::slice::from_ref));
        rest = &rest[if byte.is_some() { 4 } else { plain }..];
    }
    let text = checked_text(&bytes)?;
    Ok(text.to_owned() + &" ".repeat(literal.chars().count() - text.chars().count()))
}
