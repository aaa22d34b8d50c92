//! PLAIN-encoded values, of a data page or a dictionary, with random access.

use std::ops::Range;

use bytes::Bytes;
use veer_expr::{Data, Interval, MAX_DECIMAL_DIGITS, Result, Strings, Value, Vector, View, error};

use crate::error::corrupt;
use crate::file_format::layout::Layout;
use crate::types::text;

pub enum Plain {
    /// Values of one width are converted only when they are taken.
    Fixed {
        layout: Layout,
        bytes: Bytes,
    },
    Decoded(Vector),
}

pub enum Take<'a> {
    Range(Range<usize>),
    /// A position past the end stands for a NULL, and gives any value.
    Positions(&'a [u32]),
}

impl Layout {
    pub fn plain(self, bytes: Bytes, count: usize) -> Result<Plain> {
        let short = || corrupt("a page holds fewer values than it declares");
        if count == 0 {
            // One value, to stand in the slots of NULLs.
            return self.plain(vec![0; self.width().unwrap_or(4)].into(), 1);
        }
        let data = match (self, self.width()) {
            (_, Some(width)) if count.checked_mul(width).is_none_or(|size| size > bytes.len()) => return Err(short()),
            (Layout::FixedBinary(width), _) => {
                let views =
                    (0..count).map(|row| View::new(&bytes[row * width..][..width], 0, (row * width) as u32)).collect();
                Strings { views, blocks: [bytes].into() }.into()
            }
            (layout, Some(width)) => return Ok(Plain::Fixed { layout, bytes: bytes.slice(..count * width) }),
            (Layout::Bool, _) if count > bytes.len() * 8 => return Err(short()),
            (Layout::Bool, _) => Data::Bool((0..count).map(|row| bytes[row / 8] >> (row % 8) & 1 == 1).collect()),
            (Layout::VariableDecimal, _) => {
                let (strings, ..) = byte_arrays(bytes, count).ok_or_else(short)?;
                decimals(strings.iter())?
            }
            (Layout::Text, _) => {
                let (strings, longest, end) = byte_arrays(bytes.clone(), count).ok_or_else(short)?;
                text::checked(strings, &bytes[..end], longest)?.into()
            }
            _ => byte_arrays(bytes, count).ok_or_else(short)?.0.into(),
        };
        Ok(Plain::Decoded(Vector { data, valid: None }))
    }
}

impl Plain {
    pub fn take(&self, take: Take) -> Result<Vector> {
        match (self, take) {
            (Plain::Fixed { layout, bytes }, take) => Ok(Vector { data: fixed(*layout, bytes, take)?, valid: None }),
            (Plain::Decoded(vector), Take::Range(range)) => Ok(vector.slice(range)),
            (Plain::Decoded(vector), Take::Positions(positions)) => {
                let last = vector.len() as u32 - 1;
                Ok(vector.gather(&positions.iter().map(|&position| position.min(last)).collect::<Vec<_>>()))
            }
        }
    }
}

fn fixed(layout: Layout, bytes: &[u8], take: Take) -> Result<Data> {
    let (int32, int64) = (i32::from_le_bytes, i64::from_le_bytes);
    // DuckDB writes infinity as the greatest integer, and its negation for minus infinity.
    let instant = |stored: i64, finite: i64| match stored {
        i64::MAX => i64::MAX,
        _ if stored <= -i64::MAX => i64::MIN,
        _ => finite,
    };
    Ok(match layout {
        Layout::Int32 => convert(bytes, take, int32).into(),
        Layout::Int32Widened => convert(bytes, take, |value| i64::from(int32(value))).into(),
        Layout::UInt32 => convert(bytes, take, |value| i64::from(u32::from_le_bytes(value))).into(),
        Layout::Int64 => convert(bytes, take, int64).into(),
        Layout::UInt64 => narrowed(convert(bytes, take, |value| i128::from(u64::from_le_bytes(value)))),
        Layout::Float16 => convert(bytes, take, |value| half::f16::from_le_bytes(value).to_f64()).into(),
        Layout::Float32 => convert(bytes, take, |value| f64::from(f32::from_le_bytes(value))).into(),
        Layout::Float64 => convert(bytes, take, f64::from_le_bytes).into(),
        Layout::Date => convert(bytes, take, |value| int32(value) - i32::from(int32(value) == -i32::MAX)).into(),
        Layout::Millis32 => convert(bytes, take, |value| i64::from(int32(value)) * 1000).into(),
        Layout::Millis => {
            let mut values = convert(bytes, take, int64);
            let overflows = |&millis: &i64| millis.checked_mul(1000).is_none() && instant(millis, 0) == 0;
            if values.iter().any(overflows) {
                return Err(veer_expr::temporal::out_of_range("timestamp"));
            }
            values.iter_mut().for_each(|millis| *millis = millis.saturating_mul(1000));
            values.into()
        }
        Layout::Micros => convert(bytes, take, |value| instant(int64(value), int64(value))).into(),
        Layout::Nanos => convert(bytes, take, |value| instant(int64(value), int64(value).div_euclid(1000))).into(),
        Layout::Int96 => convert(bytes, take, int96_micros).into(),
        Layout::Interval => convert(bytes, take, interval).into(),
        Layout::FixedDecimal(3) => convert(bytes, take, narrow_decimal::<3>).into(),
        Layout::FixedDecimal(4) => convert(bytes, take, narrow_decimal::<4>).into(),
        Layout::FixedDecimal(5) => convert(bytes, take, narrow_decimal::<5>).into(),
        Layout::FixedDecimal(6) => convert(bytes, take, narrow_decimal::<6>).into(),
        Layout::FixedDecimal(7) => convert(bytes, take, narrow_decimal::<7>).into(),
        Layout::FixedDecimal(8) => convert(bytes, take, narrow_decimal::<8>).into(),
        Layout::FixedDecimal(width) => match take {
            Take::Range(range) => decimals(bytes[range.start * width..range.end * width].chunks_exact(width))?,
            Take::Positions(positions) => {
                let starts = positions.iter().map(|&position| (position as usize * width).min(bytes.len() - width));
                decimals(starts.map(|start| &bytes[start..start + width]))?
            }
        },
        _ => unreachable!("{layout:?} is decoded when its page is loaded"),
    })
}

#[inline]
fn convert<const WIDTH: usize, T>(bytes: &[u8], take: Take, value: impl Fn([u8; WIDTH]) -> T) -> Vec<T> {
    let (stored, _) = bytes.as_chunks::<WIDTH>();
    match take {
        Take::Range(range) => stored[range].iter().map(|&stored| value(stored)).collect(),
        Take::Positions(positions) => {
            let last = stored.len().checked_sub(1).expect("a page has a value");
            positions.iter().map(move |&position| value(stored[last.min(position as usize)])).collect()
        }
    }
}

fn int96_micros(stored: [u8; 12]) -> i64 {
    const JULIAN_EPOCH: i64 = 2_440_588;
    let [nanos @ .., a, b, c, d] = stored;
    let days = i64::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_EPOCH;
    // Spark's own arithmetic wraps when it writes far dates, and wrapping undoes that.
    days.wrapping_mul(veer_expr::temporal::MICROS_PER_DAY).wrapping_add(i64::from_le_bytes(nanos).div_euclid(1000))
}

fn interval(stored: [u8; 12]) -> Value {
    let part = |number: usize| i32::from_le_bytes(stored.as_chunks().0[number]);
    Value::Interval(Interval { months: part(0), days: part(1), micros: i64::from(part(2) as u32) * 1000 })
}

/// Like [`decimals`], for the common widths.
#[inline]
fn narrow_decimal<const WIDTH: usize>(stored: [u8; WIDTH]) -> i64 {
    let mut padded = [0; 8];
    padded[..WIDTH].copy_from_slice(&stored);
    i64::from_be_bytes(padded) >> (64 - 8 * WIDTH)
}

/// Big-endian two's complement integers.
fn decimals<'a>(stored: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<Data> {
    let mut stored = stored.peekable();
    let sign = |bytes: &[u8]| bytes.first().map_or(0, |&first| i64::from(first as i8 >> 7));
    let mut narrow = Vec::with_capacity(stored.len());
    while let Some(value) = stored.peek().and_then(|bytes| match bytes.split_last_chunk::<8>() {
        None => Some(bytes.iter().fold(sign(bytes), |value, &byte| value << 8 | i64::from(byte))),
        Some((high, low)) => high.iter().all(|&byte| byte == sign(low) as u8).then(|| i64::from_be_bytes(*low)),
    }) {
        narrow.push(value);
        stored.next();
    }
    if stored.peek().is_none() {
        return Ok(narrow.into());
    }
    let wide = stored.map(|bytes| {
        let value = bytes
            .iter()
            .try_fold(i128::from(sign(bytes)), |value, &byte| Some(value.checked_mul(256)? | i128::from(byte)));
        let value = value.filter(|value| value.unsigned_abs() < 10_u128.pow(MAX_DECIMAL_DIGITS.into()));
        value.ok_or_else(|| error!(NUMERIC_VALUE_OUT_OF_RANGE, "a decimal has more than {MAX_DECIMAL_DIGITS} digits"))
    });
    Ok(narrow.into_iter().map(|value| Ok(value.into())).chain(wide).collect::<Result<Vec<i128>>>()?.into())
}

fn narrowed(values: Vec<i128>) -> Data {
    if values.iter().all(|&value| i64::try_from(value).is_ok()) {
        return Data::I64(values.iter().map(|&value| value as i64).collect());
    }
    values.into()
}

/// Views into the page itself, a number that no length exceeds, and where the last value ends.
fn byte_arrays(bytes: Bytes, count: usize) -> Option<(Strings, usize, usize)> {
    if count > bytes.len() / 4 {
        return None;
    }
    let (page, mut views) = (&*bytes, vec![View::default(); count]);
    let (mut position, mut longest) = (0, 0);
    for view in &mut views {
        let (length, rest) = page.get(position..)?.split_first_chunk()?;
        let length = u32::from_le_bytes(*length) as usize;
        if length > rest.len() {
            return None;
        }
        *view = prefixed_view(page, position, length);
        position += 4 + length;
        longest |= length;
    }
    Some((Strings { views: views.into(), blocks: [bytes].into() }, longest, position))
}

/// The view of the string whose length lies at `position`. An inline view is just the stored bytes, masked, so
/// unlike [`View::new`] this needs no branch on the length and no copy of a varying size.
#[inline(always)]
fn prefixed_view(page: &[u8], position: usize, length: usize) -> View {
    static KEPT: [u128; 14] = {
        let (mut masks, mut length) = ([u64::MAX as u128; 14], 0);
        while length <= View::MAX_INLINE {
            masks[length] = u128::MAX >> (8 * (View::MAX_INLINE - length));
            length += 1;
        }
        masks
    };
    let start = position + 4;
    let Some(stored) = page[position..].first_chunk() else {
        return View::new(&page[start..start + length], 0, start as u32);
    };
    let offset = std::hint::select_unpredictable(length > View::MAX_INLINE, start, 0);
    View::from_bits(u128::from_le_bytes(*stored) & KEPT[length.min(View::MAX_INLINE + 1)] | (offset as u128) << 96)
}
