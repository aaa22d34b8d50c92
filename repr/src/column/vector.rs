//! A flat run of values of one physical type.

use std::borrow::Cow;
use std::ops::Range;

use super::{Boxes, Buffer, Lists, Packed, Strings, VectorBuilder};
use crate::{Interval, Physical, Value};

#[derive(Clone, Debug)]
pub enum Data {
    Bool(Buffer<bool>),
    I32(Buffer<i32>),
    I64(Buffer<i64>),
    I128(Buffer<i128>),
    F64(Buffer<f64>),
    Bytes(Strings),
    Boxed(Boxes),
}

#[derive(Clone, Debug)]
pub struct Vector {
    /// The slot of a NULL holds an arbitrary value.
    pub data: Data,
    /// False where the row is NULL. Absent when none is.
    pub valid: Option<Buffer<bool>>,
}

macro_rules! map_data {
    ($data:expr, $values:ident => $body:expr) => {
        match $data {
            Data::Bool($values) => Data::Bool($body),
            Data::I32($values) => Data::I32($body),
            Data::I64($values) => Data::I64($body),
            Data::I128($values) => Data::I128($body),
            Data::F64($values) => Data::F64($body),
            Data::Bytes($values) => Data::Bytes($body),
            Data::Boxed($values) => Data::Boxed($body),
        }
    };
}

impl Vector {
    pub fn new(data: impl Into<Data>, valid: Option<Buffer<bool>>) -> Vector {
        Vector { data: data.into(), valid }
    }

    pub fn from_values<'a>(physical: Physical, values: impl IntoIterator<Item = &'a Value>) -> Vector {
        let mut builder = VectorBuilder::new(physical);
        values.into_iter().for_each(|value| builder.push(value));
        builder.finish()
    }

    pub fn len(&self) -> usize {
        match &self.data {
            Data::Bool(values) => values.len(),
            Data::I32(values) => values.len(),
            Data::I64(values) => values.len(),
            Data::I128(values) => values.len(),
            Data::F64(values) => values.len(),
            Data::Bytes(strings) => strings.views.len(),
            Data::Boxed(values) => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn physical(&self) -> Physical {
        match &self.data {
            Data::Bool(_) => Physical::Bool,
            Data::I32(_) => Physical::I32,
            Data::I64(_) => Physical::I64,
            Data::I128(_) => Physical::I128,
            Data::F64(_) => Physical::F64,
            Data::Bytes(_) => Physical::Bytes,
            Data::Boxed(_) => Physical::Boxed,
        }
    }

    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.valid.as_ref().is_none_or(|valid| valid[row])
    }

    pub fn get(&self, row: usize) -> Value {
        if !self.is_valid(row) {
            return Value::Null;
        }
        match &self.data {
            Data::Bool(values) => Value::Bool(values[row]),
            Data::I32(values) => Value::int(values[row]),
            Data::I64(values) => Value::int(values[row]),
            Data::I128(values) => Value::Int(values[row]),
            Data::F64(values) => Value::Float(values[row]),
            Data::Bytes(strings) => Value::Bytes(strings.get(row).into()),
            Data::Boxed(values) => values.value(row),
        }
    }

    pub fn gather(&self, indices: &[u32]) -> Vector {
        let valid = self.valid.as_ref().map(|valid| valid.gather(indices)).filter(|valid| !all_true(valid));
        Vector { data: map_data!(&self.data, values => values.gather(indices)), valid }
    }

    pub fn slice(&self, range: Range<usize>) -> Vector {
        let valid = self.valid.as_ref().map(|valid| valid.slice(range.clone()));
        Vector { data: map_data!(&self.data, values => values.slice(range)), valid }
    }

    pub fn packed(&self) -> Option<&Packed> {
        if let Data::Boxed(values) = &self.data { values.packed() } else { None }
    }

    pub fn as_lists(&self) -> Option<&Lists> {
        if let Packed::Lists(lists) = self.packed()? { Some(lists) } else { None }
    }

    /// Takes any boxed value that is no interval for an empty one.
    pub fn as_intervals(&self) -> Option<Cow<'_, [Interval]>> {
        let Data::Boxed(values) = &self.data else { return None };
        if let Some(Packed::Intervals(intervals)) = values.packed() {
            return Some(Cow::Borrowed(intervals));
        }
        let interval = |value: &Value| if let Value::Interval(it) = value { *it } else { Interval::default() };
        Some(values.iter().map(interval).collect())
    }

    /// The values of a vector of 32-bit or 64-bit integers.
    pub fn as_i64(&self) -> Option<Cow<'_, [i64]>> {
        match &self.data {
            Data::I32(values) => Some(values.iter().map(|&value| i64::from(value)).collect()),
            Data::I64(values) => Some(Cow::Borrowed(values)),
            _ => None,
        }
    }

    /// The values of a vector of integers of any width.
    pub fn as_i128(&self) -> Option<Cow<'_, [i128]>> {
        match &self.data {
            Data::I128(values) => Some(Cow::Borrowed(values)),
            _ => Some(self.as_i64()?.iter().map(|&value| i128::from(value)).collect()),
        }
    }

    /// The same values as `physical`, where a wide decimal was held in 64 bits.
    pub fn widened(self, physical: Physical) -> Vector {
        match (&self.data, physical) {
            (Data::I64(values), Physical::I128) => {
                Vector { data: Data::I128(values.iter().map(|&value| value.into()).collect()), valid: self.valid }
            }
            _ => self,
        }
    }

    /// The memory that a compact copy takes.
    pub fn bytes(&self) -> usize {
        let data = match &self.data {
            Data::Bool(values) => values.len(),
            Data::I32(values) => size_of_val(&**values),
            Data::I64(values) => size_of_val(&**values),
            Data::I128(values) => size_of_val(&**values),
            Data::F64(values) => size_of_val(&**values),
            Data::Bytes(strings) => size_of_val(&*strings.views) + strings.referenced_bytes(),
            Data::Boxed(values) => values.bytes(),
        };
        data + self.valid.as_ref().map_or(0, |valid| valid.len())
    }
}

/// Has no early exit, so that it vectorizes.
pub fn all_true(flags: &[bool]) -> bool {
    flags.iter().fold(true, |all, &flag| all & flag)
}

/// The validity of a result that is NULL wherever either input is.
pub fn both_valid(a: Option<&Buffer<bool>>, b: Option<&Buffer<bool>>) -> Option<Buffer<bool>> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.iter().zip(b.iter()).map(|(&a, &b)| a & b).collect()),
        _ => a.or(b).cloned(),
    }
}

/// The positions of the true flags.
pub fn true_positions(flags: &[bool]) -> Vec<u32> {
    let count = flags.iter().map(|&flag| u32::from(flag)).sum::<u32>() as usize;
    let mut positions = vec![0; count + 8];
    let mut found = 0;
    let (words, rest) = flags.as_chunks::<8>();
    for (number, word) in words.iter().enumerate() {
        // Plain loops, because `array::map` is not always inlined.
        let mut bytes = [0; 8];
        for lane in 0..8 {
            bytes[lane] = u8::from(word[lane]);
        }
        // The multiplication gathers the low bit of each byte into the top byte.
        let bits = (u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56) as usize;
        let (offsets, set) = &BIT_POSITIONS[bits];
        let slots = &mut positions[found..found + 8];
        for lane in 0..8 {
            slots[lane] = offsets[lane] + number as u32 * 8;
        }
        found += usize::from(*set);
    }
    for (offset, &flag) in rest.iter().enumerate() {
        positions[found] = (words.len() * 8 + offset) as u32;
        found += usize::from(flag);
    }
    positions.truncate(count);
    positions
}

/// For each byte, the positions of its set bits and their number.
static BIT_POSITIONS: [([u32; 8], u8); 256] = {
    let mut table = [([0; 8], 0); 256];
    let mut step = 0;
    while step < 256 * 8 {
        let (byte, bit) = (step / 8, step % 8);
        if byte >> bit & 1 == 1 {
            table[byte].0[table[byte].1 as usize] = bit as u32;
            table[byte].1 += 1;
        }
        step += 1;
    }
    table
};

macro_rules! data_from {
    ($($variant:ident($element:ty)),*) => {$(
        impl From<Vec<$element>> for Data {
            fn from(values: Vec<$element>) -> Data {
                Data::$variant(values.into())
            }
        }
    )*};
}

data_from!(Bool(bool), I32(i32), I64(i64), I128(i128), F64(f64), Boxed(Value));

impl From<Strings> for Data {
    fn from(strings: Strings) -> Data {
        Data::Bytes(strings)
    }
}

impl From<Packed> for Data {
    fn from(packed: Packed) -> Data {
        Data::Boxed(packed.into())
    }
}
