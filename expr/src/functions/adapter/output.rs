//! The Rust types that an adapted function can return.

use std::borrow::Cow;

use super::{Bits, TextBytes, Units};
use crate::functions::Param;
use crate::modifier::MAX_STRING_BYTES;
use crate::temporal::{Date, Time, Timestamp, Timestamptz, Timetz};
use crate::{
    Array, Data, Interval, Json, Network, Numeric, Packed, Physical, Range, Result, SqlType, StringsBuilder, Value,
    Vector, bail,
};

pub fn check_length(bytes: usize) -> Result<()> {
    if bytes > MAX_STRING_BYTES {
        bail!(PROGRAM_LIMIT_EXCEEDED, "requested length too large");
    }
    Ok(())
}

pub trait Output {
    const FALLIBLE: bool = false;
    const NULLABLE: bool = false;

    fn declared() -> Param;
    fn push(self, results: &mut Results) -> Result<()>;
}

/// The results for a batch. Only the list of their physical type is used, so a push needs no test of the type.
pub struct Results {
    physical: Physical,
    rows: usize,
    bools: Vec<bool>,
    i32s: Vec<i32>,
    i64s: Vec<i64>,
    i128s: Vec<i128>,
    f64s: Vec<f64>,
    strings: StringsBuilder,
    values: Vec<Value>,
    /// They take the place of `values`, if that is the type.
    intervals: Vec<Interval>,
    is_interval: bool,
    /// Empty until a NULL comes.
    valid: Vec<bool>,
    string_count: usize,
    /// The bytes of the strings that were made, and not just copied from an argument.
    made_bytes: usize,
    scratch: Vec<u8>,
}

impl Results {
    pub fn new(ty: &SqlType, rows: usize) -> Results {
        let physical = ty.physical();
        let is_interval = *ty == SqlType::Interval;
        let room = |kind| if physical == kind { rows } else { 0 };
        Results {
            physical,
            rows,
            bools: Vec::with_capacity(room(Physical::Bool)),
            i32s: Vec::with_capacity(room(Physical::I32)),
            i64s: Vec::with_capacity(room(Physical::I64)),
            i128s: Vec::with_capacity(room(Physical::I128)),
            f64s: Vec::with_capacity(room(Physical::F64)),
            strings: StringsBuilder::with_capacity(room(Physical::Bytes)),
            values: Vec::with_capacity(if is_interval { 0 } else { room(Physical::Boxed) }),
            intervals: Vec::with_capacity(if is_interval { rows } else { 0 }),
            is_interval,
            valid: Vec::new(),
            string_count: 0,
            made_bytes: 0,
            scratch: Vec::new(),
        }
    }

    pub fn push_null(&mut self) {
        fn pad<T: Default>(values: &mut Vec<T>) -> usize {
            values.push(T::default());
            values.len()
        }
        let length = match self.physical {
            Physical::Bool => pad(&mut self.bools),
            Physical::I32 => pad(&mut self.i32s),
            Physical::I64 => pad(&mut self.i64s),
            Physical::I128 => pad(&mut self.i128s),
            Physical::F64 => pad(&mut self.f64s),
            Physical::Boxed if self.is_interval => pad(&mut self.intervals),
            Physical::Boxed => pad(&mut self.values),
            Physical::Bytes => {
                self.push_bytes(b"");
                self.string_count
            }
        };
        self.valid.resize(self.rows, true);
        self.valid[length - 1] = false;
    }

    #[inline]
    fn push_bytes(&mut self, bytes: &[u8]) {
        self.strings.push(bytes);
        self.string_count += 1;
    }

    /// Like running out of memory, passing the limit on a value's size does not count as a failure of the function.
    #[inline]
    fn push_made(&mut self, bytes: &[u8]) -> Result<()> {
        check_length(bytes.len()).map(|()| self.push_bytes(bytes))
    }

    #[inline]
    fn push_integer(&mut self, value: i128) {
        match self.physical {
            Physical::I32 => self.i32s.push(value as i32),
            Physical::I64 => self.i64s.push(value as i64),
            _ => self.i128s.push(value),
        }
    }

    fn push_value(&mut self, value: Value) -> Result<()> {
        match value {
            Value::Null => self.push_null(),
            Value::Bool(value) => self.bools.push(value),
            Value::Int(value) => self.push_integer(value),
            Value::Float(value) => self.f64s.push(value),
            Value::Bytes(bytes) => self.push_made(&bytes)?,
            Value::Json(json) => json.check_depth(0).map(|()| self.values.push(Value::Json(json)))?,
            Value::Interval(value) => self.intervals.push(value),
            boxed => self.values.push(boxed),
        }
        Ok(())
    }

    pub fn finish(self) -> Vector {
        let narrow =
            |values: &[i128]| values.iter().map(|&value| i64::try_from(value).ok()).collect::<Option<Vec<_>>>();
        let data: Data = match self.physical {
            Physical::Bool => self.bools.into(),
            Physical::I32 => self.i32s.into(),
            Physical::I64 => self.i64s.into(),
            Physical::I128 => narrow(&self.i128s).map_or_else(|| self.i128s.into(), Data::from),
            Physical::F64 => self.f64s.into(),
            Physical::Bytes => self.strings.finish().into(),
            Physical::Boxed if self.is_interval => Packed::Intervals(self.intervals.into()).into(),
            Physical::Boxed => self.values.into(),
        };
        let vector = Vector { data, valid: (!self.valid.is_empty()).then(|| self.valid.into()) };
        assert_eq!(vector.len(), self.rows, "a result is not of the type that its function declares");
        vector
    }
}

macro_rules! output {
    ($($rust:ty, $param:expr, |$value:ident, $results:ident| $push:expr;)*) => {$(
        impl Output for $rust {
            fn declared() -> Param {
                $param.into()
            }

            #[inline]
            fn push(self, $results: &mut Results) -> Result<()> {
                let $value = self;
                $push;
                Ok(())
            }
        }
    )*};
}

output! {
    bool, SqlType::Bool, |value, results| results.bools.push(value);
    i16, SqlType::Int2, |value, results| results.i32s.push(value.into());
    i32, SqlType::Int4, |value, results| results.i32s.push(value);
    i64, SqlType::Int8, |value, results| results.i64s.push(value);
    u32, SqlType::Oid, |value, results| results.i64s.push(value.into());
    f32, SqlType::Float4, |value, results| results.f64s.push(value.into());
    f64, SqlType::Float8, |value, results| results.f64s.push(value);
    Date, SqlType::Date, |value, results| results.i32s.push(value.0);
    Time, SqlType::Time, |value, results| results.i64s.push(value.0);
    Timetz, SqlType::Timetz, |value, results| results.i64s.push(value.0);
    Timestamp, SqlType::Timestamp, |value, results| results.i64s.push(value.0);
    Timestamptz, SqlType::Timestamptz, |value, results| results.i64s.push(value.0);
    Units, SqlType::Numeric, |value, results| results.push_integer(value.0);
    Numeric, SqlType::Numeric, |value, results| results.values.push(value.into());
    Interval, SqlType::Interval, |value, results| results.intervals.push(value);
    Json, SqlType::Jsonb, |value, results| results.push_value(Value::Json(value.into()))?;
    Array, Param::Array, |value, results| results.values.push(value.into());
    Range, Param::Range, |value, results| results.values.push(value.into());
    Network, SqlType::Inet, |value, results| results.push_bytes(&value.key());
    Bits<Vec<u8>>, SqlType::Bit(None), |value, results| results.push_made(&value.0)?;
    &str, SqlType::Text, |value, results| results.push_bytes(value.as_bytes());
    String, SqlType::Text, |value, results| results.push_made(value.as_bytes())?;
    Cow<'_, str>, SqlType::Text, |value, results| results.push_bytes(value.as_bytes());
    TextBytes<'_>, SqlType::Text, |value, results| results.push_bytes(value.0);
    &[u8], SqlType::Bytea, |value, results| results.push_bytes(value);
    Vec<u8>, SqlType::Bytea, |value, results| results.push_made(&value)?;
}

impl Output for Value {
    const NULLABLE: bool = true;

    fn declared() -> Param {
        Param::Element
    }

    fn push(self, results: &mut Results) -> Result<()> {
        results.push_value(self)
    }
}

impl<T: Output> Output for Option<T> {
    const FALLIBLE: bool = T::FALLIBLE;
    const NULLABLE: bool = true;

    fn declared() -> Param {
        T::declared()
    }

    #[inline]
    fn push(self, results: &mut Results) -> Result<()> {
        match self {
            Some(value) => value.push(results),
            None => Value::Null.push(results),
        }
    }
}

impl<T: Output> Output for Result<T> {
    const FALLIBLE: bool = true;
    const NULLABLE: bool = T::NULLABLE;

    fn declared() -> Param {
        T::declared()
    }

    #[inline]
    fn push(self, results: &mut Results) -> Result<()> {
        self?.push(results)
    }
}

/// A batch may hold as many bytes as this many of the longest strings.
const MAX_BATCH_STRINGS: usize = 2;

/// A `text` that its function appends to a buffer, which all rows share.
pub struct Written<F>(pub F);

impl<F: FnOnce(&mut Vec<u8>)> Output for Written<F> {
    fn declared() -> Param {
        SqlType::Text.into()
    }

    #[inline]
    fn push(self, results: &mut Results) -> Result<()> {
        results.scratch.clear();
        self.0(&mut results.scratch);
        results.made_bytes += results.scratch.len();
        check_length(results.scratch.len().max(results.made_bytes / MAX_BATCH_STRINGS))?;
        crate::interrupt::point();
        results.strings.push(&results.scratch);
        results.string_count += 1;
        Ok(())
    }
}

/// Like [`Written`], for a function that can fail.
pub struct TryWritten<F>(pub F);

impl<F: FnOnce(&mut Vec<u8>) -> Result<()>> Output for TryWritten<F> {
    const FALLIBLE: bool = true;

    fn declared() -> Param {
        SqlType::Text.into()
    }

    #[inline]
    fn push(self, results: &mut Results) -> Result<()> {
        let mut outcome = Ok(());
        Written(|out: &mut Vec<u8>| outcome = self.0(out)).push(results).and(outcome)
    }
}
