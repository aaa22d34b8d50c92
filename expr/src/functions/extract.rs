//! The fields of dates, times and intervals: `extract`, `date_part` and `date_trunc`.

use super::Registry;
use super::adapter::{Call, Context, Prepare, Prepared, Units, rowwise};
use super::date_kernels::{by_day, of_dates, of_micros};
use super::scalar::Adapted;
use crate::cast::{CastContext, cast};
use crate::temporal::{
    Civil, Date, JULIAN_EPOCH, MICROS_PER_DAY, MICROS_PER_HOUR, Time, Timestamp, Timestamptz, Timetz, Unit, Zone,
};
use crate::{Column, Environment, Error, Expr, Interval, Numeric, Result, SqlType, Value, error};

pub fn register(functions: &mut Registry) {
    functions.scalar("extract", "A field of a date, time or interval, such as `year`, `dow` or `epoch`.");
    functions.scalar("date_part", "Like `extract`, but as a float.");
    macro_rules! fields_of {
        ($($ty:ty),*) => {$(
            let field = |context: &Context, name: Prepared<Field>, of: $ty| name.get()?.of(of, context);
            functions.more("extract").overload(rowwise(field).linear().safe_when(has_field::<$ty>).special(whole_field::<$ty>));
            let float = move |context: &Context, name: Prepared<Field>, of: $ty| {
                Ok(field(context, name, of)?.map(|value: Numeric| value.to_f64()))
            };
            functions.more("date_part").overload(rowwise(float).linear().safe_when(has_field::<$ty>).special(at_midnight));
        )*};
    }
    fields_of!(Date, Time, Timetz, Timestamp, Timestamptz, Interval);

    let in_zone = |name: &Field, at: Timestamptz, zone: &Zone| {
        let truncated = name.truncate(zone.local(at)?, &SqlType::Timestamptz)?;
        match name.unit {
            // Within an hour that the clocks repeat, the offset stays.
            Some(unit) if unit < Unit::Day && at.utc().is_finite() => {
                Ok(Timestamptz(at.0 - (zone.local(at)?.0 - truncated.0)))
            }
            _ => zone.instant(truncated),
        }
    };
    functions
        .scalar(
            "date_trunc",
            "Rounds down to the start of a unit, such as `hour` or `month`, in an optional time zone.",
        )
        .overload(unzoned_truncation())
        .overload(
            rowwise(move |env: &Environment, name: Prepared<Field>, at: Timestamptz| {
                in_zone(name.get()?, at, &env.time_zone)
            })
            .safe_when(is_length)
            .monotone_when(|call| is_length(call) && call.env.time_zone.is_fixed())
            .special(|call| {
                (is_length(call) && is_unzoned(call))
                    .then(|| unzoned_truncation().bind(Call { args: call.args.clone(), ty: call.ty.clone(), ..*call }))
            }),
        )
        .overload(
            rowwise(move |env: &Environment, name: Prepared<Field>, at: Timestamptz, zone: Prepared<Zone>| {
                in_zone(name.get()?, at, zone.get()?.as_read_in(&env.time_zone))
            })
            .safe_when(|call| {
                is_length(call)
                    && call.literal(2).and_then(Value::as_text).is_some_and(|zone| Zone::named(zone).is_ok())
            }),
        )
        .overload(
            rowwise(|name: Prepared<Field>, span: Interval| {
                let name = name.get()?;
                let unit = name.unit.filter(|&unit| unit <= Unit::Millennium && unit != Unit::Week);
                Ok(span.truncated(unit.ok_or_else(|| name.not_a_length(&SqlType::Interval))?))
            })
            .safe_when(|call| is_length(call) && constant_unit(call) != Some(Unit::Week)),
        );
}

fn unzoned_truncation() -> Adapted {
    let whole_column = |args: &[Column], _| {
        let Column::Constant { value, .. } = &args[0] else { return None };
        let name = Field::prepare(value.get(0).as_text()?).ok()?;
        match name.unit? {
            Unit::Minute => of_micros(&args[1], |at| at - at.rem_euclid(60_000_000)),
            Unit::Hour => of_micros(&args[1], |at| at - at.rem_euclid(MICROS_PER_HOUR)),
            Unit::Day => of_micros(&args[1], |at| at - at.rem_euclid(MICROS_PER_DAY)),
            unit if unit < Unit::Day => None,
            _ => by_day(&args[1], |day| Some(name.truncate(day.midnight().ok()?, &SqlType::Timestamp).ok()?.0)),
        }
    };
    let truncate = rowwise(|name: Prepared<Field>, at: Timestamp| name.get()?.truncate(at, &SqlType::Timestamp));
    truncate.safe_when(is_length).monotone_when(is_length).shortcut(whole_column)
}

/// Whether the second argument is a timestamp whose fields are those of its stored value.
fn is_unzoned(call: &Call) -> bool {
    let (zone, ty) = (&call.env.time_zone, call.args[1].ty());
    *ty == SqlType::Timestamp || *ty == SqlType::Timestamptz && zone.is_fixed() && zone.offset_at(Timestamptz(0)) == 0
}

/// A field as the query names it.
#[derive(Clone)]
struct Field {
    name: String,
    unit: Option<Unit>,
}

impl Prepare for Field {
    fn prepare(name: &str) -> Result<Field> {
        Ok(Field { name: name.to_lowercase(), unit: Unit::parse(name) })
    }
}

impl Field {
    /// `date_trunc` does not know the names of the fields that only `extract` has.
    fn not_a_length(&self, ty: &SqlType) -> Error {
        let unit = self.unit.filter(|unit| !(Unit::DayOfWeek..=Unit::Epoch).contains(unit));
        Field { unit, ..self.clone() }.refused(ty)
    }

    fn refused(&self, ty: &SqlType) -> Error {
        match self.unit {
            Some(_) => error!(FEATURE_NOT_SUPPORTED, "unit \"{}\" not supported for type {ty}", self.name),
            None => error!(INVALID_PARAMETER_VALUE, "unit \"{}\" not recognized for type {ty}", self.name),
        }
    }

    #[inline]
    fn of<T: Fields>(&self, value: T, context: &Context) -> Result<Option<Numeric>> {
        let refused = || self.refused(&context.types[1]);
        let unit = self.unit.ok_or_else(refused)?;
        let Some(positive) = value.infinity() else {
            return value.field(unit, &context.env).ok_or_else(refused).map(Some);
        };
        // An infinite timestamp has NULL even for the fields of a zone, which a finite one refuses.
        if context.types[1] != SqlType::Timestamp || unit < Unit::Timezone {
            T::ZERO.field(unit, &context.env).ok_or_else(refused)?;
        }
        let grows = match unit {
            Unit::Year
            | Unit::Decade
            | Unit::Century
            | Unit::Millennium
            | Unit::IsoYear
            | Unit::Julian
            | Unit::Epoch => true,
            Unit::Hour | Unit::Day => context.types[1] == SqlType::Interval,
            _ => false,
        };
        Ok(grows.then_some(if positive { Numeric::INFINITY } else { Numeric::NEG_INFINITY }))
    }

    #[inline]
    fn truncate(&self, at: Timestamp, ty: &SqlType) -> Result<Timestamp> {
        let unit = self.unit.filter(|&unit| unit <= Unit::Millennium).ok_or_else(|| self.not_a_length(ty))?;
        if !at.is_finite() {
            return Ok(at);
        }
        if let Some(size) = unit.micros().or((unit == Unit::Day).then_some(MICROS_PER_DAY)) {
            return Ok(Timestamp(at.0.saturating_sub(at.0.rem_euclid(size))));
        }
        let Civil { year, month, .. } = at.date().civil();
        let (year, month) = match unit {
            Unit::Week => return at.date().start_of_week().midnight(),
            Unit::Month => (year, month),
            Unit::Quarter => (year, (month - 1) / 3 * 3 + 1),
            Unit::Decade => (year.div_euclid(10) * 10, 1),
            Unit::Century => ((year - 1).div_euclid(100) * 100 + 1, 1),
            Unit::Millennium => ((year - 1).div_euclid(1000) * 1000 + 1, 1),
            _ => (year, 1),
        };
        Civil { year, month, day: 1 }.date()?.midnight()
    }
}

/// Unlike `extract`, `date_part` gives a date the fields of its midnight.
fn at_midnight(call: &Call) -> Option<Result<Expr>> {
    (*call.args[1].ty() == SqlType::Date && !is_calendar_field(call)).then(|| {
        let midnight = cast(call.args[1].clone(), &SqlType::Timestamp, CastContext::Explicit, call.env)?;
        super::call(call.name, vec![call.args[0].clone(), midnight], call.env)
    })
}

fn constant_unit(call: &Call) -> Option<Unit> {
    Unit::parse(call.literal(0).and_then(Value::as_text)?)
}

fn has_field<T: Fields>(call: &Call) -> bool {
    constant_unit(call).is_some_and(|unit| T::ZERO.field(unit, call.env).is_some())
}

fn is_length(call: &Call) -> bool {
    constant_unit(call).is_some_and(|unit| unit <= Unit::Millennium)
}

fn is_calendar_field(call: &Call) -> bool {
    let dated = matches!(call.args[1].ty(), SqlType::Date | SqlType::Timestamp | SqlType::Timestamptz);
    dated && constant_unit(call).is_some_and(|unit| (Unit::Day..=Unit::IsoYear).contains(&unit))
}

/// A constant field that is a whole number is extracted as a decimal, which is far cheaper to compare and group by.
fn whole_field<T>(call: &Call) -> Option<Result<Expr>>
where
    T: Fields + for<'a> super::adapter::Arg<Item<'a> = T> + 'static,
{
    let of_clock = matches!(call.args[1].ty(), SqlType::Timestamp | SqlType::Timestamptz | SqlType::Time)
        && matches!(constant_unit(call), Some(Unit::Hour | Unit::Minute));
    if call.args[1].is_constant() || !is_calendar_field(call) && !of_clock {
        return None;
    }
    let whole = rowwise(|context: &Context, name: Prepared<Field>, value: T| match name.get()?.of(value, context)? {
        None => Ok(None),
        Some(number) => match number.parts() {
            Some((units, _)) => Ok(Some(Units(units))),
            None => Err(Error::unsupported("extracting an infinite field from a column").with_hint("Use date_part.")),
        },
    });
    let whole = match (constant_unit(call)?, call.args[1].ty()) {
        (Unit::Year, SqlType::Date) => whole.shortcut(|args, _| of_dates(&args[1], Civil::written_year)),
        (Unit::Month, SqlType::Date) => whole.shortcut(|args, _| of_dates(&args[1], |civil| civil.month as i32)),
        (Unit::Hour, _) if is_unzoned(call) => {
            whole.shortcut(|args, _| of_micros(&args[1], |at| at.div_euclid(MICROS_PER_HOUR).rem_euclid(24)))
        }
        (Unit::Minute, _) if is_unzoned(call) => {
            whole.shortcut(|args, _| of_micros(&args[1], |at| at.div_euclid(60_000_000).rem_euclid(60)))
        }
        (unit, ty) if unit >= Unit::Day && (is_unzoned(call) || *ty == SqlType::Date) => whole.shortcut(|args, _| {
            let unit = Unit::parse(args[0].get(0).as_text()?)?;
            by_day(&args[1], |day| calendar_field(day, unit)?.parts().map(|(units, _)| units as i64))
        }),
        _ => whole,
    };
    let is_year = |call: &Call| constant_unit(call) == Some(Unit::Year) && *call.args[1].ty() != SqlType::Timestamptz;
    let ty = SqlType::Decimal { precision: 7, scale: 0 };
    let is_finite = |call: &Call| {
        !constant_unit(call)
            .is_some_and(|unit| (Unit::Year..=Unit::Millennium).contains(&unit) || unit == Unit::IsoYear)
    };
    Some(whole.linear().safe_when(is_finite).monotone_when(is_year).bind(Call { args: call.args.clone(), ty, ..*call }))
}

trait Fields: Copy {
    const ZERO: Self;

    /// Whether it is the positive infinity, if it is one.
    fn infinity(self) -> Option<bool>;
    /// `None` if the type has no such field.
    fn field(self, unit: Unit, env: &Environment) -> Option<Numeric>;
}

#[inline]
fn whole(value: impl Into<i128>) -> Option<Numeric> {
    Some(value.into().into())
}

impl Fields for Date {
    const ZERO: Date = Date(0);

    fn infinity(self) -> Option<bool> {
        (!self.is_finite()).then_some(self.0 > 0)
    }

    #[inline]
    fn field(self, unit: Unit, _: &Environment) -> Option<Numeric> {
        calendar_field(self, unit)
    }
}

#[inline]
fn calendar_field(date: Date, unit: Unit) -> Option<Numeric> {
    let civil = date.civil();
    // There is no year, century or millennium zero.
    let ordinal = |year: i32, size: i32| whole((year - 1).div_euclid(size) + i32::from(year > 0));
    match unit {
        Unit::Day => whole(civil.day),
        Unit::Week => whole(date.iso_week().1),
        Unit::Month => whole(civil.month),
        Unit::Quarter => whole(civil.month.div_ceil(3)),
        Unit::Year => ordinal(civil.year, 1),
        Unit::Decade => whole(civil.year.div_euclid(10)),
        Unit::Century => ordinal(civil.year, 100),
        Unit::Millennium => ordinal(civil.year, 1000),
        Unit::DayOfWeek => whole(date.day_of_week()),
        Unit::IsoDayOfWeek => whole((date.day_of_week() + 6) % 7 + 1),
        Unit::DayOfYear => whole(date.day_of_year()),
        Unit::IsoYear => ordinal(date.iso_week().0, 1),
        Unit::Julian => whole(i64::from(date.0) + i64::from(JULIAN_EPOCH)),
        Unit::Epoch => whole(i64::from(date.0) * 86_400),
        _ => None,
    }
}

impl Fields for Time {
    const ZERO: Time = Time(0);

    fn infinity(self) -> Option<bool> {
        None
    }

    #[inline]
    fn field(self, unit: Unit, _: &Environment) -> Option<Numeric> {
        match unit {
            Unit::Microsecond => whole(self.micros_of_minute()),
            Unit::Millisecond => Some(Numeric::new(self.micros_of_minute().into(), 3)),
            Unit::Second => Some(Numeric::new(self.micros_of_minute().into(), 6)),
            Unit::Minute => whole(self.minute()),
            Unit::Hour => whole(self.hour()),
            Unit::Epoch => Some(Numeric::new(self.0.into(), 6)),
            _ => None,
        }
    }
}

impl Fields for Timetz {
    const ZERO: Timetz = Timetz::UTC_MIDNIGHT;

    fn infinity(self) -> Option<bool> {
        None
    }

    fn field(self, unit: Unit, env: &Environment) -> Option<Numeric> {
        match unit {
            Unit::Epoch => Some(Numeric::new(self.utc_micros().into(), 6)),
            Unit::Timezone => whole(self.offset()),
            Unit::TimezoneHour => whole(self.offset() / 3600),
            Unit::TimezoneMinute => whole(self.offset() / 60 % 60),
            _ => self.time().field(unit, env),
        }
    }
}

impl Fields for Timestamp {
    const ZERO: Timestamp = Timestamp(0);

    fn infinity(self) -> Option<bool> {
        (!self.is_finite()).then_some(self.0 > 0)
    }

    #[inline]
    fn field(self, unit: Unit, env: &Environment) -> Option<Numeric> {
        match unit {
            Unit::Epoch => Some(Numeric::new(self.0.into(), 6)),
            Unit::Julian => {
                let fraction = whole(self.time().0)?.div(&whole(MICROS_PER_DAY)?).ok()?;
                self.date().field(unit, env)?.add(&fraction).ok()
            }
            _ if unit < Unit::Day => self.time().field(unit, env),
            _ => self.date().field(unit, env),
        }
    }
}

impl Fields for Timestamptz {
    const ZERO: Timestamptz = Timestamptz(0);

    fn infinity(self) -> Option<bool> {
        self.utc().infinity()
    }

    #[inline]
    fn field(self, unit: Unit, env: &Environment) -> Option<Numeric> {
        match unit {
            Unit::Epoch => self.utc().field(unit, env),
            Unit::Timezone => whole(env.time_zone.offset_at(self)),
            Unit::TimezoneHour => whole(env.time_zone.offset_at(self) / 3600),
            Unit::TimezoneMinute => whole(env.time_zone.offset_at(self) / 60 % 60),
            _ => env.time_zone.local(self).unwrap_or(self.utc()).field(unit, env),
        }
    }
}

impl Fields for Interval {
    const ZERO: Interval = Interval { months: 0, days: 0, micros: 0 };

    fn infinity(self) -> Option<bool> {
        (!self.is_finite()).then_some(self.months > 0)
    }

    fn field(self, unit: Unit, env: &Environment) -> Option<Numeric> {
        match unit {
            Unit::Day => whole(self.days),
            Unit::Week => whole(self.days / 7),
            Unit::Month => whole(self.months % 12),
            Unit::Quarter => whole(self.months % 12 / 3 + if self.months < 0 { -1 } else { 1 }),
            Unit::Year => whole(self.months / 12),
            Unit::Decade => whole(self.months / 120),
            Unit::Century => whole(self.months / 1200),
            Unit::Millennium => whole(self.months / 12_000),
            Unit::Epoch => {
                // A year counts as 365.25 days, which is 5.25 more than twelve months.
                let extra = i128::from(self.months / 12) * i128::from(126 * MICROS_PER_HOUR);
                Some(Numeric::new(self.nominal_micros() + extra, 6))
            }
            _ => Time(self.micros).field(unit, env),
        }
    }
}
