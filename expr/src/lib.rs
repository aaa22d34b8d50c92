//! Expressions, casts, functions and aggregates. Knows nothing of plans, files or the wire.
//!
//! It passes on all of [`veer_repr`], since no one can use an expression without types and values.
//! This crate is internal to Veer: its API may change in any release.

pub mod aggregate;
pub mod cast;
mod environment;
mod evaluate;
mod expression;
pub mod format;
pub mod functions;
mod key_filter;
pub mod keywords;
mod regexp;

pub use environment::{Environment, Host};
pub use evaluate::*;
pub use expression::*;
pub use key_filter::*;
pub use veer_repr::*;
