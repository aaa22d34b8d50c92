//! `year` and its kin, and `date_diff`.

use crate::SqlType::{Float8, Int8, Text};
use crate::cast::{CastContext, cast};
use crate::functions::adapter::{Call, Prepare, Prepared, rewrite, rowwise};
use crate::functions::{Registry, call};
use crate::temporal::{DAY_NAMES, Date, MICROS_PER_SECOND, MONTH_NAMES, Time, Timestamp, Timestamptz, Unit};
use crate::{Environment, Expr, Result, SqlType, Value, error};

/// A function, and the field of `extract` that it gives.
const FIELDS: [(&str, &str); 20] = [
    ("century", "century"),
    ("day", "day"),
    ("dayofmonth", "day"),
    ("dayofweek", "dow"),
    ("dayofyear", "doy"),
    ("decade", "decade"),
    ("hour", "hour"),
    ("isodow", "isodow"),
    ("isoyear", "isoyear"),
    ("microsecond", "microsecond"),
    ("millennium", "millennium"),
    ("millisecond", "millisecond"),
    ("minute", "minute"),
    ("month", "month"),
    ("quarter", "quarter"),
    ("second", "second"),
    ("week", "week"),
    ("weekday", "dow"),
    ("weekofyear", "week"),
    ("year", "year"),
];
const MOMENTS: [SqlType; 3] = [SqlType::Date, SqlType::Timestamp, SqlType::Timestamptz];

pub fn register(functions: &mut Registry) {
    for (name, field) in FIELDS {
        let description = if field == "dow" { "From 0 for Sunday." } else { "That field, as a whole number." };
        functions.scalar(name, description);
        let unit = Unit::parse(field).expect("it is a field");
        let spans = [(SqlType::Time, unit < Unit::Day), (SqlType::Interval, unit <= Unit::Millennium)];
        for ty in MOMENTS.into_iter().chain(spans.into_iter().filter(|(_, has_it)| *has_it).map(|(ty, _)| ty)) {
            functions.more(name).overload(rewrite([ty], Int8, move |call| whole_field(field, unit, call)));
        }
    }
    functions.scalar("epoch", "The seconds since 1970, or those of a time or an interval.");
    for ty in MOMENTS.into_iter().chain([SqlType::Time, SqlType::Interval]) {
        let seconds = |it: &Call| call("date_part", vec![text("epoch"), it.args[0].clone()], it.env);
        functions.more("epoch").overload(rewrite([ty], Float8, seconds));
    }

    let of_date = |name: &'static str| {
        move |it: &Call| {
            call(name, vec![cast(it.args[0].clone(), &SqlType::Date, CastContext::Explicit, it.env)?], it.env)
        }
    };
    let day_name = |day: Date| day.is_finite().then(|| DAY_NAMES[day.day_of_week() as usize].to_owned());
    let month_name = |day: Date| day.is_finite().then(|| MONTH_NAMES[day.civil().month as usize - 1].to_owned());
    functions.scalar("dayname", "Such as `Sunday`.").overload(rowwise(day_name).linear());
    functions.scalar("monthname", "Such as `December`.").overload(rowwise(month_name).linear());
    functions.scalar("last_day", "The last day of the month.").overload(rowwise(last_day).linear());
    for (name, result) in [("dayname", Text), ("monthname", Text), ("last_day", SqlType::Date)] {
        for ty in [SqlType::Timestamp, SqlType::Timestamptz] {
            functions.more(name).overload(rewrite([ty], result.clone(), of_date(name)));
        }
    }

    for name in ["date_diff", "datediff"] {
        let of_dates =
            |step: Prepared<Step>, start: Date, end: Date| step.get()?.between(start.midnight()?, end.midnight()?);
        let of_times = |step: Prepared<Step>, start: Time, end: Time| match step.get()? {
            step @ Step(unit) if *unit < Unit::Day => step.between(Timestamp(start.0), Timestamp(end.0)),
            _ => Err(error!(FEATURE_NOT_SUPPORTED, "a unit of a day or more is not supported for type time")),
        };
        functions
            .scalar(
                name,
                "How many boundaries of a unit lie between a start and an end. Weeks are whole runs of seven days.",
            )
            .overload(rowwise(of_dates).linear())
            .overload(
                rowwise(|step: Prepared<Step>, start: Timestamp, end: Timestamp| step.get()?.between(start, end))
                    .linear(),
            )
            .overload(rowwise(between_instants).linear())
            .overload(rowwise(of_times).linear());
    }
}

fn text(text: &str) -> Expr {
    Expr::literal(Value::text(text), Text)
}

fn whole_field(field: &str, unit: Unit, it: &Call) -> Result<Expr> {
    let mut of = it.args[0].clone();
    if *of.ty() == SqlType::Date && unit < Unit::Day {
        of = cast(of, &SqlType::Timestamp, CastContext::Implicit, it.env)?;
    }
    let mut number = call("extract", vec![text(field), of], it.env)?;
    if matches!(unit, Unit::Second | Unit::Millisecond) {
        number = call("trunc", vec![number], it.env)?;
    }
    cast(number, &Int8, CastContext::Explicit, it.env)
}

fn last_day(day: Date) -> Result<Option<Date>> {
    let last = |civil: crate::temporal::Civil| {
        crate::temporal::Civil { day: crate::temporal::days_in_month(civil.year, civil.month), ..civil }.date()
    };
    day.is_finite().then(|| last(day.civil())).transpose()
}

/// Below a day it is elapsed time that counts, even across a change of the clocks.
fn between_instants(
    env: &Environment,
    step: Prepared<Step>,
    start: Timestamptz,
    end: Timestamptz,
) -> Result<Option<i64>> {
    let (step, zone) = (step.get()?, &env.time_zone);
    let (first, mut last) = (zone.local(start)?, zone.local(end)?);
    if step.0 < Unit::Day && first.is_finite() && last.is_finite() {
        last.0 += i64::from(zone.offset_at(start) - zone.offset_at(end)) * MICROS_PER_SECOND;
    }
    step.between(first, last)
}

#[derive(Clone)]
struct Step(Unit);

impl Prepare for Step {
    fn prepare(name: &str) -> Result<Step> {
        match Unit::parse(name) {
            Some(Unit::Epoch) => Ok(Step(Unit::Second)),
            Some(Unit::DayOfWeek | Unit::IsoDayOfWeek | Unit::DayOfYear | Unit::Julian) => Ok(Step(Unit::Day)),
            Some(unit) if unit <= Unit::IsoYear => Ok(Step(unit)),
            _ => Err(error!(INVALID_PARAMETER_VALUE, "unit \"{name}\" not recognized for date_diff")),
        }
    }
}

impl Step {
    fn between(&self, start: Timestamp, end: Timestamp) -> Result<Option<i64>> {
        if !start.is_finite() || !end.is_finite() {
            return Ok(None);
        }
        let count = self.number(end).checked_sub(self.number(start));
        let count = count.ok_or_else(|| error!(NUMERIC_VALUE_OUT_OF_RANGE, "bigint out of range"))?;
        Ok(Some(if self.0 == Unit::Week { count / 7 } else { count }))
    }

    /// That of the unit which `at` lies in, or for weeks that of the day.
    fn number(&self, at: Timestamp) -> i64 {
        let months = || i64::from(at.date().civil().year) * 12 + i64::from(at.date().civil().month) - 1;
        match self.0 {
            Unit::Day | Unit::Week => at.date().0.into(),
            Unit::Month => months(),
            Unit::Quarter => months().div_euclid(3),
            Unit::Year => months().div_euclid(12),
            Unit::Decade => months().div_euclid(12) / 10,
            Unit::Century => months().div_euclid(12) / 100,
            Unit::Millennium => months().div_euclid(12) / 1000,
            Unit::IsoYear => at.date().iso_week().0.into(),
            unit => at.0.div_euclid(unit.micros().expect("the rest are shorter than a day")),
        }
    }
}
