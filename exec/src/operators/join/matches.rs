//! The built rows in each slot of a join's index.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use veer_expr::parallel::{self, SHARE_ROWS};

use crate::rows::{RowSorter, SortColumn, bucket_order};

pub(super) const NO_ROW: u32 = u32::MAX;
/// The most ranges of slots that workers fill apart.
const MOST_RANGES: usize = 128;

pub(super) enum Matches {
    /// One row, or [`NO_ROW`].
    Unique(Vec<u32>),
    /// Those of slot `s` are `rows[starts[s]..starts[s + 1]]`.
    Many { starts: Vec<u32>, rows: Vec<u32>, most: usize },
}

impl Matches {
    /// `absent` is the last slot, and stays empty.
    pub fn new(slots: &[u32], absent: u32) -> Matches {
        unique(slots, absent).map_or_else(|| grouped(slots, absent), Matches::Unique)
    }

    /// The rows of the fullest slot.
    pub fn most(&self) -> usize {
        if let Matches::Many { most, .. } = self { *most } else { 1 }
    }

    #[inline]
    pub fn of(&self, slot: u32) -> &[u32] {
        let slot = slot as usize;
        match self {
            Matches::Unique(only) => &only[slot..slot + usize::from(only[slot] != NO_ROW)],
            Matches::Many { starts, rows, .. } => &rows[starts[slot] as usize..starts[slot + 1] as usize],
        }
    }

    /// Puts the rows of each slot in order.
    pub fn sort(&mut self, keys: &[SortColumn]) {
        let Matches::Many { starts, rows, .. } = self else { return };
        let shares = shares(starts);
        let parts = parallel::split(rows, shares.iter().map(|ends| (ends[ends.len() - 1] - ends[0]) as usize));
        parallel::map(shares.into_iter().zip(parts), |(ends, rows)| {
            let mut sorter = RowSorter::default();
            for slot in ends.windows(2) {
                sorter.sort(keys, &mut rows[(slot[0] - ends[0]) as usize..(slot[1] - ends[0]) as usize]);
            }
        });
    }
}

/// Cuts `starts` into runs of slots with enough rows for a worker. Each has the end of its last slot too.
pub(super) fn shares(mut starts: &[u32]) -> Vec<&[u32]> {
    let mut shares = Vec::new();
    while starts.len() > 1 {
        let last = starts.partition_point(|&start| ((start - starts[0]) as usize) < SHARE_ROWS).min(starts.len() - 1);
        shares.push(&starts[..=last]);
        starts = &starts[last..];
    }
    shares
}

fn keyed(slots: &[u32], first: usize, absent: u32) -> impl Iterator<Item = (usize, u32)> {
    slots.iter().zip(first as u32..).filter(move |(slot, _)| **slot != absent).map(|(slot, row)| (*slot as usize, row))
}

/// Each row is written to its slot, and then looked for there. The first rows mostly show if keys repeat.
fn unique(slots: &[u32], absent: u32) -> Option<Vec<u32>> {
    let mut only = vec![0; absent as usize + 1];
    parallel::fill(&mut only, |_, part| part.fill(NO_ROW));
    let (first, rest) = slots.split_at(slots.len().min(2 * SHARE_ROWS));
    if !keyed(first, 0, absent).all(|(slot, row)| std::mem::replace(&mut only[slot], row) == NO_ROW) {
        return None;
    } else if rest.is_empty() {
        return Some(only);
    }
    let only: Vec<AtomicU32> = only.into_iter().map(AtomicU32::new).collect();
    let rows = |range: std::ops::Range<usize>| keyed(&slots[range.clone()], range.start, absent);
    parallel::map_ranges(slots.len(), |range| rows(range).for_each(|(slot, row)| only[slot].store(row, Relaxed)));
    let kept =
        parallel::map_ranges(slots.len(), |range| rows(range).all(|(slot, row)| only[slot].load(Relaxed) == row));
    (!kept.contains(&false)).then(|| only.into_iter().map(AtomicU32::into_inner).collect())
}

/// A counting sort of the rows by slot. Many rows are first dealt into ranges of slots, one for each task.
fn grouped(slots: &[u32], absent: u32) -> Matches {
    let mut starts = vec![0; absent as usize + 2];
    if slots.len() <= 4 * SHARE_ROWS {
        let mut rows = vec![0; keyed(slots, 0, absent).count()];
        let most = fill_range(|| keyed(slots, 0, absent), 0, &mut starts[1..], &mut rows);
        return Matches::Many { starts, rows, most };
    }
    let shift = (absent as usize + 1).div_ceil(MOST_RANGES).next_power_of_two().ilog2();
    let ranges = (absent >> shift) as usize + 1;
    let dealt = parallel::map_ranges(slots.len(), |range| {
        let of_slot = |&slot: &u32| if slot == absent { ranges } else { (slot >> shift) as usize };
        let (order, bounds) = bucket_order(&slots[range.clone()].iter().map(of_slot).collect::<Vec<_>>(), ranges + 1);
        let pair = |row: u32| (slots[range.start + row as usize], range.start as u32 + row);
        (order.into_iter().map(pair).collect::<Vec<_>>(), bounds)
    });
    let pairs_of = |range: usize| dealt.iter().map(move |(pairs, bounds)| &pairs[bounds[range]..bounds[range + 1]]);
    let counts: Vec<usize> = (0..ranges).map(|range| pairs_of(range).map(<[_]>::len).sum()).collect();
    let firsts = counts.iter().scan(0, |total, count| Some(std::mem::replace(total, *total + count)));
    let mut rows = vec![0; counts.iter().sum()];
    let tasks = starts[1..].chunks_mut(1 << shift).zip(parallel::split(&mut rows, counts.clone())).zip(firsts);
    let fullest = parallel::map(tasks.enumerate(), |(range, ((ends, rows), first))| {
        let own = || pairs_of(range).flatten().map(|&(slot, row)| (slot as usize - (range << shift), row));
        fill_range(own, first as u32, ends, rows)
    });
    Matches::Many { starts, rows, most: fullest.into_iter().max().unwrap_or(0) }
}

/// Fills `rows`, which lie at `first` among all, and where each slot's rows end. Gives the rows of the fullest.
fn fill_range<I: Iterator<Item = (usize, u32)>>(
    pairs: impl Fn() -> I,
    first: u32,
    ends: &mut [u32],
    rows: &mut [u32],
) -> usize {
    pairs().for_each(|(slot, _)| ends[slot] += 1);
    let most = ends.iter().copied().max().unwrap_or(0);
    // Until the end, each is where the next row of its slot goes.
    let mut next = first;
    for end in ends.iter_mut() {
        next += std::mem::replace(end, next);
    }
    pairs().for_each(|(slot, row)| {
        rows[(ends[slot] - first) as usize] = row;
        ends[slot] += 1;
    });
    most as usize
}
