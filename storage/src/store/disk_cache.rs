//! Keeps bytes from object stores on the local disk, across restarts.
//!
//! A key names one version of one range of a file, so an entry is never stale, only unused. A damaged entry is a miss.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use bytes::{Buf, BufMut, Bytes};
use foyer::{
    BlockEngineConfig, DeviceBuilder, FsDeviceBuilder, HybridCache, HybridCacheBuilder, HybridCachePolicy, RecoverMode,
};
use parking_lot::Mutex;
use veer_expr::{Result, bail, error};

use super::threads;

const LEAST_BYTES: u64 = 64 << 20;
/// A block is a file that stays open, and the unit of eviction.
const MOST_BLOCKS: u64 = 64;
const LEAST_BLOCK_BYTES: u64 = 8 << 20;
/// A longer value is split, since an entry must fit a block.
const PIECE_BYTES: usize = 2 << 20;
/// What may wait to be written. Anything beyond it is not kept.
const WRITE_BUFFER_BYTES: usize = 32 << 20;
/// The length and the checksum of the whole value, which start its first piece.
const HEADER_BYTES: usize = 12;
const FOLDER_PREFIX: &str = "veer-blocks-";

pub struct DiskCache {
    pieces: HybridCache<String, Bytes>,
    /// `foyer` numbers an entry before it queues it, and on restart drops all of a block that follows one out of order.
    inserting: Mutex<()>,
    _lock: File,
}

impl DiskCache {
    pub async fn open(folder: &Path, capacity: u64) -> Result<DiskCache> {
        if capacity < LEAST_BYTES {
            bail!(INVALID_PARAMETER_VALUE, "cache_size must be at least {} MiB", LEAST_BYTES >> 20);
        }
        let failed = |cause: &dyn std::fmt::Display| {
            error!(IO_ERROR, "could not use the cache folder \"{}\": {cause}", folder.display())
        };
        // Another size gives other blocks.
        let blocks = folder.join(format!("{FOLDER_PREFIX}{capacity}"));
        DirBuilder::new().recursive(true).mode(0o700).create(&blocks).map_err(|cause| failed(&cause))?;
        let lock = File::create(folder.join("veer.lock")).map_err(|cause| failed(&cause))?;
        lock.try_lock().map_err(|_| failed(&"another server is using it"))?;
        remove_other_blocks(folder, &blocks).map_err(|cause| failed(&cause))?;

        let device = FsDeviceBuilder::new(&blocks).with_capacity(capacity as usize).build();
        let engine = BlockEngineConfig::new(device.map_err(|cause| failed(&cause))?)
            .with_block_size((capacity / MOST_BLOCKS).max(LEAST_BLOCK_BYTES) as usize)
            .with_buffer_pool_size(WRITE_BUFFER_BYTES)
            .with_submit_queue_size_threshold(WRITE_BUFFER_BYTES);
        let pieces = HybridCacheBuilder::new()
            .with_policy(HybridCachePolicy::WriteOnInsertion)
            .memory(1)
            .with_weighter(|_, piece: &Bytes| piece.len())
            .storage()
            .with_engine_config(engine)
            .with_spawner(threads::handle().clone().into())
            .with_recover_mode(RecoverMode::Quiet)
            .build();
        let pieces = pieces.await.map_err(|cause| failed(&cause))?;
        Ok(DiskCache { pieces, inserting: Mutex::default(), _lock: lock })
    }

    pub async fn get(&self, key: &str) -> Option<Bytes> {
        let mut first = self.piece(key, 0).await?;
        let (length, checksum) = (first.try_get_u64().ok()? as usize, first.try_get_u32().ok()?);
        let mut value = first;
        if length > PIECE_BYTES {
            let mut whole = value.to_vec();
            for number in 1..length.div_ceil(PIECE_BYTES) {
                whole.extend_from_slice(&self.piece(key, number).await?);
            }
            value = whole.into();
        }
        (value.len() == length && crc32fast::hash(&value) == checksum).then_some(value)
    }

    async fn piece(&self, key: &str, number: usize) -> Option<Bytes> {
        Some(self.pieces.get(&format!("{number} {key}")).await.ok()??.value().clone())
    }

    pub fn put(&self, key: &str, value: &[u8]) {
        for (number, part) in value.chunks(PIECE_BYTES).enumerate() {
            let mut piece = Vec::with_capacity(HEADER_BYTES + part.len());
            if number == 0 {
                piece.put_u64(value.len() as u64);
                piece.put_u32(crc32fast::hash(value));
            }
            piece.extend_from_slice(part);
            let _in_order = self.inserting.lock();
            self.pieces.insert(format!("{number} {key}"), piece.into());
        }
    }

    /// Waits until all that was put is written.
    pub async fn close(&self) {
        if let Err(cause) = self.pieces.close().await {
            tracing::warn!("could not write to the cache folder: {cause}");
        }
    }
}

fn remove_other_blocks(folder: &Path, own: &Path) -> std::io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX) && entry.path() != own {
            std::fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_many_threads_put_outlasts_a_restart() {
        let (folder, runtime) = (tempfile::tempdir().unwrap(), threads::handle());
        let open = || runtime.block_on(DiskCache::open(folder.path(), 2 * LEAST_BYTES)).unwrap();
        let keys: Vec<_> = (0..4000).map(|number| number.to_string()).collect();

        let cache = open();
        std::thread::scope(|scope| {
            for part in keys.chunks(250) {
                scope.spawn(|| part.iter().for_each(|key| cache.put(key, key.as_bytes())));
            }
        });
        runtime.block_on(cache.close());
        drop(cache);

        let cache = open();
        for key in &keys {
            assert_eq!(runtime.block_on(cache.get(key)).as_deref(), Some(key.as_bytes()));
        }
    }
}
