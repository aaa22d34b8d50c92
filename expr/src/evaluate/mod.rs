//! Runs expressions over batches.
//!
//! Expressions compile to a list of steps in which equal parts appear once. A part that must not see every row,
//! such as an arm of a CASE, is an evaluator of its own that runs on a selection.

mod compare;
mod conditional;
mod in_list;
mod logic;
mod per_entry;
mod per_period;
mod predicate;

use foldhash::HashMap;

pub use compare::compare;
pub use logic::true_flags;
pub use predicate::Predicate;

use self::conditional::{Case, Coalesce};
use self::in_list::ValueSet;
use self::logic::Connective;
use self::per_entry::PerEntry;
use self::per_period::PerPeriod;
use crate::{
    Attribute, Batch, Buffer, Column, Comparison, Expr, Kernel, Op, Physical, Result, Value, Vector, with_stack,
};

/// Holds caches, so each thread has its own.
pub struct Evaluator {
    steps: Vec<Step>,
    outputs: Vec<(usize, Physical)>,
}

/// Operands are the numbers of earlier steps.
enum Step {
    Input(usize),
    Literal(Vector),
    Call(Kernel, Vec<usize>),
    Compare(Comparison, usize, usize),
    InList(ValueSet, usize),
    Not(usize),
    IsNull(usize),
    Connective(Connective),
    Case(Case),
    Coalesce(Coalesce),
    PerEntry(PerEntry, usize),
    PerPeriod(PerPeriod, usize),
}

/// The results that may serve many rows. The evaluator inside each kind has less, or they would nest without end.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reuse {
    Nothing,
    Periods,
    EntriesAndPeriods,
}

impl Evaluator {
    /// `layout` names the columns of the batches to come.
    pub fn new(exprs: &[Expr], layout: &[Attribute]) -> Evaluator {
        Evaluator::compile(exprs, layout, Reuse::EntriesAndPeriods)
    }

    fn compile(exprs: &[Expr], layout: &[Attribute], reuse: Reuse) -> Evaluator {
        let mut compiler = Compiler { layout, reuse, steps: Vec::new(), known: HashMap::default() };
        let outputs = exprs.iter().map(|expr| (compiler.step_for(expr), expr.ty().physical())).collect();
        Evaluator { steps: compiler.steps, outputs }
    }

    pub fn evaluate(&mut self, batch: &Batch) -> Result<Vec<Column>> {
        // Without rows, not even a constant may raise.
        if batch.rows == 0 {
            return Ok(self.outputs.iter().map(|&(_, physical)| Vector::from_values(physical, []).into()).collect());
        }
        let mut results = Results(Vec::with_capacity(self.steps.len()));
        for step in &mut self.steps {
            let column = step.run(batch, &mut results)?;
            results.0.push((column, None));
            crate::interrupt::point();
        }
        Ok(self.outputs.iter().map(|&(step, _)| results.0[step].0.clone()).collect())
    }

    /// The value of an expression that reads no column.
    pub fn constant(expr: &Expr) -> Result<Value> {
        Ok(Evaluator::new(std::slice::from_ref(expr), &[]).evaluate(&Batch::new(Vec::new(), 1))?[0].get(0))
    }
}

/// Each step's column, and its unindexed form once some step has asked for that.
struct Results(Vec<(Column, Option<Column>)>);

impl Results {
    fn unindexed(&mut self, step: usize) -> Column {
        let (column, unindexed) = &mut self.0[step];
        unindexed.get_or_insert_with(|| column.unindexed()).clone()
    }
}

impl Step {
    fn run(&mut self, batch: &Batch, results: &mut Results) -> Result<Column> {
        Ok(match self {
            Step::Input(position) => batch.columns[*position].clone(),
            Step::Literal(value) => Column::Constant { value: value.clone(), rows: batch.rows },
            Step::Call(kernel, args) => {
                kernel(&args.iter().map(|&arg| results.unindexed(arg)).collect::<Vec<_>>(), batch.rows)?
            }
            Step::Compare(comparison, left, right) => {
                compare(&results.unindexed(*left), *comparison, &results.unindexed(*right)).into()
            }
            Step::InList(set, arg) => set.test(&results.unindexed(*arg).flatten()).into(),
            Step::Not(arg) => logic::not(&results.unindexed(*arg).flatten()).into(),
            Step::IsNull(arg) => logic::is_null(&results.0[*arg].0),
            Step::Connective(connective) => connective.evaluate(batch)?.into(),
            Step::Case(case) => case.evaluate(batch)?,
            Step::Coalesce(coalesce) => coalesce.evaluate(batch)?,
            Step::PerPeriod(per_period, input) => per_period.evaluate(results.unindexed(*input))?,
            Step::PerEntry(per_entry, input) => match per_entry.through_entries(&results.0[*input].0) {
                Some(column) => column,
                None => per_entry.per_row(results.unindexed(*input))?,
            },
        })
    }
}

struct Compiler<'a> {
    layout: &'a [Attribute],
    reuse: Reuse,
    steps: Vec<Step>,
    known: HashMap<Expr, usize>,
}

impl Compiler<'_> {
    fn step_for(&mut self, expr: &Expr) -> usize {
        if let Some(&step) = self.known.get(expr) {
            return step;
        }
        let step = with_stack(|| self.translate(expr));
        self.steps.push(step);
        if !expr.is_volatile() {
            self.known.insert(expr.clone(), self.steps.len() - 1);
        }
        self.steps.len() - 1
    }

    fn translate(&mut self, expr: &Expr) -> Step {
        let (args, layout, reuse) = (expr.args(), self.layout, self.reuse);
        let branch = |expr: &Expr| Branch::new(expr, layout, reuse);
        match (expr.op(), expr.attributes()) {
            (Op::Attribute(attribute), _) => Step::Input(position_of(attribute, layout)),
            (Op::Literal(value), _) => Step::Literal(Vector::from_values(expr.ty().physical(), [value])),
            (_, [only]) if reuse == Reuse::EntriesAndPeriods && !expr.is_volatile() => {
                Step::PerEntry(PerEntry::new(expr), self.step_for(&only.into()))
            }
            _ if let Some((per_period, operand)) = (reuse >= Reuse::Periods).then(|| PerPeriod::of(expr)).flatten() => {
                Step::PerPeriod(per_period, self.step_for(&operand))
            }
            (Op::Call(function) | Op::Cast(function), _) => {
                Step::Call(function.kernel.clone(), args.iter().map(|arg| self.step_for(arg)).collect())
            }
            (Op::Compare(comparison), _) => {
                Step::Compare(*comparison, self.step_for(&args[0]), self.step_for(&args[1]))
            }
            (Op::InList(values), _) => {
                Step::InList(ValueSet::new(values, args[0].ty().physical()), self.step_for(&args[0]))
            }
            (Op::Not, _) => Step::Not(self.step_for(&args[0])),
            (Op::IsNull, _) => Step::IsNull(self.step_for(&args[0])),
            (Op::And, _) => Step::Connective(Connective::new(false, args.iter().map(branch).collect())),
            (Op::Or, _) => Step::Connective(Connective::new(true, args.iter().map(branch).collect())),
            (Op::Case, _) => Step::Case(Case::new(args.iter().map(branch).collect(), expr.ty().physical())),
            (Op::Coalesce, _) => Step::Coalesce(Coalesce::new(args.iter().map(branch).collect(), expr.ty().physical())),
        }
    }
}

/// Panics if the column is missing, which is a fault in the plan.
pub fn position_of(attribute: &Attribute, layout: &[Attribute]) -> usize {
    let position = layout.iter().position(|known| known == attribute);
    position.unwrap_or_else(|| panic!("column {attribute:?} is not among {layout:?}"))
}

/// One expression that can run on some rows of a batch.
struct Branch {
    inputs: Vec<usize>,
    evaluator: Evaluator,
    /// Whether running it on more rows than asked could be noticed.
    guarded: bool,
}

impl Branch {
    fn new(expr: &Expr, layout: &[Attribute], reuse: Reuse) -> Branch {
        Branch {
            inputs: expr.attributes().iter().map(|attribute| position_of(attribute, layout)).collect(),
            evaluator: Evaluator::compile(std::slice::from_ref(expr), expr.attributes(), reuse),
            guarded: expr.can_fail() || expr.is_volatile(),
        }
    }

    fn on_all(&mut self, batch: &Batch) -> Result<Column> {
        self.run(&batch.project(&self.inputs))
    }

    /// `rows` are ascending and distinct.
    fn on(&mut self, batch: &Batch, rows: &Buffer<u32>) -> Result<Column> {
        if rows.len() == batch.rows {
            return self.on_all(batch);
        }
        self.run(&batch.project(&self.inputs).select(rows))
    }

    fn run(&mut self, inputs: &Batch) -> Result<Column> {
        Ok(with_stack(|| self.evaluator.evaluate(inputs))?.swap_remove(0))
    }
}

impl Drop for Branch {
    fn drop(&mut self) {
        crate::drop_with_stack(|| self.evaluator.steps.clear());
    }
}
