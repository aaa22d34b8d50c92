//! Some rows of a VARIANT column, checked but not decoded, so that a field is found without making the rest.
//!
//! A writer may *shred* `{"town": "Ely", "pets": 2}` into a `typed_value` with the column `town`, and an encoded `value`
//! with the rest. Each field and element of a `typed_value` is such a pair too.

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef, BinaryArray};
use parquet_variant::{Variant, VariantMetadata};
use veer_expr::{Json, Result, SqlType, Vector};

use super::shape::{Fields, Shape, leaf_values};
use super::variant;
use crate::error::corrupt;

pub struct Variants {
    /// For each row, the names of its fields.
    metadata: BinaryArray,
    values: Pairs,
    pub bytes: usize,
}

struct Pairs {
    /// False below a NULL, where the arrays hold anything.
    exists: Vec<bool>,
    encoded: Option<BinaryArray>,
    typed: Option<(ArrayRef, Typed)>,
}

enum Typed {
    Scalars(Vector, SqlType),
    Lists(Box<Pairs>),
    Objects(Vec<(String, Pairs)>),
}

/// That of each row that exists.
type Metadata<'a> = [Option<&'a [u8]>];

impl Variants {
    pub fn new(fields: &Fields, array: &ArrayRef, has_parent: &dyn Fn(usize) -> bool) -> Result<Variants> {
        let stored = part(fields, array, "metadata").and_then(|(_, stored)| stored.as_binary_opt::<i32>());
        let stored = stored.ok_or_else(|| corrupt("a VARIANT has no metadata"))?;
        let metadata: Vec<_> = (0..array.len()).map(|row| has_parent(row).then(|| stored.value(row))).collect();
        let values = Pairs::new(fields, array, &metadata)?;
        // The typed values are held as they were read, and converted.
        Ok(Variants { metadata: stored.clone(), values, bytes: 2 * array.get_buffer_memory_size() })
    }

    /// Without keys, the whole document.
    pub fn at_path(&self, row: usize, keys: &[&str]) -> Option<Json> {
        let found = self.values.at_path(row, self.metadata.value(row), keys);
        found.or_else(|| keys.is_empty().then_some(Json::Null))
    }
}

impl Pairs {
    fn new(fields: &Fields, array: &ArrayRef, metadata: &Metadata) -> Result<Pairs> {
        let metadata = existing(metadata, array);
        let mut pairs = Pairs { exists: metadata.iter().map(Option::is_some).collect(), encoded: None, typed: None };
        if let Some((shape, typed)) = part(fields, array, "typed_value") {
            pairs.typed = Some((typed.clone(), Typed::new(shape, typed, &existing(&metadata, typed))?));
        }
        if let Some((_, encoded)) = part(fields, array, "value") {
            let bytes = encoded.as_binary_opt::<i32>().ok_or_else(|| corrupt("a VARIANT's value is not binary"))?;
            pairs.validate(bytes, &existing(&metadata, encoded))?;
            pairs.encoded = Some(bytes.clone());
        }
        Ok(pairs)
    }

    fn validate(&self, encoded: &BinaryArray, metadata: &Metadata) -> Result<()> {
        // Neighbouring rows mostly have the same names.
        let mut latest: Option<(&[u8], VariantMetadata)> = None;
        for (row, stored) in metadata.iter().enumerate() {
            let Some(stored) = *stored else { continue };
            let (_, names) = match latest.take_if(|(known, _)| *known == stored) {
                Some(known) => latest.insert(known),
                None => latest.insert((stored, VariantMetadata::try_new(stored).map_err(corrupt)?)),
            };
            let value = Variant::try_new_with_metadata(names.clone(), encoded.value(row)).map_err(corrupt)?;
            if !matches!((value, self.typed(row)), (_, None) | (Variant::Object(_), Some((_, Typed::Objects(_))))) {
                return Err(corrupt("a VARIANT has two values"));
            }
        }
        Ok(())
    }

    fn typed(&self, row: usize) -> Option<&(ArrayRef, Typed)> {
        self.typed.as_ref().filter(|(array, _)| self.exists[row] && array.is_valid(row))
    }

    fn encoded(&self, row: usize) -> Option<&[u8]> {
        self.encoded.as_ref().filter(|array| self.exists[row] && array.is_valid(row)).map(|array| array.value(row))
    }

    fn at_path(&self, row: usize, metadata: &[u8], keys: &[&str]) -> Option<Json> {
        let [key, rest @ ..] = keys else { return self.whole(row, metadata) };
        if let Some((_, Typed::Objects(fields))) = self.typed(row)
            && let Some((_, field)) = fields.iter().rfind(|(name, _)| name == key)
            && (field.typed(row).is_some() || field.encoded(row).is_some())
        {
            return field.at_path(row, metadata, rest);
        }
        let encoded = Variant::new(metadata, self.encoded(row)?);
        keys.iter().try_fold(encoded, |value, key| variant::member(value, key)).map(variant::document)
    }

    /// `None` where its object lacks the field.
    fn whole(&self, row: usize, metadata: &[u8]) -> Option<Json> {
        let encoded = self.encoded(row).map(|value| variant::document(Variant::new(metadata, value)));
        let Some((array, typed)) = self.typed(row) else { return encoded };
        Some(match typed {
            Typed::Scalars(values, ty) => variant::scalar(&values.get(row), ty),
            Typed::Lists(items) => {
                let ends = array.as_list::<i32>().value_offsets();
                let item = |item: i32| items.whole(item as usize, metadata).unwrap_or(Json::Null);
                Json::Array((ends[row]..ends[row + 1]).map(item).collect())
            }
            Typed::Objects(fields) => {
                let mut members = if let Some(Json::Object(rest)) = &encoded { rest.to_vec() } else { Vec::new() };
                for (name, field) in fields {
                    members.extend(field.whole(row, metadata).map(|value| (name.clone(), value)));
                }
                Json::object(members)
            }
        })
    }
}

impl Typed {
    fn new(shape: &Shape, array: &ArrayRef, metadata: &Metadata) -> Result<Typed> {
        let unknown = || corrupt("a VARIANT is shredded in an unknown way");
        let pairs = |shape: &Shape, array: &ArrayRef, metadata: &Metadata| match shape {
            Shape::Struct(fields) => Pairs::new(fields, array, metadata),
            _ => Err(unknown()),
        };
        Ok(match shape {
            Shape::Leaf(leaf, _) if leaf.ty != SqlType::Json => {
                Typed::Scalars(leaf_values(leaf, array)?, leaf.ty.clone())
            }
            Shape::List(element, _) => {
                let lists = array.as_list::<i32>();
                let mut inner = vec![None; lists.values().len()];
                for (ends, metadata) in lists.value_offsets().windows(2).zip(metadata) {
                    inner[ends[0] as usize..ends[1] as usize].fill(*metadata);
                }
                Typed::Lists(pairs(element, lists.values(), &inner)?.into())
            }
            Shape::Struct(fields) => {
                let mut members = Vec::new();
                for ((name, shape), child) in fields.iter().zip(array.as_struct().columns()) {
                    members.push((name.clone(), pairs(shape, child, metadata)?));
                }
                Typed::Objects(members)
            }
            _ => return Err(unknown()),
        })
    }
}

fn part<'a>(fields: &'a Fields, array: &'a ArrayRef, name: &str) -> Option<(&'a Shape, &'a ArrayRef)> {
    let position = fields.iter().position(|(own, _)| own == name)?;
    Some((&fields[position].1, array.as_struct().column(position)))
}

/// Leaves out the rows in which `array` is NULL.
fn existing<'a>(metadata: &Metadata<'a>, array: &ArrayRef) -> Vec<Option<&'a [u8]>> {
    metadata.iter().enumerate().map(|(row, metadata)| metadata.filter(|_| array.is_valid(row))).collect()
}
