//! What is known of a column without reading it: in a row group, a file or a table.

use std::collections::BTreeSet;

use crate::Value;

#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// No value lies outside, though the ends need not occur. For floats the upper end is usually NaN.
    pub range: Option<(Value, Value)>,
    pub nulls: Option<u64>,
    /// An estimate.
    pub distinct: Option<u64>,
}

impl ColumnStatistics {
    pub fn of_constant(value: &Value, rows: u64) -> ColumnStatistics {
        if value.is_null() {
            return ColumnStatistics { nulls: Some(rows), ..Default::default() };
        }
        ColumnStatistics { range: Some((value.clone(), value.clone())), nulls: Some(0), distinct: Some(1) }
    }

    /// From those of its parts, each with its rows.
    pub fn of_whole(parts: &[(&ColumnStatistics, u64)]) -> ColumnStatistics {
        if let [(only, _)] = parts {
            return (*only).clone();
        }
        let with_values: Vec<_> = parts.iter().filter(|(part, rows)| *rows > 0 && part.nulls != Some(*rows)).collect();
        let ranges: Option<Vec<_>> = with_values.iter().map(|(part, _)| part.range.as_ref()).collect();
        let range = ranges.as_ref().and_then(|ranges| {
            let low = ranges.iter().map(|(low, _)| low).min()?;
            let high = ranges.iter().map(|(_, high)| high).max()?;
            Some((low.clone(), high.clone()))
        });
        let nulls: Option<u64> = parts.iter().filter(|(_, rows)| *rows > 0).map(|(part, _)| part.nulls).sum();
        let values = parts.iter().map(|(_, rows)| rows).sum::<u64>() - nulls.unwrap_or(0);
        let distinct = match ranges {
            Some(ranges) if ranges.iter().all(|(low, high)| low == high) => {
                Some(ranges.iter().map(|(low, _)| low).collect::<BTreeSet<_>>().len() as u64)
            }
            _ => common_distinct(&with_values, values),
        };
        ColumnStatistics { range, nulls, distinct }
    }

    /// Lowers the estimate of distinct values to what the range and the rows have room for.
    pub fn with_distinct_bounded(mut self, rows: u64) -> ColumnStatistics {
        let width = self.range.as_ref().and_then(|(low, high)| {
            let width = high.as_int()?.saturating_sub(low.as_int()?).saturating_add(1);
            Some(u64::try_from(width).unwrap_or(u64::MAX))
        });
        let values = rows - self.nulls.unwrap_or(0);
        self.distinct = self.distinct.into_iter().chain(width).min().map(|distinct| distinct.min(values));
        self
    }
}

/// Parts in which each value repeats often are taken to hold the same values. Otherwise nothing is known.
fn common_distinct(parts: &[&(&ColumnStatistics, u64)], values: u64) -> Option<u64> {
    const REPEATS: u64 = 100;
    let most = parts.iter().try_fold(0, |most, (part, _)| Some(part.distinct?.max(most)))?;
    (parts.len() == 1 || most <= values / parts.len() as u64 / REPEATS).then_some(most)
}
