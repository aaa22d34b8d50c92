//! The forms of bit strings, which are stored as their digits.

use crate::{Result, bail, error};

/// Binary digits after an optional `b`, or hexadecimal ones after an `x`.
pub fn parse(text: &str) -> Result<Vec<u8>> {
    let (digits, width, kind) = match text.strip_prefix(['x', 'X']) {
        Some(digits) => (digits, 4, "hexadecimal"),
        None => (text.strip_prefix(['b', 'B']).unwrap_or(text), 1, "binary"),
    };
    if digits.len() * width > crate::modifier::MAX_STRING_BYTES {
        bail!(PROGRAM_LIMIT_EXCEEDED, "bit string is too long");
    }
    let mut bits = Vec::with_capacity(digits.len() * width);
    for digit in digits.chars() {
        let invalid = || error!(INVALID_TEXT_REPRESENTATION, "\"{digit}\" is not a valid {kind} digit");
        let value = digit.to_digit(1 << width).ok_or_else(invalid)?;
        bits.extend(low_bits(value.into(), width));
    }
    Ok(bits)
}

/// So many digits from the end of an integer, whose sign extends as far as need be.
pub fn low_bits(value: i128, count: usize) -> impl Iterator<Item = u8> {
    (0..count).rev().map(move |place| b'0' + (value >> place.min(127) & 1) as u8)
}

/// The integer that at most 127 digits stand for.
pub fn bits_value(bits: &[u8]) -> i128 {
    bits.iter().fold(0, |value, digit| value << 1 | i128::from(digit & 1))
}

/// The count of bits, and then eight in each byte.
pub fn write_binary(bits: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bits.len() as u32).to_be_bytes());
    out.extend(bits.chunks(8).map(|byte| (bits_value(byte) << (8 - byte.len())) as u8));
}

pub fn unpack(bytes: &[u8], count: usize) -> Vec<u8> {
    bytes.iter().flat_map(|&byte| low_bits(byte.into(), 8)).take(count).collect()
}
