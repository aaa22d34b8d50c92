//! Reads the footers of many files at once, and keeps only a little of each.

use std::sync::Arc;

use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use veer_expr::Result;

use super::file::{DataFile, SharedSchemas};
use super::footer::{FileSource, Footer};
use crate::file_format::text::TextOptions;
use crate::store::{Store, threads};

const LEAST_FILES_PER_THREAD: usize = 4;

/// Those of `objects` that hold rows, in the order of their paths. Those of `known` serve if they are unchanged. Blocks.
pub fn describe(
    store: &Arc<Store>,
    objects: &[&ObjectMeta],
    text: Option<&Arc<TextOptions>>,
    known: &[Arc<DataFile>],
) -> Result<Vec<Arc<DataFile>>> {
    let describer = Describer { store, text, schemas: SharedSchemas::of(known) };
    let known: HashMap<_, _> = known.iter().map(|file| (&file.object.location, file)).collect();
    let (mut files, mut new) = (Vec::new(), Vec::new());
    for &object in objects {
        match known.get(&object.location) {
            Some(&file) if file.object == *object && file.text.is_some() == text.is_some() => files.push(file.clone()),
            _ => new.push(object),
        }
    }
    let described = if store.bucket().is_some() { describer.fetch(&new)? } else { describer.read(&new)? };
    files.extend(described.into_iter().flatten());
    files.sort_by(|a, b| a.object.location.cmp(&b.object.location));
    Ok(files)
}

struct Describer<'a> {
    store: &'a Arc<Store>,
    text: Option<&'a Arc<TextOptions>>,
    schemas: SharedSchemas,
}

impl Describer<'_> {
    fn source(&self, object: &ObjectMeta) -> FileSource {
        FileSource { store: self.store.clone(), object: object.clone(), declared: None, text: self.text.cloned() }
    }

    fn file(&self, object: &ObjectMeta, footer: Option<Footer>) -> Option<Arc<DataFile>> {
        Some(Arc::new(DataFile::new(self.source(object), footer?, &self.schemas)))
    }

    fn fetch(&self, objects: &[&ObjectMeta]) -> Result<Vec<Option<Arc<DataFile>>>> {
        let files = stream::iter(objects)
            .map(async |object| Ok(self.file(object, self.source(object).fetch_footer(None).await?)));
        self.store.io.runtime.block_on(files.buffer_unordered(self.store.concurrent_reads()).try_collect())
    }

    fn read(&self, objects: &[&ObjectMeta]) -> Result<Vec<Option<Arc<DataFile>>>> {
        let read = |object: &&ObjectMeta| Ok(self.file(object, self.source(object).read_footer()?));
        let least = if self.text.is_some() { 1 } else { LEAST_FILES_PER_THREAD };
        threads::map(objects, self.store.concurrent_reads(), least, read).into_iter().collect()
    }
}
