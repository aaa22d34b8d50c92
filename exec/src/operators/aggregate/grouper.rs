//! Finds each row's group. A string key that arrives as dictionary codes is looked up once per entry, and from
//! then on is an integer.

use std::sync::Arc;

use veer_expr::{Column, Physical, Vector};

use crate::key_table::KeyTable;

/// A larger dictionary is unlikely to repeat its entries often enough.
const MAX_ENTRIES: usize = 1 << 20;

pub(super) struct Grouper {
    table: KeyTable,
    interners: Vec<Option<Interner>>,
}

impl Grouper {
    /// `sample` is the first batch's keys, whose forms the later ones are expected to share.
    pub fn new(types: &[Physical], sample: &[&Column], dense_limit: usize) -> Grouper {
        let is_coded = |key: &Column| matches!(key, Column::Indexed { entries, .. } if entries.len() <= MAX_ENTRIES);
        let interners: Vec<_> = types
            .iter()
            .zip(sample)
            .map(|(&ty, key)| (ty == Physical::Bytes && is_coded(key)).then(Interner::new))
            .collect();
        let stored =
            types.iter().zip(&interners).map(|(&ty, interner)| interner.as_ref().map_or(ty, |_| Physical::I32));
        Grouper { table: KeyTable::new(stored, dense_limit), interners }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn bytes(&self) -> usize {
        let interned =
            self.interners.iter().flatten().map(|interner| interner.strings.bytes() + interner.known.len() * 4);
        self.table.bytes() + interned.sum::<usize>()
    }

    pub fn groups(&mut self, keys: &[&Column]) -> Vec<u32> {
        let stored = keys.iter().zip(&mut self.interners).map(|(key, interner)| match interner {
            Some(interner) => Vector::new(interner.numbers(key), None),
            None => key.flatten(),
        });
        self.table.insert(&stored.collect::<Vec<_>>())
    }

    pub fn into_keys(self) -> Vec<Vector> {
        let restored = |(key, interner): (Vector, Option<Interner>)| match (interner, key.as_i64()) {
            (Some(interner), Some(numbers)) => {
                interner.strings.into_keys()[0].gather(&numbers.iter().map(|&number| number as u32).collect::<Vec<_>>())
            }
            _ => key.clone(),
        };
        self.table.into_keys().into_iter().zip(self.interners).map(restored).collect()
    }
}

struct Interner {
    strings: KeyTable,
    dictionary: Option<Arc<Vector>>,
    /// For each entry of the dictionary, its string's number, or one of the marks below.
    known: Vec<i32>,
}

const UNSEEN: i32 = -1;
const QUEUED: i32 = -2;

impl Interner {
    fn new() -> Interner {
        Interner { strings: KeyTable::new([Physical::Bytes], 0), dictionary: None, known: Vec::new() }
    }

    fn numbers(&mut self, key: &Column) -> Vec<i32> {
        let (indices, entries) = match key {
            Column::Indexed { indices, entries } if entries.len() <= MAX_ENTRIES => (indices, entries),
            _ => return self.strings.insert(&[key.flatten()]).into_iter().map(|number| number as i32).collect(),
        };
        if !self.dictionary.as_ref().is_some_and(|known| Arc::ptr_eq(known, entries)) {
            (self.dictionary, self.known) = (Some(entries.clone()), vec![UNSEEN; entries.len()]);
        }
        let look_up = |known: &[i32]| indices.iter().map(|&index| known[index as usize]).collect::<Vec<_>>();
        let numbers = look_up(&self.known);
        if numbers.iter().fold(0, |all, number| all | number) >= 0 {
            return numbers;
        }
        let mut new = Vec::new();
        for &index in indices.iter() {
            if self.known[index as usize] == UNSEEN {
                self.known[index as usize] = QUEUED;
                new.push(index);
            }
        }
        for (&index, number) in new.iter().zip(self.strings.insert(&[entries.gather(&new)])) {
            self.known[index as usize] = number as i32;
        }
        look_up(&self.known)
    }
}
