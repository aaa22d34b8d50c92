//! Numbers the distinct rows of some key columns, in order of first appearance. NULL equals NULL.

mod dense;
mod hashed;

use std::borrow::Cow;

use veer_expr::{Physical, Vector, VectorBuilder, hash_rows};

use self::dense::Dense;
use self::hashed::Hashed;

pub struct KeyTable {
    keys: Keys,
    index: Index,
    expected: usize,
}

/// Integer keys index an array for as long as their ranges are small enough.
enum Index {
    Dense(Dense),
    Hashed(Hashed),
}

/// The distinct rows.
struct Keys {
    columns: Vec<VectorBuilder>,
    count: usize,
}

impl Keys {
    fn append(&mut self, source: &[Vector], rows: &[u32]) {
        if !rows.is_empty() {
            self.columns.iter_mut().zip(source).for_each(|(column, source)| column.extend_gathered(source, rows));
            self.count += rows.len();
        }
    }
}

impl KeyTable {
    /// `dense_limit` is the most entries that an array may have. There is at least one key.
    pub fn new(types: impl IntoIterator<Item = Physical>, dense_limit: usize) -> KeyTable {
        let types: Vec<_> = types.into_iter().collect();
        let index = match types.iter().all(|ty| matches!(ty, Physical::I32 | Physical::I64)) && dense_limit > 0 {
            true => Index::Dense(Dense::new(types.len(), dense_limit)),
            false => Index::Hashed(Hashed::default()),
        };
        KeyTable {
            keys: Keys { columns: types.into_iter().map(VectorBuilder::new).collect(), count: 0 },
            index,
            expected: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.keys.count
    }

    pub fn bytes(&self) -> usize {
        let index = match &self.index {
            Index::Dense(dense) => dense.bytes(),
            Index::Hashed(hashed) => hashed.bytes(),
        };
        index + self.keys.columns.iter().map(VectorBuilder::allocated_bytes).sum::<usize>()
    }

    pub fn is_dense(&self) -> bool {
        matches!(self.index, Index::Dense(_))
    }

    /// Makes room for this many distinct rows at once, where that saves work.
    pub fn reserve(&mut self, rows: usize) {
        self.expected = rows;
        if let Index::Hashed(hashed) = &mut self.index {
            hashed.reserve(rows);
        }
    }

    /// The number of each row, new or known.
    pub fn insert(&mut self, keys: &[Vector]) -> Vec<u32> {
        self.insert_hashed(keys, None)
    }

    /// `hashes` are those of [`hash_rows`], if they are at hand.
    pub fn insert_hashed(&mut self, keys: &[Vector], hashes: Option<&[u64]>) -> Vec<u32> {
        loop {
            match &mut self.index {
                Index::Hashed(hashed) => {
                    let hashes = hashes.map_or_else(|| hash_rows(keys, keys[0].len()).into(), Cow::Borrowed);
                    return hashed.insert(&mut self.keys, keys, &hashes);
                }
                Index::Dense(dense) => match dense.insert(&mut self.keys, keys) {
                    Some(numbers) => return numbers,
                    None => {
                        let wider = dense.widened(keys);
                        self.rebuild(wider.map_or_else(|| Index::Hashed(Hashed::default()), Index::Dense), keys);
                    }
                },
            }
        }
    }

    fn rebuild(&mut self, index: Index, like: &[Vector]) {
        let columns = like.iter().map(|key| VectorBuilder::new(key.physical())).collect();
        let old = std::mem::replace(self, KeyTable { keys: Keys { columns, count: 0 }, index, expected: 0 });
        self.reserve(old.expected);
        if old.len() > 0 {
            self.insert(&old.into_keys());
        }
    }

    /// The number of each row, or [`KeyTable::len`] for one that is not there.
    pub fn find(&self, keys: &[Vector]) -> Vec<u32> {
        match &self.index {
            Index::Dense(dense) => dense.find(keys, self.len() as u32),
            Index::Hashed(hashed) => hashed.find(&self.keys, keys, &hash_rows(keys, keys[0].len())),
        }
    }

    pub fn into_keys(self) -> Vec<Vector> {
        self.keys.columns.into_iter().map(VectorBuilder::finish).collect()
    }
}
