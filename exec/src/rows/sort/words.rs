//! Sort keys as sequences of 64-bit words, whose order is that of the rows.

use std::sync::Arc;

use veer_expr::{Batch, Data, SortOrder, Vector, float_order_key, interrupt};

/// The bytes of a string in one word. The last byte holds how many are left, so that a prefix sorts first.
const STRING_BYTES: usize = 7;

/// Each key's position in the collected rows, and its direction.
pub type SortKeys = Arc<[(usize, SortOrder)]>;

#[derive(Clone)]
pub struct SortColumn {
    pub values: Vector,
    pub order: SortOrder,
}

pub fn key_columns(all: &Batch, keys: &[(usize, SortOrder)]) -> Vec<SortColumn> {
    keys.iter().map(|&(column, order)| SortColumn { values: all.columns[column].flatten(), order }).collect()
}

/// Which word of one key.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    /// Whether it is NULL.
    Presence,
    /// Of a value that is not: the byte of a string, or the half of a wide decimal, that it starts at.
    Value(usize),
}

impl SortColumn {
    pub fn first_level(&self) -> Level {
        if self.values.valid.is_some() { Level::Presence } else { Level::Value(0) }
    }

    /// Boxed values have no words but that of their presence.
    pub fn has_words(&self, level: Level) -> bool {
        level == Level::Presence || !matches!(self.values.data, Data::Boxed(_))
    }

    /// Replaces `words` by those of `rows`.
    pub fn words(&self, rows: &[u32], level: Level, words: &mut Vec<u64>) {
        #[inline]
        fn each<T>(values: &[T], rows: &[u32], flip: u64, words: &mut Vec<u64>, word: impl Fn(&T) -> u64) {
            for rows in rows.chunks(interrupt::AT_ONCE) {
                interrupt::point();
                words.extend(rows.iter().map(|&row| word(&values[row as usize]) ^ flip));
            }
        }

        words.clear();
        let Level::Value(offset) = level else {
            let word = |&row: &u32| u64::from(self.values.is_valid(row as usize) == self.order.nulls_first);
            return words.extend(rows.iter().map(word));
        };
        let flip = if self.order.descending { u64::MAX } else { 0 };
        let unsigned = |value: i64| value as u64 ^ 1 << 63;
        match &self.values.data {
            Data::Bool(values) => each(values, rows, flip, words, |&value| value.into()),
            Data::I32(values) => each(values, rows, flip, words, |&value| unsigned(value.into())),
            Data::I64(values) => each(values, rows, flip, words, |&value| unsigned(value)),
            Data::I128(values) if offset == 0 => {
                each(values, rows, flip, words, |&value| unsigned((value >> 64) as i64))
            }
            Data::I128(values) => each(values, rows, flip, words, |&value| value as u64),
            Data::F64(values) => each(values, rows, flip, words, |&value| unsigned(float_order_key(value))),
            Data::Bytes(strings) => {
                each(&strings.views, rows, flip, words, |view| string_word(strings.resolve(view), offset));
            }
            Data::Boxed(_) => unreachable!("boxed values have no words"),
        }
    }

    /// The level that tells apart the rows that tie on `word`. `None` if they tie on this key.
    pub fn next_level(&self, level: Level, word: u64) -> Option<Level> {
        match (level, &self.values.data) {
            (Level::Presence, _) => (word == u64::from(self.order.nulls_first)).then_some(Level::Value(0)),
            (Level::Value(0), Data::I128(_)) => Some(Level::Value(1)),
            (Level::Value(offset), Data::Bytes(_)) if word as u8 == if self.order.descending { 0 } else { 0xff } => {
                Some(Level::Value(offset + STRING_BYTES))
            }
            _ => None,
        }
    }

    /// A level from `level` on, before which all of `rows` agree.
    pub fn past_common_prefix(&self, rows: &[u32], level: Level) -> Level {
        let (Level::Value(offset), Data::Bytes(strings)) = (level, &self.values.data) else { return level };
        let mut common = &strings.get(rows[0] as usize)[offset..];
        for &row in &rows[1..] {
            interrupt::point();
            let rest = &strings.get(row as usize)[offset..];
            if !rest.starts_with(common) {
                common = &common[..common.iter().zip(rest).take_while(|(a, b)| a == b).count()];
            }
        }
        Level::Value(offset + common.len())
    }

    /// One word for each row. A lesser word comes first, but equal ones say nothing. `None` for boxed values.
    pub fn leading_words(&self) -> Option<Vec<u64>> {
        let narrow = match &self.values.data {
            Data::Boxed(_) => return None,
            Data::I128(wide) => {
                Data::I64(wide.iter().map(|&value| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64).collect())
            }
            other => other.clone(),
        };
        let (rows, mut words) = (Vec::from_iter(0..self.values.len() as u32), Vec::new());
        SortColumn { values: Vector::new(narrow, None), order: self.order }.words(&rows, Level::Value(0), &mut words);
        let null = if self.order.nulls_first { 0 } else { u64::MAX };
        for (word, &valid) in words.iter_mut().zip(self.values.valid.as_deref().unwrap_or_default()) {
            *word = if valid { *word } else { null };
        }
        Some(words)
    }
}

#[inline]
fn string_word(string: &[u8], offset: usize) -> u64 {
    let rest = string.get(offset..).unwrap_or_default();
    match (rest.first_chunk(), string.last_chunk()) {
        (Some(&bytes), _) => u64::from_be_bytes(bytes) | 0xff,
        (None, Some(&last)) => u64::from_be_bytes(last) << 8 << (8 * (STRING_BYTES - rest.len())) | rest.len() as u64,
        _ => (0..).zip(rest).fold(rest.len() as u64, |word, (i, &byte)| word | u64::from(byte) << (56 - 8 * i)),
    }
}
