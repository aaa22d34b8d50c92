//! The tree of a nested column, and the documents that its values make.

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef};
use arrow_schema::DataType;
use parquet::schema::types::ColumnDescPtr;
use veer_expr::{Json, Result, SqlType, Value};

use super::variant;
use crate::error::corrupt;
use crate::file_format::parquet::annotation::Annotation;
use crate::file_format::parquet::leaf::{Conventions, Leaf};
use crate::file_format::parquet::plain::Take;
use crate::file_format::parquet::transcode::push_byte_array;
use crate::types::text::without_nul;
use crate::types::widen::widen_value;
use veer_expr::format::{key_text, to_json};

type Fields = Vec<(String, Shape)>;

pub enum Shape {
    /// With its position among the column's leaves, as have those below.
    Leaf(Leaf, usize),
    /// With that of its first leaf.
    List(Box<Shape>, usize),
    Map(Box<Shape>, Box<Shape>),
    Struct(Fields),
    Variant(Fields),
    /// A leaf whose table has since given it a wider type.
    Widened(Leaf, usize, SqlType),
    /// A struct with the fields that its table declares.
    Projected(Vec<(String, Member)>),
}

pub enum Member {
    /// With its position in the stored struct.
    Stored(usize, Shape),
    Absent(Json),
}

/// A column's leaves, which its shape takes in order.
pub struct StoredLeaves<'a> {
    pub leaves: &'a [ColumnDescPtr],
    /// For each, whether it is the `metadata` of a VARIANT.
    pub variant_metadata: Vec<bool>,
    /// Those that have been taken.
    pub taken: Vec<Leaf>,
    pub conventions: &'a Conventions<'a>,
}

impl Shape {
    pub fn new(ty: &DataType, annotation: &Annotation, stored: &mut StoredLeaves) -> Result<Shape> {
        let position = stored.taken.len();
        Ok(match ty {
            DataType::List(element) => {
                Shape::List(Shape::new(element.data_type(), annotation.element(), stored)?.into(), position)
            }
            DataType::Map(entries, _) => match entries.data_type() {
                DataType::Struct(pair) if pair.len() == 2 => Shape::Map(
                    Shape::new(pair[0].data_type(), annotation.element().field(0), stored)?.into(),
                    Shape::new(pair[1].data_type(), annotation.element().field(1), stored)?.into(),
                ),
                _ => return Err(corrupt("a map's entries are not pairs")),
            },
            DataType::Struct(fields) => {
                let mut is_variant = matches!(annotation, Annotation::Variant);
                let mut shapes = Vec::new();
                for field in fields {
                    is_variant |= *field.data_type() == DataType::Binary && stored.variant_metadata[stored.taken.len()];
                    let shape = Shape::new(field.data_type(), annotation.named_field(field.name()), stored)?;
                    shapes.push((without_nul(field.name()).into_owned(), shape));
                }
                if is_variant { Shape::Variant(shapes) } else { Shape::Struct(shapes) }
            }
            _ => {
                let column =
                    stored.leaves.get(stored.taken.len()).ok_or_else(|| corrupt("a nested column lacks a leaf"))?;
                let leaf = Leaf::new(column, annotation, stored.conventions)?;
                stored.taken.push(leaf.clone());
                Shape::Leaf(leaf, position)
            }
        })
    }

    /// A document for each row of `array`. A required field holds anything in a row where its parent is NULL.
    pub fn documents(&self, array: &ArrayRef, has_parent: &dyn Fn(usize) -> bool) -> Result<Vec<Json>> {
        Ok(match self {
            Shape::Leaf(leaf, _) => {
                let document = |(row, value)| if has_parent(row) { to_json(value, &leaf.ty) } else { Ok(Json::Null) };
                leaf_values(leaf, array)?.iter().enumerate().map(document).collect::<Result<_>>()?
            }
            Shape::Widened(leaf, _, ty) => {
                let document = |(row, value)| match has_parent(row) {
                    true => to_json(&widen_value(value, &leaf.ty, ty)?, ty),
                    false => Ok(Json::Null),
                };
                leaf_values(leaf, array)?.into_iter().enumerate().map(document).collect::<Result<_>>()?
            }
            Shape::List(element, _) => {
                let lists = array.as_list::<i32>();
                group(
                    array,
                    lists.value_offsets(),
                    element.documents(lists.values(), &|_| true)?.into_iter(),
                    Json::Null,
                    Json::Array,
                )
            }
            Shape::Map(key, value) => {
                let maps = array.as_map();
                let keys = key.documents(maps.keys(), &|_| true)?.into_iter().map(key_text);
                let members = keys.zip(value.documents(maps.values(), &|_| true)?);
                group(array, maps.value_offsets(), members, Json::Null, Json::object)
            }
            Shape::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns()).map(|((name, shape), child)| {
                    Ok((name, shape.documents(child, &|row| has_parent(row) && array.is_valid(row))?))
                });
                objects(array, members)?
            }
            Shape::Projected(members) => {
                let members = members.iter().map(|(name, member)| match member {
                    Member::Stored(position, shape) => {
                        let child = array.as_struct().column(*position);
                        Ok((name, shape.documents(child, &|row| has_parent(row) && array.is_valid(row))?))
                    }
                    Member::Absent(default) => Ok((name, vec![default.clone(); array.len()])),
                });
                objects(array, members)?
            }
            Shape::Variant(fields) => {
                let stored = part(fields, array, "metadata").and_then(|(_, stored)| stored.as_binary_opt::<i32>());
                let stored = stored.ok_or_else(|| corrupt("a VARIANT has no metadata"))?;
                let metadata = |row| (has_parent(row) && array.is_valid(row)).then(|| stored.value(row));
                let values = unshred(fields, array, &(0..array.len()).map(metadata).collect::<Vec<_>>())?;
                values.into_iter().map(|value| value.unwrap_or(Json::Null)).collect()
            }
        })
    }
}

/// `members` are the name of each field, and its value in each row of the struct `array`.
fn objects<'a>(array: &ArrayRef, members: impl Iterator<Item = Result<(&'a String, Vec<Json>)>>) -> Result<Vec<Json>> {
    let mut rows: Vec<_> = (0..array.len()).map(|row| array.is_valid(row).then(Vec::new)).collect();
    for member in members {
        let (name, values) = member?;
        for (row, value) in rows.iter_mut().zip(values) {
            if let Some(row) = row {
                row.push((name.clone(), value));
            }
        }
    }
    Ok(rows.into_iter().map(|row| row.map_or(Json::Null, Json::object)).collect())
}

fn part<'a>(fields: &'a Fields, array: &'a ArrayRef, name: &str) -> Option<(&'a Shape, &'a ArrayRef)> {
    let position = fields.iter().position(|(own, _)| own == name)?;
    Some((&fields[position].1, array.as_struct().column(position)))
}

/// Puts a VARIANT's values together again. A writer may *shred* `{"town": "Ely", "pets": 2}` into a `typed_value` with
/// the column `town`, and an encoded `value` with the rest. Each field and element of a `typed_value` is such a pair too.
///
/// `metadata` has the names of fields, for each row that exists. A value is `None` where its object lacks the field.
fn unshred(fields: &Fields, array: &ArrayRef, metadata: &[Option<&[u8]>]) -> Result<Vec<Option<Json>>> {
    let mut values = match part(fields, array, "typed_value") {
        Some((shape, typed)) => typed_values(shape, typed, &existing(metadata, typed))?,
        None => vec![None; array.len()],
    };
    let Some((_, encoded)) = part(fields, array, "value") else { return Ok(values) };
    let bytes = encoded.as_binary_opt::<i32>().ok_or_else(|| corrupt("a VARIANT's value is not binary"))?;
    for (row, metadata) in existing(metadata, encoded).into_iter().enumerate() {
        let Some(metadata) = metadata else { continue };
        values[row] = Some(match (variant::decode(metadata, bytes.value(row))?, values[row].take()) {
            (whole, None) => whole,
            (Json::Object(rest), Some(Json::Object(shredded))) => Json::object([rest, shredded].concat()),
            _ => return Err(corrupt("a VARIANT has two values")),
        });
    }
    Ok(values)
}

/// Leaves out the rows in which `array` is NULL.
fn existing<'a>(metadata: &[Option<&'a [u8]>], array: &ArrayRef) -> Vec<Option<&'a [u8]>> {
    metadata.iter().enumerate().map(|(row, metadata)| metadata.filter(|_| array.is_valid(row))).collect()
}

fn typed_values(shape: &Shape, array: &ArrayRef, metadata: &[Option<&[u8]>]) -> Result<Vec<Option<Json>>> {
    let unshred_pair = |shape: &Shape, pairs: &ArrayRef, metadata: &[Option<&[u8]>]| match shape {
        Shape::Struct(fields) => unshred(fields, pairs, &existing(metadata, pairs)),
        _ => Err(corrupt("a VARIANT is shredded in an unknown way")),
    };
    let documents = match shape {
        Shape::List(element, _) => {
            let lists = array.as_list::<i32>();
            let mut inner = vec![None; lists.values().len()];
            for (ends, metadata) in lists.value_offsets().windows(2).zip(metadata) {
                inner[ends[0] as usize..ends[1] as usize].fill(*metadata);
            }
            let items = unshred_pair(element, lists.values(), &inner)?.into_iter();
            group(array, lists.value_offsets(), items.map(|item| item.unwrap_or(Json::Null)), Json::Null, Json::Array)
        }
        Shape::Struct(fields) => {
            let mut objects = vec![Vec::new(); array.len()];
            for ((name, shape), pairs) in fields.iter().zip(array.as_struct().columns()) {
                for (members, value) in objects.iter_mut().zip(unshred_pair(shape, pairs, metadata)?) {
                    members.extend(value.map(|value| (name.clone(), value)));
                }
            }
            objects.into_iter().map(Json::object).collect()
        }
        _ => shape.documents(array, &|row| metadata[row].is_some())?,
    };
    Ok(documents.into_iter().zip(metadata).map(|(document, metadata)| metadata.map(|_| document)).collect())
}

/// Deals `items` out to the rows of a list or map.
fn group<T, U: Clone>(
    array: &ArrayRef,
    offsets: &[i32],
    items: impl Iterator<Item = T>,
    null: U,
    build: impl Fn(Vec<T>) -> U,
) -> Vec<U> {
    let mut items = items.skip(offsets[0] as usize);
    let rows = offsets.windows(2).enumerate().map(|(row, ends)| {
        let own = items.by_ref().take((ends[1] - ends[0]) as usize).collect();
        if array.is_null(row) { null.clone() } else { build(own) }
    });
    rows.collect()
}

fn leaf_values(leaf: &Leaf, array: &ArrayRef) -> Result<Vec<Value>> {
    let present = || (0..array.len()).filter(|&row| array.is_valid(row));
    let mut plain = Vec::new();
    match array.data_type() {
        _ if leaf.ty == SqlType::Unknown => return Ok(vec![Value::Null; array.len()]),
        DataType::Boolean => {
            return Ok(array.as_boolean().iter().map(|bit| bit.map_or(Value::Null, Value::Bool)).collect());
        }
        DataType::Binary => present().for_each(|row| push_byte_array(array.as_binary::<i32>().value(row), &mut plain)),
        _ => {
            let (data, width) = (array.to_data(), leaf.layout.width().unwrap_or(0));
            let stored = &data.buffers()[0][data.offset() * width..];
            present().for_each(|row| plain.extend_from_slice(&stored[row * width..][..width]));
        }
    }
    let count = array.len() - array.null_count();
    let decoded = leaf.convert(leaf.layout.plain(plain.into(), count)?.take(Take::Range(0..count))?)?;
    let mut values = vec![Value::Null; array.len()];
    present().enumerate().for_each(|(position, row)| values[row] = decoded.get(position));
    Ok(values)
}
