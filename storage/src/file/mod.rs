//! The bytes of one version of a file.

mod cached;
mod named;
mod open;
mod reach;
mod version;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
pub use cached::Cached;
use futures::{StreamExt, TryStreamExt, stream};
pub use named::NamedFile;
use object_store::ObjectMeta;
pub use open::{OpenFile, Piece};
pub use reach::{Reach, below, canonical, is_absolute};
use veer_expr::{Error, Result};
pub use version::{FileVersion, in_file};

use crate::error::corrupt;
use crate::store::{Store, is_changed};
use version::{changed, removed};

const CONCURRENT_READS: usize = 64;

/// Some bytes of a file in a bucket, if it is still the version that `object` describes.
pub async fn fetch_range(store: &Store, object: &ObjectMeta, range: Range<u64>) -> Result<Bytes> {
    let bucket = store.bucket().ok_or_else(|| Error::internal("a local file is not fetched"))?;
    let cause = match bucket.get(object, range.clone()).await {
        Ok(bytes) if bytes.len() as u64 == range.end - range.start => return Ok(bytes),
        Ok(_) => changed(store),
        Err(cause) if is_changed(&cause) => changed(store),
        Err(object_store::Error::NotFound { .. }) => removed(store),
        Err(cause) => bucket.failure(&cause),
    };
    Err(in_file(object, &cause))
}

/// The same, from the disk cache if that has them.
pub async fn cached_range(store: &Store, object: &ObjectMeta, range: Range<u64>) -> Result<Bytes> {
    let cached = Cached::Range(range.clone());
    if let Some(bytes) = cached.get(store, object).await {
        return Ok(bytes);
    }
    fetch_range(store, object, range).await.inspect(|bytes| cached.put(store, object, bytes))
}

/// The contents of small files, such as those of a log. Blocks.
pub fn read_whole(store: &Arc<Store>, objects: &[&ObjectMeta]) -> Result<Vec<Bytes>> {
    if store.bucket().is_none() {
        let read = |object: &&ObjectMeta| {
            let file = OpenFile::open(store, object, Arc::default())?;
            guarded(object, || file.read(0..object.size))
        };
        return objects.iter().map(read).collect();
    }
    let fetches = stream::iter(objects).map(async |object| match object.size {
        0 => Ok(Bytes::new()),
        size => cached_range(store, object, 0..size).await,
    });
    store.io.runtime.block_on(fetches.buffered(CONCURRENT_READS).try_collect())
}

/// Runs `read`, and names the file in its error. The `parquet` crate panics on some malformed input.
pub fn guarded<T>(object: &ObjectMeta, read: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(read))
        .unwrap_or_else(|panic| match panic.is::<Error>() {
            // An interruption is no fault of the file.
            true => std::panic::resume_unwind(panic),
            false => Err(corrupt(Error::from_panic(&*panic))),
        })
        .map_err(|cause| in_file(object, &cause))
}
