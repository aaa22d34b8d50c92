//! Gives a nested column the form that its table declares.
//!
//! A file has `{a: real, b: int}`. Since then, `a` was renamed and widened, `b` dropped and `c` added with a default.
//! It reads as `{price: double precision, c: 7}`.

use arrow_schema::{DataType, Field};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use veer_expr::{Result, SqlType};

use super::shape::{Member, Shape};
use crate::file_format::parquet::leaf::mismatch;
use crate::types::declared::{DeclaredField, DeclaredType};
use veer_expr::format::to_json;

/// `stored` is the Arrow type that `shape` was made from.
pub fn column(shape: Shape, stored: &DataType, declared: &DeclaredType) -> Result<Shape> {
    Ok(match conformed(shape, stored, declared)? {
        // An array is widened as a whole.
        Shape::List(element, first) => match *element {
            Shape::Widened(leaf, position, _) => Shape::List(Shape::Leaf(leaf, position).into(), first),
            other => Shape::List(other.into(), first),
        },
        other => other,
    })
}

fn conformed(shape: Shape, stored: &DataType, declared: &DeclaredType) -> Result<Shape> {
    Ok(match (shape, stored, declared) {
        (_, _, DeclaredType::Unsupported(cause)) => return Err(cause.clone()),
        (shape, _, DeclaredType::Any) => shape,
        (Shape::Leaf(leaf, position), ..) => match (leaf.conformed(declared)?, declared) {
            (leaf, DeclaredType::Scalar(ty)) if leaf.ty != *ty && leaf.ty != SqlType::Unknown => {
                Shape::Widened(leaf, position, ty.clone())
            }
            (leaf, _) => Shape::Leaf(leaf, position),
        },
        (Shape::List(element, first), DataType::List(stored), DeclaredType::List(declared)) => {
            Shape::List(conformed(*element, stored.data_type(), declared)?.into(), first)
        }
        (Shape::Map(key, value), DataType::Map(entries, _), DeclaredType::Map(declared_key, declared_value))
            if let DataType::Struct(pair) = entries.data_type() =>
        {
            let key = conformed(*key, pair[0].data_type(), declared_key)?;
            Shape::Map(key.into(), conformed(*value, pair[1].data_type(), declared_value)?.into())
        }
        (Shape::Struct(fields) | Shape::Variant(fields), _, DeclaredType::Variant) => Shape::Variant(fields),
        (Shape::Struct(fields), DataType::Struct(stored), DeclaredType::Struct(declared)) => {
            let stored: Vec<&Field> = stored.iter().map(AsRef::as_ref).collect();
            projected(fields.into_iter().map(|(_, shape)| Some(shape)).collect(), &stored, declared)?
        }
        (.., DeclaredType::Scalar(ty)) => return Err(mismatch(&"a nested one", ty)),
        _ => return Err(mismatch(&"nested in one way", &"another")),
    })
}

fn projected(mut shapes: Vec<Option<Shape>>, stored: &[&Field], declared: &[DeclaredField]) -> Result<Shape> {
    let id = |field: &Field| field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok();
    let names: Vec<_> = stored.iter().map(|field| (field.name().as_str(), id(field))).collect();
    let mut members = Vec::new();
    for field in declared {
        let member = match field.find_in(&names).and_then(|position| Some((position, shapes[position].take()?))) {
            Some((position, shape)) => {
                Member::Stored(position, conformed(shape, stored[position].data_type(), &field.ty)?)
            }
            None => Member::Absent(to_json(&field.default, &field.ty.sql_type())?),
        };
        members.push((field.name.clone(), member));
    }
    Ok(Shape::Projected(members))
}
