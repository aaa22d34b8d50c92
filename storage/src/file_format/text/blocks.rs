//! Goes through a text in blocks of whole rows, on all cores.

use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use parking_lot::Mutex;
use veer_expr::{Error, Result, error};

use super::cells::Fault;
use super::plain::Plain;
use crate::store::{Io, threads};

/// Small enough that a block and its cells stay in a core's cache, unless the file would then have too many.
const BLOCK_BYTES: Range<u64> = 1 << 20..4 << 20;
const WANTED_BLOCKS: u64 = 8192;
/// The last block has at least this much, unless it is the only one, so that it holds any footer.
const TAIL_BYTES: u64 = 256 << 10;
const LONGEST_ROW: u64 = 64 << 20;

/// Those that all files together have beside their own threads.
static HELPERS: AtomicUsize = AtomicUsize::new(0);

pub struct Block<T> {
    pub bytes: Range<u64>,
    /// From 1.
    pub first_line: u64,
    pub found: T,
}

/// The first fault of a text.
pub struct Failure {
    pub fault: Fault,
    pub line: u64,
    pub is_at_end: bool,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        failure.fault.in_line(failure.line)
    }
}

/// How many lines end in it.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

/// Just past the last line end, of which no half may be left over.
pub fn end_of_lines(text: &[u8]) -> Option<usize> {
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    memchr::memrchr2(b'\n', b'\r', text).map(|at| at + 1)
}

pub fn check_utf8(text: &[u8]) -> Result<&str, Fault> {
    simdutf8::compat::from_utf8(text).map_err(|cause| {
        let at = cause.valid_up_to();
        let error = error!(CHARACTER_NOT_IN_REPERTOIRE, "the byte 0x{:02x} is not UTF-8", text[at]);
        Fault::new(at, error.with_hint("Name the file's encoding with the option encoding, such as 'windows-1252'."))
    })
}

struct Cutter<'a, C> {
    text: &'a Plain,
    offset: u64,
    /// What has been read from there on.
    ahead: Bytes,
    end_of_rows: C,
    has_failed: bool,
}

impl<C: Fn(&[u8]) -> Option<usize>> Cutter<'_, C> {
    /// With its offset.
    fn next(&mut self) -> Result<Option<(u64, Bytes)>> {
        let left = self.text.size() - self.offset;
        let mut wanted = (self.text.size() / WANTED_BLOCKS).clamp(BLOCK_BYTES.start, BLOCK_BYTES.end);
        while left > 0 && !self.has_failed {
            let is_last = left <= wanted + TAIL_BYTES;
            let length = if is_last { left } else { wanted };
            if (self.ahead.len() as u64) < length {
                let end = self.offset + left.min(length.max(self.text.least_read()));
                self.ahead = self.text.read(self.offset..end)?;
            }
            let candidate = &self.ahead[..length as usize];
            let end = if is_last { Some(candidate.len()) } else { (self.end_of_rows)(candidate) };
            // An empty block stands for a row that is too long.
            if let Some(end) = end.or((wanted >= LONGEST_ROW).then_some(0)) {
                self.offset += end as u64;
                self.has_failed = end == 0;
                return Ok(Some((self.offset - end as u64, self.ahead.split_to(end))));
            }
            wanted *= 2;
        }
        Ok(None)
    }
}

/// What `look` finds in each block from `start` on, whose line is `first_line`. It is told whether the block is the last.
/// `end_of_rows` gives where the last whole row of some text ends. Of several faults, the first counts.
pub fn survey<T: Send>(
    text: &Plain,
    (start, first_line): (u64, u64),
    io: &Io,
    end_of_rows: impl Fn(&[u8]) -> Option<usize> + Send,
    look: impl Fn(Bytes, bool) -> Result<T, Fault> + Sync,
) -> Result<Result<Vec<Block<T>>, Failure>> {
    let cutter = Mutex::new(Cutter { text, offset: start, ahead: Bytes::new(), end_of_rows, has_failed: false });
    let work = |_: &()| {
        let mut done = Vec::new();
        while let Some((offset, block)) = { cutter.lock().next() }? {
            let bytes = offset..offset + block.len() as u64;
            let found = match block.is_empty() {
                true => Err(too_long()),
                false => look(block.clone(), bytes.end == text.size()),
            };
            let lines = count_lines(&block[..found.as_ref().err().map_or(block.len(), |fault| fault.offset)]);
            if found.is_err() {
                cutter.lock().has_failed = true;
            }
            done.push((bytes, lines, found));
        }
        Ok(done)
    };
    let helpers = Helpers::take(((text.size() - start) / BLOCK_BYTES.start) as usize, io);
    let done: Result<Vec<_>> = threads::map(&vec![(); helpers.0 + 1], helpers.0 + 1, 1, work).into_iter().collect();
    let mut done: Vec<_> = done?.into_iter().flatten().collect();
    done.sort_by_key(|(bytes, ..)| bytes.start);

    let (mut blocks, mut line) = (Vec::new(), first_line);
    for (bytes, lines, found) in done {
        match found {
            Ok(found) => blocks.push(Block { bytes, first_line: line, found }),
            Err(fault) => return Ok(Err(Failure { fault, line: line + lines, is_at_end: bytes.end == text.size() })),
        }
        line += lines;
    }
    Ok(Ok(blocks))
}

fn too_long() -> Fault {
    let error = error!(PROGRAM_LIMIT_EXCEEDED, "a row is longer than {} MiB", LONGEST_ROW >> 20);
    Fault::new(0, error.with_hint("A quote may not be closed."))
}

struct Helpers(usize);

impl Helpers {
    fn take(wanted: usize, io: &Io) -> Helpers {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let most = cores.min(io.read_ahead_limit / (2 * BLOCK_BYTES.end as usize)).saturating_sub(1);
        let grown = |busy: usize| busy.max(most.min(busy + wanted));
        let before = HELPERS.fetch_update(Relaxed, Relaxed, |busy| Some(grown(busy))).unwrap_or_default();
        Helpers(grown(before) - before)
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        HELPERS.fetch_sub(self.0, Relaxed);
    }
}
