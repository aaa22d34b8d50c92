//! Cuts sorted rows into chunks that fit in memory.
//!
//! A chunk holds whole partitions, or whole peer groups of one partition, or rows of one peer group. So whatever a
//! frame takes from beyond a chunk is whole chunks.

use std::sync::Arc;

use veer_expr::{BATCH_ROWS, Batch, Result, parallel};

use super::bucket::mark_changes;
use super::spec::WindowSpec;
use crate::pipeline::Sink;
use crate::rows::{Buckets, Collector, Partition, Store, batch_bytes, compact_copy, flattened, ranges};

/// What a row is the first of.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Opens {
    Partition,
    PeerGroup,
    Nothing,
}

pub(super) struct Chunk {
    pub rows: Partition,
    /// That of its first row.
    pub opens: Opens,
    /// The peer groups that start in it.
    pub groups: usize,
}

impl Chunk {
    fn new(rows: Partition, opens: &[Opens]) -> Chunk {
        Chunk { rows, opens: opens[0], groups: opens.iter().filter(|&&opens| opens != Opens::Nothing).count() }
    }
}

pub(super) struct Cutter {
    window: Arc<WindowSpec>,
    store: Arc<Store>,
    /// Never empty between pushes, so that the next row has one to be compared with.
    held: Collector,
    opens: Vec<Opens>,
    pub chunks: Vec<Chunk>,
}

impl Cutter {
    pub fn new(window: Arc<WindowSpec>, store: Arc<Store>) -> Cutter {
        Cutter { held: Collector::new(window.types.clone()), window, store, opens: Vec::new(), chunks: Vec::new() }
    }

    /// Makes chunks until at most `spared` rows are left.
    fn cut(&mut self, spared: impl Fn(usize) -> usize) -> Result<()> {
        let all = self.held.take();
        self.classify(&all);
        let size = (self.target() * all.rows / batch_bytes(&all).max(1)).max(3);
        let mut start = 0;
        while all.rows - start > spared(size) {
            let opens = &self.opens[start..all.rows.min(start + size)];
            let length = chunk_length(opens);
            let rows = compact_copy(&all.slice(start..start + length));
            let rows = Partition(self.store.keep(rows, ranges(length, BATCH_ROWS))?);
            self.chunks.push(Chunk::new(rows, &opens[..length]));
            start += length;
        }
        self.opens.drain(..start);
        self.held.append(&all.slice(start..all.rows));
        Ok(())
    }

    fn target(&self) -> usize {
        (self.store.reservation().allowance() / 8).min(4 << 20)
    }

    fn classify(&mut self, all: &Batch) {
        let known = self.opens.len();
        self.opens.extend(&opens(&self.window, all, Opens::Partition)[known..]);
    }
}

/// What each of some sorted rows opens, given what the first does.
fn opens(window: &WindowSpec, all: &Batch, first: Opens) -> Vec<Opens> {
    let mut partitions = vec![false; all.rows];
    let mark = |keys: &[(usize, _)], starts: &mut [bool]| {
        for (column, _) in keys {
            mark_changes(&all.columns[*column].flatten(), starts);
        }
    };
    mark(&window.keys[..window.partition_keys], &mut partitions);
    let mut groups = partitions.clone();
    mark(&window.keys[window.partition_keys..], &mut groups);
    let of_row = |row: usize| match (partitions[row], groups[row]) {
        _ if row == 0 => first,
        (true, _) => Opens::Partition,
        (_, true) => Opens::PeerGroup,
        _ => Opens::Nothing,
    };
    (0..all.rows).map(of_row).collect()
}

/// Sorts and cuts each bucket on its own, as if it began within a peer group. What it really opens is found afterwards.
pub(super) fn cut_buckets(window: &WindowSpec, buckets: &Buckets, store: &Arc<Store>) -> Result<Vec<Chunk>> {
    let filled = (0..buckets.len()).filter(|&number| buckets.rows(number) > 0);
    let cut: Vec<Result<_>> = parallel::map(filled, |number| {
        let (all, order) = buckets.sorted(number);
        let all = flattened(&all.select(&order.into()));
        let (opens, mut lengths) = (opens(window, &all, Opens::Nothing), Vec::new());
        let mut start = 0;
        while start < all.rows {
            lengths.push(start..start + chunk_length(&opens[start..]));
            start = lengths[lengths.len() - 1].end;
        }
        let ends = compact_copy(&all.select(&vec![0, all.rows as u32 - 1].into()));
        let pieces = store.keep(all, lengths.iter().cloned())?;
        let chunks =
            pieces.into_iter().zip(lengths).map(|(piece, rows)| Chunk::new(Partition(vec![piece]), &opens[rows]));
        Ok((chunks.collect::<Vec<_>>(), ends))
    });
    let (mut all, mut last_row) = (Vec::new(), Collector::new(window.types.clone()));
    for outcome in cut {
        let (mut chunks, ends): (Vec<Chunk>, Batch) = outcome?;
        last_row.append(&ends.slice(0..1));
        chunks[0].opens = opens(window, &last_row.take(), Opens::Partition).pop().unwrap_or(Opens::Partition);
        chunks[0].groups += usize::from(chunks[0].opens != Opens::Nothing);
        last_row.append(&ends.slice(1..2));
        all.extend(chunks);
    }
    Ok(all)
}

fn chunk_length(opens: &[Opens]) -> usize {
    let last_at_most = |level: Opens| opens.iter().rposition(|&opens| opens <= level).filter(|&row| row > 0);
    let closing = opens.iter().position(|&later| later < opens[0]);
    closing.or_else(|| last_at_most(Opens::Partition)).or_else(|| last_at_most(Opens::PeerGroup)).unwrap_or(opens.len())
}

impl Sink for Cutter {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.held.append(&batch);
        if self.held.bytes() > 4 * self.target() { self.cut(|size| size) } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<()> {
        self.cut(|_| 0)
    }
}
