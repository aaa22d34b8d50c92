//! The statements of PostgreSQL that Veer doesn't run.

use veer_expr::Error;

use crate::parse::parser::{Parser, read_only};

#[rustfmt::skip]
const WRITES: &[&str] = &[
    "alter", "cluster", "create", "delete", "drop", "import", "insert", "merge",
    "reindex", "security", "truncate", "update",
];
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "analyse", "analyze", "call", "checkpoint", "declare", "do", "execute", "listen", "load", "lock", "notify", "vacuum",
];

/// The error for the statement that comes next.
pub fn refusal(parser: &mut Parser) -> Error {
    if let Some(command) = parser.eat_any(WRITES) {
        return read_only(&command.to_uppercase());
    }
    match parser.eat_any(UNSUPPORTED) {
        Some(command) => Error::unsupported(command.to_uppercase()),
        None => parser.unexpected(),
    }
}
