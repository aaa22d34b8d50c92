//! The text forms of booleans, integers, floats, `bytea`, `uuid` and `regtype`.

use std::borrow::Cow;
use std::str::FromStr;

use super::{invalid, is_space};
use crate::{Numeric, Result, SqlType, bail, error};

/// Takes any unambiguous start of `true`, `false`, `yes`, `no`, `on` and `off`; and `1` and `0`.
pub fn parse_bool(text: &str) -> Option<bool> {
    let word = text.trim_matches(is_space).to_ascii_lowercase();
    let starts = |words: [&str; 4]| words.iter().any(|full| full.starts_with(&word));
    let (yes, no) = (starts(["true", "yes", "on", "1"]), starts(["false", "no", "off", "0"]));
    (yes != no).then_some(yes)
}

pub fn parse_integer(text: &str, ty: &SqlType) -> Result<i64> {
    let trimmed = text.trim_matches(is_space);
    let value = match trimmed.parse::<i64>() {
        Ok(value) => Some(i128::from(value)),
        Err(_) => {
            let hexadecimal = trimmed.contains(['x', 'X']);
            let whole = !trimmed.contains('.') && (hexadecimal || !trimmed.contains(['e', 'E']));
            let number = Numeric::parse(trimmed).ok().filter(|number| whole && number.is_finite());
            number.ok_or_else(|| invalid(text, ty))?.to_units(0)
        }
    };
    match (value, ty) {
        (Some(value @ -0x8000_0000..0), SqlType::Oid) => Ok(i64::from(value as u32)),
        (Some(value), _) if ty.integer_range().is_some_and(|range| range.contains(&value)) => Ok(value as i64),
        _ => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "value \"{text}\" is out of range for type {ty}"),
    }
}

/// Reads a `float4` or a `float8`.
pub fn parse_float(text: &str, ty: &SqlType) -> Result<f64> {
    if *ty == SqlType::Float4 { parse_as::<f32>(text, ty).map(f64::from) } else { parse_as(text, ty) }
}

fn parse_as<F: FromStr + Into<f64> + Copy>(text: &str, ty: &SqlType) -> Result<F> {
    let trimmed = text.trim_matches(is_space);
    let value = trimmed.parse().ok().or_else(|| hexadecimal_float(trimmed)?.to_string().parse().ok());
    let value: F = value.ok_or_else(|| invalid(text, ty))?;
    let written_nonzero =
        || trimmed.bytes().take_while(|byte| !b"eE".contains(byte)).any(|byte| matches!(byte, b'1'..=b'9'));
    if (value.into() == 0.0 || value.into().is_infinite()) && written_nonzero() {
        bail!(NUMERIC_VALUE_OUT_OF_RANGE, "\"{trimmed}\" is out of range for type {ty}");
    }
    Ok(value)
}

/// C's form, in which `0x1.8p3` is 12.
#[cold]
fn hexadecimal_float(text: &str) -> Option<f64> {
    let lowered = text.to_ascii_lowercase();
    let unsigned = lowered.strip_prefix(['+', '-']).unwrap_or(&lowered).strip_prefix("0x")?;
    let (digits, exponent) = unsigned.split_once('p').unwrap_or((unsigned, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let units = u128::from_str_radix(&[whole, fraction].concat(), 16).ok().filter(|_| !digits.contains('+'))?;
    let power = i32::from(exponent.parse::<i16>().ok()?) - 4 * i32::try_from(fraction.len()).ok()?;
    // In two steps, since the power alone may be out of range.
    let value = units as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
    let is_in_range = value.is_finite() && (value != 0.0 || units == 0);
    is_in_range.then_some(if text.starts_with('-') { -value } else { value })
}

pub fn write_float8(value: f64, extra_digits: i32, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let shortest = unambiguous(value, buffer.format(value), f64::MANTISSA_DIGITS, |whole| whole as f64);
    write_float(value, &shortest, 15, extra_digits, out);
}

pub fn write_float4(value: f32, extra_digits: i32, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let shortest = unambiguous(value.into(), buffer.format(value), f32::MANTISSA_DIGITS, |whole| (whole as f32).into());
    write_float(value.into(), &shortest, 6, extra_digits, out);
}

/// PostgreSQL takes more digits where the shortest lie just halfway between two floats, as only large integers can.
#[inline]
fn unambiguous(value: f64, shortest: &str, mantissa_bits: u32, round: fn(i128) -> f64) -> Cow<'_, str> {
    let is_unambiguous = |text: &str| {
        let twice = Numeric::parse(text).ok().and_then(|number| number.to_units(0)?.checked_mul(2));
        twice.is_none_or(|twice| [twice - 1, twice + 1].map(round) == [2.0 * value; 2])
    };
    if value.abs() < (1u64 << mantissa_bits) as f64 || is_unambiguous(shortest) {
        return shortest.into();
    }
    let longer = (0..17).map(|places| format!("{value:.places$e}")).find(|text| is_unambiguous(text));
    longer.map_or(shortest.into(), Cow::Owned)
}

/// Follows C's `%g`, given the shortest exact form and the number of digits that the type always keeps.
fn write_float(value: f64, shortest: &str, sure_digits: i32, extra_digits: i32, out: &mut Vec<u8>) {
    if !value.is_finite() {
        return Numeric::from_f64(value).write(out);
    }
    let plain = value == 0.0 || (1e-4..10f64.powi(sure_digits)).contains(&value.abs()) && !shortest.contains('e');
    if extra_digits > 0 && plain {
        return out.extend_from_slice(shortest.strip_suffix(".0").unwrap_or(shortest).as_bytes());
    }
    let precision = (sure_digits + extra_digits.min(0)).max(1);
    let rounded = (extra_digits <= 0).then(|| format!("{value:.*e}", precision as usize - 1));
    let number = Numeric::parse(rounded.as_deref().unwrap_or(shortest)).unwrap_or_default().trimmed().abs();
    let exponent = number.digits() as i32 - i32::from(number.scale()) - 1;
    if value.is_sign_negative() {
        out.push(b'-');
    }
    if (-4..precision).contains(&exponent) {
        return number.write(out);
    }
    let digits = number.big_units().to_string();
    let (first, rest) = digits.trim_end_matches('0').split_at(1);
    let point = if rest.is_empty() { "" } else { "." };
    out.extend_from_slice(format!("{first}{point}{rest}e{exponent:+03}").as_bytes());
}

pub fn parse_bytea(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(hex) = text.strip_prefix("\\x") {
        let digit = |digit: char| {
            digit.to_digit(16).ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "invalid hexadecimal digit: \"{digit}\""))
        };
        let mut characters = hex.chars();
        while let Some(high) = characters.find(|&character| !is_space(character)) {
            let high = digit(high)?;
            let Some(low) = characters.next() else {
                bail!(INVALID_PARAMETER_VALUE, "invalid hexadecimal data: odd number of digits");
            };
            bytes.push((high << 4 | digit(low)?) as u8);
        }
        return Ok(bytes);
    }
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', ..] => bail!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type bytea"),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

fn hex_digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}

pub fn write_bytea(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(b"\\x");
    out.extend(bytes.iter().flat_map(|&byte| hex_digits(byte)));
}

/// Braces are optional, and a hyphen may follow any group of four digits.
pub fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    let bare = text.strip_prefix('{').map_or(Some(text), |rest| rest.strip_suffix('}'))?;
    let is_group = |group: &str| !group.is_empty() && group.len().is_multiple_of(4);
    let digits = bare.replace('-', "");
    if !bare.split('-').all(is_group) || digits.len() != 32 || digits.starts_with('+') {
        return None;
    }
    Some(u128::from_str_radix(&digits, 16).ok()?.to_be_bytes())
}

pub fn write_uuid(bytes: &[u8], out: &mut Vec<u8>) {
    for (position, &byte) in bytes.iter().enumerate() {
        if matches!(position, 4 | 6 | 8 | 10) {
            out.push(b'-');
        }
        out.extend_from_slice(&hex_digits(byte));
    }
}

pub fn parse_regtype(text: &str) -> Result<u32> {
    let lowered = text.trim().to_ascii_lowercase();
    let element = lowered.trim_end_matches("[]");
    let (before, after) = element.split_once('(').unwrap_or((element, ")"));
    let unmodified = format!("{before} {}", after.split_once(')').map_or(after, |(_, rest)| rest));
    let name = unmodified.split_whitespace().collect::<Vec<_>>().join(" ");
    let name = name.strip_prefix("pg_catalog.").unwrap_or(&name);
    let ty = match name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) => SqlType::from_catalog_name(quoted),
        None => SqlType::from_sql_name(name),
    };
    let ty = ty.ok_or_else(|| error!(UNDEFINED_OBJECT, "type \"{text}\" does not exist"))?;
    Ok(if element.len() < lowered.len() { SqlType::array(ty) } else { ty }.oid())
}

pub fn type_name(oid: u32) -> Option<String> {
    let record = SqlType::Record([].into());
    let records = [SqlType::array(record.clone()), record];
    SqlType::from_oid(oid).or_else(|| records.into_iter().find(|ty| ty.oid() == oid)).map(|ty| ty.to_string())
}
