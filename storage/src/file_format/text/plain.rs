//! A file's text as UTF-8 with rows on lines, of which any part can be read.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use futures::future::try_join_all;
use object_store::ObjectMeta;
use tempfile::SpooledData;
use veer_expr::{Error, Result, bail, error};

use super::json;
use super::name::Syntax;
use super::options::TextOptions;
use crate::error::corrupt;
use crate::file::{OpenFile, cached_range};
use crate::store::{Io, Store};

/// A text up to this size is decoded again for each scan, and a larger one is kept in a temporary file.
const SMALL_TEXT_BYTES: usize = 4 << 20;
/// Far beyond what real data gains by compression.
const MOST_EXPANSION: u64 = 2000;
const REQUEST_BYTES: u64 = 4 << 20;
const REQUESTS_AT_ONCE: u64 = 4;
const GZIP_START: &[u8] = b"\x1f\x8b";
const ZSTD_START: &[u8] = b"\x28\xb5\x2f\xfd";

#[derive(Clone)]
pub enum Plain {
    Open(Arc<OpenFile>),
    InBucket(Arc<Store>, ObjectMeta),
    Decoded(Bytes),
    Copied(Arc<File>, u64),
}

impl Plain {
    pub fn size(&self) -> u64 {
        match self {
            Plain::Open(file) => file.size,
            Plain::InBucket(_, object) => object.size,
            Plain::Decoded(bytes) => bytes.len() as u64,
            Plain::Copied(_, size) => *size,
        }
    }

    /// The least that is worth reading at once.
    pub fn least_read(&self) -> u64 {
        if let Plain::InBucket(..) = self { REQUEST_BYTES * REQUESTS_AT_ONCE } else { 0 }
    }

    /// Blocks.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        match self {
            _ if range.is_empty() => Ok(Bytes::new()),
            Plain::Open(file) => file.read(range),
            Plain::InBucket(store, object) => {
                let starts = range.clone().step_by(REQUEST_BYTES as usize);
                let parts =
                    starts.map(|start| cached_range(store, object, start..range.end.min(start + REQUEST_BYTES)));
                Ok(store.io.runtime.block_on(try_join_all(parts))?.concat().into())
            }
            Plain::Decoded(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            Plain::Copied(file, _) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.read_exact_at(&mut bytes, range.start).map_err(failure)?;
                Ok(bytes.into())
            }
        }
    }

    pub fn head(&self, bytes: u64) -> Result<Bytes> {
        self.read(0..self.size().min(bytes))
    }

    fn stream(&self) -> impl Read {
        Stream { text: self, offset: 0, unread: Bytes::new() }
    }
}

struct Stream<'a> {
    text: &'a Plain,
    offset: u64,
    unread: Bytes,
}

impl Read for Stream<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            let end = self.text.size().min(self.offset + self.text.least_read().max(1 << 20));
            self.unread = self.text.read(self.offset..end).map_err(io::Error::other)?;
            self.offset = end;
        }
        (&mut self.unread).reader().read(out)
    }
}

pub fn failure(cause: io::Error) -> Error {
    match (cause.kind(), cause.downcast::<Error>()) {
        (_, Ok(own)) => own,
        (ErrorKind::StorageFull | ErrorKind::QuotaExceeded, Err(cause)) => {
            error!(DISK_FULL, "could not keep its decoded text: {cause}")
        }
        (_, Err(cause)) => corrupt(cause),
    }
}

/// `stored` itself, unless it is compressed, in another encoding, or JSON that is not one row to a line.
pub fn decoded(stored: Plain, name: &str, options: &TextOptions, io: &Io) -> Result<Plain> {
    let (head, mut text) = (stored.head(4)?, stored.clone());
    let is_compressed = head.starts_with(GZIP_START) || head.starts_with(ZSTD_START);
    let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
    if head.starts_with(b"PAR1") && super::name::named_table(name).is_none() {
        bail!(WRONG_OBJECT_TYPE, "it is Parquet, not {}", options.syntax.name().to_uppercase());
    }
    if is_compressed || marked.or(options.encoding).is_some_and(|encoding| encoding != UTF_8) {
        let bytes: Box<dyn Read> = match &head[..] {
            head if head.starts_with(GZIP_START) => Box::new(flate2::read::MultiGzDecoder::new(stored.stream())),
            head if head.starts_with(ZSTD_START) => Box::new(zstd::Decoder::new(stored.stream()).map_err(failure)?),
            _ => Box::new(stored.stream()),
        };
        // UTF-8 passes as it is, so that a bad byte is an error later and not a replacement.
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(options.encoding.filter(|it| *it != UTF_8)).bom_override(true).utf8_passthru(true);
        let most = stored.size().saturating_mul(MOST_EXPANSION) + (256 << 20);
        text = copied(io, |copy| io::copy(&mut decoder.build(bytes).take(most), copy).map(drop).map_err(failure))?;
        if text.size() == most {
            bail!(PROGRAM_LIMIT_EXCEEDED, "it expands to over {MOST_EXPANSION} times its size");
        }
    }
    if options.syntax == Syntax::Json && json::needs_lines(&text)? {
        let start = start_of_text(&text.head(4)?);
        let mut input = BufReader::new(text.stream());
        input.read_exact(&mut vec![0; start]).map_err(failure)?;
        return copied(io, |copy| json::write_lines(input, copy));
    }
    Ok(text)
}

/// Past any byte order mark.
pub fn start_of_text(head: &[u8]) -> usize {
    Encoding::for_bom(head).map_or(0, |(_, length)| length)
}

fn copied(io: &Io, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Plain> {
    let mut copy = BufWriter::with_capacity(1 << 18, tempfile::spooled_tempfile_in(SMALL_TEXT_BYTES, io.spill_dir()));
    write(&mut copy)?;
    Ok(match copy.into_inner().map_err(|cause| failure(cause.into_error()))?.into_inner() {
        SpooledData::InMemory(bytes) => Plain::Decoded(bytes.into_inner().into()),
        SpooledData::OnDisk(file) => {
            let size = file.metadata().map_err(failure)?.len();
            Plain::Copied(file.into(), size)
        }
    })
}
