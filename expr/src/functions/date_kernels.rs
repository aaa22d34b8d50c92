//! Whole-column forms of the functions of dates and timestamps. Each gives up on a batch with an extreme value.

use crate::temporal::{Civil, Date, MICROS_PER_DAY};
use crate::{Column, Data, Vector};

/// About 70,000 years from the epoch, well short of both infinities.
const ORDINARY_MICROS: u64 = 1 << 61;

#[inline]
pub fn of_dates(dates: &Column, field: impl Fn(Civil) -> i32) -> Option<Column> {
    let Column::Flat(Vector { data: Data::I32(days), valid }) = dates else { return None };
    let fields = || days.iter().map(|&day| i64::from(field(Date(day).civil()))).collect::<Vec<_>>();
    days.iter().fold(true, |all, &day| all & Date(day).is_finite()).then(|| Vector::new(fields(), valid.clone()).into())
}

#[inline]
pub fn of_micros(timestamps: &Column, map: impl Fn(i64) -> i64) -> Option<Column> {
    let Column::Flat(Vector { data: Data::I64(micros), valid }) = timestamps else { return None };
    let ordinary = micros.iter().fold(0, |all, at| all | at.unsigned_abs()) < ORDINARY_MICROS;
    ordinary.then(|| Vector::new(micros.iter().map(|&at| map(at)).collect::<Vec<_>>(), valid.clone()).into())
}

/// A function of the day alone, computed once for each day that a batch spans, if those are fewer than its rows.
pub fn by_day(column: &Column, of: impl Fn(Date) -> Option<i64>) -> Option<Column> {
    let days = match column {
        Column::Flat(days @ Vector { data: Data::I32(_), .. }) => days.clone(),
        timestamps => of_micros(timestamps, |at| at.div_euclid(MICROS_PER_DAY))?.flatten(),
    };
    let numbers = days.as_i64()?;
    let present = numbers.iter().enumerate().filter(|(row, _)| days.is_valid(*row)).map(|(_, &day)| (day, day));
    let (first, last) =
        present.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).filter(|(first, last)| last - first < days.len() as i64)?;
    let table: Vec<i64> = (first..=last)
        .map(|day| Some(Date(day as i32)).filter(|day| day.is_finite()).and_then(&of))
        .collect::<Option<_>>()?;
    let values: Vec<i64> = numbers.iter().map(|&day| table[(day.clamp(first, last) - first) as usize]).collect();
    Some(Vector::new(values, days.valid.clone()).into())
}
