//! `avg` of integers, of decimals that fit 64 bits, and of `numeric`s that carry their own scales.

use std::sync::Arc;

use super::{Accumulator, AggregateFunction, AggregateProperties, Groups, Statistic, count, sum};
use crate::{Column, Numeric, Physical, Result, SqlType, Value, Vector};

pub fn mean(argument: &SqlType, scale: u8) -> AggregateFunction {
    let (sum, count) = (sum(argument), count());
    AggregateFunction {
        name: "avg".into(),
        ty: SqlType::Numeric,
        state: vec![sum.state[0], Physical::I64],
        properties: AggregateProperties {
            skips_nulls: true,
            never_fails: *argument != SqlType::Numeric,
            statistic: Some(Statistic::Mean),
            ..AggregateProperties::default()
        },
        create: Arc::new(move || Box::new(Mean { sum: (sum.create)(), count: (count.create)(), scale })),
    }
}

struct Mean {
    sum: Box<dyn Accumulator>,
    count: Box<dyn Accumulator>,
    scale: u8,
}

impl Accumulator for Mean {
    fn grow(&mut self, groups: usize) {
        self.sum.grow(groups);
        self.count.grow(groups);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        self.sum.update(groups, args)?;
        self.count.update(groups, args)
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        self.sum.merge(groups, &states[..1])?;
        self.count.merge(groups, &states[1..])
    }

    fn into_states(self: Box<Self>) -> Result<Vec<Vector>> {
        Ok([self.sum.into_states()?, self.count.into_states()?].concat())
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        let (scale, states) = (self.scale.into(), self.into_states()?);
        let counts = states[1].as_i64().expect("counts are integers");
        let mean = |(group, &count): (usize, &i64)| match states[0].get(group) {
            Value::Int(sum) => Numeric::new(sum, scale).div(&i128::from(count).into()).map(Value::Numeric),
            Value::Numeric(sum) => sum.div(&i128::from(count).into()).map(Value::Numeric),
            _ => Ok(Value::Null),
        };
        let means: Vec<Value> = counts.iter().enumerate().map(mean).collect::<Result<_>>()?;
        Ok(Vector::new(means, counts.contains(&0).then(|| counts.iter().map(|&count| count > 0).collect())))
    }

    fn bytes(&self) -> usize {
        self.sum.bytes() + self.count.bytes()
    }
}
