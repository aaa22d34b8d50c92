//! Runs physical plans: pipelines of vectorized operators on a pool of workers. Knows nothing of the wire.
//!
//! Each layer uses only those before it: `runtime`, `pipeline`, `rows`, `tables`, `operators`, `results`.
//!
//! This crate is internal to Veer: its API may change in any release.

mod engine;
mod operators;
mod pipeline;
mod prefetch;
mod progress;
mod remote_engine;
mod results;
mod rows;
mod runtime;
mod tables;
mod writing;

pub use engine::{Engine, EngineOptions};
pub use prefetch::start_samples;
pub use progress::Progress;
pub use remote_engine::{Chosen, Demand, Offer, RemoteEngine, Reply, stored_bytes};
pub use results::{Output, Results};
pub use rows::compact_copy;
pub use runtime::{Caps, MemoryUse, Tenant, Usage, Wait};
pub use tables::{
    Keeper, KeptBatch, KeptRows, LakeTable, LazyTable, MemoryTable, Pinned, RemoteRows, RemoteTable, RowCollector,
    Scannable, Snapshots, TableDrafts, scannable,
};
pub use writing::Prepare;
