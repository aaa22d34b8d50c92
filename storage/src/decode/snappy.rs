//! Snappy decompression, which is most of the cost of scanning a typical file.
//!
//! Columns compress to elements of a few bytes, literals and copies in no predictable order. So the main loop treats
//! both as one fixed-size move from a computed address, and branches only for the rare long or overlapping ones.

use std::hint::{cold_path, select_unpredictable};

use bytes::Bytes;

use crate::thrift::varint;

/// What the main loop may read or write past an element's start.
const MARGIN: usize = 80;
const MOVE: usize = 32;
/// No element gives more bytes per byte of input.
const BEST_RATIO: usize = 22;

/// For each tag: its length, and the offset's bits that it holds. Tags with a long form have a length of 255.
static TAGS: [(u8, u16); 256] = {
    let (mut tags, mut tag) = ([(255, 0); 256], 0);
    while tag < 256 {
        match tag & 3 {
            0 if tag >> 2 < 60 => tags[tag] = ((tag >> 2) as u8 + 1, 0),
            1 => tags[tag] = ((tag >> 2 & 7) as u8 + 4, (tag >> 5 << 8) as u16),
            2 => tags[tag] = ((tag >> 2) as u8 + 1, 0),
            _ => {}
        }
        tag += 1;
    }
    tags
};

/// Gives `None` unless `input` is valid and holds exactly `size` bytes.
pub fn decompress(input: &Bytes, size: usize) -> Option<Bytes> {
    let mut position = 0;
    if varint(input, &mut position)? != size as u64 || size > input.len() * BEST_RATIO {
        return None;
    }
    // Bit-packed pages seldom compress, and then need no copy.
    if let Some(Element::Literal(bytes)) = element(input, &mut position.clone()).filter(|_| size > 0)
        && bytes.len() == size
    {
        return Some(input.slice_ref(bytes));
    }
    let mut out = Vec::with_capacity(size + MARGIN);
    while out.len() < size {
        position = super::cpu::accelerated(
            #[inline(always)]
            || short_elements(input, position, &mut out, size),
        );
        if out.len() >= size {
            break;
        }
        match element(input, &mut position)? {
            Element::Literal(bytes) if bytes.len() <= size - out.len() => out.extend_from_slice(bytes),
            Element::Copy { offset, length } if (1..=out.len()).contains(&offset) => {
                let (start, end) = (out.len() - offset, out.len() + length);
                while out.len() < end {
                    out.extend_from_within(start..start + (out.len() - start).min(end - out.len()));
                }
            }
            _ => return None,
        }
    }
    (out.len() == size && position == input.len()).then(|| out.into())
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

/// Decodes until the input or the output nearly ends, or an element is unusual or invalid. Gives the new position.
#[inline(always)]
fn short_elements(input: &[u8], mut position: usize, out: &mut Vec<u8>, size: usize) -> usize {
    assert!(out.capacity() >= size + MARGIN);
    let (from, to, mut written) = (input.as_ptr(), out.as_mut_ptr(), out.len());
    let safe_input = input.len().saturating_sub(MARGIN);
    // SAFETY: an element starts at least MARGIN bytes before the end of the input and of the output's capacity, and
    // touches at most 1 + 2 * MOVE bytes of either. A copy has `length <= offset <= written`, so the bytes that count
    // come from initialized output; the excess is moved as raw memory, and overwritten or left beyond the length.
    unsafe {
        while position < safe_input && written < size {
            let tag = usize::from(*from.add(position));
            let (kind, (length, high_offset)) = (tag & 3, TAGS[tag]);
            let (literal, length) = (kind == 0, usize::from(length));
            let trailer = usize::from(u16::from_le(from.add(position + 1).cast::<u16>().read_unaligned()));
            let offset = trailer & ((1 << (8 * kind)) - 1) | usize::from(high_offset);
            let source = select_unpredictable(literal, from.add(position + 1), to.add(written).wrapping_sub(offset));
            let reach = select_unpredictable(literal, MOVE, offset.min(MOVE));
            if (length > reach) | (offset > written) {
                cold_path();
                if length > 2 * MOVE || offset > written || !literal && offset < length {
                    break;
                }
                std::ptr::copy(source, to.add(written), 2 * MOVE);
            } else {
                std::ptr::copy(source, to.add(written), MOVE);
            }
            written += length;
            position += select_unpredictable(literal, (tag >> 2) + 2, kind + 1);
        }
        out.set_len(written);
    }
    position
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
