//! `count(*)` and `count(x)`.

use std::sync::Arc;

use super::{Accumulator, AggregateFunction, AggregateProperties, Combine, Groups, Statistic};
use crate::{Column, Physical, Result, SqlType, Vector};

/// Takes no argument, or one whose NULLs it skips.
pub fn count() -> AggregateFunction {
    AggregateFunction {
        name: "count".into(),
        ty: SqlType::Int8,
        state: vec![Physical::I64],
        properties: AggregateProperties {
            skips_nulls: true,
            never_fails: true,
            never_null: true,
            combine: Combine::ByAdding,
            statistic: Some(Statistic::Count),
            ..AggregateProperties::default()
        },
        create: Arc::new(|| Box::new(Count(Vec::new()))),
    }
}

struct Count(Vec<i64>);

impl Accumulator for Count {
    fn grow(&mut self, groups: usize) {
        self.0.resize(groups, 0);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        let counts = &mut self.0[..];
        match (args.first().and_then(|arg| Some((arg, &**arg.vector().valid.as_ref()?))), groups) {
            (None, Groups::Single { rows }) => counts[0] += rows as i64,
            (None, Groups::Each(groups)) => groups.iter().for_each(|&group| counts[group as usize] += 1),
            (Some((Column::Flat(_), valid)), Groups::Single { .. }) => {
                counts[0] += valid.iter().map(|&valid| i64::from(valid)).sum::<i64>();
            }
            (Some((arg, valid)), _) => {
                (0..groups.rows()).for_each(|row| counts[groups.of(row)] += i64::from(valid[arg.position(row)]));
            }
        }
        Ok(())
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        let partial = states[0].as_i64().expect("counts are integers");
        groups.iter().zip(partial.iter()).for_each(|(&group, count)| self.0[group as usize] += count);
        Ok(())
    }

    fn into_states(self: Box<Self>) -> Result<Vec<Vector>> {
        Ok(vec![self.finish()?])
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        Ok(Vector::new(self.0, None))
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<i64>()
    }
}
