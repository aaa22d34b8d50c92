//! A scan: reads as little of a table as its filters allow, and hands the rest out as morsels.
//!
//! Take `SELECT price FROM orders WHERE year = 2024 AND id < 500 AND note LIKE '%urgent%'`, over folders `year=…`.
//!
//! 1. **Files** are pruned by their partitions and bounds, with no footer read: `year=2023/a.parquet` goes. For
//!    `year=2024/b.parquet` the first test is *proven*, so it never runs there.
//! 2. The others are opened, in **waves** if they are many. Their **row groups** are pruned by their footers: one whose
//!    least `id` is 900 goes. Then their Bloom filters and page indexes are asked.
//! 3. Each row group that is left is one or more **parts**. A worker takes a part as a [`Morsel`].
//! 4. The morsel goes through its rows in **blocks**. It decodes `id`, then `note` only where `id < 500`, and `price`
//!    only for the survivors. It times the two tests, and puts first the one that rejects rows most cheaply.

mod adaptive_filter;
mod block;
mod candidates;
mod fetch;
mod files;
mod footprint;
mod indexes;
mod morsel;
mod part;
mod pending;
mod plan;
mod prefetch;
mod prune;
mod reader;
mod request;
mod spec;
mod wave;

use std::sync::Arc;

pub use files::{FilePruning, ScannedColumn, ScannedFile, file_pruning, scanned_files};
pub use morsel::Morsel;
use parking_lot::Mutex;
pub use prefetch::Prefetched;
pub use request::ScanRequest;
pub use spec::ScanCounters;
use veer_expr::Result;

use crate::snapshot::Snapshot;
use candidates::{Partitions, candidates};
use morsel::IdleFilters;
use pending::Pending;
use spec::ScanSpec;
use wave::Wave;

pub struct Scan {
    spec: Arc<ScanSpec>,
    wave: Mutex<Arc<Wave>>,
    /// Locked while the next wave is opened.
    pending: tokio::sync::Mutex<Pending>,
    has_one_wave: bool,
    rows: u64,
    partitions: Partitions,
    idle_filters: Arc<IdleFilters>,
}

impl Scan {
    /// Waits for the first files to open, and for footers that have left the cache.
    pub async fn new(table: Arc<Snapshot>, request: ScanRequest) -> Result<Scan> {
        let spec = Arc::new(ScanSpec::new(table, request)?);
        let mut partitions = Partitions::default();
        let mut pending = Pending::new(&spec, candidates(&spec, &mut partitions).await?);
        let wave = pending.next_wave(&spec, &mut partitions).await?;
        pending.record(&mut partitions);
        Ok(Scan {
            spec,
            rows: wave.plan.rows() + pending.rows(),
            wave: Mutex::new(wave),
            has_one_wave: pending.is_empty(),
            pending: pending.into(),
            partitions,
            idle_filters: Arc::default(),
        })
    }

    /// Morsels are given out in file order, or its reverse for a TopN, to any number of callers at once.
    pub async fn next_morsel(&self) -> Result<Option<Morsel>> {
        loop {
            let wave = self.wave();
            let morsel = wave.next_morsel(&self.idle_filters).await?;
            if morsel.is_some() || self.has_one_wave {
                return Ok(morsel);
            }
            let mut pending = self.pending.lock().await;
            // Another caller may have opened the next one meanwhile.
            if Arc::ptr_eq(&wave, &self.wave()) {
                if pending.is_empty() {
                    return Ok(None);
                }
                let next = pending.next_wave(&self.spec, &mut Partitions::default()).await?;
                *self.wave.lock() = next;
            }
        }
    }

    fn wave(&self) -> Arc<Wave> {
        self.wave.lock().clone()
    }

    /// Asks a bucket for the first `bytes` or so, before the scan starts.
    pub fn prefetch(&self, bytes: u64) -> Prefetched {
        Prefetched::start(&self.wave().plan, bytes)
    }

    /// Whether the statistics suggest that it gives one range of a table that is sorted by its first output: that
    /// column rises from row group to row group, and filters only trim the ends, by columns that rise too.
    pub async fn is_ascending_slice(&self) -> Result<bool> {
        let (ScanSpec { output_slots, tests, .. }, plan) = (&*self.spec, self.wave().plan.clone());
        let groups: Vec<_> = plan.parts.iter().filter(|part| part.is_first).collect();
        if !self.has_one_wave || groups.iter().any(|part| plan.file(part).data.is_stand_in) {
            return Ok(false);
        }
        let ([first, inner @ .., last], Some(&key)) = (&groups[..], output_slots.first()) else { return Ok(false) };
        let mut rising_slots = vec![key];
        for (number, test) in tests.iter().enumerate() {
            let trims = !first.proven[number] || !last.proven[number];
            if inner.iter().any(|part| !part.proven[number]) || trims && !test.is_range() {
                return Ok(false);
            }
            if trims {
                rising_slots.extend(&test.slots);
            }
        }
        let mut highest = vec![None; rising_slots.len()];
        for part in groups {
            let file = plan.file(part);
            let footer = file.data.footer().await?;
            for (&slot, highest) in rising_slots.iter().zip(&mut highest) {
                let rows = file.data.groups[part.group].rows.into();
                match plan.possible(file, slot, &footer.statistics[part.group], rows).range() {
                    Some((low, high)) if highest.as_ref().is_none_or(|before| before <= low) => {
                        *highest = Some(high.clone())
                    }
                    _ => return Ok(false),
                }
            }
        }
        Ok(true)
    }

    /// The rows that pruning left.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Of the folders that hold the table's rows, those that only the key filters ruled out, and all.
    pub fn partitions_pruned_by_keys(&self) -> (usize, usize) {
        self.partitions.pruned_by_keys()
    }

    pub fn counters(&self) -> ScanCounters {
        self.spec.counters.get()
    }
}
