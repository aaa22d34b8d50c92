//! Reads chosen rows of a nested column as whole documents.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array as _, ArrayRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use veer_expr::{
    BATCH_BYTES, Encoded, EncodedDocuments, Json, Packed, Physical, Result, Value, Vector, VectorBuilder, all_true,
};

use super::Nested;
use super::chunks::Chunks;
use super::shape::{Fields, Shape};
use super::shredded::Variants;
use crate::error::corrupt;
use crate::file_format::format::ColumnDecoder;
use crate::file_format::rows::{Decoded, Rows};

const ARROW_BATCH_ROWS: usize = 1024;

pub struct NestedReader {
    nested: Arc<Nested>,
    batches: ParquetRecordBatchReader,
    /// The rows of the last batch, and their values.
    rows: Range<u32>,
    array: Option<ArrayRef>,
    /// Made of `array` when a row of it is first wanted.
    documents: Vec<Json>,
    variants: Option<Arc<Variants>>,
}

impl NestedReader {
    /// A document takes about `row_bytes`.
    pub fn new(nested: &Arc<Nested>, chunks: &Chunks, row_bytes: usize) -> Result<NestedReader> {
        let rows = (BATCH_BYTES / row_bytes.max(1)).clamp(1, ARROW_BATCH_ROWS);
        let batches = ParquetRecordBatchReader::try_new_with_row_groups(&nested.levels, chunks, rows, None);
        let (nested, batches) = (nested.clone(), batches.map_err(corrupt)?);
        Ok(NestedReader { nested, batches, rows: 0..0, array: None, documents: Vec::new(), variants: None })
    }

    /// The array that holds `row`, and its place in that.
    fn seek(&mut self, row: u32) -> Result<(ArrayRef, usize)> {
        while row >= self.rows.end {
            veer_expr::interrupt::point();
            (self.array, self.documents, self.variants) = (None, Vec::new(), None);
            let batch = self.batches.next().ok_or_else(|| corrupt("it has too few rows"))?.map_err(corrupt)?;
            self.rows = self.rows.end..self.rows.end + batch.num_rows() as u32;
            self.array = Some(batch.column(0).clone());
        }
        Ok((self.array.clone().expect("a batch has been read"), (row - self.rows.start) as usize))
    }

    fn read_trees(&mut self, rows: &[u32]) -> Result<Vector> {
        let mut values = VectorBuilder::with_capacity(Physical::Boxed, rows.len());
        for &row in rows {
            let (array, place) = self.seek(row)?;
            if self.documents.is_empty() {
                self.documents = self.nested.shape.documents(&array, &|_| true)?;
            }
            let document = std::mem::replace(&mut self.documents[place], Json::Null);
            values.push(&if array.is_null(place) { Value::Null } else { Value::Json(document.into()) });
        }
        Ok(values.finish())
    }

    fn read_variants(&mut self, fields: &Fields, rows: &[u32]) -> Result<Vector> {
        let mut batches: Vec<Arc<Variants>> = Vec::new();
        let (mut numbers, mut valid) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        for &row in rows {
            let (array, place) = self.seek(row)?;
            let variants = match &mut self.variants {
                Some(variants) => variants,
                absent => absent.insert(Variants::new(fields, &array, &|_| true)?.into()),
            };
            if !batches.last().is_some_and(|last| Arc::ptr_eq(last, variants)) {
                batches.push(variants.clone());
            }
            numbers.push(((batches.len() - 1) * ARROW_BATCH_ROWS + place) as u32);
            valid.push(array.is_valid(place));
        }
        let encoded = Encoded { numbers: numbers.into(), documents: Arc::new(VariantBatches(batches)) };
        Ok(Vector::new(Packed::Encoded(encoded), (!all_true(&valid)).then(|| valid.into())))
    }
}

impl ColumnDecoder for NestedReader {
    fn read(&mut self, rows: Rows) -> Result<Decoded> {
        let rows = match rows {
            Rows::All(range) => range.collect(),
            Rows::Some(rows) => rows.to_vec(),
        };
        let values = match &self.nested.clone().shape {
            Shape::Variant(fields) => self.read_variants(fields, &rows)?,
            _ => self.read_trees(&rows)?,
        };
        Ok(Decoded::Values(values.into()))
    }
}

/// Each has the numbers of [`ARROW_BATCH_ROWS`] documents.
struct VariantBatches(Vec<Arc<Variants>>);

impl EncodedDocuments for VariantBatches {
    fn at_path(&self, number: u32, keys: &[&str]) -> Option<Json> {
        self.0[number as usize / ARROW_BATCH_ROWS].at_path(number as usize % ARROW_BATCH_ROWS, keys)
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(|batch| batch.bytes).sum()
    }
}
