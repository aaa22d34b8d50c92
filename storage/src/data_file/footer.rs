//! Opens a file in its format.

use std::ops::Range;
use std::sync::Arc;

use futures::future;
use object_store::ObjectMeta;
use tokio_util::task::AbortOnDropHandle;
use veer_expr::{ColumnStatistics, Error, Result};

use crate::file::{OpenFile, Piece, fetch_range, guarded};
use crate::file_format::{self, FileReader, HEAD_BYTES, Opened};
use crate::store::Store;

/// What is fetched in the hope that it holds the footer: this share of the file, within bounds.
const FOOTER_SHARE: u64 = 128;
const FOOTER_GUESS: Range<u64> = 64 << 10..4 << 20;

/// All that is known of a file without reading its rows. It is too large to keep for every file.
pub struct Footer {
    pub reader: Box<dyn FileReader>,
    /// For each row group, those of each column.
    pub statistics: Vec<Vec<ColumnStatistics>>,
}

impl Footer {
    /// From a folder. Gives `None` for a document, such as a README.
    pub fn read(store: &Arc<Store>, object: &ObjectMeta) -> Result<Option<Footer>> {
        let file = OpenFile::open(store, object, Arc::default())?;
        file.wait_for_writer();
        match open(object, &file)? {
            Some(Opened::Reader(reader)) => Footer::new(object, reader).map(Some),
            Some(Opened::Needs(_)) => Err(Error::internal("a local file lacks some of its bytes")),
            None => Ok(None),
        }
    }

    /// The same from a bucket, mostly in one request. Any thread may wait for it.
    pub async fn fetch(store: &Arc<Store>, object: &ObjectMeta) -> Result<Option<Footer>> {
        let task = store.io.runtime.spawn(fetch(store.clone(), object.clone()));
        AbortOnDropHandle::new(task).await.map_err(Error::internal)?
    }

    fn new(object: &ObjectMeta, reader: Box<dyn FileReader>) -> Result<Footer> {
        guarded(object, || {
            let columns = reader.column_count();
            let of_group = |group| (0..columns).map(|column| reader.statistics(group, column)).collect();
            let statistics = (0..reader.row_groups().len()).map(of_group).collect();
            Ok(Footer { reader, statistics })
        })
    }

    pub fn memory_bytes(&self) -> usize {
        self.reader.memory_bytes() + self.statistics.iter().map(|group| size_of_val(&group[..])).sum::<usize>()
    }
}

async fn fetch(store: Arc<Store>, object: ObjectMeta) -> Result<Option<Footer>> {
    let guess = (object.size / FOOTER_SHARE).clamp(FOOTER_GUESS.start, FOOTER_GUESS.end);
    let tail = object.size.saturating_sub(guess)..object.size;
    let needs_head = object.size > guess && file_format::by_name(name(&object)).is_none();
    let mut ranges = if needs_head { vec![tail, 0..HEAD_BYTES] } else { vec![tail] };
    let mut pieces = Vec::new();
    loop {
        let fetches = ranges.iter().map(|range| fetch_range(&store, &object, range.clone()));
        let fetched = future::try_join_all(fetches).await?;
        pieces.extend(ranges.iter().zip(fetched).map(|(range, bytes)| Piece { start: range.start, bytes }));
        match open(&object, &OpenFile::fetched(pieces.clone(), object.size, Arc::default()))? {
            Some(Opened::Reader(reader)) => return Footer::new(&object, reader).map(Some),
            Some(Opened::Needs(range)) => ranges = vec![range],
            None => return Ok(None),
        }
    }
}

fn name(object: &ObjectMeta) -> &str {
    object.location.filename().unwrap_or_default()
}

fn open(object: &ObjectMeta, file: &OpenFile) -> Result<Option<Opened>> {
    guarded(object, || {
        let format = match file_format::by_name(name(object)) {
            None => file_format::by_content(name(object), file)?,
            named => named,
        };
        format.map(|format| format.open(file)).transpose()
    })
}
