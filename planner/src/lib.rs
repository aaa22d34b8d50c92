//! Turns SQL text into a physical plan. Sees tables through [`Catalog`], and does no I/O of its own.
//!
//! This crate is internal to Veer: its API may change in any release.

mod catalog;
pub mod parse;
pub mod plan;

pub use catalog::{Catalog, ColumnStatistics, Table};
pub use plan::Plan;
