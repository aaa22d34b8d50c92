//! A file's bytes, as decoders read them.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use object_store::ObjectMeta;
use veer_expr::{Error, Result, error};

use super::version::{changed, in_file, removed};
use crate::error::corrupt;
use crate::store::{Place, Store, version_tag};

pub struct OpenFile {
    source: Source,
    pub size: u64,
    bytes_read: Arc<AtomicU64>,
}

enum Source {
    /// Read a page at a time by the thread that decodes it. The page is then still in the CPU's cache, and pages that
    /// the filters rule out are never read.
    Local { file: File, version: Version, store: Arc<Store> },
    /// They may overlap.
    Fetched(Vec<Piece>),
}

#[derive(Clone)]
pub struct Piece {
    pub start: u64,
    pub bytes: Bytes,
}

impl Piece {
    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

type Version = (u64, i64, i64);

fn version(metadata: &Metadata) -> Version {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

fn io_error(cause: impl std::fmt::Display) -> Error {
    error!(IO_ERROR, "{cause}")
}

/// The piece that reaches furthest from `offset`.
fn piece_at(pieces: &[Piece], offset: u64) -> Option<&Piece> {
    pieces.iter().filter(|piece| (piece.start..=piece.end()).contains(&offset)).max_by_key(|piece| piece.end())
}

impl OpenFile {
    /// Fails unless the local file is still the version that `object` describes.
    pub fn open(store: &Arc<Store>, object: &ObjectMeta, bytes_read: Arc<AtomicU64>) -> Result<OpenFile> {
        let Place::Folder(folder) = &store.place else { return Err(Error::internal("a remote file is not opened")) };
        let opened = File::open(folder.root.join(object.location.as_ref()));
        let cause = match opened.and_then(|file| Ok((file.metadata()?, file))) {
            Ok((metadata, file)) if object.e_tag == Some(version_tag(&metadata)) => {
                let source = Source::Local { file, version: version(&metadata), store: store.clone() };
                return Ok(OpenFile { source, size: object.size, bytes_read });
            }
            Ok(_) => changed(store),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => removed(store),
            Err(cause) => io_error(cause),
        };
        Err(in_file(object, &cause))
    }

    pub fn fetched(pieces: Vec<Piece>, size: u64, bytes_read: Arc<AtomicU64>) -> OpenFile {
        OpenFile { source: Source::Fetched(pieces), size, bytes_read }
    }

    /// Makes sure that what is read next is all that this version of the file will ever hold, so that it may be kept.
    ///
    /// A `write` stamps the file first and copies its bytes afterwards. And a second one within the same tick of the
    /// file system's clock leaves the stamp as it is.
    pub fn wait_for_writer(&self) {
        let Source::Local { file, .. } = &self.source else { return };
        if let Ok(metadata) = file.metadata() {
            let has_coarse_clock = metadata.ctime_nsec() == 0;
            let tick = if has_coarse_clock { Duration::from_secs(2) } else { Duration::from_millis(11) };
            let changed = Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32);
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            std::thread::sleep(tick.saturating_sub(now.abs_diff(changed)));
        }
        // This takes the inode's lock, which a `write` holds to its end. A plain read doesn't, on most file systems.
        #[cfg(target_os = "linux")]
        let _only_to_wait = rustix::fs::seek(file, rustix::fs::SeekFrom::Data(0));
    }

    /// How far one read from `offset` can go.
    pub fn end_from(&self, offset: u64) -> u64 {
        match &self.source {
            Source::Local { .. } => self.size,
            Source::Fetched(pieces) => piece_at(pieces, offset).map_or(offset, Piece::end),
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.source, Source::Local { .. })
    }

    /// The error is those of `ranges` that would have to be fetched before they could be read.
    pub fn require(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Result<(), Vec<Range<u64>>> {
        let missing: Vec<_> = ranges.into_iter().filter(|range| self.end_from(range.start) < range.end).collect();
        if missing.is_empty() { Ok(()) } else { Err(missing) }
    }

    /// Has the system fetch `range` in the background, unless its end is in memory already.
    pub fn read_ahead(&self, range: Range<u64>) {
        #[cfg(target_os = "linux")]
        if let (Source::Local { file, .. }, Some(length)) =
            (&self.source, std::num::NonZero::new(range.end - range.start))
        {
            use rustix::io::{ReadWriteFlags, preadv2};
            let probe = preadv2(file, &mut [std::io::IoSliceMut::new(&mut [0])], range.end - 1, ReadWriteFlags::NOWAIT);
            if probe.is_err() {
                let _only_advice = rustix::fs::fadvise(file, range.start, Some(length), rustix::fs::Advice::WillNeed);
            }
        }
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size {
            return Err(corrupt("it refers to bytes past its end"));
        }
        let length = (range.end - range.start) as usize;
        let bytes = match &self.source {
            Source::Local { file, version: opened, store } => {
                let bytes = read_at(file, range.start, length)?;
                // A file that is overwritten in place would else give pages of both versions.
                if bytes.len() < length || version(&file.metadata().map_err(io_error)?) != *opened {
                    return Err(changed(store));
                }
                bytes
            }
            Source::Fetched(pieces) => {
                let piece = piece_at(pieces, range.start).filter(|piece| range.end <= piece.end());
                let piece = piece.ok_or_else(|| corrupt("a page lies outside its column chunk"))?;
                piece.bytes.slice((range.start - piece.start) as usize..(range.end - piece.start) as usize)
            }
        };
        self.bytes_read.fetch_add(length as u64, Relaxed);
        Ok(bytes)
    }
}

/// Shorter only at the end of the file.
fn read_at(file: &File, start: u64, length: usize) -> Result<Bytes> {
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        let offset = start + bytes.len() as u64;
        // Unlike `std`, this reads into memory that was not zeroed first.
        match rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), offset) {
            Ok(0) => break,
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(cause) => return Err(io_error(cause)),
        }
    }
    bytes.truncate(length);
    Ok(bytes.into())
}
