//! How data is represented: SQL types, values and columns, with the errors and interruptions of any work on them.
//! Knows nothing of expressions.
//!
//! This crate is internal to Veer: its API may change in any release.

mod alerts;
mod as_of;
mod category;
mod collation;
mod column;
mod cpu;
mod error;
mod hash;
pub mod heap;
pub mod interrupt;
mod leaf_path;
pub mod modifier;
mod order;
pub mod parallel;
mod rounding;
mod stack;
mod statistics;
mod stored_as;
mod structure;
mod table_shape;
pub mod temporal;
mod types;
mod value;

pub use as_of::AsOf;
pub use category::Category;
pub use collation::{COLLATIONS, Collation, Ctype, Derivation};
pub use column::*;
pub use cpu::*;
pub use error::*;
pub use hash::*;
pub use leaf_path::PathStep;
pub use order::*;
pub use rounding::{MAX_SECOND_DIGITS, Rounding};
pub use stack::{drop_with_stack, with_stack};
pub use statistics::ColumnStatistics;
pub use stored_as::StoredAs;
pub use structure::Structure;
pub use table_shape::{ColumnShape, Fill, TableShape, UniqueKey};
pub use types::*;
pub use value::*;
