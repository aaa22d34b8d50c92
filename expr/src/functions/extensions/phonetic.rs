//! The codes of `fuzzystrmatch` for how an English name sounds.

use super::double_metaphone::double_metaphone;
use super::metaphone::metaphone;
use crate::functions::Registry;
use crate::functions::adapter::rowwise;

const SOUNDEX_LENGTH: usize = 4;

pub fn register(functions: &mut Registry) {
    for name in ["soundex", "text_soundex"] {
        functions.scalar(name, "A letter and three digits for how a name sounds.").overload(rowwise(soundex).linear());
    }
    functions
        .scalar("difference", "How many of the four places of two Soundex codes agree.")
        .overload(rowwise(difference).linear());
    functions
        .scalar("metaphone", "A code for how a name sounds, of at most so many letters.")
        .overload(rowwise(metaphone));
    functions
        .scalar("dmetaphone", "The Double Metaphone code of a name.")
        .overload(rowwise(|name: &str| double_metaphone(name)[0].clone()));
    functions
        .scalar("dmetaphone_alt", "Its alternative code.")
        .overload(rowwise(|name: &str| double_metaphone(name)[1].clone()));
}

fn soundex(name: &str) -> String {
    let digit = |byte: u8| match byte.to_ascii_uppercase() {
        letter @ b'A'..=b'Z' => b"01230120022455012623010202"[usize::from(letter - b'A')],
        other => other,
    };
    let Some(start) = name.find(|it: char| it.is_ascii_alphabetic()) else { return String::new() };
    let letters = &name.as_bytes()[start..];
    let pairs = letters.windows(2).filter(|pair| pair[1].is_ascii_alphabetic() && digit(pair[1]) != digit(pair[0]));
    let digits = pairs.map(|pair| digit(pair[1])).filter(|&digit| digit != b'0').chain(std::iter::repeat(b'0'));
    [letters[0].to_ascii_uppercase()].into_iter().chain(digits).take(SOUNDEX_LENGTH).map(char::from).collect()
}

fn difference(a: &str, b: &str) -> i32 {
    let (a, b) = (soundex(a), soundex(b));
    (0..SOUNDEX_LENGTH).filter(|&place| a.as_bytes().get(place) == b.as_bytes().get(place)).count() as i32
}
