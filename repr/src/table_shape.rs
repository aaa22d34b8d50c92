//! What a table that can be written asks of its rows.

use crate::{Collation, Derivation, Field, Result, Rounding, SqlType, bail, error};

/// As in PostgreSQL.
const MOST_COLUMNS: usize = 1600;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableShape {
    pub columns: Vec<ColumnShape>,
    pub keys: Vec<UniqueKey>,
    /// By their positions.
    pub partition_columns: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnShape {
    pub name: String,
    pub ty: SqlType,
    pub rounding: Option<Rounding>,
    /// Absent for the default.
    pub collation: Option<Collation>,
    pub is_required: bool,
    pub fill: Fill,
}

/// What a column gets where a statement gives it no value.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Fill {
    #[default]
    Null,
    /// In SQL.
    Expression(String),
    /// The next number from 1 on.
    Serial,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UniqueKey {
    pub name: String,
    pub columns: Vec<usize>,
    pub kind: KeyKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyKind {
    Primary,
    Unique,
    /// Made by CREATE UNIQUE INDEX, and so no constraint.
    Index,
}

impl From<Field> for ColumnShape {
    fn from(Field { name, ty }: Field) -> ColumnShape {
        ColumnShape { name, ty, rounding: None, collation: None, is_required: false, fill: Fill::Null }
    }
}

impl ColumnShape {
    pub fn derivation(&self) -> Derivation {
        self.collation.map_or(Derivation::None, Derivation::Implicit)
    }
}

impl TableShape {
    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field { name: column.name.clone(), ty: column.ty.clone() }).collect()
    }

    /// A name in lower case also finds a column with capitals. `table` is for the error.
    pub fn position(&self, column: &str, table: &str) -> Result<usize> {
        let names = || self.columns.iter().map(|own| &own.name);
        let exact = names().position(|own| own == column);
        let found = exact.or_else(|| names().position(|own| own.to_ascii_lowercase() == column));
        found.ok_or_else(|| error!(UNDEFINED_COLUMN, "column \"{column}\" of relation \"{table}\" does not exist"))
    }

    /// Of distinct columns.
    pub fn positions<'a>(&self, columns: impl IntoIterator<Item = &'a String>, table: &str) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for column in columns {
            let position = self.position(column, table)?;
            if positions.contains(&position) {
                bail!(DUPLICATE_COLUMN, "column \"{column}\" specified more than once");
            }
            positions.push(position);
        }
        Ok(positions)
    }

    pub fn check_width(&self) -> Result<()> {
        if self.columns.len() > MOST_COLUMNS {
            bail!(TOO_MANY_COLUMNS, "tables can have at most {MOST_COLUMNS} columns");
        }
        Ok(())
    }
}
