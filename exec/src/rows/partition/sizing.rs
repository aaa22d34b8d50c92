//! Turns a shuffle's measured partitions into tasks of a good size: small neighbours merge, and skewed ones split.

use std::ops::Range;

use veer_planner::{PlanOptions, RunningPlan};

use super::pieces::Partition;
use crate::runtime::Reservation;

const DEFAULT_PARTITIONS: usize = 256;
/// A task of this size builds its table within the cache.
const DEFAULT_TARGET: usize = 1 << 20;
/// A smaller task is not worth a worker of its own.
const LEAST_TARGET: usize = 64 << 10;

pub struct Sizing<'a> {
    plan: &'a RunningPlan,
    target: usize,
    threads: usize,
}

impl Sizing<'_> {
    pub fn new<'a>(plan: &'a RunningPlan, threads: usize, memory: &Reservation) -> Sizing<'a> {
        let by_default = DEFAULT_TARGET.min(memory.partition_limit());
        Sizing { plan, target: plan.options.partition_size.map_or(by_default, |size| size.max(1) as usize), threads }
    }

    /// The bytes of a task.
    pub fn target(&self) -> usize {
        self.target
    }

    /// The partitions that a shuffle starts with.
    pub fn initial_count(options: &PlanOptions) -> usize {
        options.shuffle_partitions.map_or(DEFAULT_PARTITIONS, |count| count as usize)
    }

    /// The runs of partitions that each make one task. Those of `apart` stay alone, and empty ones vanish.
    pub fn coalesce(&self, sizes: &[usize], apart: &[bool]) -> Vec<Range<usize>> {
        let occupied = (0..sizes.len()).filter(|&number| sizes[number] > 0);
        if !self.plan.options.coalesce_partitions {
            return occupied.map(|number| number..number + 1).collect();
        }
        // Every worker should have something to do.
        let least = LEAST_TARGET.min(self.target / 5);
        let target = self.target.min(sizes.iter().sum::<usize>().div_ceil(self.threads)).max(least);
        let is_apart = |range: &Range<usize>| apart.get(range.start) == Some(&true);
        let mut groups: Vec<(Range<usize>, usize)> = Vec::new();
        for (range, size) in occupied.map(|number| (number..number + 1, sizes[number])) {
            match groups.last_mut().filter(|(last, _)| !is_apart(last) && !is_apart(&range)) {
                Some((last, total)) if *total + size <= target || *total < least && size <= target => {
                    (last.end, *total) = (range.end, *total + size);
                }
                _ => groups.push((range, size)),
            }
        }
        if let [.., (before, total), (last, size)] = &mut groups[..]
            && *size < least
            && *total <= target
            && !is_apart(before)
            && !is_apart(last)
        {
            before.end = last.end;
            groups.pop();
        }
        if (1..sizes.len()).contains(&groups.len()) {
            self.plan.metrics.decided(format!("coalesced {} partitions into {}", sizes.len(), groups.len()));
        }
        groups.into_iter().map(|(range, _)| range).collect()
    }

    /// The tasks of an operator with one input.
    pub fn tasks(&self, partitions: &[Partition]) -> Vec<Partition> {
        let sizes: Vec<usize> = partitions.iter().map(Partition::bytes).collect();
        self.coalesce(&sizes, &[]).into_iter().map(|range| Partition::merged(&partitions[range])).collect()
    }

    /// For each partition of one side that is skewed, the size of the parts to cut it into.
    pub fn skew(&self, sizes: &[usize]) -> Vec<Option<usize>> {
        let options = &self.plan.options;
        let mut sorted = sizes.to_vec();
        sorted.sort_unstable();
        let threshold = options.skew_threshold.map_or(2 * self.target, |size| size as usize);
        let bound = threshold.max((sorted[sorted.len() / 2] as f64 * options.skew_factor) as usize);
        let usual = &sorted[..sorted.partition_point(|&size| size <= bound)];
        let target = self.target.max(usual.iter().sum::<usize>() / usual.len().max(1));
        sizes.iter().map(|&size| (options.skew_join && size > bound).then_some(target)).collect()
    }
}
