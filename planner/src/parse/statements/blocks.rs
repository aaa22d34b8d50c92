//! DO, with the part of PL/pgSQL that needs no variables.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result};

use super::Statement;
use crate::parse::ast::BodyKind;
use crate::parse::parser::Parser;
use crate::parse::print::string;
use crate::parse::tree::Query;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Run(Statement),
    /// Each condition is a query of one value.
    If {
        branches: Vec<(Query, Vec<Step>)>,
        otherwise: Vec<Step>,
    },
}

/// The first words of what else PL/pgSQL has.
const MISSING: &[&str] = &[
    "assert",
    "case",
    "close",
    "commit",
    "continue",
    "declare",
    "exception",
    "execute",
    "exit",
    "fetch",
    "for",
    "foreach",
    "get",
    "loop",
    "move",
    "open",
    "perform",
    "raise",
    "return",
    "rollback",
    "while",
];

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if !parser.eat("do") {
        return Ok(None);
    }
    let before = parser.after("language", Parser::value)?;
    let text = parser.string()?;
    if let Some(language) = before.or(parser.after("language", Parser::value)?).filter(|it| it != "plpgsql") {
        return Err(Error::unsupported(format_args!("DO in the language {language}")));
    }
    // A position within the block's text would point elsewhere in the statement's.
    let steps = whole_block(&mut Parser::new(&text)?).map_err(Error::without_position)?;
    Ok(Some(Statement::Do { text, steps }))
}

fn whole_block(parser: &mut Parser) -> Result<Vec<Step>> {
    refuse_missing(parser)?;
    parser.expect("begin")?;
    let steps = steps(parser)?;
    parser.expect("end")?;
    if parser.next_statement() { Err(parser.unexpected()) } else { Ok(steps) }
}

fn refuse_missing(parser: &mut Parser) -> Result<()> {
    let missing = parser.eat_any(MISSING);
    missing.map_or(Ok(()), |word| Err(Error::unsupported(format_args!("{} in a DO block", word.to_uppercase()))))
}

/// Up to the word that ends them.
fn steps(parser: &mut Parser) -> Result<Vec<Step>> {
    let mut all = Vec::new();
    while parser.next_statement() && !matches!(parser.word(0), "end" | "else" | "elsif" | "elseif") {
        refuse_missing(parser)?;
        match parser.eat_any(&["null", "if", "begin"]) {
            Some("if") => all.push(parser.descend(conditional)?),
            Some("begin") => {
                all.extend(parser.descend(steps)?);
                parser.expect("end")?;
            }
            Some(_) => {}
            None if parser.word(0) == "do" => return Err(Error::unsupported("DO in a DO block")),
            None => match (parser.word(0) == "create", parser.statement()?) {
                // It would name a variable.
                (false, Statement::CreateTable(_)) => return Err(Error::unsupported("SELECT INTO in a DO block")),
                (_, statement) => all.push(Step::Run(statement)),
            },
        }
        parser.expect_token(&Token::SemiColon)?;
    }
    Ok(all)
}

fn conditional(parser: &mut Parser) -> Result<Step> {
    let mut branches = Vec::new();
    while branches.is_empty() || parser.eat_any(&["elsif", "elseif"]).is_some() {
        let start = parser.span();
        let condition = parser.expression()?;
        let row = parser.node(start, vec![condition]);
        let condition = parser.implied_query(start, BodyKind::Values(vec![row]));
        parser.expect("then")?;
        branches.push((condition, steps(parser)?));
    }
    let otherwise = parser.after("else", steps)?.unwrap_or_default();
    parser.expect("end if")?;
    Ok(Step::If { branches, otherwise })
}

pub fn print(statement: &Statement) -> Option<String> {
    let Statement::Do { text, .. } = statement else { return None };
    Some(format!("DO {}", string(text)))
}
