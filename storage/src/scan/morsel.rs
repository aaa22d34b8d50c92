//! A run of one row group's rows, decoded a window at a time.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use veer_expr::{BATCH_ROWS, Batch, Column, Physical, Result, Value, Vector};

use super::sieve::Sieve;
use super::{Part, Shared};
use crate::decode::{ColumnReader, Decoded, Rows};
use crate::file::{OpenFile, guarded};

/// The most rows that are scanned at once, when few survive or none is decoded.
const WIDEST_WINDOW: usize = 8 * BATCH_ROWS;

pub struct Morsel {
    scan: Arc<Shared>,
    number: usize,
    /// Its rows are those not yet scanned.
    part: Part,
    file: Arc<OpenFile>,
    /// By slot, made when first needed.
    readers: Vec<Option<ColumnReader>>,
    sieve: Sieve,
}

impl Morsel {
    pub(super) fn new(scan: Arc<Shared>, number: usize, part: Part, file: Arc<OpenFile>) -> Morsel {
        let idle = scan.idle_sieves.lock().pop();
        let sieve = idle.unwrap_or_else(|| Sieve::new(&scan.tests));
        Morsel { readers: scan.columns.iter().map(|_| None).collect(), scan, number, part, file, sieve }
    }

    /// Its place in file order among the scan's morsels, from 0 and without gaps.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The survivors of the next few thousand rows, which may be none.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Morsel { scan, part, file, readers, sieve, .. } = self;
        if part.rows.is_empty() {
            return Ok(None);
        }
        let size = match sieve.pass_rate {
            _ if scan.columns.is_empty() => WIDEST_WINDOW,
            Some(rate) if rate < 0.5 => WIDEST_WINDOW.min((BATCH_ROWS as f64 / rate) as usize).next_multiple_of(8),
            _ => BATCH_ROWS,
        };
        let span = part.rows.start..part.rows.end.min(part.rows.start + size as u32);
        let decoded = vec![None; readers.len()];
        let mut window = Window { scan, part, file, readers, span: span.clone(), survivors: None, decoded };
        sieve.apply(&mut window, &scan.tests, &part.proven, &scan.output_slots)?;
        let columns = scan.output_slots.iter().map(|&slot| match window.len() {
            0 => Ok(empty_column(scan.columns[slot].1.ty().physical())),
            _ => window.column(slot),
        });
        let batch = Batch::new(columns.collect::<Result<_>>()?, window.len());
        part.rows.start = span.end;
        Ok(Some(batch))
    }
}

fn empty_column(physical: Physical) -> Column {
    Vector::from_values(physical, [] as [&Value; 0]).into()
}

impl Drop for Morsel {
    fn drop(&mut self) {
        let mut sieve = std::mem::take(&mut self.sieve);
        sieve.forget_dictionaries();
        self.scan.idle_sieves.lock().push(sieve);
    }
}

/// Some consecutive rows, those of them that have passed the tests so far, and the columns decoded for those.
pub struct Window<'a> {
    scan: &'a Shared,
    part: &'a Part,
    file: &'a Arc<OpenFile>,
    readers: &'a mut [Option<ColumnReader>],
    span: Range<u32>,
    /// Absent while all survive.
    survivors: Option<Vec<u32>>,
    decoded: Vec<Option<Decoded>>,
}

impl Window<'_> {
    pub fn len(&self) -> usize {
        self.survivors.as_ref().map_or(self.span.len(), Vec::len)
    }

    /// How many rows of the rest of the morsel will get this far, if it goes on like this.
    pub fn expected_rows(&self) -> usize {
        self.part.rows.len() * self.len() / self.span.len()
    }

    fn with_reader<T>(&mut self, slot: usize, act: impl FnOnce(&mut ColumnReader, Rows) -> Result<T>) -> Result<T> {
        let (table, group) = (&self.scan.table, self.part.group);
        guarded(&table.parquet(group).object, || {
            let reader = match &mut self.readers[slot] {
                Some(reader) => reader,
                absent => absent.insert(ColumnReader::new(table, group, self.scan.columns[slot].0, self.file.clone())?),
            };
            act(reader, self.survivors.as_deref().map_or(Rows::All(self.span.clone()), Rows::Some))
        })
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

    pub fn dictionary(&mut self, slot: usize) -> Result<Arc<Vector>> {
        self.with_reader(slot, |reader, _| reader.dictionary())
    }

    pub fn dictionary_len(&self, slot: usize) -> usize {
        self.readers[slot].as_ref().map_or(0, ColumnReader::dictionary_len)
    }

    pub fn loading_time(&self, slots: &[usize]) -> Duration {
        slots.iter().filter_map(|&slot| self.readers[slot].as_ref()).map(ColumnReader::loading_time).sum()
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
