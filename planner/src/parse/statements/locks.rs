//! LOCK.

use veer_expr::{Error, Result};

use super::Statement;
use crate::parse::parser::Parser;
use crate::parse::print::commas;

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if !parser.eat("lock") {
        return Ok(None);
    }
    parser.eat("table");
    let tables = parser.list(|parser| {
        parser.eat("only");
        parser.table_name()
    })?;
    if !parser.eat("in access share mode") {
        return Err(Error::unsupported("LOCK in a mode other than ACCESS SHARE"));
    }
    parser.eat("nowait");
    Ok(Some(Statement::Lock(tables)))
}

pub fn print(statement: &Statement) -> Option<String> {
    let Statement::Lock(tables) = statement else { return None };
    Some(format!("LOCK TABLE {} IN ACCESS SHARE MODE", commas(tables)))
}
