//! What a client is told of a result before its rows.

use veer_expr::{Error, Field, Result, SqlState, SqlType};
use veer_planner::{Analyzed, Origin};

pub const CHANGED_RESULT: &str = "cached plan must not change result type";

/// The columns of a result.
#[derive(Clone)]
pub struct Columns {
    pub fields: Vec<Field>,
    /// Empty if no column is a stored one.
    pub origins: Vec<Origin>,
}

impl Columns {
    pub fn of(analyzed: &Analyzed) -> Columns {
        Columns { fields: analyzed.columns.clone(), origins: analyzed.origins.clone() }
    }

    /// Fails if the files or definitions have changed the result since a client was told how to decode it.
    pub fn check_unchanged(described: Option<&Columns>, current: Option<&Columns>) -> Result<()> {
        let [described, current] = [described, current].map(|columns| {
            columns.into_iter().flat_map(|columns| &columns.fields).map(|field| (&field.name, field.ty.oid()))
        });
        if described.eq(current) { Ok(()) } else { Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, CHANGED_RESULT)) }
    }

    pub fn types(&self) -> Vec<SqlType> {
        self.fields.iter().map(|field| field.ty.clone()).collect()
    }
}

impl From<Vec<Field>> for Columns {
    fn from(fields: Vec<Field>) -> Columns {
        Columns { fields, origins: Vec::new() }
    }
}

/// Whether values of the type are set flush right, and can be charted.
pub fn is_number(ty: &SqlType) -> bool {
    ty.is_integer() || matches!(ty.unmodified(), SqlType::Numeric | SqlType::Float4 | SqlType::Float8)
}
