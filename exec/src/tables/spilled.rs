//! A temporary table whose rows lie in a spill file.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use veer_expr::{Batch, Column, ColumnStatistics, Field, Result, Vector};
use veer_planner::Table;
use veer_storage::ScanRequest;

use super::distinct_count;
use super::memory::MemoryTable;
use super::numbered::NumberedTable;
use super::scannable::{Scannable, apply_request, columns_read};
use crate::pipeline::{Flow, Morsel, deferred};
use crate::rows::{Collector, Piece};
use crate::runtime::Reservation;

/// A share of each of these is sampled, so that the sample is as large as one.
const SAMPLED_PIECES: usize = 8;

pub struct SpilledTable {
    pieces: Arc<[Piece]>,
    /// The rows after those.
    rest: Arc<MemoryTable>,
    rows: usize,
    sample: OnceLock<Result<Batch>>,
}

impl SpilledTable {
    pub fn new(pieces: &Arc<[Piece]>, rest: &Arc<MemoryTable>) -> SpilledTable {
        let rows = pieces.iter().map(|piece| piece.rows).sum::<usize>() + rest.batch().rows;
        SpilledTable { pieces: pieces.clone(), rest: rest.clone(), rows, sample: OnceLock::new() }
    }

    /// The request's columns, and then each row's position.
    fn numbered_rows(&self, request: &ScanRequest) -> Flow {
        let columns: Arc<[usize]> = columns_read(request).into();
        let morsel = |first: usize, load: Box<dyn FnOnce() -> Result<Batch> + Send>| {
            let columns = columns.clone();
            deferred(move || {
                let mut batch = load()?.project(&columns);
                batch.columns.push(Vector::new(Vec::from_iter(first as i64..(first + batch.rows) as i64), None).into());
                Ok(batch)
            })
        };
        let (mut morsels, mut first): (Vec<Morsel>, _) = (Vec::new(), 0);
        for piece in self.pieces.iter().cloned() {
            first += piece.rows;
            morsels.push(morsel(first - piece.rows, Box::new(move || piece.load())));
        }
        let rest = self.rest.clone();
        morsels.push(morsel(first, Box::new(move || Ok(rest.batch().clone()))));
        Flow::of_morsels(morsels, self.rows, &Arc::default())
    }

    fn read_sample(&self) -> Result<Batch> {
        let mut sample = Collector::new(self.columns().iter().map(|field| field.ty.physical()).collect());
        for piece in self.pieces.iter().step_by(self.pieces.len().div_ceil(SAMPLED_PIECES)) {
            let jitter = |row: usize| row + veer_expr::hash_word(row as u64) as usize % SAMPLED_PIECES;
            let rows = (0..piece.rows).step_by(SAMPLED_PIECES).map(|row| jitter(row).min(piece.rows - 1) as u32);
            sample.append(&piece.load()?.select(&rows.collect()));
        }
        Ok(sample.take())
    }
}

impl Scannable for SpilledTable {
    fn scan<'a>(&'a self, request: ScanRequest, memory: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        let rows = self.numbered_rows(&request).projected((0..request.columns.len()).collect());
        Box::pin(std::future::ready(Ok(apply_request(rows, request, memory.metrics()))))
    }

    fn scan_numbered<'a>(&'a self, request: ScanRequest, _: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        Box::pin(std::future::ready(Ok(self.numbered_rows(&request))))
    }
}

impl Table for SpilledTable {
    fn name(&self) -> &str {
        self.rest.name()
    }

    fn columns(&self) -> &[Field] {
        self.rest.columns()
    }

    fn rows(&self) -> u64 {
        self.rows as u64
    }

    fn stored_bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.bytes as u64).sum::<u64>() + self.rest.stored_bytes()
    }

    fn numbered(self: Arc<Self>) -> Arc<dyn Table> {
        Arc::new(NumberedTable::new(self))
    }

    fn for_executor(self: Arc<Self>) -> Box<dyn Any> {
        Box::new(self as Arc<dyn Scannable>)
    }

    fn nullable(&self, _column: usize) -> bool {
        true
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let distinct = self.sample(column).ok().map(|it| distinct_count::estimate(&it.flatten(), self.rows(), None));
        ColumnStatistics { range: None, nulls: None, distinct }
    }

    fn sample(&self, column: usize) -> Result<Column> {
        Ok(self.sample.get_or_init(|| self.read_sample()).as_ref().map_err(Clone::clone)?.columns[column].clone())
    }
}
