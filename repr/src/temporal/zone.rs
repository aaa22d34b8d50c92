//! Time zones.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::{DAYS_PER_ERA, MICROS_PER_SECOND, Timestamp, Timestamptz, iso};
use crate::{Result, error};

#[derive(Clone, Debug)]
pub struct Zone {
    name: Arc<str>,
    rules: Rules,
    /// It was named by an abbreviation, which the session's zone may have its own meaning for.
    is_abbreviation: bool,
    /// Those that its own history has, found when first needed.
    abbreviations: Arc<OnceLock<Vec<Zone>>>,
}

#[derive(Clone, Debug)]
enum Rules {
    /// Seconds east of UTC.
    Fixed(i32),
    Changing(TimeZone),
    /// An abbreviation whose meaning in a zone has changed: each offset, with the instant from which it holds.
    Abbreviated(TimeZone, Arc<[(jiff::Timestamp, i32)]>),
}

/// A zone's changes repeat from here on, in seconds since 1970.
const END_OF_HISTORY: i64 = 100 * 365 * 86_400;

impl Zone {
    fn new(name: &str, rules: Rules) -> Zone {
        Zone { name: name.into(), rules, is_abbreviation: false, abbreviations: Arc::default() }
    }

    pub fn utc() -> Zone {
        Zone::new("UTC", Rules::Fixed(0))
    }

    /// Named in the POSIX manner, as PostgreSQL names it.
    pub fn fixed(seconds_east: i32) -> Zone {
        let mut offset = Vec::new();
        iso::write_offset(seconds_east, &mut offset);
        let offset = String::from_utf8_lossy(&offset);
        let name = format!("<{offset}>{}{}", if seconds_east < 0 { '+' } else { '-' }, &offset[1..]);
        Zone::new(&name, Rules::Fixed(seconds_east))
    }

    /// A zone as AT TIME ZONE names it: an abbreviation, an IANA name or a POSIX rule.
    pub fn named(name: &str) -> Result<Zone> {
        let zone = Zone::by_abbreviation(name).or_else(|| Zone::by_name(name));
        zone.ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "time zone \"{name}\" not recognized"))
    }

    fn by_abbreviation(name: &str) -> Option<Zone> {
        type Known = (&'static str, &'static str, OnceLock<Option<Zone>>);
        /// PostgreSQL's default set. Each stands for so many seconds east of UTC, or follows the history of a zone.
        static KNOWN: LazyLock<Vec<Known>> = LazyLock::new(|| {
            let pairs = include_str!("abbreviations.txt").lines().filter_map(|line| line.split_once(' '));
            pairs.map(|(name, meaning)| (name, meaning, OnceLock::new())).collect()
        });
        let (known, meaning, zone) = KNOWN.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name))?;
        let zone = zone.get_or_init(|| match meaning.parse() {
            Ok(seconds) => Some(Zone::new(known, Rules::Fixed(seconds))),
            Err(_) => Zone::by_name(meaning).map(|zone| zone.own_abbreviation(known).unwrap_or(&zone).clone()),
        });
        Some(Zone { is_abbreviation: true, ..zone.clone()? })
    }

    /// An abbreviation that the session's zone uses has its meaning there: `IST` is not Israel's in `Asia/Kolkata`.
    #[inline]
    pub fn as_read_in<'a>(&'a self, session: &'a Zone) -> &'a Zone {
        if self.is_abbreviation { session.own_abbreviation(&self.name).unwrap_or(self) } else { self }
    }

    /// [`Zone::named`], and also any abbreviation of the session's zone.
    pub fn named_in(name: &str, session: &Zone) -> Result<Zone> {
        session.own_abbreviation(name).map_or_else(|| Zone::named(name), |own| Ok(own.clone()))
    }

    fn own_abbreviation(&self, name: &str) -> Option<&Zone> {
        let all = self.abbreviations.get_or_init(|| match &self.rules {
            Rules::Changing(rules) => abbreviations_of(rules),
            fixed => vec![Zone::new(split_posix_name(&self.name).0, fixed.clone())],
        });
        all.iter().find(|own| name.starts_with(char::is_alphabetic) && own.name.eq_ignore_ascii_case(name))
    }

    /// An IANA name or a POSIX rule.
    pub fn by_name(name: &str) -> Option<Zone> {
        if name.eq_ignore_ascii_case("UTC") {
            return Some(Zone::utc());
        }
        let upper = name.to_ascii_uppercase();
        if let Some(west) = posix_offset(&upper) {
            return Some(Zone::new(&upper, Rules::Fixed(-west)));
        }
        // A POSIX zone that names summer time but no dates follows those of the United States.
        let posix = || TimeZone::posix(&upper).or_else(|_| TimeZone::posix(&format!("{upper},M3.2.0,M11.1.0")));
        let rules = TimeZone::get(name).or_else(|_| posix()).ok().filter(|rules| !rules.is_unknown())?;
        Some(Zone::new(rules.iana_name().unwrap_or(&upper), Rules::Changing(rules.clone())))
    }

    /// The spelling that SHOW gives.
    pub fn is_abbreviation(&self) -> bool {
        self.is_abbreviation
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its offset never changes, so that local times are ordered like instants.
    pub fn is_fixed(&self) -> bool {
        matches!(self.rules, Rules::Fixed(_))
    }

    /// Whether a time of day in it says nothing without a date, as with `Europe/Paris` but not `CEST` or `Etc/GMT+3`.
    pub fn needs_date(&self) -> bool {
        matches!(&self.rules, Rules::Changing(rules) if rules.following(jiff::Timestamp::MIN).next().is_some())
    }

    /// Seconds east of UTC.
    #[inline]
    pub fn offset_at(&self, instant: Timestamptz) -> i32 {
        match &self.rules {
            Rules::Fixed(seconds) => *seconds,
            Rules::Changing(rules) => rules.to_offset(within_rules(instant.0)).seconds(),
            Rules::Abbreviated(_, meanings) => meaning_at(meanings, within_rules(instant.0)),
        }
    }

    /// The zones of the IANA database.
    pub fn all() -> impl Iterator<Item = Zone> {
        jiff::tz::db().available().filter_map(|name| Zone::by_name(name.as_str()))
    }

    pub fn is_summer_at(&self, instant: Timestamptz) -> bool {
        matches!(&self.rules, Rules::Changing(rules) if rules.to_offset_info(within_rules(instant.0)).dst().is_dst())
    }

    /// Such as `CEST`.
    pub fn abbreviation_at(&self, instant: Timestamptz) -> String {
        match &self.rules {
            Rules::Changing(rules) => rules.to_offset_info(within_rules(instant.0)).abbreviation().to_owned(),
            Rules::Fixed(_) => split_posix_name(&self.name).0.to_owned(),
            Rules::Abbreviated(..) => self.name.to_string(),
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
            Rules::Changing(rules) => offset_of_local(rules, local),
            Rules::Abbreviated(rules, meanings) => {
                meaning_at(meanings, within_rules(shift(local, -offset_of_local(rules, local))?.0))
            }
        };
        Ok(Timestamptz(shift(local, -offset)?.0))
    }
}

fn offset_of_local(rules: &TimeZone, local: Timestamp) -> i32 {
    match rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(within_rules(local.0))).offset() {
        AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { after: offset, .. } => offset.seconds(),
    }
}

/// A zone for each abbreviation that a zone's clocks have gone by.
fn abbreviations_of(rules: &TimeZone) -> Vec<Zone> {
    let start = within_rules(i64::MIN);
    let changes = rules.following(start).map(|change| change.timestamp());
    let mut meanings = BTreeMap::<String, Vec<(jiff::Timestamp, i32)>>::new();
    for since in [start].into_iter().chain(changes.take_while(|at| at.as_second() < END_OF_HISTORY)) {
        let info = rules.to_offset_info(since);
        meanings.entry(info.abbreviation().to_owned()).or_default().push((since, info.offset().seconds()));
    }
    let zone = |(name, mut meanings): (String, Vec<(jiff::Timestamp, i32)>)| {
        meanings.dedup_by_key(|(_, offset)| *offset);
        match meanings[..] {
            [(_, only)] => Zone::new(&name, Rules::Fixed(only)),
            _ => Zone::new(&name, Rules::Abbreviated(rules.clone(), meanings.into())),
        }
    };
    meanings.into_iter().map(zone).collect()
}

/// The latest so far, or else the first.
fn meaning_at(meanings: &[(jiff::Timestamp, i32)], instant: jiff::Timestamp) -> i32 {
    meanings[meanings.partition_point(|(since, _)| *since <= instant).saturating_sub(1)].1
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
