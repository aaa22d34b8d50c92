//! A `jsonb` document.

use std::cmp::Ordering;

use super::Numeric;
use crate::heap::block_bytes;
use crate::{Result, bail};

/// Cloning, comparing and dropping a document recurse without a guard.
const MAX_DEPTH: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Json {
    Null,
    String(String),
    Number(Numeric),
    Bool(bool),
    Array(Vec<Json>),
    /// Sorted as `jsonb` sorts keys, without duplicates: build it with [`Json::object`].
    Object(Vec<(String, Json)>),
}

impl Json {
    /// Shorter keys come first, and the last of equal keys wins.
    pub fn object(mut members: Vec<(String, Json)>) -> Json {
        members.reverse();
        members.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
        members.dedup_by(|(a, _), (b, _)| a == b);
        Json::Object(members)
    }

    /// The name that `jsonb_typeof` gives.
    pub fn kind(&self) -> &'static str {
        match self {
            Json::Null => "null",
            Json::String(_) => "string",
            Json::Number(_) => "number",
            Json::Bool(_) => "boolean",
            Json::Array(_) => "array",
            Json::Object(_) => "object",
        }
    }

    pub fn check_level(level: usize) -> Result<()> {
        if level > MAX_DEPTH {
            bail!(STATEMENT_TOO_COMPLEX, "JSON is nested more than {MAX_DEPTH} levels deep");
        }
        Ok(())
    }

    /// Fails if it is too deep to lie within `level` others.
    pub fn check_depth(&self, level: usize) -> Result<()> {
        Json::check_level(level)?;
        match self {
            Json::Array(items) => items.iter().try_for_each(|item| item.check_depth(level + 1)),
            Json::Object(members) => members.iter().try_for_each(|(_, value)| value.check_depth(level + 1)),
            _ => Ok(()),
        }
    }

    /// The memory that it owns beyond its own size.
    pub fn heap_bytes(&self) -> usize {
        match self {
            Json::String(text) => block_bytes(text.capacity()),
            Json::Array(items) => {
                block_bytes(items.capacity() * size_of::<Json>()) + items.iter().map(Json::heap_bytes).sum::<usize>()
            }
            Json::Object(members) => {
                let owned = members.iter().map(|(key, value)| block_bytes(key.capacity()) + value.heap_bytes());
                block_bytes(members.capacity() * size_of::<(String, Json)>()) + owned.sum::<usize>()
            }
            _ => 0,
        }
    }
}

/// As `jsonb` is ordered: by kind, then by size, then by content.
impl Ord for Json {
    fn cmp(&self, other: &Json) -> Ordering {
        let rank = |json: &Json| {
            ["null", "string", "number", "boolean", "array", "object"].iter().position(|kind| *kind == json.kind())
        };
        match (self, other) {
            (Json::String(a), Json::String(b)) => a.cmp(b),
            (Json::Number(a), Json::Number(b)) => a.cmp(b),
            (Json::Bool(a), Json::Bool(b)) => a.cmp(b),
            (Json::Array(a), Json::Array(b)) => (a.len(), a).cmp(&(b.len(), b)),
            (Json::Object(a), Json::Object(b)) => (a.len(), a).cmp(&(b.len(), b)),
            _ => rank(self).cmp(&rank(other)),
        }
    }
}

impl PartialOrd for Json {
    fn partial_cmp(&self, other: &Json) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
