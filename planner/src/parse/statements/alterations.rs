//! ALTER of a schema or a relation, and the statements of indexes. Those of row security have been tried before.

use std::fmt;

use sqlparser::tokenizer::Token;
use veer_expr::{Error, KeyKind, Result};

use super::columns::{ColumnDefinition, KeyDefinition};
use super::names::{RelationKind, print_columns};
use super::roles::RoleName;
use super::{Define, Statement};
use crate::parse::ast::ExprKind;
use crate::parse::parser::Parser;
use crate::parse::print::{commas, optional, quoted, when};

#[derive(Clone, Debug, PartialEq)]
pub enum Alteration {
    Rename(String),
    Owner(RoleName),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Addition {
    Column { definition: ColumnDefinition, if_not_exists: bool },
    Key(KeyDefinition),
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    Ok(Some(if let Some(kind) = parser.eat_kind_after("alter") {
        alter_relation(parser, kind)?
    } else if parser.has_words(0, "alter schema") && parser.has_words(3, "rename to") {
        let name = parser.expect("alter schema").and_then(|()| parser.name())?;
        Statement::Define(Define::RenameSchema { name, to: parser.expect("rename to").and_then(|()| parser.name())? })
    } else if let Some(start) = parser.eat_any(&["create index", "create unique index"]) {
        create_index(parser, start != "create index")?
    } else if parser.eat("drop index") {
        parser.eat("concurrently");
        parser.eat("if exists");
        let names = parser.list(Parser::table_name)?;
        parser.cascade();
        Statement::DropIndexes(names)
    } else {
        return Ok(None);
    }))
}

fn alter_relation(parser: &mut Parser, kind: RelationKind) -> Result<Statement> {
    parser.note_write(Some(kind.alter_tag()));
    if parser.eat("all in tablespace") {
        return Err(Error::unsupported("moving tables to another tablespace"));
    }
    let (if_exists, name) = (parser.eat("if exists"), parser.written_table()?);
    let alteration = match parser.eat_any(&["rename to", "owner to"]) {
        Some("rename to") => Alteration::Rename(parser.name()?),
        Some(_) => Alteration::Owner(parser.role_name()?),
        None => {
            let additions = parser.list(|parser| additions(parser, kind))?.concat();
            return Ok(Statement::AddToTable { table: name, if_exists, additions });
        }
    };
    Ok(Statement::Define(Define::AlterRelation { name, kind, if_exists, alteration }))
}

/// A column may bring keys with it.
fn additions(parser: &mut Parser, kind: RelationKind) -> Result<Vec<Addition>> {
    if kind != RelationKind::Table || !parser.eat("add") {
        let (action, object) =
            (parser.label()?.value, if parser.word(0) == "constraint" { "constraint" } else { "column" });
        let object = when(matches!(&action[..], "drop" | "rename" | "alter"), object);
        return Err(Error::unsupported(format!("{} … {action} {object}", kind.alter_tag()).trim().to_uppercase()));
    } else if parser.at_table_constraint() {
        return Ok(vec![Addition::Key(parser.key_definition()?)]);
    }
    parser.eat("column");
    let (if_not_exists, mut keys) = (parser.eat("if not exists"), Vec::new());
    let column = Addition::Column { definition: parser.defined_column(&mut keys)?, if_not_exists };
    Ok([column].into_iter().chain(keys.into_iter().map(Addition::Key)).collect())
}

fn create_index(parser: &mut Parser, is_unique: bool) -> Result<Statement> {
    parser.note_write(Some("CREATE INDEX"));
    parser.eat("concurrently");
    let if_not_exists = parser.eat("if not exists");
    let name = (parser.word(0) != "on").then(|| parser.name()).transpose()?;
    parser.expect("on")?;
    let table = parser.written_table()?;
    if !is_unique {
        parser.skip_to_end();
        return Ok(Statement::CreateIndex { table, key: None, if_not_exists: false });
    }
    parser.after("using", Parser::name)?;
    let unsupported = || Error::unsupported("a unique index on more than a list of columns");
    let columns = parser.parenthesized_list(|parser| {
        let written = parser.expression()?;
        while parser.eat_any(&["asc", "desc", "nulls first", "nulls last"]).is_some() {}
        match (written.get(), parser.peek(0)) {
            (ExprKind::Column(name), Token::Comma | Token::RParen) => Ok(name.last().value.clone()),
            _ => Err(unsupported()),
        }
    })?;
    let key = Some(KeyDefinition { name, columns, kind: KeyKind::Index });
    if parser.at_end() { Ok(Statement::CreateIndex { table, key, if_not_exists }) } else { Err(unsupported()) }
}

impl fmt::Display for Addition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Addition::Column { definition, if_not_exists } => {
                write!(f, "ADD COLUMN {}{definition}", when(*if_not_exists, "IF NOT EXISTS "))
            }
            Addition::Key(key) => write!(f, "ADD {key}"),
        }
    }
}

pub fn print(statement: &Statement) -> Option<String> {
    Some(match statement {
        Statement::Define(Define::RenameSchema { name, to }) => {
            format!("ALTER SCHEMA {} RENAME TO {}", quoted(name), quoted(to))
        }
        Statement::Define(Define::AlterRelation { name, kind, if_exists, alteration }) => {
            let action = match alteration {
                Alteration::Rename(to) => format!("RENAME TO {}", quoted(to)),
                Alteration::Owner(role) => format!("OWNER TO {role}"),
            };
            format!("{} {}{name} {action}", kind.alter_tag(), when(*if_exists, "IF EXISTS "))
        }
        Statement::AddToTable { table, if_exists, additions } => {
            format!("ALTER TABLE {}{table} {}", when(*if_exists, "IF EXISTS "), commas(additions))
        }
        Statement::CreateIndex { table, key: None, .. } => format!("CREATE INDEX ON {table}"),
        Statement::CreateIndex { table, key: Some(KeyDefinition { name, columns, .. }), if_not_exists } => {
            let (if_not_exists, name) =
                (when(*if_not_exists, " IF NOT EXISTS"), optional(" ", name.as_deref().map(quoted)));
            format!("CREATE UNIQUE INDEX{if_not_exists}{name} ON {table}{}", print_columns(columns))
        }
        Statement::DropIndexes(names) => format!("DROP INDEX {}", commas(names)),
        _ => return None,
    })
}
