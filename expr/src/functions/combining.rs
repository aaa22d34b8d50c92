//! The aggregates that join strings, combine booleans and bits, and estimate distinct counts.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::Registry;
use super::adapter::{Fold, TextBytes, aggregate_overload, fold};
use crate::aggregate::{self, AggregateFunction};
use crate::{Result, SqlType, Value, hash_word};

pub fn register(functions: &mut Registry) {
    let joined = || fold(|joined: Joined, _| joined.0.map(|(skip, mut bytes)| bytes.split_off(skip as usize)));
    functions
        .aggregate("string_agg", "Joins the values that are not NULL, with a delimiter before each but the first.")
        .overload(joined().returns(SqlType::Text))
        .overload(joined().takes([SqlType::Bytea, SqlType::Bytea]));
    for (name, description, extreme) in [
        ("bool_and", "Whether all values are true.", aggregate::min as fn(&SqlType) -> AggregateFunction),
        ("every", "Whether all values are true.", aggregate::min),
        ("bool_or", "Whether any value is true.", aggregate::max),
    ] {
        let bind =
            move |_: &super::adapter::Call| Ok(AggregateFunction { name: name.into(), ..extreme(&SqlType::Bool) });
        functions.aggregate(name, description).overload(aggregate_overload([SqlType::Bool], SqlType::Bool, bind));
    }
    for (position, (name, description)) in
        [("bit_and", "The bitwise AND."), ("bit_or", "The bitwise OR."), ("bit_xor", "The bitwise exclusive OR.")]
            .into_iter()
            .enumerate()
    {
        functions.aggregate(name, description);
        for ty in [SqlType::Int2, SqlType::Int4, SqlType::Int8] {
            let finish = fold(move |bits: Bits, _| bits.0.map(|(and, or, xor)| Value::int([and, or, xor][position])));
            functions.more(name).overload(finish.takes([ty.clone()]).returns(ty));
        }
    }
    functions
        .aggregate(
            "approx_count_distinct",
            "The number of distinct values: exact up to 2,048, and with a standard error of 0.8% beyond.",
        )
        .overload(fold(|sketch: Sketch, _| sketch.estimate()));
}

/// Every value with its delimiter before it, and the length of the first delimiter.
#[derive(Default)]
struct Joined(Option<(i64, Vec<u8>)>);

impl Fold for Joined {
    type Input = (TextBytes<'static>, Option<TextBytes<'static>>);
    type Partial = Option<(i64, Vec<u8>)>;
    const ORDER_SENSITIVE: bool = true;

    fn add(&mut self, (value, delimiter): (TextBytes<'_>, Option<TextBytes<'_>>)) -> Result<()> {
        let delimiter = delimiter.map_or(&[][..], |delimiter| delimiter.0);
        let (_, bytes) = self.0.get_or_insert_with(|| (delimiter.len() as i64, Vec::new()));
        bytes.extend_from_slice(delimiter);
        bytes.extend_from_slice(value.0);
        super::adapter::check_length(bytes.len())
    }

    fn merge(&mut self, partial: Self::Partial) -> Result<()> {
        let Some((skip, bytes)) = partial else { return Ok(()) };
        let (delimiter, rest) = bytes.split_at(skip as usize);
        self.add((TextBytes(rest), Some(TextBytes(delimiter))))
    }

    fn into_partial(self) -> Self::Partial {
        self.0
    }

    /// Its spare room takes no memory until it is written, but growing it makes a copy.
    fn buffer_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |(_, bytes)| 16 + bytes.len() + bytes.len() / 2)
    }
}

/// The AND, the OR and the exclusive OR.
#[derive(Default)]
struct Bits(Option<(i64, i64, i64)>);

impl Fold for Bits {
    type Input = Value;
    type Partial = Option<(i64, i64, i64)>;

    fn add(&mut self, value: Value) -> Result<()> {
        self.merge(value.as_int().map(|bits| (bits as i64, bits as i64, bits as i64)))
    }

    fn merge(&mut self, partial: Self::Partial) -> Result<()> {
        self.0 = self.0.into_iter().chain(partial).reduce(|a, b| (a.0 & b.0, a.1 | b.1, a.2 ^ b.2));
        Ok(())
    }

    fn into_partial(self) -> Self::Partial {
        self.0
    }
}

/// HyperLogLog. It keeps the hashes themselves for as long as they take less room than its registers.
#[derive(Default)]
struct Sketch {
    hashes: foldhash::HashSet<u64>,
    registers: Vec<u8>,
}

impl Sketch {
    const INDEX_BITS: u32 = 14;
    const REGISTERS: usize = 1 << Sketch::INDEX_BITS;

    fn insert(&mut self, hash: u64) {
        if self.registers.is_empty() {
            self.hashes.insert(hash);
            if self.hashes.len() > Sketch::REGISTERS / size_of::<u64>() {
                self.use_registers();
            }
        } else {
            let register = &mut self.registers[hash as usize % Sketch::REGISTERS];
            *register = (*register).max(hash.leading_zeros() as u8 + 1);
        }
    }

    fn use_registers(&mut self) {
        self.registers.resize(Sketch::REGISTERS, 0);
        std::mem::take(&mut self.hashes).into_iter().for_each(|hash| self.insert(hash));
    }

    fn estimate(self) -> i64 {
        if self.registers.is_empty() {
            return self.hashes.len() as i64;
        }
        let size = Sketch::REGISTERS as f64;
        let empty = self.registers.iter().filter(|&&rank| rank == 0).count() as f64;
        let raw = 0.7213 * size * size / self.registers.iter().map(|&rank| 0.5f64.powi(rank.into())).sum::<f64>();
        // The harmonic mean is biased while many registers are empty, and their share is the better guide.
        (if raw <= 3.0 * size && empty > 0.0 { size * (size / empty).ln() } else { raw }).round() as i64
    }
}

impl Fold for Sketch {
    type Input = Value;
    type Partial = (Vec<u8>, Vec<u8>);

    fn add(&mut self, value: Value) -> Result<()> {
        self.insert(hash_word(FixedState::default().hash_one(value)));
        Ok(())
    }

    fn merge(&mut self, (hashes, registers): Self::Partial) -> Result<()> {
        if !registers.is_empty() {
            self.use_registers();
            self.registers.iter_mut().zip(registers).for_each(|(own, other)| *own = other.max(*own));
        }
        hashes.as_chunks().0.iter().for_each(|&hash| self.insert(u64::from_le_bytes(hash)));
        Ok(())
    }

    fn into_partial(self) -> Self::Partial {
        (self.hashes.into_iter().flat_map(u64::to_le_bytes).collect(), self.registers)
    }
}
