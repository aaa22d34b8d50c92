//! Time zones.

use std::sync::Arc;

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::{DAYS_PER_ERA, MICROS_PER_SECOND, Timestamp, Timestamptz};
use crate::{Result, error};

#[derive(Clone, Debug)]
pub struct Zone {
    name: Arc<str>,
    rules: Rules,
}

#[derive(Clone, Debug)]
enum Rules {
    /// Seconds east of UTC.
    Fixed(i32),
    Changing(TimeZone),
}

/// Abbreviations with a fixed meaning, in minutes east of UTC.
#[rustfmt::skip]
const ABBREVIATIONS: &[(&str, i32)] = &[
    ("ACDT", 630), ("ACST", 570), ("ADT", -180), ("AEDT", 660), ("AEST", 600), ("AKDT", -480), ("AKST", -540),
    ("AST", -240), ("AWST", 480), ("BRST", -120), ("BRT", -180), ("BST", 60), ("CDT", -300), ("CEST", 120), ("CET", 60),
    ("CST", -360), ("EAT", 180), ("EDT", -240), ("EEST", 180), ("EET", 120), ("EST", -300), ("GMT", 0), ("HKT", 480),
    ("HST", -600), ("ICT", 420), ("IDT", 180), ("IST", 120), ("JST", 540), ("KST", 540), ("MDT", -360), ("MEST", 120),
    ("MET", 60), ("MSK", 180), ("MST", -420), ("NDT", -150), ("NST", -210), ("NZDT", 780), ("NZST", 720), ("PDT", -420),
    ("PHT", 480), ("PKT", 300), ("PST", -480), ("SAST", 120), ("SGT", 480), ("UCT", 0), ("UT", 0), ("UTC", 0),
    ("WAT", 60), ("WET", 0), ("Z", 0), ("ZULU", 0),
];

impl Zone {
    pub fn utc() -> Zone {
        Zone { name: "UTC".into(), rules: Rules::Fixed(0) }
    }

    /// Named in the POSIX manner, as PostgreSQL names it.
    pub fn fixed(seconds_east: i32) -> Zone {
        let mut offset = Vec::new();
        crate::format::write_offset(seconds_east, &mut offset);
        let offset = String::from_utf8_lossy(&offset);
        let name = format!("<{offset}>{}{}", if seconds_east < 0 { '+' } else { '-' }, &offset[1..]);
        Zone { name: name.into(), rules: Rules::Fixed(seconds_east) }
    }

    /// A value of the `TimeZone` setting: hours east of UTC, `INTERVAL '…'`, an IANA name or a POSIX rule.
    pub fn from_setting(setting: &str) -> Result<Zone> {
        let interval = || {
            let lowered = setting.to_ascii_lowercase();
            let quoted = lowered.strip_prefix("interval")?.trim().strip_prefix('\'')?.strip_suffix('\'')?;
            let interval = crate::format::parse_interval(quoted, None).ok()?;
            (interval.months == 0 && interval.days == 0).then_some((interval.micros / MICROS_PER_SECOND) as f64)
        };
        let zone = match setting.parse::<f64>().ok().map(|hours| hours * 3600.0).or_else(interval) {
            Some(seconds) => (seconds.abs() < 168.0 * 3600.0).then(|| Zone::fixed(seconds as i32)),
            None => Zone::by_name(setting),
        };
        zone.ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"TimeZone\": \"{setting}\""))
    }

    /// A zone as AT TIME ZONE names it: an abbreviation, an IANA name or a POSIX rule.
    pub fn named(name: &str) -> Result<Zone> {
        let abbreviated = ABBREVIATIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        abbreviated
            .map(|&(known, minutes)| Zone { name: known.into(), rules: Rules::Fixed(minutes * 60) })
            .or_else(|| Zone::by_name(name))
            .ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "time zone \"{name}\" not recognized"))
    }

    fn by_name(name: &str) -> Option<Zone> {
        if name.eq_ignore_ascii_case("UTC") {
            return Some(Zone::utc());
        }
        let upper = name.to_ascii_uppercase();
        if let Some(west) = posix_offset(&upper) {
            return Some(Zone { name: upper.into(), rules: Rules::Fixed(-west) });
        }
        // A POSIX zone that names summer time but no dates follows those of the United States.
        let posix = || TimeZone::posix(&upper).or_else(|_| TimeZone::posix(&format!("{upper},M3.2.0,M11.1.0")));
        let rules = TimeZone::get(name).or_else(|_| posix()).ok().filter(|rules| !rules.is_unknown())?;
        Some(Zone { name: rules.iana_name().unwrap_or(&upper).into(), rules: Rules::Changing(rules) })
    }

    /// The spelling that SHOW gives.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its offset never changes, so that local times are ordered like instants.
    pub fn is_fixed(&self) -> bool {
        matches!(self.rules, Rules::Fixed(_))
    }

    /// Seconds east of UTC.
    #[inline]
    pub fn offset_at(&self, instant: Timestamptz) -> i32 {
        match &self.rules {
            Rules::Fixed(seconds) => *seconds,
            Rules::Changing(rules) => rules.to_offset(within_rules(instant.0)).seconds(),
        }
    }

    /// The zones of the IANA database.
    pub fn all() -> impl Iterator<Item = Zone> {
        jiff::tz::db().available().filter_map(|name| Zone::from_setting(name.as_str()).ok())
    }

    pub fn is_summer_at(&self, instant: Timestamptz) -> bool {
        matches!(&self.rules, Rules::Changing(rules) if rules.to_offset_info(within_rules(instant.0)).dst().is_dst())
    }

    /// Such as `CEST`.
    pub fn abbreviation_at(&self, instant: Timestamptz) -> String {
        match &self.rules {
            Rules::Changing(rules) => rules.to_offset_info(within_rules(instant.0)).abbreviation().to_owned(),
            Rules::Fixed(_) => split_posix_name(&self.name).0.to_owned(),
        }
    }

    /// What the zone's clocks show at `instant`.
    #[inline]
    pub fn local(&self, instant: Timestamptz) -> Result<Timestamp> {
        shift(instant.utc(), self.offset_at(instant))
    }

    /// A time that the clocks skip is read with the offset before; one that they repeat, with the offset after.
    pub fn instant(&self, local: Timestamp) -> Result<Timestamptz> {
        let offset = match &self.rules {
            Rules::Fixed(seconds) => *seconds,
            Rules::Changing(rules) => {
                match rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(within_rules(local.0))).offset() {
                    AmbiguousOffset::Unambiguous { offset }
                    | AmbiguousOffset::Gap { before: offset, .. }
                    | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds(),
                }
            }
        };
        Ok(Timestamptz(shift(local, -offset)?.0))
    }
}

#[inline]
fn shift(time: Timestamp, seconds: i32) -> Result<Timestamp> {
    if seconds == 0 || !time.is_finite() {
        return Ok(time);
    }
    Timestamp::checked(i128::from(time.0) + i128::from(i64::from(seconds) * MICROS_PER_SECOND))
}

/// Moves a time by whole cycles of the calendar into the years that jiff covers.
fn within_rules(micros: i64) -> jiff::Timestamp {
    const ERA: i64 = DAYS_PER_ERA * 86_400;
    let seconds = micros.div_euclid(MICROS_PER_SECOND).max(-20 * ERA);
    let seconds = if seconds > 10 * ERA { seconds % ERA + 9 * ERA } else { seconds };
    jiff::Timestamp::from_second(seconds).unwrap_or_default()
}

fn split_posix_name(text: &str) -> (&str, &str) {
    let bracketed = text.strip_prefix('<').and_then(|rest| rest.split_once('>'));
    bracketed.unwrap_or_else(|| text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count()))
}

/// The seconds west of UTC in a rule without summer time, such as `UTC+3` or `-05:30`.
fn posix_offset(text: &str) -> Option<i32> {
    let signed = split_posix_name(text).1;
    let mut parts = signed.strip_prefix(['+', '-']).unwrap_or(signed).split(':');
    let mut seconds = 0;
    for ((weight, limit), part) in [(3600, 167), (60, 59), (1, 60)].into_iter().zip(&mut parts) {
        seconds += weight * i32::from(part.parse::<u8>().ok().filter(|&value| value <= limit)?);
    }
    parts.next().is_none().then_some(if signed.starts_with('-') { -seconds } else { seconds })
}
