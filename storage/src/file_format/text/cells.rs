//! A block of text, split into rows and columns.

use bytes::Bytes;
use veer_expr::Error;

use crate::error::in_context;

/// Where a cell's text lies. An empty one is NULL.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

pub struct Cells {
    pub text: Bytes,
    /// The cells whose quotes had to be undone. Their spans go on past the end of `text`.
    pub unescaped: Vec<u8>,
    /// Where each row starts in `text`.
    pub rows: Vec<u32>,
    /// Where any footer starts.
    pub end_of_rows: usize,
    pub places: Places,
}

pub enum Places {
    /// Row by row, with this many for each.
    Grid(Vec<Span>, usize),
    /// For each column, the rows that have it.
    Sparse(Vec<Vec<(u32, Span)>>),
}

impl Cells {
    #[inline]
    pub fn get(&self, span: Span) -> &[u8] {
        let (start, end) = (span.start as usize, span.end as usize);
        match self.text.get(start..end) {
            Some(text) => text,
            None => &self.unescaped[start - self.text.len()..end - self.text.len()],
        }
    }

    /// One for each row of a grid.
    pub fn spans(&self, column: usize) -> impl Iterator<Item = Span> {
        let (spans, width) =
            if let Places::Grid(spans, width) = &self.places { (&spans[..], *width) } else { (&[][..], 1) };
        spans.chunks_exact(width).map(move |row| row[column])
    }

    /// One for each row.
    pub fn column(&self, column: usize) -> Vec<Span> {
        match &self.places {
            Places::Grid(..) => self.spans(column).collect(),
            Places::Sparse(columns) => {
                let mut spans = vec![Span::default(); self.rows.len()];
                for &(row, span) in &columns[column] {
                    spans[row as usize] = span;
                }
                spans
            }
        }
    }
}

/// An error at some offset of a block.
pub struct Fault {
    pub offset: usize,
    pub error: Error,
    /// A block that was cut in the wrong place ends so.
    pub is_open_quote: bool,
}

impl Fault {
    pub fn new(offset: usize, error: Error) -> Fault {
        Fault { offset, error, is_open_quote: false }
    }

    pub fn in_line(&self, line: u64) -> Error {
        in_context(&format!("line {line}"), &self.error)
    }
}
