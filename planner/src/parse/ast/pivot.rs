//! PIVOT and UNPIVOT. Their statement forms become `SELECT * FROM` these.

use super::expression::Expr;
use super::node::Ident;
use super::query::{FromItem, SelectItem};

#[derive(PartialEq)]
pub struct Pivot {
    pub input: FromItem,
    pub aggregates: Vec<Labelled>,
    /// There is a column for each aggregate in each combination of their values.
    pub keys: Vec<PivotKey>,
    /// Empty for all the columns that it doesn't otherwise read.
    pub group_by: Vec<Expr>,
}

/// Here and in its values, a row stands for several.
#[derive(PartialEq)]
pub struct PivotKey {
    pub key: Expr,
    /// Empty for those that occur.
    pub values: Vec<Labelled>,
}

#[derive(PartialEq)]
pub struct Labelled {
    pub expr: Expr,
    pub label: Option<Ident>,
}

#[derive(PartialEq)]
pub struct Unpivot {
    pub input: FromItem,
    pub includes_nulls: bool,
    pub name: Ident,
    pub values: Vec<Ident>,
    /// Each gives a row. A wildcard is written in `COLUMNS(…)`.
    pub columns: Vec<SelectItem>,
}
