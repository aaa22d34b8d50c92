//! Computes an aggregation's keys and each call's arguments. Calls with the same FILTER share it, and their common parts.

use std::ops::Range;

use veer_expr::{Attribute, AttributeSet, Batch, Buffer, Column, Evaluator, Expr, Predicate, Result};
use veer_planner::plan::{AggregateCall, Output};

use crate::pipeline::positions;

pub(super) struct Inputs {
    /// The first has no condition, and its expressions start with the keys.
    filters: Vec<Filter>,
    /// For each call, its filter, and its arguments among the expressions of that.
    calls: Vec<(usize, Range<usize>)>,
}

struct Filter {
    condition: Option<Predicate>,
    /// The columns that its expressions read.
    inputs: Vec<usize>,
    exprs: Evaluator,
}

/// For one batch.
pub(super) struct Arguments<'a> {
    /// For each filter, the rows that passed unless all did, and the values of its expressions for those.
    pub filters: Vec<(Option<Buffer<u32>>, Vec<Column>)>,
    pub calls: &'a [(usize, Range<usize>)],
}

impl Inputs {
    pub fn new(keys: &[Output], calls: &[(Attribute, AggregateCall)], layout: &[Attribute]) -> Inputs {
        let mut filters: Vec<(Expr, Vec<Expr>)> =
            vec![(Expr::boolean(true), keys.iter().map(|(_, key)| key.clone()).collect())];
        let calls = calls.iter().map(|(_, call)| {
            let known = filters.iter().position(|(filter, _)| *filter == call.filter && !filter.is_volatile());
            let filter = known.unwrap_or_else(|| {
                filters.push((call.filter.clone(), Vec::new()));
                filters.len() - 1
            });
            let first = filters[filter].1.len();
            filters[filter].1.extend(call.args.iter().chain(call.order.iter().map(|key| &key.expr)).cloned());
            (filter, first..filters[filter].1.len())
        });
        let calls = calls.collect();
        let compiled = filters.iter().enumerate().map(|(number, (filter, exprs))| {
            let read: AttributeSet = exprs.iter().flat_map(Expr::attributes).cloned().collect();
            let read = Vec::from_iter(read);
            let condition = (number > 0).then(|| Predicate::new(filter, layout));
            Filter { condition, inputs: positions(&read, layout), exprs: Evaluator::new(exprs, &read) }
        });
        Inputs { filters: compiled.collect(), calls }
    }

    pub fn evaluate(&mut self, batch: &Batch) -> Result<Arguments<'_>> {
        let filters = self.filters.iter_mut().map(|Filter { condition, inputs, exprs }| {
            let rows = condition.as_mut().map(|condition| condition.select(batch)).transpose()?;
            let (rows, inputs) = (rows.filter(|rows| rows.len() < batch.rows).map(Buffer::from), batch.project(inputs));
            let values = exprs.evaluate(&rows.as_ref().map(|rows| inputs.select(rows)).unwrap_or(inputs))?;
            Ok((rows, values))
        });
        Ok(Arguments { filters: filters.collect::<Result<_>>()?, calls: &self.calls })
    }
}
