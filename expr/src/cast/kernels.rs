//! Casts of whole vectors. The common ones have loops of their own, and leave anything doubtful to the exact code.

use std::sync::Arc;

use super::rules::always_fits;
use super::values::{convert, from_text, wrap};
use crate::SqlType::{self, *};
use crate::format::{ColumnWriter, Format, unparsed_documents};
use crate::temporal::{self, MICROS_PER_DAY};
use crate::{
    Column, Data, Environment, Kernel, POWERS_OF_TEN, Packed, Physical, Result, Strings, StringsBuilder, Value, Vector,
    VectorBuilder,
};

fn over_vectors(convert: impl Fn(&Vector) -> Result<Vector> + Send + Sync + 'static) -> Kernel {
    Arc::new(move |args, _| match &args[0] {
        Column::Constant { value, rows } => Ok(Column::Constant { value: convert(value)?, rows: *rows }),
        column => Ok(convert(&column.flatten())?.into()),
    })
}

pub fn kernel(from: &SqlType, to: &SqlType, explicit: bool, env: &Environment) -> Kernel {
    let (from, to, env) = (from.clone(), to.clone(), env.clone());
    over_vectors(move |vector| match quickly(vector, &from, &to, &env) {
        Some(data) => Ok(Vector { data, valid: vector.valid.clone() }),
        None => each_value(vector, &to, |row| match &vector.data {
            Data::Bytes(strings) if matches!(from, Text | Varchar(_)) => {
                from_text(&String::from_utf8_lossy(strings.get(row)), &to, explicit, &env)
            }
            _ => convert(&vector.get(row), &from, &to, explicit, &env),
        }),
    })
}

/// From an integer or decimal to an integer, keeping the low bits.
pub fn wrapping(from: &SqlType, to: &SqlType) -> Kernel {
    let (scale, to) = (from.decimal_shape().map_or(0, |(_, scale)| scale), to.clone());
    over_vectors(move |vector| {
        let units = vector.as_i128().unwrap_or_default();
        let whole = |row: usize| crate::Numeric::new(units[row], scale.into()).to_units(0).unwrap_or(0);
        each_value(vector, &to, |row| Ok(Value::Int(wrap(whole(row), &to))))
    })
}

fn each_value(vector: &Vector, to: &SqlType, convert: impl Fn(usize) -> Result<Value>) -> Result<Vector> {
    let mut results = VectorBuilder::with_capacity(to.physical(), vector.len());
    for row in 0..vector.len() {
        if vector.is_valid(row) { results.push(&convert(row)?) } else { results.push_null() }
    }
    Ok(results.finish())
}

fn map<T: Copy, R>(values: &[T], convert: impl Fn(T) -> R) -> Data
where
    Data: From<Vec<R>>,
{
    values.iter().map(|&value| convert(value)).collect::<Vec<R>>().into()
}

/// Converts every slot, those of NULLs too, so it must not fail or panic on any value.
fn quickly(vector: &Vector, from: &SqlType, to: &SqlType, env: &Environment) -> Option<Data> {
    let scale = from.decimal_shape().map(|(_, scale)| scale);
    Some(match (&vector.data, from, to) {
        (_, Text | Varchar(_) | Name | Char, Text | Varchar(None) | Bpchar(None)) | (_, Bpchar(_), Bpchar(None)) => {
            vector.data.clone()
        }
        (_, Float4, Float8) | (_, Cidr, Inet) | (_, Bit(_) | Varbit(_), Bit(None) | Varbit(None)) => {
            vector.data.clone()
        }
        (Data::Bytes(strings), Bpchar(_), Text | Varchar(None)) => {
            let kept = |text: &[u8]| text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
            strings.iter().map(|text| &text[..kept(text)]).collect::<Strings>().into()
        }
        (Data::Bytes(_), Text | Varchar(_) | Json, Jsonb) => unparsed_documents(vector)?,
        (Data::Bytes(strings), Text | Varchar(_), Int4) => {
            plain_integers(strings, vector, 9).map(|all| map(&all, |it| it as i32))?
        }
        (Data::Bytes(strings), Text | Varchar(_), Int8) => plain_integers(strings, vector, 18)?.into(),
        (Data::Bool(values), _, Int4) => map(values, i32::from),
        (Data::Bool(_), ..) | (_, Inet, _) => return None,
        (_, _, Text | Varchar(None)) => printed(vector, from, env).into(),
        (Data::I32(days), Date, Timestamp) => {
            let ordinary = days.iter().fold(true, |all, day| all & (day.unsigned_abs() < 2_000_000));
            ordinary.then(|| map(days, |day| i64::from(day) * MICROS_PER_DAY))?
        }
        (Data::I64(micros), Timestamp, Date) => map(micros, |micros| temporal::Timestamp(micros).date().0),
        (Data::I32(values), Int2 | Int4, Float8) => map(values, f64::from),
        (Data::I64(values), Int8, Float8) => map(values, |value| value as f64),
        (Data::I64(units), Decimal { scale: scale @ ..=22, .. }, Float8) => {
            let exact = units.iter().fold(true, |all, units| all & (units.unsigned_abs() < 1 << 53));
            let divisor = POWERS_OF_TEN[usize::from(*scale)] as f64;
            exact.then(|| map(units, |units| units as f64 / divisor))?
        }
        (_, _, Numeric) => {
            let scales = vec![scale?; vector.len()].into();
            Packed::Numerics { units: vector.as_i128()?.into_owned().into(), scales }.into()
        }
        (Data::I64(values), Int8, Int4) => values
            .iter()
            .fold(true, |all, &value| all & i32::try_from(value).is_ok())
            .then(|| map(values, |value| value as i32))?,
        _ if always_fits(from, to) => widened(vector, to.decimal_shape()?.1.checked_sub(scale?)?, to.physical())?,
        _ => return None,
    })
}

/// If every string is just a sign and at most so many digits.
fn plain_integers(strings: &Strings, vector: &Vector, most_digits: usize) -> Option<Vec<i64>> {
    let integer = |(row, text): (usize, &[u8])| {
        if !vector.is_valid(row) {
            return Some(0);
        }
        let digits =
            Some(text.strip_prefix(b"-").unwrap_or(text)).filter(|it| (1..=most_digits).contains(&it.len()))?;
        let add = |value: i64, digit: &u8| digit.is_ascii_digit().then(|| value * 10 + i64::from(digit - b'0'));
        digits.iter().try_fold(0, add).map(|value| if digits.len() < text.len() { -value } else { value })
    };
    strings.iter().enumerate().map(integer).collect()
}

/// Multiplies by a power of ten, where the results are known to fit `physical`.
fn widened(vector: &Vector, digits: u8, physical: Physical) -> Option<Data> {
    let factor = POWERS_OF_TEN[usize::from(digits)];
    match (&vector.data, physical) {
        (Data::I32(_), Physical::I32)
        | (Data::I64(_), Physical::I64 | Physical::I128)
        | (Data::I128(_), Physical::I128)
            if factor == 1 =>
        {
            return Some(vector.data.clone());
        }
        (Data::I32(values), Physical::I64 | Physical::I128) if digits <= 9 => {
            return Some(map(values, |value| i64::from(value) * factor as i64));
        }
        (_, Physical::I32) => return None,
        _ => {}
    }
    if let (Some(values), Ok(factor)) = (vector.as_i64(), i64::try_from(factor)) {
        let largest = || values.iter().fold(0, |bits, value| bits | value.unsigned_abs());
        if physical == Physical::I64 || largest() <= (i64::MAX / factor) as u64 {
            return Some(map(&values, |value| value.wrapping_mul(factor)));
        }
    }
    (physical == Physical::I128).then_some(map(&vector.as_i128()?, |value| value.wrapping_mul(factor)))
}

fn printed(vector: &Vector, ty: &SqlType, env: &Environment) -> Strings {
    let column = Column::Flat(vector.clone());
    let writer = ColumnWriter::new(&column, ty, Format::Text, env);
    let (mut strings, mut text) = (StringsBuilder::with_capacity(vector.len()), Vec::new());
    for row in 0..vector.len() {
        text.clear();
        writer.write_value(row, &mut text);
        strings.push(&text);
    }
    strings.finish()
}
