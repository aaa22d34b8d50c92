//! The tree of a nested column, and the documents that its values make.

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef};
use arrow_schema::DataType;
use parquet::schema::types::ColumnDescPtr;
use veer_expr::{Column, Json, Physical, Result, SqlType, Value, Vector};

use super::shredded::Variants;
use crate::error::corrupt;
use crate::file_format::parquet::annotation::Annotation;
use crate::file_format::parquet::leaf::{Conventions, Leaf};
use crate::file_format::parquet::plain::Take;
use crate::file_format::parquet::transcode::push_byte_array;
use crate::types::text::without_nul;
use crate::types::widen::widen_value;
use veer_expr::format::{key_text, to_json};

pub type Fields = Vec<(String, Shape)>;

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
                let values = leaf_values(leaf, array)?;
                let document = |row| if has_parent(row) { to_json(&values.get(row), &leaf.ty) } else { Ok(Json::Null) };
                (0..array.len()).map(document).collect::<Result<_>>()?
            }
            Shape::Widened(leaf, _, ty) => {
                let values = leaf_values(leaf, array)?;
                let document = |row| match has_parent(row) {
                    true => to_json(&widen_value(values.get(row), &leaf.ty, ty)?, ty),
                    false => Ok(Json::Null),
                };
                (0..array.len()).map(document).collect::<Result<_>>()?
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
                let variants = Variants::new(fields, array, has_parent)?;
                (0..array.len()).filter_map(|row| variants.at_path(row, &[])).collect()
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

pub fn leaf_values(leaf: &Leaf, array: &ArrayRef) -> Result<Vector> {
    let present = || (0..array.len()).filter(|&row| array.is_valid(row));
    let count = array.len() - array.null_count();
    let mut plain = Vec::new();
    match array.data_type() {
        _ if leaf.ty == SqlType::Unknown || count == 0 => {
            return Ok(Column::constant(&Value::Null, Physical::Bool, array.len()).flatten());
        }
        DataType::Boolean => {
            let valid = array.nulls().map(|valid| valid.iter().collect());
            return Ok(Vector::new(Vec::from_iter(array.as_boolean().values()), valid));
        }
        DataType::Binary => present().for_each(|row| push_byte_array(array.as_binary::<i32>().value(row), &mut plain)),
        _ => {
            let (data, width) = (array.to_data(), leaf.layout.width().unwrap_or(0));
            let stored = &data.buffers()[0][data.offset() * width..];
            present().for_each(|row| plain.extend_from_slice(&stored[row * width..][..width]));
        }
    }
    let decoded = leaf.convert(leaf.layout.plain(plain.into(), count)?.take(Take::Range(0..count))?)?;
    if count == array.len() {
        return Ok(decoded);
    }
    let mut positions = vec![0; array.len()];
    for (row, position) in present().zip(0..) {
        positions[row] = position;
    }
    let spread = decoded.gather(&positions);
    let valid = (0..array.len()).map(|row| array.is_valid(row) && spread.is_valid(row)).collect();
    Ok(Vector { data: spread.data, valid: Some(valid) })
}
