//! The Parquet files that one statement writes, from any number of workers.
//!
//! Each worker fills row groups, and appends them to the open file of their partition. A file for a bucket is written to the spill
//! folder first. Until someone keeps it, a file is deleted when its last handle goes.

mod provisional;
mod rows;
mod single;

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::future::BoxFuture;
use object_store::path::Path;
use parking_lot::{Mutex, MutexGuard};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Error, Result, Value};

pub use self::provisional::Provisional;
pub use self::rows::{RowGroups, RowWriter};
pub use self::single::SingleFile;
use crate::error::corrupt;
use crate::file_format::encode::{Extent, FileEncoder, FileLayout, RowGroup};
use crate::store::{Place, Store, write_error};

/// A file is closed once it has this many.
pub const FILE_BYTES: u64 = 256 << 20;
const MOST_OPEN_FILES: usize = 128;
const CONCURRENT_UPLOADS: usize = 8;
/// A larger row group is written outside the lock, while other workers may start another file of its partition.
const SMALL_GROUP_BYTES: usize = 4 << 20;

/// Gives the folders of a partition, each with its last slash, or says why its values cannot be stored.
pub type FolderNamer = Box<dyn Fn(&[Value]) -> Result<String> + Send + Sync>;

pub struct NewFiles {
    store: Arc<Store>,
    /// Empty, or with its last slash.
    folder: String,
    layout: Arc<FileLayout>,
    partition_columns: Vec<usize>,
    partition_folder: FolderNamer,
    /// The latest used comes last.
    open: Mutex<Vec<OpenFile>>,
    finished: Mutex<Vec<NewFile>>,
    uploads: Mutex<VecDeque<AbortOnDropHandle<Result<()>>>>,
    /// That of a new table, which must not be removed while a worker still writes there.
    _home: Option<Arc<Provisional>>,
}

struct OpenFile {
    encoder: FileEncoder,
    file: File,
    known: NewFile,
}

pub struct NewFile {
    /// Within the folder.
    pub(crate) name: String,
    pub(crate) partition: Vec<Value>,
    pub(crate) bytes: u64,
    pub(crate) rows: u64,
    /// One for each stored column.
    pub(crate) extents: Vec<Extent>,
    pub(crate) handle: Arc<Provisional>,
}

impl NewFiles {
    pub(crate) fn new(
        store: &Arc<Store>,
        folder: String,
        layout: Arc<FileLayout>,
        (partition_columns, partition_folder): (Vec<usize>, FolderNamer),
        home: Option<Arc<Provisional>>,
    ) -> Arc<NewFiles> {
        let (store, open, finished, uploads) = (store.clone(), Mutex::default(), Mutex::default(), Mutex::default());
        Arc::new(NewFiles {
            store,
            folder,
            layout,
            partition_columns,
            partition_folder,
            open,
            finished,
            uploads,
            _home: home,
        })
    }

    /// Names sort by time, so that a scan gives rows in the order in which they came.
    fn create(&self, partition: &[Value]) -> Result<OpenFile> {
        static LATEST: AtomicU64 = AtomicU64::new(0);
        LATEST.fetch_max(Timestamptz::now().0 as u64, Relaxed);
        let (folders, moment) = ((self.partition_folder)(partition)?, LATEST.fetch_add(1, Relaxed));
        let name = format!("{folders}part-{moment:016}-{}.parquet", Uuid::new_v4().simple());
        let path = Path::parse(format!("{}{name}", self.folder)).map_err(corrupt)?;
        let file = match &self.store.place {
            Place::Bucket(_) => tempfile::tempfile_in(self.store.io.spill_dir()),
            Place::Folder(local) => std::fs::create_dir_all(local.root.join(&self.folder).join(folders))
                .and_then(|()| File::create_new(local.root.join(path.as_ref()))),
        };
        let file = file.map_err(|cause| write_error(&path, &cause))?;
        let (partition, handle) = (partition.to_vec(), Provisional::file(&self.store, path));
        let known = NewFile { name, partition, bytes: 0, rows: 0, extents: Vec::new(), handle };
        Ok(OpenFile { encoder: FileEncoder::new(&self.layout)?, file, known })
    }

    fn close(&self, mut open: OpenFile) -> Result<()> {
        let footer = open.encoder.finish()?;
        open.write(&footer)?;
        let OpenFile { encoder: FileEncoder { rows, extents, .. }, file, known } = open;
        if self.store.bucket().is_some() {
            let (store, handle) = (self.store.clone(), known.handle.clone());
            let upload = self.store.io.runtime.spawn(async move { store.upload(handle.path(), file).await });
            self.uploads.lock().push_back(AbortOnDropHandle::new(upload));
        }
        self.finished.lock().push(NewFile { rows, extents, ..known });
        Ok(())
    }

    async fn wait_for_uploads(&self, most: usize) -> Result<()> {
        let oldest = || Some(self.uploads.lock()).filter(|uploads| uploads.len() > most)?.pop_front();
        while let Some(upload) = oldest() {
            upload.await.map_err(Error::internal)??;
        }
        Ok(())
    }

    /// Follows the last [`RowWriter::flush`].
    pub async fn finish(&self) -> Result<Vec<NewFile>> {
        let next = || self.open.lock().pop();
        while let Some(file) = next() {
            self.close(file)?;
            self.wait_for_room().await?;
        }
        self.wait_for_uploads(0).await?;
        Ok(std::mem::take(&mut self.finished.lock()))
    }
}

impl RowGroups for NewFiles {
    fn layout(&self) -> &Arc<FileLayout> {
        &self.layout
    }

    fn partition_columns(&self) -> &[usize] {
        &self.partition_columns
    }

    fn append(&self, partition: &[Value], group: RowGroup) -> Result<()> {
        let mut open = self.open.lock();
        let found = open.iter().rposition(|file| file.known.partition == partition).map(|place| open.remove(place));
        let is_large = group.bytes() > SMALL_GROUP_BYTES;
        let write = || {
            let mut file = found.map_or_else(|| self.create(partition), Ok)?;
            let bytes = file.encoder.append(group)?;
            file.write(&bytes).map(|()| file)
        };
        let file = if is_large { MutexGuard::unlocked(&mut open, write) } else { write() }?;
        let due = if file.known.bytes >= FILE_BYTES {
            Some(file)
        } else {
            open.push(file);
            (open.len() > MOST_OPEN_FILES).then(|| open.remove(0))
        };
        drop(open);
        due.map_or(Ok(()), |file| self.close(file))
    }

    fn wait_for_room(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.wait_for_uploads(CONCURRENT_UPLOADS))
    }
}

impl OpenFile {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.known.bytes += bytes.len() as u64;
        self.file.write_all(bytes).map_err(|cause| write_error(self.known.handle.path(), &cause))
    }
}
