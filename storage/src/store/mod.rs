//! Where a lake's files lie: in a folder, or under a prefix of a bucket.

mod bucket;
mod folder;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

pub use bucket::Bucket;
pub use folder::{Folder, version_tag};
use futures::future::{try_join, try_join_all};
use object_store::ObjectMeta;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use veer_expr::Result;

/// The keys in one answer to a listing.
const PAGE_KEYS: usize = 1000;

/// A folder or a URL, and the options of its store.
#[derive(Clone, Default)]
pub struct Location {
    pub address: String,
    pub options: BTreeMap<String, String>,
}

/// What all of a server's stores share.
pub struct Io {
    pub runtime: Handle,
    /// How long a costly listing is trusted.
    pub refresh_interval: Duration,
    /// The most bytes that scans may have fetched ahead of need, and those that they have.
    pub(crate) read_ahead_limit: usize,
    pub(crate) read_ahead: AtomicUsize,
    /// Ranges of Parquet files that were asked of object stores, and their bytes.
    pub fetches: AtomicU64,
    pub fetched_bytes: AtomicU64,
}

impl Io {
    pub fn new(runtime: Handle, refresh_interval: Duration, read_ahead_limit: usize) -> Arc<Io> {
        let (read_ahead, fetches, fetched_bytes) = Default::default();
        Arc::new(Io { runtime, refresh_interval, read_ahead_limit, read_ahead, fetches, fetched_bytes })
    }
}

pub struct Store {
    pub place: Place,
    pub io: Arc<Io>,
    /// Listings that began before this are not trusted.
    outdated_at: Mutex<Option<Instant>>,
}

pub enum Place {
    Folder(Folder),
    Bucket(Bucket),
}

/// What lies at a path, or below it.
#[derive(Default)]
pub struct Listing {
    /// The path's own file, if it is one.
    pub file: Option<ObjectMeta>,
    pub below: Vec<ObjectMeta>,
    /// The symbolic links that were not followed.
    pub links: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Follow,
    Report,
}

impl Store {
    /// Sends no request, and a folder need not exist.
    pub fn open(location: &Location, io: &Arc<Io>) -> Result<Arc<Store>> {
        let place = match location.address.contains("://") {
            true => Place::Bucket(Bucket::open(location, io.clone())?),
            false => Place::Folder(Folder::open(&location.address)?),
        };
        Ok(Arc::new(Store { place, io: io.clone(), outdated_at: Mutex::default() }))
    }

    pub fn bucket(&self) -> Option<&Bucket> {
        if let Place::Bucket(bucket) = &self.place { Some(bucket) } else { None }
    }

    /// An absolute path or a URL, with no slash at its end.
    pub fn address(&self) -> &str {
        match &self.place {
            Place::Folder(folder) => &folder.address,
            Place::Bucket(bucket) => &bucket.address,
        }
    }

    /// The names of the files and of the folders at the top. Blocks.
    pub fn top_names(&self) -> Result<(Vec<String>, Vec<String>)> {
        match &self.place {
            Place::Folder(folder) => folder.top_names(),
            Place::Bucket(bucket) => self.io.runtime.block_on(bucket.top_names()),
        }
    }

    /// A listing for each of `paths`, in no order within, and in the same round trip the names of the first files in
    /// each of `glanced`. Blocks.
    pub fn list(&self, paths: &[&str], links: Links, glanced: &[String]) -> Result<(Vec<Listing>, Vec<Vec<String>>)> {
        match &self.place {
            Place::Folder(folder) => Ok((
                paths.iter().map(|path| folder.list(path, links)).collect::<Result<_>>()?,
                glanced.iter().map(|path| folder.first_names(path)).collect::<Result<_>>()?,
            )),
            Place::Bucket(bucket) => self.io.runtime.block_on(try_join(
                try_join_all(paths.iter().map(|path| bucket.list(path))),
                try_join_all(glanced.iter().map(|path| bucket.first_names(path))),
            )),
        }
    }

    /// Has the next queries list their files again.
    pub fn outdate(&self) {
        *self.outdated_at.lock() = Some(Instant::now());
    }

    pub fn is_outdated(&self, listed: Instant) -> bool {
        self.outdated_at.lock().is_some_and(|outdated| listed <= outdated)
    }
}
