//! What is kept of a file for as long as it is unchanged: enough to plan with, to prune by and to fetch from.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use object_store::ObjectMeta;
use parking_lot::Mutex;
use veer_expr::{ColumnStatistics, Error, Result};

use super::footer::Footer;
use crate::cache::Slots;
use crate::file_format::FileSchema;
use crate::store::{FooterKey, Store};

/// Fetched past a column's end, since old writers of Parquet left a page header out of its size.
const SLACK_BYTES: u64 = 512;

pub struct DataFile {
    pub store: Arc<Store>,
    pub object: ObjectMeta,
    pub schema: Arc<FileSchema>,
    /// The sum over its row groups. A footer's own total is wrong in some files.
    pub rows: u64,
    pub groups: Box<[RowGroup]>,
    /// For each column, over the whole file.
    pub statistics: Box<[ColumnStatistics]>,
    pub cached: Slots,
    /// A scan has met an error in it.
    pub has_failed: AtomicBool,
    /// Alive while the cache or a scan holds it.
    footer: Mutex<Weak<Footer>>,
    footer_key: FooterKey,
    /// Held while the footer is fetched again, so that others wait for the same request.
    fetching: tokio::sync::Mutex<()>,
}

pub struct RowGroup {
    pub rows: u32,
    /// Where each column lies.
    pub bytes: Box<[Range<u64>]>,
}

impl DataFile {
    /// `schema` is that of `footer`.
    pub fn new(store: &Arc<Store>, object: &ObjectMeta, schema: Arc<FileSchema>, footer: Footer) -> DataFile {
        let columns = 0..schema.columns.len();
        let mut groups = Vec::new();
        for (group, rows) in footer.reader.row_groups().into_iter().enumerate() {
            let bytes = columns.clone().map(|column| footer.reader.byte_range(group, column)).collect();
            groups.push(RowGroup { rows, bytes });
        }
        let statistics = columns.map(|column| {
            let parts = footer.statistics.iter().zip(&groups).map(|(known, group)| (&known[column], group.rows.into()));
            ColumnStatistics::of_whole(&parts.collect::<Vec<_>>())
        });
        let file = DataFile {
            store: store.clone(),
            object: object.clone(),
            schema,
            rows: groups.iter().map(|group| u64::from(group.rows)).sum(),
            statistics: statistics.collect(),
            groups: groups.into(),
            cached: Slots::default(),
            has_failed: false.into(),
            footer: Mutex::default(),
            footer_key: store.io.footers.new_key(),
            fetching: tokio::sync::Mutex::default(),
        };
        file.keep(footer);
        file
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
            None => self.keep_again(Footer::fetch(&self.store, &self.object).await?),
        }
    }

    /// The same for a file in a folder.
    pub fn local_footer(&self) -> Result<Arc<Footer>> {
        match self.footer_at_hand() {
            Some(footer) => Ok(footer),
            None => self.keep_again(Footer::read(&self.store, &self.object)?),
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
