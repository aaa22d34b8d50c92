//! Strings as 16-byte views, laid out like Arrow's.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::Buffer;
use crate::parallel;

/// A string of up to 12 bytes, padded with zeros; or a longer one's first 4 bytes, block and offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct View([u8; 16]);

impl View {
    pub const MAX_INLINE: usize = 12;

    /// A view of `string`, which lies at `offset` in block number `block` unless it is short.
    #[inline]
    pub fn new(string: &[u8], block: u32, offset: u32) -> View {
        let length = string.len();
        if length > View::MAX_INLINE {
            let prefix = u32::from_le_bytes([string[0], string[1], string[2], string[3]]);
            let head = length as u64 | u64::from(prefix) << 32;
            return View::from_bits(u128::from(head) | u128::from(block) << 64 | u128::from(offset) << 96);
        }
        // Loads that overlap take the place of a copy whose length varies.
        let bytes = match (string.first_chunk::<4>(), string.last_chunk::<4>()) {
            (Some(&first), Some(&last)) => {
                let middle = (length - 4) / 2;
                let words =
                    [(first, 0), (string[middle..middle + 4].try_into().unwrap_or(first), middle), (last, length - 4)];
                let placed = |(word, at): ([u8; 4], usize)| u128::from(u32::from_le_bytes(word)) << (8 * at);
                placed(words[0]) | placed(words[1]) | placed(words[2])
            }
            _ if length == 0 => 0,
            _ => {
                let placed = |at: usize| u32::from(string[at]) << (8 * at);
                (placed(0) | placed(length / 2) | placed(length - 1)).into()
            }
        };
        View::from_bits(length as u128 | bytes << 32)
    }

    #[inline]
    pub fn from_bits(bits: u128) -> View {
        View(bits.to_le_bytes())
    }

    #[inline]
    pub fn bits(self) -> u128 {
        u128::from_le_bytes(self.0)
    }

    #[inline]
    pub fn length(self) -> usize {
        self.bits() as u32 as usize
    }

    #[inline]
    pub fn is_inline(self) -> bool {
        self.length() <= View::MAX_INLINE
    }

    /// The length and first four bytes: where these differ, the strings do.
    #[inline]
    pub fn head(self) -> u64 {
        self.bits() as u64
    }

    #[inline]
    fn resolve<'a, B: AsRef<[u8]>>(&'a self, blocks: &'a [B]) -> &'a [u8] {
        if self.is_inline() {
            return &self.0[4..4 + self.length()];
        }
        let (block, offset) = ((self.bits() >> 64) as u32 as usize, (self.bits() >> 96) as usize);
        &blocks[block].as_ref()[offset..offset + self.length()]
    }
}

/// Text is valid UTF-8: whoever brings bytes in checks that.
#[derive(Clone, Debug)]
pub struct Strings {
    pub views: Buffer<View>,
    pub blocks: Arc<[Bytes]>,
}

impl Strings {
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        self.resolve(&self.views[row])
    }

    /// The bytes of one of this vector's views.
    #[inline]
    pub fn resolve<'a>(&'a self, view: &'a View) -> &'a [u8] {
        view.resolve(&self.blocks)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.views.iter().map(|view| self.resolve(view))
    }

    pub(super) fn gather(&self, indices: &[u32]) -> Strings {
        Strings { views: self.views.gather(indices), blocks: self.blocks.clone() }
    }

    pub(super) fn slice(&self, range: Range<usize>) -> Strings {
        Strings { views: self.views.slice(range), blocks: self.blocks.clone() }
    }

    /// The bytes that the views point to, not those of the whole blocks.
    pub(super) fn referenced_bytes(&self) -> usize {
        self.views.iter().map(|view| if view.is_inline() { 0 } else { view.length() }).sum()
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Strings {
        let mut builder = StringsBuilder::default();
        strings.into_iter().for_each(|string| builder.push(string.as_ref()));
        builder.finish()
    }
}

/// So many long strings fit the processor's cache.
const CACHED_STRINGS: usize = 1 << 14;
const WARMED_STRINGS: usize = 256;

/// Loads the strings in a loop that waits for no result, so that the cache misses overlap.
fn warm<'a>(strings: impl Iterator<Item = &'a [u8]>) {
    let ends = strings.map(|string| if let [first, .., last] = string { first ^ last } else { 0 });
    std::hint::black_box(ends.fold(0, |all, ends| all ^ ends));
}

#[derive(Debug, Default)]
pub struct StringsBuilder {
    pub(super) views: Vec<View>,
    blocks: Vec<Vec<u8>>,
}

impl StringsBuilder {
    /// A block is closed at this size, which bounds both offsets and the cost of growing.
    const BLOCK_BYTES: usize = 1 << 20;

    pub fn with_capacity(rows: usize) -> StringsBuilder {
        StringsBuilder { views: Vec::with_capacity(rows), blocks: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, string: &[u8]) {
        if string.len() <= View::MAX_INLINE {
            return self.views.push(View::new(string, 0, 0));
        }
        match self.blocks.last() {
            None => self.blocks.push(Vec::new()),
            Some(block) if block.len() + string.len() > Self::BLOCK_BYTES => {
                crate::interrupt::point();
                self.blocks.push(Vec::with_capacity(Self::BLOCK_BYTES));
            }
            Some(_) => {}
        }
        let number = self.blocks.len() - 1;
        let block = &mut self.blocks[number];
        self.views.push(View::new(string, number as u32, block.len() as u32));
        block.extend_from_slice(string);
    }

    /// Copies a string of `source`, so that the result doesn't keep its blocks alive.
    #[inline]
    pub fn push_view(&mut self, source: &Strings, view: &View) {
        if view.is_inline() { self.views.push(*view) } else { self.push(source.resolve(view)) }
    }

    pub(super) fn concatenated(parts: Vec<StringsBuilder>) -> Strings {
        let mut views = vec![View::default(); parts.iter().map(|part| part.views.len()).sum()];
        let places = parallel::split(&mut views, parts.iter().map(|part| part.views.len()));
        let (mut blocks, mut moves) = (Vec::new(), Vec::new());
        for (place, part) in places.into_iter().zip(parts) {
            moves.push((place, part.views, (blocks.len() as u128) << 64));
            blocks.extend(part.blocks.into_iter().map(Bytes::from));
        }
        let is_large = moves.iter().any(|(place, ..)| place.len() > parallel::SHARE_ROWS / 4);
        parallel::map_if(is_large, moves, |(place, own, shift)| {
            for (moved, view) in place.iter_mut().zip(own) {
                *moved = if view.is_inline() { view } else { View::from_bits(view.bits() + shift) };
            }
        });
        Strings { views: views.into(), blocks: blocks.into() }
    }

    /// Like [`StringsBuilder::push_view`], for rows that may lie anywhere in `source`.
    pub(super) fn extend_rows(&mut self, source: &Strings, mut rows: impl Iterator<Item = usize>) {
        self.views.reserve(rows.size_hint().0);
        if source.views.len() <= CACHED_STRINGS || source.blocks.is_empty() {
            return rows.for_each(|row| self.push_view(source, &source.views[row]));
        }
        let mut views = Vec::new();
        loop {
            views.extend(rows.by_ref().take(WARMED_STRINGS).map(|row| source.views[row]));
            if views.is_empty() {
                return;
            }
            warm(views.iter().map(|view| source.resolve(view)));
            views.drain(..).for_each(|view| self.push_view(source, &view));
        }
    }

    pub(super) fn warm(&self, rows: &[u32]) {
        if self.views.len() > CACHED_STRINGS && !self.blocks.is_empty() {
            let views: Vec<View> = rows.iter().map(|&row| self.views[row as usize]).collect();
            warm(views.iter().map(|view| view.resolve(&self.blocks)));
        }
    }

    #[inline]
    pub(super) fn equals(&self, row: usize, other: &Strings, other_view: &View) -> bool {
        let view = &self.views[row];
        if view.is_inline() {
            return view == other_view;
        }
        view.head() == other_view.head() && view.resolve(&self.blocks) == other.resolve(other_view)
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        self.views[row].resolve(&self.blocks)
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.views.capacity() * size_of::<View>() + self.blocks.iter().map(Vec::capacity).sum::<usize>()
    }

    pub fn finish(self) -> Strings {
        Strings { views: self.views.into(), blocks: self.blocks.into_iter().map(Bytes::from).collect() }
    }
}
