//! The positions of a file's deleted rows, in the form that Delta and Iceberg share.
//!
//! ```text
//! length (4, big-endian)   magic (4)   a 64-bit Roaring bitmap   CRC-32 of the two before (4, big-endian)
//! ```

use bytes::Buf;
use roaring::{RoaringBitmap, RoaringTreemap};
use veer_expr::{Error, Result};

use crate::error::corrupt;

/// The length and the checksum.
pub const FRAME_BYTES: u64 = 8;
const PORTABLE: u32 = 1_681_511_377;
/// Delta's first form: a count, and so many 32-bit bitmaps, each after its length.
const NATIVE: u32 = 1_681_511_376;

fn damaged(cause: impl std::fmt::Display) -> Error {
    corrupt(format!("a deletion vector is damaged: {cause}"))
}

pub fn framed(mut bytes: &[u8]) -> Result<RoaringBitmap> {
    let length = bytes.try_get_u32().map_err(damaged)? as usize;
    match bytes.split_last_chunk() {
        Some((content, checksum)) if content.len() == length => {
            if crc32fast::hash(content) != u32::from_be_bytes(*checksum) {
                return Err(damaged("it does not match its checksum"));
            }
            bare(content)
        }
        _ => Err(damaged("its length is not the one that the table gives")),
    }
}

/// Without the length and the checksum.
pub fn bare(mut bytes: &[u8]) -> Result<RoaringBitmap> {
    let magic = bytes.try_get_u32_le().map_err(damaged)?;
    let beyond_rows = || damaged("a position lies past the end of any file");
    if magic == PORTABLE {
        let positions = RoaringTreemap::deserialize_from(bytes).map_err(damaged)?;
        if positions.max() > Some(u32::MAX.into()) {
            return Err(beyond_rows());
        }
        return Ok(positions.bitmaps().next().map(|(_, low)| low.clone()).unwrap_or_default());
    }
    // Writers disagree on the order of its bytes.
    let count = match magic {
        NATIVE => bytes.try_get_u32_le(),
        _ if magic.swap_bytes() == NATIVE => bytes.try_get_u32(),
        _ => return Err(damaged("it does not start like one")),
    };
    match count.map_err(damaged)? {
        0 => Ok(RoaringBitmap::new()),
        1 => RoaringBitmap::deserialize_from(bytes.get(4..).unwrap_or_default()).map_err(damaged),
        _ => Err(beyond_rows()),
    }
}
