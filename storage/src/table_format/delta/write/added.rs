//! What the log says of a new file: its partition, and the statistics by which it is pruned.

use serde_json::json;
use veer_expr::format::to_text;
use veer_expr::temporal::MICROS_PER_DAY;
use veer_expr::{Error, Result, SqlType, Value};

use crate::file_format::encode::{Extent, Form, StoredField, StoredType};
use crate::new_files::{FolderNamer, NewFile};
use crate::table_format::delta::actions::{Add, now_millis};
use crate::types::text::UTC;

/// As Delta's other writers do, which keeps the log of a wide table small.
const COLUMNS_WITH_STATISTICS: usize = 32;
/// From the year 1 to 9999, which every reader parses.
const COMMON_DAYS: std::ops::Range<i128> = -719_162..2_932_897;
/// Some readers pass a bound through a float.
const EXACT_DIGITS: u32 = 15;
const LONGEST_FOLDER_PART: usize = 60;

pub fn check_can_partition(field: &StoredField) -> Result<&SqlType> {
    use SqlType::*;
    match &field.ty {
        StoredType::Scalar(
            ty @ (Bool | Int2 | Int4 | Int8 | Decimal { .. } | Text | Varchar(_) | Date | Timestamp | Timestamptz),
            _,
        ) => Ok(ty),
        _ => Err(Error::unsupported(format!("partitioning by \"{}\", with its type,", field.key))),
    }
}

/// As a partition or a bound. Absent for a date or a time that not every reader takes.
fn text(value: &Value, ty: &SqlType) -> Option<String> {
    let is_common = |unit: i64| value.as_int().is_some_and(|it| COMMON_DAYS.contains(&it.div_euclid(unit.into())));
    match ty {
        SqlType::Bool => Some((*value == Value::Bool(true) || *value == Value::int(1)).to_string()),
        SqlType::Date => is_common(1).then(|| to_text(value, ty, &UTC)),
        SqlType::Timestamp => is_common(MICROS_PER_DAY).then(|| to_text(value, ty, &UTC)),
        SqlType::Timestamptz => Some(text(value, &SqlType::Timestamp)?.replace(' ', "T") + "Z"),
        _ => Some(to_text(value, ty, &UTC)),
    }
}

fn partition_value(value: &Value, field: &StoredField) -> Result<Option<String>> {
    let (ty, name) = (check_can_partition(field)?, &field.key);
    let overflows = matches!(field.ty, StoredType::Scalar(_, Form::Byte))
        && value.as_int().is_some_and(|it| i8::try_from(it).is_err());
    match text(value, ty).filter(|_| !overflows) {
        _ if value.is_null() => Ok(None),
        Some(text) if text.is_empty() => {
            let error = Error::unsupported(format!("an empty text in the partition column \"{name}\""));
            Err(error.with_detail("Delta would read it as NULL."))
        }
        None => Err(Error::unsupported(format!(
            "the value {} in the partition column \"{name}\"",
            to_text(value, ty, &UTC)
        ))),
        text => Ok(text),
    }
}

/// The log has the values, so a folder's name need only resemble them, and has nothing to escape.
pub fn folder_namer(fields: Vec<StoredField>) -> FolderNamer {
    let plain = |text: &str| -> String {
        let kept = |it: char| if it.is_ascii_alphanumeric() || it == '-' { it } else { '_' };
        text.chars().take(LONGEST_FOLDER_PART).map(kept).collect()
    };
    Box::new(move |values| {
        let folder = |(value, field): (&Value, &StoredField)| {
            let value = partition_value(value, field)?;
            Ok(format!("{}={}/", plain(&field.name), plain(value.as_deref().unwrap_or("__HIVE_DEFAULT_PARTITION__"))))
        };
        values.iter().zip(&fields).map(folder).collect()
    })
}

/// As JSON. `direction` is -1 for a lower one, and 1 for an upper one.
fn bound(value: &Value, ty: &SqlType, direction: i128) -> Option<String> {
    match (ty, value) {
        (SqlType::Timestamp | SqlType::Timestamptz, Value::Int(micros)) => {
            let whole_millis = Value::Int(-direction * (-direction * micros).div_euclid(1000) * 1000);
            Some(json!(text(&whole_millis, ty)?.replace(' ', "T")).to_string())
        }
        (SqlType::Date | SqlType::Text | SqlType::Varchar(_), _) => Some(json!(text(value, ty)?).to_string()),
        (SqlType::Decimal { .. }, Value::Int(units)) if units.abs() >= 10_i128.pow(EXACT_DIGITS) => None,
        (_, Value::Float(number)) => number.is_finite().then(|| json!(number).to_string()),
        (SqlType::Bool | SqlType::Int2 | SqlType::Int4 | SqlType::Int8 | SqlType::Decimal { .. }, _) => text(value, ty),
        _ => None,
    }
}

fn statistics(file: &NewFile, fields: &[StoredField]) -> String {
    let [mut lows, mut highs, mut null_counts] = [const { Vec::new() }; 3];
    for (field, Extent { bounds, nulls, nans }) in fields.iter().zip(&file.extents).take(COLUMNS_WITH_STATISTICS) {
        let StoredType::Scalar(ty, _) = &field.ty else { continue };
        let name = json!(field.name);
        null_counts.push(format!("{name}:{nulls}"));
        if let Some((low, high)) = bounds.as_ref().filter(|_| *nans == 0)
            && let Some((low, high)) = bound(low, ty, -1).zip(bound(high, ty, 1))
        {
            lows.push(format!("{name}:{low}"));
            highs.push(format!("{name}:{high}"));
        }
    }
    let [lows, highs, nulls] = [lows, highs, null_counts].map(|members| members.join(","));
    format!(r#"{{"numRecords":{},"minValues":{{{lows}}},"maxValues":{{{highs}}},"nullCount":{{{nulls}}}}}"#, file.rows)
}

pub fn action(file: &NewFile, stored: &[StoredField], partitions: &[StoredField]) -> Result<Add> {
    let values =
        file.partition.iter().zip(partitions).map(|(it, field)| Ok((field.name.clone(), partition_value(it, field)?)));
    Ok(Add {
        path: file.name.clone(),
        partition_values: Some(values.collect::<Result<_>>()?),
        size: file.bytes,
        modification_time: Some(now_millis()),
        stats: Some(statistics(file, stored)),
        ..Add::default()
    })
}

/// The action as a commit or a checkpoint has it.
pub fn add_json(add: &Add, changes_data: bool) -> serde_json::Value {
    json!({
        "path": add.path, "partitionValues": add.partition_values.clone().unwrap_or_default(), "size": add.size,
        "modificationTime": add.modification_time.unwrap_or(0), "dataChange": changes_data, "stats": add.stats,
    })
}
