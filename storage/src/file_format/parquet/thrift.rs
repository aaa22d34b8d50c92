//! Just enough of Thrift's compact protocol to read page headers and indexes, which the `parquet` crate keeps private or reads whole.

pub const TRUE: u8 = 1;
pub const LIST: u8 = 9;
const MAX_DEPTH: usize = 32;

/// Every method gives `None` for bytes that are malformed or end too soon.
pub struct Thrift<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

/// Reads an unsigned LEB128 integer, and moves `position` past it.
#[inline(always)]
pub fn varint(bytes: &[u8], position: &mut usize) -> Option<u64> {
    let (mut value, mut shift) = (0, 0);
    while shift < 64 {
        let byte = *bytes.get(*position)?;
        *position += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
        shift += 7;
    }
    None
}

impl<'a> Thrift<'a> {
    pub fn new(bytes: &'a [u8]) -> Thrift<'a> {
        Thrift { bytes, position: 0 }
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.position += 1;
        self.bytes.get(self.position - 1).copied()
    }

    fn advance(&mut self, count: u64) -> Option<()> {
        self.position = self.position.checked_add(count as usize).filter(|&end| end <= self.bytes.len())?;
        Some(())
    }

    pub fn int32(&mut self) -> Option<i32> {
        let zigzag = u32::try_from(varint(self.bytes, &mut self.position)?).ok()?;
        Some((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
    }

    /// A signed 64-bit integer that must not be negative.
    pub fn offset(&mut self) -> Option<u64> {
        varint(self.bytes, &mut self.position).filter(|zigzag| zigzag & 1 == 0).map(|zigzag| zigzag >> 1)
    }

    pub fn binary(&mut self) -> Option<&'a [u8]> {
        let length = varint(self.bytes, &mut self.position)?;
        let start = self.position;
        self.advance(length).map(|()| &self.bytes[start..self.position])
    }

    pub fn list<T>(&mut self, mut element: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut all = Vec::new();
        self.elements(|this, _| element(this).map(|element| all.push(element))).map(|()| all)
    }

    /// A signed 32-bit integer that must not be negative.
    pub fn size(&mut self) -> Option<usize> {
        usize::try_from(self.int32()?).ok()
    }

    /// Calls `field` with the id and the type of each field of a struct. It must consume the value.
    pub fn fields(&mut self, mut field: impl FnMut(&mut Self, usize, u8) -> Option<()>) -> Option<()> {
        let mut id = 0;
        loop {
            let header = self.byte()?;
            if header == 0 {
                return Some(());
            }
            id = if header >> 4 == 0 { self.size()? } else { id + usize::from(header >> 4) };
            field(self, id, header & 15)?;
        }
    }

    /// Calls `element` with the type of each element of a list. It must consume the value.
    pub fn elements(&mut self, mut element: impl FnMut(&mut Self, u8) -> Option<()>) -> Option<()> {
        let header = self.byte()?;
        let count = if header >> 4 == 15 { varint(self.bytes, &mut self.position)? } else { (header >> 4).into() };
        // In a list, a boolean takes a byte.
        (0..count).try_for_each(|_| element(self, (header & 15).max(3)))
    }

    pub fn skip(&mut self, ty: u8) -> Option<()> {
        self.skip_nested(ty, MAX_DEPTH)
    }

    fn skip_nested(&mut self, ty: u8, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        match ty {
            1 | 2 => Some(()),
            3 => self.advance(1),
            4..=6 => varint(self.bytes, &mut self.position).map(drop),
            7 => self.advance(8),
            8 => varint(self.bytes, &mut self.position).and_then(|length| self.advance(length)),
            LIST | 10 => self.elements(|this, ty| this.skip_nested(ty, depth)),
            12 => self.fields(|this, _, ty| this.skip_nested(ty, depth)),
            _ => None,
        }
    }
}
