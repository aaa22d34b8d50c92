//! Regular expressions in PostgreSQL's dialect.

mod classes;
mod division;
mod engine;
mod nfa;
mod perl;
mod similar;
mod syntax;
mod tree;

pub use classes::is_alphanumeric;
pub use engine::{Found, Pattern, Program};
pub use similar::similar_to_escape;
pub use syntax::Flags;
