//! The data files that a table's log names. Each is opened when a scan first needs it, and serves every version of the
//! table that has it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use object_store::ObjectMeta;
use object_store::path::Path;
use parking_lot::Mutex;
use veer_expr::{Error, Result};

use super::file::{DataFile, SharedSchemas};
use super::footer::{FileSource, Footer, likely_footer};
use crate::file::NamedFile;
use crate::store::Place;
use crate::types::declared::DeclaredField;
use crate::types::leaves::Leaves;

/// The files that are read with one schema.
pub struct LazyFiles {
    pub declared: Arc<[DeclaredField]>,
    leaves: Leaves,
    schemas: SharedSchemas,
    files: Mutex<HashMap<Key, Weak<LazyFile>>>,
}

/// The address of a store, a path in it, and a stamp.
type Key = (usize, Path, Option<Arc<str>>);

impl LazyFiles {
    pub fn new(declared: Vec<DeclaredField>) -> Arc<LazyFiles> {
        Arc::new(LazyFiles {
            leaves: Leaves::declared(&declared),
            declared: declared.into(),
            schemas: SharedSchemas::default(),
            files: Mutex::default(),
        })
    }

    /// `known` itself, if it has this schema.
    pub fn reusing(known: Option<&Arc<LazyFiles>>, declared: Vec<DeclaredField>) -> Arc<LazyFiles> {
        match known {
            Some(known) if *known.declared == declared => known.clone(),
            _ => LazyFiles::new(declared),
        }
    }

    pub fn get(self: &Arc<Self>, named: NamedFile, size: u64) -> Arc<LazyFile> {
        let mut files = self.files.lock();
        if files.len() == files.capacity() {
            files.retain(|_, file| file.strong_count() > 0);
            let live = files.len();
            files.reserve(live);
        }
        let key = (Arc::as_ptr(&named.store).addr(), named.path.clone(), named.stamp.clone());
        let known = files.entry(key).or_default();
        known.upgrade().unwrap_or_else(|| {
            let (opened, opening) = Default::default();
            let file = Arc::new(LazyFile { named, size, set: self.clone(), opened, opening });
            *known = Arc::downgrade(&file);
            file
        })
    }
}

pub struct LazyFile {
    pub named: NamedFile,
    /// As the log gives it.
    pub size: u64,
    set: Arc<LazyFiles>,
    opened: Mutex<Option<Arc<DataFile>>>,
    /// Callers that arrive while it is being opened wait for that.
    opening: tokio::sync::Mutex<()>,
}

impl LazyFile {
    pub fn declared(&self) -> &Arc<[DeclaredField]> {
        &self.set.declared
    }

    pub fn leaves(&self) -> &Leaves {
        &self.set.leaves
    }

    pub fn has_failed(&self) -> bool {
        self.opened.lock().as_ref().is_some_and(|file| file.has_failed.load(Relaxed))
    }

    /// If it is open, and as far as is known still there. A restore from a backup gives a file a new version.
    pub fn at_hand(&self) -> Option<Arc<DataFile>> {
        let file = self.opened.lock().clone()?;
        let is_current = match &file.store.place {
            Place::Folder(folder) => folder.find(self.named.path.as_ref()).ok()??.e_tag == file.object.e_tag,
            Place::Bucket(_) => !file.may_be_gone.load(Relaxed) && !file.has_failed.load(Relaxed),
        };
        is_current.then_some(file)
    }

    /// It must be awaited on the network's threads.
    pub async fn open(self: &Arc<Self>) -> Result<Arc<DataFile>> {
        let _alone = self.opening.lock().await;
        if let Some(file) = self.at_hand() {
            return Ok(file);
        }
        let file = if self.named.store.bucket().is_some() {
            self.fetch().await?
        } else {
            let this = self.clone();
            Arc::new(self.named.store.io.compute(move || this.read()).await?)
        };
        Ok(self.opened.lock().insert(file).clone())
    }

    fn read(&self) -> Result<DataFile> {
        let source = self.source(self.named.local_version()?);
        self.data_file(source.read_footer()?, source)
    }

    async fn fetch(&self) -> Result<Arc<DataFile>> {
        let (object, tail) = match self.named.cached_version().await? {
            Some(object) => (object, None),
            None => self.named.fetch_version(likely_footer(self.size)).await?,
        };
        let known = self.opened.lock().clone();
        if let Some(known) = known.filter(|known| object.e_tag.is_some() && known.object.e_tag == object.e_tag) {
            known.may_be_gone.store(false, Relaxed);
            return Ok(known);
        }
        let source = self.source(object);
        Ok(Arc::new(self.data_file(source.fetch_footer(tail).await?, source)?))
    }

    /// Reads nothing.
    pub fn without_columns(&self, rows: u32) -> DataFile {
        let location = self.named.path.clone();
        let object =
            ObjectMeta { location, last_modified: Default::default(), size: self.size, e_tag: None, version: None };
        DataFile::without_columns(self.source(object), rows)
    }

    fn source(&self, object: ObjectMeta) -> FileSource {
        FileSource { store: self.named.store.clone(), object, declared: Some(self.set.declared.clone()), text: None }
    }

    fn data_file(&self, footer: Option<Footer>, source: FileSource) -> Result<DataFile> {
        let footer = footer.ok_or_else(|| Error::internal("a table's data file is a document"))?;
        Ok(DataFile::new(source, footer, &self.set.schemas))
    }
}
