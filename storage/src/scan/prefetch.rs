//! Keeps a scan of a bucket supplied with the bytes of its next morsels.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use super::fetch::Fetch;
use super::part::{Access, Part};
use super::plan::ScanPlan;
use super::reader::Reader;
use crate::file_format::Page;
use crate::snapshot::Source;

/// The distance grows with what has been consumed, so that a LIMIT or a TopN wastes little.
const FIRST_DISTANCE: Extent = Extent { bytes: 4 << 20, parts: 8 };
const LONGEST_DISTANCE: Extent = Extent { bytes: 64 << 20, parts: 128 };
const GROWTH: u64 = 4;

#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: u64,
    parts: u64,
}

/// The first bytes of a scan that has yet to start. It finds them for as long as this is held.
pub struct Prefetched {
    _fetches: Vec<Fetch>,
    pub bytes: u64,
}

impl Prefetched {
    /// Leaves half of the server's allowance to the scans that are running.
    pub(super) fn start(plan: &ScanPlan, most_bytes: u64) -> Prefetched {
        let io = &plan.table.store.io;
        let (mut fetches, mut bytes) = (Vec::new(), 0);
        // Nobody could join the requests for single pages.
        let whole = plan.parts.iter().filter(|part| matches!(part.access, Access::AllRows));
        for part in whole.take(LONGEST_DISTANCE.parts as usize) {
            if bytes >= most_bytes.min(LONGEST_DISTANCE.bytes) || io.read_ahead.load(Relaxed) >= io.read_ahead_limit / 2
            {
                break;
            }
            bytes += size(plan, part);
            fetches.push(fetch(plan, part, &Reader::all_at_hand(plan, part)));
        }
        Prefetched { _fetches: fetches, bytes }
    }
}

/// Sizes count cached chunks too, so a repeated scan looks no further than the first did.
#[derive(Default)]
pub struct Prefetcher {
    /// The parts that were asked for and not yet given out, by number.
    asked: VecDeque<(usize, Fetch)>,
    asked_bytes: u64,
    /// The first part that has not been asked for.
    end: usize,
    consumed: Extent,
}

impl Prefetcher {
    /// The next part's number, its readers that need no file, and the bytes for the others. It joins their requests
    /// before this lets go of them.
    pub fn take_part(&mut self, plan: &ScanPlan) -> Option<(usize, Vec<Option<Reader>>, Fetch)> {
        let number = plan.take_part()?;
        let readers = Reader::all_at_hand(plan, &plan.parts[number]);
        let is_pages = matches!(plan.parts[number].access, Access::Pages(_));
        let fetch = match self.asked.iter_mut().find(|(asked, _)| *asked == number && is_pages) {
            Some((_, pages)) => std::mem::take(pages),
            None => fetch(plan, &plan.parts[number], &readers),
        };
        self.advance(plan, number);
        Some((number, readers, fetch))
    }

    fn advance(&mut self, plan: &ScanPlan, taken: usize) {
        self.consumed.bytes += size(plan, &plan.parts[taken]);
        self.consumed.parts += 1;
        while let Some((number, _)) = self.asked.pop_front_if(|(number, _)| *number <= taken) {
            self.asked_bytes -= size(plan, &plan.parts[number]);
        }
        self.end = self.end.max(taken + 1);
        let most_bytes = LONGEST_DISTANCE.bytes.min(FIRST_DISTANCE.bytes + GROWTH * self.consumed.bytes);
        let most_parts = LONGEST_DISTANCE.parts.min(FIRST_DISTANCE.parts + GROWTH * self.consumed.parts);
        let io = &plan.table.store.io;
        while let Some(part) = plan.parts.get(self.end) {
            let has_room = self.asked_bytes < most_bytes
                && (self.asked.len() as u64) < most_parts
                && io.read_ahead.load(Relaxed) < io.read_ahead_limit;
            // The parts of a row group share its bytes.
            let before = &plan.parts[self.end - 1];
            if !has_room && (part.file, part.group) != (before.file, before.group) {
                break;
            }
            if !plan.is_ruled_out(part) {
                self.asked.push_back((self.end, fetch(plan, part, &Reader::all_at_hand(plan, part))));
                self.asked_bytes += size(plan, part);
            }
            self.end += 1;
        }
    }
}

/// The slots that the part will read, and their columns in its file. A filter that is proven reads none.
fn stored_slots<'a>(plan: &'a ScanPlan, part: &'a Part) -> impl Iterator<Item = (usize, usize)> + 'a {
    let mut is_read = vec![false; plan.columns.len()];
    for slot in plan.slots_read(&part.proven) {
        is_read[slot] = true;
    }
    plan.columns.iter().enumerate().filter_map(move |(slot, (column, _))| match plan.file(part).sources[*column] {
        Source::Stored(stored) if is_read[slot] && !matches!(part.access, Access::Extremes(_)) => Some((slot, stored)),
        _ => None,
    })
}

/// Its share of its row group's bytes.
fn size(plan: &ScanPlan, part: &Part) -> u64 {
    let file = &plan.file(part).data;
    let ranges = stored_slots(plan, part).map(|(_, stored)| file.fetched_range(part.group, stored));
    let parts_of_group = file.groups[part.group].rows / part.rows.len() as u32;
    ranges.map(|range| range.end - range.start).sum::<u64>() / u64::from(parts_of_group)
}

fn fetch(plan: &ScanPlan, part: &Part, readers: &[Option<Reader>]) -> Fetch {
    let missing = stored_slots(plan, part).filter(|(slot, _)| readers[*slot].is_none());
    let stored: Vec<_> = missing.map(|(_, stored)| stored).collect();
    let file = &plan.file(part).data;
    let Access::Pages(selection) = &part.access else {
        return Fetch::start(file, part.group, &stored, plan.cache.as_ref());
    };
    let mut ranges = Vec::new();
    for stored in stored {
        let chunk = file.fetched_range(part.group, stored);
        let Some(pages) = selection.pages_of(stored) else {
            ranges.push(chunk);
            continue;
        };
        let is_wanted = |page: &&Page| {
            selection.within(page.rows.start.max(part.rows.start)..page.rows.end.min(part.rows.end)).next().is_some()
        };
        // Its dictionary comes before its first page.
        ranges.push(chunk.start..pages[0].bytes.start);
        ranges.extend(pages.iter().filter(is_wanted).map(|page| page.bytes.clone()));
    }
    Fetch::of_ranges(file, ranges)
}
