//! Chooses the files that are written again: those that lose rows, and those that are too small.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use roaring::{RoaringBitmap, RoaringTreemap};
use veer_expr::{Error, Result};

use super::draft::TableDraft;
use super::features;
use crate::new_files::FILE_BYTES;
use crate::snapshot::{Deletes, FileEntry, LoggedFile};
use crate::table_format::delta::actions::Add;
use crate::table_format::stored::StoredTable;

/// A transaction that inserts row by row merges this many of its files that are this small.
const TINY_FILES: usize = 16;
const TINY_BYTES: u64 = 1 << 20;

pub struct Rewrite {
    /// The rows that are left of those files.
    pub rows: StoredTable,
    pub removed: Vec<Arc<str>>,
}

struct KnownRows(Arc<RoaringBitmap>);

#[async_trait]
impl Deletes for KnownRows {
    fn count(&self) -> Option<u64> {
        Some(self.0.len())
    }

    async fn rows(&self) -> Result<Arc<RoaringBitmap>> {
        Ok(self.0.clone())
    }
}

impl TableDraft {
    fn part(&self, entries: Vec<FileEntry>) -> StoredTable {
        StoredTable { snapshot: self.current.snapshot_of(entries), ..self.table() }
    }

    /// The rows of the files that `earlier` lacks.
    pub fn rows_added_since(&self, earlier: &TableDraft) -> StoredTable {
        let added = self.own_files.keys().filter(|address| !earlier.own_files.contains_key(*address));
        self.part(added.map(|address| self.current.entry_of(&self.current.state.files[address]).clone()).collect())
    }

    /// `positions` are those of a numbered scan.
    pub fn without_rows(&self, positions: &RoaringTreemap) -> Result<Rewrite> {
        let (mut positions, mut end) = (positions.iter().peekable(), 0);
        let (mut removed, mut left) = (Vec::new(), Vec::new());
        for (address, add) in &self.current.state.files {
            let FileEntry::Logged(file) = self.current.entry_of(add) else { continue };
            let start = end;
            end += file.summary.rows;
            if positions.peek().is_none_or(|&next| next >= end) {
                continue;
            } else if file.summary.rows > u32::MAX.into() {
                return Err(Error::unsupported("deleting from a file of so many rows"));
            }
            let own = std::iter::from_fn(|| positions.next_if(|&next| next < end)).map(|row| (row - start) as u32);
            let mut deleted = RoaringBitmap::from_sorted_iter(own).map_err(Error::internal)?;
            if let Some(earlier) = &file.deletes {
                deleted |= &*self.current.place.reach.home.io.runtime.block_on(earlier.rows())?;
            }
            removed.push(address.clone());
            if deleted.len() < file.summary.rows {
                let deletes = Box::new(KnownRows(deleted.into()));
                left.push(LoggedFile::entry(file.file.clone(), file.summary.clone(), Some(deletes)));
            }
        }
        if !removed.is_empty() {
            features::check_can_delete(&self.current.metadata, !left.is_empty())?;
        }
        Ok(Rewrite { rows: self.part(left), removed })
    }

    /// What OPTIMIZE merges.
    pub fn small_files(&self) -> Rewrite {
        let small = self.current.state.files.iter().filter(|(_, add)| add.size < FILE_BYTES / 4);
        self.merging(small, 2)
    }

    /// Those of its own that the transaction had better merge.
    pub fn tiny_files(&self) -> Rewrite {
        let own = self.own_files.keys().map(|address| (address, &self.current.state.files[address]));
        self.merging(own.filter(|(_, add)| add.size < TINY_BYTES), TINY_FILES)
    }

    /// Those of the `files` of which a partition has at `least` so many.
    fn merging<'a>(&self, files: impl Iterator<Item = (&'a Arc<str>, &'a Arc<Add>)>, least: usize) -> Rewrite {
        let mut partitions = BTreeMap::<_, Vec<_>>::new();
        for (address, add) in files {
            let entry = self.current.entry_of(add);
            let FileEntry::Logged(file) = entry else { continue };
            partitions.entry(&file.summary.constants).or_default().push((address.clone(), entry.clone()));
        }
        let (removed, entries) = partitions.into_values().filter(|files| files.len() >= least).flatten().unzip();
        Rewrite { rows: self.part(entries), removed }
    }
}
