//! PREPARE, EXECUTE and DEALLOCATE.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result, bail};

use super::names::types_of;
use super::{Statement, explain};
use crate::parse::ast::BodyKind;
use crate::parse::parser::Parser;
use crate::parse::print::{clause, quoted};

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    Ok(Some(match parser.eat_any(&["prepare", "execute", "deallocate prepare", "deallocate"]) {
        Some("prepare") => prepare(parser)?,
        Some("execute") => {
            let (name, arguments) = parser.execution()?;
            Statement::Execute { name, arguments, explain: None }
        }
        Some(_) => Statement::Deallocate(parser.name_or_all()?),
        None => return Ok(None),
    }))
}

fn prepare(parser: &mut Parser) -> Result<Statement> {
    let name = parser.name()?;
    if name == "transaction" && matches!(parser.peek(0), Token::EscapedStringLiteral(_)) {
        return Err(Error::unsupported("two-phase commit"));
    }
    let start = parser.span();
    let types = parser.optional_list(Parser::type_name)?;
    let types = (!types.is_empty()).then(|| parser.query_of_types(start, types));
    parser.expect("as")?;
    // This also keeps PREPARE from nesting.
    if matches!(parser.word(0), "prepare" | "copy") {
        return Err(parser.unexpected());
    }
    let statement = parser.statement()?;
    match statement {
        Statement::Query(_) | Statement::Change(_) | Statement::Refused(_) | Statement::RefusedWrite { .. } => {
            Ok(Statement::Prepare { name, types, statement: statement.into() })
        }
        _ => bail!(SYNTAX_ERROR, "PREPARE takes a query, INSERT, UPDATE, DELETE or MERGE"),
    }
}

pub fn print(statement: &Statement) -> Option<String> {
    Some(match statement {
        Statement::Prepare { name, types, statement } => {
            let types = types.as_ref().map(types_of).unwrap_or_default();
            format!("PREPARE {}{} AS {}", quoted(name), clause(" (", &types, ")"), statement.to_sql()?)
        }
        Statement::Execute { name, arguments, explain } => {
            let head = format!("{}EXECUTE {}", explain.as_ref().map(explain::prefix).unwrap_or_default(), quoted(name));
            match arguments.as_ref().map(|query| query.root().body.get()) {
                Some(BodyKind::Values(rows)) => format!("{head}{}", clause(" (", rows[0].get(), ")")),
                _ => head,
            }
        }
        Statement::Deallocate(name) => format!("DEALLOCATE {}", name.as_deref().map_or("ALL".to_owned(), quoted)),
        _ => return None,
    })
}
