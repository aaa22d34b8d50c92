//! The functions of some of PostgreSQL's extensions, which are always installed.

mod distance;
mod double_metaphone;
mod metaphone;
mod phonetic;
mod trigrams;
mod unaccent;

use super::Registry;

/// Each with its version and its comment.
pub const EXTENSIONS: [(&str, &str, &str); 4] = [
    ("fuzzystrmatch", "1.2", "distances between strings, and how they sound"),
    ("pg_stat_statements", "1.12", "totals of the statements that have run"),
    ("pg_trgm", "1.6", "similarity of texts by their trigrams"),
    ("unaccent", "1.1", "removes accents"),
];

pub fn register(functions: &mut Registry) {
    distance::register(functions);
    phonetic::register(functions);
    trigrams::register(functions);
    unaccent::register(functions);
}
