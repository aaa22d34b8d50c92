//! The statements of PostgreSQL that Veer doesn't run.

use veer_expr::{Error, error};

use crate::parse::parser::Parser;

const WRITES: &[&str] = &["alter", "cluster", "create", "drop", "import", "reindex", "security"];

const UNSUPPORTED: &[&str] = &["call", "checkpoint", "declare", "execute", "listen", "load", "notify"];

/// For a write to a lake that may not be written.
pub fn read_only(command: &str) -> Error {
    error!(READ_ONLY_SQL_TRANSACTION, "cannot execute {command} in a read-only transaction")
        .with_hint("Veer changes no data unless it is started with --writable, or a mount has writable = true.")
}

/// The error for the statement that comes next.
pub fn refusal(parser: &mut Parser) -> Error {
    if WRITES.contains(&parser.word(0)) {
        parser.note_write(None);
        let object = (1..).map(|distance| parser.word(distance)).find(|word| !matches!(*word, "or" | "replace"));
        return Error::unsupported(format!("{} {}", parser.word(0), object.unwrap_or_default()).trim().to_uppercase());
    }
    match parser.eat_any(UNSUPPORTED) {
        Some(command) => Error::unsupported(command.to_uppercase()),
        None => parser.unexpected(),
    }
}
