//! A page's levels, and which of its entries have a value.

use std::ops::Range;

use super::hybrid::bits_at;
use super::thrift::varint;
use veer_expr::accelerated;

/// Rows count from the start of the page.
pub struct Presence {
    /// A bit per row, then a word of padding.
    words: Vec<[u8; 8]>,
    /// The values before each word.
    ranks: Vec<u32>,
}

impl Presence {
    /// Decodes definition levels of one bit. The inner `None` means that every row has a value.
    pub fn from_runs(runs: &[u8], rows: usize) -> Option<Option<Presence>> {
        /// What is sure to fit a word beside the unfinished byte.
        const STEP: usize = 56;
        let mut position = 0;
        let first = varint(runs, &mut position)?;
        if first & 1 == 0 && first >> 1 >= rows as u64 && runs.get(position) == Some(&1) {
            return Some(None);
        }
        let mut words = vec![[0; 8]; rows / 64 + 2];
        let bytes = words.as_flattened_mut();
        let (mut position, mut row, mut unfinished) = (0, 0, 0);
        accelerated(
            #[inline(always)]
            || {
                while row < rows {
                    let header = u32::try_from(varint(runs, &mut position)?).ok()? as usize;
                    let packed = header & 1 == 1;
                    let (count, size) = if packed { ((header >> 1) * 8, header >> 1) } else { (header >> 1, 1) };
                    let repeated = u64::from(runs.get(position)? & 1).wrapping_neg();
                    let (mut source, end) = (position * 8, rows.min(row + count));
                    loop {
                        let step = STEP.min(end - row);
                        let bits = std::hint::select_unpredictable(packed, bits_at(runs, source, STEP), repeated);
                        let word = unfinished | (bits & ((1 << step) - 1)) << (row % 8);
                        bytes[row / 8..row / 8 + 8].copy_from_slice(&word.to_le_bytes());
                        unfinished = word >> ((row % 8 + step) & !7);
                        (row, source) = (row + step, source + STEP);
                        if row == end {
                            break;
                        }
                    }
                    position += size;
                }
                Some(())
            },
        )?;
        Some(Presence::new(words, rows))
    }

    /// An entry has a value if its definition level is `greatest`. `None` if all do.
    pub fn from_levels(levels: &[u8], greatest: u8) -> Option<Presence> {
        if levels.iter().fold(true, |all, &level| all & (level == greatest)) {
            return None;
        }
        let mut words = vec![[0; 8]; levels.len() / 64 + 2];
        for (byte, levels) in words.as_flattened_mut().iter_mut().zip(levels.chunks(8)) {
            *byte = levels.iter().rev().fold(0, |byte, &level| byte << 1 | u8::from(level == greatest));
        }
        Presence::new(words, levels.len())
    }

    fn new(words: Vec<[u8; 8]>, rows: usize) -> Option<Presence> {
        let (mut ranks, mut total) = (vec![0; words.len()], 0);
        accelerated(
            #[inline(always)]
            || {
                for (rank, &word) in ranks.iter_mut().zip(&words) {
                    *rank = total;
                    total += u64::from_le_bytes(word).count_ones();
                }
            },
        );
        Some(Presence { words, ranks }).filter(|presence| (presence.rank(rows as u32) as usize) < rows)
    }

    #[inline(always)]
    pub fn has(&self, row: u32) -> bool {
        u64::from_le_bytes(self.words[row as usize / 64]) >> (row % 64) & 1 == 1
    }

    /// The number of values before `row`.
    #[inline(always)]
    pub fn rank(&self, row: u32) -> u32 {
        let earlier = u64::from_le_bytes(self.words[row as usize / 64]) & ((1 << (row % 64)) - 1);
        self.ranks[row as usize / 64] + earlier.count_ones()
    }

    /// Appends a code for each of `rows`: the next of `codes`, or `null`. Pads `codes`.
    pub fn spread(&self, rows: Range<u32>, codes: &mut Vec<u32>, null: u32, out: &mut Vec<u32>) {
        codes.extend([0; 16]);
        let start = out.len();
        out.resize(start + rows.len().next_multiple_of(8), 0);
        let (groups, bits) = (out[start..].as_chunks_mut::<8>().0, self.words.as_flattened());
        accelerated(
            #[inline(always)]
            || {
                let mut taken = 0;
                for (number, group) in groups.iter_mut().enumerate() {
                    let present = bits_at(bits, rows.start as usize + number * 8, 8) as u8;
                    *group = spread_group(codes[taken..taken + 8].try_into().unwrap(), present, null);
                    taken += present.count_ones() as usize;
                }
            },
        );
        out.truncate(start + rows.len());
    }
}

/// The bits of a level, where that is the greatest.
pub fn level_width(greatest: u8) -> usize {
    (u8::BITS - greatest.leading_zeros()) as usize
}

/// Decodes levels of up to eight bits.
pub fn levels_from_runs(runs: &[u8], count: usize, width: usize) -> Option<Vec<u8>> {
    /// Short runs are written whole, past their end.
    const SLACK: usize = 32;
    let (mut levels, mut position, mut filled) = (Vec::new(), 0, 0);
    while filled < count {
        let header = u32::try_from(varint(runs, &mut position)?).ok()? as usize;
        let is_packed = header & 1 == 1;
        let length = (if is_packed { (header >> 1) * 8 } else { header >> 1 }).min(count - filled);
        let repeated = *runs.get(position)?;
        if levels.len() < filled + length + SLACK {
            levels.resize((2 * (filled + length)).min(count) + SLACK, 0);
        }
        if is_packed {
            let groups = levels[filled..filled + length.next_multiple_of(8)].as_chunks_mut::<8>().0;
            for (group, start) in groups.iter_mut().zip((position..).step_by(width)) {
                *group = spread_levels(runs.get(start..)?, width).to_le_bytes();
            }
            position += (header >> 1) * width;
        } else {
            levels[filled..filled + SLACK].fill(repeated);
            if length > SLACK {
                levels[filled + SLACK..filled + length].fill(repeated);
            }
            position += 1;
        }
        filled += length;
    }
    levels.truncate(count);
    Some(levels)
}

/// The eight levels at the start of `packed`, one in each byte. Each step moves the upper half of every group apart.
#[inline]
fn spread_levels(packed: &[u8], width: usize) -> u64 {
    let low = |bits: usize| (1_u64 << bits) - 1;
    let halves = bits_at(packed, 0, 4 * width) | bits_at(packed, 4 * width, 4 * width) << 32;
    let mask = low(2 * width) * 0x1_0000_0001;
    let quarters = halves & mask | (halves >> (2 * width) & mask) << 16;
    let mask = low(width) * 0x1_0001_0001_0001;
    quarters & mask | (quarters >> width & mask) << 8
}

/// Decodes the deprecated BIT_PACKED levels, which start at a byte's highest bit.
pub fn levels_from_packed(packed: &[u8], count: usize, width: usize) -> Vec<u8> {
    let bit = |number: usize| packed[number / 8] >> (7 - number % 8) & 1;
    (0..count).map(|entry| (0..width).fold(0, |level, place| level << 1 | bit(entry * width + place))).collect()
}

/// For each byte of presence bits, which of eight values each row takes. Negative where it takes none.
static SOURCES: [[i8; 8]; 256] = {
    let (mut table, mut step) = ([[-1; 8]; 256], 0);
    while step < 256 * 8 {
        let (byte, bit) = (step / 8, step % 8);
        if byte >> bit & 1 == 1 {
            table[byte][bit] = (byte & ((1_usize << bit) - 1)).count_ones() as i8;
        }
        step += 1;
    }
    table
};

#[inline(always)]
fn spread_group(codes: [u32; 8], present: u8, null: u32) -> [u32; 8] {
    let sources = SOURCES[usize::from(present)];
    #[cfg(target_arch = "x86_64")]
    if veer_expr::has_avx2() {
        use std::arch::x86_64::*;
        use std::mem::transmute;
        // SAFETY: AVX2 was just detected, and the transmuted types have one size and no invalid bits.
        return unsafe {
            let sources = _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(transmute::<[i8; 8], i64>(sources)));
            let taken = _mm256_permutevar8x32_epi32(transmute::<[u32; 8], __m256i>(codes), sources);
            transmute::<__m256i, [u32; 8]>(_mm256_blendv_epi8(taken, _mm256_set1_epi32(null as i32), sources))
        };
    }
    let mut spread = [0; 8];
    for (code, source) in spread.iter_mut().zip(sources) {
        *code = std::hint::select_unpredictable(source < 0, null, codes[source as usize % 8]);
    }
    spread
}
