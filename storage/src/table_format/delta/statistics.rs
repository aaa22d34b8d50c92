//! What an `add` action can be trusted to say of a file's rows.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use veer_expr::{NARROW_DECIMAL_DIGITS, Numeric, Result, SqlType, Value};

use super::actions::Add;
use crate::error::corrupt;
use crate::snapshot::Summary;
use crate::table_format::values::{is_trusted_lower_bound, parse};
use crate::types::declared::{DeclaredField, DeclaredType};
use crate::types::text::loose_bounds;

/// Writers cut timestamps to milliseconds.
const TIMESTAMP_SLACK: i128 = 999;
/// Some writers pass a decimal through a float, which keeps so much of it.
const DECIMAL_ACCURACY: i128 = 100_000_000_000_000;

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

type ByColumn<'a> = Option<HashMap<Text<'a>, &'a RawValue>>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statistics<'a> {
    num_records: Option<u64>,
    #[serde(borrow)]
    min_values: ByColumn<'a>,
    #[serde(borrow)]
    max_values: ByColumn<'a>,
    #[serde(borrow)]
    null_count: ByColumn<'a>,
}

pub fn summary(add: &Add, fields: &[DeclaredField], partition_columns: &[usize]) -> Result<Summary> {
    // They are optional, so ones that cannot be parsed only fail to prune.
    let known: Statistics = add.statistics().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let mut summary = Summary::new(known.num_records, add.size);
    for (column, field) in fields.iter().enumerate() {
        if partition_columns.contains(&column) {
            summary.constants.push((column, partition_value(add, field)?));
        } else if let DeclaredType::Scalar(ty) = &field.ty {
            let name = Text(Cow::Borrowed(&field.stored_names[0]));
            let [low, high, nulls] = [&known.min_values, &known.max_values, &known.null_count]
                .map(|values| Some(values.as_ref()?.get(&name)?.get()).filter(|json| *json != "null"));
            let range = low.zip(high).and_then(|(low, high)| range(low, high, ty));
            summary.add_bounds(column, range, nulls.and_then(|nulls| nulls.parse().ok()));
        }
    }
    Ok(summary)
}

fn partition_value(add: &Add, field: &DeclaredField) -> Result<Value> {
    let name = &field.stored_names[0];
    let text = add.partition_values.as_ref().and_then(|values| {
        let in_any_case = || values.iter().find(|(own, _)| own.to_lowercase() == name.to_lowercase());
        values.get_key_value(name).or_else(in_any_case)?.1.as_deref()
    });
    // By the protocol, an empty string is NULL in any type.
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Value::Null) };
    let value = match &field.ty {
        DeclaredType::Scalar(SqlType::Bytea) => Ok(Value::Bytes(text.as_bytes().into())),
        DeclaredType::Scalar(ty) => parse(text, ty),
        DeclaredType::Unsupported(cause) => return Err(cause.clone()),
        _ => Err(corrupt("its type is nested")),
    };
    value.map_err(|cause| corrupt(format!("the partition \"{}\" of \"{}\" is invalid: {cause}", field.name, add.path)))
}

/// Takes JSON. The type may have been widened since it was written.
fn range(low: &str, high: &str, ty: &SqlType) -> Option<(Value, Value)> {
    fn text(json: &str) -> Option<Cow<'_, str>> {
        serde_json::from_str(json).ok().map(|Text(text)| text)
    }
    let parsed = |json: &str, slack: i128| Some(Value::Int(parse(&text(json)?, ty).ok()?.as_int()? + slack));
    let (low, high) = match ty {
        SqlType::Bool => (Value::Bool(low.parse().ok()?), Value::Bool(high.parse().ok()?)),
        SqlType::Int2 | SqlType::Int4 | SqlType::Int8 => (parse(low, ty).ok()?, parse(high, ty).ok()?),
        // No statistic says whether there is a NaN, which is greater than every number.
        SqlType::Float4 => (Value::Float(low.parse::<f32>().ok()?.into()), Value::Float(f64::NAN)),
        SqlType::Float8 => {
            let as_real = low.parse::<f32>().ok()?;
            (Value::Float(low.parse::<f64>().ok()?.min(as_real.into())), Value::Float(f64::NAN))
        }
        &SqlType::Decimal { precision: ..=NARROW_DECIMAL_DIGITS, scale } => {
            let (low, high) = (decimal_bound(low, scale, -1)?, decimal_bound(high, scale, 1)?);
            (Value::int(i64::try_from(low).ok()?), Value::int(i64::try_from(high).ok()?))
        }
        SqlType::Text | SqlType::Varchar(_) => loose_bounds(&text(low)?, &text(high)?),
        SqlType::Date => (parsed(low, 0)?, parsed(high, 0)?),
        SqlType::Timestamp | SqlType::Timestamptz => (parsed(low, 0)?, parsed(high, TIMESTAMP_SLACK)?),
        _ => return None,
    };
    let is_finite = high.as_int().is_none_or(|high| i64::try_from(high).is_ok());
    (is_finite && is_trusted_lower_bound(&low, ty)).then_some((low, high))
}

/// In units of the scale, moved in `direction` by what a float may have lost.
fn decimal_bound(json: &str, scale: u8, direction: i128) -> Option<i128> {
    let number = Numeric::parse(json).ok()?;
    let units = number.to_units(scale)?;
    let was_rounded = number.trimmed().scale() > scale.into();
    units.checked_add(direction * (i128::from(was_rounded) + units.checked_abs()? / DECIMAL_ACCURACY))
}
