//! Writes and deletes a store's files. Each appears whole or not at all.

use std::fs::File;
use std::io::{ErrorKind, Seek};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutResult};
use tokio::io::AsyncWriteExt;
use veer_expr::{Error, Result, SqlState, error};

use super::{Links, Place, Store, Walk};
use crate::error::in_context;

/// A larger file goes to a bucket in parts of this size, one at a time.
const PART_BYTES: usize = 8 << 20;
const CONCURRENT_DELETES: usize = 32;

#[derive(PartialEq)]
pub enum Creation {
    Done,
    Taken,
    /// S3 refuses a name while another write of it is under way, which may yet fail.
    Contested,
}

/// For a local file.
pub fn write_error(path: impl std::fmt::Display, cause: &std::io::Error) -> Error {
    Error::new(state_of(cause), format!("could not write file \"{path}\": {cause}"))
}

fn state_of(cause: &(dyn std::error::Error + 'static)) -> SqlState {
    let kinds = std::iter::successors(Some(cause), |cause| cause.source()).filter_map(|it| it.downcast_ref());
    let is_full = |kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge);
    if kinds.map(std::io::Error::kind).any(is_full) { SqlState::DISK_FULL } else { SqlState::IO_ERROR }
}

impl Store {
    /// In a folder, what it writes is synced.
    pub fn objects(&self) -> Result<Arc<dyn ObjectStore>> {
        let folder = match &self.place {
            Place::Bucket(bucket) => return Ok(bucket.objects.clone()),
            Place::Folder(folder) => folder,
        };
        // `object_store` takes no `..`, which can only be in the part that exists.
        let resolve = |known: &std::path::Path| {
            let path = known.canonicalize().ok()?.join(folder.root.strip_prefix(known).ok()?);
            Path::from_absolute_path(path).ok()
        };
        let prefix = folder.root.ancestors().find_map(resolve);
        let prefix = prefix.ok_or_else(|| error!(INVALID_NAME, "invalid folder \"{}\"", folder.address))?;
        Ok(Arc::new(PrefixStore::new(LocalFileSystem::new().with_fsync(true), prefix)))
    }

    pub fn failure(&self, cause: &object_store::Error) -> Error {
        self.bucket().map_or_else(|| Error::new(state_of(cause), cause.to_string()), |bucket| bucket.failure(cause))
    }

    pub fn write_failure(&self, path: &Path, cause: &Error) -> Error {
        in_context(&format!("could not write file \"{}/{path}\"", self.address()), cause)
    }

    /// Past any cache. `None` if there is no such file.
    pub async fn read(&self, path: &Path) -> Result<Option<Bytes>> {
        let objects = self.objects()?;
        match async { objects.get(path).await?.bytes().await }.await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => other.map(Some).map_err(|cause| self.failure(&cause)),
        }
    }

    /// `object_store` doesn't repeat such a request on a connection that broke, as MinIO's does after each refusal.
    async fn put_new(&self, path: &Path, bytes: &Bytes) -> Result<object_store::Result<PutResult>> {
        const REPEATS: usize = 4;
        /// A slower failure has been retried already.
        const AT_ONCE: Duration = Duration::from_secs(1);
        let (objects, began, mut repeats) = (self.objects()?, Instant::now(), 0..REPEATS);
        loop {
            let outcome = objects.put_opts(path, bytes.clone().into(), PutMode::Create.into()).await;
            let may_pass = self.bucket().is_some() && matches!(outcome, Err(object_store::Error::Generic { .. }));
            if !may_pass || began.elapsed() > AT_ONCE || repeats.next().is_none() {
                return Ok(outcome);
            }
        }
    }

    /// Only if no file has the name. `bytes` must be unique, so that a write whose answer was lost is known by them.
    pub async fn create(&self, path: &Path, bytes: Bytes) -> Result<Creation> {
        let Err(cause) = self.put_new(path, &bytes).await? else {
            return Ok(Creation::Done);
        };
        let is_refused = matches!(cause, object_store::Error::AlreadyExists { .. });
        match self.read(path).await {
            Ok(Some(found)) => Ok(if found == bytes { Creation::Done } else { Creation::Taken }),
            Ok(None) if is_refused && self.bucket().is_some() => Ok(Creation::Contested),
            _ => Err(self.failure(&cause)),
        }
    }

    /// A store that ignores `If-None-Match` would let one writer replace another's commit. It is asked to create `probe` twice.
    pub async fn has_conditional_writes(&self, probe: &Path) -> Result<bool> {
        for _ in (0..2).take_while(|_| !self.has_conditions.load(Relaxed)) {
            match self.put_new(probe, &Bytes::new()).await? {
                Ok(_) => {}
                Err(object_store::Error::AlreadyExists { .. }) => self.has_conditions.store(true, Relaxed),
                Err(cause) => return Err(self.failure(&cause)),
            }
        }
        Ok(self.has_conditions.load(Relaxed))
    }

    /// In place of any file of that name.
    pub async fn put(&self, path: &Path, bytes: Bytes) -> Result<()> {
        let written = self.objects()?.put(path, bytes.into()).await;
        written.map(drop).map_err(|cause| self.write_failure(path, &self.failure(&cause)))
    }

    /// The same, from a local file.
    pub async fn upload(&self, path: &Path, mut file: File) -> Result<()> {
        let mut writer = BufWriter::with_capacity(self.objects()?, path.clone(), PART_BYTES).with_max_concurrency(1);
        let copied = async {
            file.rewind()?;
            tokio::io::copy(&mut tokio::fs::File::from_std(file), &mut writer).await
        };
        let outcome = match copied.await {
            Ok(_) => writer.shutdown().await,
            Err(cause) => {
                let _the_parts_may_be_gone = writer.abort().await;
                Err(cause)
            }
        };
        outcome.map_err(|cause| match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(cause) => self.write_failure(path, &self.failure(cause)),
            None => write_error(path, &cause),
        })
    }

    /// All files below a path, past no symbolic link. Blocks.
    pub fn files_below(&self, path: &str) -> Result<Vec<ObjectMeta>> {
        let walk = Walk { links: Links::Report, is_wanted: |_| true };
        let mut files = self.list(&[path], walk, &[])?.0.remove(0).below;
        if let Place::Folder(folder) = &self.place {
            files.retain(|file| file.size > 0 || !folder.root.join(file.location.as_ref()).is_dir());
        }
        Ok(files)
    }

    /// Veer's marks go last, since one may say that the folder is to be deleted. Blocks.
    pub fn delete_folder(&self, path: &str) -> Result<()> {
        let files = self.files_below(path)?.into_iter().map(|file| file.location);
        let (marks, others) = files.partition(|file: &Path| file.as_ref().starts_with(&format!("{path}/_veer")));
        self.io.runtime.block_on(self.delete(others))?;
        self.io.runtime.block_on(self.delete(marks))?;
        if let Place::Folder(folder) = &self.place {
            let _only_empty_folders_are_left = std::fs::remove_dir_all(folder.root.join(path));
        }
        Ok(())
    }

    /// Those that are gone already are passed over.
    pub async fn delete(&self, paths: Vec<Path>) -> Result<()> {
        let failed = |path: &Path, cause: &dyn std::fmt::Display| {
            error!(IO_ERROR, "could not delete file \"{}/{path}\": {cause}", self.address())
        };
        let one = async |path: Path| match &self.place {
            Place::Folder(folder) => super::walk::if_present(std::fs::remove_file(folder.root.join(path.as_ref())))
                .map(drop)
                .map_err(|cause| failed(&path, &cause)),
            Place::Bucket(bucket) => match bucket.objects.delete(&path).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
                Err(cause) => Err(failed(&path, &bucket.failure(&cause))),
            },
        };
        let deletes: Vec<_> = paths.into_iter().map(one).collect();
        stream::iter(deletes).buffer_unordered(CONCURRENT_DELETES).try_collect().await
    }
}
