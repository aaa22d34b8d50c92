//! The statements that change stored definitions, and REFRESH.

use std::collections::BTreeMap;

use veer_expr::{Error, Result, bail};

use super::Statement;
use super::alterations::Alteration;
use super::functions::FunctionDefinition;
use super::grants::{MembershipChange, PrivilegeChange};
use super::names::{RelationKind, TableName};
use super::policies::PolicyChange;
use super::roles::RoleChange;
use super::view::{ViewDefinition, view_definition};
use crate::parse::parser::Parser;
use crate::parse::print::{commas, optional, quoted, string, when};
use crate::parse::tree::Query;

#[derive(Clone, Debug, PartialEq)]
pub enum Define {
    CreateSchema {
        name: String,
        if_not_exists: bool,
    },
    DropSchemas {
        names: Vec<String>,
        if_exists: bool,
        cascade: bool,
    },
    CreateView {
        name: TableName,
        replace: bool,
        definition: ViewDefinition,
    },
    CreateExternalTable {
        name: TableName,
        if_not_exists: bool,
        /// In lower case. Absent for Parquet.
        format: Option<String>,
        location: String,
        /// Its list of columns is the option `columns`.
        options: BTreeMap<String, String>,
    },
    CreateFunction {
        /// Its schema is `pg_temp` for a temporary one.
        name: TableName,
        replace: bool,
        definition: FunctionDefinition,
    },
    DropFunctions {
        /// Each with a column of each parameter's type, if those are given.
        functions: Vec<(TableName, Option<Query>)>,
        if_exists: bool,
        cascade: bool,
    },
    /// What [`Statement::Drop`] becomes when it names something stored.
    DropRelations {
        names: Vec<TableName>,
        kind: RelationKind,
        if_exists: bool,
        cascade: bool,
    },
    /// ALTER TABLE takes a relation of any kind.
    AlterRelation {
        name: TableName,
        kind: RelationKind,
        if_exists: bool,
        alteration: Alteration,
    },
    RenameSchema {
        name: String,
        to: String,
    },
    Comment {
        target: Commented,
        text: Option<String>,
    },
    Role(RoleChange),
    Membership(MembershipChange),
    Privileges(PrivilegeChange),
    Policy(PolicyChange),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Commented {
    Schema(String),
    Relation { name: TableName, kind: RelationKind },
    Column(TableName, String),
}

impl Define {
    pub fn tag(&self) -> &'static str {
        match self {
            Define::CreateSchema { .. } => "CREATE SCHEMA",
            Define::DropSchemas { .. } => "DROP SCHEMA",
            Define::CreateView { .. } => "CREATE VIEW",
            Define::CreateExternalTable { .. } => "CREATE TABLE",
            Define::CreateFunction { .. } => "CREATE FUNCTION",
            Define::DropFunctions { .. } => "DROP FUNCTION",
            Define::DropRelations { kind, .. } => kind.drop_tag(),
            Define::AlterRelation { kind, .. } => kind.alter_tag(),
            Define::RenameSchema { .. } => "ALTER SCHEMA",
            Define::Comment { .. } => "COMMENT",
            Define::Role(change) => change.tag(),
            Define::Membership(MembershipChange { is_revoke: true, .. }) => "REVOKE ROLE",
            Define::Membership(_) => "GRANT ROLE",
            Define::Privileges(PrivilegeChange { is_revoke: true, .. }) => "REVOKE",
            Define::Privileges(_) => "GRANT",
            Define::Policy(change) => change.tag(),
        }
    }
}

/// Temporary views have been tried before.
pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    let starts = [
        "create schema",
        "drop schema",
        "create view",
        "create or replace view",
        "drop external table",
        "comment on",
        "refresh",
    ];
    let Some(start) = parser.eat_any(&starts) else { return Ok(None) };
    let define = match start {
        "refresh" if parser.at_end() => return Ok(Some(Statement::Refresh(None))),
        "refresh" => {
            parser.expect("table")?;
            return Ok(Some(Statement::Refresh(Some(parser.table_name()?))));
        }
        "create schema" => {
            let if_not_exists = parser.eat("if not exists");
            refuse(parser, &["authorization"], "CREATE SCHEMA with")?;
            let name = parser.name()?;
            refuse(parser, &["authorization", "create", "grant"], "CREATE SCHEMA with")?;
            Define::CreateSchema { name, if_not_exists }
        }
        "drop schema" => {
            let if_exists = parser.eat("if exists");
            let names = parser.list(Parser::name)?;
            Define::DropSchemas { names, if_exists, cascade: parser.cascade() }
        }
        "drop external table" => {
            let if_exists = parser.eat("if exists");
            let names = parser.list(Parser::table_name)?;
            Define::DropRelations { names, kind: RelationKind::Table, if_exists, cascade: parser.cascade() }
        }
        "comment on" => comment(parser)?,
        _ => {
            let name = parser.table_name()?;
            Define::CreateView { name, replace: start != "create view", definition: view_definition(parser)? }
        }
    };
    Ok(Some(Statement::Define(define)))
}

fn refuse(parser: &mut Parser, clauses: &[&'static str], within: &str) -> Result<()> {
    parser.eat_any(clauses).map_or(Ok(()), |it| Err(Error::unsupported(format!("{within} {}", it.to_uppercase()))))
}

fn comment(parser: &mut Parser) -> Result<Define> {
    parser.eat("external");
    let target = match parser.eat_any(&["schema", "column"]) {
        Some("schema") => Commented::Schema(parser.name()?),
        Some("column") => {
            let mut parts: Vec<_> = parser.qualified_name()?.0.into_iter().map(|part| part.value).collect();
            let (Some(column), Some(name), schema, ..=1) = (parts.pop(), parts.pop(), parts.pop(), parts.len()) else {
                bail!(SYNTAX_ERROR, "column name must be qualified");
            };
            Commented::Column(TableName { schema, name }, column)
        }
        _ if let Some(kind) = parser.eat_meaning(&RelationKind::ALL) => {
            Commented::Relation { name: parser.table_name()?, kind }
        }
        _ => return Err(Error::unsupported(format!("COMMENT ON {}", parser.label()?.value.to_uppercase()))),
    };
    parser.expect("is")?;
    let text = (!parser.eat("null")).then(|| parser.string()).transpose()?;
    Ok(Define::Comment { target, text: text.filter(|text| !text.is_empty()) })
}

pub fn print(statement: &Statement) -> Option<String> {
    match statement {
        Statement::Refresh(table) => Some(format!("REFRESH{}", optional(" TABLE ", table.as_ref()))),
        Statement::Define(define) => print_definition(define),
        _ => None,
    }
}

fn print_definition(define: &Define) -> Option<String> {
    Some(match define {
        Define::CreateSchema { name, if_not_exists } => {
            format!("CREATE SCHEMA {}{}", when(*if_not_exists, "IF NOT EXISTS "), quoted(name))
        }
        Define::DropSchemas { names, if_exists, cascade } => {
            let names = commas(names.iter().map(|name| quoted(name)));
            format!("DROP SCHEMA {}{names}{}", when(*if_exists, "IF EXISTS "), when(*cascade, " CASCADE"))
        }
        Define::CreateView { name, replace, definition } => {
            format!("CREATE {}VIEW {name}{definition}", when(*replace, "OR REPLACE "))
        }
        Define::DropRelations { names, kind: RelationKind::Table, if_exists, cascade } => {
            format!(
                "DROP EXTERNAL TABLE {}{}{}",
                when(*if_exists, "IF EXISTS "),
                commas(names),
                when(*cascade, " CASCADE")
            )
        }
        Define::Comment { target, text } => {
            let target = match target {
                Commented::Schema(name) => format!("SCHEMA {}", quoted(name)),
                Commented::Relation { name, kind } => format!("{} {name}", kind.to_string().to_uppercase()),
                Commented::Column(table, column) => format!("COLUMN {table}.{}", quoted(column)),
            };
            format!("COMMENT ON {target} IS {}", text.as_deref().map_or("NULL".to_owned(), string))
        }
        _ => return None,
    })
}
