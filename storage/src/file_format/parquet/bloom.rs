//! A column chunk's Bloom filter. A value sets one bit in each of the eight words of one block, so only that block is read.
//!
//! A filter has no checksum. So it is believed only if it holds the chunk's own least and greatest value.

use std::ops::Range;

use parquet::file::metadata::ColumnChunkMetaData;
use twox_hash::XxHash64;
use veer_expr::Value;

use super::leaf::Leaf;
use super::thrift::Thrift;
use crate::file::OpenFile;
use crate::file_format::format::Lookup;
use crate::file_format::layout::Layout;

const BLOCK_BYTES: u64 = 32;
const HEADER_BYTES: u64 = 64;
/// A filter of up to this size is fetched with its header, in one round trip.
const SMALL_FILTER: i32 = 256 << 10;
/// For more blocks than this, all of a larger filter is fetched.
const MOST_REQUESTS: usize = 10;
/// From Parquet's specification.
const SALTS: [u32; 8] =
    [0x47b6_137b, 0x4497_4d91, 0x8824_ad5b, 0xa2b7_289d, 0x7054_95c7, 0x2df1_424b, 0x9efc_4947, 0x5c6b_fb31];

pub fn may_hold(chunk: &ColumnChunkMetaData, leaf: &Leaf, values: &[Value], file: &OpenFile) -> Lookup<bool> {
    let start =
        chunk.bloom_filter_offset().and_then(|start| u64::try_from(start).ok()).filter(|&start| start < file.size);
    let bounds = chunk.statistics().and_then(|written| written.min_bytes_opt().zip(written.max_bytes_opt()));
    let (Some(start), Some((low, high)), true) = (start, bounds, leaf.is_as_stored()) else { return Ok(true) };
    let hashes: Option<Vec<u64>> = values.iter().map(|value| stored(value, leaf.layout).map(|it| hash(&it))).collect();
    let Some(hashes) = hashes else { return Ok(true) };

    let header = start..file.size.min(start + HEADER_BYTES);
    let small = chunk.bloom_filter_length().filter(|length| (1..=SMALL_FILTER).contains(length));
    file.require(std::iter::once(start..header.end.max(file.size.min(start + small.unwrap_or(0) as u64))))?;
    let Some(bits) = bit_set(header, chunk.bloom_filter_length(), file) else { return Ok(true) };

    let witnesses = [hash(low), hash(high)];
    let blocks = hashes.iter().chain(&witnesses).map(|&hash| block(&bits, hash));
    file.require(blocks).map_err(|missing| if missing.len() > MOST_REQUESTS { vec![bits.clone()] } else { missing })?;
    let holds = |&hash: &u64| file.read(block(&bits, hash)).ok().map(|block| is_set(&block, hash));
    let is_absent = hashes.iter().all(|hash| holds(hash) == Some(false));
    Ok(!(is_absent && witnesses.iter().all(|hash| holds(hash) == Some(true))))
}

fn hash(stored: &[u8]) -> u64 {
    XxHash64::oneshot(0, stored)
}

/// The only bytes that read as `value`. `None` where several do, as `0` and `-0`, or all nanoseconds of a microsecond.
fn stored(value: &Value, layout: Layout) -> Option<Vec<u8>> {
    let finite = |stored: i128| i64::try_from(stored).ok().filter(|stored| stored.unsigned_abs() < i64::MAX as u64);
    Some(match (value, layout) {
        (&Value::Int(days), Layout::Date) if days.unsigned_abs() >= i32::MAX as u128 => return None,
        (&Value::Int(int), Layout::Int32 | Layout::Int32Widened | Layout::UInt32 | Layout::Date) => {
            (int as i32).to_le_bytes().into()
        }
        (&Value::Int(int), Layout::Int64 | Layout::UInt64) => (int as i64).to_le_bytes().into(),
        (&Value::Int(micros), Layout::Micros) => finite(micros)?.to_le_bytes().into(),
        (&Value::Int(micros), Layout::Millis) => (finite(micros)? / 1000).to_le_bytes().into(),
        (&Value::Int(units), Layout::FixedDecimal(width @ ..=16)) => units.to_be_bytes()[16 - width..].into(),
        (&Value::Float(float), Layout::Float64) if float.is_normal() => float.to_le_bytes().into(),
        (&Value::Float(float), Layout::Float32) if float.is_normal() => (float as f32).to_le_bytes().into(),
        // A NUL reads as this too.
        (_, Layout::Text) if value.as_text()?.contains(char::REPLACEMENT_CHARACTER) => return None,
        (Value::Bytes(bytes), Layout::Text | Layout::Binary | Layout::FixedBinary(_)) => bytes.to_vec(),
        _ => return None,
    })
}

/// Where the blocks lie, if the header names the one algorithm, hash and compression that there are.
fn bit_set(header: Range<u64>, declared_length: Option<i32>, file: &OpenFile) -> Option<Range<u64>> {
    let bytes = file.read(header.clone()).ok()?;
    let (mut thrift, mut length, mut known_kinds) = (Thrift::new(&bytes), 0, 0);
    thrift.fields(|thrift, id, ty| match id {
        1 => thrift.size().map(|size| length = size as u64),
        2..=4 => thrift.fields(|thrift, kind, ty| {
            known_kinds += usize::from(kind == 1);
            thrift.skip(ty)
        }),
        _ => thrift.skip(ty),
    })?;
    let start = header.start + thrift.position as u64;
    let fits = start + length <= file.size
        && declared_length.is_none_or(|declared| declared as u64 == start + length - header.start);
    (known_kinds == 3 && fits && length > 0 && length % BLOCK_BYTES == 0).then_some(start..start + length)
}

fn block(bits: &Range<u64>, hash: u64) -> Range<u64> {
    let number = ((hash >> 32) * ((bits.end - bits.start) / BLOCK_BYTES)) >> 32;
    bits.start + number * BLOCK_BYTES..bits.start + (number + 1) * BLOCK_BYTES
}

fn is_set(block: &[u8], hash: u64) -> bool {
    let mut words = block.as_chunks().0.iter().zip(SALTS);
    words.all(|(&word, salt)| u32::from_le_bytes(word) >> ((hash as u32).wrapping_mul(salt) >> 27) & 1 == 1)
}
