//! The statements of transactions and savepoints.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result};

use super::Statement;
use crate::parse::parser::Parser;
use crate::parse::print::{optional, quoted, string, when};

/// Each is absent if the statement doesn't mention it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransactionModes {
    /// As `SHOW transaction_isolation` prints it.
    pub isolation: Option<&'static str>,
    pub read_only: Option<bool>,
    pub deferrable: Option<bool>,
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    Ok(Some(if parser.eat("begin") {
        parser.eat_any(&["work", "transaction"]);
        Statement::Begin { modes: modes(parser)?, tag: "BEGIN" }
    } else if parser.eat("start transaction") {
        Statement::Begin { modes: modes(parser)?, tag: "START TRANSACTION" }
    } else if let Some(command) = parser.eat_any(&["commit", "end", "rollback", "abort"]) {
        end_transaction(parser, command)?
    } else if parser.eat("savepoint") {
        Statement::Savepoint(parser.name()?)
    } else if parser.eat("release") {
        Statement::Release(savepoint(parser)?)
    } else if parser.eat("set session characteristics as transaction") {
        Statement::SetSessionCharacteristics(modes(parser)?)
    } else if parser.eat_any(&["set transaction", "set local transaction", "set session transaction"]).is_some() {
        match parser.after("snapshot", Parser::string)? {
            Some(name) => Statement::SetSnapshot(name),
            None => Statement::SetTransaction(modes(parser)?),
        }
    } else {
        return Ok(None);
    }))
}

fn savepoint(parser: &mut Parser) -> Result<String> {
    if parser.eat("savepoint") && parser.at_end() { Ok("savepoint".to_owned()) } else { parser.name() }
}

fn end_transaction(parser: &mut Parser, command: &str) -> Result<Statement> {
    if parser.eat("prepared") {
        return Err(Error::unsupported("two-phase commit"));
    }
    parser.eat_any(&["work", "transaction"]);
    if command == "rollback" && parser.eat("to") {
        return Ok(Statement::RollbackTo(savepoint(parser)?));
    }
    let chain = parser.eat_any(&["and chain", "and no chain"]) == Some("and chain");
    Ok(if matches!(command, "commit" | "end") { Statement::Commit { chain } } else { Statement::Rollback { chain } })
}

fn modes(parser: &mut Parser) -> Result<TransactionModes> {
    let mut modes = TransactionModes::default();
    while !parser.at_end() {
        if modes != TransactionModes::default() {
            parser.eat_token(&Token::Comma);
        }
        match parser.eat_any(&["isolation level", "read only", "read write", "deferrable", "not deferrable"]) {
            Some("isolation level") => {
                let level = parser.eat_any(&["serializable", "repeatable read", "read committed", "read uncommitted"]);
                modes.isolation = Some(level.ok_or_else(|| parser.unexpected())?);
            }
            Some(access @ ("read only" | "read write")) => modes.read_only = Some(access == "read only"),
            Some(deferral) => modes.deferrable = Some(deferral == "deferrable"),
            None => return Err(parser.unexpected()),
        }
    }
    Ok(modes)
}

pub fn print(statement: &Statement) -> Option<String> {
    Some(match statement {
        Statement::Begin { modes, tag } => format!("{tag}{}", print_modes(modes)),
        Statement::Commit { chain } => format!("COMMIT{}", when(*chain, " AND CHAIN")),
        Statement::Rollback { chain } => format!("ROLLBACK{}", when(*chain, " AND CHAIN")),
        Statement::Savepoint(name) => format!("SAVEPOINT {}", quoted(name)),
        Statement::Release(name) => format!("RELEASE {}", quoted(name)),
        Statement::RollbackTo(name) => format!("ROLLBACK TO {}", quoted(name)),
        Statement::SetTransaction(modes) => format!("SET TRANSACTION{}", print_modes(modes)),
        Statement::SetSnapshot(name) => format!("SET TRANSACTION SNAPSHOT {}", string(name)),
        Statement::SetSessionCharacteristics(modes) => {
            format!("SET SESSION CHARACTERISTICS AS TRANSACTION{}", print_modes(modes))
        }
        _ => return None,
    })
}

fn print_modes(modes: &TransactionModes) -> String {
    let access = modes.read_only.map(|read_only| if read_only { "ONLY" } else { "WRITE" });
    let deferral = modes.deferrable.map(|deferrable| if deferrable { "DEFERRABLE" } else { "NOT DEFERRABLE" });
    let isolation = optional(" ISOLATION LEVEL ", modes.isolation);
    format!("{isolation}{}{}", optional(" READ ", access), optional(" ", deferral))
}
