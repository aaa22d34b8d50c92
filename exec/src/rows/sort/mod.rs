//! Sorts the rows of a flow: whole, for the top rows only, or on disk.

mod buckets;
mod external;
mod order;
mod output;
mod radix;
mod words;

use std::sync::Arc;
use std::time::Instant;

use veer_expr::{Batch, KeyFilter, Physical, Result, SortOrder, true_positions};

use self::buckets::BUCKET_ROWS;
pub use self::buckets::Buckets;
use self::external::Runs;
pub use self::order::{RowSorter, SORT_BYTES_PER_ROW, order_of};
pub use self::output::{Sorted, SortedFlow};
pub use self::words::{SortColumn, SortKeys, key_columns};
use super::collected::Collector;
use super::partition::CHUNK_ROWS;
use super::spill::Store;
use crate::pipeline::{Flow, Sink};
use crate::runtime::{Need, Reservation, Workers, charge};

const CHUNK_BYTES: usize = 16 << 20;
/// The rows beyond twice the wanted ones that a driver keeps before it drops the worst.
const TOP_SLACK: usize = 1024;

/// The rows that are wanted, and the first keys that can still be among them.
#[derive(Clone)]
pub struct Top {
    rows: usize,
    pub contenders: Arc<KeyFilter>,
}

impl Top {
    /// `order` is that of the first key.
    pub fn new(rows: usize, order: SortOrder) -> Top {
        Top { rows, contenders: Arc::new(KeyFilter::leading(order)) }
    }

    pub fn all() -> Top {
        Top::new(usize::MAX, SortOrder::default())
    }

    /// Keeps the wanted ones of some rows in `order`, and learns from the last of them.
    pub fn cut(&self, all: &Batch, keys: &SortKeys, order: &mut Vec<u32>) {
        if let Some(&last) = self.rows.checked_sub(1).and_then(|last| order.get(last)) {
            self.contenders.tighten(all.columns[keys[0].0].get(last as usize));
        }
        order.truncate(self.rows);
    }
}

/// At least the wanted rows of `input`, in order.
pub async fn sort_flow(
    input: Flow,
    types: &[Physical],
    keys: &SortKeys,
    top: &Top,
    mut memory: Reservation,
    workers: &Workers,
) -> Result<Sorted> {
    let (store, metrics) = (Store::new(&memory), memory.metrics().clone());
    let sink = || Sorter {
        chunks: Vec::new(),
        chunk_bytes: 0,
        latest: Collector::new(types.to_vec()),
        types: types.to_vec(),
        memory: memory.another(),
        runs: Runs::new(types, keys),
        store: store.clone(),
        keys: keys.clone(),
        top: top.clone(),
    };
    let parts = input.drain(workers, &metrics, sink).await?;
    if parts.iter().any(|part| !part.runs.is_empty()) {
        let runs = workers.map(parts, |mut part| part.spill().map(|()| part.runs)).await?;
        let runs = runs.into_iter().fold(Runs::new(types, keys), Runs::appended);
        return Ok(Sorted::Merged(Box::new(runs.merged(memory, workers))));
    }
    let (mut chunks, mut bytes, mut clock) = (Vec::new(), 0, Instant::now());
    for mut part in parts {
        bytes += part.chunk_bytes + part.latest.bytes();
        chunks.append(&mut part.take_chunks());
        memory.absorb(part.memory);
    }
    let buckets = match top.rows {
        ..=BUCKET_ROWS => Buckets::whole(chunks, keys, types, memory),
        _ => Buckets::new(chunks, bytes, keys, types, memory),
    };
    charge(&metrics, &mut clock);
    Ok(Sorted::InMemory(buckets))
}

/// One driver's rows, without those that cannot be among the top ones.
struct Sorter {
    chunks: Vec<Batch>,
    chunk_bytes: usize,
    latest: Collector,
    types: Vec<Physical>,
    memory: Reservation,
    runs: Runs,
    store: Arc<Store>,
    keys: SortKeys,
    top: Top,
}

impl Sorter {
    fn take_chunks(&mut self) -> Vec<Batch> {
        self.chunks.extend(Some(self.latest.take()).filter(|chunk| chunk.rows > 0));
        self.chunk_bytes = 0;
        std::mem::take(&mut self.chunks)
    }

    fn spill(&mut self) -> Result<()> {
        let bytes = self.chunk_bytes + self.latest.bytes();
        let chunks = self.take_chunks();
        let row_bytes = bytes / chunks.iter().map(|chunk| chunk.rows).sum::<usize>().max(1);
        let buckets = Buckets::new(chunks, bytes, &self.keys, &self.types, self.memory.another());
        self.runs.write(&buckets, self.top.rows, row_bytes, &self.store)?;
        self.memory.claim(0)
    }

    /// A TopN holds all its rows in `latest`.
    fn drop_worst(&mut self) {
        let all = self.latest.take();
        let mut order = order_of(&all, &self.keys);
        self.top.cut(&all, &self.keys, &mut order);
        self.latest.append(&all.select(&order.into()));
    }
}

impl Sink for Sorter {
    fn push(&mut self, batch: Batch) -> Result<()> {
        if self.top.rows == usize::MAX {
            self.latest.append(&batch);
            if self.latest.count >= CHUNK_ROWS || self.latest.bytes() >= CHUNK_BYTES {
                self.chunk_bytes += self.latest.bytes();
                self.chunks.push(self.latest.take());
            }
        } else {
            let contenders = self.top.contenders.test(&batch.columns[self.keys[0].0].flatten());
            self.latest.append(&batch.retain(true_positions(&contenders)));
            if self.latest.count > self.top.rows.saturating_mul(2).saturating_add(TOP_SLACK) {
                self.drop_worst();
            }
        }
        let rows = self.latest.count + self.chunks.iter().map(|chunk| chunk.rows).sum::<usize>();
        let needed = self.chunk_bytes + self.latest.bytes() + rows * SORT_BYTES_PER_ROW;
        // A sort that has spilled gains little from long runs, so it leaves the pool to others.
        let may_ask = self.runs.is_empty() || needed <= 8 * self.memory.allowance();
        if may_ask && self.memory.ask(needed, Need::Working) { Ok(()) } else { self.spill() }
    }

    fn finish(&mut self) -> Result<()> {
        if self.latest.count > self.top.rows {
            self.drop_worst();
        }
        Ok(())
    }
}
