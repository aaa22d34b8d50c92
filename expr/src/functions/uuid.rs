//! Making UUIDs, and reading their version and time.

use super::Registry;
use super::adapter::rowwise;
use crate::SqlType;
use crate::temporal::Timestamptz;

/// From 1582-10-15, where the clock of version 1 starts, to 1970.
const GREGORIAN_MICROS: i64 = 12_219_292_800_000_000;

pub fn register(functions: &mut Registry) {
    for name in ["gen_random_uuid", "uuidv4"] {
        functions
            .scalar(name, "A random UUID.")
            .overload(rowwise(|| stamped(rand::random(), 4)).returns(SqlType::Uuid).volatile());
    }
    let timed = || {
        let micros = Timestamptz::now().0 as u128;
        stamped((micros / 1000) << 80 | (micros % 1000 * 4096 / 1000) << 64 | u128::from(rand::random::<u64>()), 7)
    };
    functions
        .scalar("uuidv7", "A random UUID that starts with the time.")
        .overload(rowwise(timed).returns(SqlType::Uuid).volatile());
    functions
        .scalar("uuid_extract_version", "The version of a UUID of RFC 9562.")
        .overload(rowwise(version).takes([SqlType::Uuid]));
    functions
        .scalar("uuid_extract_timestamp", "The time in a UUID of version 1 or 7.")
        .overload(rowwise(time).takes([SqlType::Uuid]));
}

fn stamped(bits: u128, version: u128) -> Vec<u8> {
    (bits & !(0xf << 76 | 0b11 << 62) | version << 76 | 0b10 << 62).to_be_bytes().to_vec()
}

fn version(uuid: &[u8]) -> Option<i16> {
    (uuid[8] >> 6 == 0b10).then(|| (uuid[6] >> 4).into())
}

fn time(uuid: &[u8]) -> Option<Timestamptz> {
    let high = u64::from_be_bytes(*uuid.first_chunk()?);
    match version(uuid)? {
        1 => Some(Timestamptz(
            ((high & 0xfff) << 48 | (high >> 16 & 0xffff) << 32 | high >> 32) as i64 / 10 - GREGORIAN_MICROS,
        )),
        7 => Some(Timestamptz((high >> 16) as i64 * 1000)),
        _ => None,
    }
}
