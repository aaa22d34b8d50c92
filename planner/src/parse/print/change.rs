//! Prints INSERT, UPDATE, DELETE and MERGE.

use std::fmt::{self, Display, Formatter};

use super::pieces::{clause, commas, optional, separated};
use crate::parse::ast::{Assignment, Change, ChangeKind, Matching, MergeAction, MergeClause};

impl Display for Change {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let table = format!("{}{}", self.table, optional(" AS ", self.alias.as_ref()));
        match &self.kind {
            ChangeKind::Insert { rows: None, .. } => write!(f, "INSERT INTO {table} DEFAULT VALUES"),
            ChangeKind::Insert { columns, rows: Some(rows) } => {
                write!(f, "INSERT INTO {table}{} {rows}", clause(" (", columns, ")"))
            }
            ChangeKind::Update { assignments, from, condition } => {
                let (from, condition) = (clause(" FROM ", from, ""), optional(" WHERE ", condition.as_ref()));
                write!(f, "UPDATE {table} SET {}{from}{condition}", commas(assignments))
            }
            ChangeKind::Delete { using, condition } => {
                let (using, condition) = (clause(" USING ", using, ""), optional(" WHERE ", condition.as_ref()));
                write!(f, "DELETE FROM {table}{using}{condition}")
            }
            ChangeKind::Merge { source, condition, clauses } => {
                write!(f, "MERGE INTO {table} USING {source} ON {condition} {}", separated(clauses, " "))
            }
        }?;
        clause(" RETURNING ", &self.returning, "").fmt(f)
    }
}

impl Display for Assignment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.columns[..] {
            [column] => write!(f, "{column} = {}", self.value),
            columns => write!(f, "({}) = {}", commas(columns), self.value),
        }
    }
}

impl Display for MergeClause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let matching = match self.matching {
            Matching::Both => "MATCHED",
            Matching::OnlySource => "NOT MATCHED",
            Matching::OnlyTarget => "NOT MATCHED BY SOURCE",
        };
        write!(f, "WHEN {matching}{} THEN ", optional(" AND ", self.condition.as_ref()))?;
        match &self.action {
            MergeAction::Insert { values, .. } if values.is_empty() => f.write_str("INSERT DEFAULT VALUES"),
            MergeAction::Insert { columns, values } => {
                write!(f, "INSERT{} VALUES ({})", clause(" (", columns, ")"), commas(values))
            }
            MergeAction::Update(assignments) => write!(f, "UPDATE SET {}", commas(assignments)),
            MergeAction::Delete => f.write_str("DELETE"),
            MergeAction::Nothing => f.write_str("DO NOTHING"),
        }
    }
}
