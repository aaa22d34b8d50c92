//! Maps a join's keys to slots, one for each key that the build side may have.

use std::sync::Arc;

use veer_expr::{BATCH_ROWS, Data, KeyBitmap, Vector, parallel};

use super::concurrent::ConcurrentIndex;
use super::sorted::SortedKeys;
use crate::rows::KeyTable;

/// A range of up to this many integers gets a slot for each, however few of them are keys.
const SMALL_RANGE: usize = 1 << 17;
const MAX_SLOTS_PER_KEY: usize = 3;
/// From so many rows on, all workers build a hash index. A smaller one is more compact if one worker does.
const CONCURRENT_ROWS: usize = 1 << 17;

pub(super) enum Index {
    /// No keys: every row is in slot 0.
    Single,
    /// One integer key in a small range.
    Direct(Arc<KeyBitmap>),
    /// One integer key: its slot is the count of smaller keys, of which each word of the bitmap has a subtotal.
    Ranked(Arc<KeyBitmap>, Vec<u32>),
    Hashed(KeyTable),
    Concurrent(ConcurrentIndex),
    Sorted(SortedKeys),
}

impl Index {
    /// Also gives the slot of each row.
    pub(super) fn new(keys: &[Vector], rows: usize, nulls_match: bool) -> (Index, Vec<u32>) {
        let index = match keys {
            [] => Some(Index::Single),
            [key] if !nulls_match => Index::of_integers(key),
            _ => None,
        };
        if let Some(index) = index {
            let mut slots = vec![0; rows];
            parallel::fill(&mut slots, |range, slots| {
                let own: Vec<_> = keys.iter().map(|key| key.slice(range.clone())).collect();
                slots.copy_from_slice(&index.slots(&own, range.len()));
            });
            return (index, slots);
        }
        if rows >= CONCURRENT_ROWS {
            let (index, slots) = ConcurrentIndex::new(keys, rows);
            return (Index::Concurrent(index), slots);
        }
        let mut table = KeyTable::new(keys.iter().map(Vector::physical), 0);
        table.reserve(rows);
        let mut slots = Vec::with_capacity(rows);
        for start in (0..rows).step_by(BATCH_ROWS) {
            veer_expr::interrupt::point();
            let part: Vec<_> = keys.iter().map(|key| key.slice(start..rows.min(start + BATCH_ROWS))).collect();
            slots.extend(table.insert(&part));
        }
        (Index::Hashed(table), slots)
    }

    fn of_integers(key: &Vector) -> Option<Index> {
        let bitmap = Arc::new(KeyBitmap::new(key)?);
        if bitmap.words().len() * 64 <= SMALL_RANGE.max(key.len() * MAX_SLOTS_PER_KEY).min(1 << 31) {
            return Some(Index::Direct(bitmap));
        }
        let before = |total: &mut u32, word: &u64| Some(std::mem::replace(total, *total + word.count_ones()));
        let ranks = bitmap.words().iter().scan(0, before).collect();
        Some(Index::Ranked(bitmap, ranks))
    }

    /// The slot for whatever is no key. It is the last, and stays empty.
    pub(super) fn absent(&self) -> u32 {
        match self {
            Index::Single => 1,
            Index::Direct(bitmap) => bitmap.words().len() as u32 * 64,
            Index::Ranked(_, ranks) => ranks[ranks.len() - 1],
            Index::Hashed(table) => table.len() as u32,
            Index::Concurrent(index) => index.len() as u32,
            Index::Sorted(keys) => keys.len() as u32,
        }
    }

    pub(super) fn bitmap(&self) -> Option<&Arc<KeyBitmap>> {
        if let Index::Direct(bitmap) | Index::Ranked(bitmap, _) = self { Some(bitmap) } else { None }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Index::Single => 0,
            Index::Direct(bitmap) | Index::Ranked(bitmap, _) => bitmap.words().len() * 12,
            Index::Hashed(table) => table.bytes(),
            Index::Concurrent(index) => index.bytes(),
            Index::Sorted(keys) => keys.bytes(),
        }
    }

    /// The slot of a NULL integer is arbitrary.
    pub(super) fn slots(&self, keys: &[Vector], rows: usize) -> Vec<u32> {
        let absent = self.absent();
        match self {
            Index::Single => vec![0; rows],
            Index::Hashed(table) => table.find(keys),
            Index::Concurrent(index) => index.find(keys),
            Index::Sorted(sorted) => sorted.slots(keys, rows),
            Index::Direct(bitmap) => each_integer(&keys[0], absent, |key| bitmap.offset(key).min(absent.into()) as u32),
            Index::Ranked(bitmap, ranks) => each_integer(&keys[0], absent, |key| {
                let (number, bit) = bitmap.locate(key);
                let word = bitmap.words()[number];
                let rank = ranks[number] + (word & ((1 << bit) - 1)).count_ones();
                std::hint::select_unpredictable(word >> bit & 1 == 1, rank, absent)
            }),
        }
    }
}

fn each_integer(key: &Vector, absent: u32, slot: impl Fn(i64) -> u32) -> Vec<u32> {
    match &key.data {
        Data::I32(values) => values.iter().map(|&value| slot(value.into())).collect(),
        Data::I64(values) => values.iter().map(|&value| slot(value)).collect(),
        Data::I128(values) => values.iter().map(|&value| value.try_into().map_or(absent, &slot)).collect(),
        _ => panic!("a {:?} key cannot match integers", key.physical()),
    }
}
