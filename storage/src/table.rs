//! A snapshot of a table's files.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use object_store::ObjectStore;
use parquet::file::metadata::RowGroupMetaData;
use veer_expr::{Column, Field, Result};

use crate::file::ParquetFile;
use crate::schema::{Source, TableFile, union_by_name};
use crate::statistics::{ColumnStatistics, ColumnSummary};
use crate::{Scan, ScanRequest};

/// Immutable, and shared by queries for as long as no file changes.
pub struct Table {
    name: String,
    columns: Vec<Field>,
    rows: u64,
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) files: Vec<TableFile>,
    /// The row groups that have rows, in file order.
    pub(crate) groups: Vec<RowGroup>,
    /// How many folders hold its files.
    pub(crate) partitions: usize,
    summaries: Vec<OnceLock<ColumnSummary>>,
    samples: Vec<OnceLock<Column>>,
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
    pub(crate) fn new(name: &str, store: Arc<dyn ObjectStore>, files: Vec<Arc<ParquetFile>>) -> Table {
        let (columns, files) = union_by_name(files);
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
            samples: columns.iter().map(|_| OnceLock::new()).collect(),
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

    /// False only if no row can be NULL.
    pub fn nullable(&self, column: usize) -> bool {
        self.summary(column).whole.nulls != Some(0)
    }

    pub fn statistics(&self, column: usize) -> ColumnStatistics {
        self.summary(column).whole.clone()
    }

    /// Some rows of a column, the same ones for every column. Decodes on the calling thread the first time.
    pub async fn sample(&self, column: usize) -> Result<Column> {
        if let Some(sample) = self.samples[column].get() {
            return Ok(sample.clone());
        }
        let sample = crate::sample::read(self, column).await?;
        Ok(self.samples[column].get_or_init(|| sample).clone())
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
