//! The tree of a `jsonb` column that is made of typed leaves, each of which can be read as a column of its own.

use std::sync::Arc;

use veer_expr::{PathStep, SqlType};

use super::declared::{DeclaredField, DeclaredType};
use super::widen::common_type;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Structure {
    Scalar(SqlType),
    Struct(Vec<(Arc<str>, Structure)>),
    List(Box<Structure>),
    /// Of its values. Its keys are text.
    Map(Box<Structure>),
    /// What lies here is known only from the whole document.
    Opaque,
}

/// A leaf of one of a table's columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LeafPath {
    pub column: usize,
    pub steps: Vec<PathStep>,
}

impl Structure {
    pub fn scalar(ty: &SqlType) -> Structure {
        match ty {
            SqlType::Unknown | SqlType::Json | SqlType::Jsonb => Structure::Opaque,
            _ => Structure::Scalar(ty.clone()),
        }
    }

    /// A name that comes twice is opaque.
    pub fn of_fields<'a>(fields: impl Iterator<Item = (&'a str, Structure)>) -> Structure {
        let mut fields: Vec<(Arc<str>, _)> = fields.map(|(name, structure)| (name.into(), structure)).collect();
        fields.sort_by(|(a, _), (b, _)| a.cmp(b));
        fields.dedup_by(|(later, _), (name, structure)| {
            let is_repeat = later == name;
            if is_repeat {
                *structure = Structure::Opaque;
            }
            is_repeat
        });
        Structure::Struct(fields)
    }

    /// A file that lacks a field reads it as NULL, so one with another default is opaque.
    pub fn of_field(field: &DeclaredField) -> Structure {
        if field.default.is_null() { Structure::of_declared(&field.ty) } else { Structure::Opaque }
    }

    fn of_declared(ty: &DeclaredType) -> Structure {
        match ty {
            DeclaredType::Scalar(ty) => Structure::scalar(ty),
            DeclaredType::Struct(fields) => {
                Structure::of_fields(fields.iter().map(|field| (&*field.name, Structure::of_field(field))))
            }
            DeclaredType::List(element) => Structure::List(Structure::of_declared(element).into()),
            DeclaredType::Map(key, value) if **key == DeclaredType::Scalar(SqlType::Text) => {
                Structure::Map(Structure::of_declared(value).into())
            }
            _ => Structure::Opaque,
        }
    }

    /// What two files have in common. Of types that differ, only integers make the same documents once widened.
    pub fn merged(self, other: &Structure) -> Structure {
        match (self, other) {
            (own, _) if own == *other => own,
            (Structure::Scalar(a), Structure::Scalar(b)) if a.is_integer() && b.is_integer() => {
                common_type(&a, b).map_or(Structure::Opaque, Structure::Scalar)
            }
            (Structure::List(a), Structure::List(b)) => Structure::List(a.merged(b).into()),
            (Structure::Map(a), Structure::Map(b)) => Structure::Map(a.merged(b).into()),
            (Structure::Struct(mut fields), Structure::Struct(others)) => {
                for (name, other) in others {
                    match fields.binary_search_by(|(own, _)| own.cmp(name)) {
                        Ok(place) => {
                            let own = std::mem::replace(&mut fields[place].1, Structure::Opaque);
                            fields[place].1 = own.merged(other);
                        }
                        Err(place) => fields.insert(place, (name.clone(), other.clone())),
                    }
                }
                Structure::Struct(fields)
            }
            _ => Structure::Opaque,
        }
    }

    /// Those below at most one list or map, each with the type that it is read as.
    pub fn leaves(&self, column: usize) -> Vec<(LeafPath, SqlType)> {
        let mut leaves = Vec::new();
        if !matches!(self, Structure::Scalar(_)) {
            self.add_leaves(LeafPath { column, steps: Vec::new() }, &mut leaves);
        }
        leaves
    }

    fn add_leaves(&self, path: LeafPath, leaves: &mut Vec<(LeafPath, SqlType)>) {
        let repeats = path.repeats();
        match self {
            Structure::Scalar(ty) => leaves.push((path, if repeats { SqlType::array(ty.clone()) } else { ty.clone() })),
            Structure::Struct(fields) => {
                for (name, field) in fields {
                    field.add_leaves(path.then(PathStep::Field(name.clone())), leaves);
                }
            }
            Structure::List(element) if !repeats => {
                leaves.push((path.then(PathStep::Entries), SqlType::array(SqlType::Bool)));
                element.add_leaves(path.then(PathStep::Elements), leaves);
            }
            Structure::Map(value) if !repeats => {
                leaves.push((path.then(PathStep::MapKeys), SqlType::array(SqlType::Text)));
                value.add_leaves(path.then(PathStep::MapValues), leaves);
            }
            _ => {}
        }
    }
}

impl LeafPath {
    pub fn then(&self, step: PathStep) -> LeafPath {
        LeafPath { column: self.column, steps: [&self.steps[..], &[step]].concat() }
    }

    pub fn repeats(&self) -> bool {
        self.steps.iter().any(PathStep::repeats)
    }
}
