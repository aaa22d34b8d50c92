//! Dates and times, which are items of a path though JSON has none.

use std::cmp::Ordering;
use std::sync::LazyLock;

use crate::format::json_path::DatetimeType;
use crate::format::to_text;
use crate::functions::datetime::{round_micros, round_timestamp};
use crate::functions::templates::StandardTemplate;
use crate::temporal::{Date, MICROS_PER_DAY, MICROS_PER_SECOND, Time, Timestamp, Timestamptz, Timetz, Zone, iso};
use crate::{Environment, Error, Result, SqlType, Value, bail, error};

/// An offset is in seconds east of UTC. An instant keeps the one that it was written with.
#[derive(Clone, Copy)]
pub enum Datetime {
    Date(Date),
    Time(Time),
    Timetz(Time, i32),
    Timestamp(Timestamp),
    Timestamptz(Timestamptz, i32),
}

/// The forms of ISO 8601 that are recognized without a template.
static ISO_TEMPLATES: LazyLock<Vec<StandardTemplate>> = LazyLock::new(|| {
    let mut templates = vec!["YYYY-MM-DD".to_owned()];
    for date in ["", "YYYY-MM-DD ", "YYYY-MM-DD\"T\""] {
        for ending in [".USTZ", "TZ", ".US", ""] {
            templates.push(format!("{date}HH24:MI:SS{ending}"));
        }
    }
    templates.iter().map(|text| StandardTemplate::new(text).expect("these templates are valid")).collect()
});

/// The session's time zone, and whether the function may convert by it.
#[derive(Clone, Copy)]
pub struct SessionZone<'a> {
    pub env: &'a Environment,
    pub is_usable: bool,
}

impl<'a> SessionZone<'a> {
    fn for_cast(self, from: DatetimeType, to: DatetimeType) -> Result<&'a Zone> {
        if !self.is_usable {
            let (from, to) = (from.name(), to.name());
            return Err(error!(FEATURE_NOT_SUPPORTED, "cannot convert {from} to {to} without using the time zone")
                .with_hint("Use the function whose name ends in _tz."));
        }
        Ok(&self.env.time_zone)
    }
}

pub fn unrecognized(method: &str, text: &str) -> Error {
    error!(INVALID_ARGUMENT_FOR_SQL_JSON_DATETIME_FUNCTION, "{method} format is not recognized: \"{text}\"")
}

fn offset_of(local: Timestamp, zone: &Zone) -> Result<i32> {
    Ok(((local.0 - zone.instant(local)?.0) / MICROS_PER_SECOND) as i32)
}

fn in_zone(local: Timestamp, zone: &Zone) -> Result<Datetime> {
    Ok(Datetime::Timestamptz(zone.instant(local)?, offset_of(local, zone)?))
}

impl Datetime {
    pub fn of_value(value: &Value, ty: &SqlType) -> Option<Datetime> {
        let number = value.as_int()? as i64;
        Some(match ty {
            SqlType::Date => Datetime::Date(Date(number as i32)),
            SqlType::Time => Datetime::Time(Time(number)),
            SqlType::Timetz => Datetime::Timetz(Timetz(number).time(), Timetz(number).offset()),
            SqlType::Timestamp => Datetime::Timestamp(Timestamp(number)),
            SqlType::Timestamptz => Datetime::Timestamptz(Timestamptz(number), 0),
            _ => return None,
        })
    }

    pub fn read_iso(text: &str, env: &Environment) -> Option<Datetime> {
        ISO_TEMPLATES.iter().find_map(|template| Datetime::read(text, template, env).ok())
    }

    /// The template's fields decide the type.
    pub fn read(text: &str, template: &StandardTemplate, env: &Environment) -> Result<Datetime> {
        let reading = template.read(text)?;
        let zone = reading.zone.as_ref().map(|zone| zone.as_read_in(&env.time_zone));
        let local = || reading.date.at(reading.time);
        let read = match (template.has_date(), template.has_time(), zone) {
            (true, true, Some(zone)) => in_zone(local()?, zone)?,
            (true, true, None) => Datetime::Timestamp(local()?),
            (true, false, None) => Datetime::Date(reading.date),
            (false, true, Some(zone)) => Datetime::Timetz(reading.time, offset_of(local()?, zone)?),
            (false, true, None) => Datetime::Time(reading.time),
            (true, false, Some(_)) => bail!(INVALID_DATETIME_FORMAT, "datetime template has a time zone but no time"),
            (false, false, _) => bail!(INVALID_DATETIME_FORMAT, "datetime template has neither a date nor a time"),
        };
        Ok(template.precision().map_or(read, |digits| read.rounded(digits)))
    }

    pub fn ty(self) -> DatetimeType {
        match self {
            Datetime::Date(_) => DatetimeType::Date,
            Datetime::Time(_) => DatetimeType::Time,
            Datetime::Timetz(..) => DatetimeType::Timetz,
            Datetime::Timestamp(_) => DatetimeType::Timestamp,
            Datetime::Timestamptz(..) => DatetimeType::Timestamptz,
        }
    }

    /// `None` if no cast leads to that type.
    pub fn cast(self, to: DatetimeType, session: SessionZone) -> Result<Option<Datetime>> {
        use DatetimeType as To;
        let zone = || session.for_cast(self.ty(), to);
        Ok(Some(match (self, to) {
            _ if self.ty() == to => self,
            (Datetime::Date(date), To::Timestamp) => Datetime::Timestamp(date.midnight()?),
            (Datetime::Date(date), To::Timestamptz) => zone().and_then(|zone| in_zone(date.midnight()?, zone))?,
            (Datetime::Time(time), To::Timetz) => {
                let zone = zone()?;
                let today = zone.local(session.env.timed().now)?.date();
                Datetime::Timetz(time, offset_of(today.at(time)?, zone)?)
            }
            (Datetime::Timetz(time, _), To::Time) => zone().map(|_| Datetime::Time(time))?,
            (Datetime::Timestamp(local), To::Date) => Datetime::Date(local.date()),
            (Datetime::Timestamp(local), To::Time) => Datetime::Time(local.time()),
            (Datetime::Timestamp(local), To::Timestamptz) => in_zone(local, zone()?)?,
            // PostgreSQL allows this one in any function.
            (Datetime::Timestamptz(instant, _), To::Timetz) => {
                let zone = &session.env.time_zone;
                Datetime::Timetz(zone.local(instant)?.time(), zone.offset_at(instant))
            }
            (Datetime::Timestamptz(instant, _), _) => {
                return Datetime::Timestamp(zone()?.local(instant)?).cast(to, session);
            }
            _ => return Ok(None),
        }))
    }

    /// To so many digits after the seconds.
    pub fn rounded(self, digits: i32) -> Datetime {
        match self {
            Datetime::Date(_) => self,
            Datetime::Time(time) => Datetime::Time(Time(round_micros(time.0, digits))),
            Datetime::Timetz(time, offset) => Datetime::Timetz(Time(round_micros(time.0, digits)), offset),
            Datetime::Timestamp(local) => Datetime::Timestamp(round_timestamp(local, digits)),
            Datetime::Timestamptz(instant, offset) => {
                Datetime::Timestamptz(Timestamptz(round_timestamp(instant.utc(), digits).0), offset)
            }
        }
    }

    /// `None` if only one of them has a date.
    pub fn compare(self, other: Datetime, session: SessionZone) -> Result<Option<Ordering>> {
        if self.ty().has_date() != other.ty().has_date() {
            return Ok(None);
        }
        let key = |own: Datetime, peer: DatetimeType| -> Result<(i128, i32)> {
            if own.ty().has_zone() || !peer.has_zone() {
                return Ok(own.sort_key());
            }
            session.for_cast(own.ty(), peer)?;
            // A value beyond the range of instants keeps its place.
            Ok(own.cast(peer, session).ok().flatten().unwrap_or(own).sort_key())
        };
        Ok(Some(key(self, other.ty())?.cmp(&key(other, self.ty())?)))
    }

    /// Times that are the same in UTC are ordered by their zones.
    fn sort_key(self) -> (i128, i32) {
        let infinite = |sign: i64| (i128::from(sign.signum()) * i128::MAX, 0);
        match self {
            Datetime::Date(date) if !date.is_finite() => infinite(date.0.into()),
            Datetime::Date(date) => (i128::from(date.0) * i128::from(MICROS_PER_DAY), 0),
            Datetime::Time(time) => (time.0.into(), 0),
            Datetime::Timetz(time, offset) => ((time.0 - i64::from(offset) * MICROS_PER_SECOND).into(), -offset),
            Datetime::Timestamp(local) if !local.is_finite() => infinite(local.0),
            Datetime::Timestamp(local) => (local.0.into(), 0),
            Datetime::Timestamptz(instant, _) => Datetime::Timestamp(instant.utc()).sort_key(),
        }
    }

    /// In the form of XML Schema, as a document holds it.
    pub fn json_text(self) -> String {
        let mut bytes = Vec::new();
        let mut shown_offset = None;
        match self {
            Datetime::Date(date) => iso::write_date(date, &mut bytes),
            Datetime::Time(time) => iso::write_time(time, &mut bytes),
            Datetime::Timetz(time, offset) => {
                iso::write_time(time, &mut bytes);
                iso::write_offset(offset, &mut bytes);
                shown_offset = Some(offset);
            }
            Datetime::Timestamp(local) => iso::write_timestamp(local, None, &mut bytes),
            Datetime::Timestamptz(instant, offset) => {
                iso::write_timestamp(instant.utc(), Some(offset), &mut bytes);
                shown_offset = instant.utc().is_finite().then_some(offset);
            }
        }
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if self.ty() != DatetimeType::Date {
            text = text.replacen(' ', "T", 1);
        }
        if shown_offset.is_some_and(|offset| offset % 3600 == 0) {
            text.insert_str(text.find(' ').unwrap_or(text.len()), ":00");
        }
        text
    }

    /// As the SQL type prints it.
    pub fn sql_text(self, env: &Environment) -> String {
        match self {
            Datetime::Date(date) => to_text(&Value::int(date.0), &SqlType::Date, env),
            Datetime::Time(time) => to_text(&Value::int(time.0), &SqlType::Time, env),
            Datetime::Timetz(time, offset) => {
                let mut bytes = Vec::new();
                iso::write_time(time, &mut bytes);
                iso::write_offset(offset, &mut bytes);
                String::from_utf8_lossy(&bytes).into_owned()
            }
            Datetime::Timestamp(local) => to_text(&Value::int(local.0), &SqlType::Timestamp, env),
            Datetime::Timestamptz(instant, _) => to_text(&Value::int(instant.0), &SqlType::Timestamptz, env),
        }
    }
}
