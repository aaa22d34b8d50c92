//! Holds a value to its type's length, or precision and scale.

use std::borrow::Cow;

use crate::{Error, Numeric, POWERS_OF_TEN, Result, SqlType, bail, error};

/// The most bytes of a `name`.
pub const MAX_NAME_BYTES: usize = 63;
/// The most bytes of any string, as in PostgreSQL.
pub const MAX_STRING_BYTES: usize = (1 << 30) - 5;

/// The value as a `numeric(precision, scale)` holds it.
pub fn decimal_units(value: &Numeric, precision: u8, scale: u8) -> Result<i128> {
    if value.is_nan() {
        return Err(Error::unsupported("NaN in a numeric with a precision").with_hint("Cast to plain numeric."));
    }
    let fits = |units: &i128| units.unsigned_abs() < POWERS_OF_TEN[usize::from(precision)].unsigned_abs();
    value.to_units(scale).filter(fits).ok_or_else(|| field_overflow(precision.into(), scale.into()))
}

pub fn field_overflow(precision: i32, scale: i32) -> Error {
    let limit = if precision == scale { "1".to_owned() } else { format!("10^{}", precision - scale) };
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow").with_detail(format!(
        "A field with precision {precision}, scale {scale} must round to an absolute value less than {limit}."
    ))
}

/// The byte that a text stands for as a `"char"`: its first, or the one that it gives in octal, as `\377`.
pub fn char_byte(text: &str) -> u8 {
    let digits = text.strip_prefix('\\').filter(|rest| rest.len() == 3 && rest.bytes().all(|it| it.is_ascii_digit()));
    let octal = digits.and_then(|digits| u16::from_str_radix(digits, 8).ok());
    octal.map_or(text.bytes().next().unwrap_or(0), |byte| byte as u8)
}

/// A `"char"` is kept as it prints.
pub fn char_text(byte: u8) -> String {
    match byte {
        0 => String::new(),
        1..128 => char::from(byte).into(),
        _ => format!("\\{byte:o}"),
    }
}

/// Cuts or pads a string. Only an explicit cast may cut anything but spaces from a `varchar` or `char`.
pub fn fit_string<'a>(text: &'a str, ty: &SqlType, explicit: bool) -> Result<Cow<'a, str>> {
    let length = match ty {
        SqlType::Name => return Ok(text[..text.floor_char_boundary(MAX_NAME_BYTES)].into()),
        SqlType::Char => return Ok(char_text(char_byte(text)).into()),
        SqlType::Varchar(Some(length)) | SqlType::Bpchar(Some(length)) => *length as usize,
        _ => return Ok(text.into()),
    };
    let (kept, cut) = text.split_at(text.char_indices().nth(length).map_or(text.len(), |(offset, _)| offset));
    if !explicit && cut.bytes().any(|byte| byte != b' ') {
        bail!(STRING_DATA_RIGHT_TRUNCATION, "value too long for type {ty}({length})");
    }
    let missing = if matches!(ty, SqlType::Bpchar(_)) { length - kept.chars().count() } else { 0 };
    Ok(if missing == 0 { kept.into() } else { (kept.to_owned() + &" ".repeat(missing)).into() })
}

/// Holds the digits of a bit string to a length. Only an explicit cast may cut or pad them.
pub fn fit_bits<'a>(bits: &'a [u8], ty: &SqlType, explicit: bool) -> Result<Cow<'a, [u8]>> {
    let Some(length) = ty.length().map(|length| length as usize) else { return Ok(bits.into()) };
    let is_fixed = matches!(ty, SqlType::Bit(_));
    if bits.len() == length || bits.len() < length && !is_fixed {
        return Ok(bits.into());
    }
    if !explicit && is_fixed {
        bail!(STRING_DATA_LENGTH_MISMATCH, "bit string length {} does not match type bit({length})", bits.len());
    } else if !explicit {
        bail!(STRING_DATA_RIGHT_TRUNCATION, "bit string too long for type bit varying({length})");
    }
    let mut fitted = bits.to_vec();
    fitted.resize(length, b'0');
    Ok(fitted.into())
}
