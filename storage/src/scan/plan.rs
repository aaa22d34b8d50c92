//! Opens some of the files that pruning left, and prunes their row groups.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use veer_expr::{ColumnStatistics, Result, Value};

use super::candidates::{Candidate, Partitions};
use super::indexes;
use super::part::{Access, Part};
use super::prune::{Outcome, Pruner};
use super::spec::ScanSpec;
use crate::data_file::Footer;
use crate::snapshot::{FileEntry, Source, TableFile, open_all};
use crate::types::widen::widen_statistics;

/// The footers that pruning holds at once.
const CONCURRENT_FOOTERS: usize = 128;

/// The parts of some files.
pub struct ScanPlan {
    spec: Arc<ScanSpec>,
    files: Vec<Arc<TableFile>>,
    /// In the order in which they are given out.
    pub parts: Vec<Part>,
    next_part: AtomicUsize,
}

/// A candidate, with its file if that is at hand.
pub type Taken = (Candidate, Option<Arc<TableFile>>);

impl std::ops::Deref for ScanPlan {
    type Target = ScanSpec;

    fn deref(&self) -> &ScanSpec {
        &self.spec
    }
}

impl ScanPlan {
    pub async fn new(spec: &Arc<ScanSpec>, taken: Vec<Taken>, partitions: &mut Partitions) -> Result<ScanPlan> {
        let mut plan = ScanPlan::of_row_groups(spec, taken, partitions).await?;
        let groups = indexes::consult(spec, &plan.files, std::mem::take(&mut plan.parts)).await?;
        for group in groups {
            plan.add_parts(group);
        }
        plan.count_row_groups();
        plan.start_at_better_end();
        Ok(plan)
    }

    /// With one part for each row group that the footers leave.
    pub async fn of_row_groups(
        spec: &Arc<ScanSpec>,
        taken: Vec<Taken>,
        partitions: &mut Partitions,
    ) -> Result<ScanPlan> {
        let closed = taken.iter().filter(|(_, file)| file.is_none()).map(|(candidate, _)| candidate.entry.clone());
        let mut opened = open_all(closed.collect()).await?.into_iter();
        let mut pruner = spec.pruner();
        let (mut candidates, mut files) = (Vec::new(), Vec::new());
        for (mut candidate, file) in taken {
            let file = file.or_else(|| opened.next()).expect("each closed file was opened");
            if judge_by_footer(spec, &mut candidate, &file, &mut pruner, partitions) {
                candidates.push(candidate);
                files.push(file);
            }
        }

        let mut plan = ScanPlan { spec: spec.clone(), files, parts: Vec::new(), next_part: AtomicUsize::new(0) };
        let needs_footer = |plan: &ScanPlan, file: usize| {
            let data = &plan.files[file].data;
            data.groups.len() > 1 && candidates[file].proven.contains(&false)
                || spec.needs_only_extremes && !data.is_stand_in
        };
        for first in (0..candidates.len()).step_by(CONCURRENT_FOOTERS) {
            let numbers = first..candidates.len().min(first + CONCURRENT_FOOTERS);
            let wanted = numbers.clone().filter(|&file| needs_footer(&plan, file));
            let wanted: Vec<_> = wanted.map(|file| plan.files[file].data.footer()).collect();
            let mut footers = futures::future::try_join_all(wanted).await?.into_iter();
            for file in numbers {
                let footer = if needs_footer(&plan, file) { footers.next() } else { None };
                plan.add_row_groups(file, &candidates[file], footer.as_deref(), &mut pruner, partitions);
            }
        }
        Ok(plan)
    }

    fn add_parts(&mut self, group: Part) {
        if let Access::Extremes(_) = group.access {
            return self.parts.push(group);
        }
        let mut is_first = true;
        for rows in self.spec.part_rows(group.rows.end) {
            let wanted = match &group.access {
                Access::Pages(selection) => selection.within(rows).reduce(|first, last| first.start..last.end),
                _ => Some(rows),
            };
            let is_wanted =
                |rows: &_| self.spec.wanted_rows(group.start_in_table, rows).is_none_or(|it| !it.is_empty());
            self.parts.extend(wanted.filter(is_wanted).map(|rows| Part {
                rows,
                is_first: std::mem::take(&mut is_first),
                ..group.clone()
            }));
        }
    }

    /// Without its footer, all of a file's row groups stay.
    fn add_row_groups(
        &mut self,
        number: usize,
        candidate: &Candidate,
        footer: Option<&Footer>,
        pruner: &mut Pruner,
        partitions: &mut Partitions,
    ) {
        let (spec, file) = (&self.spec, &self.files[number]);
        let (mut next_start, earlier_parts) = (0, self.parts.len());
        for (group, rows) in file.data.groups.iter().map(|group| group.rows).enumerate().filter(|(_, rows)| *rows > 0) {
            let start_in_file = next_start;
            next_start += u64::from(rows);
            let possible = |slot| match footer {
                Some(footer) => spec.possible(file, slot, &footer.statistics[group], rows.into()),
                None => spec.possible(file, slot, &file.data.statistics, file.data.rows),
            };
            let outcome = match footer {
                Some(_) => pruner.judge(&possible),
                None => Outcome::MayPass(candidate.proven.clone()),
            };
            partitions.record(candidate.entry.path(), &outcome);
            let Outcome::MayPass(proven) = outcome else { continue };
            let bounded = spec.bounded_slot().map(|slot| Arc::new(possible(slot)));
            let start_in_table = candidate.start.wrapping_add(start_in_file);
            let is_whole = spec.needs_only_extremes && file.deleted.is_none() && !proven.contains(&false);
            let access = footer.filter(|_| is_whole).and_then(|footer| extremes(spec, file, footer, group));
            spec.counters.row_groups_summarized.fetch_add(access.is_some().into(), Relaxed);
            self.parts.push(Part {
                file: number,
                group,
                start_in_table,
                start_in_file,
                rows: 0..rows,
                is_first: true,
                proven,
                bounded,
                access: access.unwrap_or(Access::AllRows),
            });
        }
        if self.parts.len() == earlier_parts {
            spec.counters.files_pruned.fetch_add(1, Relaxed);
        }
        spec.counters.rows_deleted.fetch_add(file.deleted_rows(), Relaxed);
    }

    fn count_row_groups(&self) {
        let groups = self.files.iter().flat_map(|file| &file.data.groups);
        let all = self.table.row_groups.unwrap_or_else(|| groups.filter(|group| group.rows > 0).count() as u64);
        let left = self.parts.iter().filter(|part| part.is_first).count() as u64;
        self.counters.row_groups.fetch_add(all, Relaxed);
        self.counters.row_groups_pruned.fetch_add(all - left, Relaxed);
    }

    fn start_at_better_end(&mut self) {
        if let [Part { bounded: Some(first), .. }, .., Part { bounded: Some(last), .. }] = &self.parts[..]
            && self.is_last_better(first, last)
        {
            self.parts.reverse();
        }
    }

    pub fn file(&self, part: &Part) -> &TableFile {
        &self.files[part.file]
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.rows.len() as u64).sum()
    }

    /// The number of the next part that is still wanted.
    pub fn take_part(&self) -> Option<usize> {
        loop {
            let number = self.next_part.fetch_add(1, Relaxed);
            let part = self.parts.get(number)?;
            self.counters.rows_taken.fetch_add(part.rows.len() as u64, Relaxed);
            if !self.is_ruled_out(part) {
                return Some(number);
            }
            self.counters.row_groups_pruned.fetch_add(u64::from(part.is_first), Relaxed);
        }
    }

    /// By the bound, as it is now.
    pub fn is_ruled_out(&self, part: &Part) -> bool {
        part.bounded.as_ref().is_some_and(|possible| self.is_past_bound(possible))
    }
}

/// If the footer has exact ones for every output.
fn extremes(spec: &ScanSpec, file: &TableFile, footer: &Footer, group: usize) -> Option<Access> {
    let of_slot = |&slot: &usize| match &file.sources[spec.columns[slot].0] {
        Source::Constant(value) => Some([value.clone(), value.clone()]),
        Source::Stored(stored)
            if footer.statistics[group][*stored].nulls == Some(file.data.groups[group].rows.into()) =>
        {
            Some([Value::Null, Value::Null])
        }
        Source::Stored(stored) => {
            let known =
                ColumnStatistics { range: footer.reader.extremes(group, *stored), ..ColumnStatistics::default() };
            let widened = widen_statistics(&known, file.data.schema.type_of(*stored), spec.columns[slot].1.ty());
            widened.range.clone().map(Into::into)
        }
        Source::Unreadable(_) => None,
    };
    spec.output_slots.iter().map(of_slot).collect::<Option<_>>().map(Access::Extremes)
}

/// A footer's statistics are more exact than a log's, and say which columns a file lacks. False if they rule it out.
fn judge_by_footer(
    spec: &ScanSpec,
    candidate: &mut Candidate,
    file: &TableFile,
    pruner: &mut Pruner,
    partitions: &mut Partitions,
) -> bool {
    if matches!(candidate.entry, FileEntry::Open(_)) || file.data.is_stand_in {
        return true;
    }
    match pruner.judge(&|slot| spec.possible(file, slot, &file.data.statistics, file.data.rows)) {
        Outcome::MayPass(proven) => candidate.proven = proven,
        failed => {
            partitions.record(candidate.entry.path(), &failed);
            spec.counters.files_pruned.fetch_add(1, Relaxed);
            return false;
        }
    }
    true
}
