//! Random queries over the small tables of `sql-tests/queries`, which PostgreSQL accepts too.
//!
//! Each has one right answer as a bag of rows: whatever picks rows by position orders them by every column. All
//! values are small integers, so that joins match and conditions decide both ways. Every choice goes through
//! [`Generator::below`], and 0 is the simplest, so that a failing query can be shrunk by shrinking those numbers.

mod expression;
mod from;
mod select;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// Without rules, a FROM list is a cross product.
const MAX_TABLES: usize = 5;
const MAX_DEPTH: usize = 3;

pub struct Query {
    pub sql: String,
    /// The blocks within it that can run alone. An error in one of these is the query's own.
    pub parts: Vec<String>,
}

pub fn generate(seed: u64) -> Query {
    let random = StdRng::seed_from_u64(seed);
    let mut generator = Generator { random, names: 0, tables: 0, theme: Theme::Plain, shared: None, parts: Vec::new() };
    generator.theme = generator.pick(&[Theme::Plain, Theme::Redundant, Theme::Subqueries, Theme::Fallible]);
    let mut with = String::new();
    if generator.chance(15) {
        let definition = generator.query(2, &Scope::default(), MAX_DEPTH - 1);
        let materialized = generator.pick(&["", "MATERIALIZED ", "NOT MATERIALIZED "]);
        with = format!("WITH shared AS {materialized}({definition}) ");
        generator.shared = Some("shared");
    }
    let width = 1 + generator.below(3);
    // A deep query often hides what goes wrong inside it, so many are shallow.
    let depth = 1 + generator.below(MAX_DEPTH);
    let sql = generator.query(width, &Scope::default(), depth);
    let parts = generator.parts.iter().filter(|part| **part != sql).map(|part| format!("{with}{part}")).collect();
    Query { sql: with + &sql, parts }
}

struct Generator {
    random: StdRng,
    /// How many aliases have been given out, and how many tables read.
    names: usize,
    tables: usize,
    theme: Theme,
    /// A common table expression, with the columns `c0` and `c1`.
    shared: Option<&'static str>,
    parts: Vec<String>,
}

/// The kind of condition that a query is rich in. Only `Fallible` queries can raise.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Plain,
    Redundant,
    Subqueries,
    Fallible,
}

/// The columns that an expression may read.
#[derive(Clone, Default)]
struct Scope {
    own: Vec<String>,
    outer: Vec<String>,
}

impl Scope {
    /// That of a subquery in this one.
    fn nested(&self) -> Scope {
        Scope { own: Vec::new(), outer: [&self.own[..], &self.outer].concat() }
    }

    fn with(&self, own: &[String]) -> Scope {
        Scope { own: own.to_vec(), outer: self.outer.clone() }
    }
}

impl Generator {
    fn below(&mut self, count: usize) -> usize {
        self.random.random_range(0..count)
    }

    fn chance(&mut self, percent: usize) -> bool {
        self.below(100) >= 100 - percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn has_room(&self, depth: usize) -> bool {
        depth > 0 && self.tables < MAX_TABLES
    }

    fn list(&mut self, count: usize, mut item: impl FnMut(&mut Generator) -> String) -> Vec<String> {
        (0..count).map(|_| item(self)).collect()
    }
}
