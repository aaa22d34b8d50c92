//! The sets of characters that a pattern can name, under each collation.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use crate::Ctype;
use crate::interrupt::uninterrupted;

pub type Set = ClassUnicode;

/// No character above it has another case.
const LAST_CASED: char = '\u{1ffff}';

pub fn range(first: char, last: char) -> Set {
    Set::new([ClassUnicodeRange::new(first, last)])
}

pub fn contains(set: &Set, character: char) -> bool {
    let ranges = set.ranges();
    ranges.get(ranges.partition_point(|range| range.end() < character)).is_some_and(|range| range.start() <= character)
}

pub fn complement(mut set: Set) -> Set {
    set.negate();
    set
}

/// Such as `alpha`.
pub fn named(name: &str, ctype: Ctype) -> Option<Set> {
    const LIBC_SPACE: &str = r"[\s--[\x85\xa0\u2007\u202f]]";
    let (is_libc, is_icu) = (ctype == Ctype::Libc, matches!(ctype, Ctype::Icu(_)));
    let written = match name {
        // These are the same under every collation.
        "ascii" => return Some(range('\0', '\x7f')),
        "cntrl" => return Some(parse(r"\p{Cc}")),
        "blank" => r"\t\x20",
        "xdigit" => "0-9a-fA-F",
        "word" => {
            let mut word = named("alnum", ctype)?;
            word.union(&range('_', '_'));
            return Some(word);
        }
        "alnum" if is_icu => r"\p{L}\p{Nd}",
        "alpha" if is_icu => r"\p{L}",
        "digit" if is_icu => r"\p{Nd}",
        "graph" if is_icu => r"^\p{Cc}\p{Cf}\p{Cn}\p{Z}",
        "lower" if is_icu => r"\p{Ll}",
        "print" if is_icu => r"^\p{C}",
        "punct" if is_icu => r"\p{P}",
        "space" if is_icu => r"\s\x1c-\x1f",
        "upper" if is_icu => r"\p{Lu}",
        "digit" => "0-9",
        "alnum" if is_libc => r"\p{Alphabetic}\p{Nd}",
        "alnum" => r"\p{Alphabetic}0-9",
        "alpha" if is_libc => r"\p{Alphabetic}\p{Nd}--0-9",
        "alpha" => r"\p{Alphabetic}",
        "graph" if is_libc => &format!(r"^\p{{Cc}}\p{{Cn}}{LIBC_SPACE}"),
        "graph" => r"^\p{Cc}\p{Cn}\s",
        "lower" if is_libc => r"\p{Lowercase}ǅǈǋǲ",
        "lower" => r"\p{Lowercase}",
        "print" => r"^\p{Cc}\p{Cn}\p{Zl}\p{Zp}",
        "punct" if is_libc => &format!(r"^\p{{Cc}}\p{{Cn}}\p{{Alphabetic}}\p{{Nd}}{LIBC_SPACE}"),
        "punct" => r"\p{P}\p{S}--\p{Alphabetic}",
        "space" if is_libc => LIBC_SPACE,
        "space" => r"\s",
        "upper" if is_libc => r"\p{Uppercase}\p{Lt}",
        "upper" => r"\p{Uppercase}",
        _ => return None,
    };
    let mut set = parse(written);
    if ctype == Ctype::Ascii {
        set.intersect(&range('\0', '\x7f'));
    }
    Some(set)
}

/// What stands between brackets, in the syntax of the `regex` crates.
fn parse(items: &str) -> Set {
    match regex_syntax::parse(&format!("[{items}]")).map(regex_syntax::hir::Hir::into_kind) {
        Ok(HirKind::Class(Class::Unicode(set))) => set,
        other => panic!("[{items}] is {other:?}"),
    }
}

pub fn is_alphanumeric(character: char, ctype: Ctype) -> bool {
    static DIGITS: LazyLock<Set> = LazyLock::new(|| uninterrupted(|| parse(r"\p{Nd}")));
    static LETTERS: LazyLock<Set> = LazyLock::new(|| uninterrupted(|| parse(r"\p{L}")));
    match ctype {
        _ if character.is_ascii() => character.is_ascii_alphanumeric(),
        Ctype::Ascii => false,
        Ctype::Icu(_) => contains(&LETTERS, character) || contains(&DIGITS, character),
        Ctype::Builtin => character.is_alphabetic(),
        Ctype::Libc => character.is_alphabetic() || contains(&DIGITS, character),
    }
}

pub fn is_word_character(character: char, ctype: Ctype) -> bool {
    character == '_' || is_alphanumeric(character, ctype)
}

/// Its lower and its upper case. A title-case letter such as `ǅ` is neither.
pub fn cases(character: char, ctype: Ctype) -> Set {
    Set::new([ctype.lower(character), ctype.upper(character)].map(|case| ClassUnicodeRange::new(case, case)))
}

/// A range, and the cases of its members.
pub fn range_with_cases(first: char, last: char, ctype: Ctype) -> Set {
    let cases = (first..=last.min(LAST_CASED)).flat_map(|member| [ctype.lower(member), ctype.upper(member)]);
    let outside = cases.filter(|case| !(first..=last).contains(case)).map(|case| ClassUnicodeRange::new(case, case));
    Set::new(outside.chain([ClassUnicodeRange::new(first, last)]))
}
