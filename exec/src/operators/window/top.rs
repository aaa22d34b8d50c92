//! Drops the rows that cannot be among the first few of their partition, without sorting.
//!
//! A row is dropped if enough others of its partition have a lesser leading word of the first order key. So what is kept
//! of a partition is a prefix of it, and its ranks are right.

use std::sync::Arc;

use veer_expr::{Batch, Column, Result, true_positions};

use super::spec::WindowSpec;
use crate::pipeline::Sink;
use crate::rows::{CHUNK_ROWS, Collector, KeyTable, Partitioner, bucket_order, key_columns};

/// A batch may keep a page of each column alive, so only this many wait.
const MOST_BATCHES: usize = 32;
const WAITING_ROWS: usize = 2 * CHUNK_ROWS;

/// The rows of `all` to keep. `keys` are the places of the window's keys there.
fn contenders(
    window: &WindowSpec,
    all: &Batch,
    keys: &[(usize, veer_expr::SortOrder)],
    top: usize,
) -> Option<Vec<u32>> {
    let (partition, order) = keys.split_at(window.partition_keys);
    let words = match key_columns(all, order.get(..1).unwrap_or_default()).first() {
        Some(first) => first.leading_words()?,
        None if window.numbers_only() => (0..all.rows as u64).collect(),
        None => return None,
    };
    let partition: Vec<_> = partition.iter().map(|(column, _)| all.columns[*column].flatten()).collect();
    let mut table = KeyTable::new(partition.iter().map(|key| key.physical()), 4 * all.rows);
    table.reserve(all.rows / 2);
    let mut groups = Vec::with_capacity(all.rows);
    for rows in crate::rows::ranges(all.rows, veer_expr::BATCH_ROWS) {
        veer_expr::interrupt::point();
        groups.extend(table.insert(&partition.iter().map(|key| key.slice(rows.clone())).collect::<Vec<_>>()));
    }
    let bounds = bounds(&groups, table.len(), &words, top);
    Some(true_positions(
        &groups.iter().zip(&words).map(|(&group, &word)| word <= bounds[group as usize]).collect::<Vec<_>>(),
    ))
}

/// For each group, the greatest of its `top` least words.
fn bounds(groups: &[u32], count: usize, words: &[u64], top: usize) -> Vec<u64> {
    let mut bounds = vec![u64::MAX; count];
    if top <= 1 {
        for (&group, &word) in groups.iter().zip(words) {
            bounds[group as usize] = bounds[group as usize].min(word);
        }
        return bounds;
    }
    let (order, ends) = bucket_order(&groups.iter().map(|&group| group as usize).collect::<Vec<_>>(), count);
    let mut words: Vec<u64> = order.into_iter().map(|row| words[row as usize]).collect();
    for (bound, ends) in bounds.iter_mut().zip(ends.windows(2)).filter(|(_, ends)| ends[1] - ends[0] > top) {
        *bound = *words[ends[0]..ends[1]].select_nth_unstable_by(top - 1, u64::cmp).1;
    }
    bounds
}

/// Those of some whole partitions that may be wanted.
pub(super) fn reduced(window: &WindowSpec, all: &Batch) -> Option<Vec<u32>> {
    contenders(window, all, &window.keys, window.top?)
}

/// Thins out the rows on their way into the shuffle, before any but their keys is copied.
pub(super) struct TopSink {
    window: Arc<WindowSpec>,
    pub partitioner: Partitioner,
    waiting: Vec<Batch>,
    /// The batches to let through unseen, after a round that dropped few rows.
    paused: usize,
}

impl TopSink {
    pub fn new(window: Arc<WindowSpec>, partitioner: Partitioner) -> TopSink {
        TopSink { paused: if window.top.is_some() { 0 } else { usize::MAX }, window, partitioner, waiting: Vec::new() }
    }

    fn flush(&mut self) -> Result<()> {
        let (window, batches) = (&*self.window, std::mem::take(&mut self.waiting));
        let keys = &window.keys[..window.keys.len().min(window.partition_keys + 1)];
        let rows = batches.iter().map(|batch| batch.rows).sum();
        let mut all = Collector::with_capacity(keys.iter().map(|(place, _)| window.types[*place]).collect(), rows);
        for batch in &batches {
            all.append(&Batch::new(
                keys.iter().map(|(place, _)| Column::clone(&batch.columns[*place])).collect(),
                batch.rows,
            ));
        }
        let by_position: Vec<_> = keys.iter().map(|(_, order)| *order).enumerate().collect();
        let kept = window.top.and_then(|top| contenders(window, &all.take(), &by_position, top));
        let kept = kept.unwrap_or_else(|| (0..rows as u32).collect());
        if kept.len() > rows / 4 * 3 {
            self.paused = 8 * MOST_BATCHES;
        }
        let (mut kept, mut first) = (&kept[..], 0);
        for batch in batches {
            let own = kept
                .split_off(..kept.partition_point(|&row| ((row - first) as usize) < batch.rows))
                .unwrap_or_default();
            let rows = own.iter().map(|row| row - first).collect();
            first += batch.rows as u32;
            self.partitioner.push(batch.retain(rows))?;
        }
        Ok(())
    }
}

impl Sink for TopSink {
    fn push(&mut self, batch: Batch) -> Result<()> {
        if let Some(left) = self.paused.checked_sub(1) {
            self.paused = left;
            return self.partitioner.push(batch);
        }
        self.waiting.push(batch);
        let rows: usize = self.waiting.iter().map(|batch| batch.rows).sum();
        if rows >= WAITING_ROWS || self.waiting.len() >= MOST_BATCHES { self.flush() } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<()> {
        if !self.waiting.is_empty() {
            self.flush()?;
        }
        self.partitioner.finish()
    }
}
