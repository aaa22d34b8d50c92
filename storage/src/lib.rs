//! Lakes, on disk and in object storage: stores, table formats, catalogs, file formats, scans, writes, caches and stored definitions.
//! Knows nothing of SQL text or operators.
//!
//! This crate is internal to Veer: its API may change in any release.

mod backoff;
mod cache;
mod data_file;
pub mod definitions;
mod error;
mod export;
mod file;
mod file_format;
mod lake;
mod lakes;
mod new_files;
mod own_tables;
mod refreshed;
mod rest_catalog;
mod scan;
mod snapshot;
mod store;
mod table_format;
mod tables;
mod types;

pub use cache::ColumnCache;
pub use export::{Export, StagedFile};
pub use file::FileVersion;
pub use file_format::Layout;
pub use lake::{Lake, Pattern, table_of};
pub use lakes::{FIRST_SCHEMA, Lakes, Locations};
pub use new_files::{NewFile, NewFiles, RowGroups, RowWriter, SingleFile};
pub use rest_catalog::CatalogOptions;
pub use scan::{
    FilePruning, Morsel, Prefetched, Scan, ScanCounters, ScanRequest, ScannedColumn, ScannedFile, file_pruning,
    scanned_files,
};
pub use snapshot::{FileDetail, FileSummary, Snapshot};
pub use store::{Io, KnownTables, Location};
pub use table_format::delta::{Operation, PendingCommit, RETENTION, Rewrite, TableDraft};
pub use table_format::{Commit, CommitDetail, StoredTable};
pub use tables::Tables;
