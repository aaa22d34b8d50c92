//! Some of a table's files, which are listed together: all of them, or those of one of Iceberg's manifests.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;
use veer_expr::Result;

use super::entry::FileEntry;
use super::summary::Summary;
use crate::store::Store;

pub struct Segment {
    /// Of all its files. Only the rows are known unless it was made by [`Segment::lazy`].
    pub summary: Summary,
    pub file_count: u64,
    /// Whether `summary` counts deleted rows too.
    may_have_deletes: bool,
    entries: OnceCell<Vec<FileEntry>>,
    source: Option<Box<dyn SegmentSource>>,
}

#[async_trait]
pub trait SegmentSource: Send + Sync {
    fn may_have_deletes(&self) -> bool;

    /// It is awaited on the network's threads.
    async fn entries(&self) -> Result<Vec<FileEntry>>;
}

impl Segment {
    pub fn of(entries: Vec<FileEntry>) -> Arc<Segment> {
        let rows = entries.iter().fold(0, |rows: u64, entry| rows.saturating_add(entry.stored_rows()));
        let (summary, file_count) = (Summary::new(Some(rows), 0), entries.len() as u64);
        Arc::new(Segment { summary, file_count, may_have_deletes: false, entries: entries.into(), source: None })
    }

    pub fn lazy(summary: Summary, file_count: u64, source: Box<dyn SegmentSource>) -> Arc<Segment> {
        let may_have_deletes = source.may_have_deletes();
        Arc::new(Segment { summary, file_count, may_have_deletes, entries: OnceCell::new(), source: Some(source) })
    }

    /// If they have been loaded.
    pub fn entries(&self) -> Option<&[FileEntry]> {
        self.entries.get().map(Vec::as_slice)
    }

    /// The rows that are not deleted, and whether that number is exact.
    pub(super) fn live_rows(&self) -> (u64, bool) {
        let Some(entries) = self.entries() else { return (self.summary.rows, !self.may_have_deletes) };
        let rows = entries.iter().map(|entry| entry.live_rows().unwrap_or(entry.stored_rows()));
        (rows.fold(0, u64::saturating_add), entries.iter().all(|entry| entry.live_rows().is_some()))
    }

    async fn load(self: Arc<Self>) -> Result<()> {
        if let Some(source) = &self.source {
            self.entries.get_or_try_init(|| source.entries()).await?;
        }
        Ok(())
    }
}

/// Afterwards each has its [`Segment::entries`]. Any thread may wait for it.
pub async fn load_all(segments: &[&Arc<Segment>], store: &Store) -> Result<()> {
    let missing = segments.iter().filter(|segment| segment.entries().is_none());
    let loads: Vec<_> = missing.map(|&segment| store.io.run(segment.clone().load())).collect();
    stream::iter(loads).buffer_unordered(store.concurrent_reads()).try_collect().await
}
