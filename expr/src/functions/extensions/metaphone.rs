//! Metaphone, in PostgreSQL's variant, whose codes differ from those of the libraries.

use crate::{Result, bail};

const MAX_BYTES: usize = 255;

pub fn metaphone(name: &str, most: i32) -> Result<String> {
    if name.is_empty() {
        return Ok(String::new());
    } else if name.len() > MAX_BYTES {
        bail!(INVALID_PARAMETER_VALUE, "argument exceeds the maximum length of {MAX_BYTES} bytes");
    } else if most > MAX_BYTES as i32 {
        bail!(INVALID_PARAMETER_VALUE, "output exceeds the maximum length of {MAX_BYTES} bytes");
    } else if most <= 0 {
        bail!(ZERO_LENGTH_CHARACTER_STRING, "output cannot be empty string");
    }
    let word = name.to_ascii_uppercase().into_bytes();
    let Some(start) = word.iter().position(u8::is_ascii_alphabetic) else { return Ok(String::new()) };
    let (first, taken) = opening(&word[start..]);
    let (mut code, mut place) = (String::from_iter(first.map(char::from)), start + taken);
    while place < word.len() && code.len() < most as usize {
        let (sounds, taken) = sound(&word[..place], &word[place..]);
        code.push_str(sounds);
        place += taken;
    }
    code.truncate(most as usize);
    Ok(code)
}

fn is_vowel(letter: Option<&u8>) -> bool {
    letter.is_some_and(|letter| b"AEIOU".contains(letter))
}

/// What the first letters sound as, if they are special there, and how many they are.
fn opening(word: &[u8]) -> (Option<u8>, usize) {
    match word {
        [b'A', b'E', ..] => (Some(b'E'), 2),
        [b'G' | b'K' | b'P', b'N', ..] => (Some(b'N'), 2),
        [b'W', next @ (b'H' | b'R'), ..] => (Some(*next), 2),
        [b'W', next, ..] if is_vowel(Some(next)) => (Some(b'W'), 2),
        [b'X', ..] => (Some(b'S'), 1),
        [first, ..] if is_vowel(Some(first)) => (Some(*first), 1),
        _ => (None, 0),
    }
}

/// What the start of `rest` sounds as after `before`, and how many letters that takes.
fn sound<'a>(before: &[u8], rest: &'a [u8]) -> (&'a str, usize) {
    let back = |distance: usize| before.len().checked_sub(distance).map_or(0, |place| before[place]);
    let (last, is_soft) = (back(1), |letter: &u8| b"EIY".contains(letter));
    let sounds = match rest {
        [letter, ..] if *letter == last && last != b'C' => "",
        [b'B', ..] if last == b'M' => "",
        [b'C', b'I', b'A', ..] => return ("X", 2),
        [b'C', next, ..] if is_soft(next) => return (if last == b'S' { "" } else { "S" }, 2),
        [b'C', b'H', after @ ..] => return (if last == b'S' || after.starts_with(b"R") { "K" } else { "X" }, 2),
        [b'D', b'G', next, ..] if is_soft(next) => return ("J", 2),
        [b'D', ..] => "T",
        [b'G', b'H', ..] if b"BDH".contains(&back(3)) || back(4) == b'H' => "",
        [b'G', b'H', ..] => return ("F", 2),
        [b'G', b'N', after @ ..] if !after.first().is_some_and(u8::is_ascii_alphabetic) || after.starts_with(b"ED") => {
            ""
        }
        [b'G', next, ..] if is_soft(next) && last != b'G' => "J",
        [b'K', ..] if last == b'C' => "",
        [b'C' | b'G' | b'K' | b'Q', ..] => "K",
        [b'H', ..] if is_vowel(rest.get(1)) && !b"CGPST".contains(&last) => "H",
        [b'P', b'H', ..] | [b'V', ..] => "F",
        [b'S' | b'T', b'I', b'O' | b'A', ..] => "X",
        [b'S', b'H', ..] => return ("X", 2),
        [b'S', b'C', b'H', b'W', ..] => return ("X", 3),
        [b'T', b'H', ..] => return ("0", 2),
        [b'X', ..] => "KS",
        [b'Z', ..] => "S",
        [b'W' | b'Y', ..] if !is_vowel(rest.get(1)) => "",
        [letter, ..] if b"BFJLMNPRSTWY".contains(letter) => str::from_utf8(&rest[..1]).unwrap_or_default(),
        _ => "",
    };
    (sounds, 1)
}
