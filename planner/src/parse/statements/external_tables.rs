//! CREATE EXTERNAL TABLE.

use std::collections::BTreeMap;

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result, bail};

use super::{Define, Statement};
use crate::parse::ast::{Ident, TypeName};
use crate::parse::parser::Parser;
use crate::parse::print::{clause, commas, quoted, string, when};

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if !parser.eat("create external table") {
        return Ok(None);
    }
    let (if_not_exists, name) = (parser.eat("if not exists"), parser.table_name()?);
    let columns = parser.optional_list(Parser::typed_name)?;
    let columns = commas(columns.iter().map(|(name, ty)| format!("{} {ty}", quoted(&name.value)))).to_string();
    let mut options = BTreeMap::from_iter((!columns.is_empty()).then(|| ("columns".to_owned(), columns)));
    let (mut format, mut location) = (None, None);
    while format.is_none() || location.is_none() || !parser.at_end() {
        match parser.eat_any(&["stored as", "location", "with header row", "options", "with", "partitioned by"]) {
            Some("stored as") if format.is_none() => format = Some(parser.label()?.value.to_lowercase()),
            Some("location") if location.is_none() => location = Some(parser.string()?),
            Some("with header row") => add(&mut options, "header".to_owned(), "true".to_owned())?,
            Some("options" | "with") => {
                for (name, value) in parser.parenthesized_list(option)? {
                    add(&mut options, name, value)?;
                }
            }
            Some("partitioned by") => {
                let hint = "Folders such as year=2024 are found without it.";
                return Err(Error::unsupported("an external table with PARTITIONED BY").with_hint(hint));
            }
            _ => return Err(parser.unexpected()),
        }
    }
    let (format, location) = (format.filter(|format| format != "parquet"), location.unwrap_or_default());
    Ok(Some(Statement::Define(Define::CreateExternalTable { name, if_not_exists, format, location, options })))
}

fn option(parser: &mut Parser) -> Result<(String, String)> {
    let name = parser.value()?.to_lowercase();
    parser.eat_symbol("=");
    let is_bare = matches!(parser.peek(0), Token::Comma | Token::RParen);
    Ok((name, if is_bare { "true".to_owned() } else { parser.value()? }))
}

fn add(options: &mut BTreeMap<String, String>, name: String, value: String) -> Result<()> {
    if options.insert(name.clone(), value).is_some() {
        bail!(SYNTAX_ERROR, "option \"{name}\" is given more than once");
    }
    Ok(())
}

pub fn print(statement: &Statement) -> Option<String> {
    let Statement::Define(Define::CreateExternalTable { name, if_not_exists, format, location, options }) = statement
    else {
        return None;
    };
    let (condition, format) = (when(*if_not_exists, "IF NOT EXISTS "), quoted(format.as_deref().unwrap_or("parquet")));
    let options: Vec<_> = options.iter().map(|(name, value)| format!("{} {}", string(name), string(value))).collect();
    let options = clause(" OPTIONS (", &options, ")");
    Some(format!("CREATE EXTERNAL TABLE {condition}{name} STORED AS {format} LOCATION {}{options}", string(location)))
}

impl Parser<'_> {
    pub fn typed_name(&mut self) -> Result<(Ident, TypeName)> {
        let column = (self.identifier()?, self.type_name()?);
        if self.eat_any(&["not null", "default", "primary key", "unique", "check"]).is_some() {
            return Err(Error::unsupported("a constraint or a default on this column"));
        }
        Ok(column)
    }
}
