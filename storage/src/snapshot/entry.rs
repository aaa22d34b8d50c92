//! One of a table's data files, which may not be open yet.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use veer_expr::{ColumnStatistics, Error, Result, SqlType, Value};

use super::file::{Source, TableFile, add_leaf_sources};
use super::summary::Summary;
use crate::data_file::{DataFile, LazyFile};
use crate::error::corrupt;
use crate::store::Store;
use crate::types::declared::DeclaredType;

#[derive(Clone)]
pub enum FileEntry {
    /// A file of a plain folder.
    Open(Arc<TableFile>),
    Logged(Arc<LoggedFile>),
}

/// A file that a table's log names.
pub struct LoggedFile {
    pub file: Arc<LazyFile>,
    pub summary: Arc<Summary>,
    pub deletes: Option<Box<dyn Deletes>>,
    opened: Mutex<Option<Arc<TableFile>>>,
}

/// Whatever may have deleted rows of one file.
#[async_trait]
pub trait Deletes: Send + Sync {
    /// How many, if the log says so.
    fn count(&self) -> Option<u64>;

    /// Their positions. It is awaited on the network's threads.
    async fn rows(&self) -> Result<Arc<RoaringBitmap>>;
}

impl FileEntry {
    pub fn store(&self) -> &Arc<Store> {
        match self {
            FileEntry::Open(file) => &file.data.store,
            FileEntry::Logged(logged) => &logged.file.named.store,
        }
    }

    /// Within its store.
    pub fn path(&self) -> &str {
        match self {
            FileEntry::Open(file) => file.data.object.location.as_ref(),
            FileEntry::Logged(logged) => logged.file.named.path.as_ref(),
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            FileEntry::Open(file) => file.data.object.size,
            FileEntry::Logged(logged) => logged.file.size,
        }
    }

    /// With the deleted ones. It is an estimate if [`FileEntry::live_rows`] is unknown.
    pub fn stored_rows(&self) -> u64 {
        match self {
            FileEntry::Open(file) => file.data.rows,
            FileEntry::Logged(logged) => logged.summary.rows,
        }
    }

    /// If they are known without opening it.
    pub fn live_rows(&self) -> Option<u64> {
        let FileEntry::Logged(logged) = self else { return Some(self.stored_rows()) };
        let deleted = logged.deletes.as_ref().map_or(Some(0), |deletes| deletes.count())?;
        logged.summary.rows.checked_sub(deleted).filter(|_| logged.summary.is_counted)
    }

    pub fn has_deletes(&self) -> bool {
        matches!(self, FileEntry::Logged(logged) if logged.deletes.is_some())
    }

    /// Those of the table's `column`, over the whole file.
    pub fn statistics(&self, column: usize, ty: &SqlType) -> Cow<'_, ColumnStatistics> {
        match self {
            FileEntry::Open(file) => file.statistics_within(column, ty, &file.data.statistics, file.data.rows),
            FileEntry::Logged(logged) => logged.summary.statistics(column),
        }
    }

    /// Whether a scan of the column is known to fail.
    pub fn fails(&self, column: usize) -> bool {
        let is_unreadable = |file: &TableFile| matches!(file.sources[column], Source::Unreadable(_));
        match self {
            FileEntry::Open(file) => is_unreadable(file) || file.data.has_failed.load(Relaxed),
            FileEntry::Logged(logged) => {
                logged.file.has_failed() || logged.opened.lock().as_deref().is_some_and(is_unreadable)
            }
        }
    }

    /// If it is open.
    pub fn at_hand(&self) -> Option<Arc<TableFile>> {
        match self {
            FileEntry::Open(file) => Some(file.clone()),
            FileEntry::Logged(logged) => {
                let opened = logged.opened.lock().clone()?;
                Arc::ptr_eq(&opened.data, &logged.file.at_hand()?).then_some(opened)
            }
        }
    }

    /// Any thread may wait for it.
    pub async fn open(self) -> Result<Arc<TableFile>> {
        match (self.at_hand(), self) {
            (_, FileEntry::Open(file)) | (Some(file), _) => Ok(file),
            (None, FileEntry::Logged(logged)) => logged.file.named.store.io.clone().run(logged.open()).await,
        }
    }

    /// The same, for a reader that may also be given deleted rows.
    pub fn ignoring_deletes(&self) -> FileEntry {
        match self {
            FileEntry::Logged(logged) if logged.deletes.is_some() => {
                LoggedFile::entry(logged.file.clone(), logged.summary.clone(), None)
            }
            _ => self.clone(),
        }
    }

    /// A stand-in that needs no request, if all that is read of it are `columns`, and those are partitions.
    pub fn as_constants(&self, mut columns: impl Iterator<Item = usize>) -> Option<Arc<TableFile>> {
        let FileEntry::Logged(logged) = self else { return None };
        if logged.deletes.is_some() || !columns.all(|column| logged.summary.constant(column).is_some()) {
            return None;
        }
        let rows = i32::try_from(self.live_rows()?).ok()?;
        let data = Arc::new(logged.file.without_columns(rows as u32));
        let source = |column| match logged.summary.constant(column) {
            Some(value) => Source::Constant(value.clone()),
            None => Source::Constant(Value::Null),
        };
        Some(Arc::new(TableFile {
            data,
            sources: (0..logged.file.declared().len() + logged.file.leaves().paths.len()).map(source).collect(),
            deleted: None,
        }))
    }
}

/// In their order.
pub async fn open_all(entries: Vec<FileEntry>) -> Result<Vec<Arc<TableFile>>> {
    let at_once = entries.first().map_or(1, |entry| entry.store().concurrent_reads());
    let opens: Vec<_> = entries.into_iter().map(FileEntry::open).collect();
    stream::iter(opens).buffered(at_once).try_collect().await
}

impl LoggedFile {
    pub fn entry(file: Arc<LazyFile>, summary: Arc<Summary>, deletes: Option<Box<dyn Deletes>>) -> FileEntry {
        FileEntry::Logged(Arc::new(LoggedFile { file, summary, deletes, opened: Mutex::default() }))
    }

    async fn open(self: Arc<Self>) -> Result<Arc<TableFile>> {
        let deleted = async {
            let Some(deletes) = &self.deletes else { return Ok(None) };
            deletes.rows().await.map(Some)
        };
        let (data, deleted) = futures::future::try_join(self.file.open(), deleted).await?;
        let file = self.table_file(data, deleted).map_err(|cause| self.file.named.in_file(&cause))?;
        Ok(self.opened.lock().insert(Arc::new(file)).clone())
    }

    fn table_file(&self, data: Arc<DataFile>, mut deleted: Option<Arc<RoaringBitmap>>) -> Result<TableFile> {
        if self.summary.is_counted && data.rows != self.summary.rows {
            return Err(corrupt(format!("it has {} rows, but the table says {}", data.rows, self.summary.rows)));
        }
        if let Some(deleted) = &mut deleted {
            let end =
                u32::try_from(data.rows).map_err(|_| Error::unsupported("deleting from a file of so many rows"))?;
            if deleted.max() >= Some(end) {
                Arc::make_mut(deleted).remove_range(end..);
            }
            if let Some(count) = self.deletes.as_ref().and_then(|it| it.count()).filter(|count| *count != deleted.len())
            {
                return Err(corrupt(format!(
                    "its deletion vector has {} rows, but the table says {count}",
                    deleted.len()
                )));
            }
        }
        Ok(TableFile { sources: self.sources(&data)?, data, deleted: deleted.filter(|deleted| !deleted.is_empty()) })
    }

    fn sources(&self, data: &DataFile) -> Result<Arc<[Source]>> {
        let (declared, stored) = (self.file.declared(), &data.schema.columns);
        if declared.iter().all(|field| field.stored_names.is_empty()) && stored.iter().all(|it| it.field_id.is_none()) {
            let error = Error::unsupported("a file without field ids in a table without a name mapping");
            return Err(error.with_hint("Set the table's property schema.name-mapping.default."));
        }
        let absent = declared.iter().map(|field| match &field.ty {
            DeclaredType::Unsupported(cause) => Source::Unreadable(cause.clone()),
            _ => Source::Constant(field.default.clone()),
        });
        let mut sources: Vec<_> = absent.collect();
        for (number, column) in stored.iter().enumerate() {
            let Some(position) = column.declared else { continue };
            sources[position] = match (&column.fault, &column.ty) {
                (Some(fault), _) => Source::Unreadable(fault.clone()),
                (_, SqlType::Unknown) => Source::Constant(Value::Null),
                _ => Source::Stored(number),
            };
        }
        for (position, value) in &self.summary.constants {
            sources[*position] = Source::Constant(value.clone());
        }
        add_leaf_sources(self.file.leaves(), &data.schema, &mut sources);
        Ok(sources.into())
    }
}
