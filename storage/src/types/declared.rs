//! The schema that a table's log declares. Each data file is read as if it had been written with it.

use veer_expr::{Error, SqlType, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct DeclaredField {
    pub name: String,
    /// If it and a stored field both have one, that alone says whether they are the same.
    pub id: Option<i32>,
    /// What it is called in files, otherwise.
    pub stored_names: Vec<String>,
    pub ty: DeclaredType,
    /// Its value in the files that lack it.
    pub default: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DeclaredType {
    Scalar(SqlType),
    Variant,
    List(Box<DeclaredType>),
    Map(Box<DeclaredType>, Box<DeclaredType>),
    Struct(Vec<DeclaredField>),
    /// Whatever the file has, as `jsonb`. Only for a field of a struct.
    Any,
    /// It fails only the queries that read its column.
    Unsupported(Error),
}

impl DeclaredField {
    pub fn named(name: &str, ty: DeclaredType) -> DeclaredField {
        DeclaredField { name: name.to_owned(), id: None, stored_names: vec![name.to_owned()], ty, default: Value::Null }
    }

    /// Its position among stored fields, given by their names and ids.
    pub fn find_in(&self, stored: &[(&str, Option<i32>)]) -> Option<usize> {
        let by_name = |is_same: fn(&str, &str) -> bool| {
            stored.iter().position(|(name, id)| {
                (id.is_none() || self.id.is_none()) && self.stored_names.iter().any(|own| is_same(own, name))
            })
        };
        let by_id = self.id.and_then(|own| stored.iter().position(|(_, id)| *id == Some(own)));
        // A format that has no ids ignores case, as Spark does.
        let by_folded_name = || by_name(|a, b| a.to_lowercase() == b.to_lowercase()).filter(|_| self.id.is_none());
        by_id.or_else(|| by_name(|a, b| a == b)).or_else(by_folded_name)
    }
}

impl DeclaredType {
    pub fn sql_type(&self) -> SqlType {
        match self {
            DeclaredType::Scalar(SqlType::Unknown) | DeclaredType::Unsupported(_) => SqlType::Text,
            DeclaredType::Scalar(ty) => ty.clone(),
            DeclaredType::List(element) if element.is_scalar() => SqlType::array(element.sql_type()),
            _ => SqlType::Jsonb,
        }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, DeclaredType::Scalar(_))
    }
}
