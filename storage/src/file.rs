//! One version of a Parquet file: its footer, and access to its bytes.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use object_store::{GetOptions, GetResultPayload, ObjectMeta, ObjectStore};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use veer_expr::{Error, Result, SqlState, bail, error};

use crate::cache::Slots;
use crate::corrupt;
use crate::schema::{FileColumn, file_columns};
use crate::thrift::{LIST, Thrift};

const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";
/// The footer's length and the magic number.
const TAIL_BYTES: u64 = 8;

pub struct ParquetFile {
    pub object: ObjectMeta,
    pub metadata: Arc<ParquetMetaData>,
    pub columns: Vec<FileColumn>,
    pub(crate) cached: Slots,
}

impl ParquetFile {
    /// Gives `None` for a file that neither its name nor its first bytes declare to be Parquet.
    pub async fn load(store: &dyn ObjectStore, object: &ObjectMeta) -> Result<Option<ParquetFile>> {
        let parse = |file: OpenFile| {
            let head = file.read(0..object.size.min(MAGIC.len() as u64))?;
            if head != MAGIC && head != ENCRYPTED_MAGIC && object.location.extension() != Some("parquet") {
                return Ok(None);
            }
            let metadata = read_footer(&file)?;
            let columns = file_columns(metadata.file_metadata().schema_descr());
            Ok(Some(ParquetFile {
                object: object.clone(),
                metadata: Arc::new(metadata),
                columns,
                cached: Slots::default(),
            }))
        };
        let file = OpenFile::open(store, object, Arc::default()).await?;
        guarded(object, || parse(file))
    }
}

/// Runs `read`, and names the file in its error. The `parquet` crate panics on some malformed input.
pub fn guarded<T>(object: &ObjectMeta, read: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(read))
        .unwrap_or_else(|panic| Err(corrupt(Error::from_panic(&*panic))))
        .map_err(|cause| in_file(object, &cause))
}

fn in_file(object: &ObjectMeta, cause: &Error) -> Error {
    Error::new(cause.state, format!("could not read file \"{}\": {cause}", object.location))
}

fn read_footer(file: &OpenFile) -> Result<ParquetMetaData> {
    let tail_start = file.size.saturating_sub(TAIL_BYTES);
    let tail = file.read(tail_start..file.size)?;
    let length = match tail.split_first_chunk() {
        Some((length, MAGIC)) => u64::from(u32::from_le_bytes(*length)),
        Some((_, ENCRYPTED_MAGIC)) => return Err(Error::unsupported("encrypted Parquet")),
        _ => return Err(corrupt("it has no Parquet footer, so it is incomplete or in another format")),
    };
    let start = tail_start.checked_sub(length).ok_or_else(|| corrupt("its footer is longer than the file"))?;
    let footer = file.read(start..tail_start)?;
    let metadata = ParquetMetaDataReader::decode_metadata(&footer).or_else(|cause| {
        let repaired = without_private_fields(&footer);
        repaired.and_then(|footer| ParquetMetaDataReader::decode_metadata(&footer).ok()).ok_or_else(|| corrupt(cause))
    })?;
    for group in metadata.row_groups() {
        if i32::try_from(group.num_rows()).is_err() || group.num_rows() < 0 {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a row group declares {} rows", group.num_rows());
        }
        if group.columns().iter().any(|chunk| chunk.file_path().is_some_and(|path| !path.is_empty())) {
            return Err(Error::unsupported("a column that is stored in another file"));
        }
    }
    Ok(metadata)
}

/// Dremio kept a list in field 15 of a column's metadata, an id that the format has since given to an integer.
/// Moving the list to an unknown id makes the parser skip it.
fn without_private_fields(footer: &[u8]) -> Option<Vec<u8>> {
    let mut repaired = footer.to_vec();
    let mut column_field = |thrift: &mut Thrift, id, ty| {
        if (id, ty) == (15, LIST) {
            repaired[thrift.position - 1] |= 0xf0;
        }
        thrift.skip(ty)
    };
    fn within(thrift: &mut Thrift, wanted: usize, read: &mut dyn FnMut(&mut Thrift) -> Option<()>) -> Option<()> {
        thrift.fields(|thrift, id, ty| if id == wanted { read(thrift) } else { thrift.skip(ty) })
    }
    // FileMetaData.row_groups, RowGroup.columns, ColumnChunk.meta_data.
    let mut chunk = |thrift: &mut Thrift, _| within(thrift, 3, &mut |thrift| thrift.fields(&mut column_field));
    let mut group = |thrift: &mut Thrift, _| within(thrift, 1, &mut |thrift| thrift.elements(&mut chunk));
    within(&mut Thrift::new(footer), 4, &mut |thrift| thrift.elements(&mut group))?;
    Some(repaired)
}

/// Where a column chunk's pages lie. Some writers say "no dictionary" with an offset of 0.
pub fn chunk_range(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let offsets = chunk.dictionary_page_offset().into_iter().chain([chunk.data_page_offset()]);
    let start = offsets.filter(|&offset| offset > 0).min().unwrap_or(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

/// A local file, read a page at a time by the thread that decodes it. The page is then still in the CPU's cache,
/// and pages that the filters rule out are never read.
pub struct OpenFile {
    file: std::fs::File,
    pub size: u64,
    bytes_read: Arc<AtomicU64>,
}

impl OpenFile {
    /// Fails unless the file is still the version that `object` describes.
    pub async fn open(store: &dyn ObjectStore, object: &ObjectMeta, bytes_read: Arc<AtomicU64>) -> Result<OpenFile> {
        let options = GetOptions { if_match: object.e_tag.clone(), ..GetOptions::default() };
        let cause = match store.get_opts(&object.location, options).await.map(|found| found.payload) {
            Ok(GetResultPayload::File(file, _)) => return Ok(OpenFile { file, size: object.size, bytes_read }),
            Ok(GetResultPayload::Stream(_)) => Error::unsupported("a remote store"),
            Err(object_store::Error::Precondition { .. }) => error!(IO_ERROR, "it changed during the query"),
            Err(object_store::Error::NotFound { .. }) => error!(UNDEFINED_FILE, "it was removed during the query"),
            Err(cause) => error!(IO_ERROR, "{cause}"),
        };
        Err(in_file(object, &cause))
    }

    /// Has the system fetch `range` in the background, unless its end is in memory already.
    pub fn read_ahead(&self, range: Range<u64>) {
        #[cfg(target_os = "linux")]
        if let Some(length) = std::num::NonZero::new(range.end - range.start) {
            use rustix::io::{ReadWriteFlags, preadv2};
            let probe =
                preadv2(&self.file, &mut [std::io::IoSliceMut::new(&mut [0])], range.end - 1, ReadWriteFlags::NOWAIT);
            if probe.is_err() {
                let _only_advice =
                    rustix::fs::fadvise(&self.file, range.start, Some(length), rustix::fs::Advice::WillNeed);
            }
        }
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size {
            return Err(corrupt("it refers to bytes past its end"));
        }
        let length = (range.end - range.start) as usize;
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let offset = range.start + bytes.len() as u64;
            // Unlike `std`, this reads into memory that was not zeroed first.
            match rustix::io::pread(&self.file, rustix::buffer::spare_capacity(&mut bytes), offset) {
                Ok(0) => bail!(IO_ERROR, "it shrank during the query"),
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(cause) => return Err(Error::new(SqlState::IO_ERROR, cause.to_string())),
            }
        }
        bytes.truncate(length);
        self.bytes_read.fetch_add(length as u64, Relaxed);
        Ok(bytes.into())
    }
}
