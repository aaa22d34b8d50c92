//! Functions of `bit` and `bit varying`. Each bit is stored as the digit `0` or `1`.

use super::Registry;
use super::adapter::{Bits, Fold, fold, rowwise};
use super::binary::{index, overlay};
use super::strings::{bytes_between, bytes_from};
use crate::{Result, SqlType, bail};

type Digits<'a> = Bits<&'a [u8]>;

const AND: char = '&';
const OR: char = '|';
const XOR: char = '#';

pub fn register(functions: &mut Registry) {
    const VARBIT: SqlType = SqlType::Varbit(None);
    functions
        .scalar("||", "Joins two bit strings.")
        .overload(rowwise(|a: Digits, b: Digits| Bits([a.0, b.0].concat())).takes([VARBIT, VARBIT]).returns(VARBIT));
    register_bitwise::<AND>(functions, "&", "bit_and", "The AND of bit strings of one length.");
    register_bitwise::<OR>(functions, "|", "bit_or", "The OR of bit strings of one length.");
    register_bitwise::<XOR>(functions, "#", "bit_xor", "The exclusive OR of bit strings of one length.");
    functions
        .scalar("~", "Inverts every bit.")
        .overload(rowwise(|bits: Digits| Bits(bits.0.iter().map(|digit| digit ^ 1).collect::<Vec<_>>())));
    functions
        .scalar("<<", "Shifts left, and keeps the length.")
        .overload(rowwise(|bits: Digits, by: i32| shifted_left(bits.0, by.into())));
    functions
        .scalar(">>", "Shifts right, and keeps the length.")
        .overload(rowwise(|bits: Digits, by: i32| shifted_left(bits.0, -i64::from(by))));

    for name in ["length", "bit_length"] {
        functions.scalar(name, "The number of bits.").overload(rowwise(|bits: Digits| bits.0.len() as i32).linear());
    }
    functions
        .scalar("octet_length", "The number of bytes that the bits fill.")
        .overload(rowwise(|bits: Digits| bits.0.len().div_ceil(8) as i32).linear());
    functions
        .scalar("bit_count", "The number of bits that are set.")
        .overload(rowwise(|bits: Digits| bits.0.iter().filter(|&&digit| digit == b'1').count() as i64));
    functions
        .scalar("position", "Where the second string first occurs in the first, or 0.")
        .overload(rowwise(position));
    functions
        .scalar("substring", "The bits from a position on, counted from 1.")
        .overload(rowwise(|bits: Digits, start: i32| Bits(bytes_from(bits.0, start).to_vec())))
        .overload(rowwise(|bits: Digits, start: i32, count: i32| {
            bytes_between(bits.0, start, count).map(|part| Bits(part.to_vec()))
        }));
    functions
        .scalar("overlay", "Replaces the bits from a position on.")
        .overload(rowwise(|bits: Digits, new: Digits, start: i32, count: i32| {
            overlay(bits.0, new.0, start, count).map(Bits)
        }))
        .overload(rowwise(|bits: Digits, new: Digits, start: i32| {
            overlay(bits.0, new.0, start, new.0.len() as i32).map(Bits)
        }));
    functions
        .scalar("get_bit", "The bit at a position, counted from 0 at the left.")
        .overload(rowwise(|bits: Digits, at: i32| index(at.into(), bits.0.len()).map(|at| i32::from(bits.0[at] & 1))));
    functions.scalar("set_bit", "Replaces a bit.").overload(rowwise(set_bit));
}

fn register_bitwise<const OPERATOR: char>(
    functions: &mut Registry,
    symbol: &'static str,
    aggregate: &'static str,
    description: &'static str,
) {
    let of_two = |a: Digits, b: Digits| {
        let mut result = a.0.to_vec();
        combine::<OPERATOR>(&mut result, b.0).map(|()| Bits(result))
    };
    functions.scalar(symbol, description).overload(rowwise(of_two));
    functions.aggregate(aggregate, description).overload(fold(|all: Combined<OPERATOR>, _| all.0.map(Bits)));
}

fn combine<const OPERATOR: char>(result: &mut [u8], other: &[u8]) -> Result<()> {
    if result.len() != other.len() {
        let verb = match OPERATOR {
            AND => "AND",
            OR => "OR",
            _ => "XOR",
        };
        bail!(STRING_DATA_LENGTH_MISMATCH, "cannot {verb} bit strings of different sizes");
    }
    for (own, other) in result.iter_mut().zip(other) {
        match OPERATOR {
            AND => *own &= other,
            OR => *own |= other,
            _ => *own ^= other & 1,
        }
    }
    Ok(())
}

#[derive(Default)]
struct Combined<const OPERATOR: char>(Option<Vec<u8>>);

impl<const OPERATOR: char> Fold for Combined<OPERATOR> {
    type Input = Digits<'static>;
    type Partial = Option<Vec<u8>>;

    fn add(&mut self, Bits(bits): Digits<'_>) -> Result<()> {
        match &mut self.0 {
            Some(result) => combine::<OPERATOR>(result, bits)?,
            None => self.0 = Some(bits.to_vec()),
        }
        Ok(())
    }

    fn merge(&mut self, partial: Self::Partial) -> Result<()> {
        partial.map_or(Ok(()), |bits| self.add(Bits(&bits)))
    }

    fn into_partial(self) -> Self::Partial {
        self.0
    }

    fn buffer_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, Vec::len)
    }
}

/// To the right if `by` is negative.
fn shifted_left(bits: &[u8], by: i64) -> Bits<Vec<u8>> {
    let source = |position: usize| usize::try_from(position as i64 + by).ok().and_then(|from| bits.get(from));
    Bits((0..bits.len()).map(|position| source(position).copied().unwrap_or(b'0')).collect())
}

/// Nothing occurs in an empty bit string, not even an empty one.
fn position(Bits(bits): Digits, Bits(sought): Digits) -> i32 {
    memchr::memmem::find(bits, sought).filter(|_| !bits.is_empty()).map_or(0, |offset| offset as i32 + 1)
}

fn set_bit(Bits(bits): Digits, at: i32, new: i32) -> Result<Bits<Vec<u8>>> {
    let at = index(at.into(), bits.len())?;
    if !matches!(new, 0 | 1) {
        bail!(INVALID_PARAMETER_VALUE, "new bit must be 0 or 1");
    }
    let mut changed = bits.to_vec();
    changed[at] = b'0' + new as u8;
    Ok(Bits(changed))
}
