//! A stable radix sort of rows by their words, from the most significant digit.
//!
//! Each pass spreads the range that its words really span over about as many buckets as there are words. So evenly spread
//! words need one pass, and then an insertion sort that moves each by a place or two.

use veer_expr::interrupt::{AT_ONCE, point};

/// Up to so many words are left to the insertion sort.
const FEW: usize = 24;
/// More buckets than this would miss the cache.
const MOST_DIGIT_BITS: u32 = 13;

#[derive(Default)]
pub struct RadixSorter {
    words: Vec<u64>,
    rows: Vec<u32>,
    places: Vec<u32>,
    pending: Vec<std::ops::Range<usize>>,
}

impl RadixSorter {
    pub fn sort(&mut self, words: &mut [u64], rows: &mut [u32]) {
        if words.len() > FEW {
            self.pending.push(0..words.len());
            while let Some(range) = self.pending.pop() {
                self.spread(&mut words[range.clone()], &mut rows[range.clone()], range.start);
            }
        }
        for next in 1..words.len() {
            let (word, row, mut place) = (words[next], rows[next], next);
            while place > 0 && words[place - 1] > word {
                (words[place], rows[place]) = (words[place - 1], rows[place - 1]);
                place -= 1;
            }
            (words[place], rows[place]) = (word, row);
            point();
        }
    }

    /// Orders them by one digit, and notes the buckets that need another. `first` is where they lie among all.
    fn spread(&mut self, words: &mut [u64], rows: &mut [u32], first: usize) {
        if words.is_sorted() {
            return;
        }
        let (least, greatest) = words.iter().fold((u64::MAX, 0), |(low, high), &word| (low.min(word), high.max(word)));
        let bits = (words.len().ilog2() + 1).min(MOST_DIGIT_BITS);
        let shift = ((greatest - least).ilog2() + 1).saturating_sub(bits);
        let digit = |word: u64| ((word - least) >> shift) as usize;

        let places = &mut self.places;
        places.clear();
        places.resize(digit(greatest) + 1, 0);
        for &word in words.iter() {
            places[digit(word)] += 1;
        }
        let mut start = 0;
        for place in places.iter_mut() {
            let count = std::mem::replace(place, start as u32) as usize;
            if count > FEW && shift > 0 {
                self.pending.push(first + start..first + start + count);
            }
            start += count;
        }

        self.words.clear();
        self.words.extend_from_slice(words);
        self.rows.clear();
        self.rows.extend_from_slice(rows);
        for (own_words, own_rows) in self.words.chunks(AT_ONCE).zip(self.rows.chunks(AT_ONCE)) {
            point();
            for (&word, &row) in own_words.iter().zip(own_rows) {
                let place = &mut places[digit(word)];
                (words[*place as usize], rows[*place as usize]) = (word, row);
                *place += 1;
            }
        }
    }
}
