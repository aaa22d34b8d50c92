//! The statements of a session's state: SET, SHOW, RESET, DISCARD and UNLISTEN.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result};

use super::Statement;
use crate::parse::parser::Parser;
use crate::parse::print::{quoted, string, when};

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    Ok(Some(match parser.eat_any(&["set", "show", "reset", "discard", "unlisten"]) {
        Some("set") => set(parser)?,
        Some("show") => Statement::Show(setting_or_all(parser)?),
        Some("reset") => Statement::Reset(setting_or_all(parser)?),
        Some("discard") => {
            let kinds = [
                ("all", "ALL"),
                ("plans", "PLANS"),
                ("sequences", "SEQUENCES"),
                ("temp", "TEMP"),
                ("temporary", "TEMP"),
            ];
            Statement::Discard(parser.eat_meaning(&kinds).ok_or_else(|| parser.unexpected())?)
        }
        Some(_) => {
            if !parser.eat_token(&Token::Mul) {
                parser.name()?;
            }
            Statement::Unlisten
        }
        None => return Ok(None),
    }))
}

fn setting(parser: &mut Parser) -> Result<String> {
    let first = parser.label()?;
    let parts: Vec<_> = parser.name_after(first)?.iter().map(|part| part.value.to_ascii_lowercase()).collect();
    Ok(parts.join("."))
}

fn setting_or_all(parser: &mut Parser) -> Result<Option<String>> {
    let spelled = parser.eat_meaning(&[
        ("time zone", "timezone"),
        ("transaction isolation level", "transaction_isolation"),
        ("session authorization", "session_authorization"),
    ]);
    match spelled {
        Some(name) => Ok(Some(name.to_owned())),
        None if parser.eat("all") => Ok(None),
        None => setting(parser).map(Some),
    }
}

fn set(parser: &mut Parser) -> Result<Statement> {
    let local = parser.word(1) != "authorization" && parser.eat_any(&["local", "session"]) == Some("local");
    if parser.eat("constraints") {
        return Err(Error::unsupported("SET CONSTRAINTS"));
    }
    let spelled = parser.eat_meaning(&[
        ("time zone", "timezone"),
        ("schema", "search_path"),
        ("names", "client_encoding"),
        ("xml option", "xmloption"),
        ("role", "role"),
        ("session authorization", "session_authorization"),
    ]);
    let name = match spelled {
        Some(name) => name.to_owned(),
        None => setting(parser)?,
    };
    if !parser.eat("to") && !parser.eat_symbol("=") && spelled.is_none() {
        return Err(parser.unexpected());
    }
    if parser.eat("default") || spelled == Some("timezone") && parser.eat("local") {
        return Ok(Statement::Set { name, value: None, local });
    }
    if spelled == Some("timezone") && parser.eat("interval") {
        let value = Some(format!("INTERVAL '{}'", parser.value()?));
        parser.eat_any(&["hour to minute", "hour"]);
        return Ok(Statement::Set { name, value, local });
    }
    let mut values = parser.list(Parser::value)?;
    if name == "search_path" {
        // This list holds names, so an item that isn't a plain one is quoted.
        for value in &mut values {
            if value.is_empty() || !value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
                *value = quoted(value);
            }
        }
    }
    Ok(Statement::Set { name, value: Some(values.join(", ")), local })
}

pub fn print(statement: &Statement) -> Option<String> {
    Some(match statement {
        Statement::Set { name, value, local } => {
            let value = match value {
                None => "DEFAULT".to_owned(),
                Some(path) if name == "search_path" => print_path(path),
                Some(value) => string(value),
            };
            format!("SET {}{} TO {value}", when(*local, "LOCAL "), print_name(name))
        }
        Statement::Show(name) => format!("SHOW {}", name.as_deref().map_or("ALL".to_owned(), print_name)),
        Statement::Reset(name) => format!("RESET {}", name.as_deref().map_or("ALL".to_owned(), print_name)),
        Statement::Discard(kind) => format!("DISCARD {kind}"),
        Statement::Unlisten => "UNLISTEN *".to_owned(),
        _ => return None,
    })
}

fn print_name(name: &str) -> String {
    name.split('.').map(quoted).collect::<Vec<_>>().join(".")
}

/// Each name of a search path as a string, since SQL has no empty name.
fn print_path(path: &str) -> String {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut in_quotes = false;
    let mut characters = path.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if in_quotes && characters.next_if_eq(&'"').is_some() => item.push('"'),
            '"' => in_quotes = !in_quotes,
            ',' if !in_quotes => items.push(string(&std::mem::take(&mut item))),
            ' ' if !in_quotes => {}
            _ => item.push(character),
        }
    }
    items.push(string(&item));
    items.join(", ")
}
