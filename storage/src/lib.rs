//! Parquet lakes: tables, partitions, footers, pruning and decoding. Knows nothing of SQL text or operators.
//!
//! This crate is internal to Veer: its API may change in any release.

mod cache;
mod decode;
mod file;
mod lake;
mod sample;
mod scan;
mod schema;
mod statistics;
mod table;
mod thrift;

pub use cache::ColumnCache;
pub use lake::Lake;
pub use scan::{Morsel, Scan, ScanCounters, ScanRequest};
pub use statistics::ColumnStatistics;
pub use table::Table;

use veer_expr::{Error, SqlState};

/// The error for bytes that break the format. Whoever knows the file adds its name.
#[cold]
fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::new(SqlState::DATA_CORRUPTED, cause.to_string())
}
