//! Functions of `bytea`: bytes and bits, encodings and hashes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::Registry;
use super::adapter::{Written, rowwise};
use super::strings::{bytes_between, bytes_from};
use crate::{Error, Result, SqlType, bail, error, format};

/// The bytes that fill a line of 76 characters in base 64.
const BASE64_LINE: usize = 57;

pub fn register(functions: &mut Registry) {
    functions.scalar("btrim", "Removes the given bytes from both ends.").overload(rowwise(trim::<true, true>).linear());
    functions.scalar("ltrim", "Removes the given bytes from the start.").overload(rowwise(trim::<true, false>));
    functions.scalar("rtrim", "Removes the given bytes from the end.").overload(rowwise(trim::<false, true>));
    functions.scalar("position", "Where the second string first occurs in the first, or 0.").overload(rowwise(
        |bytes: &[u8], sought: &[u8]| memchr::memmem::find(bytes, sought).map_or(0, |offset| offset as i32 + 1),
    ));
    functions
        .scalar("overlay", "Replaces the bytes from a position on.")
        .overload(rowwise(overlay))
        .overload(rowwise(|bytes: &[u8], new: &[u8], start: i32| overlay(bytes, new, start, new.len() as i32)));
    functions
        .scalar("reverse", "Reverses the bytes.")
        .overload(rowwise(|bytes: &[u8]| bytes.iter().rev().copied().collect::<Vec<_>>()));
    functions
        .scalar("float4send", "The bytes of a `real`, with the highest first.")
        .overload(rowwise(|value: f64| (value as f32).to_be_bytes().to_vec()).takes([SqlType::Float4]));
    functions
        .scalar("float8send", "The bytes of a `double precision`, with the highest first.")
        .overload(rowwise(|value: f64| value.to_be_bytes().to_vec()));
    functions
        .scalar("bit_count", "The number of bits that are set.")
        .overload(rowwise(|bytes: &[u8]| bytes.iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>()));
    functions
        .scalar("get_byte", "The byte at a position, counted from 0.")
        .overload(rowwise(|bytes: &[u8], at: i32| index(at.into(), bytes.len()).map(|at| i32::from(bytes[at]))));
    functions.scalar("get_bit", "The bit at a position, counted from the lowest of the first byte.").overload(rowwise(
        |bytes: &[u8], at: i64| index(at, bytes.len() * 8).map(|at| i32::from(bytes[at / 8] >> (at % 8) & 1)),
    ));
    functions.scalar("set_byte", "Replaces a byte.").overload(rowwise(|bytes: &[u8], at: i32, new: i32| {
        index(at.into(), bytes.len()).map(|at| [&bytes[..at], &[new as u8], &bytes[at + 1..]].concat())
    }));
    functions.scalar("set_bit", "Replaces a bit.").overload(rowwise(set_bit));
    functions.scalar("encode", "Writes bytes as text, in `hex`, `base64` or `escape` form.").overload(
        rowwise(encode).safe_when(|call| {
            call.literal(1).and_then(crate::Value::as_text).is_some_and(|form| encode(b"", form).is_ok())
        }),
    );
    functions.scalar("decode", "Reads what `encode` writes.").overload(rowwise(decode));
    functions
        .scalar("convert_to", "The bytes of text in UTF8 or LATIN1.")
        .overload(rowwise(convert_to).takes([SqlType::Text, SqlType::Name]));
    functions
        .scalar("convert_from", "The text of bytes in UTF8 or LATIN1.")
        .overload(rowwise(convert_from).takes([SqlType::Bytea, SqlType::Name]));
    functions.scalar("convert", "Converts bytes from one encoding to another.").overload(
        rowwise(|bytes: &[u8], from: &str, to: &str| convert_to(&convert_from(bytes, from)?, to)).takes([
            SqlType::Bytea,
            SqlType::Name,
            SqlType::Name,
        ]),
    );
    functions
        .scalar("md5", "The MD5 hash, in hexadecimal.")
        .overload(rowwise(md5))
        .overload(rowwise(md5).takes([SqlType::Text]));
    for (name, description, hash) in [
        ("sha224", "The SHA-224 hash.", (|bytes| Sha224::digest(bytes).to_vec()) as fn(&[u8]) -> Vec<u8>),
        ("sha256", "The SHA-256 hash.", |bytes| Sha256::digest(bytes).to_vec()),
        ("sha384", "The SHA-384 hash.", |bytes| Sha384::digest(bytes).to_vec()),
        ("sha512", "The SHA-512 hash.", |bytes| Sha512::digest(bytes).to_vec()),
    ] {
        functions.scalar(name, description).overload(rowwise(hash));
    }
    for (name, description, algorithm) in [
        ("crc32", "The CRC-32 checksum.", &crc::CRC_32_ISO_HDLC),
        ("crc32c", "The CRC-32C checksum.", &crc::CRC_32_ISCSI),
    ] {
        let crc = crc::Crc::<u32>::new(algorithm);
        functions.scalar(name, description).overload(rowwise(move |bytes: &[u8]| i64::from(crc.checksum(bytes))));
    }
}

fn md5(bytes: &[u8]) -> Written<impl FnOnce(&mut Vec<u8>) + use<>> {
    let mut digits = [0; 32];
    hex::encode_to_slice(Md5::digest(bytes), &mut digits).expect("a byte has two digits");
    Written(move |text: &mut Vec<u8>| text.extend_from_slice(&digits))
}

fn trim<'a, const START: bool, const END: bool>(bytes: &'a [u8], unwanted: &[u8]) -> &'a [u8] {
    let is_unwanted = |byte: &&u8| {
        crate::interrupt::point();
        unwanted.contains(byte)
    };
    let bytes = &bytes[bytes.iter().take_while(|byte| START && is_unwanted(byte)).count()..];
    &bytes[..bytes.len() - bytes.iter().rev().take_while(|byte| END && is_unwanted(byte)).count()]
}

pub(super) fn overlay(bytes: &[u8], new: &[u8], start: i32, count: i32) -> Result<Vec<u8>> {
    let before = bytes_between(bytes, 1, start.saturating_sub(1))?;
    let end = start.checked_add(count).ok_or_else(|| crate::Error::out_of_range("integer"))?;
    Ok([before, new, bytes_from(bytes, end)].concat())
}

pub(super) fn index(at: i64, count: usize) -> Result<usize> {
    let valid = usize::try_from(at).ok().filter(|&at| at < count);
    valid.ok_or_else(|| error!(ARRAY_SUBSCRIPT_ERROR, "index {at} out of valid range, 0..{}", count as i64 - 1))
}

fn set_bit(bytes: &[u8], at: i64, new: i32) -> Result<Vec<u8>> {
    let (at, mut bytes) = (index(at, bytes.len() * 8)?, bytes.to_vec());
    if !matches!(new, 0 | 1) {
        bail!(INVALID_PARAMETER_VALUE, "new bit must be 0 or 1");
    }
    bytes[at / 8] = bytes[at / 8] & !(1 << (at % 8)) | (new as u8) << (at % 8);
    Ok(bytes)
}

fn encode(bytes: &[u8], form: &str) -> Result<String> {
    let line = |line: &[u8]| BASE64_STANDARD.encode(line) + if line.len() == BASE64_LINE { "\n" } else { "" };
    let escaped = |&byte: &u8| match byte {
        0 | 128.. => format!("\\{byte:03o}"),
        b'\\' => "\\\\".to_owned(),
        _ => char::from(byte).into(),
    };
    Ok(match form.to_ascii_lowercase().as_str() {
        "hex" => hex::encode(bytes),
        "base64" => bytes.chunks(BASE64_LINE).map(line).collect(),
        "escape" => bytes.iter().map(escaped).collect(),
        _ => bail!(INVALID_PARAMETER_VALUE, "unrecognized encoding: \"{form}\""),
    })
}

fn decode(text: &str, form: &str) -> Result<Vec<u8>> {
    match form.to_ascii_lowercase().as_str() {
        "hex" => format::parse_bytea(&format!("\\x{text}")),
        "base64" => BASE64_STANDARD
            .decode(text.replace([' ', '\t', '\n', '\r'], ""))
            .map_err(|fault| error!(INVALID_PARAMETER_VALUE, "invalid base64 sequence").with_detail(fault.to_string())),
        "escape" if text.starts_with("\\x") => {
            bail!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type bytea")
        }
        "escape" => format::parse_bytea(text),
        _ => bail!(INVALID_PARAMETER_VALUE, "unrecognized encoding: \"{form}\""),
    }
}

fn is_latin1(encoding: &str) -> Result<bool> {
    match encoding.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "unicode" | "sqlascii" => Ok(false),
        "latin1" | "iso88591" => Ok(true),
        _ => Err(Error::unsupported(format_args!("encoding \"{encoding}\""))),
    }
}

fn convert_to(text: &str, encoding: &str) -> Result<Vec<u8>> {
    let narrow = |own: char| {
        u8::try_from(own).map_err(|_| {
            error!(UNTRANSLATABLE_CHARACTER, "character \"{own}\" has no equivalent in encoding \"LATIN1\"")
        })
    };
    if is_latin1(encoding)? { text.chars().map(narrow).collect() } else { Ok(text.into()) }
}

fn convert_from(bytes: &[u8], encoding: &str) -> Result<String> {
    let widened = is_latin1(encoding)?.then(|| bytes.iter().map(|&byte| char::from(byte)).collect::<String>());
    format::checked_text(widened.as_ref().map_or(bytes, String::as_bytes)).map(str::to_owned)
}
