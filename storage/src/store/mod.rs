//! Where a lake's files lie: in a folder, or under a prefix of a bucket.

mod bucket;
mod disk_cache;
mod folder;
mod freshness;
mod holder;
mod http;
mod io;
mod known_tables;
mod listing;
mod listing_page;
mod options;
mod profile;
mod renewed;
pub mod threads;
mod walk;
mod write;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use bucket::{Bucket, aws_credentials, is_changed};
pub use folder::Folder;
pub use freshness::Freshness;
use futures::future::{try_join, try_join_all};
pub use holder::HeldKey;
pub use io::Io;
pub use known_tables::{Forget, KnownTables};
pub use listing::{Links, Listing, Names, Walk};
use object_store::ObjectMeta;
use object_store::path::Path;
pub use options::{Location, Settings};
pub use renewed::{Expiring, Renewed};
use veer_expr::Result;
pub use walk::version_tag;
pub use write::{Creation, write_error};

pub struct Store {
    pub place: Place,
    pub io: Arc<Io>,
    pub freshness: Arc<Freshness>,
    /// Whether its data may be changed. That is not asked of a catalog's store.
    pub is_writable: bool,
    /// Whether it is known to refuse the creation of a file that exists.
    has_conditions: AtomicBool,
}

pub enum Place {
    Folder(Folder),
    Bucket(Bucket),
}

impl Store {
    /// Sends no request, and a folder need not exist.
    pub fn open(settings: Settings, io: &Arc<Io>) -> Result<Arc<Store>> {
        let freshness = if settings.is_remote() { Freshness::remote(io) } else { Freshness::local(io) };
        Store::open_with(settings, freshness)
    }

    /// For one of several stores whose tables are loaded together.
    pub fn open_with(settings: Settings, freshness: Arc<Freshness>) -> Result<Arc<Store>> {
        let (io, is_writable) = (freshness.io.clone(), settings.is_writable);
        let place = match settings.is_remote() {
            true => Place::Bucket(Bucket::open(settings, io.clone())?),
            false => Place::Folder(Folder::open(&settings.address)?),
        };
        let has_conditions = matches!(place, Place::Folder(_)).into();
        Ok(Arc::new(Store { place, io, freshness, is_writable, has_conditions }))
    }

    pub fn bucket(&self) -> Option<&Bucket> {
        if let Place::Bucket(bucket) = &self.place { Some(bucket) } else { None }
    }

    /// How many files are worth reading at once. For a folder it is more than there are CPUs, since a cold disk is waited for.
    pub fn concurrent_reads(&self) -> usize {
        if self.bucket().is_some() { 128 } else { 16 }
    }

    /// An absolute path or a URL, with no slash at its end.
    pub fn address(&self) -> &str {
        match &self.place {
            Place::Folder(folder) => &folder.address,
            Place::Bucket(bucket) => &bucket.address,
        }
    }

    /// The server of a mount, unless it is that of the first lake.
    pub fn own_server(&self) -> Option<&str> {
        self.bucket()?.own_server.as_deref()
    }

    /// An address that means this store alone. Two mounts may have one URL on different servers.
    pub fn unique_address(&self) -> String {
        match (self.own_server(), self.address().split_once("://")) {
            (Some(server), Some((_, path))) => format!("{server}/{path}"),
            _ => self.address().to_owned(),
        }
    }

    /// Where `path` really lies, past any symbolic links.
    pub fn real_address(&self, path: &str) -> String {
        let address = format!("{}/{path}", self.address());
        match self.bucket().is_none().then(|| std::fs::canonicalize(&address)) {
            Some(Ok(real)) => real.to_string_lossy().into_owned(),
            _ => address.trim_end_matches('/').to_owned(),
        }
    }

    /// Blocks.
    pub fn names_in(&self, folder: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Names> {
        let mut names = match &self.place {
            Place::Folder(local) => return local.names_in(folder, is_wanted, usize::MAX),
            Place::Bucket(bucket) => self.io.runtime.block_on(bucket.names_in(folder))?,
        };
        names.files.retain(|name| is_wanted(name));
        names.folders.retain(|name| is_wanted(name));
        Ok(names)
    }

    /// Some of what lies directly in each folder, at the cost of one request. Blocks.
    pub fn glance_at(&self, folders: &[String]) -> Result<Vec<Names>> {
        const GLANCED_ENTRIES: usize = 200;
        let Place::Folder(local) = &self.place else {
            let walk = Walk { links: Links::Follow, is_wanted: |_| true };
            return Ok(self.list(&[], walk, folders)?.1.iter().map(|paths| Names::of_paths(paths)).collect());
        };
        let names = |folder: &String| local.names_in(folder, |_| true, GLANCED_ENTRIES).unwrap_or_default();
        Ok(folders.iter().map(names).collect())
    }

    /// A listing for each of `paths`, in no order within, and in the same round trip the names of the first files in
    /// each of `glanced`. Blocks.
    pub fn list(&self, paths: &[&str], walk: Walk, glanced: &[String]) -> Result<(Vec<Listing>, Vec<Vec<String>>)> {
        match &self.place {
            Place::Folder(folder) => Ok((
                paths.iter().map(|path| folder.list(path, walk)).collect::<Result<_>>()?,
                glanced.iter().map(|path| folder.first_names(path)).collect::<Result<_>>()?,
            )),
            Place::Bucket(bucket) => self.io.runtime.block_on(try_join(
                try_join_all(paths.iter().map(|path| bucket.list(path, walk))),
                try_join_all(glanced.iter().map(|path| bucket.first_names(path))),
            )),
        }
    }

    /// The files directly in `folder` whose names sort after `after`, in that order.
    pub async fn files_after(&self, folder: &str, after: &str) -> Result<Vec<ObjectMeta>> {
        let mut files = match &self.place {
            Place::Folder(local) => local.files_after(folder, after)?,
            Place::Bucket(bucket) => bucket.files_after(folder, after).await?,
        };
        files.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        Ok(files)
    }

    /// `None` if there is no such file.
    pub async fn find(&self, path: &Path) -> Result<Option<ObjectMeta>> {
        match &self.place {
            Place::Folder(folder) => folder.find(path.as_ref()),
            Place::Bucket(bucket) => bucket.find(path).await.map_err(|cause| bucket.failure(&cause)),
        }
    }

    /// Has the next queries list their files again.
    pub fn outdate(&self) {
        self.freshness.outdate();
    }
}
