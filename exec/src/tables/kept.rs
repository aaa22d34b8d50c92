//! Rows that a session keeps between its queries: in memory while sessions hold little, and else in a spill file.

use std::sync::Arc;

use veer_expr::{BATCH_BYTES, BATCH_ROWS, Batch, Field, Result};
use veer_planner::Table;

use super::memory::MemoryTable;
use super::spilled::SpilledTable;
use crate::rows::{Collector, Piece, Store, batch_bytes, ranges};
use crate::runtime::{Need, Reservation};

/// A smaller batch is hardly worth a write.
const LEAST_SPILLED_BYTES: usize = 64 << 10;

/// Where some rows of a session go. A cheap handle.
#[derive(Clone)]
pub struct Keeper(Arc<Store>);

/// A cheap handle.
#[derive(Clone)]
pub struct KeptBatch(Piece);

impl Keeper {
    pub(crate) fn new(memory: &Reservation) -> Keeper {
        Keeper(Store::new(memory))
    }

    /// `batch` is flat and owns its strings. On disk it lies in small parts, so that a FETCH of one row reads little.
    pub fn keep(&self, batch: Batch) -> Result<Vec<KeptBatch>> {
        let bytes = batch_bytes(&batch);
        let part_rows = match self.0.reservation().ask(bytes, Need::Waiting) {
            true => batch.rows,
            false => LEAST_SPILLED_BYTES * batch.rows / bytes.max(1),
        };
        let parts = ranges(batch.rows, part_rows);
        Ok(self.0.keep(batch, parts)?.into_iter().map(KeptBatch).collect())
    }

    pub fn collector(&self, name: &str, fields: &[Field]) -> RowCollector {
        RowCollector {
            name: name.to_owned(),
            fields: fields.to_vec(),
            store: self.0.clone(),
            spilled: Vec::new(),
            latest: Collector::new(fields.iter().map(|field| field.ty.physical()).collect()),
            memory: self.0.reservation(),
            rows: 0,
        }
    }
}

impl KeptBatch {
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    pub fn rows(&self) -> usize {
        self.0.rows
    }

    pub fn load(&self) -> Result<Batch> {
        self.0.load()
    }
}

/// The first rows may be in a file. A cheap handle.
#[derive(Clone)]
pub struct KeptRows {
    spilled: Arc<[Piece]>,
    rest: Arc<MemoryTable>,
    pub rows: usize,
}

impl KeptRows {
    /// In their order.
    pub fn into_batches(self) -> impl Iterator<Item = Result<Batch>> + Send {
        let KeptRows { spilled, rest, .. } = self;
        let latest = ranges(rest.batch().rows, BATCH_ROWS).map(move |rows| Ok(rest.batch().slice(rows)));
        (0..spilled.len()).map(move |piece| spilled[piece].load()).chain(latest)
    }

    pub fn table(&self) -> Arc<dyn Table> {
        if self.spilled.is_empty() { self.rest.clone() } else { Arc::new(SpilledTable::new(&self.spilled, &self.rest)) }
    }
}

pub struct RowCollector {
    name: String,
    fields: Vec<Field>,
    store: Arc<Store>,
    spilled: Vec<Piece>,
    latest: Collector,
    memory: Reservation,
    pub rows: usize,
}

impl RowCollector {
    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        self.latest.append(batch);
        self.rows += batch.rows;
        let bytes = self.latest.bytes();
        let need = if bytes < LEAST_SPILLED_BYTES { Need::Working } else { Need::Waiting };
        if self.memory.ask(bytes, need) { Ok(()) } else { self.spill() }
    }

    /// Those that are in a file stay there.
    pub fn add_kept(&mut self, kept: &KeptRows) -> Result<()> {
        if !kept.spilled.is_empty() {
            self.spill()?;
            self.spilled.extend(kept.spilled.iter().cloned());
            self.rows += kept.rows - kept.rest.batch().rows;
        }
        let rest = kept.rest.batch();
        ranges(rest.rows, BATCH_ROWS).try_for_each(|rows| self.add(&rest.slice(rows)))
    }

    fn spill(&mut self) -> Result<()> {
        let all = self.latest.take();
        let piece_rows = (BATCH_BYTES * all.rows / batch_bytes(&all).max(1)).clamp(1, BATCH_ROWS);
        for rows in ranges(all.rows, piece_rows) {
            self.spilled.extend(self.store.write(&all, std::iter::once(rows))?);
        }
        self.memory.claim(0)
    }

    pub fn finish(mut self) -> KeptRows {
        let rest = MemoryTable::new(self.name, self.fields, self.latest.take()).holding(self.memory);
        KeptRows { spilled: self.spilled.into(), rest: rest.into(), rows: self.rows }
    }
}
