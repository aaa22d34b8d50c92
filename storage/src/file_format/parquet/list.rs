//! Reads chosen rows of a leaf that lies below one list or map, as arrays.
//!
//! A page has an *entry* for each element, and one for each list that is empty or NULL. With `[7, 8]`, `[]` and `[9]`:
//!
//! ```text
//! repetition  0 1 0 0    0 starts a row
//! definition  3 3 1 3    below 2, the level of the repeated node, there is no element
//! values      7 8   9
//! ```
//!
//! The entries are read as a flat column, `7, 8, NULL, 9`, and each row is a span of that.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parquet::file::metadata::ColumnChunkMetaData;
use veer_expr::{
    Column, Error, Lists, Packed, Physical, Result, Span, SqlType, Value, Vector, all_true, true_positions,
};

use super::flat::{FlatReader, Read};
use super::leaf::Leaf;
use super::page::Levels;
use crate::error::corrupt;
use crate::file::OpenFile;
use crate::file_format::format::ColumnDecoder;
use crate::file_format::rows::{Decoded, Rows};

#[derive(Clone, Copy)]
pub struct Repetition {
    /// The definition level from which the list has an element.
    pub level: u8,
    /// Otherwise each element is NULL, and the leaf may lie below further lists.
    pub has_values: bool,
}

pub struct ListReader {
    entries: FlatReader,
    entry_count: u32,
    repetition: Repetition,
    element: Physical,
    page: Page,
}

#[derive(Default)]
struct Page {
    entries: Range<u32>,
    levels: Levels,
    /// The rows that start in it.
    rows: Range<u32>,
    /// Where each does, and then where the page ends. What comes before the first belongs to an earlier row.
    starts: Vec<u32>,
}

/// The rows that have been read so far.
#[derive(Default)]
struct Output {
    spans: Vec<Span>,
    valid: Vec<bool>,
    entries: Read,
    count: u32,
}

impl ListReader {
    /// `ty` is an array.
    pub fn new(
        file: Arc<OpenFile>,
        chunk: &ColumnChunkMetaData,
        leaf: &Leaf,
        repetition: Repetition,
        ty: &SqlType,
    ) -> Result<ListReader> {
        let entry_count = i32::try_from(chunk.num_values()).ok().and_then(|count| u32::try_from(count).ok());
        let entry_count =
            entry_count.ok_or_else(|| Error::unsupported("a row group with over 2^31 elements of lists"))?;
        let element = ty.element().ok_or_else(|| Error::internal("a list is read as an array"))?;
        let entries = FlatReader::new(file, chunk, entry_count, leaf, element);
        Ok(ListReader { entries, entry_count, repetition, element: element.physical(), page: Page::default() })
    }

    fn has_next_page(&self) -> bool {
        self.page.entries.end < self.entry_count
    }

    fn next_page(&mut self) -> Result<()> {
        if !self.has_next_page() {
            return Err(corrupt("it has too few rows"));
        }
        veer_expr::interrupt::point();
        let (entries, levels) = self.entries.load(self.page.entries.end)?;
        if entries.start == 0 && levels.repetition.first() != Some(&0) {
            return Err(corrupt("its first list has no start"));
        }
        let mut starts = true_positions(&levels.repetition.iter().map(|&level| level == 0).collect::<Vec<_>>());
        let rows = self.page.rows.end..self.page.rows.end + starts.len() as u32;
        starts.push(entries.len() as u32);
        self.page = Page { entries, levels, rows, starts };
        Ok(())
    }

    /// The elements among some of the page's entries.
    #[inline]
    fn length(&self, entries: Range<u32>) -> u32 {
        if self.repetition.has_values {
            return entries.end - entries.start;
        }
        let levels = &self.page.levels.repetition[entries.start as usize..entries.end as usize];
        levels.iter().filter(|&&level| level <= 1).count() as u32
    }

    /// Adds the span of a row that starts in this page, and gives its entries.
    #[inline]
    fn add_row(&self, row: u32, output: &mut Output) -> Range<u32> {
        let number = (row - self.page.rows.start) as usize;
        let entries = self.page.starts[number]..self.page.starts[number + 1];
        let level = self.page.levels.definition[entries.start as usize];
        let length = if level >= self.repetition.level { self.length(entries.clone()) } else { 0 };
        output.spans.push(Span { start: output.count, length });
        output.valid.push(level + 1 >= self.repetition.level);
        output.count += entries.end - entries.start;
        entries
    }

    fn read_entries(&mut self, entries: Rows, output: &mut Output) -> Result<()> {
        if self.repetition.has_values { self.entries.read_into(entries, &mut output.entries) } else { Ok(()) }
    }

    fn read_in_page(&mut self, rows: Rows, output: &mut Output) -> Result<()> {
        let first = self.page.entries.start;
        match rows {
            Rows::All(rows) => {
                let (start, before) =
                    (first + self.page.starts[(rows.start - self.page.rows.start) as usize], output.count);
                for row in rows {
                    self.add_row(row, output);
                }
                self.read_entries(Rows::All(start..start + output.count - before), output)
            }
            Rows::Some(rows) => {
                let entries: Vec<u32> =
                    rows.iter().flat_map(|&row| self.add_row(row, output)).map(|it| first + it).collect();
                self.read_entries(Rows::Some(&entries), output)
            }
        }
    }

    /// The last row of a page may go on in the next ones.
    fn read_rest_of_row(&mut self, output: &mut Output) -> Result<()> {
        while self.has_next_page() {
            self.next_page()?;
            let (first, count) = (self.page.entries.start, self.page.starts[0]);
            if let Some(span) = output.spans.last_mut() {
                span.length += self.length(0..count);
            }
            output.count += count;
            self.read_entries(Rows::All(first..first + count), output)?;
            if !self.page.rows.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

impl ColumnDecoder for ListReader {
    fn read(&mut self, mut rows: Rows) -> Result<Decoded> {
        let (spans, valid) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        let mut output = Output { spans, valid, ..Output::default() };
        while rows.len() > 0 {
            while rows.span().start >= self.page.rows.end {
                self.next_page()?;
            }
            let (here, later) = rows.split(self.page.rows.end);
            let reaches_end = here.span().end == self.page.rows.end;
            self.read_in_page(here, &mut output)?;
            if reaches_end {
                self.read_rest_of_row(&mut output)?;
            }
            rows = later;
        }
        let elements = match self.entries.decoded(output.entries)? {
            _ if !self.repetition.has_values => Column::constant(&Value::Null, self.element, output.count as usize),
            Decoded::Codes(indices) => Column::Indexed { indices, entries: self.entries.dictionary()? },
            Decoded::Values(values) => values,
        };
        let valid = (!all_true(&output.valid)).then(|| output.valid.into());
        Ok(Decoded::Values(Vector::new(Packed::Lists(Lists { spans: output.spans.into(), elements }), valid).into()))
    }

    fn loading_time(&self) -> Duration {
        self.entries.loading_time()
    }
}
