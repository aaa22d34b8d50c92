//! Prunes a table's segments and files by what is known without opening them.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use veer_expr::Result;

use super::prune::Outcome;
use super::spec::ScanSpec;
use crate::snapshot::{FileEntry, load_all};

/// A file that may have rows that pass.
#[derive(Clone)]
pub struct Candidate {
    pub entry: FileEntry,
    /// How many rows the table has before it.
    pub start: u64,
    /// For each test, whether every row passes.
    pub proven: Arc<[bool]>,
}

/// Which folders have rows that pass the filters, and which of them also pass the key filters.
#[derive(Default)]
pub struct Partitions(HashMap<u64, (bool, bool)>);

impl Partitions {
    /// `path` is that of a file.
    pub fn record(&mut self, path: &str, outcome: &Outcome) {
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        self.record_under(FixedState::default().hash_one(folder), outcome);
    }

    fn record_under(&mut self, key: u64, outcome: &Outcome) {
        let (passes_filters, passes_keys) = self.0.entry(key).or_default();
        *passes_filters |= !matches!(outcome, Outcome::FailsFilter);
        *passes_keys |= matches!(outcome, Outcome::MayPass(_));
    }

    /// Those that only the key filters ruled out, and all.
    pub fn pruned_by_keys(&self) -> (usize, usize) {
        (self.0.values().filter(|&&passes| passes == (true, false)).count(), self.0.len())
    }
}

/// In the table's order. Records the others in `partitions`.
pub async fn candidates(spec: &ScanSpec, partitions: &mut Partitions) -> Result<Vec<Candidate>> {
    let mut pruner = spec.pruner();
    let (mut segments, mut starts, mut start) = (Vec::new(), Vec::new(), 0_u64);
    for (number, segment) in spec.table.segments.iter().enumerate() {
        match pruner.judge(&|slot| spec.possible_in_summary(&segment.summary, slot)) {
            Outcome::MayPass(_) => {
                segments.push(segment);
                starts.push(start);
            }
            failed => partitions.record_under(number as u64, &failed),
        }
        start = start.wrapping_add(segment.summary.rows);
    }
    load_all(&segments, &spec.table.store).await?;

    let mut candidates = Vec::new();
    for (segment, mut start) in segments.into_iter().zip(starts) {
        for entry in segment.entries().into_iter().flatten().filter(|entry| entry.stored_rows() > 0) {
            match pruner.judge(&|slot| spec.possible_in_entry(entry, slot)) {
                Outcome::MayPass(proven) => candidates.push(Candidate { entry: entry.clone(), start, proven }),
                failed => partitions.record(entry.path(), &failed),
            }
            start = start.wrapping_add(entry.stored_rows());
        }
    }
    spec.counters.files_pruned.store(spec.table.file_count().saturating_sub(candidates.len() as u64), Relaxed);
    Ok(candidates)
}
