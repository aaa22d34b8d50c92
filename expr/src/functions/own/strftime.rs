//! `strftime`, with DuckDB's specifiers. Those of libraries differ in `%f`, `%g`, `%n`, `%c` and `%z`, and in their range of years.

use std::fmt::Write;

use crate::functions::adapter::{Call, Prepare, Prepared, rewrite, rowwise};
use crate::functions::{Registry, call};
use crate::temporal::{DAY_NAMES, Date, MICROS_PER_SECOND, MONTH_NAMES, Timestamp, Timestamptz, Zone};
use crate::{Environment, Result, SqlType, error};

const SPECIFIERS: &str = "aAbBdfgGhHIjmMnpSuUVwWyYzZ";

pub fn register(functions: &mut Registry) {
    let zoned = |env: &Environment, at: Timestamptz, format: Prepared<Format>| {
        Ok(format.get()?.write(env.time_zone.local(at)?, Some((&env.time_zone, at))))
    };
    functions
        .scalar("strftime", "A date or a timestamp as text, by a format such as `'%Y-%m-%d %H:%M'`.")
        .overload(rowwise(|day: Date, format: Prepared<Format>| Ok(format.get()?.write(day.midnight()?, None))))
        .overload(rowwise(|at: Timestamp, format: Prepared<Format>| Ok(format.get()?.write(at, None))))
        .overload(rowwise(zoned));
    for ty in [SqlType::Date, SqlType::Timestamp, SqlType::Timestamptz] {
        let swapped = |it: &Call| call("strftime", vec![it.args[1].clone(), it.args[0].clone()], it.env);
        functions.more("strftime").overload(rewrite([SqlType::Text, ty], SqlType::Text, swapped));
    }
}

#[derive(Clone)]
struct Format(Vec<Piece>);

#[derive(Clone, Copy)]
enum Piece {
    Literal(char),
    Field { letter: char, is_padded: bool },
}

impl Prepare for Format {
    fn prepare(text: &str) -> Result<Format> {
        let (mut pieces, mut rest) = (Vec::new(), text.chars().peekable());
        while let Some(character) = rest.next() {
            if character != '%' {
                pieces.push(Piece::Literal(character));
                continue;
            }
            let is_padded = rest.next_if_eq(&'-').is_none();
            match rest.next() {
                Some('%') => pieces.push(Piece::Literal('%')),
                Some('c') => pieces.extend(Format::prepare("%Y-%m-%d %H:%M:%S")?.0),
                Some('x' | 'F') => pieces.extend(Format::prepare("%Y-%m-%d")?.0),
                Some('X' | 'T') => pieces.extend(Format::prepare("%H:%M:%S")?.0),
                Some(letter) if SPECIFIERS.contains(letter) => pieces.push(Piece::Field { letter, is_padded }),
                other => {
                    let error = error!(
                        INVALID_DATETIME_FORMAT,
                        "unrecognized specifier \"%{}\" for strftime",
                        String::from_iter(other)
                    );
                    return Err(error.with_hint("Write %% for a percent sign."));
                }
            }
        }
        Ok(Format(pieces))
    }
}

impl Format {
    fn write(&self, at: Timestamp, zone: Option<(&Zone, Timestamptz)>) -> String {
        if !at.is_finite() {
            return if at.0 > 0 { "infinity" } else { "-infinity" }.to_owned();
        }
        let mut out = String::new();
        for piece in &self.0 {
            match *piece {
                Piece::Literal(character) => out.push(character),
                Piece::Field { letter: 'Z', .. } => out.extend(zone.map(|(zone, _)| zone.name())),
                Piece::Field { letter: 'z', .. } => {
                    let mut offset = Vec::new();
                    crate::temporal::iso::write_offset(zone.map_or(0, |(zone, at)| zone.offset_at(at)), &mut offset);
                    out.extend(offset.into_iter().map(char::from));
                }
                Piece::Field { letter, is_padded } => match name(letter, at) {
                    Some(name) => out.push_str(name),
                    None => {
                        let (number, width) = number(letter, at);
                        let _ = write!(out, "{number:0width$}", width = if is_padded { width } else { 0 });
                    }
                },
            }
        }
        out
    }
}

fn name(letter: char, at: Timestamp) -> Option<&'static str> {
    let day = || DAY_NAMES[at.date().day_of_week() as usize];
    let month = || MONTH_NAMES[at.date().civil().month as usize - 1];
    Some(match letter {
        'A' => day(),
        'a' => &day()[..3],
        'B' => month(),
        'b' | 'h' => &month()[..3],
        'p' if at.time().hour() < 12 => "AM",
        'p' => "PM",
        _ => return None,
    })
}

/// With its width.
fn number(letter: char, at: Timestamp) -> (i64, usize) {
    let (date, time) = (at.date(), at.time());
    let (weekday, micros) = (i64::from(date.day_of_week()), time.0 % MICROS_PER_SECOND);
    let week_starting = |first_day: i64| (i64::from(date.day_of_year()) + 6 - (weekday - first_day).rem_euclid(7)) / 7;
    match letter {
        'Y' => (date.civil().year.into(), 4),
        'y' => (date.civil().year.rem_euclid(100).into(), 2),
        'm' => (date.civil().month.into(), 2),
        'd' => (date.civil().day.into(), 2),
        'j' => (date.day_of_year().into(), 3),
        'G' => (date.iso_week().0.into(), 4),
        'V' => (date.iso_week().1.into(), 2),
        'U' => (week_starting(0), 2),
        'W' => (week_starting(1), 2),
        'w' => (weekday, 1),
        'u' => ((weekday + 6) % 7 + 1, 1),
        'H' => (time.hour(), 2),
        'I' => ((time.hour() + 11) % 12 + 1, 2),
        'M' => (time.minute(), 2),
        'S' => (time.micros_of_minute() / MICROS_PER_SECOND, 2),
        'g' => (micros / 1000, 3),
        'f' => (micros, 6),
        _ => (micros * 1000, 9),
    }
}
