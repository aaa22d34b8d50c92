//! Runs a costly function of a date once for each day, and one of a timestamp once for each day, hour or minute, if that is
//! all that it looks at. The results serve later batches too, as the entries of a dictionary.

use std::ops::Range;
use std::sync::Arc;

use super::Evaluator;
use crate::{Attribute, Batch, Column, Expr, Op, Physical, Result, SqlType, Vector, VectorBuilder};

/// Ninety years of days.
const MOST_ENTRIES: i64 = 1 << 15;

pub(super) struct PerPeriod {
    evaluator: Evaluator,
    physical: Physical,
    length: i64,
    /// The numbers of some periods. The entries are their results, and then the result for NULL.
    known: Option<(Range<i64>, Arc<Vector>)>,
    /// The rows so far, less the entries that were computed. So the entries never cost more than the rows would have.
    credit: i64,
}

impl PerPeriod {
    /// Also gives the part of `expr` that it is a function of.
    pub fn of(expr: &Expr) -> Option<(PerPeriod, Expr)> {
        if expr.ty().physical() != Physical::Bytes || expr.is_volatile() {
            return None;
        }
        let (operand, length) = operand(expr)?;
        let input = Attribute::new("time", operand.ty().clone());
        let function = expr.replace(&mut |part| (part == operand).then(|| Expr::from(&input)));
        let evaluator = Evaluator::compile(&[function], &[input], super::Reuse::Nothing);
        Some((
            PerPeriod { evaluator, physical: operand.ty().physical(), length, known: None, credit: 0 },
            operand.clone(),
        ))
    }

    pub fn evaluate(&mut self, input: Column) -> Result<Column> {
        match self.through_entries(&input.flatten()) {
            Some(results) => Ok(results),
            None => self.per_row(input),
        }
    }

    fn per_row(&mut self, input: Column) -> Result<Column> {
        let rows = input.len();
        Ok(self.evaluator.evaluate(&Batch::new(vec![input], rows))?.swap_remove(0))
    }

    fn through_entries(&mut self, input: &Vector) -> Option<Column> {
        let times = input.as_i64()?;
        self.credit += times.len() as i64;
        let present = times.iter().enumerate().filter(|(row, _)| input.is_valid(*row)).map(|(_, &at)| (at, at));
        let (earliest, latest) = present.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        // An infinity is unlike the rest of its period.
        let limit = if self.physical == Physical::I32 { 1 << 30 } else { 1 << 61 };
        if earliest < -limit || latest > limit {
            return None;
        }
        let wanted = earliest.div_euclid(self.length)..latest.div_euclid(self.length) + 1;
        if self.known.as_ref().is_none_or(|(known, _)| wanted.start < known.start || wanted.end > known.end) {
            self.compute(wanted)?;
        }
        let (periods, entries) = self.known.as_ref()?;
        let (start, null) = (periods.start * self.length, entries.len() as u32 - 1);
        let index = |(row, &at): (usize, &i64)| match (input.is_valid(row), self.length) {
            (false, _) => null,
            (true, 1) => (at - start) as u32,
            (true, length) => ((at - start) as u64 / length as u64) as u32,
        };
        Some(Column::Indexed { indices: times.iter().enumerate().map(index).collect(), entries: entries.clone() })
    }

    fn compute(&mut self, wanted: Range<i64>) -> Option<()> {
        let with_known = self.known.as_ref().map(|(known, _)| known.start.min(wanted.start)..known.end.max(wanted.end));
        // In sorted rows, the earlier periods never come again.
        let needed =
            with_known.filter(|both| both.end - both.start <= 2 * (wanted.end - wanted.start)).unwrap_or(wanted);
        let slack = (needed.end - needed.start) / 8 + 8;
        let periods = needed.start - slack..needed.end + slack;
        let count = Some(periods.end - periods.start).filter(|&count| count <= MOST_ENTRIES.min(self.credit / 2))?;
        self.credit -= 2 * count;
        let mut starts = VectorBuilder::with_capacity(self.physical, count as usize + 1);
        starts.extend_integers(periods.clone().map(|period| period * self.length));
        starts.push_null();
        // A period that no row lies in may raise an error.
        let entries = self.per_row(starts.finish().into()).ok()?.flatten();
        self.known = Some((periods, Arc::new(entries)));
        Some(())
    }
}

/// The date or timestamp on which alone `expr` depends, through calls and casts, and the length of its periods.
fn operand(mut expr: &Expr) -> Option<(&Expr, i64)> {
    let mut found = None;
    while let Op::Call(function) | Op::Cast(function) = expr.op() {
        let mut varying = expr.args().iter().filter(|arg| !arg.is_constant());
        let (Some(arg), None) = (varying.next(), varying.next()) else { break };
        // As in `repeat`, the number could make the result for a period without rows huge.
        let is_count = matches!(arg.ty(), SqlType::Int4 | SqlType::Int8) && matches!(expr.op(), Op::Call(_));
        if is_count && matches!(expr.ty().physical(), Physical::Bytes | Physical::Boxed) {
            break;
        }
        if *arg.ty() == SqlType::Date {
            return Some((arg, 1));
        }
        found = found.or(function.properties.period.map(|length| (arg, length.get())));
        expr = arg;
    }
    found
}
