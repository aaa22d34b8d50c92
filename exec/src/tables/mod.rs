//! Each kind of table, behind one trait that scans it.

mod distinct_count;
mod kept;
mod lake;
mod lazy;
mod memory;
mod numbered;
mod remote;
mod scan_source;
mod scannable;
mod snapshots;
mod spilled;

pub use kept::{Keeper, KeptBatch, KeptRows, RowCollector};
pub use lake::LakeTable;
pub use lazy::LazyTable;
pub use memory::MemoryTable;
pub use remote::{RemoteRows, RemoteTable};
pub use scannable::{Scannable, request, scannable};
pub use snapshots::{Pinned, Snapshots, TableDrafts};
