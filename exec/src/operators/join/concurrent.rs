//! A hash index that all workers fill at once. The slot of a key is the number of one built row that has it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use veer_expr::{BATCH_ROWS, Comparison, Vector, compare, hash_rows, parallel, true_flags, true_positions};

/// An entry is 0, or the lower half of a hash above a row's number plus 1. Entries never change once they are set.
pub(super) struct ConcurrentIndex {
    entries: Vec<AtomicU64>,
    keys: Vec<Vector>,
}

const NONE: u32 = u32::MAX;
const PAGE_ENTRIES: usize = 1 << 9;
const HUGE_PAGE_ENTRIES: usize = 1 << 18;

impl ConcurrentIndex {
    /// Also gives the slot of each row.
    pub fn new(keys: &[Vector], rows: usize) -> (ConcurrentIndex, Vec<u32>) {
        let index = ConcurrentIndex { entries: bytemuck::zeroed_vec(2 * rows), keys: keys.to_vec() };
        // Each page is first written by one worker. Else all would fault on it at once, and again after reading it.
        parallel::map(index.entries.chunks(HUGE_PAGE_ENTRIES), |entries| {
            entries.iter().step_by(PAGE_ENTRIES).for_each(|entry| entry.store(0, Relaxed));
        });
        let mut slots = vec![0; rows];
        parallel::fill(&mut slots, |range, slots| {
            for (first, slots) in range.step_by(BATCH_ROWS).zip(slots.chunks_mut(BATCH_ROWS)) {
                let own: Vec<_> = keys.iter().map(|key| key.slice(first..first + slots.len())).collect();
                slots.copy_from_slice(&index.look_up(&own, |row| Some((first + row) as u32)));
            }
        });
        (index, slots)
    }

    pub fn len(&self) -> usize {
        self.entries.len() / 2
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.entries[..])
    }

    /// The slot of each row, or [`ConcurrentIndex::len`].
    pub fn find(&self, keys: &[Vector]) -> Vec<u32> {
        self.look_up(keys, |_| None).into_iter().map(|slot| slot.min(self.len() as u32)).collect()
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.entries.len() as u128) >> 64) as usize
    }

    /// `built` gives the number of a row that is to be entered if its key is new.
    #[inline]
    fn look_up(&self, keys: &[Vector], built: impl Fn(usize) -> Option<u32>) -> Vec<u32> {
        let hashes = hash_rows(keys, keys[0].len());
        // A loop without branches, in which the cache misses overlap.
        std::hint::black_box(hashes.iter().fold(0, |all, &hash| all ^ self.entries[self.home(hash)].load(Relaxed)));
        // The first entry with the same half of the hash is almost always right, which is checked a column at a time.
        let mut slots: Vec<u32> =
            hashes.iter().enumerate().map(|(row, &hash)| self.search(hash, built(row), |_| true)).collect();
        let is_unchecked = |(row, &slot): (usize, &u32)| slot != built(row).unwrap_or(NONE);
        let unchecked = true_positions(&slots.iter().enumerate().map(is_unchecked).collect::<Vec<_>>());
        let candidates: Vec<u32> = unchecked.iter().map(|&row| slots[row as usize]).collect();
        for wrong in self.mismatches(keys, &unchecked, &candidates) {
            let row = unchecked[wrong as usize];
            let is_equal = |candidate| self.mismatches(keys, &[row], &[candidate]).is_empty();
            slots[row as usize] = self.search(hashes[row as usize], built(row as usize), is_equal);
        }
        slots
    }

    /// The first row with this hash that `is_equal` accepts, or else `new`, which is entered.
    #[inline]
    fn search(&self, hash: u64, new: Option<u32>, is_equal: impl Fn(u32) -> bool) -> u32 {
        let mut position = self.home(hash);
        loop {
            let entry = match (self.entries[position].load(Relaxed), new) {
                (0, None) => return NONE,
                (0, Some(row)) => {
                    match self.entries[position].compare_exchange(0, hash << 32 | u64::from(row + 1), Relaxed, Relaxed)
                    {
                        Ok(_) => return row,
                        Err(other) => other,
                    }
                }
                (entry, _) => entry,
            };
            if (entry >> 32) as u32 == hash as u32 && is_equal(entry as u32 - 1) {
                return entry as u32 - 1;
            }
            position = if position + 1 == self.entries.len() { 0 } else { position + 1 };
        }
    }

    /// The positions at which one of `rows` differs from the built row beside it.
    fn mismatches(&self, keys: &[Vector], rows: &[u32], built: &[u32]) -> Vec<u32> {
        let mut differs = vec![false; rows.len()];
        for (key, own) in keys.iter().zip(&self.keys).filter(|_| !rows.is_empty()) {
            let key = if rows.len() == key.len() { key.clone() } else { key.gather(rows) };
            let same = compare(&key.into(), Comparison::NotDistinct, &own.gather(built).into());
            for (differs, same) in differs.iter_mut().zip(true_flags(&same.into()).iter()) {
                *differs |= !same;
            }
        }
        true_positions(&differs)
    }
}
