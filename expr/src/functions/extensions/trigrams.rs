//! `pg_trgm`: how alike two texts are, by the runs of three characters that their words share.

use crate::SqlType::{Bool, Float4, Float8, Text};
use crate::cast::{CastContext, cast};
use crate::functions::adapter::{Call, rewrite, rowwise};
use crate::functions::{Registry, call};
use crate::regexp::is_alphanumeric;
use crate::{Array, Comparison, Ctype, Environment, Expr, Result, SqlType, Value, interrupt};

/// Signed, since PostgreSQL sorts them so.
type Trigram = [i8; 3];

pub fn register(functions: &mut Registry) {
    functions
        .scalar("similarity", "The share of trigrams that two texts have in common, from 0 to 1.")
        .overload(rowwise(similarity));
    functions
        .scalar("word_similarity", "The greatest similarity of the first text to any stretch of the second.")
        .overload(rowwise(|sought: &str, text: &str| best_stretch(sought, text, false)));
    functions
        .scalar("strict_word_similarity", "The same for stretches of whole words.")
        .overload(rowwise(|sought: &str, text: &str| best_stretch(sought, text, true)));
    functions.scalar("show_trgm", "The trigrams of a text.").overload(rowwise(shown).returns(SqlType::array(Text)));
    let limit = |it: &Call| cast(threshold("similarity", it.env)?, &Float4, CastContext::Explicit, it.env);
    functions.scalar("show_limit", "The setting `pg_trgm.similarity_threshold`.").overload(rewrite::<SqlType>(
        [],
        Float4,
        limit,
    ));

    for (test, distance, measure, is_swapped) in [
        ("%", "<->", "similarity", false),
        ("<%", "<<->", "word_similarity", false),
        ("%>", "<->>", "word_similarity", true),
        ("<<%", "<<<->", "strict_word_similarity", false),
        ("%>>", "<->>>", "strict_word_similarity", true),
    ] {
        let measured = move |it: &Call| {
            let args = if is_swapped { it.args.iter().rev().cloned().collect() } else { it.args.clone() };
            call(measure, args, it.env)
        };
        let passes = move |it: &Call| {
            let share = cast(measured(it)?, &Float8, CastContext::Implicit, it.env)?;
            Ok(share.compare(Comparison::Ge, threshold(measure, it.env)?))
        };
        let lack = move |it: &Call| call("-", vec![Expr::literal(Value::Float(1.0), Float4), measured(it)?], it.env);
        let [of_test, of_distance] = match (measure, is_swapped) {
            ("similarity", _) => ["Whether `similarity` reaches its threshold.", "One minus `similarity`."],
            ("word_similarity", false) => {
                ["Whether `word_similarity` reaches its threshold.", "One minus `word_similarity`."]
            }
            (_, false) => {
                ["Whether `strict_word_similarity` reaches its threshold.", "One minus `strict_word_similarity`."]
            }
            (_, true) => ["Its mirror image, with the operands swapped."; 2],
        };
        functions.scalar(test, of_test).overload(rewrite([Text, Text], Bool, passes));
        functions.scalar(distance, of_distance).overload(rewrite([Text, Text], Float4, lack));
    }
}

fn threshold(measure: &str, env: &Environment) -> Result<Expr> {
    let name = Expr::literal(Value::text(&format!("pg_trgm.{measure}_threshold")), Text);
    cast(call("current_setting", vec![name], env)?, &Float8, CastContext::Explicit, env)
}

/// Those of each word, in order. A word has two spaces before it and one after.
fn words(text: &str) -> impl Iterator<Item = Vec<Trigram>> {
    text.split(|it: char| !is_alphanumeric(it, Ctype::Libc)).filter(|word| !word.is_empty()).map(|word| {
        interrupt::point();
        let lower = word.chars().flat_map(|it| it.to_lowercase().next());
        let padded: Vec<char> = "  ".chars().chain(lower).chain([' ']).collect();
        padded.windows(3).map(packed).collect()
    })
}

/// Three bytes, or else three of a checksum.
fn packed(characters: &[char]) -> Trigram {
    static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
    if characters.iter().all(char::is_ascii) {
        return [0, 1, 2].map(|place| characters[place] as i8);
    }
    // PostgreSQL's old checksum has the usual table, but shifts the other way.
    let step = |sum: u32, byte: u8| CRC.table()[0][usize::from((sum >> 24) as u8 ^ byte)] ^ sum << 8;
    let sum = !String::from_iter(characters).bytes().fold(u32::MAX, step);
    [0, 1, 2].map(|place| sum.to_le_bytes()[place] as i8)
}

fn distinct(text: &str) -> Vec<Trigram> {
    let mut all: Vec<_> = words(text).flatten().collect();
    all.sort_unstable();
    all.dedup();
    all
}

fn shown(text: &str) -> Array {
    let show = |trigram: Trigram| match trigram.map(|byte| byte as u8) {
        bytes if bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b' ') => {
            Value::Bytes(bytes[..].into())
        }
        bytes => Value::text(&format!("0x{}", hex::encode(bytes))),
    };
    Array::list(distinct(text).into_iter().map(show).collect())
}

fn share(common: usize, first: usize, second: usize) -> f32 {
    if common == 0 { 0.0 } else { common as f32 / (first + second - common) as f32 }
}

fn similarity(a: &str, b: &str) -> f32 {
    let (a, b) = (distinct(a), distinct(b));
    share(a.iter().filter(|trigram| b.binary_search(trigram).is_ok()).count(), a.len(), b.len())
}

/// The search is greedy, as PostgreSQL's is: a stretch never starts before the best one that ended earlier.
fn best_stretch(sought: &str, text: &str, by_words: bool) -> f32 {
    let sought = distinct(sought);
    let is_sought = |trigram: &Trigram| sought.binary_search(trigram).is_ok();
    // Each with whether a stretch may start and end at it.
    let mut all = Vec::new();
    for word in words(text) {
        let ends = |(place, trigram): (usize, &Trigram)| match by_words {
            true => (*trigram, place == 0, place + 1 == word.len()),
            false => (*trigram, true, is_sought(trigram)),
        };
        all.extend(word.iter().enumerate().map(ends));
    }
    let (mut start, mut best, mut seen) = (by_words.then_some(0), 0f32, foldhash::HashSet::default());
    for end in (0..all.len()).filter(|&end| all[end].2) {
        interrupt::point();
        let (mut common, mut best_here) = (0, 0.0);
        seen.clear();
        for place in (start.unwrap_or(end)..=end).rev() {
            let (trigram, may_start, _) = all[place];
            common += usize::from(seen.insert(trigram) && is_sought(&trigram));
            if may_start && share(common, sought.len(), seen.len()) >= best_here {
                (start, best_here) = (Some(place), share(common, sought.len(), seen.len()));
            }
        }
        best = best.max(best_here);
    }
    best
}
