//! A vector that grows.

use std::ops::Range;

use super::{Column, Data, StringsBuilder, Vector, View, all_true};
use crate::{Physical, Value, float_order_key, parallel};

/// Owns all that it holds: strings are copied out of the pages that they came from.
#[derive(Debug)]
pub struct VectorBuilder {
    data: Growing,
    /// Covers the rows up to the last NULL at least; later ones are valid.
    valid: Vec<bool>,
    boxed_heap_bytes: usize,
}

#[derive(Debug)]
enum Growing {
    Bool(Vec<bool>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    I128(Vec<i128>),
    F64(Vec<f64>),
    Bytes(StringsBuilder),
    Boxed(Vec<Value>),
}

impl VectorBuilder {
    pub fn new(physical: Physical) -> VectorBuilder {
        VectorBuilder::with_capacity(physical, 0)
    }

    pub fn with_capacity(physical: Physical, rows: usize) -> VectorBuilder {
        let data = match physical {
            Physical::Bool => Growing::Bool(Vec::with_capacity(rows)),
            Physical::I32 => Growing::I32(Vec::with_capacity(rows)),
            // Decimals start narrow, and widen at the first value that needs it.
            Physical::I64 | Physical::I128 => Growing::I64(Vec::with_capacity(rows)),
            Physical::F64 => Growing::F64(Vec::with_capacity(rows)),
            Physical::Bytes => Growing::Bytes(StringsBuilder::with_capacity(rows)),
            Physical::Boxed => Growing::Boxed(Vec::with_capacity(rows)),
        };
        VectorBuilder { data, valid: Vec::new(), boxed_heap_bytes: 0 }
    }

    pub fn len(&self) -> usize {
        match &self.data {
            Growing::Bool(values) => values.len(),
            Growing::I32(values) => values.len(),
            Growing::I64(values) => values.len(),
            Growing::I128(values) => values.len(),
            Growing::F64(values) => values.len(),
            Growing::Bytes(strings) => strings.views.len(),
            Growing::Boxed(values) => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn allocated_bytes(&self) -> usize {
        self.valid.capacity()
            + match &self.data {
                Growing::Bool(values) => values.capacity(),
                Growing::I32(values) => values.capacity() * 4,
                Growing::I64(values) => values.capacity() * 8,
                Growing::I128(values) => values.capacity() * 16,
                Growing::F64(values) => values.capacity() * 8,
                Growing::Bytes(strings) => strings.allocated_bytes(),
                Growing::Boxed(values) => values.capacity() * size_of::<Value>() + self.boxed_heap_bytes,
            }
    }

    pub fn push_null(&mut self) {
        self.valid.resize(self.len(), true);
        self.valid.push(false);
        match &mut self.data {
            Growing::Bool(values) => values.push(false),
            Growing::I32(values) => values.push(0),
            Growing::I64(values) => values.push(0),
            Growing::I128(values) => values.push(0),
            Growing::F64(values) => values.push(0.0),
            Growing::Bytes(strings) => strings.views.push(View::default()),
            Growing::Boxed(values) => values.push(Value::Null),
        }
    }

    /// Panics on a value of another physical type.
    pub fn push(&mut self, value: &Value) {
        match (&mut self.data, value) {
            (_, Value::Null) => self.push_null(),
            (Growing::Bool(values), Value::Bool(value)) => values.push(*value),
            (Growing::I32(values), Value::Int(value)) => values.push(*value as i32),
            (Growing::I64(values), Value::Int(wide)) => match i64::try_from(*wide) {
                Ok(narrow) => values.push(narrow),
                Err(_) => {
                    self.widen();
                    self.push(value);
                }
            },
            (Growing::I128(values), Value::Int(value)) => values.push(*value),
            (Growing::F64(values), Value::Float(value)) => values.push(*value),
            (Growing::Bytes(strings), Value::Bytes(value)) => strings.push(value),
            (Growing::Boxed(values), value) => {
                self.boxed_heap_bytes += value.heap_bytes();
                values.push(value.clone());
            }
            (_, value) => panic!("{value:?} does not belong in this vector"),
        }
    }

    /// They fit its type.
    pub fn extend_integers(&mut self, integers: impl Iterator<Item = i64>) {
        match &mut self.data {
            Growing::I32(values) => values.extend(integers.map(|value| value as i32)),
            Growing::I64(values) => values.extend(integers),
            _ => integers.for_each(|value| self.push(&Value::int(value))),
        }
    }

    fn widen(&mut self) {
        if let Growing::I64(values) = &self.data {
            self.data = Growing::I128(values.iter().map(|&value| value.into()).collect());
        }
    }

    pub fn extend(&mut self, column: &Column) {
        match column {
            Column::Flat(vector) => self.extend_range(vector, 0..vector.len()),
            Column::Constant { value, rows } => self.extend_gathered(value, &vec![0; *rows]),
            Column::Indexed { indices, entries } => self.extend_gathered(entries, indices),
        }
    }

    /// The rows of all, of which there is at least one. Long strings change hands without being copied.
    pub fn concatenated(mut parts: Vec<VectorBuilder>) -> Vector {
        fn joined<T: Copy + Default + Send>(parts: Vec<Vec<T>>) -> Vec<T> {
            let mut all = vec![T::default(); parts.iter().map(Vec::len).sum()];
            let places = parallel::split(&mut all, parts.iter().map(Vec::len));
            let is_large = places.iter().any(|place| place.len() > parallel::SHARE_ROWS / 4);
            parallel::map_if(is_large, places.into_iter().zip(parts), |(place, part)| place.copy_from_slice(&part));
            all
        }

        if parts.iter().filter(|part| !part.is_empty()).count() <= 1 {
            return parts.into_iter().max_by_key(VectorBuilder::len).expect("there is a part").finish();
        }
        if parts.iter().any(|part| matches!(part.data, Growing::I128(_))) {
            parts.iter_mut().for_each(VectorBuilder::widen);
        }
        let valid = parts.iter().any(|part| !part.valid.is_empty()).then(|| {
            let flags = parts.iter_mut().map(|part| {
                part.valid.resize(part.len(), true);
                std::mem::take(&mut part.valid)
            });
            joined(flags.collect())
        });
        macro_rules! all {
            ($variant:ident) => {{
                let own = |part: VectorBuilder| if let Growing::$variant(own) = part.data { Some(own) } else { None };
                parts.into_iter().map(own).collect::<Option<Vec<_>>>().expect("the parts are of one type")
            }};
        }
        let data = match parts[0].data {
            Growing::Bool(_) => joined(all!(Bool)).into(),
            Growing::I32(_) => joined(all!(I32)).into(),
            Growing::I64(_) => joined(all!(I64)).into(),
            Growing::I128(_) => joined(all!(I128)).into(),
            Growing::F64(_) => joined(all!(F64)).into(),
            Growing::Bytes(_) => StringsBuilder::concatenated(all!(Bytes)).into(),
            Growing::Boxed(_) => all!(Boxed).into_iter().flatten().collect::<Vec<_>>().into(),
        };
        Vector { data, valid: valid.filter(|valid| !all_true(valid)).map(Into::into) }
    }

    pub fn extend_range(&mut self, source: &Vector, rows: Range<usize>) {
        match (&mut self.data, &source.data, &source.valid) {
            (Growing::I32(into), Data::I32(from), None) => into.extend_from_slice(&from[rows]),
            (Growing::I64(into), Data::I64(from), None) => into.extend_from_slice(&from[rows]),
            (Growing::F64(into), Data::F64(from), None) => into.extend_from_slice(&from[rows]),
            _ => self.extend_rows(source, rows),
        }
    }

    pub fn extend_gathered(&mut self, source: &Vector, rows: &[u32]) {
        self.extend_rows(source, rows.iter().map(|&row| row as usize));
    }

    fn extend_rows(&mut self, source: &Vector, rows: impl Iterator<Item = usize> + Clone) {
        fn copy<T: Copy, U: From<T>>(into: &mut Vec<U>, from: &[T], rows: impl Iterator<Item = usize>) {
            into.extend(rows.map(|row| U::from(from[row])));
        }
        crate::interrupt::point();
        if let Some(valid) = &source.valid {
            self.valid.resize(self.len(), true);
            copy(&mut self.valid, valid, rows.clone());
        }
        if matches!(source.data, Data::I128(_)) {
            self.widen();
        }
        match (&mut self.data, &source.data) {
            (Growing::Bool(into), Data::Bool(from)) => copy(into, from, rows),
            (Growing::I32(into), Data::I32(from)) => copy(into, from, rows),
            (Growing::I64(into), Data::I64(from)) => copy(into, from, rows),
            (Growing::I128(into), Data::I64(from)) => copy(into, from, rows),
            (Growing::I128(into), Data::I128(from)) => copy(into, from, rows),
            (Growing::F64(into), Data::F64(from)) => copy(into, from, rows),
            (Growing::Bytes(into), Data::Bytes(from)) => into.extend_rows(from, rows),
            (Growing::Boxed(into), Data::Boxed(from)) => into.extend(rows.map(|row| {
                let value = from.value(row);
                self.boxed_heap_bytes += value.heap_bytes();
                value
            })),
            _ => panic!("a {:?} vector does not belong in this one", source.physical()),
        }
    }

    /// Clears `equal[i]` unless row `rows[i]` of this is not distinct from row `i` of `other`.
    pub fn retain_equal(&self, rows: &[u32], other: &Vector, equal: &mut [bool]) {
        macro_rules! check {
            ($theirs:expr, |$row:ident, $value:ident| $same:expr) => {{
                let triples = equal.iter_mut().zip(rows).zip($theirs.iter());
                if self.valid.is_empty() && other.valid.is_none() {
                    for ((equal, &row), $value) in triples {
                        let $row = row as usize;
                        *equal &= $same;
                    }
                } else {
                    for (position, ((equal, &row), $value)) in triples.enumerate() {
                        let $row = row as usize;
                        let valid = self.valid.get($row).copied().unwrap_or(true);
                        *equal &= valid == other.is_valid(position) && (!valid || $same);
                    }
                }
            }};
        }
        match (&self.data, &other.data) {
            (Growing::Bool(ours), Data::Bool(theirs)) => check!(theirs, |row, value| ours[row] == *value),
            (Growing::I32(ours), Data::I32(theirs)) => check!(theirs, |row, value| ours[row] == *value),
            (Growing::I64(ours), Data::I64(theirs)) => check!(theirs, |row, value| ours[row] == *value),
            (Growing::I64(ours), Data::I128(theirs)) => check!(theirs, |row, value| i128::from(ours[row]) == *value),
            (Growing::I128(ours), Data::I64(theirs)) => check!(theirs, |row, value| ours[row] == i128::from(*value)),
            (Growing::I128(ours), Data::I128(theirs)) => check!(theirs, |row, value| ours[row] == *value),
            (Growing::F64(ours), Data::F64(theirs)) => {
                check!(theirs, |row, value| float_order_key(ours[row]) == float_order_key(*value));
            }
            (Growing::Bytes(ours), Data::Bytes(theirs)) => {
                ours.warm(rows);
                check!(theirs.views, |row, view| ours.equals(row, theirs, view));
            }
            (Growing::Boxed(ours), Data::Boxed(theirs)) => check!(theirs, |row, value| ours[row] == *value),
            _ => panic!("a {:?} vector cannot be compared with this one", other.physical()),
        }
    }

    pub fn finish(mut self) -> Vector {
        let valid = (!all_true(&self.valid)).then(|| {
            self.valid.resize(self.len(), true);
            std::mem::take(&mut self.valid).into()
        });
        let data = match self.data {
            Growing::Bool(values) => values.into(),
            Growing::I32(values) => values.into(),
            Growing::I64(values) => values.into(),
            Growing::I128(values) => values.into(),
            Growing::F64(values) => values.into(),
            Growing::Bytes(strings) => strings.finish().into(),
            Growing::Boxed(values) => values.into(),
        };
        Vector { data, valid }
    }
}
