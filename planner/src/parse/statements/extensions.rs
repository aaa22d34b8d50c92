//! CREATE EXTENSION, for those that are always installed.

use veer_expr::functions::EXTENSIONS;
use veer_expr::{Error, Result};

use super::Statement;
use crate::parse::parser::Parser;
use crate::parse::print::{commas, quoted};

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if !parser.eat("create extension") {
        return Ok(None);
    }
    parser.eat("if not exists");
    let name = parser.name()?;
    let Some((name, version, _)) = EXTENSIONS.iter().find(|(known, ..)| *known == name) else {
        let hint = format!("Veer has {}.", commas(EXTENSIONS.map(|(name, ..)| name)));
        return Err(Error::unsupported(format_args!("extension \"{name}\"")).with_hint(hint));
    };
    parser.eat("with");
    while let Some(option) = parser.eat_any(&["schema", "version", "cascade"]) {
        let allowed: &[&str] = if option == "schema" { &["public", "pg_catalog"] } else { &[version] };
        if option != "cascade" && !allowed.contains(&&*parser.value()?) {
            return Err(Error::unsupported(format_args!("another {option} for extension \"{name}\"")));
        }
    }
    Ok(Some(Statement::CreateExtension(name)))
}

pub fn print(statement: &Statement) -> Option<String> {
    let Statement::CreateExtension(name) = statement else { return None };
    Some(format!("CREATE EXTENSION {}", quoted(name)))
}
