//! Some consecutive rows, those of them that have passed the tests so far, and the columns decoded for those.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use veer_expr::{Column, Result, Value, Vector, VectorBuilder, true_positions};

use super::part::Part;
use super::plan::ScanPlan;
use super::reader::{Density, ReadableFile, Reader};
use crate::cache::{Chunk, Passing};
use crate::file::guarded;
use crate::file_format::{Decoded, Rows};

/// A column is read sparsely if fewer than one row in this many is wanted.
const SPARSE: usize = 16;

pub struct Block<'a> {
    plan: &'a ScanPlan,
    part: &'a Part,
    file: Option<&'a ReadableFile>,
    readers: &'a mut [Option<Reader>],
    span: Range<u32>,
    /// Absent while all survive.
    survivors: Option<Vec<u32>>,
    decoded: Vec<Option<Decoded>>,
}

impl<'a> Block<'a> {
    pub fn new(
        plan: &'a ScanPlan,
        part: &'a Part,
        file: Option<&'a ReadableFile>,
        readers: &'a mut [Option<Reader>],
        span: Range<u32>,
    ) -> Block<'a> {
        Block { plan, part, file, decoded: vec![None; readers.len()], readers, span, survivors: None }
    }

    pub fn len(&self) -> usize {
        self.survivors.as_ref().map_or(self.span.len(), Vec::len)
    }

    /// Absent if all rows survive.
    pub fn into_survivors(self) -> Option<Vec<u32>> {
        self.survivors
    }

    /// How many rows of the rest of the morsel will get this far, if it goes on like this.
    pub fn expected_rows(&self) -> usize {
        (self.part.rows.end - self.span.start) as usize * self.len() / self.span.len()
    }

    fn with_reader<T>(&mut self, slot: usize, act: impl FnOnce(&mut Reader, Rows) -> Result<T>) -> Result<T> {
        let density = if self.len() * SPARSE < self.span.len() { Density::Sparse } else { Density::Dense };
        let data = &self.plan.file(self.part).data;
        let outcome = guarded(&data.object, || {
            let reader = match &mut self.readers[slot] {
                Some(reader) => reader,
                absent => {
                    let file = self.file.expect("a missing reader has a file");
                    absent.insert(Reader::open(self.plan, self.part, self.plan.columns[slot].0, file, density)?)
                }
            };
            act(reader, self.survivors.as_deref().map_or(Rows::All(self.span.clone()), Rows::Some))
        });
        outcome.inspect_err(|_| data.has_failed.store(true, Relaxed))
    }

    pub fn decoded(&mut self, slot: usize) -> Result<Decoded> {
        if let Some(decoded) = &self.decoded[slot] {
            return Ok(decoded.clone());
        }
        let decoded = self.with_reader(slot, |reader, rows| reader.read(rows))?;
        Ok(self.decoded[slot].insert(decoded).clone())
    }

    pub fn column(&mut self, slot: usize) -> Result<Column> {
        let decoded = self.decoded(slot)?;
        let column = self.with_reader(slot, |reader, _| reader.column(decoded))?;
        if let Column::Flat(_) = column {
            // A large dictionary misses the cache, so its values are looked up only once.
            self.decoded[slot] = Some(Decoded::Values(column.clone()));
        }
        Ok(column)
    }

    /// A copy of the column, after which its pages are dropped.
    pub fn column_alone(&mut self, slot: usize) -> Result<Column> {
        let mut copy = VectorBuilder::with_capacity(self.plan.columns[slot].1.ty().physical(), self.len());
        copy.extend(&self.column(slot)?);
        (self.readers[slot], self.decoded[slot]) = (None, None);
        Ok(copy.finish().into())
    }

    pub fn dictionary(&mut self, slot: usize) -> Result<Arc<Vector>> {
        self.with_reader(slot, |reader, _| reader.dictionary())
    }

    fn chunk(&self, slot: usize) -> Option<&Chunk> {
        if let Some(Reader::Cached(chunk, _)) = &self.readers[slot] { Some(chunk) } else { None }
    }

    /// Bounds of a column's values here, if they are known without reading it.
    pub fn bounds(&self, slot: usize) -> Option<(Value, Value)> {
        self.chunk(slot)?.bounds(&self.span)
    }

    /// The length of [`Block::dictionary`], if the column is held as codes here.
    pub fn entry_count(&mut self, slot: usize) -> Result<Option<usize>> {
        let is_coded = self.chunk(slot).is_none() && matches!(self.decoded(slot)?, Decoded::Codes(_));
        self.with_reader(slot, |reader, _| match reader {
            Reader::File(reader) => Ok(is_coded.then(|| reader.dictionary_len())),
            Reader::Cached(chunk, _) => Ok(chunk.entry_count()),
        })
    }

    /// The positions of the rows whose entry of the dictionary passes.
    pub fn select(&mut self, slot: usize, passing: &Passing) -> Result<Vec<u32>> {
        if let Some(chunk) = self.chunk(slot) {
            return Ok(
                chunk.select(&self.survivors.as_deref().map_or(Rows::All(self.span.clone()), Rows::Some), passing)
            );
        }
        let Decoded::Codes(codes) = self.decoded(slot)? else { unreachable!("a column with entries has codes") };
        let (passes, last) = (&passing.entries[..], passing.entries.len() - 1);
        Ok(true_positions(&codes.iter().map(move |&code| passes[last.min(code as usize)]).collect::<Vec<_>>()))
    }

    /// The positions of the survivors that are not deleted, unless all are.
    pub fn undeleted(&self) -> Option<Vec<u32>> {
        let deleted = self.plan.file(self.part).deleted.as_ref().filter(|_| self.len() > 0)?;
        // A file with deleted rows has fewer than 2^32.
        let first = self.part.start_in_file as u32 + self.span.start;
        let mut is_live = vec![true; self.span.len()];
        let mut count = 0_u32;
        deleted.range(first..first + self.span.len() as u32).for_each(|row| {
            is_live[(row - first) as usize] = false;
            count += 1;
        });
        match &self.survivors {
            _ if count == 0 => None,
            None => Some(true_positions(&is_live)),
            Some(rows) => {
                let is_live: Vec<_> = rows.iter().map(|row| is_live[(row - self.span.start) as usize]).collect();
                Some(true_positions(&is_live))
            }
        }
    }

    pub fn loading_time(&self, slots: &[usize]) -> Duration {
        slots.iter().filter_map(|&slot| self.readers[slot].as_ref()).map(Reader::loading_time).sum()
    }

    /// Keeps the survivors at `positions`, and the decoded columns that are still `wanted`.
    pub fn keep(&mut self, mut positions: Vec<u32>, wanted: impl Fn(usize) -> bool) {
        if positions.len() == self.len() {
            return;
        }
        for (slot, decoded) in self.decoded.iter_mut().enumerate() {
            *decoded = decoded.take().filter(|_| wanted(slot)).map(|decoded| decoded.keep(&positions));
        }
        let first = self.span.start;
        match self.survivors.as_deref() {
            Some(rows) => positions.iter_mut().for_each(|position| *position = rows[*position as usize]),
            None => positions.iter_mut().for_each(|position| *position += first),
        }
        self.survivors = Some(positions);
    }
}
