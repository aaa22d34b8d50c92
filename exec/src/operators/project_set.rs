//! Set-returning functions.

use veer_expr::{
    Attribute, BATCH_ROWS, Batch, Column, Evaluator, Lists, Result, RowSet, SetSize, Value, Vector, VectorBuilder,
};
use veer_planner::RunningPlan;
use veer_planner::plan::SetCall;

use crate::pipeline::{Flow, Transform, positions};

pub fn expanded(flow: Flow, calls: &[SetCall], ordinality: Option<&Attribute>, plan: &RunningPlan) -> Flow {
    let (calls, layout) = (calls.to_vec(), plan.inputs[0].columns.clone());
    let results = calls.iter().flat_map(|call| &call.columns).chain(ordinality);
    let outputs = positions(&plan.columns, &layout.iter().chain(results).cloned().collect::<Vec<_>>());
    flow.through(Some(&plan.metrics), move || {
        let call = |call: &SetCall| Call {
            evaluator: Evaluator::new(&call.args, &layout),
            definition: call.clone(),
            args: Vec::new(),
            open: None,
        };
        let calls = calls.iter().map(call).collect();
        Expansion { calls, outputs: outputs.clone(), input: Batch::default(), row: 0, given: 0 }
    })
    .fanning_out(plan.estimated_rows)
}

struct Expansion {
    calls: Vec<Call>,
    outputs: Vec<usize>,
    input: Batch,
    /// The input row at hand, and the rows given for it so far.
    row: usize,
    given: i64,
}

struct Call {
    definition: SetCall,
    evaluator: Evaluator,
    args: Vec<Column>,
    /// `None` once it has ended for the row at hand.
    open: Option<Box<dyn RowSet>>,
}

impl Call {
    fn lists(&self) -> Option<&Lists> {
        let [Column::Flat(arrays)] = &self.args[..] else { return None };
        arrays.as_lists().filter(|_| self.definition.function.size == SetSize::Elements)
    }
}

impl Expansion {
    /// The same as [`Expansion::fill`], if every call unnests packed lists. It copies no element.
    fn fill_from_lists(&mut self) -> Option<Batch> {
        let lists: Vec<&Lists> = self.calls.iter().map(Call::lists).collect::<Option<_>>()?;
        let (mut sources, mut offsets) = (Vec::with_capacity(BATCH_ROWS), Vec::with_capacity(BATCH_ROWS));
        while sources.len() < BATCH_ROWS && self.row < self.input.rows {
            let longest = lists.iter().map(|lists| lists.spans[self.row].length).max()?;
            let end = longest.min(self.given as u32 + BATCH_ROWS as u32);
            for offset in self.given as u32..end {
                sources.push(self.row as u32);
                offsets.push(offset);
            }
            (self.row, self.given) = if end == longest { (self.row + 1, 0) } else { (self.row, end.into()) };
        }
        let elements = lists.iter().map(|lists| {
            let spans = &*lists.spans;
            let position = |(&row, &offset): (&u32, &u32)| {
                (offset < spans[row as usize].length).then(|| spans[row as usize].start + offset)
            };
            lists.pick(sources.iter().zip(&offsets).map(position))
        });
        let mut results: Vec<Column> = elements.collect();
        results.push(Vector::new(offsets.iter().map(|&offset| i64::from(offset) + 1).collect::<Vec<_>>(), None).into());
        let mut batch = self.input.select(&sources.into());
        batch.columns.extend(results);
        Some(batch.project(&self.outputs))
    }

    fn fill(&mut self) -> Result<Batch> {
        if let Some(batch) = self.fill_from_lists() {
            return Ok(batch);
        }
        let builders =
            |call: &Call| call.definition.columns.iter().map(|c| VectorBuilder::new(c.ty().physical())).collect();
        let mut results: Vec<Vec<VectorBuilder>> = self.calls.iter().map(builders).collect();
        let (mut sources, mut ordinality) = (Vec::new(), Vec::new());
        while sources.len() < BATCH_ROWS && self.row < self.input.rows {
            let room = BATCH_ROWS - sources.len();
            let mut longest = 0;
            for (call, columns) in self.calls.iter_mut().zip(&mut results) {
                if self.given == 0 {
                    let args: Vec<Value> = call.args.iter().map(|arg| arg.get(self.row)).collect();
                    call.open = Some((call.definition.function.open)(&args)?);
                }
                let filled = call.open.as_mut().map_or(Ok(0), |open| open.fill(columns, room))?;
                call.open.take_if(|_| filled < room);
                longest = longest.max(filled);
            }
            sources.resize(sources.len() + longest, self.row as u32);
            ordinality.extend(self.given + 1..=self.given + longest as i64);
            for column in results.iter_mut().flatten() {
                (column.len()..sources.len()).for_each(|_| column.push_null());
            }
            (self.row, self.given) =
                if longest < room { (self.row + 1, 0) } else { (self.row, self.given + room as i64) };
        }
        let mut batch = self.input.select(&sources.into());
        batch.columns.extend(results.into_iter().flatten().map(|column| Column::from(column.finish())));
        batch.columns.push(Vector::new(ordinality, None).into());
        Ok(batch.project(&self.outputs))
    }
}

impl Transform for Expansion {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        for call in &mut self.calls {
            call.args = call.evaluator.evaluate(&batch)?.iter().map(Column::unindexed).collect();
        }
        (self.input, self.row, self.given) = (batch, 0, 0);
        self.fill()
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        (self.row < self.input.rows).then(|| self.fill()).transpose()
    }
}
