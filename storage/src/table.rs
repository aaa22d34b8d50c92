//! A snapshot of a table's files.

use std::collections::HashMap;
use std::sync::{Arc, Once, OnceLock};

use parking_lot::Mutex;
use parquet::file::metadata::RowGroupMetaData;
use veer_expr::{Column, Field, Result};

use crate::file::ParquetFile;
use crate::schema::{Source, TableFile, union_by_name};
use crate::statistics::{ColumnStatistics, ColumnSummary};
use crate::store::Store;
use crate::{Scan, ScanRequest};

/// Immutable, and shared by queries for as long as no file changes.
pub struct Table {
    name: String,
    columns: Vec<Field>,
    rows: u64,
    pub(crate) store: Arc<Store>,
    pub(crate) files: Vec<TableFile>,
    /// The row groups that have rows, in file order.
    pub(crate) groups: Vec<RowGroup>,
    /// How many folders hold its files.
    pub(crate) partitions: usize,
    summaries: Vec<OnceLock<ColumnSummary>>,
    /// Locked while one is read.
    samples: Vec<Mutex<Option<Column>>>,
    cheap_samples: Once,
    distinct_counts: Vec<OnceLock<u64>>,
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

#[derive(Clone, Copy)]
pub(crate) struct RowGroup {
    pub file: usize,
    /// The number of its file's folder.
    pub partition: usize,
    /// Within the file.
    pub number: usize,
    pub rows: u32,
}

impl Table {
    /// The first `own_folders` of each path are not partitions.
    pub(crate) fn new(name: &str, store: Arc<Store>, files: Vec<Arc<ParquetFile>>, own_folders: usize) -> Table {
        let (columns, files) = union_by_name(files, own_folders);
        let mut folders = HashMap::new();
        let groups = files.iter().enumerate().flat_map(|(file, entry)| {
            let next = folders.len();
            let partition = *folders.entry(entry.parquet.object.location.parent()).or_insert(next);
            let groups = entry.parquet.metadata.row_groups().iter().enumerate();
            groups.map(move |(number, group)| RowGroup { file, partition, number, rows: group.num_rows() as u32 })
        });
        let groups: Vec<_> = groups.filter(|group| group.rows > 0).collect();
        Table {
            name: name.to_owned(),
            // A footer's own total is wrong in some files.
            rows: groups.iter().map(|group| u64::from(group.rows)).sum(),
            summaries: columns.iter().map(|_| OnceLock::new()).collect(),
            samples: columns.iter().map(|_| Mutex::default()).collect(),
            distinct_counts: columns.iter().map(|_| OnceLock::new()).collect(),
            cheap_samples: Once::new(),
            partitions: folders.len(),
            columns,
            store,
            files,
            groups,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn columns(&self) -> &[Field] {
        &self.columns
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The size of its files.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.parquet.object.size).sum()
    }

    pub fn is_remote(&self) -> bool {
        self.store.bucket().is_some()
    }

    /// Whether the names of folders give the column its values, in the first file at least.
    pub fn is_partition_column(&self, column: usize) -> bool {
        matches!(self.files[0].sources[column], Source::Constant(_))
    }

    pub fn files(&self) -> impl Iterator<Item = FileSummary<'_>> {
        self.files.iter().map(|TableFile { parquet, .. }| FileSummary {
            path: parquet.object.location.as_ref(),
            bytes: parquet.object.size,
            rows: parquet.metadata.row_groups().iter().map(|group| group.num_rows() as u64).sum(),
            row_groups: parquet.metadata.num_row_groups(),
            modified: parquet.object.last_modified.timestamp_micros(),
        })
    }

    /// False only if no row can be NULL.
    pub fn nullable(&self, column: usize) -> bool {
        self.summary(column).whole.nulls != Some(0)
    }

    pub fn statistics(&self, column: usize) -> ColumnStatistics {
        self.summary(column).whole.clone()
    }

    /// Some rows of a column, the same ones for every column. Blocks the first time.
    pub fn sample(&self, column: usize) -> Result<Column> {
        match &mut *self.samples[column].lock() {
            Some(sample) => Ok(sample.clone()),
            absent => Ok(absent.insert(crate::sample::read(self, column)?).clone()),
        }
    }

    /// Starts on a sample that would wait for the network. The first that does brings the cheap ones along.
    pub fn start_sample(self: &Arc<Self>, column: usize) {
        self.start_own_sample(column);
        if self.is_remote() && !self.is_partition_column(column) {
            let cheap = || crate::sample::cheap_columns(self).into_iter();
            let start = || cheap().for_each(|column| self.start_own_sample(column));
            self.cheap_samples.call_once(|| veer_expr::interrupt::uninterrupted(start));
        }
    }

    fn start_own_sample(self: &Arc<Self>, column: usize) {
        if self.is_remote() && self.samples[column].try_lock().is_some_and(|sample| sample.is_none()) {
            let table = self.clone();
            self.store.io.runtime.spawn_blocking(move || table.sample(column));
        }
    }

    /// What `estimate` made of the column's sample, the first time that there was one.
    pub fn distinct_count(&self, column: usize, estimate: impl FnOnce(&Column) -> u64) -> Result<u64> {
        let sample = self.sample(column)?;
        Ok(*self.distinct_counts[column].get_or_init(|| estimate(&sample)))
    }

    pub fn scan(self: &Arc<Self>, request: ScanRequest) -> Result<Scan> {
        Scan::new(self.clone(), request)
    }

    pub(crate) fn summary(&self, column: usize) -> &ColumnSummary {
        self.summaries[column].get_or_init(|| ColumnSummary::new(self, column))
    }

    pub(crate) fn parquet(&self, group: RowGroup) -> &Arc<ParquetFile> {
        &self.files[group.file].parquet
    }

    pub(crate) fn metadata(&self, group: RowGroup) -> &RowGroupMetaData {
        self.parquet(group).metadata.row_group(group.number)
    }

    pub(crate) fn source(&self, group: RowGroup, column: usize) -> &Source {
        &self.files[group.file].sources[column]
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}
