//! Times of day with a time zone.

use super::adapter::{Prepared, rowwise};
use super::datetime::{offset_zone, round_micros};
use super::{Kind, Registry};
use crate::temporal::{Date, Time, Timetz, Zone};
use crate::{Environment, Interval, Result};

pub fn register(functions: &mut Registry) {
    functions
        .more("+")
        .overload(rowwise(Timetz::plus))
        .overload(rowwise(|by: Interval, time: Timetz| time.plus(by)))
        .overload(rowwise(Timetz::instant_on))
        .overload(rowwise(|date: Date, time: Timetz| time.instant_on(date)));
    functions.more("-").overload(rowwise(|time: Timetz, by: Interval| time.plus(by.negated()?)));
    functions
        .scalar("timezone", "A time with a zone moves to the offset that the other zone has now.")
        .overload(rowwise(|env: &Environment, zone: Prepared<Zone>, time: Timetz| {
            in_zone(time, zone.get()?.as_read_in(&env.time_zone), env)
        }))
        .overload(rowwise(|env: &Environment, offset: Interval, time: Timetz| {
            in_zone(time, &offset_zone(offset)?, env)
        }))
        .overload(rowwise(|env: &Environment, time: Timetz| in_zone(time, &env.time_zone, env)));
    functions
        .scalar("current_time", "The time of day when the transaction began, with its offset.")
        .overload(rowwise(|env: &Environment| Timetz::of(env.timed().now, &env.time_zone)));
    functions
        .scalar("timestamptz", "The instant of a time on a date.")
        .overload(rowwise(|env: &Environment, date: Date, time: Time| env.time_zone.instant(date.at(time)?)))
        .overload(rowwise(|date: Date, time: Timetz| time.instant_on(date)));
    functions.more("round_seconds").overload(rowwise(|time: Timetz, digits: i32| {
        Timetz::new(Time(round_micros(time.time().0, digits)), time.offset())
    }));
    functions
        .define("timetz_following", Kind::Internal, "The limit of a RANGE frame, which doesn't wrap at midnight.")
        .overload(rowwise(|time: Timetz, by: Interval| time.shifted(by.micros)));
    functions
        .define("timetz_preceding", Kind::Internal, "The same, backwards.")
        .overload(rowwise(|time: Timetz, by: Interval| time.shifted(by.micros.saturating_neg())));
}

fn in_zone(time: Timetz, zone: &Zone, env: &Environment) -> Result<Timetz> {
    let now = if zone.is_fixed() { env.now } else { env.timed().now };
    time.at_offset(zone.offset_at(now))
}
