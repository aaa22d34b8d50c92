//! The syntax tree of a query.
//!
//! Spellings that mean the same give the same tree: `a LIKE b` is the operator `~~`, `trim(a)` a call of `btrim`, and
//! `int` the type `int4`. Parentheses around an expression leave no node.

mod change;
mod expression;
mod json;
mod node;
mod pivot;
mod query;

pub use change::*;
pub use expression::*;
pub use json::*;
pub use node::*;
pub use pivot::*;
pub use query::*;
