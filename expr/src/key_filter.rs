//! The keys that an operator has any use for, so that a scan below it can drop other rows: a summary of a join's built
//! side, or a TopN's bound.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arc_swap::ArcSwapOption;

use crate::parallel::{self, SHARE_ROWS};
use crate::{Column, Comparison, Data, SortOrder, Value, Vector, compare, hash_rows, true_flags};

/// Up to this many keys are also kept as a list, which prunes better than their range.
const MAX_LISTED_KEYS: usize = 1024;

/// May let through a value that is no key, never the reverse.
pub struct KeyFilter {
    members: Members,
    /// Sorted, disjoint ranges that cover the keys, where those are known.
    ranges: Option<Vec<(Value, Value)>>,
    is_steady: bool,
}

enum Members {
    Exact(Arc<KeyBitmap>),
    /// Each key sets three bits of one word.
    Bloom(Arc<Vec<u64>>),
    /// Those that sort no later than the bound, which tightens while the scan runs.
    Leading(SortOrder, ArcSwapOption<Value>),
}

impl KeyFilter {
    pub fn new(keys: &Vector) -> KeyFilter {
        if let Some(bitmap) = KeyBitmap::new(keys) {
            return KeyFilter::from(Arc::new(bitmap));
        }
        let ranges = if keys.len() <= MAX_LISTED_KEYS {
            let mut values: Vec<_> = (0..keys.len()).map(|row| keys.get(row)).filter(|key| !key.is_null()).collect();
            values.sort_unstable();
            Some(values.into_iter().map(|value| (value.clone(), value)).collect())
        } else {
            bounds(keys).map(|(min, max)| vec![(Value::int(min), Value::int(max))])
        };
        let count = (keys.len() / 4).next_power_of_two().max(64);
        let words = words_with_bits(count, keys, |keys| {
            let hashes = hash_rows(std::slice::from_ref(keys), keys.len());
            hashes.into_iter().map(|hash| (hash as usize & (count - 1), bloom_bits(hash)))
        });
        KeyFilter { members: Members::Bloom(words.into()), ranges, is_steady: false }
    }

    /// Passes everything until it is tightened.
    pub fn leading(order: SortOrder) -> KeyFilter {
        KeyFilter { members: Members::Leading(order, ArcSwapOption::empty()), ranges: None, is_steady: false }
    }

    /// The same filter, but one that passes all rows of a value or none, however it is asked. A bound that moves cannot.
    pub fn steady(&self) -> Option<KeyFilter> {
        let members = match &self.members {
            Members::Exact(bitmap) => Members::Exact(bitmap.clone()),
            Members::Bloom(words) => Members::Bloom(words.clone()),
            Members::Leading(..) => return None,
        };
        Some(KeyFilter { members, ranges: self.ranges.clone(), is_steady: true })
    }

    /// Whether it must be applied to every row, even where it drops few.
    pub fn is_steady(&self) -> bool {
        self.is_steady
    }

    /// The order, if it is a [`KeyFilter::leading`] one.
    pub fn order(&self) -> Option<SortOrder> {
        if let Members::Leading(order, _) = self.members { Some(order) } else { None }
    }

    /// Rules out what sorts after `bound`, unless that is NULL.
    pub fn tighten(&self, bound: Value) {
        if let (Members::Leading(order, known), false) = (&self.members, bound.is_null()) {
            let bound = Arc::new(bound);
            known.rcu(|known| {
                known.clone().filter(|known| order.compare(known, &bound).is_le()).or(Some(bound.clone()))
            });
        }
    }

    /// Writes nothing that threads share, since each asks for every batch.
    fn with_bound<T>(&self, read: impl FnOnce(SortOrder, &Value) -> T) -> Option<T> {
        let Members::Leading(order, bound) = &self.members else { return None };
        bound.load().as_deref().map(|bound| read(*order, bound))
    }

    pub fn may_contain_null(&self) -> bool {
        self.order().is_some() && self.with_bound(|order, _| order.nulls_first).unwrap_or(true)
    }

    /// Whether some key may lie between the two, inclusive.
    pub fn may_contain_range(&self, low: &Value, high: &Value) -> bool {
        let reaches =
            |order: SortOrder, bound: &Value| order.compare(if order.descending { high } else { low }, bound).is_le();
        if let Some(reaches) = self.with_bound(reaches) {
            return reaches;
        }
        if let (Members::Exact(bitmap), Value::Int(low), Value::Int(high)) = (&self.members, low, high) {
            return bitmap.any_between(*low, *high);
        }
        self.ranges.as_ref().is_none_or(|ranges| {
            ranges.get(ranges.partition_point(|(_, end)| end < low)).is_some_and(|(start, _)| start <= high)
        })
    }

    /// All the keys, if they are few.
    pub fn listed_keys(&self) -> Option<Vec<Value>> {
        if let Members::Exact(bitmap) = &self.members {
            let keys: Vec<_> = bitmap.keys().take(MAX_LISTED_KEYS + 1).map(Value::int).collect();
            return (keys.len() <= MAX_LISTED_KEYS).then_some(keys);
        }
        self.ranges.as_ref()?.iter().map(|(low, high)| (low == high).then(|| low.clone())).collect()
    }

    /// For each row, whether it may be a key.
    pub fn test(&self, values: &Vector) -> Vec<bool> {
        let mut found: Vec<bool> = match &self.members {
            Members::Exact(bitmap) => match &values.data {
                Data::I32(values) => values.iter().map(|&value| bitmap.contains(value.into())).collect(),
                Data::I64(values) => values.iter().map(|&value| bitmap.contains(value)).collect(),
                _ => vec![true; values.len()],
            },
            Members::Leading(..) => {
                let constant = |order, bound: &Value| (order, Column::constant(bound, values.physical(), values.len()));
                let Some((order, bound)) = self.with_bound(constant) else { return vec![true; values.len()] };
                let comparison = if order.descending { Comparison::Ge } else { Comparison::Le };
                let ahead = compare(&values.clone().into(), comparison, &bound);
                let mut found = true_flags(&ahead.into()).to_vec();
                let valid = values.valid.as_deref().filter(|_| order.nulls_first).unwrap_or_default();
                found.iter_mut().zip(valid).for_each(|(found, valid)| *found |= !valid);
                return found;
            }
            Members::Bloom(words) => {
                let mask = words.len() - 1;
                let hashes = hash_rows(std::slice::from_ref(values), values.len());
                hashes.iter().map(|&hash| !words[hash as usize & mask] & bloom_bits(hash) == 0).collect()
            }
        };
        if let Some(valid) = &values.valid {
            found.iter_mut().zip(valid.iter()).for_each(|(found, &valid)| *found &= valid);
        }
        let is_exact = matches!((&self.members, &values.data), (Members::Exact(_), Data::I32(_) | Data::I64(_)));
        if self.is_steady && !is_exact {
            for (row, found) in found.iter_mut().enumerate().filter(|(_, found)| **found) {
                let value = values.get(row);
                *found = self.may_contain_range(&value, &value);
            }
        }
        found
    }
}

impl From<Arc<KeyBitmap>> for KeyFilter {
    fn from(bitmap: Arc<KeyBitmap>) -> KeyFilter {
        KeyFilter { members: Members::Exact(bitmap), ranges: None, is_steady: false }
    }
}

impl std::fmt::Debug for KeyFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self.members {
            Members::Exact(_) => "bitmap",
            Members::Bloom(_) => "Bloom filter",
            Members::Leading(..) => "bound",
        })
    }
}

#[inline]
fn bloom_bits(hash: u64) -> u64 {
    1 << (hash >> 58) | 1 << (hash >> 52 & 63) | 1 << (hash >> 46 & 63)
}

/// Without the NULLs.
fn present(keys: Vector) -> Vector {
    keys.valid.as_ref().map(|valid| keys.gather(&crate::true_positions(valid))).unwrap_or(keys)
}

/// Of integers of up to 64 bits.
fn bounds(keys: &Vector) -> Option<(i64, i64)> {
    let covering = |a: (i64, i64), b: (i64, i64)| (a.0.min(b.0), a.1.max(b.1));
    let of_part = |rows| present(keys.slice(rows)).as_i64()?.iter().map(|&key| (key, key)).reduce(covering);
    matches!(keys.data, Data::I32(_) | Data::I64(_))
        .then(|| parallel::map_ranges(keys.len(), of_part))?
        .into_iter()
        .flatten()
        .reduce(covering)
}

/// `count` words. `bits` tells, for some keys without NULLs, the word and the bits that each sets.
fn words_with_bits<I: Iterator<Item = (usize, u64)>>(
    count: usize,
    keys: &Vector,
    bits: impl Fn(&Vector) -> I + Sync,
) -> Vec<u64> {
    if keys.len() <= 4 * SHARE_ROWS {
        let mut words = vec![0; count];
        for (word, bits) in bits(&present(keys.clone())) {
            words[word] |= bits;
        }
        return words;
    }
    let words: Vec<AtomicU64> = bytemuck::zeroed_vec(count);
    parallel::map_ranges(keys.len(), |rows| {
        // Sorted keys set a word in one go.
        let mut pending = (0, 0);
        for (word, bits) in bits(&present(keys.slice(rows))) {
            if word != pending.0 {
                words[pending.0].fetch_or(pending.1, Relaxed);
                pending = (word, 0);
            }
            pending.1 |= bits;
        }
        words[pending.0].fetch_or(pending.1, Relaxed);
    });
    words.into_iter().map(AtomicU64::into_inner).collect()
}

/// A set of integers, as one bit for each of a range.
pub struct KeyBitmap {
    min: i64,
    /// Ends with a word of zeros, on which every value outside the range lands.
    words: Vec<u64>,
}

impl KeyBitmap {
    /// A range of this many bits stays in cache, however few keys it holds.
    const SMALL_RANGE: u64 = 1 << 21;
    const MAX_BITS_PER_KEY: u64 = 256;

    /// `None` if there are no keys, or if they are too sparse or no integers.
    pub fn new(keys: &Vector) -> Option<KeyBitmap> {
        let (min, max) = bounds(keys)?;
        let range = max.abs_diff(min);
        if range > Self::SMALL_RANGE.max(keys.len() as u64 * Self::MAX_BITS_PER_KEY) {
            return None;
        }
        let words = words_with_bits(range as usize / 64 + 2, keys, |keys| {
            let keys = keys.as_i64().unwrap_or_default().into_owned();
            keys.into_iter().map(|key| key.wrapping_sub(min) as usize).map(|offset| (offset / 64, 1 << (offset % 64)))
        });
        Some(KeyBitmap { min, words })
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The distance above the least key, which is huge for a lesser value.
    #[inline]
    pub fn offset(&self, key: i64) -> u64 {
        key.wrapping_sub(self.min) as u64
    }

    /// The word and the bit that stand for `key`.
    #[inline]
    pub fn locate(&self, key: i64) -> (usize, u32) {
        let offset = self.offset(key);
        (((offset / 64) as usize).min(self.words.len() - 1), offset as u32 % 64)
    }

    #[inline]
    pub fn contains(&self, key: i64) -> bool {
        let (word, bit) = self.locate(key);
        self.words[word] >> bit & 1 == 1
    }

    fn keys(&self) -> impl Iterator<Item = i64> {
        let words = self.words.iter().zip((0..).step_by(64)).filter(|(word, _)| **word != 0);
        words.flat_map(move |(word, first)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| self.min + (first + bit))
        })
    }

    fn any_between(&self, low: i128, high: i128) -> bool {
        let first = low.saturating_sub(self.min.into()).max(0);
        let last = high.saturating_sub(self.min.into()).min(self.words.len() as i128 * 64 - 1);
        if first > last {
            return false;
        }
        let (first, last) = (first as usize, last as usize);
        (first / 64..=last / 64).any(|word| {
            let from_first = if word == first / 64 { u64::MAX << (first % 64) } else { u64::MAX };
            let up_to_last = if word == last / 64 { u64::MAX >> (63 - last % 64) } else { u64::MAX };
            self.words[word] & from_first & up_to_last != 0
        })
    }
}
