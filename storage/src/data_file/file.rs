//! What is kept of a file for as long as it is unchanged: enough to plan with, to prune by and to fetch from.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use foldhash::HashSet;
use parking_lot::Mutex;
use veer_expr::{ColumnStatistics, Error, Result};

use super::footer::{FileSource, Footer};
use crate::cache::Slots;
use crate::file::fetch_range;
use crate::file_format::FileSchema;
use crate::store::HeldKey;

/// Fetched past a column's end, since old writers of Parquet left a page header out of its size.
const SLACK_BYTES: u64 = 512;

pub struct DataFile {
    source: FileSource,
    pub schema: Arc<FileSchema>,
    /// The sum over its row groups. A footer's own total is wrong in some files.
    pub rows: u64,
    pub groups: Box<[RowGroup]>,
    /// For each column, over the whole file.
    pub statistics: Box<[ColumnStatistics]>,
    /// Whether it has any Bloom filter or page index.
    pub has_indexes: bool,
    pub cached: Slots,
    /// A scan has met an error in it.
    pub has_failed: AtomicBool,
    /// A request for its bytes has failed, perhaps because this version is gone.
    pub may_be_gone: AtomicBool,
    /// See [`DataFile::without_columns`].
    pub is_stand_in: bool,
    /// Alive while the cache or a scan holds it.
    footer: Mutex<Weak<Footer>>,
    footer_key: HeldKey,
    /// Held while the footer is fetched again, so that others wait for the same request.
    fetching: tokio::sync::Mutex<()>,
}

pub struct RowGroup {
    pub rows: u32,
    /// Where each column lies.
    pub bytes: Box<[Range<u64>]>,
}

/// The files of a table that have equal schemas share one.
#[derive(Default)]
pub struct SharedSchemas(Mutex<HashSet<Arc<FileSchema>>>);

impl SharedSchemas {
    pub fn of(files: &[Arc<DataFile>]) -> SharedSchemas {
        SharedSchemas(Mutex::new(files.iter().map(|file| file.schema.clone()).collect()))
    }

    fn share(&self, schema: FileSchema) -> Arc<FileSchema> {
        let mut schemas = self.0.lock();
        if let Some(known) = schemas.get(&schema) {
            return known.clone();
        }
        let schema = Arc::new(schema);
        schemas.insert(schema.clone());
        schema
    }
}

impl std::ops::Deref for DataFile {
    type Target = FileSource;

    fn deref(&self) -> &FileSource {
        &self.source
    }
}

impl DataFile {
    pub fn new(source: FileSource, footer: Footer, schemas: &SharedSchemas) -> DataFile {
        let schema = schemas.share(footer.reader.schema());
        let columns = 0..footer.reader.column_count();
        let mut groups = Vec::new();
        for (group, rows) in footer.reader.row_groups().into_iter().enumerate() {
            let bytes = columns.clone().map(|column| footer.reader.byte_range(group, column)).collect();
            groups.push(RowGroup { rows, bytes });
        }
        let statistics = columns.map(|column| {
            let parts = footer.statistics.iter().zip(&groups).map(|(known, group)| (&known[column], group.rows.into()));
            ColumnStatistics::of_whole(&parts.collect::<Vec<_>>())
        });
        let statistics = statistics.collect();
        let mut file = DataFile::of_parts(source, schema, groups, statistics);
        file.has_indexes = footer.reader.has_indexes();
        file.keep(footer);
        file
    }

    /// Stands in for a file of which a scan needs nothing but the number of rows.
    pub fn without_columns(source: FileSource, rows: u32) -> DataFile {
        let schema = Arc::new(FileSchema { columns: Vec::new(), leaves: Vec::new(), notes: Vec::new() });
        let mut file =
            DataFile::of_parts(source, schema, vec![RowGroup { rows, bytes: Box::default() }], Box::default());
        file.is_stand_in = true;
        file
    }

    fn of_parts(
        source: FileSource,
        schema: Arc<FileSchema>,
        groups: Vec<RowGroup>,
        statistics: Box<[ColumnStatistics]>,
    ) -> DataFile {
        DataFile {
            footer_key: source.store.io.footers.new_key(),
            source,
            schema,
            rows: groups.iter().map(|group| u64::from(group.rows)).sum(),
            statistics,
            groups: groups.into(),
            has_indexes: false,
            cached: Slots::default(),
            has_failed: false.into(),
            may_be_gone: false.into(),
            is_stand_in: false,
            footer: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
        }
    }

    fn keep(&self, footer: Footer) -> Arc<Footer> {
        let footer = Arc::new(footer);
        self.store.io.footers.insert(self.footer_key, footer.clone(), footer.memory_bytes());
        *self.footer.lock() = Arc::downgrade(&footer);
        footer
    }

    /// From the cache, or else from the file.
    pub async fn footer(&self) -> Result<Arc<Footer>> {
        if self.store.bucket().is_none() {
            return self.local_footer();
        }
        if let Some(footer) = self.footer_at_hand() {
            return Ok(footer);
        }
        let _alone = self.fetching.lock().await;
        match self.footer_at_hand() {
            Some(footer) => Ok(footer),
            None => self.keep_again(self.noting_failure(self.fetch_footer(None).await)?),
        }
    }

    /// The same for a file in a folder.
    pub fn local_footer(&self) -> Result<Arc<Footer>> {
        match self.footer_at_hand() {
            Some(footer) => Ok(footer),
            None => self.keep_again(self.read_footer()?),
        }
    }

    pub fn footer_at_hand(&self) -> Option<Arc<Footer>> {
        let footer = self.footer.lock().upgrade()?;
        self.store.io.footers.touch(self.footer_key);
        Some(footer)
    }

    fn keep_again(&self, footer: Option<Footer>) -> Result<Arc<Footer>> {
        Ok(self.keep(footer.ok_or_else(|| Error::internal("a data file has become a document"))?))
    }

    /// From a bucket.
    pub async fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        self.noting_failure(fetch_range(&self.store, &self.object, range).await)
    }

    fn noting_failure<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|_| self.may_be_gone.store(true, Relaxed))
    }

    /// All its bytes, if they came with the footer and are still at hand.
    pub fn whole(&self) -> Option<Bytes> {
        self.footer_at_hand()?.whole_file.clone()
    }

    /// The bytes to fetch for one of its columns in a row group.
    pub fn fetched_range(&self, group: usize, column: usize) -> Range<u64> {
        let stored = &self.groups[group].bytes[column];
        if stored.is_empty() {
            return 0..0;
        }
        stored.start.min(self.object.size)..stored.end.saturating_add(SLACK_BYTES).min(self.object.size)
    }
}

impl Drop for DataFile {
    fn drop(&mut self) {
        self.store.io.footers.remove(self.footer_key);
    }
}
