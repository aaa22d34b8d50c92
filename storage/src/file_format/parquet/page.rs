//! Walks the pages of a column chunk, reading and decompressing only those that are asked for.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::compression::{Codec, CodecOptionsBuilder, create_codec};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescriptor;
use veer_expr::{Error, Result};

use super::footer::chunk_range;
use super::levels::{Presence, level_width, levels_from_packed, levels_from_runs};
use super::snappy;
use super::thrift::{TRUE, Thrift};
use crate::error::corrupt;
use crate::file::OpenFile;

/// Read after each page, so that the next header usually costs no further call.
const HEADER_BYTES: u64 = 512;
/// The least that is read at once, for files with tiny pages.
const READ_BYTES: u64 = 4096;
const LONGEST_HEADER: u64 = 32 << 20;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum PageKind {
    DataV1,
    DataV2,
    Dictionary,
    #[default]
    Other,
}

#[derive(Clone, Default)]
pub struct Header {
    pub kind: PageKind,
    /// NULLs included.
    pub values: usize,
    encoding: usize,
    /// Of the repetition levels, and of the definition levels.
    level_encodings: [usize; 2],
    /// In version 2, the levels come first and are not compressed.
    level_bytes: [usize; 2],
    stored_raw: bool,
    pub uncompressed_bytes: usize,
    /// Of the body, as it is stored.
    checksum: Option<u32>,
    body: Range<u64>,
}

impl Header {
    fn parse(bytes: &[u8], offset: u64) -> Option<Header> {
        let (mut header, mut stored_bytes) = (Header::default(), 0);
        let mut thrift = Thrift::new(bytes);
        thrift.fields(|thrift, id, ty| {
            match id {
                1 => {
                    let kinds = [PageKind::DataV1, PageKind::Other, PageKind::Dictionary, PageKind::DataV2];
                    header.kind = *kinds.get(thrift.size()?)?;
                }
                2 => header.uncompressed_bytes = thrift.size()?,
                3 => stored_bytes = thrift.size()?,
                4 => header.checksum = Some(thrift.int32()? as u32),
                5 | 7 | 8 => thrift.fields(|thrift, inner, ty| {
                    match (id, inner) {
                        (_, 1) => header.values = thrift.size()?,
                        (5 | 7, 2) | (8, 4) => header.encoding = thrift.size()?,
                        (5, 3) => header.level_encodings[1] = thrift.size()?,
                        (5, 4) => header.level_encodings[0] = thrift.size()?,
                        (8, 5) => header.level_bytes[1] = thrift.size()?,
                        (8, 6) => header.level_bytes[0] = thrift.size()?,
                        (8, 7) => header.stored_raw = ty != TRUE,
                        _ => thrift.skip(ty)?,
                    }
                    Some(())
                })?,
                _ => thrift.skip(ty)?,
            }
            Some(())
        })?;
        let start = offset + thrift.position as u64;
        Some(Header { body: start..start + stored_bytes as u64, ..header })
    }

    pub fn stored_bytes(&self) -> usize {
        (self.body.end - self.body.start) as usize
    }

    pub fn encoding(&self) -> Result<Encoding> {
        let known = Encoding::VARIANTS.iter().find(|&&encoding| encoding as usize == self.encoding);
        known.copied().ok_or_else(|| Error::unsupported(format!("Parquet encoding {}", self.encoding)))
    }
}

pub struct PageData {
    /// Which entries have values, unless all do.
    pub presence: Option<Presence>,
    /// Empty for a flat column.
    pub levels: Levels,
    pub values: Bytes,
}

/// One for each entry of a page.
#[derive(Default)]
pub struct Levels {
    pub repetition: Vec<u8>,
    pub definition: Vec<u8>,
}

/// The levels of one kind, as they are stored.
enum Encoded {
    Absent,
    Runs(Bytes),
    Packed(Bytes),
}

fn invalid_levels() -> Error {
    corrupt("a page's definition levels are invalid")
}

fn split(bytes: &mut Bytes, count: usize) -> Result<Bytes> {
    (count <= bytes.len()).then(|| bytes.split_to(count)).ok_or_else(invalid_levels)
}

impl Encoded {
    /// In version 1.
    fn split_from(body: &mut Bytes, header: &Header, kind: usize, width: usize) -> Result<Encoded> {
        const BIT_PACKED: usize = 4;
        if header.level_encodings[kind] == BIT_PACKED {
            return split(body, (header.values * width).div_ceil(8)).map(Encoded::Packed);
        }
        let length = bytes::Buf::get_u32_le(&mut split(body, 4)?);
        split(body, length as usize).map(Encoded::Runs)
    }

    fn decode(&self, count: usize, greatest: u8) -> Result<Vec<u8>> {
        let levels = match self {
            Encoded::Runs(runs) if greatest > 0 => levels_from_runs(runs, count, level_width(greatest)),
            Encoded::Packed(packed) => Some(levels_from_packed(packed, count, level_width(greatest))),
            _ => Some(Vec::new()),
        };
        levels
            .filter(|levels| levels.iter().fold(0, |most, &level| level.max(most)) <= greatest)
            .ok_or_else(invalid_levels)
    }
}

pub struct Pages {
    file: Arc<OpenFile>,
    /// From the next header to the end of the chunk.
    remaining: Range<u64>,
    /// The bytes that were read last, and their offset.
    window: (u64, Bytes),
    compression: Compression,
    codec: Option<Box<dyn Codec>>,
}

impl Pages {
    pub fn new(file: Arc<OpenFile>, chunk: &ColumnChunkMetaData) -> Pages {
        let (remaining, compression) = (chunk_range(chunk), chunk.compression());
        Pages { file, remaining, window: (0, Bytes::new()), compression, codec: None }
    }

    /// The caller knows from the row count that there is another page. Old writers understate a chunk's size.
    pub fn next_header(&mut self) -> Result<Header> {
        let start = self.remaining.start;
        let (mut wanted, limit) = (HEADER_BYTES, self.file.end_from(start));
        loop {
            let end = limit.min(start + wanted);
            if let Some(header) = Header::parse(&self.bytes(start..end)?, start) {
                self.remaining.start = header.body.end;
                return Ok(header);
            }
            if end == limit || wanted >= LONGEST_HEADER {
                return Err(corrupt(format!("the page header at byte {start} is invalid")));
            }
            wanted *= 16;
        }
    }

    fn bytes(&mut self, range: Range<u64>) -> Result<Bytes> {
        if range.start < self.window.0 || range.end > self.window.0 + self.window.1.len() as u64 || range.is_empty() {
            let ahead = (range.end + HEADER_BYTES).max(range.start + READ_BYTES).min(self.remaining.end + HEADER_BYTES);
            let end = ahead.min(self.file.end_from(range.start)).max(range.end);
            self.window = (range.start, self.file.read(range.start..end)?);
        }
        Ok(self.window.1.slice((range.start - self.window.0) as usize..(range.end - self.window.0) as usize))
    }

    fn body(&mut self, header: &Header) -> Result<Bytes> {
        let body = self.bytes(header.body.clone())?;
        if header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(&body)) {
            return Err(corrupt(format!("the page at byte {} does not match its checksum", header.body.start)));
        }
        Ok(body)
    }

    pub fn dictionary(&mut self, header: &Header) -> Result<Bytes> {
        let stored = self.body(header)?;
        self.decompress(stored, header.uncompressed_bytes)
    }

    pub fn data(&mut self, header: &Header, column: &ColumnDescriptor) -> Result<PageData> {
        let mut body = self.body(header)?;
        let greatest = [column.max_rep_level(), column.max_def_level()].map(|level| level as u8);
        let mut encoded = [Encoded::Absent, Encoded::Absent];
        if header.kind == PageKind::DataV2 {
            for (encoded, length) in encoded.iter_mut().zip(header.level_bytes) {
                *encoded = Encoded::Runs(split(&mut body, length)?);
            }
            if !header.stored_raw {
                let size = header.uncompressed_bytes.checked_sub(header.level_bytes.iter().sum());
                body = self.decompress(body, size.ok_or_else(invalid_levels)?)?;
            }
        } else {
            body = self.decompress(body, header.uncompressed_bytes)?;
            for kind in (0..2).filter(|&kind| greatest[kind] > 0) {
                encoded[kind] = Encoded::split_from(&mut body, header, kind, level_width(greatest[kind]))?;
            }
        }
        let (presence, levels) = match (greatest, &encoded[1]) {
            ([0, 0], _) => (None, Levels::default()),
            ([0, 1], Encoded::Runs(runs)) => {
                (Presence::from_runs(runs, header.values).ok_or_else(invalid_levels)?, Levels::default())
            }
            _ => {
                let [repetition, definition] = [0, 1].map(|kind| encoded[kind].decode(header.values, greatest[kind]));
                let levels = Levels { repetition: repetition?, definition: definition? };
                (Presence::from_levels(&levels.definition, greatest[1]), levels)
            }
        };
        Ok(PageData { presence, levels, values: body })
    }

    /// The next header is that at `offset`.
    pub fn jump_to(&mut self, offset: u64) {
        self.remaining.start = offset;
    }

    /// Where the next header starts.
    pub fn position(&self) -> u64 {
        self.remaining.start
    }

    pub fn is_local(&self) -> bool {
        self.file.is_local()
    }

    fn decompress(&mut self, stored: Bytes, size: usize) -> Result<Bytes> {
        match self.compression {
            Compression::UNCOMPRESSED => Ok(stored),
            _ if size == 0 => Ok(Bytes::new()),
            Compression::SNAPPY => snappy::decompress(&stored, size).ok_or_else(|| corrupt("a Snappy page is invalid")),
            Compression::ZSTD(_) => checked(unzstd(&stored, size).map_err(corrupt)?, size),
            other => {
                if self.codec.is_none() {
                    let options = CodecOptionsBuilder::default().set_backward_compatible_lz4(true).build();
                    self.codec = create_codec(other, &options).ok().flatten();
                }
                let codec = self.codec.as_mut().ok_or_else(|| Error::unsupported(format!("{other} compression")))?;
                let mut bytes = Vec::with_capacity(size);
                codec.decompress(&stored, &mut bytes, Some(size)).map_err(corrupt)?;
                checked(bytes, size)
            }
        }
    }
}

fn checked(bytes: Vec<u8>, size: usize) -> Result<Bytes> {
    if bytes.len() != size {
        return Err(corrupt("a page does not have the size that it declares"));
    }
    Ok(bytes.into())
}

/// A context costs more to make than a small page does to decompress, so each thread keeps one.
fn unzstd(stored: &[u8], size: usize) -> std::io::Result<Vec<u8>> {
    thread_local!(static CONTEXT: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default());
    let mut bytes = Vec::with_capacity(size);
    CONTEXT.with_borrow_mut(|context| context.decompress_to_buffer(stored, &mut bytes))?;
    Ok(bytes)
}
