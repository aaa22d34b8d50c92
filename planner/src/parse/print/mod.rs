//! Prints a tree as SQL that parses back to the same tree.

mod change;
mod expression;
mod json;
mod pieces;
mod pivot;
mod query;

pub use pieces::{clause, commas, optional, quoted, string, when};
