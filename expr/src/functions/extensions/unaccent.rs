//! `unaccent`. Its table follows from Unicode's character data and from CLDR's transliteration of Latin to ASCII.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::functions::Registry;
use crate::functions::adapter::rowwise;
use crate::{Result, bail, interrupt};

/// Each line has some characters, a tab, and in brackets what they become.
static REPLACEMENTS: LazyLock<HashMap<char, &str>> = LazyLock::new(|| {
    let lines = include_str!("unaccent.txt").lines().filter_map(|line| line.split_once('\t'));
    lines.flat_map(|(accented, plain)| accented.chars().map(move |it| (it, &plain[1..plain.len() - 1]))).collect()
});

pub fn register(functions: &mut Registry) {
    functions
        .scalar("unaccent", "Removes accents, and spells out ligatures. The only dictionary is `unaccent`.")
        .overload(rowwise(unaccent).linear())
        .overload(rowwise(by_dictionary));
}

fn unaccent(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match if character.is_ascii() { None } else { REPLACEMENTS.get(&character) } {
            Some(replacement) => plain.push_str(replacement),
            None => plain.push(character),
        }
    }
    interrupt::point();
    plain
}

fn by_dictionary(dictionary: &str, text: &str) -> Result<String> {
    if !["unaccent", "public.unaccent"].contains(&dictionary) {
        bail!(UNDEFINED_OBJECT, "text search dictionary \"{dictionary}\" does not exist");
    }
    Ok(unaccent(text))
}
