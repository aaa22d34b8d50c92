//! Runs physical plans: pipelines of vectorized operators on a pool of workers. Knows nothing of the wire.
//!
//! This crate is internal to Veer: its API may change in any release.

mod catalog;
mod context;
mod distinct_count;
mod engine;
mod flow;
mod head_start;
mod key_table;
mod layout;
mod lazy_table;
mod long_sort;
mod memory;
mod memory_table;
mod operators;
mod partition;
mod pool;
mod progress;
mod remote_table;
mod rows;
mod spill;

pub use catalog::{Snapshot, stored};
pub use engine::{Engine, EngineOptions, Results};
pub use head_start::start_samples;
pub use lazy_table::LazyTable;
pub use memory::{MemoryUse, Reservation};
pub use memory_table::MemoryTable;
pub use progress::Progress;
pub use remote_table::{RemoteRows, RemoteTable};
