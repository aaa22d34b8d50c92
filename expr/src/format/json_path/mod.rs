//! The text of SQL/JSON paths.

mod print;
mod syntax;
mod tokens;
mod tree;

pub use tree::{DatetimeType, LAST_LEVEL, Path, Step, Term, Test};
