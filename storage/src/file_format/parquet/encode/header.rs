//! A page's header, in Thrift's compact protocol.

use parquet::basic::Encoding;
use veer_expr::{Result, error};

const INT32: u8 = 5;
const STRUCT: u8 = 12;
const STOP: u8 = 0;

pub enum PageKind {
    Data(Encoding),
    Dictionary,
}

/// Its id must be one more than that of the field before.
fn next_int32(value: i32, out: &mut Vec<u8>) {
    out.push(1 << 4 | INT32);
    let mut zigzag = ((value << 1) ^ (value >> 31)) as u32;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

/// `stored` is the page as it follows, which has `plain_bytes` without compression.
pub fn write(kind: PageKind, values: usize, plain_bytes: usize, stored: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let fit = |count: usize| i32::try_from(count).map_err(|_| error!(PROGRAM_LIMIT_EXCEEDED, "a page is over 2 GiB"));
    let (page_type, id_step, encodings) = match kind {
        PageKind::Data(encoding) => (0, 1, &[encoding, Encoding::RLE, Encoding::RLE][..]),
        PageKind::Dictionary => (2, 3, &[Encoding::PLAIN][..]),
    };
    for value in [page_type, fit(plain_bytes)?, fit(stored.len())?, crc32fast::hash(stored) as i32] {
        next_int32(value, out);
    }
    out.push(id_step << 4 | STRUCT);
    next_int32(fit(values)?, out);
    encodings.iter().for_each(|&encoding| next_int32(encoding as i32, out));
    out.extend([STOP, STOP]);
    Ok(())
}
