//! DISTINCT and ORDER BY inside an aggregate call: each group's rows are kept, and fed to the function at the end.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Accumulator, AggregateFunction, AggregateProperties, Groups};
use crate::{BATCH_ROWS, Column, Physical, Result, SortOrder, Value, Vector};

/// The result takes the function's arguments, followed by one sort key for each of `order`.
pub fn buffered(
    function: &AggregateFunction,
    arguments: Vec<Physical>,
    order: Vec<SortOrder>,
    distinct: bool,
) -> AggregateFunction {
    if let Some(faster) = super::percentile_of_numbers(function, &arguments, &order) {
        return faster;
    }
    let call = Arc::new(Call { function: function.clone(), arguments, order, distinct });
    AggregateFunction {
        state: vec![Physical::Boxed],
        properties: AggregateProperties { order_sensitive: false, ..function.properties },
        create: Arc::new(move || Box::new(Buffered { call: call.clone(), groups: Vec::new(), heap_bytes: 0 })),
        ..function.clone()
    }
}

struct Call {
    function: AggregateFunction,
    arguments: Vec<Physical>,
    order: Vec<SortOrder>,
    distinct: bool,
}

impl Call {
    fn arranged<'a>(&self, values: &'a [Value]) -> Vec<&'a [Value]> {
        let arity = self.arguments.len();
        let mut rows: Vec<_> = values.chunks(arity + self.order.len()).collect();
        if self.distinct {
            rows.sort_by_key(|row| {
                crate::interrupt::point();
                &row[..arity]
            });
            rows.dedup_by_key(|row| &row[..arity]);
        }
        rows.sort_by(|a, b| {
            crate::interrupt::point();
            let mut keys = self.order.iter().zip(a[arity..].iter().zip(&b[arity..]));
            keys.find_map(|(order, (a, b))| Some(order.compare(a, b)).filter(|o| o.is_ne())).unwrap_or(Ordering::Equal)
        });
        rows
    }
}

struct Buffered {
    call: Arc<Call>,
    /// Each group's rows, one after another.
    groups: Vec<Vec<Value>>,
    heap_bytes: usize,
}

fn bytes_of(value: &Value) -> usize {
    size_of::<Value>() + value.heap_bytes()
}

impl Buffered {
    fn keep(&mut self, group: usize, values: impl Iterator<Item = Value>) {
        let kept = &mut self.groups[group];
        let capacity = kept.capacity();
        for value in values {
            crate::interrupt::point();
            self.heap_bytes += bytes_of(&value);
            kept.push(value);
        }
        // Duplicates go whenever the list has had to grow, and its new room then lasts for as many rows again.
        if self.call.distinct && kept.capacity() > capacity.max(BATCH_ROWS) {
            self.heap_bytes -= kept.iter().map(bytes_of).sum::<usize>();
            *kept = self.call.arranged(kept).concat();
            kept.reserve_exact(kept.len().max(BATCH_ROWS));
            self.heap_bytes += kept.iter().map(bytes_of).sum::<usize>();
        }
    }
}

impl Accumulator for Buffered {
    fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups, Vec::new);
    }

    fn update(&mut self, groups: Groups<'_>, args: &[Column]) -> Result<()> {
        (0..groups.rows()).for_each(|row| self.keep(groups.of(row), args.iter().map(|arg| arg.get(row))));
        Ok(())
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        for (row, &group) in groups.iter().enumerate() {
            self.keep(group as usize, states[0].get(row).as_record().unwrap_or_default().iter().cloned());
        }
        Ok(())
    }

    fn into_states(self: Box<Self>) -> Result<Vec<Vector>> {
        let states: Vec<_> = self.groups.into_iter().map(|values| Value::Record(values.into())).collect();
        Ok(vec![Vector::new(states, None)])
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        let mut accumulator = (self.call.function.create)();
        accumulator.grow(self.groups.len());
        let groups = self.groups.iter().zip(0u32..);
        let mut rows =
            groups.flat_map(|(values, group)| self.call.arranged(values).into_iter().map(move |r| (group, r)));
        loop {
            let (groups, rows): (Vec<u32>, Vec<&[Value]>) = rows.by_ref().take(BATCH_ROWS).unzip();
            if rows.is_empty() {
                return accumulator.finish();
            }
            let column = |(arg, &physical): (usize, &Physical)| {
                Column::from(Vector::from_values(physical, rows.iter().map(|row| &row[arg])))
            };
            let args: Vec<_> = self.call.arguments.iter().enumerate().map(column).collect();
            accumulator.update(Groups::Each(&groups), &args)?;
        }
    }

    fn bytes(&self) -> usize {
        self.groups.capacity() * size_of::<Vec<Value>>() + self.heap_bytes
    }
}
