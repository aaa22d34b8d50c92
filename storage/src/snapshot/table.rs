//! The files of a table at one time, and what they prove of its columns.

use std::sync::{Arc, Once, OnceLock, Weak};

use parking_lot::Mutex;
use veer_expr::{Column, ColumnStatistics, Field, PathStep, Structure};

use super::entry::FileEntry;
use super::file::Source;
use super::segment::Segment;
use super::union::{make_names_usable, union_by_name};
use crate::data_file::DataFile;
use crate::store::{HeldKey, Store};
use crate::types::declared::DeclaredField;
use crate::types::leaves::Leaves;
use crate::types::structure::LeafPath;
use crate::types::text::without_nul;

/// Immutable, and shared by queries for as long as no file changes.
pub struct Snapshot {
    name: String,
    columns: Vec<Field>,
    leaves: Leaves,
    rows: u64,
    has_exact_rows: bool,
    has_log: bool,
    bytes: u64,
    /// The columns that it is partitioned by.
    partition_columns: Vec<usize>,
    /// Where it lies. A log may also name files in other stores.
    pub(crate) store: Arc<Store>,
    pub(crate) segments: Vec<Arc<Segment>>,
    /// Known only for a plain folder, and without the empty ones.
    pub(crate) row_groups: Option<u64>,
    /// For each column and leaf.
    pub(super) estimates: Vec<Estimates>,
    pub(super) sampled_files: Mutex<Option<Vec<FileEntry>>>,
    pub(super) cheap_samples: Once,
    pub(super) foreign_folders: OnceLock<Vec<String>>,
}

/// Each is made when it is first wanted.
#[derive(Default)]
pub(super) struct Estimates {
    statistics: OnceLock<ColumnStatistics>,
    /// Locked while it is read.
    pub sample: Mutex<Option<(Weak<Column>, HeldKey)>>,
    pub distinct_count: OnceLock<u64>,
}

impl Snapshot {
    /// Of at least one file, in the order of their paths. The first `own_folders` of each path are not partitions.
    pub(crate) fn of_folder(name: &str, store: &Arc<Store>, files: Vec<Arc<DataFile>>, own_folders: usize) -> Snapshot {
        let row_groups = files.iter().flat_map(|file| &file.groups).filter(|group| group.rows > 0).count() as u64;
        let (columns, leaves, files) = union_by_name(files, own_folders);
        let is_constant = |column: &usize| matches!(files[0].sources[*column], Source::Constant(_));
        let partition_columns = (0..columns.len()).filter(is_constant).collect();
        let segment = Segment::of(files.into_iter().map(|file| FileEntry::Open(file.into())).collect());
        Snapshot {
            row_groups: Some(row_groups),
            partition_columns,
            ..Snapshot::new(name, store, columns, leaves, vec![segment])
        }
    }

    pub(crate) fn of_log(
        name: &str,
        store: &Arc<Store>,
        declared: &[DeclaredField],
        partition_columns: Vec<usize>,
        segments: Vec<Arc<Segment>>,
    ) -> Snapshot {
        let column = |field: &DeclaredField| Field { name: without_nul(&field.name).into(), ty: field.ty.sql_type() };
        let mut columns: Vec<_> = declared.iter().map(column).collect();
        make_names_usable(&mut columns);
        Snapshot {
            partition_columns,
            has_log: true,
            ..Snapshot::new(name, store, columns, Leaves::declared(declared), segments)
        }
    }

    fn new(
        name: &str,
        store: &Arc<Store>,
        columns: Vec<Field>,
        leaves: Leaves,
        segments: Vec<Arc<Segment>>,
    ) -> Snapshot {
        let live: Vec<_> = segments.iter().map(|segment| segment.live_rows()).collect();
        let entries = segments.iter().filter_map(|segment| segment.entries()).flatten();
        Snapshot {
            name: name.to_owned(),
            estimates: columns.iter().chain(&leaves.fields).map(|_| Estimates::default()).collect(),
            leaves,
            columns,
            rows: live.iter().map(|(rows, _)| *rows).fold(0, u64::saturating_add),
            has_exact_rows: live.iter().all(|(_, is_exact)| *is_exact),
            bytes: entries.map(FileEntry::bytes).fold(0, u64::saturating_add),
            partition_columns: Vec::new(),
            store: store.clone(),
            segments,
            row_groups: None,
            has_log: false,
            foreign_folders: OnceLock::new(),
            sampled_files: Mutex::default(),
            cheap_samples: Once::new(),
        }
    }

    /// For one whose segments are not loaded, which would else count as empty.
    pub(crate) fn with_estimated_bytes(self, bytes: u64) -> Snapshot {
        Snapshot { bytes, ..self }
    }

    /// For one whose log contradicts itself, so that only a scan can count its rows.
    pub(crate) fn with_estimated_rows(self) -> Snapshot {
        Snapshot { has_exact_rows: false, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn columns(&self) -> &[Field] {
        &self.columns
    }

    /// One of its columns, or a leaf.
    pub fn field(&self, column: usize) -> &Field {
        self.columns.get(column).unwrap_or_else(|| &self.leaves.fields[column - self.columns.len()])
    }

    /// The number by which a leaf of a nested column is read as a column, if it can be.
    pub fn leaf(&self, column: usize, steps: &[PathStep]) -> Option<usize> {
        Some(self.columns.len() + self.leaves.number(&LeafPath { column, steps: steps.to_vec() })?)
    }

    pub fn structure(&self, column: usize) -> Option<Arc<Structure>> {
        self.leaves.structures.get(&column).cloned()
    }

    /// Whether its files are CSV or JSON.
    pub fn is_text(&self) -> bool {
        matches!(self.loaded_entries().next(), Some(FileEntry::Open(file)) if file.data.text.is_some())
    }

    /// Exact if [`Snapshot::has_exact_rows`].
    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn has_exact_rows(&self) -> bool {
        self.has_exact_rows
    }

    /// The size of its files.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// About what is kept of its files, without their footers.
    pub(crate) fn memory_bytes(&self) -> usize {
        const FILE_BYTES: usize = 1024;
        const RANGE_BYTES: usize = 16;
        let files: usize = self.segments.iter().filter_map(|segment| segment.entries()).map(<[_]>::len).sum();
        let groups = self.row_groups.map_or(files, |groups| groups as usize);
        files * FILE_BYTES + self.estimates.len() * ((files + 1) * size_of::<ColumnStatistics>() + groups * RANGE_BYTES)
    }

    pub fn file_count(&self) -> u64 {
        self.segments.iter().map(|segment| segment.file_count).sum()
    }

    pub fn is_remote(&self) -> bool {
        self.store.bucket().is_some()
    }

    /// Whether a log names its files.
    pub fn has_log(&self) -> bool {
        self.has_log
    }

    pub fn is_partition_column(&self, column: usize) -> bool {
        self.partition_columns.contains(&column)
    }

    /// False if some file is known to fail a scan of the column.
    pub fn is_readable(&self, column: usize) -> bool {
        !self.loaded_entries().any(|entry| entry.fails(column))
    }

    pub(crate) fn loaded_entries(&self) -> impl Iterator<Item = &FileEntry> {
        self.segments.iter().filter_map(|segment| segment.entries()).flatten()
    }

    /// The open files of a plain folder.
    pub(crate) fn data_files(&self) -> Vec<Arc<DataFile>> {
        let open = |entry: &FileEntry| if let FileEntry::Open(file) = entry { Some(file.data.clone()) } else { None };
        self.loaded_entries().filter_map(open).collect()
    }

    pub fn statistics(&self, column: usize) -> &ColumnStatistics {
        self.estimates[column].statistics.get_or_init(|| {
            let mut known = Vec::new();
            for segment in &self.segments {
                match segment.entries() {
                    None => known.push((segment.summary.statistics(column), segment.summary.rows)),
                    Some(entries) => {
                        let ty = &self.field(column).ty;
                        known.extend(entries.iter().map(|entry| (entry.statistics(column, ty), entry.stored_rows())));
                    }
                }
            }
            let parts: Vec<_> = known.iter().map(|(known, rows)| (&**known, *rows)).collect();
            ColumnStatistics::of_whole(&parts).with_distinct_bounded(parts.iter().map(|(_, rows)| rows).sum())
        })
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}
