//! INSERT, UPDATE, DELETE and MERGE.

use super::expression::Expr;
use super::node::{Ident, Name};
use super::query::{FromItem, Query, SelectItem};

#[derive(PartialEq)]
pub struct Change {
    pub table: Name,
    pub alias: Option<Ident>,
    pub kind: ChangeKind,
    pub returning: Vec<SelectItem>,
}

#[derive(PartialEq)]
pub enum ChangeKind {
    /// No rows mean DEFAULT VALUES.
    Insert {
        columns: Vec<Ident>,
        rows: Option<Query>,
    },
    Update {
        assignments: Vec<Assignment>,
        from: Vec<FromItem>,
        condition: Option<Expr>,
    },
    Delete {
        using: Vec<FromItem>,
        condition: Option<Expr>,
    },
    Merge {
        source: FromItem,
        condition: Expr,
        clauses: Vec<MergeClause>,
    },
}

impl ChangeKind {
    pub fn command(&self) -> &'static str {
        match self {
            ChangeKind::Insert { .. } => "INSERT",
            ChangeKind::Update { .. } => "UPDATE",
            ChangeKind::Delete { .. } => "DELETE",
            ChangeKind::Merge { .. } => "MERGE",
        }
    }
}

/// Several columns take a subquery.
#[derive(PartialEq)]
pub struct Assignment {
    pub columns: Vec<Ident>,
    pub value: Expr,
}

#[derive(PartialEq)]
pub struct MergeClause {
    pub matching: Matching,
    pub condition: Option<Expr>,
    pub action: MergeAction,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Matching {
    Both,
    OnlySource,
    OnlyTarget,
}

#[derive(PartialEq)]
pub enum MergeAction {
    /// No values mean DEFAULT VALUES.
    Insert {
        columns: Vec<Ident>,
        values: Vec<Expr>,
    },
    Update(Vec<Assignment>),
    Delete,
    Nothing,
}
