//! The fields and types that all documents of a nested column have.

use std::sync::Arc;

use crate::SqlType;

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
}
