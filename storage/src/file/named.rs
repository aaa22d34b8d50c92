//! A file that a table's metadata names. No listing has shown it, so its version is learned when it is first read.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectMeta;
use object_store::path::Path;
use veer_expr::{Error, Result, error};

use super::open::{OpenFile, Piece};
use super::reach::Reach;
use crate::error::{corrupt, in_context};
use crate::store::{Bucket, Place, Store, is_changed};

/// Notes in the disk cache that a file's footer has been fetched.
const OPENED: &str = "opened";

pub trait Parse<T>: FnOnce(&[u8]) -> Result<T> + Send + 'static {}

impl<T, F: FnOnce(&[u8]) -> Result<T> + Send + 'static> Parse<T> for F {}

#[derive(Clone)]
pub struct NamedFile {
    pub store: Arc<Store>,
    pub path: Path,
    /// Tells it from any other file that has had its path, such as one of a table that was dropped. The formats never
    /// change a file, so the disk cache keeps metadata under this. Without it, nothing is cached.
    pub stamp: Option<Arc<str>>,
    reach: Arc<Reach>,
}

impl NamedFile {
    /// `address` is absolute, a URL, or relative to the table's folder.
    pub fn new(reach: &Arc<Reach>, address: &str, stamp: Option<Arc<str>>) -> Result<NamedFile> {
        let (store, path) = reach.resolve(address)?;
        Ok(NamedFile { store, path, stamp, reach: reach.clone() })
    }

    /// For a file in the table's own store.
    pub fn listed(reach: &Arc<Reach>, object: &ObjectMeta) -> NamedFile {
        let stamp = object.e_tag.as_ref().map(|tag| format!("{tag} {}", object.size).into());
        NamedFile { store: reach.home.clone(), path: object.location.clone(), stamp, reach: reach.clone() }
    }

    pub fn in_file(&self, cause: &Error) -> Error {
        in_context(&format!("could not read file \"{}\"", self.path), cause)
    }

    fn missing(&self) -> Error {
        // A newer version of the table may do without it.
        self.store.outdate();
        self.in_file(&error!(UNDEFINED_FILE, "the table needs it, but it is missing"))
    }

    /// The version that a folder has now.
    pub fn local_version(&self) -> Result<ObjectMeta> {
        let Place::Folder(folder) = &self.store.place else { return Err(Error::internal("the file is remote")) };
        self.reach.check_links(&self.store, self.path.as_ref())?;
        folder.find(self.path.as_ref())?.ok_or_else(|| self.missing())
    }

    /// What `parse` makes of all its bytes. It must be awaited on the network's threads.
    pub async fn parsed<T: Send + 'static>(&self, parse: impl Parse<T>) -> Result<T> {
        self.parsed_part(None, parse).await
    }

    /// The same for those in `range`, if there is one. Bytes that cannot be parsed are not cached.
    pub async fn parsed_part<T: Send + 'static>(&self, range: Option<Range<u64>>, parse: impl Parse<T>) -> Result<T> {
        let (io, file) = (&self.store.io, self.clone());
        let parse = move |bytes: Bytes| parse(&bytes).map_err(|cause| file.in_file(&cause));
        let Some(bucket) = self.store.bucket() else {
            let file = self.clone();
            return io.compute(move || parse(file.read_local(range)?)).await;
        };
        let what = format!("{range:?}");
        if let Some(bytes) = self.recall(&what).await {
            return io.compute(move || parse(bytes)).await;
        }
        let (_, bytes) = self.fetch(bucket, range.clone()).await?.ok_or_else(|| self.too_short())?;
        if range.is_some_and(|range| range.end - range.start != bytes.len() as u64) {
            return Err(self.too_short());
        }
        let own = bytes.clone();
        io.compute(move || parse(own)).await.inspect(|_| self.remember(&what, &bytes))
    }

    /// All its bytes as they are now, for a file that a table need not have.
    pub async fn read_if_present(&self) -> Result<Option<Bytes>> {
        let Some(bucket) = self.store.bucket() else {
            let is_present = self.store.find(&self.path).await?.is_some();
            return if is_present { self.read_local(None).map(Some) } else { Ok(None) };
        };
        match bucket.get_any(&self.path, None).await {
            Ok((_, bytes)) => Ok(Some(bytes)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.in_file(&bucket.failure(&cause))),
        }
    }

    fn read_local(&self, range: Option<Range<u64>>) -> Result<Bytes> {
        let file = OpenFile::open(&self.store, &self.local_version()?, Arc::default())?;
        match range {
            Some(range) if range.end > file.size => Err(self.too_short()),
            _ => file.read(range.unwrap_or(0..file.size)).map_err(|cause| self.in_file(&cause)),
        }
    }

    fn too_short(&self) -> Error {
        self.in_file(&corrupt("it is shorter than the table says"))
    }

    /// The version that a bucket has now, and if possible the bytes in `range`.
    pub async fn fetch_version(&self, range: Range<u64>) -> Result<(ObjectMeta, Option<Piece>)> {
        let bucket = self.store.bucket().ok_or_else(|| Error::internal("the file is local"))?;
        let fetched = if range.is_empty() { None } else { self.fetch(bucket, Some(range.clone())).await? };
        let (object, piece) = match fetched {
            Some((object, bytes)) => (object, Some(Piece { start: range.start, bytes })),
            None => (self.store.find(&self.path).await?.ok_or_else(|| self.missing())?, None),
        };
        self.remember(OPENED, OPENED.as_bytes());
        Ok((object, piece))
    }

    /// Its version now, if the disk cache may have some of it. That is checked by a request, but for no bytes.
    pub async fn cached_version(&self) -> Result<Option<ObjectMeta>> {
        match self.recall(OPENED).await {
            Some(_) => self.store.find(&self.path).await?.ok_or_else(|| self.missing()).map(Some),
            None => Ok(None),
        }
    }

    /// `None` if the range starts past its end.
    async fn fetch(&self, bucket: &Bucket, range: Option<Range<u64>>) -> Result<Option<(ObjectMeta, Bytes)>> {
        match bucket.get_any(&self.path, range).await {
            Ok(found) => Ok(Some(found)),
            Err(cause) if is_changed(&cause) => Ok(None),
            Err(object_store::Error::NotFound { .. }) => Err(self.missing()),
            Err(cause) => Err(self.in_file(&bucket.failure(&cause))),
        }
    }

    fn cache_key(&self, what: &str) -> Option<String> {
        Some(format!("{}/{}\n{}\n{what}", self.store.unique_address(), self.path, self.stamp.as_ref()?))
    }

    async fn recall(&self, what: &str) -> Option<Bytes> {
        self.store.io.disk_cache.get()?.get(&self.cache_key(what)?).await
    }

    fn remember(&self, what: &str, bytes: &[u8]) {
        if let Some(cache) = self.store.io.disk_cache.get()
            && let Some(key) = self.cache_key(what)
        {
            cache.put(&key, bytes);
        }
    }
}
