//! One version of a table: its columns, and the files that hold its rows.
//!
//! A snapshot has *segments*, and each of those has *entries*, one for each data file. A plain folder is one segment, whose
//! files are open from the start, since only their footers give the table's columns. A table with a log has a *summary*
//! of each file, and Iceberg of each segment too. They are pruned by those, and opened only if a scan needs them.

mod column_reader;
mod entry;
mod file;
mod inventory;
mod partition;
mod sample;
mod segment;
mod summary;
mod table;
mod union;

pub use column_reader::ColumnReader;
pub use entry::{Deletes, FileEntry, LoggedFile, open_all};
pub use file::{Source, TableFile};
pub use inventory::{FileDetail, FileSummary};
pub use segment::{Segment, SegmentSource, load_all};
pub use summary::{ASSUMED_ROW_BYTES, Summary};
pub use table::Snapshot;
