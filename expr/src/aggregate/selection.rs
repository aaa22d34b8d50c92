//! Finds the values at some places in the order of many, without sorting them.
//!
//! Very many are first narrowed as by Floyd and Rivest: a sample gives two values that almost surely bracket the wanted
//! one, and a parallel pass counts what lies below them and keeps what lies between.

use std::sync::Arc;

use crate::parallel::{self, SHARE_ROWS};

/// Fewer words are not narrowed.
const MANY: usize = 4 * SHARE_ROWS;
const SAMPLE: usize = 1 << 14;
/// Four standard deviations of a place in the sample.
const MARGIN: usize = 256;
/// After so many passes, one copy of all the words costs less than further ones.
const MOST_PASSES: usize = 8;

pub(super) struct Selection {
    /// Each holds words in the machine's byte order.
    chunks: Vec<Arc<[u8]>>,
    count: usize,
    passes: usize,
    /// The words from this place on, in no order but that of `settled`.
    first: usize,
    words: Vec<i64>,
    /// The positions in `words` that later selections need not look past.
    settled: Vec<usize>,
}

pub(super) fn words_of(bytes: &[u8]) -> impl ExactSizeIterator<Item = i64> {
    bytes.as_chunks().0.iter().map(|&word| i64::from_ne_bytes(word))
}

impl Selection {
    pub fn new(mut words: Vec<i64>, mut chunks: Vec<Arc<[u8]>>) -> Selection {
        let count = words.len() + chunks.iter().map(|chunk| chunk.len() / size_of::<i64>()).sum::<usize>();
        if count < MANY {
            for chunk in chunks.drain(..) {
                words.extend(words_of(&chunk));
            }
        } else {
            chunks.push(bytemuck::cast_slice(&std::mem::take(&mut words)).into());
        }
        Selection { chunks, count, passes: 0, first: 0, words, settled: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn at(&mut self, place: usize) -> i64 {
        while !(self.first..self.first + self.words.len()).contains(&place) {
            self.narrow_to(place);
        }
        let position = place - self.first;
        let next = self.settled.partition_point(|&known| known < position);
        if self.settled.get(next) != Some(&position) {
            let start = next.checked_sub(1).map_or(0, |last| self.settled[last] + 1);
            let end = self.settled.get(next).copied().unwrap_or(self.words.len());
            self.words[start..end].select_nth_unstable_by(position - start, i64::cmp);
            self.settled.insert(next, position);
        }
        self.words[position]
    }

    fn narrow_to(&mut self, place: usize) {
        self.passes += 1;
        let (low, high) = if self.passes > MOST_PASSES { (i64::MIN, i64::MAX) } else { self.bracket(place) };
        let parts = parallel::map(&self.chunks, |chunk| {
            let below = words_of(chunk).filter(|&word| word < low).count();
            let is_between = |word: &i64| word.wrapping_sub(low) as u64 <= high.abs_diff(low);
            (below, words_of(chunk).filter(is_between).collect::<Vec<_>>())
        });
        self.first = parts.iter().map(|(below, _)| below).sum();
        self.words = parts.into_iter().flat_map(|(_, between)| between).collect();
        self.settled.clear();
    }

    /// Each pass takes another sample.
    fn bracket(&self, place: usize) -> (i64, i64) {
        let stride = self.count / SAMPLE;
        let samples = self.chunks.iter().zip(0..).flat_map(|(chunk, number)| {
            let skipped = crate::hash_word(number << 8 | self.passes as u64) as usize % stride;
            chunk.as_chunks().0.iter().skip(skipped).step_by(stride).map(|&word| i64::from_ne_bytes(word))
        });
        let mut sample: Vec<i64> = samples.collect();
        sample.sort_unstable_by(i64::cmp);
        let middle = (place as f64 / self.count as f64 * sample.len() as f64) as usize;
        let low = middle.checked_sub(MARGIN).map_or(i64::MIN, |position| sample[position]);
        (low, sample.get(middle + MARGIN).copied().unwrap_or(i64::MAX))
    }
}
