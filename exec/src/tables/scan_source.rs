//! Hands out a scan's morsels, each with the memory for its pages.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;
use veer_expr::{Batch, Result};
use veer_storage::{Scan, ScanCounters};

use crate::pipeline::{Morsel, Source};
use crate::runtime::{Buffers, Release, Reservation};

pub type NextBatch = fn(&mut veer_storage::Morsel) -> Result<Option<Batch>>;

pub struct ScanSource {
    scan: Scan,
    next_batch: NextBatch,
    memory: Reservation,
    open_morsels: watch::Sender<usize>,
    published: Mutex<ScanCounters>,
}

struct OpenMorsel {
    morsel: veer_storage::Morsel,
    bytes: usize,
    /// Absent until they are claimed, and while its query is paused.
    buffers: Option<Buffers>,
    memory: Reservation,
    open_morsels: watch::Sender<usize>,
}

impl ScanSource {
    pub fn new(scan: Scan, next_batch: NextBatch, memory: Reservation) -> ScanSource {
        let source =
            ScanSource { scan, next_batch, memory, open_morsels: watch::Sender::new(0), published: Mutex::default() };
        source.publish();
        source
    }

    pub fn rows(&self) -> u64 {
        self.scan.rows()
    }

    /// While memory is short, it waits for another morsel to end. Without one, it gives `None` and the memory must be claimed.
    async fn buffers(&self, bytes: usize) -> Option<Buffers> {
        let mut open_morsels = self.open_morsels.subscribe();
        loop {
            let buffers = self.memory.ask_buffers(bytes);
            let may_open = |open: &mut usize| {
                let may_open = buffers.is_some() || *open == 0;
                *open += usize::from(may_open);
                may_open
            };
            if self.open_morsels.send_if_modified(may_open) {
                return buffers;
            }
            let _ = open_morsels.changed().await;
        }
    }

    /// Adds to the metrics what the scan has done since the last call.
    fn publish(&self) {
        let mut published = self.published.lock();
        let (now, metrics) = (self.scan.counters(), self.memory.metrics());
        let before = std::mem::replace(&mut *published, now);
        metrics.files_pruned.fetch_add(now.files_pruned - before.files_pruned, Relaxed);
        metrics.rows_deleted.fetch_add(now.rows_deleted - before.rows_deleted, Relaxed);
        metrics.row_groups.fetch_add(now.row_groups - before.row_groups, Relaxed);
        metrics.row_groups_pruned.fetch_add(now.row_groups_pruned - before.row_groups_pruned, Relaxed);
        metrics.row_groups_filtered.fetch_add(now.row_groups_filtered - before.row_groups_filtered, Relaxed);
        metrics.rows_skipped.fetch_add(now.rows_skipped - before.rows_skipped, Relaxed);
        metrics.row_groups_summarized.fetch_add(now.row_groups_summarized - before.row_groups_summarized, Relaxed);
        metrics.bytes_read.fetch_add(now.bytes_read - before.bytes_read, Relaxed);
        metrics.rows_scanned.fetch_add(now.rows_taken - before.rows_taken, Relaxed);
    }
}

impl Source for ScanSource {
    fn next_morsel(&self) -> BoxFuture<'_, Result<Option<Morsel>>> {
        self.publish();
        async move {
            let Some(mut morsel) = self.scan.next_morsel().await? else { return Ok(None) };
            let bytes = morsel.confined_bytes(self.memory.buffer_limit());
            let buffers = self.buffers(bytes).await;
            let (memory, open_morsels) = (self.memory.another(), self.open_morsels.clone());
            let open = Arc::new(Mutex::new(OpenMorsel { morsel, bytes, buffers, memory, open_morsels }));
            self.memory.usage().may_release(Arc::downgrade(&open) as _);
            let next_batch = self.next_batch;
            Ok(Some(Box::new(std::iter::from_fn(move || open.lock().next(next_batch).transpose())) as Morsel))
        }
        .boxed()
    }
}

impl Drop for ScanSource {
    fn drop(&mut self) {
        self.publish();
    }
}

impl OpenMorsel {
    fn next(&mut self, next_batch: NextBatch) -> Result<Option<Batch>> {
        if self.buffers.is_none() {
            self.buffers = Some(self.memory.claim_buffers(self.bytes)?);
        }
        next_batch(&mut self.morsel)
    }
}

impl Release for Mutex<OpenMorsel> {
    fn release(&self) {
        if let Some(mut open) = self.try_lock().filter(|open| open.buffers.is_some()) {
            open.morsel.release();
            open.buffers = None;
        }
    }
}

impl Drop for OpenMorsel {
    fn drop(&mut self) {
        self.buffers = None;
        self.open_morsels.send_modify(|open| *open -= 1);
    }
}
