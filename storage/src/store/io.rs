//! What all of a server's stores share.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use veer_expr::{Error, Result};

use super::disk_cache::DiskCache;
use super::holder::Holder;
use super::known_tables::KnownTables;
use super::threads;

/// The shares of the memory limit that scans may fetch ahead of need, and that footers and samples may take. These are on
/// top of it.
const READ_AHEAD_SHARE: usize = 8;
const FOOTER_SHARE: usize = 16;
const SAMPLE_SHARE: usize = 64;
const LEAST_SAMPLE_BYTES: usize = 16 << 20;
/// The lists of tables' files lie within it.
const TABLE_SHARE: usize = 4;
const LEAST_TABLE_BYTES: usize = 16 << 20;

pub struct Io {
    pub runtime: Handle,
    /// How long a costly listing is trusted.
    pub refresh_interval: Duration,
    /// The most bytes that scans may have fetched ahead of need, and those that they have.
    pub(crate) read_ahead_limit: usize,
    pub(crate) read_ahead: AtomicUsize,
    pub(crate) footers: Holder,
    pub(crate) samples: Holder,
    pub tables: Arc<KnownTables>,
    pub(crate) disk_cache: OnceLock<DiskCache>,
    spill_dir: PathBuf,
    /// Ranges of files that were asked of object stores, and their bytes.
    pub fetches: AtomicU64,
    pub fetched_bytes: AtomicU64,
}

impl Io {
    pub fn new(runtime: Handle, refresh_interval: Duration, memory_limit: usize, spill_dir: PathBuf) -> Arc<Io> {
        Arc::new(Io {
            runtime,
            refresh_interval,
            read_ahead_limit: memory_limit / READ_AHEAD_SHARE,
            read_ahead: AtomicUsize::new(0),
            footers: Holder::new(memory_limit / FOOTER_SHARE),
            samples: Holder::new(LEAST_SAMPLE_BYTES.max(memory_limit / SAMPLE_SHARE)),
            tables: KnownTables::new(LEAST_TABLE_BYTES.max(memory_limit / TABLE_SHARE)).into(),
            disk_cache: OnceLock::new(),
            spill_dir,
            fetches: AtomicU64::new(0),
            fetched_bytes: AtomicU64::new(0),
        })
    }

    pub(crate) fn spill_dir(&self) -> &Path {
        &self.spill_dir
    }

    pub async fn open_disk_cache(&self, folder: &Path, capacity: u64) -> Result<()> {
        let cache = DiskCache::open(folder, capacity).await?;
        self.disk_cache.set(cache).map_err(|_| Error::internal("the disk cache is open already"))
    }

    pub async fn close_disk_cache(&self) {
        if let Some(cache) = self.disk_cache.get() {
            cache.close().await;
        }
    }

    /// Runs `work` on the network's threads. Any thread may wait for it, and ends it by ceasing to.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        AbortOnDropHandle::new(self.runtime.spawn(work)).await.map_err(Error::internal)?
    }

    /// Runs `work` on a thread of its own. Since those are limited, it must not wait for another.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        AbortOnDropHandle::new(threads::handle().spawn_blocking(work)).await.map_err(Error::internal)?
    }
}
