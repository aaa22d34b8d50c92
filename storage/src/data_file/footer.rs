//! Opens a file in its format.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future;
use object_store::ObjectMeta;
use veer_expr::{ColumnStatistics, Error, Result};

use crate::file::{Cached, OpenFile, Piece, cached_range, fetch_range, guarded};
use crate::file_format::text::{self, Plain, TextOptions};
use crate::file_format::{self, FileReader, HEAD_BYTES, Opened, PARQUET};
use crate::store::Store;
use crate::types::declared::DeclaredField;

/// What is fetched in the hope that it holds the footer: this share of the file, within bounds.
const FOOTER_SHARE: u64 = 128;
const FOOTER_GUESS: Range<u64> = 64 << 10..4 << 20;

/// All that is known of a file without reading its rows. It is too large to keep for every file.
pub struct Footer {
    pub reader: Box<dyn FileReader>,
    /// For each row group, those of each column.
    pub statistics: Vec<Vec<ColumnStatistics>>,
    /// A small file that a log names is fetched only when a scan wants it, and then all of it comes at once.
    pub whole_file: Option<Bytes>,
}

/// One version of a file, and the schema that it is read with.
#[derive(Clone)]
pub struct FileSource {
    pub store: Arc<Store>,
    pub object: ObjectMeta,
    /// Absent in a plain folder, where a file speaks for itself.
    pub declared: Option<Arc<[DeclaredField]>>,
    /// Present for CSV and JSON.
    pub text: Option<Arc<TextOptions>>,
}

/// The end of a file of this size, which is likely to hold its footer.
pub fn likely_footer(size: u64) -> Range<u64> {
    size.saturating_sub((size / FOOTER_SHARE).clamp(FOOTER_GUESS.start, FOOTER_GUESS.end))..size
}

impl Footer {
    pub fn memory_bytes(&self) -> usize {
        let statistics: usize = self.statistics.iter().map(|group| size_of_val(&group[..])).sum();
        self.reader.memory_bytes() + statistics + self.whole_file.as_ref().map_or(0, Bytes::len)
    }

    /// Where the last column ends.
    fn end_of_rows(&self) -> u64 {
        let columns = |group| (0..self.reader.column_count()).map(move |column| self.reader.byte_range(group, column));
        (0..self.statistics.len()).flat_map(columns).map(|range| range.end).max().unwrap_or(0)
    }
}

impl FileSource {
    /// From a folder. Gives `None` for a document, such as a README.
    pub fn read_footer(&self) -> Result<Option<Footer>> {
        let file = OpenFile::open(&self.store, &self.object, Arc::default())?;
        file.wait_for_writer();
        if let Some(options) = &self.text {
            return self.survey(Plain::Open(file.into()), options).map(Some);
        }
        match self.open(&file)? {
            Some(Opened::Reader(reader)) => self.footer(reader).map(Some),
            Some(Opened::Needs(_)) => Err(Error::internal("a local file lacks some of its bytes")),
            None => Ok(None),
        }
    }

    /// The same from a bucket, mostly in one request, or in none if `tail` holds it. Any thread may wait for it.
    pub async fn fetch_footer(&self, tail: Option<Piece>) -> Result<Option<Footer>> {
        let (source, io) = (self.clone(), &self.store.io);
        let Some(options) = self.text.clone() else { return io.run(source.fetch(tail)).await };
        let stored = Plain::InBucket(self.store.clone(), self.object.clone());
        io.compute(move || source.survey(stored, &options).map(Some)).await
    }

    /// Blocks.
    fn survey(&self, stored: Plain, options: &Arc<TextOptions>) -> Result<Footer> {
        let reader = guarded(&self.object, || {
            text::check_may_hold_rows(self.object.location.as_ref())?;
            text::open(self.name(), stored, options, &self.store.io)
        });
        self.footer(reader?)
    }

    async fn fetch(self, tail: Option<Piece>) -> Result<Option<Footer>> {
        let FileSource { store, object, .. } = &self;
        let cached = if tail.is_none() { Cached::Tail.get(store, object).await } else { None };
        let is_cached = cached.is_some();
        let cached = cached.map(|bytes| Piece { start: object.size - bytes.len() as u64, bytes });
        let at_hand = tail
            .or(cached)
            .filter(|tail| tail.end() == object.size && tail.bytes.len() as u64 >= HEAD_BYTES.min(object.size));
        let mut pieces = self.ends(at_hand).await?;
        let mut footer = loop {
            match self.open(&OpenFile::fetched(pieces.clone(), object.size, Arc::default()))? {
                Some(Opened::Reader(reader)) => break Some(self.footer(reader)?),
                Some(Opened::Needs(range)) => {
                    pieces.push(Piece { start: range.start, bytes: cached_range(store, object, range).await? });
                }
                None => break None,
            }
        };

        let tail = &pieces[0];
        let mut kept_from = tail.start;
        match &mut footer {
            Some(footer) if self.declared.is_some() && tail.start == 0 => footer.whole_file = Some(tail.bytes.clone()),
            Some(footer) if self.is_format_known() => {
                kept_from = footer.end_of_rows().min(object.size.saturating_sub(HEAD_BYTES)).max(tail.start);
            }
            _ => {}
        }
        if !is_cached {
            Cached::Tail.put(store, object, &tail.bytes[(kept_from - tail.start) as usize..]);
        }
        Ok(footer)
    }

    /// The file's tail, and then its head if that must tell its format.
    async fn ends(&self, tail: Option<Piece>) -> Result<Vec<Piece>> {
        let FileSource { store, object, .. } = self;
        let range = likely_footer(object.size);
        let needs_head = range.start > 0 && !self.is_format_known();
        let tail = async {
            match tail {
                Some(tail) => Ok(tail),
                None if range.is_empty() => Ok(Piece { start: 0, bytes: Bytes::new() }),
                None => Ok::<_, Error>(Piece { start: range.start, bytes: fetch_range(store, object, range).await? }),
            }
        };
        if !needs_head {
            return Ok(vec![tail.await?]);
        }
        let (tail, head) = future::try_join(tail, cached_range(store, object, 0..HEAD_BYTES)).await?;
        Ok(vec![tail, Piece { start: 0, bytes: head }])
    }

    fn name(&self) -> &str {
        self.object.location.filename().unwrap_or_default()
    }

    fn is_format_known(&self) -> bool {
        self.declared.is_some() || file_format::by_name(self.name()).is_some()
    }

    fn open(&self, file: &OpenFile) -> Result<Option<Opened>> {
        guarded(&self.object, || {
            let format = match file_format::by_name(self.name()) {
                _ if self.declared.is_some() => Some(PARQUET),
                None => file_format::by_content(self.name(), file)?,
                named => named,
            };
            format.map(|format| format.open(file, self.declared.as_deref())).transpose()
        })
    }

    fn footer(&self, reader: Box<dyn FileReader>) -> Result<Footer> {
        guarded(&self.object, || {
            let columns = reader.column_count();
            let of_group = |group| (0..columns).map(|column| reader.statistics(group, column)).collect();
            let statistics = (0..reader.row_groups().len()).map(of_group).collect();
            Ok(Footer { reader, statistics, whole_file: None })
        })
    }
}
