//! The tree of a `jsonb` column that is made of typed leaves, each of which can be read as a column of its own.

use veer_expr::{PathStep, SqlType, Structure};

use super::declared::{DeclaredField, DeclaredType};
use super::widen::common_type;

/// A leaf of one of a table's columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LeafPath {
    pub column: usize,
    pub steps: Vec<PathStep>,
}

/// A file that lacks a field reads it as NULL, so one with another default is opaque.
pub fn field_structure(field: &DeclaredField) -> Structure {
    if field.default.is_null() { declared_structure(&field.ty) } else { Structure::Opaque }
}

fn declared_structure(ty: &DeclaredType) -> Structure {
    match ty {
        DeclaredType::Scalar(ty) => Structure::scalar(ty),
        DeclaredType::Struct(fields) => {
            Structure::of_fields(fields.iter().map(|field| (&*field.name, field_structure(field))))
        }
        DeclaredType::List(element) => Structure::List(declared_structure(element).into()),
        DeclaredType::Map(key, value) if **key == DeclaredType::Scalar(SqlType::Text) => {
            Structure::Map(declared_structure(value).into())
        }
        _ => Structure::Opaque,
    }
}

/// What two files have in common. Of types that differ, only integers make the same documents once widened.
pub fn merged(own: Structure, other: &Structure) -> Structure {
    match (own, other) {
        (own, _) if own == *other => own,
        (Structure::Scalar(a), Structure::Scalar(b)) if a.is_integer() && b.is_integer() => {
            common_type(&a, b).map_or(Structure::Opaque, Structure::Scalar)
        }
        (Structure::List(a), Structure::List(b)) => Structure::List(merged(*a, b).into()),
        (Structure::Map(a), Structure::Map(b)) => Structure::Map(merged(*a, b).into()),
        (Structure::Struct(mut fields), Structure::Struct(others)) => {
            for (name, other) in others {
                match fields.binary_search_by(|(own, _)| own.cmp(name)) {
                    Ok(place) => {
                        let own = std::mem::replace(&mut fields[place].1, Structure::Opaque);
                        fields[place].1 = merged(own, other);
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
pub fn leaves_of(structure: &Structure, column: usize) -> Vec<(LeafPath, SqlType)> {
    let mut leaves = Vec::new();
    if !matches!(structure, Structure::Scalar(_)) {
        add_leaves(structure, LeafPath { column, steps: Vec::new() }, &mut leaves);
    }
    leaves
}

fn add_leaves(structure: &Structure, path: LeafPath, leaves: &mut Vec<(LeafPath, SqlType)>) {
    let repeats = path.repeats();
    match structure {
        Structure::Scalar(ty) => leaves.push((path, if repeats { SqlType::array(ty.clone()) } else { ty.clone() })),
        Structure::Struct(fields) => {
            for (name, field) in fields {
                add_leaves(field, path.then(PathStep::Field(name.clone())), leaves);
            }
        }
        Structure::List(element) if !repeats => {
            leaves.push((path.then(PathStep::Entries), SqlType::array(SqlType::Bool)));
            add_leaves(element, path.then(PathStep::Elements), leaves);
        }
        Structure::Map(value) if !repeats => {
            leaves.push((path.then(PathStep::MapKeys), SqlType::array(SqlType::Text)));
            add_leaves(value, path.then(PathStep::MapValues), leaves);
        }
        _ => {}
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
