//! What all the values of a key have in common.

use indexmap::IndexMap;
use serde_json::value::RawValue;
use veer_expr::{Error, Structure};

use super::members::Members;
use crate::file_format::text::evidence::{Evidence, Habits};
use crate::file_format::text::options::TextOptions;
use crate::file_format::text::reading::Reading;

/// Of the rows. A nested object with a tenth as many is rather a map.
pub const MOST_KEYS: usize = 10_000;
/// Each level is parsed anew, and deeper ones are not looked into.
const DEEPEST: usize = 8;

#[derive(Default)]
pub enum Shape {
    #[default]
    Unknown,
    Bool,
    Number(Evidence),
    String(Evidence),
    /// Of several kinds.
    Scalars,
    List(Box<Shape>),
    Object(Fields),
    Any,
}

#[derive(Default)]
pub struct Fields(pub IndexMap<String, Shape, foldhash::fast::RandomState>);

impl Fields {
    pub fn add(&mut self, members: Members, depth: usize, options: &TextOptions) {
        for (place, (key, value)) in members.0.into_iter().enumerate() {
            // Most rows have their keys in one order.
            let known = self.0.get_index(place).filter(|(own, _)| **own == key).map(|_| place);
            let place = known.or_else(|| self.0.get_index_of(&*key));
            let place = place.unwrap_or_else(|| self.0.insert_full(key.into_owned(), Shape::Unknown).0);
            self.0[place].add(value.get(), depth, options);
        }
    }

    pub fn merge(&mut self, other: Fields) {
        for (key, shape) in other.0 {
            self.0.entry(key).or_default().merge(shape);
        }
    }
}

impl Shape {
    /// `json` is valid.
    fn add(&mut self, json: &str, depth: usize, options: &TextOptions) {
        match (&mut *self, json.as_bytes()[0]) {
            (Shape::Any, _) | (_, b'n') | (Shape::Bool, b't' | b'f') => {}
            (_, b'[' | b'{') if depth == DEEPEST => *self = Shape::Any,
            (Shape::Number(evidence), b'-' | b'0'..=b'9') => evidence.add(json.as_bytes(), options),
            (Shape::String(evidence), b'"') => evidence.add_json_string(&json[1..json.len() - 1], options),
            (Shape::List(element), b'[') => {
                for item in serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default() {
                    element.add(item.get(), depth + 1, options);
                }
            }
            (Shape::Object(fields), b'{') => match serde_json::from_str(json) {
                Ok(members) if fields.0.len() < MOST_KEYS / 10 => fields.add(members, depth + 1, options),
                _ => *self = Shape::Any,
            },
            (Shape::Unknown, first) => {
                *self = match first {
                    b't' | b'f' => Shape::Bool,
                    b'"' => Shape::String(Evidence::for_json_strings()),
                    b'[' => Shape::List(Box::default()),
                    b'{' => Shape::Object(Fields::default()),
                    _ => Shape::Number(Evidence::for_json_numbers()),
                };
                self.add(json, depth, options);
            }
            (Shape::List(_) | Shape::Object(_), _) | (_, b'[' | b'{') => *self = Shape::Any,
            _ => *self = Shape::Scalars,
        }
    }

    fn merge(&mut self, other: Shape) {
        match (&mut *self, other) {
            (_, Shape::Unknown) | (Shape::Bool, Shape::Bool) => {}
            (Shape::Unknown, other) => *self = other,
            (Shape::Number(own), Shape::Number(other)) | (Shape::String(own), Shape::String(other)) => {
                own.merge(&other)
            }
            (Shape::List(own), Shape::List(other)) => own.merge(*other),
            (Shape::Object(own), Shape::Object(other)) if own.0.len() < MOST_KEYS / 10 => own.merge(other),
            (own, other) if own.is_nested() || other.is_nested() => *self = Shape::Any,
            _ => *self = Shape::Scalars,
        }
    }

    fn is_nested(&self) -> bool {
        matches!(self, Shape::List(_) | Shape::Object(_) | Shape::Any)
    }

    pub fn strings(&self) -> Option<&Evidence> {
        if let Shape::String(evidence) = self { Some(evidence) } else { None }
    }

    /// With an error if its values are ambiguous.
    pub fn reading(&self, habits: &Habits) -> (Reading, Option<Error>) {
        match self {
            Shape::Unknown => (Reading::Null, None),
            Shape::Bool => (Reading::Bool, None),
            Shape::Number(evidence) | Shape::String(evidence) => evidence.reading(habits),
            Shape::Scalars => (Reading::Text, None),
            Shape::List(element) if !element.is_nested() => {
                let (reading, fault) = element.reading(habits);
                (Reading::List(reading.into()), fault)
            }
            _ => (Reading::Document, None),
        }
    }

    /// A field of a document gets its type by SQL's cast of its text.
    pub fn structure(&self, habits: &Habits) -> Structure {
        match self {
            Shape::List(element) => Structure::List(element.structure(habits).into()),
            Shape::Object(fields) => {
                Structure::of_fields(fields.0.iter().map(|(key, shape)| (&**key, shape.structure(habits))))
            }
            Shape::Any => Structure::Opaque,
            Shape::String(evidence) if !evidence.is_iso() => Structure::scalar(&Reading::Text.ty()),
            _ => Structure::scalar(&self.reading(habits).0.ty()),
        }
    }
}
