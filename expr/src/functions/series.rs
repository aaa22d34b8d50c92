//! `generate_series`.

use std::cmp::Ordering;
use std::sync::Arc;

use super::adapter::{Call, Context, set_of};
use super::overload::Binder;
use super::{Overload, Registry};
use crate::temporal::{Timestamp, Timestamptz, Zone};
use crate::{Field, Interval, Numeric, Result, RowSet, SetFunction, SetSize, SqlType, Value, VectorBuilder, bail};

pub fn register(functions: &mut Registry) {
    let name = "generate_series";
    functions.set_returning(name, "The values from a start to a stop, by a step that defaults to 1.");
    for count in [2, 3] {
        for ty in [SqlType::Int4, SqlType::Int8] {
            functions.more(name).overload(Overload::new(
                vec![ty.clone().into(); count],
                ty.into(),
                Binder::Set(Box::new(integers)),
            ));
        }
        functions.more(name).overload(set_of(vec![SqlType::Numeric; count], SqlType::Numeric, numerics));
    }
    for ty in [SqlType::Timestamp, SqlType::Timestamptz] {
        functions.more(name).overload(set_of([ty.clone(), ty.clone(), SqlType::Interval], ty, times));
    }
    let zoned = [SqlType::Timestamptz, SqlType::Timestamptz, SqlType::Interval, SqlType::Text];
    functions.more(name).overload(set_of(zoned, SqlType::Timestamptz, times));
}

/// Goes from `start` for as long as `stop` is not passed. `direction` is the step compared with zero.
fn series<T: Ord + Clone>(
    start: T,
    stop: T,
    direction: Ordering,
    next: impl Fn(&T) -> Result<T>,
    value: fn(T) -> Value,
) -> Result<impl Iterator<Item = Result<Value>>> {
    check_step(direction)?;
    let all = std::iter::successors(Some(Ok(start)), move |last| last.as_ref().ok().map(&next));
    let within = all.take_while(move |item| item.as_ref().map_or(true, |item| item.cmp(&stop) != direction));
    Ok(within.map(move |item| item.map(value)))
}

fn integers(call: &Call) -> Result<SetFunction> {
    let open = |args: &[Value]| {
        let bounds = [0, 1, 2].map(|position| args.get(position).map_or(Some(1), Value::as_int));
        let [Some(start), Some(stop), Some(step)] = bounds else { return Ok(Box::<Integers>::default() as _) };
        check_step(step.cmp(&0))?;
        let left = if (stop - start).signum() == -step.signum() { 0 } else { (stop - start) / step + 1 };
        Ok(Box::new(Integers { next: start as i64, step: step as i64, left }) as Box<dyn RowSet>)
    };
    let columns = vec![Field { name: call.name.into(), ty: call.ty.clone() }];
    Ok(SetFunction { name: call.name.into(), columns, size: SetSize::Steps, open: Arc::new(open) })
}

#[derive(Default)]
struct Integers {
    next: i64,
    step: i64,
    left: i128,
}

impl RowSet for Integers {
    fn fill(&mut self, columns: &mut [VectorBuilder], limit: usize) -> Result<usize> {
        let count = self.left.min(limit as i128) as i64;
        // Only a value past the last can wrap.
        let value = |number: i64| self.next.wrapping_add(self.step.wrapping_mul(number));
        columns[0].extend_integers((0..count).map(value));
        (self.next, self.left) = (value(count), self.left - i128::from(count));
        Ok(count as usize)
    }
}

fn check_step(direction: Ordering) -> Result<()> {
    if direction.is_eq() {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot equal zero");
    }
    Ok(())
}

fn numerics(args: &[Value], context: &Context) -> Result<impl Iterator<Item = Result<Value>> + use<>> {
    let [start, stop, step] = [0, 1, 2].map(|position| match (args.get(position), context.types.get(position)) {
        (Some(Value::Numeric(value)), _) => value.clone(),
        (Some(Value::Int(units)), Some(SqlType::Decimal { scale, .. })) => Numeric::new(*units, (*scale).into()),
        _ => Numeric::from(1),
    });
    if !(start.is_finite() && stop.is_finite() && step.is_finite()) {
        bail!(INVALID_PARAMETER_VALUE, "the start, stop and step of a series cannot be NaN or infinity");
    }
    series(start, stop, step.signum().cmp(&0), move |last| last.add(&step), Value::Numeric)
}

fn times(args: &[Value], context: &Context) -> Result<impl Iterator<Item = Result<Value>> + use<>> {
    let [start, stop] = [0, 1].map(|position| args[position].as_int().unwrap_or(0) as i64);
    let step = if let Value::Interval(step) = args[2] { step } else { Interval::default() };
    if !step.is_finite() {
        bail!(INVALID_PARAMETER_VALUE, "step size cannot be infinite");
    }
    let named =
        args.get(3).and_then(Value::as_text).map(|name| Zone::named_in(name, &context.env.time_zone)).transpose()?;
    let zone = named.or_else(|| (context.ty == SqlType::Timestamptz).then(|| context.env.time_zone.clone()));
    let next = move |&last: &i64| match &zone {
        Some(zone) => Ok(Timestamptz(last).plus(step, zone)?.0),
        None => Ok(Timestamp(last).plus(step)?.0),
    };
    series(start, stop, step.nominal_micros().cmp(&0), next, Value::int)
}
