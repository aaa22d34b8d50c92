//! Takes a column apart into the values and levels of its leaves.

use std::borrow::Cow;

use veer_expr::format::{key_text, parse_text, write_text};
use veer_expr::{Column, Data, Error, Json, Result, SqlType, Value, bail};

use super::chunk::ChunkWriter;
use super::schema::{Form, StoredField, StoredType};
use super::values::Values;
use crate::types::text::UTC;

/// A value of SQL, or a part of a document that stands for a struct, a map or a list.
#[derive(Clone, Copy)]
enum Item<'a> {
    Value(&'a Value),
    Part(&'a Json),
}

/// Where an item lies within its row.
#[derive(Clone, Copy, Default)]
struct Levels {
    definition: u8,
    repetition: u8,
    /// The lists around it.
    depth: u8,
}

pub fn column(field: &StoredField, column: &Column, leaves: &mut [ChunkWriter]) -> Result<()> {
    if let StoredType::Scalar(ty, form) = &field.ty
        && (*form == Form::Native || ty.is_string())
        && flat(field, ty, column, &mut leaves[0])
    {
        return Ok(());
    }
    (0..column.len()).try_for_each(|row| nested(field, Item::Value(&column.get(row)), Levels::default(), leaves))
}

/// False if it must go value by value.
fn flat(field: &StoredField, ty: &SqlType, column: &Column, leaf: &mut ChunkWriter) -> bool {
    let vector = column.flatten();
    let valid = vector.valid.as_deref().filter(|valid| valid.contains(&false));
    if field.is_required && valid.is_some() {
        return false;
    }
    fn present<T, U>(values: &[T], valid: Option<&[bool]>, out: &mut Vec<U>, convert: impl Fn(&T) -> U) {
        match valid {
            None => out.extend(values.iter().map(convert)),
            Some(valid) => out.extend(values.iter().zip(valid).filter(|it| *it.1).map(|it| convert(it.0))),
        }
    }
    let least = least_word(ty);
    match (&vector.data, &mut leaf.values) {
        (Data::I32(values), Values::Words(words)) => {
            present(values, valid, &mut words.page, |&it| least.max(it.into()))
        }
        (Data::I64(values), Values::Words(words)) => present(values, valid, &mut words.page, |&it| least.max(it)),
        (Data::F64(values), Values::Words(words)) => present(values, valid, &mut words.page, |it| it.to_bits() as i64),
        (Data::Bool(values), Values::Words(words)) => present(values, valid, &mut words.page, |&it| it.into()),
        (Data::Bytes(values), Values::Strings(strings)) => {
            let rows = values.iter().enumerate().filter(|(row, _)| valid.is_none_or(|valid| valid[*row]));
            rows.for_each(|(_, value)| strings.push(value));
        }
        _ => return false,
    }
    match valid {
        Some(valid) => leaf.definitions.extend(valid.iter().map(|&is_valid| u8::from(is_valid))),
        None => leaf.definitions.extend(std::iter::repeat_n(u8::from(!field.is_required), vector.len())),
    }
    true
}

/// Other engines take the negative of the greatest integer for `-infinity`, and the least one for NULL.
fn least_word(ty: &SqlType) -> i64 {
    match ty {
        SqlType::Date => (-i32::MAX).into(),
        SqlType::Timestamp | SqlType::Timestamptz => -i64::MAX,
        _ => i64::MIN,
    }
}

fn nested(field: &StoredField, mut item: Item, mut levels: Levels, leaves: &mut [ChunkWriter]) -> Result<()> {
    if let Item::Value(Value::Json(document)) = item
        && !matches!(field.ty, StoredType::Scalar(..))
    {
        item = Item::Part(document);
    }
    if matches!(item, Item::Value(Value::Null) | Item::Part(Json::Null)) {
        if field.is_required {
            bail!(NOT_NULL_VIOLATION, "its part \"{}\" must not be NULL", field.key);
        }
        leaves.iter_mut().for_each(|leaf| leaf.push_levels(levels.definition, levels.repetition));
        return Ok(());
    }
    levels.definition += u8::from(!field.is_required);
    match (&field.ty, item) {
        (StoredType::Scalar(ty, form), _) => {
            leaves[0].push_levels(levels.definition, levels.repetition);
            scalar(&*value_of(item, ty)?, ty, *form, &mut leaves[0].values)
        }
        (StoredType::List(element), Item::Value(Value::Array(array))) => {
            if array.dimensions.len() > 1 || array.dimensions.iter().any(|it| it.lower_bound != 1) {
                return Err(Error::unsupported("an array with several dimensions, or a first index other than 1,"));
            }
            repeated(&array.elements, levels, leaves, |value, levels, leaves| {
                nested(element, Item::Value(value), levels, leaves)
            })
        }
        (StoredType::List(element), Item::Part(Json::Array(items))) => {
            repeated(items, levels, leaves, |part, levels, leaves| nested(element, Item::Part(part), levels, leaves))
        }
        (StoredType::Map(pair), Item::Part(Json::Object(members))) => {
            repeated(members, levels, leaves, |(key, value), levels, leaves| {
                let (keys, values) = leaves.split_at_mut(pair[0].leaf_count());
                nested(&pair[0], Item::Part(&Json::String(key.clone())), levels, keys)?;
                nested(&pair[1], Item::Part(value), levels, values)
            })
        }
        (StoredType::Struct(fields), Item::Part(Json::Object(members))) => structure(fields, members, levels, leaves),
        (StoredType::List(_), _) => bail!(INVALID_PARAMETER_VALUE, "\"{}\" must be a JSON array", field.key),
        _ => bail!(INVALID_PARAMETER_VALUE, "\"{}\" must be a JSON object", field.key),
    }
}

fn structure(
    fields: &[StoredField],
    members: &[(String, Json)],
    levels: Levels,
    mut leaves: &mut [ChunkWriter],
) -> Result<()> {
    let mut found = 0;
    for field in fields {
        let member = members.iter().find(|(key, _)| *key == field.key).map(|(_, member)| member);
        found += usize::from(member.is_some());
        let own;
        (own, leaves) = leaves.split_at_mut(field.leaf_count());
        nested(field, Item::Part(member.unwrap_or(&Json::Null)), levels, own)?;
    }
    let is_unknown = |(key, _): &&(String, Json)| found < members.len() && fields.iter().all(|field| field.key != *key);
    match members.iter().find(is_unknown) {
        Some((key, _)) => bail!(INVALID_PARAMETER_VALUE, "it has no field \"{key}\""),
        None => Ok(()),
    }
}

fn repeated<T>(
    items: &[T],
    outer: Levels,
    leaves: &mut [ChunkWriter],
    write: impl Fn(&T, Levels, &mut [ChunkWriter]) -> Result<()>,
) -> Result<()> {
    if items.is_empty() {
        leaves.iter_mut().for_each(|leaf| leaf.push_levels(outer.definition, outer.repetition));
    }
    let mut levels = Levels { definition: outer.definition + 1, depth: outer.depth + 1, ..outer };
    for item in items {
        write(item, levels, leaves)?;
        levels.repetition = levels.depth;
    }
    Ok(())
}

fn value_of<'a>(item: Item<'a>, ty: &SqlType) -> Result<Cow<'a, Value>> {
    match item {
        Item::Value(value) => Ok(Cow::Borrowed(value)),
        Item::Part(part) => parse_text(&key_text(part.clone()), ty, &UTC).map(Cow::Owned),
    }
}

fn scalar(value: &Value, ty: &SqlType, form: Form, values: &mut Values) -> Result<()> {
    match (value, values) {
        (Value::Int(number), _) if form == Form::Byte && i8::try_from(*number).is_err() => {
            bail!(NUMERIC_VALUE_OUT_OF_RANGE, "{number} is out of range for a byte")
        }
        (Value::Bool(value), Values::Words(words)) => words.page.push((*value).into()),
        (Value::Int(value), Values::Words(words)) => words.page.push(least_word(ty).max(*value as i64)),
        (Value::Float(value), Values::Words(words)) => words.page.push(value.to_bits() as i64),
        (Value::Int(units), Values::Strings(strings)) if form == Form::Native => strings.push(&units.to_be_bytes()),
        (Value::Bytes(bytes), Values::Strings(strings)) if form == Form::Native => strings.push(bytes),
        (_, Values::Strings(strings)) => {
            let mut text = Vec::new();
            write_text(value, ty, &UTC, &mut text);
            strings.push(&text);
        }
        (_, Values::Words(_)) => return Err(Error::internal("a value does not fit its column")),
    }
    Ok(())
}
