//! Arrays of one dimension, as spans of one column of elements.

use std::ops::Range;

use super::{Buffer, Column};
use crate::{Array, Value};

/// Selecting rows touches only the spans. Elements that no span covers may hold anything.
#[derive(Clone, Debug)]
pub struct Lists {
    /// That of a NULL is empty.
    pub spans: Buffer<Span>,
    pub elements: Column,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub start: u32,
    pub length: u32,
}

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }
}

impl Lists {
    pub(super) fn value(&self, row: usize) -> Value {
        crate::interrupt::point();
        Array::list(self.spans[row].range().map(|position| self.elements.get(position)).collect()).into()
    }

    /// The same lists over few more elements than they have, for a kernel that works on all elements.
    pub fn trimmed(&self) -> Lists {
        let filled = || self.spans.iter().filter(|span| span.length > 0);
        let first = filled().map(|span| span.start).min().unwrap_or(0);
        let end = filled().map(|span| span.range().end).max().unwrap_or(0);
        let count: usize = self.spans.iter().map(|span| span.length as usize).sum();
        if end - first as usize <= 2 * count + self.spans.len() {
            let moved = |span: &Span| Span { start: if span.length > 0 { span.start - first } else { 0 }, ..*span };
            let spans = self.spans.iter().map(moved).collect();
            return Lists { spans, elements: self.elements.slice(first as usize..end) };
        }
        let mut positions = Vec::with_capacity(count);
        let moved = |span: &Span| {
            let start = positions.len() as u32;
            positions.extend(span.start..span.start + span.length);
            Span { start, ..*span }
        };
        let spans = self.spans.iter().map(moved).collect();
        Lists { spans, elements: self.elements.select(&positions.into()) }
    }

    /// The element at each position, or NULL where there is none.
    pub fn pick(&self, positions: impl Iterator<Item = Option<u32>> + Clone) -> Column {
        let found: Vec<bool> = positions.clone().map(|position| position.is_some()).collect();
        if !found.contains(&true) {
            return Column::constant(&Value::Null, self.elements.vector().physical(), found.len());
        }
        let positions: Buffer<u32> = positions.map(|position| position.unwrap_or(0)).collect();
        let picked = match &self.elements {
            Column::Flat(elements) => elements.gather(&positions).into(),
            coded => coded.select(&positions),
        };
        if super::all_true(&found) {
            return picked;
        }
        let mut values = picked.flatten();
        values.valid = super::both_valid(values.valid.as_ref(), Some(&found.into()));
        values.into()
    }
}
