//! Some consecutive rows of one column, as the cache holds them.

use std::ops::Range;
use std::sync::Arc;

use veer_expr::{
    BATCH_ROWS, Buffer, Column, Data, Lists, Packed, Physical, Result, SqlType, Value, Vector, VectorBuilder, all_true,
};

use super::codes::{Codes, Passing};
use crate::file_format::{ColumnDecoder, Decoded, Rows};

/// The most entries of a dictionary of numbers: a larger one is slower to look up than the values are to read.
const MAX_NUMBER_ENTRIES: usize = 1 << 12;

pub struct Chunk {
    pub ty: SqlType,
    pub bytes: usize,
    /// The average of a copy of its values.
    pub row_bytes: usize,
    first_row: u32,
    form: Form,
    /// The least and greatest integer of each [`BATCH_ROWS`], where those say much more than the whole chunk's.
    block_bounds: Vec<(i64, i64)>,
}

enum Form {
    Plain(Vector),
    Offsets(Codes, IntegerRange),
    Coded(Codes, Arc<Vector>),
}

/// The integers `base..base + count` have the codes `0..count`, and NULL has the code `count`.
#[derive(Clone, Copy)]
struct IntegerRange {
    base: i64,
    count: u32,
    has_null: bool,
    physical: Physical,
}

impl IntegerRange {
    fn entry_count(self) -> u64 {
        u64::from(self.count) + u64::from(self.has_null)
    }

    fn values(self, codes: &Codes, rows: &Rows, first: u32) -> Vector {
        let IntegerRange { base, count, .. } = self;
        let data: Data = match self.physical {
            Physical::I32 => codes.map(rows, first, move |code| (base as i32).wrapping_add(code as i32)).into(),
            _ => codes.map(rows, first, move |code| base.wrapping_add(code.into())).into(),
        };
        let valid = self.has_null.then(|| codes.map(rows, first, move |code| code != count));
        Vector { data, valid: valid.filter(|valid| !all_true(valid)).map(Buffer::from) }
    }
}

impl Chunk {
    pub fn read(mut reader: Box<dyn ColumnDecoder>, rows: Range<u32>, ty: &SqlType) -> Result<Chunk> {
        let decoded = reader.read(Rows::All(rows.clone()))?;
        let is_text = ty.physical() == Physical::Bytes;
        let coded = match &decoded {
            Decoded::Codes(codes) if is_text || reader.dictionary_len() <= MAX_NUMBER_ENTRIES => {
                let entries = reader.dictionary()?;
                Some(Form::Coded(Codes::new(codes.iter().copied(), entries.len() as u64), Arc::new(compact(&entries))))
            }
            _ => None,
        };
        let (form, block_bounds) = match (coded, decoded) {
            (Some(coded), _) if is_text => (coded, Vec::new()),
            (coded, Decoded::Codes(codes)) => smallest_form(reader.column(codes)?.flatten(), coded),
            (coded, Decoded::Values(values)) => smallest_form(values.flatten(), coded),
        };
        let bytes = match &form {
            Form::Plain(values) => match values.packed() {
                Some(Packed::Lists(lists)) => list_bytes(lists),
                Some(Packed::Encoded(encoded)) => size_of_val(&*encoded.numbers) + encoded.documents.bytes(),
                _ => values.bytes(),
            },
            Form::Offsets(codes, _) => codes.bytes(),
            Form::Coded(codes, entries) => codes.bytes() + entries.bytes(),
        };
        let row_bytes = match &form {
            Form::Plain(_) => bytes / rows.len(),
            Form::Offsets(..) => size_of::<i64>(),
            Form::Coded(_, entries) => entries.bytes() / entries.len().max(1),
        };
        Ok(Chunk {
            ty: ty.clone(),
            bytes: bytes + size_of::<Chunk>(),
            row_bytes,
            first_row: rows.start,
            form,
            block_bounds,
        })
    }

    pub fn decoded(&self, rows: &Rows) -> Decoded {
        let first = self.first_row;
        let values = match (&self.form, rows) {
            (Form::Coded(codes, _), _) => return Decoded::Codes(codes.map(rows, first, |code| code).into()),
            (Form::Offsets(codes, range), _) => range.values(codes, rows, first),
            (Form::Plain(values), Rows::All(rows)) => {
                values.slice((rows.start - first) as usize..(rows.end - first) as usize)
            }
            (Form::Plain(values), Rows::Some(rows)) if first == 0 => values.gather(rows),
            (Form::Plain(values), Rows::Some(rows)) => {
                values.gather(&Vec::from_iter(rows.iter().map(|row| row - first)))
            }
        };
        Decoded::Values(values.into())
    }

    /// As [`ColumnDecoder::column`].
    pub fn column(&self, decoded: Decoded) -> Column {
        match decoded {
            Decoded::Values(column) => column,
            Decoded::Codes(indices) if self.ty.physical() == Physical::Bytes => {
                Column::Indexed { indices, entries: self.entries() }
            }
            Decoded::Codes(codes) => self.entries().gather(&codes).into(),
        }
    }

    /// The length of [`Chunk::entries`], if the rows are held as codes.
    pub fn entry_count(&self) -> Option<usize> {
        match &self.form {
            Form::Plain(_) => None,
            Form::Offsets(_, range) => Some(range.entry_count() as usize),
            Form::Coded(_, entries) => Some(entries.len()),
        }
    }

    /// The value of each code. Some may occur in no row.
    pub fn entries(&self) -> Arc<Vector> {
        match &self.form {
            Form::Plain(_) => unreachable!("plain values have no codes"),
            Form::Offsets(_, range) => {
                let all = 0..range.entry_count() as u32;
                Arc::new(range.values(&Codes::U32(all.clone().collect()), &Rows::All(all), 0))
            }
            Form::Coded(_, entries) => entries.clone(),
        }
    }

    /// The positions among `rows` of those whose entry passes.
    pub fn select(&self, rows: &Rows, passing: &Passing) -> Vec<u32> {
        match &self.form {
            Form::Plain(_) => unreachable!("plain values have no codes"),
            Form::Offsets(codes, _) | Form::Coded(codes, _) => codes.select(rows, self.first_row, passing),
        }
    }

    /// Bounds of the values in `rows` that are not NULL.
    pub fn bounds(&self, rows: &Range<u32>) -> Option<(Value, Value)> {
        let [first, last] = [rows.start, rows.end - 1].map(|row| (row - self.first_row) as usize / BATCH_ROWS);
        let (low, high) = self.block_bounds.get(first..=last)?.iter().copied().fold(NO_BOUNDS, covering);
        (low <= high).then(|| (Value::int(low), Value::int(high)))
    }
}

const NO_BOUNDS: (i64, i64) = (i64::MAX, i64::MIN);

fn covering(a: (i64, i64), b: (i64, i64)) -> (i64, i64) {
    (a.0.min(b.0), a.1.max(b.1))
}

/// Strings are copied out of their pages.
fn compact(values: &Vector) -> Vector {
    if let Some(Lists { spans, elements }) = values.as_lists() {
        let elements = match elements {
            Column::Indexed { indices, entries } => {
                Column::Indexed { indices: indices.clone(), entries: compact(entries).into() }
            }
            Column::Flat(elements) => compact(elements).into(),
            constant => constant.clone(),
        };
        return Vector::new(Packed::Lists(Lists { spans: spans.clone(), elements }), values.valid.clone());
    }
    if values.physical() != Physical::Bytes {
        return values.clone();
    }
    let mut copy = VectorBuilder::with_capacity(Physical::Bytes, values.len());
    copy.extend(&values.clone().into());
    copy.finish()
}

fn list_bytes(Lists { spans, elements }: &Lists) -> usize {
    let codes = if let Column::Indexed { indices, .. } = elements { size_of_val(&**indices) } else { 0 };
    size_of_val(&**spans) + spans.len() + codes + elements.vector().bytes()
}

/// Also gives the bounds of the blocks.
fn smallest_form(values: Vector, coded: Option<Form>) -> (Form, Vec<(i64, i64)>) {
    let Some(integers) = values.as_i64() else {
        return (coded.unwrap_or_else(|| Form::Plain(compact(&values))), Vec::new());
    };
    let valid = values.valid.as_deref();
    let bounds_of = |(block, integers): (usize, &[i64])| {
        let each = integers.iter().map(|&value| (value, value));
        match valid {
            None => each.fold(NO_BOUNDS, covering),
            Some(valid) => each
                .zip(&valid[block * BATCH_ROWS..])
                .filter(|(_, valid)| **valid)
                .map(|(b, _)| b)
                .fold(NO_BOUNDS, covering),
        }
    };
    let mut blocks: Vec<_> = integers.chunks(BATCH_ROWS).enumerate().map(bounds_of).collect();
    let (low, high) = blocks.iter().copied().fold(NO_BOUNDS, covering);
    let width = |(low, high): (i64, i64)| if low <= high { high.abs_diff(low) } else { 0 };
    let span = width((low, high));
    if blocks.iter().filter(|&&block| width(block) < span / 2).count() * 2 < blocks.len() {
        blocks.clear();
    }
    // Offsets need no look-up, and a range of values is a range of codes.
    let widest =
        if values.physical() == Physical::I32 || coded.is_some() { u16::MAX.into() } else { u64::from(u32::MAX) };
    if span >= widest - 1 {
        return (coded.unwrap_or_else(|| Form::Plain(values.clone())), blocks);
    }
    // Filters are tried on the base even if every row is NULL.
    let base = if low <= high { low } else { 0 };
    let range = IntegerRange { base, count: span as u32 + 1, has_null: valid.is_some(), physical: values.physical() };
    let offsets = integers.iter().map(|value| value.wrapping_sub(low) as u32);
    let codes = match valid {
        None => Codes::new(offsets, range.entry_count()),
        Some(valid) => Codes::new(
            offsets.zip(valid).map(|(code, &valid)| if valid { code } else { range.count }),
            range.entry_count(),
        ),
    };
    (Form::Offsets(codes, range), blocks)
}
