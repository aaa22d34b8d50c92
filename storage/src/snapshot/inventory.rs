//! A table's files, as a user looks them up.

use std::collections::BTreeSet;
use std::sync::Arc;

use veer_expr::Result;

use super::entry::{FileEntry, open_all};
use super::segment::load_all;
use super::table::Snapshot;

/// Each takes more reading than the one before, for a table with a log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileDetail {
    Sizes,
    Rows,
    Footers,
}

/// What was not asked for may be absent.
pub struct FileSummary {
    /// Within the table's lake, or else an address.
    pub path: String,
    pub bytes: u64,
    /// Without the deleted ones.
    pub rows: Option<u64>,
    pub deleted_rows: Option<u64>,
    pub row_groups: Option<usize>,
    /// Microseconds since 1970.
    pub modified: Option<i64>,
}

impl Snapshot {
    /// The folders at the top of other stores in which some of its files lie, by their addresses. Blocks the first time.
    pub fn foreign_folders(&self) -> Result<&[String]> {
        if self.has_log() && self.foreign_folders.get().is_none() {
            self.store.io.runtime.block_on(load_all(&Vec::from_iter(&self.segments), &self.store))?;
        }
        Ok(self.foreign_folders.get_or_init(|| {
            let foreign = self.loaded_entries().filter(|entry| !Arc::ptr_eq(entry.store(), &self.store));
            let top = |entry: &FileEntry| {
                format!("{}/{}", entry.store().address(), entry.path().split('/').next().unwrap_or_default())
            };
            foreign.map(top).collect::<BTreeSet<_>>().into_iter().collect()
        }))
    }

    /// Blocks.
    pub fn files(&self, detail: FileDetail) -> Result<Vec<FileSummary>> {
        let runtime = &self.store.io.runtime;
        runtime.block_on(load_all(&Vec::from_iter(&self.segments), &self.store))?;
        let needs_opening = |entry: &FileEntry| match detail {
            FileDetail::Sizes => false,
            FileDetail::Rows => entry.live_rows().is_none(),
            FileDetail::Footers => true,
        };
        let wanted = self.loaded_entries().filter(|entry| needs_opening(entry)).cloned().collect();
        let mut opened = runtime.block_on(open_all(wanted))?.into_iter();

        let summaries = self.loaded_entries().map(|entry| {
            let file = if needs_opening(entry) { opened.next() } else { None };
            let path = match Arc::ptr_eq(entry.store(), &self.store) {
                true => entry.path().to_owned(),
                false => format!("{}/{}", entry.store().address(), entry.path()),
            };
            let stored_rows = file.as_ref().map_or(entry.stored_rows(), |file| file.data.rows);
            let rows = file.as_ref().map(|file| stored_rows - file.deleted_rows()).or(entry.live_rows());
            FileSummary {
                path,
                bytes: entry.bytes(),
                rows,
                deleted_rows: rows.map(|rows| stored_rows - rows),
                row_groups: file.as_ref().map(|file| file.data.groups.len()),
                modified: file.map(|file| file.data.object.last_modified.timestamp_micros()),
            }
        });
        Ok(summaries.collect())
    }
}
