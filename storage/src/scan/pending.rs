//! The files that a scan has yet to open.
//!
//! It opens them in growing waves, so that a LIMIT or a TopN over very many files opens few. Files that are open
//! already cost nothing, so a repeated scan has one wave.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use veer_expr::Result;

use super::candidates::{Candidate, Partitions};
use super::plan::{ScanPlan, Taken};
use super::prune::Outcome;
use super::spec::ScanSpec;
use super::wave::Wave;
use crate::snapshot::TableFile;

const FIRST_WAVE: usize = 32;
const GROWTH: usize = 4;
const LARGEST_WAVE: usize = 1024;

pub struct Pending {
    candidates: VecDeque<Candidate>,
    /// How many files the next wave may open.
    allowance: usize,
}

impl Pending {
    pub fn new(spec: &ScanSpec, mut candidates: Vec<Candidate>) -> Pending {
        if let (Some(slot), [first, .., last]) = (spec.bounded_slot(), &candidates[..])
            && spec.table.has_log()
            && spec
                .is_last_better(&spec.possible_in_entry(&first.entry, slot), &spec.possible_in_entry(&last.entry, slot))
        {
            candidates.reverse();
        }
        Pending { candidates: candidates.into(), allowance: FIRST_WAVE }
    }

    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty()
    }

    pub fn rows(&self) -> u64 {
        self.candidates.iter().map(|candidate| candidate.entry.stored_rows()).sum()
    }

    pub fn record(&self, partitions: &mut Partitions) {
        for Candidate { entry, proven, .. } in &self.candidates {
            partitions.record(entry.path(), &Outcome::MayPass(proven.clone()));
        }
    }

    /// If it fails or is dropped, the files stay pending.
    pub async fn next_wave(&mut self, spec: &Arc<ScanSpec>, partitions: &mut Partitions) -> Result<Arc<Wave>> {
        let (mut taken, mut passed, mut to_open): (Vec<Taken>, _, _) = (Vec::new(), 0, 0);
        for candidate in &self.candidates {
            if to_open == self.allowance {
                break;
            }
            passed += 1;
            let entry = &candidate.entry;
            if spec.table.has_log()
                && spec.bounded_slot().is_some_and(|slot| spec.is_past_bound(&spec.possible_in_entry(entry, slot)))
            {
                spec.counters.files_pruned.fetch_add(1, Relaxed);
                spec.counters.rows_taken.fetch_add(entry.stored_rows(), Relaxed);
                continue;
            }
            let file = without_opening(spec, candidate);
            to_open += usize::from(file.is_none());
            taken.push((candidate.clone(), file));
        }
        let plan = ScanPlan::new(spec, taken, partitions).await?;
        self.candidates.drain(..passed);
        self.allowance = LARGEST_WAVE.min(self.allowance * GROWTH);
        Ok(Wave::new(plan))
    }
}

/// A missing local file is cheap to notice, so only a remote one has a stand-in.
fn without_opening(spec: &ScanSpec, Candidate { entry, proven, .. }: &Candidate) -> Option<Arc<TableFile>> {
    entry.at_hand().or_else(|| {
        entry.store().bucket().filter(|_| spec.table.has_exact_rows())?;
        entry.as_constants(spec.slots_read(proven).map(|slot| spec.columns[slot].0))
    })
}
