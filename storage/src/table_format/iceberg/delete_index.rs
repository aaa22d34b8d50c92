//! Which of a snapshot's delete files apply to a data file, and the rows that they remove from it.
//!
//! | Kind | Applies to | That are |
//! |-|-|-|
//! | Deletion vector | The file that it names, in place of any position deletes | No newer |
//! | Positions | The files that it names, in its partition | No newer |
//! | Equality | Its partition, or all if it has none | Older |

use std::sync::Arc;

use async_trait::async_trait;
use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use tokio::sync::OnceCell;
use veer_expr::Result;

use super::equality::{DeletedKeys, Key, KeyFields};
use super::manifest::{Content, KeptFile, ListedFile, Partition};
use super::metadata::TableMetadata;
use super::positions::{Positions, read_positions};
use crate::data_file::{LazyFile, LazyFiles};
use crate::error::corrupt;
use crate::snapshot::{Deletes, FileEntry, LoggedFile};
use crate::table_format::deletion_vector::framed;

const CONCURRENT_FILES: usize = 16;

/// These two last as long as their manifests, and so does what was read of them.
pub struct DataEntry {
    listed: ListedFile,
    file: Arc<LazyFile>,
    without_deletes: FileEntry,
    /// The sum of the tags of the delete files that were last applied to it, and the outcome.
    resolved: Mutex<Option<(u128, Arc<RoaringBitmap>)>>,
}

pub struct DeleteFile {
    listed: ListedFile,
    /// Random, so that a sum of them stands for a set of files.
    tag: u128,
    positions: OnceCell<Positions>,
    /// With the schemas' count at the time, since a new one may widen a key.
    keys: Mutex<Option<(usize, Arc<[Key]>)>>,
}

impl KeptFile for DataEntry {
    fn new(listed: ListedFile, files: &Arc<LazyFiles>) -> DataEntry {
        let file = files.get(listed.named.clone(), listed.size);
        let without_deletes = LoggedFile::entry(file.clone(), listed.summary.clone(), None);
        DataEntry { listed, file, without_deletes, resolved: Mutex::default() }
    }
}

impl KeptFile for DeleteFile {
    fn new(listed: ListedFile, _: &Arc<LazyFiles>) -> DeleteFile {
        DeleteFile { listed, tag: rand::random(), positions: OnceCell::new(), keys: Mutex::default() }
    }
}

/// Each list is in the order of sequence numbers.
pub struct DeleteIndex {
    metadata: Arc<TableMetadata>,
    by_path: HashMap<String, Vec<Arc<DeleteFile>>>,
    by_partition: HashMap<Partition, Vec<Arc<DeleteFile>>>,
    equalities: HashMap<Partition, Vec<Equalities>>,
}

/// The equality deletes of one partition that compare the same fields.
struct Equalities {
    ids: Vec<i32>,
    files: Vec<Arc<DeleteFile>>,
    merged: OnceCell<(Arc<KeyFields>, Arc<DeletedKeys>)>,
}

/// Those that are at least as new as `sequence_number`.
fn since(files: &[Arc<DeleteFile>], sequence_number: i64) -> &[Arc<DeleteFile>] {
    &files[files.partition_point(|file| file.listed.sequence_number < sequence_number)..]
}

impl DeleteIndex {
    pub fn new(mut files: Vec<Arc<DeleteFile>>, metadata: &Arc<TableMetadata>) -> Arc<DeleteIndex> {
        let (by_path, by_partition, equalities) = Default::default();
        let mut index = DeleteIndex { metadata: metadata.clone(), by_path, by_partition, equalities };
        files.sort_by_key(|file| file.listed.sequence_number);
        for file in files {
            let partition = file.listed.partition.clone();
            let list = match &file.listed.content {
                Content::Vector(path, _) | Content::Positions(Some(path)) => {
                    index.by_path.entry(path.clone()).or_default()
                }
                Content::Data | Content::Positions(None) => index.by_partition.entry(partition).or_default(),
                Content::Equality(ids) => {
                    let groups = index.equalities.entry(partition).or_default();
                    let position = groups.iter().position(|group| group.ids == *ids).unwrap_or_else(|| {
                        groups.push(Equalities { ids: ids.clone(), files: Vec::new(), merged: OnceCell::new() });
                        groups.len() - 1
                    });
                    &mut groups[position].files
                }
            };
            list.push(file);
        }
        Arc::new(index)
    }

    pub fn is_empty(&self) -> bool {
        self.by_path.is_empty() && self.by_partition.is_empty() && self.equalities.is_empty()
    }

    pub fn entry(self: &Arc<Self>, data: &Arc<DataEntry>) -> FileEntry {
        let listed = &data.listed;
        if self.by_position(listed).next().is_none() && self.by_equality(listed).next().is_none() {
            return data.without_deletes.clone();
        }
        let deletes = Applicable { index: self.clone(), data: data.clone() };
        LoggedFile::entry(data.file.clone(), listed.summary.clone(), Some(Box::new(deletes)))
    }

    fn by_position<'a>(&'a self, data: &ListedFile) -> impl Iterator<Item = &'a Arc<DeleteFile>> + use<'a> {
        let newer = |files: Option<&'a Vec<_>>| since(files.map_or(&[], Vec::as_slice), data.sequence_number);
        let (named, others) = (newer(self.by_path.get(&data.path)), newer(self.by_partition.get(&data.partition)));
        let has_vector = named.iter().any(|file| file.is_vector());
        let others = if has_vector { &[] } else { others };
        named.iter().filter(move |file| file.is_vector() == has_vector).chain(others)
    }

    /// Each group that has some, with those.
    fn by_equality<'a>(
        &'a self,
        data: &'a ListedFile,
    ) -> impl Iterator<Item = (&'a Equalities, &'a [Arc<DeleteFile>])> {
        let own = data.partition.is_some().then(|| self.equalities.get(&data.partition)).flatten();
        let groups = self.equalities.get(&None).into_iter().chain(own).flatten();
        let newer = groups.map(|group| (group, since(&group.files, data.sequence_number.saturating_add(1))));
        newer.filter(|(_, files)| !files.is_empty())
    }
}

impl DeleteFile {
    fn is_vector(&self) -> bool {
        matches!(self.listed.content, Content::Vector(..))
    }

    async fn rows_of(&self, path: &str) -> Result<RoaringBitmap> {
        if let Content::Vector(_, range) = &self.listed.content {
            return self.listed.named.parsed_part(Some(range.clone()), framed).await;
        }
        let positions = self.positions.get_or_try_init(|| read_positions(&self.listed)).await?;
        Ok(positions.get(path).cloned().unwrap_or_default())
    }

    async fn keys(&self, fields: &Arc<KeyFields>, schemas: usize) -> Result<Arc<[Key]>> {
        let known = self.keys.lock().clone();
        if let Some((_, keys)) = known.filter(|(then, _)| *then == schemas) {
            return Ok(keys);
        }
        let keys: Arc<[Key]> = fields.read_keys(&self.listed).await?.into();
        *self.keys.lock() = Some((schemas, keys.clone()));
        Ok(keys)
    }
}

impl Equalities {
    async fn merge(&self, metadata: &TableMetadata) -> Result<(Arc<KeyFields>, Arc<DeletedKeys>)> {
        let (fields, schemas) = (Arc::new(KeyFields::new(&self.ids, metadata)?), metadata.schemas().count());
        let reads: Vec<_> = self.files.iter().map(|file| file.keys(&fields, schemas)).collect();
        let keys: Vec<_> = stream::iter(reads).buffered(CONCURRENT_FILES).try_collect().await?;
        let numbers: Vec<_> = self.files.iter().map(|file| file.listed.sequence_number).collect();
        let merge = move || {
            let of_files = keys.iter().zip(numbers);
            Ok(of_files.flat_map(|(keys, number)| keys.iter().map(move |key| (key.clone(), number))).collect())
        };
        let merged: DeletedKeys = self.files[0].listed.named.store.io.compute(merge).await?;
        Ok((fields, Arc::new(merged)))
    }
}

struct Applicable {
    index: Arc<DeleteIndex>,
    data: Arc<DataEntry>,
}

impl Applicable {
    async fn resolve(&self) -> Result<RoaringBitmap> {
        let (index, data) = (&self.index, &self.data.listed);
        if index.by_position(data).filter(|file| file.is_vector()).count() > 1 {
            return Err(data.named.in_file(&corrupt("it has more than one deletion vector")));
        }
        let reads: Vec<_> = index.by_position(data).map(|file| file.rows_of(&data.path)).collect();
        let parts: Vec<_> = stream::iter(reads).buffer_unordered(CONCURRENT_FILES).try_collect().await?;
        let mut rows = roaring::MultiOps::union(parts);
        let groups: Vec<_> = index.by_equality(data).map(|(group, _)| group).collect();
        for group in groups {
            let (fields, keys) = group.merged.get_or_try_init(|| group.merge(&index.metadata)).await?;
            rows |= fields.deleted_rows(data, self.data.file.declared(), keys.clone()).await?;
        }
        Ok(rows)
    }
}

#[async_trait]
impl Deletes for Applicable {
    fn count(&self) -> Option<u64> {
        let data = &self.data.listed;
        let vector = self.index.by_position(data).next().filter(|file| file.is_vector())?;
        let summary = &vector.listed.summary;
        (summary.is_counted && self.index.by_equality(data).next().is_none()).then_some(summary.rows)
    }

    async fn rows(&self) -> Result<Arc<RoaringBitmap>> {
        let data = &self.data.listed;
        let equalities = self.index.by_equality(data).flat_map(|(_, files)| files);
        let files = self.index.by_position(data).chain(equalities).map(|file| file.tag).fold(0, u128::wrapping_add);
        if let Some((before, rows)) = &*self.data.resolved.lock()
            && *before == files
        {
            return Ok(rows.clone());
        }
        let rows = Arc::new(self.resolve().await?);
        *self.data.resolved.lock() = Some((files, rows.clone()));
        Ok(rows)
    }
}
