//! Snappy decompression, which is most of the cost of scanning a typical file.
//!
//! Columns compress to elements of a few bytes, literals and copies in no predictable order, and each must be parsed
//! to find the next. So a stretch of input is first parsed at every byte at once, which vectorizes. The main loop then
//! follows the real elements through those tables, and treats both kinds as one fixed-size move.

use std::hint::{cold_path, select_unpredictable};

use bytes::Bytes;

use crate::thrift::varint;

const STRETCH: usize = 512;
const SHORT_MOVE: usize = 16;
const LONG_MOVE: usize = 64;
/// What the main loop may read or write past an element's start.
const MARGIN: usize = LONG_MOVE + 1;
/// No element gives more bytes per byte of input.
const BEST_RATIO: usize = 22;

/// Gives `None` unless `input` is valid and holds exactly `size` bytes.
pub fn decompress(input: &Bytes, size: usize) -> Option<Bytes> {
    let mut position = 0;
    if varint(input, &mut position)? != size as u64 || size > input.len() * BEST_RATIO {
        return None;
    }
    // Bit-packed pages seldom compress, and then need no copy.
    if let Some(Element::Literal(bytes)) = element(input, &mut position.clone())
        && bytes.len() == size
    {
        return Some(input.slice_ref(bytes));
    }
    let mut out = Vec::with_capacity(size + MARGIN);
    super::cpu::widest(
        #[inline(always)]
        || {
            let mut parsed = Parsed { next: [0; STRETCH], length: [0; STRETCH], offset: [0; STRETCH] };
            while let Some(stretch) = input[position..].first_chunk() {
                parsed.fill(stretch);
                let start = position;
                loop {
                    position = start + parsed.copy_common(stretch, position - start, &mut out, size);
                    if position - start >= STRETCH {
                        break;
                    }
                    append(element(input, &mut position)?, &mut out, size)?;
                }
            }
            Some(())
        },
    )?;
    while position < input.len() {
        append(element(input, &mut position)?, &mut out, size)?;
    }
    (out.len() == size).then(|| out.into())
}

enum Element<'a> {
    Literal(&'a [u8]),
    Copy { offset: usize, length: usize },
}

#[inline]
fn element<'a>(input: &'a [u8], position: &mut usize) -> Option<Element<'a>> {
    let mut next = |count: usize| {
        *position += count;
        input.get(*position - count..*position)
    };
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte));
    let tag = number(next(1)?);
    Some(match (tag & 3, tag >> 2) {
        (0, short @ ..60) => Element::Literal(next(short + 1)?),
        (0, long) => {
            let length = number(next(long - 59)?) + 1;
            Element::Literal(next(length)?)
        }
        (1, rest) => Element::Copy { offset: rest >> 3 << 8 | number(next(1)?), length: (rest & 7) + 4 },
        (kind, rest) => Element::Copy { offset: number(next(if kind == 2 { 2 } else { 4 })?), length: rest + 1 },
    })
}

fn append(element: Element, out: &mut Vec<u8>, size: usize) -> Option<()> {
    let room = size.checked_sub(out.len())?;
    match element {
        Element::Literal(bytes) if bytes.len() <= room => out.extend_from_slice(bytes),
        Element::Copy { offset, length } if length <= room && (1..=out.len()).contains(&offset) => {
            let (start, end) = (out.len() - offset, out.len() + length);
            while out.len() < end {
                out.extend_from_within(start..start + (out.len() - start).min(end - out.len()));
            }
        }
        _ => return None,
    }
    Some(())
}

/// For each byte of a stretch, the element that would start there.
struct Parsed {
    next: [u16; STRETCH],
    /// Over `LONG_MOVE` for the rare forms: a long literal, a 4-byte offset, or a copy that overlaps itself.
    length: [u16; STRETCH],
    /// 0 for a literal.
    offset: [u16; STRETCH],
}

impl Parsed {
    #[inline(always)]
    fn fill(&mut self, stretch: &[u8; STRETCH + MARGIN]) {
        // Hidden from the compiler, which would otherwise replace two plain loads with slower shuffles.
        let shifted = |by: usize| std::hint::black_box(stretch[by..].first_chunk::<STRETCH>().unwrap());
        let (lows, highs) = (shifted(1), shifted(2));
        for at in 0..STRETCH {
            let (tag, low, high) = (u16::from(stretch[at]), u16::from(lows[at]), u16::from(highs[at]));
            let (kind, rest) = (tag & 3, tag >> 2);
            let length = select_unpredictable(kind == 1, (rest & 7) + 4, rest + 1);
            let offset = select_unpredictable(kind == 1, tag >> 5, high) << 8 | low;
            let rare = select_unpredictable(kind == 0, rest >= 60, (kind == 3) | (offset < length));
            self.next[at] = at as u16 + select_unpredictable(kind == 0, rest + 2, kind + 1);
            self.length[at] = select_unpredictable(rare, u16::MAX, length);
            self.offset[at] = select_unpredictable(kind == 0, 0, offset);
        }
    }

    /// Decodes from `at` until the stretch or the output ends, or an element is rare or invalid. Says where.
    #[inline(always)]
    fn copy_common(&self, stretch: &[u8; STRETCH + MARGIN], mut at: usize, out: &mut Vec<u8>, size: usize) -> usize {
        assert!(out.capacity() >= size + MARGIN);
        let (to, mut written) = (out.as_mut_ptr(), out.len());
        while at < STRETCH && written < size {
            let (length, offset) = (usize::from(self.length[at]), usize::from(self.offset[at]));
            let Some(earlier) = written.checked_sub(offset) else { break };
            // SAFETY: both buffers have MARGIN bytes past the element's start. A copy has `length <= offset`, so the
            // bytes that count come from initialized output. The excess is moved as raw memory, and is overwritten
            // later or stays beyond the length.
            unsafe {
                let source = select_unpredictable(offset == 0, stretch.as_ptr().add(at + 1), to.add(earlier));
                if length <= SHORT_MOVE {
                    std::ptr::copy(source, to.add(written), SHORT_MOVE);
                } else if length <= LONG_MOVE {
                    cold_path();
                    std::ptr::copy(source, to.add(written), LONG_MOVE);
                } else {
                    break;
                }
            }
            written += length;
            at = usize::from(self.next[at]);
        }
        // SAFETY: each element initialized its `length` bytes, within the capacity.
        unsafe { out.set_len(written) };
        at
    }
}

#[cfg(test)]
mod tests {
    use parquet::basic::Compression;
    use parquet::compression::{CodecOptions, create_codec};
    use rand::prelude::*;

    /// Damaged input too must give what the crate's codec gives.
    #[test]
    fn agrees_with_the_crate() {
        let mut random = StdRng::seed_from_u64(1);
        let mut codec = create_codec(Compression::SNAPPY, &CodecOptions::default()).unwrap().unwrap();
        for round in 0..600 {
            let size = random.random_range(1..if round % 50 == 0 { 200_000 } else { 3000 });
            let (longest, farthest) = (1 << random.random_range(1..8), 1 << random.random_range(1..14));
            let mut plain = vec![0_u8];
            while plain.len() < size {
                let (copy, offset) = (random.random(), random.random_range(1..=plain.len().min(farthest)));
                for _ in 0..random.random_range(1..longest) {
                    plain.push(if copy { plain[plain.len() - offset] } else { random.random() });
                }
            }
            let mut packed = Vec::new();
            codec.compress(&plain, &mut packed).unwrap();
            assert_eq!(super::decompress(&packed.clone().into(), plain.len()).unwrap(), plain);

            let damaged = random.random_range(3.min(packed.len() - 1)..packed.len());
            packed[damaged] = random.random();
            let mut theirs = Vec::new();
            let valid = codec.decompress(&packed, &mut theirs, Some(plain.len())).is_ok();
            assert_eq!(super::decompress(&packed.into(), plain.len()), valid.then(|| theirs.into()));
        }
    }
}
