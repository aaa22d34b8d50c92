//! A percentile that keeps only the values it needs. It sees the rows twice: to count them, and then in order.

use super::percentile::percentiles;
use super::{AggregateFunction, Percentile, Statistic};
use crate::{Column, Physical, Result, Value, Vector};

pub struct PercentileScan {
    kind: Percentile,
    result: Physical,
    groups: Vec<Group>,
}

#[derive(Default)]
struct Group {
    fractions: Value,
    count: usize,
    seen: usize,
    /// The places that are still wanted, the next one last.
    wanted: Vec<usize>,
    picked: Vec<(usize, Value)>,
}

impl PercentileScan {
    /// If `function` is a percentile.
    pub fn new(function: &AggregateFunction) -> Option<PercentileScan> {
        let Some(Statistic::Percentile(kind)) = function.properties.statistic else { return None };
        Some(PercentileScan { kind, result: function.ty.physical(), groups: Vec::new() })
    }

    /// `groups` has that of each row, which is less than `group_count`.
    pub fn count(&mut self, groups: &[u32], group_count: usize, args: &[Column]) {
        self.groups.resize_with(group_count, Group::default);
        let values = args[1].flatten();
        for (row, &group) in groups.iter().enumerate().filter(|&(row, _)| values.is_valid(row)) {
            let group = &mut self.groups[group as usize];
            if group.count == 0 {
                group.fractions = args[0].get(row);
            }
            group.count += 1;
        }
    }

    pub fn pick(&mut self, groups: &[u32], args: &[Column]) -> Result<()> {
        let values = args[1].flatten();
        for (row, &group) in groups.iter().enumerate().filter(|&(row, _)| values.is_valid(row)) {
            let group = &mut self.groups[group as usize];
            if group.seen == 0 {
                percentiles(self.kind, &group.fractions, group.count, |place| {
                    group.wanted.push(place);
                    Value::Null
                })?;
                group.wanted.sort_unstable_by(|a, b| b.cmp(a));
                group.wanted.dedup();
            }
            if let Some(place) = group.wanted.pop_if(|place| *place == group.seen) {
                group.picked.push((place, values.get(row)));
            }
            group.seen += 1;
        }
        Ok(())
    }

    pub fn finish(mut self, group_count: usize) -> Result<Vector> {
        self.groups.resize_with(group_count, Group::default);
        let of_group = |Group { fractions, count, picked, .. }: &Group| {
            let at = |place| picked[picked.partition_point(|(own, _)| *own < place)].1.clone();
            percentiles(self.kind, fractions, *count, at)
        };
        Ok(Vector::from_values(self.result, &self.groups.iter().map(of_group).collect::<Result<Vec<_>>>()?))
    }

    pub fn bytes(&self) -> usize {
        2 * self.groups.capacity() * size_of::<Group>()
    }
}
