//! SIMILAR TO, as a regular expression.

use crate::{Result, bail, error};

/// What stands between two escaped quotes becomes the only group.
pub fn similar_to_escape(pattern: &str, escape: &str) -> Result<String> {
    if escape.chars().count() > 1 {
        return Err(error!(INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .with_hint("Escape string must be empty or one character."));
    }
    let (mut out, mut quotes) = ("^(?:".to_owned(), ["){1,1}?(", "){1,1}(?:"].into_iter());
    // How deep in brackets, and where in `out` the outermost opened.
    let (mut depth, mut opened) = (0, 0);
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if escape.starts_with(character) => match characters.next() {
                Some('"') if depth == 0 => match quotes.next() {
                    Some(separator) => out += separator,
                    None => bail!(
                        INVALID_USE_OF_ESCAPE_CHARACTER,
                        "SQL regular expression may not contain more than two escape-double-quote separators"
                    ),
                },
                Some(escaped) => out.extend(['\\', escaped]),
                None => {}
            },
            '\\' => out += "\\\\",
            '[' => {
                opened = if depth == 0 { out.len() } else { opened };
                depth += 1;
                out.push('[');
            }
            _ if depth > 0 => {
                depth -= i32::from(character == ']' && !matches!(&out[opened..], "[" | "[^"));
                out.push(character);
            }
            '%' => out += ".*",
            '_' => out.push('.'),
            '(' => out += "(?:",
            '.' | '^' | '$' => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    Ok(out + ")$")
}
