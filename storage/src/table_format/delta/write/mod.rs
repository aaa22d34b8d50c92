//! Changes Delta tables.
//!
//! A transaction edits a [`TableDraft`]: the version that it began with, less the files that it has replaced, and with those that it has
//! written. Deleting a row rewrites its file. The commit is the difference, under the first free version, if no commit before that conflicts.

mod added;
mod checkpoint;
mod columns;
mod commit;
mod draft;
mod features;
mod rewrite;
mod vacuum;

pub use commit::{PendingCommit, empty_commit};
pub use draft::{Operation, TableDraft};
pub use rewrite::Rewrite;
pub use vacuum::RETENTION;
