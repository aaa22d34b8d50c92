//! The binary forms of the wire protocol.

use num_bigint::{BigInt, Sign};

use super::{bits, checked_text, parse_text, write_json};
use crate::temporal::{
    Date, MICROS_PER_DAY, POSTGRES_EPOCH_DAYS, POSTGRES_EPOCH_MICROS, Time, Timestamp, Timetz, out_of_range,
};
use crate::{
    Array, Bound, Dimension, Environment, Error, Family, Interval, Network, Numeric, Range, Result, SqlType, Subtype,
    Value, bail, error, modifier,
};

const JSONB_VERSION: u8 = 1;
const JSON_PATH_VERSION: u8 = 1;
/// Of an array, in PostgreSQL.
const MAX_ELEMENTS: usize = (1 << 27) - 1;

const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xc000;
const INFINITY: u16 = 0xd000;
const NEGATIVE_INFINITY: u16 = 0xf000;

/// The flags of a range.
const EMPTY: u8 = 1;
const INCLUDES_LOWER: u8 = 2;
const INCLUDES_UPPER: u8 = 4;
const NO_LOWER: u8 = 8;
const NO_UPPER: u8 = 16;

/// The families of addresses.
const IPV4: u8 = 2;
const IPV6: u8 = 3;

/// No offset of a `timetz` that is read reaches it.
const OFFSET_LIMIT_SECONDS: u32 = 16 * 3600;

/// Appends the binary form, without a length. NULL has none.
pub fn write_binary(value: &Value, ty: &SqlType, out: &mut Vec<u8>) {
    match value {
        Value::Null => {}
        Value::Bool(value) => out.push((*value).into()),
        Value::Int(value) => write_integer(*value, ty, out),
        Value::Float(value) => write_float(*value, ty, out),
        Value::Bytes(bytes) => write_bytes(bytes, ty, out),
        Value::Numeric(value) => write_numeric(value, out),
        Value::Interval(value) => {
            out.extend_from_slice(&value.micros.to_be_bytes());
            write_words([value.days, value.months], out);
        }
        Value::Json(json) => {
            out.push(JSONB_VERSION);
            write_json(json, out);
        }
        Value::Range(range) => write_range(range, ty.subtype().map_or(ty, |it| it.ty()), out),
        Value::Array(array) => {
            let element = ty.element().unwrap_or(ty);
            let has_null = array.elements.iter().any(Value::is_null);
            write_words([array.dimensions.len() as i32, has_null.into(), element.oid() as i32], out);
            array.dimensions.iter().for_each(|each| write_words([each.length as i32, each.lower_bound], out));
            array.elements.iter().for_each(|value| write_nested(value, element, out));
        }
        Value::Record(values) => {
            write_words([values.len() as i32], out);
            for (value, field) in values.iter().zip(ty.fields()) {
                write_words([field.ty.oid() as i32], out);
                write_nested(value, &field.ty, out);
            }
        }
    }
}

/// `ty` is that of the bounds.
fn write_range(range: &Range, ty: &SqlType, out: &mut Vec<u8>) {
    let Range::Between { lower, upper } = range else { return out.push(EMPTY) };
    let flags = [
        (INCLUDES_LOWER, range.includes_lower()),
        (INCLUDES_UPPER, range.includes_upper()),
        (NO_LOWER, lower.value().is_none()),
        (NO_UPPER, upper.value().is_none()),
    ];
    out.push(flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum());
    for value in [lower, upper].into_iter().filter_map(Bound::value) {
        write_nested(value, ty, out);
    }
}

fn write_network(network: Network, ty: &SqlType, out: &mut Vec<u8>) {
    let family = if network.family == Family::V4 { IPV4 } else { IPV6 };
    out.extend([family, network.prefix, u8::from(*ty == SqlType::Cidr), network.family.bytes() as u8]);
    out.extend(network.octets());
}

fn write_words<const N: usize>(words: [i32; N], out: &mut Vec<u8>) {
    out.extend_from_slice(words.map(i32::to_be_bytes).as_flattened());
}

fn write_nested(value: &Value, ty: &SqlType, out: &mut Vec<u8>) {
    write_field(!value.is_null(), out, |out| crate::with_stack(|| write_binary(value, ty, out)));
}

/// Appends a length and then what `write` gives; or, for NULL, the length -1.
#[inline]
pub(super) fn write_field(valid: bool, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    write_words([-1], out);
    if valid {
        let start = out.len();
        write(out);
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}

#[inline]
pub(super) fn write_integer(value: i128, ty: &SqlType, out: &mut Vec<u8>) {
    let narrow = value as i64;
    match ty {
        SqlType::Decimal { scale, .. } => write_numeric(&Numeric::new(value, (*scale).into()), out),
        SqlType::Int2 => out.extend_from_slice(&(narrow as i16).to_be_bytes()),
        SqlType::Date if Date(narrow as i32).is_finite() => {
            write_words([(narrow as i32).saturating_sub(POSTGRES_EPOCH_DAYS)], out)
        }
        SqlType::Int4 | SqlType::Oid | SqlType::Reg(_) | SqlType::Date => write_words([narrow as i32], out),
        SqlType::Timetz => {
            out.extend_from_slice(&Timetz(narrow).time().0.to_be_bytes());
            write_words([-Timetz(narrow).offset()], out);
        }
        SqlType::Timestamp | SqlType::Timestamptz if Timestamp(narrow).is_finite() => {
            out.extend_from_slice(&narrow.saturating_sub(POSTGRES_EPOCH_MICROS).to_be_bytes());
        }
        _ => out.extend_from_slice(&narrow.to_be_bytes()),
    }
}

#[inline]
pub(super) fn write_float(value: f64, ty: &SqlType, out: &mut Vec<u8>) {
    match ty {
        SqlType::Float4 => out.extend_from_slice(&(value as f32).to_be_bytes()),
        _ => out.extend_from_slice(&value.to_be_bytes()),
    }
}

#[inline]
pub(super) fn write_bytes(bytes: &[u8], ty: &SqlType, out: &mut Vec<u8>) {
    match ty {
        SqlType::Char => out.push(crate::modifier::char_byte(&String::from_utf8_lossy(bytes))),
        SqlType::Bit(_) | SqlType::Varbit(_) => bits::write_binary(bytes, out),
        SqlType::Inet | SqlType::Cidr => write_network(Network::from_key(bytes), ty, out),
        SqlType::JsonPath => {
            out.push(JSON_PATH_VERSION);
            out.extend_from_slice(bytes);
        }
        _ => out.extend_from_slice(bytes),
    }
}

/// A count of base-10000 digits, the exponent of the first, a sign and the scale; then the digits.
fn write_numeric(value: &Numeric, out: &mut Vec<u8>) {
    let (mut buffer, big) = (itoa::Buffer::new(), value.parts().is_none().then(|| value.big_units().to_string()));
    let digits = big.as_deref().unwrap_or_else(|| buffer.format(value.parts().map_or(0, |(units, _)| units)));
    let digits = digits.trim_start_matches(['-', '0']);
    let first_exponent = digits.len() as i32 - i32::from(value.scale()) - 1;
    let start = out.len();
    out.extend_from_slice(&[0; 8]);
    let (mut group, mut place) = (0u16, first_exponent.rem_euclid(4) as usize);
    let mut significant = digits.trim_end_matches('0').bytes().peekable();
    while let Some(digit) = significant.next() {
        group += u16::from(digit - b'0') * [1, 10, 100, 1000][place];
        if place == 0 || significant.peek().is_none() {
            out.extend_from_slice(&std::mem::take(&mut group).to_be_bytes());
        }
        place = (place + 3) % 4;
    }
    let sign = match (value.is_finite(), value.signum()) {
        (true, ..0) => NEGATIVE,
        (true, _) => POSITIVE,
        (false, 0) => NAN,
        (false, 1..) => INFINITY,
        (false, ..0) => NEGATIVE_INFINITY,
    };
    let weight = if digits.is_empty() { 0 } else { first_exponent.div_euclid(4) };
    let header = [((out.len() - start - 8) / 2) as u16, weight as u16, sign, value.scale()];
    out[start..start + 8].copy_from_slice(header.map(u16::to_be_bytes).as_flattened());
}

pub fn parse_binary(bytes: &[u8], ty: &SqlType, env: &Environment) -> Result<Value> {
    let mut reader = Reader(bytes);
    let value = reader.value(ty, env)?;
    if reader.0.is_empty() { Ok(value) } else { Err(malformed(ty)) }
}

fn malformed(ty: &SqlType) -> Error {
    error!(INVALID_BINARY_REPRESENTATION, "incorrect binary data format for type {ty}")
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| error!(PROTOCOL_VIOLATION, "insufficient data left in message"))
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.bytes(N)?;
        Ok(std::array::from_fn(|position| bytes[position]))
    }

    fn word(&mut self) -> Result<i32> {
        self.take().map(i32::from_be_bytes)
    }

    fn half_word(&mut self) -> Result<u16> {
        self.take().map(u16::from_be_bytes)
    }

    fn value(&mut self, ty: &SqlType, env: &Environment) -> Result<Value> {
        Ok(match ty {
            SqlType::Bool => Value::Bool(self.take()? != [0]),
            SqlType::Int2 => Value::int(self.half_word()? as i16),
            SqlType::Int4 => Value::int(self.word()?),
            SqlType::Oid | SqlType::Reg(_) => Value::int(self.word()? as u32),
            SqlType::Int8 => Value::int(i64::from_be_bytes(self.take()?)),
            SqlType::Float4 => Value::Float(f32::from_be_bytes(self.take()?).into()),
            SqlType::Float8 => Value::Float(f64::from_be_bytes(self.take()?)),
            SqlType::Numeric => self.numeric()?.into(),
            SqlType::Decimal { precision, scale } => {
                Value::Int(modifier::decimal_units(&self.numeric()?, *precision, *scale)?)
            }
            SqlType::Date => Value::int(Date(self.word()?).plus_days(POSTGRES_EPOCH_DAYS.into())?.0),
            SqlType::Time => Value::int(self.time()?.0),
            SqlType::Timetz => Value::int(self.time_with_zone()?.0),
            SqlType::Bit(_) | SqlType::Varbit(_) => {
                let count = usize::try_from(self.word()?).map_err(|_| malformed(ty))?;
                let bits = bits::unpack(self.bytes(count.div_ceil(8))?, count);
                Value::Bytes(modifier::fit_bits(&bits, ty, false)?.into())
            }
            SqlType::Inet | SqlType::Cidr => self.network(ty)?.into(),
            SqlType::Range(subtype) => self.range(*subtype, env)?.into(),
            SqlType::Timestamp | SqlType::Timestamptz => Value::int(
                Timestamp(i64::from_be_bytes(self.take()?)).plus(Interval::from_micros(POSTGRES_EPOCH_MICROS))?.0,
            ),
            SqlType::Interval => Value::Interval(Interval {
                micros: i64::from_be_bytes(self.take()?),
                days: self.word()?,
                months: self.word()?,
            }),
            SqlType::Uuid => Value::Bytes(self.bytes(16)?.into()),
            SqlType::Bytea => Value::Bytes(std::mem::take(&mut self.0).into()),
            SqlType::Array(element) => self.array(element, env)?.into(),
            SqlType::Record(fields) => {
                if self.word()? != fields.len() as i32 {
                    bail!(DATATYPE_MISMATCH, "wrong number of columns, expected {}", fields.len());
                }
                Value::Record(fields.iter().map(|field| self.field(&field.ty, env)).collect::<Result<_>>()?)
            }
            SqlType::Jsonb if self.take()? != [JSONB_VERSION] => return Err(malformed(ty)),
            SqlType::JsonPath if self.take()? != [JSON_PATH_VERSION] => return Err(malformed(ty)),
            _ => parse_text(checked_text(std::mem::take(&mut self.0))?, ty, env)?,
        })
    }

    fn time(&mut self) -> Result<Time> {
        match i64::from_be_bytes(self.take()?) {
            micros @ 0..=MICROS_PER_DAY => Ok(Time(micros)),
            _ => Err(out_of_range("time")),
        }
    }

    fn time_with_zone(&mut self) -> Result<Timetz> {
        let time = self.time()?;
        let west = self.word()?;
        if west.unsigned_abs() >= OFFSET_LIMIT_SECONDS {
            bail!(INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement out of range");
        }
        Timetz::new(time, -west)
    }

    fn network(&mut self, ty: &SqlType) -> Result<Network> {
        let (family, prefix) = match self.take()? {
            [IPV4, prefix @ ..=32, _, 4] => (Family::V4, prefix),
            [IPV6, prefix @ ..=128, _, 16] => (Family::V6, prefix),
            _ => return Err(malformed(ty)),
        };
        let network = Network::from_octets(family, self.bytes(family.bytes())?, prefix);
        if *ty == SqlType::Cidr && network != network.without_host() { Err(malformed(ty)) } else { Ok(network) }
    }

    fn range(&mut self, subtype: Subtype, env: &Environment) -> Result<Range> {
        let [flags] = self.take()?;
        if flags & EMPTY != 0 {
            return Ok(Range::Empty);
        }
        let mut value = |absent: u8| {
            if flags & absent != 0 {
                return Ok(Value::Null);
            }
            let value = self.nested(subtype.ty(), env)?;
            if value.is_null() { Err(malformed(&SqlType::Range(subtype))) } else { Ok(value) }
        };
        let lower = Bound::lower(value(NO_LOWER)?, flags & INCLUDES_LOWER != 0);
        let upper = Bound::upper(value(NO_UPPER)?, flags & INCLUDES_UPPER != 0);
        Range::new(lower, upper, subtype)
    }

    fn nested(&mut self, ty: &SqlType, env: &Environment) -> Result<Value> {
        match self.word()? {
            -1 => Ok(Value::Null),
            length => {
                let bytes = usize::try_from(length).ok().and_then(|length| self.0.split_off(..length));
                parse_binary(bytes.ok_or_else(|| malformed(ty))?, ty, env)
            }
        }
    }

    fn field(&mut self, ty: &SqlType, env: &Environment) -> Result<Value> {
        let oid = self.word()? as u32;
        if oid != ty.oid() {
            bail!(DATATYPE_MISMATCH, "binary data has type {oid} instead of expected {} in a record", ty.oid());
        }
        self.nested(ty, env)
    }

    fn array(&mut self, element: &SqlType, env: &Environment) -> Result<Array> {
        let invalid = || malformed(&SqlType::array(element.clone()));
        let count = usize::try_from(self.word()?).map_err(|_| invalid())?;
        Array::check_dimensions(count)?;
        let has_null = self.word()?;
        if !matches!(has_null, 0 | 1) {
            return Err(invalid());
        }
        let oid = self.word()? as u32;
        if oid != element.oid() {
            bail!(DATATYPE_MISMATCH, "binary data has array element type {oid} instead of expected {}", element.oid());
        }
        let mut dimensions = Vec::new();
        for _ in 0..count {
            let (length, lower_bound) = (self.word()?, self.word()?);
            if length < 0 || lower_bound.checked_add(length).is_none() {
                bail!(PROGRAM_LIMIT_EXCEEDED, "array bounds are out of range");
            }
            dimensions.push(Dimension { length: length as usize, lower_bound });
        }
        let total = dimensions.iter().fold(count.min(1), |total, dimension| total.saturating_mul(dimension.length));
        if total > MAX_ELEMENTS {
            bail!(PROGRAM_LIMIT_EXCEEDED, "array size exceeds the maximum allowed ({MAX_ELEMENTS})");
        }
        let elements = (0..total).map(|_| self.nested(element, env)).collect::<Result<_>>()?;
        Ok(if total == 0 { Array::default() } else { Array { elements, dimensions } })
    }

    fn numeric(&mut self) -> Result<Numeric> {
        let (count, weight, sign, scale) =
            (self.half_word()?, self.half_word()? as i16, self.half_word()?, self.half_word()?);
        let mut digits = Vec::new();
        for _ in 0..count {
            let group =
                Some(self.half_word()?).filter(|&group| group < 10_000).ok_or_else(|| malformed(&SqlType::Numeric))?;
            digits.extend([(group / 100) as u8, (group % 100) as u8]);
        }
        let sign = match sign {
            NAN => return Ok(Numeric::NAN),
            INFINITY => return Ok(Numeric::INFINITY),
            NEGATIVE_INFINITY => return Ok(Numeric::NEG_INFINITY),
            POSITIVE if scale <= Numeric::MAX_SCALE => Sign::Plus,
            NEGATIVE if scale <= Numeric::MAX_SCALE => Sign::Minus,
            _ => return Err(malformed(&SqlType::Numeric)),
        };
        let whole = BigInt::from_radix_be(sign, &digits, 100).unwrap_or_default();
        let shift = (i32::from(weight) + 1 - i32::from(count)) * 4 + i32::from(scale);
        let power = BigInt::from(10).pow(shift.unsigned_abs());
        Numeric::from_big(if shift < 0 { whole / power } else { whole * power }, scale)
    }
}
