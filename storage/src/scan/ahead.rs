//! Keeps a scan of a bucket supplied with the bytes of its next morsels.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::reader::Reader;
use super::{Morsel, Part, Scan};
use crate::fetch::Fetch;
use crate::file::OpenFile;
use crate::schema::Source;

/// The window opens with what has been consumed, so that a LIMIT or a TopN wastes little.
const FIRST_WINDOW: Extent = Extent { bytes: 4 << 20, parts: 8 };
const WIDEST_WINDOW: Extent = Extent { bytes: 64 << 20, parts: 128 };
const GROWTH: u64 = 4;

#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: u64,
    parts: u64,
}

/// Sizes count cached chunks too, so a repeated scan looks no further than the first did.
#[derive(Default)]
pub struct Window {
    /// The parts that were asked for and not yet given out, by number.
    asked: VecDeque<(usize, Fetch)>,
    asked_bytes: u64,
    /// The first part that has not been asked for.
    end: usize,
    consumed: Extent,
}

/// The first bytes of a scan that has yet to start. It finds them for as long as this is held.
pub struct HeadStart {
    _fetches: Vec<Fetch>,
    pub bytes: u64,
}

impl Scan {
    /// Asks for up to `bytes`, and leaves half of the server's allowance to the scans that are running.
    pub fn head_start(&self, bytes: u64) -> HeadStart {
        let (io, mut head) = (&self.shared.table.store.io, HeadStart { _fetches: Vec::new(), bytes: 0 });
        for part in self.parts.iter().take(WIDEST_WINDOW.parts as usize) {
            if head.bytes >= bytes.min(WIDEST_WINDOW.bytes) || io.read_ahead.load(Relaxed) >= io.read_ahead_limit / 2 {
                break;
            }
            head.bytes += self.size(part);
            head._fetches.push(self.fetch(part, &self.readers_at_hand(part)));
        }
        head
    }

    pub(super) async fn next_fetched_morsel(&self) -> veer_expr::Result<Option<Morsel>> {
        let (part, readers, fetch) = {
            // Under the lock, no caller lets go of a part that another has taken but not yet joined.
            let mut window = self.window.lock();
            let Some((number, part)) = self.take_part() else { return Ok(None) };
            let readers = self.readers_at_hand(part);
            let fetch = self.fetch(part, &readers);
            self.advance(&mut window, number);
            (part, readers, fetch)
        };
        let size = self.shared.table.parquet(part.group).object.size;
        let file = OpenFile::fetched(fetch.pieces().await?, size, self.bytes_read.clone());
        Ok(Some(Morsel::new(self.shared.clone(), part.clone(), readers, Some(Arc::new(file)))))
    }

    fn advance(&self, window: &mut Window, taken: usize) {
        window.consumed.bytes += self.size(&self.parts[taken]);
        window.consumed.parts += 1;
        while let Some((number, _)) = window.asked.pop_front_if(|(number, _)| *number <= taken) {
            window.asked_bytes -= self.size(&self.parts[number]);
        }
        window.end = window.end.max(taken + 1);
        let most_bytes = WIDEST_WINDOW.bytes.min(FIRST_WINDOW.bytes + GROWTH * window.consumed.bytes);
        let most_parts = WIDEST_WINDOW.parts.min(FIRST_WINDOW.parts + GROWTH * window.consumed.parts);
        let io = &self.shared.table.store.io;
        while let Some(part) = self.parts.get(window.end) {
            let has_room = window.asked_bytes < most_bytes
                && (window.asked.len() as u64) < most_parts
                && io.read_ahead.load(Relaxed) < io.read_ahead_limit;
            // The parts of a row group share its bytes.
            if !has_room && part.group_number != self.parts[window.end - 1].group_number {
                break;
            }
            if !self.is_ruled_out(part) {
                window.asked.push_back((window.end, self.fetch(part, &self.readers_at_hand(part))));
                window.asked_bytes += self.size(part);
            }
            window.end += 1;
        }
    }

    /// The slots that the part will read, and their columns in its file. A filter that is proven reads none.
    fn stored_slots<'a>(&'a self, part: &'a Part) -> impl Iterator<Item = (usize, usize)> + 'a {
        let scan = &*self.shared;
        let mut is_read = vec![false; scan.columns.len()];
        let tested = scan.tests.iter().zip(part.proven.iter()).filter(|(_, proven)| !**proven);
        tested.flat_map(|(test, _)| &test.slots).chain(&scan.output_slots).for_each(|&slot| is_read[slot] = true);
        scan.columns.iter().enumerate().filter_map(move |(slot, (column, _))| {
            match scan.table.source(part.group, *column) {
                Source::Stored(stored) if is_read[slot] => Some((slot, *stored)),
                _ => None,
            }
        })
    }

    /// Its share of its row group's bytes.
    fn size(&self, part: &Part) -> u64 {
        let file = self.shared.table.parquet(part.group);
        let ranges = self.stored_slots(part).map(|(_, stored)| file.column_range(part.group.number, stored));
        ranges.map(|range| range.end - range.start).sum::<u64>() / u64::from(part.group.rows / part.rows.len() as u32)
    }

    fn fetch(&self, part: &Part, readers: &[Option<Reader>]) -> Fetch {
        let missing = self.stored_slots(part).filter(|(slot, _)| readers[*slot].is_none());
        let stored: Vec<_> = missing.map(|(_, stored)| stored).collect();
        Fetch::start(&self.shared.table, part.group, &stored, self.shared.cache.as_ref())
    }
}
