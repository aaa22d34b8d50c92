//! The text, CSV, JSON and binary formats of COPY.

mod lines;
mod read;
mod write;

pub use read::Loader;
use veer_expr::{Field, Result, error};
pub use write::Encoder;

/// With no flags and no extension.
const BINARY_HEADER: &[u8; 19] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

/// Each control character that the text format writes as a backslash and a letter.
const ESCAPES: [(u8, u8); 6] = [(8, b'b'), (9, b't'), (10, b'n'), (11, b'v'), (12, b'f'), (13, b'r')];

/// For each of `fields`, whether an option's list names it.
fn named(fields: &[Field], list: &[String]) -> Result<Vec<bool>> {
    match list.iter().find(|name| *name != "*" && fields.iter().all(|field| field.name != **name)) {
        Some(name) => Err(error!(UNDEFINED_COLUMN, "column \"{name}\" does not exist")),
        None => Ok(fields.iter().map(|field| list.iter().any(|name| name == "*" || *name == field.name)).collect()),
    }
}
