//! Delta Lake.
//!
//! Each commit is a numbered file of *actions*, which add and remove data files or set the schema. A *checkpoint* holds
//! the outcome of all commits up to its own, so a version is its last checkpoint and the commits since:
//!
//! ```text
//! _delta_log/…010.checkpoint.parquet    add a, add b
//! _delta_log/…011.json                  remove a, add c
//! _delta_log/…012.json                  remove b, add b with a deletion vector    the table is c, and what is left of b
//! ```

mod actions;
mod checkpoint;
mod deletes;
mod history;
mod log_files;
mod replay;
mod schema;
mod statistics;
mod table;
mod write;

use veer_expr::Result;

pub use self::write::{Operation, PendingCommit, RETENTION, Rewrite, TableDraft, empty_commit};
use super::format::{LogFormat, TableFormat, TablePlace, before, not_plain};
use super::stored::StoredTable;

pub struct Delta;

impl TableFormat for Delta {
    fn name(&self) -> &'static str {
        "Delta"
    }

    fn record_folder(&self) -> Option<&'static str> {
        Some(log_files::FOLDER)
    }

    fn table_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        before(path, |name| name == log_files::FOLDER)
    }

    fn check_supported(&self, table: &str) -> Result<()> {
        Err(not_plain(self.name(), table))
    }

    fn log_format(&self) -> Option<&dyn LogFormat> {
        Some(self)
    }
}

impl LogFormat for Delta {
    fn open(&self, place: &TablePlace) -> Result<StoredTable> {
        table::open(place)
    }
}
