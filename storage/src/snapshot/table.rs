//! The files of a table at one time, and what they prove of its columns.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once, OnceLock};

use parking_lot::Mutex;
use veer_expr::{Column, ColumnStatistics, Field};

use super::union::{Source, TableFile, union_by_name};
use crate::data_file::DataFile;
use crate::store::Store;
use crate::types::widen::widen_statistics;

/// Immutable, and shared by queries for as long as no file changes.
pub struct Snapshot {
    name: String,
    columns: Vec<Field>,
    rows: u64,
    pub(crate) store: Arc<Store>,
    /// In the order of their paths. There is at least one.
    pub(crate) files: Vec<TableFile>,
    /// For each column.
    pub(super) estimates: Vec<Estimates>,
    pub(super) cheap_samples: Once,
}

/// Each is made when it is first wanted.
#[derive(Default)]
pub(super) struct Estimates {
    statistics: OnceLock<ColumnStatistics>,
    /// Locked while it is read.
    pub sample: Mutex<Option<Column>>,
    pub distinct_count: OnceLock<u64>,
}

pub struct FileSummary<'a> {
    /// Within the lake.
    pub path: &'a str,
    pub bytes: u64,
    pub rows: u64,
    pub row_groups: usize,
    /// Microseconds since 1970.
    pub modified: i64,
}

impl Snapshot {
    /// The first `own_folders` of each path are not partitions.
    pub(crate) fn new(name: &str, store: Arc<Store>, files: Vec<Arc<DataFile>>, own_folders: usize) -> Snapshot {
        let rows = files.iter().map(|file| file.rows).sum();
        let (columns, files) = union_by_name(files, own_folders);
        let estimates = columns.iter().map(|_| Estimates::default()).collect();
        Snapshot { name: name.to_owned(), columns, rows, store, files, estimates, cheap_samples: Once::new() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn columns(&self) -> &[Field] {
        &self.columns
    }

    /// Exact.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The size of its files.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.data.object.size).sum()
    }

    pub fn is_remote(&self) -> bool {
        self.store.bucket().is_some()
    }

    /// Whether the names of folders give the column its values, in the first file at least.
    pub fn is_partition_column(&self, column: usize) -> bool {
        matches!(self.files[0].sources[column], Source::Constant(_))
    }

    /// False if some file is known to fail a scan of the column.
    pub fn is_readable(&self, column: usize) -> bool {
        let fails = |file: &TableFile| matches!(file.sources[column], Source::Unreadable(_));
        !self.files.iter().any(|file| fails(file) || file.data.has_failed.load(Relaxed))
    }

    pub fn files(&self) -> impl Iterator<Item = FileSummary<'_>> {
        self.files.iter().map(|TableFile { data, .. }| FileSummary {
            path: data.object.location.as_ref(),
            bytes: data.object.size,
            rows: data.rows,
            row_groups: data.groups.len(),
            modified: data.object.last_modified.timestamp_micros(),
        })
    }

    pub fn statistics(&self, column: usize) -> &ColumnStatistics {
        self.estimates[column].statistics.get_or_init(|| {
            let of_file = |file| self.statistics_within(file, column, &file.data.statistics, file.data.rows);
            let known: Vec<_> = self.files.iter().map(of_file).collect();
            let parts: Vec<_> = known.iter().zip(&self.files).map(|(known, file)| (&**known, file.data.rows)).collect();
            ColumnStatistics::of_whole(&parts).with_distinct_bounded(self.rows)
        })
    }

    /// Those of a column in some `rows` of a file, of whose own columns `stored` is known there.
    pub(crate) fn statistics_within<'a>(
        &self,
        file: &TableFile,
        column: usize,
        stored: &'a [ColumnStatistics],
        rows: u64,
    ) -> Cow<'a, ColumnStatistics> {
        match &file.sources[column] {
            Source::Stored(own) => {
                widen_statistics(&stored[*own], &file.data.schema.columns[*own].ty, &self.columns[column].ty)
            }
            Source::Constant(value) => Cow::Owned(ColumnStatistics::of_constant(value, rows)),
            Source::Unreadable(_) => Cow::Owned(ColumnStatistics::default()),
        }
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}
