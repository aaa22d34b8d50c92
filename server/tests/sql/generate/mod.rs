//! Random tables, and random queries over them, each also in a spelling that PostgreSQL accepts.
//!
//! Each query has one right answer: whatever picks rows by position orders them fully, and floats are added only where
//! the sum is exact. Every decision is one of its [`Choices`], so a failing query shrinks with those numbers.

pub mod calls;
mod choices;
mod expression;
mod forms;
mod from;
mod grouping;
pub mod layout;
mod nested;
mod own_syntax;
mod select;
pub mod settings;
pub mod tables;
mod types;
mod window;

pub use choices::Choices;
use own_syntax::spelled;
use types::{COLUMN_TYPES, COMPUTED_TYPES, Type};

/// Without rules, a FROM list is a cross product.
const MAX_TABLES: usize = 5;
const MAX_DEPTH: usize = 3;

pub struct Query {
    pub sql: String,
    /// The same without the syntax and the functions that only Veer has.
    pub standard: String,
    /// The blocks within it. If one can run alone, an error in it is the query's own.
    pub parts: Vec<String>,
    pub is_ordered: bool,
    pub can_fail: bool,
    pub choices: Vec<usize>,
}

pub fn generate(mut choices: Choices) -> Query {
    use Theme::{Fallible, Large, Plain, Redundant, Subqueries};
    let theme = if choices.chance(6) { Large } else { choices.pick(&[Plain, Plain, Redundant, Subqueries, Fallible]) };
    with_theme(theme, choices)
}

/// One that has expressions that can raise.
pub fn generate_fallible(choices: Choices) -> Query {
    with_theme(Theme::Fallible, choices)
}

fn with_theme(theme: Theme, mut choices: Choices) -> Query {
    let third: &[Type] = if choices.chance(25) { &COMPUTED_TYPES } else { &COLUMN_TYPES };
    let palette = vec![Type::Int, choices.pick(&COLUMN_TYPES), choices.pick(third)];
    let mut generator = Generator { choices, names: 0, tables: 0, theme, palette, shared: None, parts: Vec::new() };
    let with =
        if theme != Theme::Large && generator.choices.chance(18) { generator.with_clause() } else { String::new() };
    let mut types = generator.any_types(3);
    // A deep query often hides what goes wrong inside it, so many are shallow.
    let depth = 1 + generator.choices.below(MAX_DEPTH);
    let mut sql = generator.query(&types, &Scope::default(), depth);
    if generator.choices.chance(8) {
        (sql, types) = (generator.cut_anywhere(&sql), vec![Type::Int]);
    }
    let parts = generator
        .parts
        .iter()
        .filter(|part| **part != sql)
        .map(|part| spelled(&format!("{with}{part}"), true))
        .collect();
    let is_ordered = generator.choices.chance(20);
    if is_ordered {
        sql = generator.ordered(&format!("SELECT * FROM ({sql}) sorted"), types.len());
    }
    Query {
        sql: spelled(&format!("{with}{sql}"), true),
        standard: spelled(&(with + &sql), false),
        parts,
        is_ordered,
        can_fail: theme == Theme::Fallible,
        choices: generator.choices.into_made(),
    }
}

/// Those of a file in `sql-tests/generated`, without comments and blank ones.
pub fn lines_of(file: &str) -> impl Iterator<Item = &'static str> {
    let text = std::fs::read_to_string(crate::support::sql_tests().join("generated").join(file)).unwrap();
    text.leak().lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

struct Generator {
    choices: Choices,
    /// How many aliases have been given out, and how many tables read.
    names: usize,
    tables: usize,
    theme: Theme,
    /// The few types that this query's columns have, so that they meet in joins and comparisons.
    palette: Vec<Type>,
    /// The types of the common table expression `shared`, if there is one.
    shared: Option<Vec<Type>>,
    parts: Vec<String>,
}

/// What a query is rich in. Only `Fallible` queries can raise, and only `Large` ones read the large table.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Plain,
    Redundant,
    Subqueries,
    Fallible,
    Large,
}

#[derive(Clone)]
struct Column {
    sql: String,
    ty: Type,
}

/// The columns that an expression may read.
#[derive(Clone, Default)]
struct Scope {
    own: Vec<Column>,
    outer: Vec<Column>,
}

impl Scope {
    /// That of a subquery in this one.
    fn nested(&self) -> Scope {
        Scope { own: Vec::new(), outer: [&self.own[..], &self.outer].concat() }
    }

    fn with(&self, own: &[Column]) -> Scope {
        Scope { own: own.to_vec(), outer: self.outer.clone() }
    }
}

impl Generator {
    fn has_room(&self, depth: usize) -> bool {
        depth > 0 && self.tables < if self.theme == Theme::Large { 2 } else { MAX_TABLES }
    }

    fn any_type(&mut self) -> Type {
        self.choices.pick(&self.palette)
    }

    /// At least one.
    fn any_types(&mut self, most: usize) -> Vec<Type> {
        (0..=self.choices.below(most)).map(|_| self.any_type()).collect()
    }

    fn direction(&mut self) -> &'static str {
        self.choices.pick(&["", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
    }
}
