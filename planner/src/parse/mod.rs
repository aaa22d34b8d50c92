//! Turns text into statements, and statements back into text.
//!
//! [`tokens`] brings sqlparser's tokens to PostgreSQL's rules, and [`parser`] is the cursor over them. On it, [`grammar`]
//! reads queries into the tree of [`ast`] by recursive descent, and [`statements`] reads what surrounds them.

pub(crate) mod ast;
mod grammar;
mod parser;
mod print;
mod statements;
mod strings;
mod tokens;
mod tree;

pub use parser::Grammar;
use parser::Parser;
pub use statements::*;
pub use tree::Query;
use veer_expr::{Result, bail};

const MAX_TEXT_BYTES: usize = 64 << 20;

/// The statements of `text`, without the empty ones. A syntax error in one fails all.
pub fn parse(text: &str) -> Result<Vec<Statement>> {
    if text.len() > MAX_TEXT_BYTES {
        bail!(PROGRAM_LIMIT_EXCEEDED, "query text is longer than {} MiB", MAX_TEXT_BYTES >> 20);
    }
    let mut parser = Parser::new(text)?;
    let mut statements = Vec::new();
    while parser.next_statement() {
        statements.push(parser.statement()?);
    }
    Ok(statements)
}

/// The query of a stored view.
pub fn parse_stored(text: &str, grammar: Grammar) -> Result<Query> {
    let mut parser = Parser::new(text)?;
    parser.grammar = grammar;
    let query = parser.whole_query()?;
    parser.expect_end()?;
    Ok(query)
}

/// What [`FunctionDefinition`] has printed.
pub fn parse_function(text: &str) -> Result<FunctionDefinition> {
    statements::functions::definition(&mut Parser::new(text)?)
}

/// A column's default.
pub(crate) fn parse_expression(text: &str) -> Result<ast::Expr> {
    let mut parser = Parser::new(text)?;
    let expr = parser.expression()?;
    parser.expect_end().map(|()| expr)
}

/// A list such as `id bigint, name text`.
pub(crate) fn parse_columns(text: &str) -> Result<Vec<(ast::Ident, ast::TypeName)>> {
    let mut parser = Parser::new(text)?;
    let columns = parser.list(Parser::typed_name)?;
    parser.expect_end()?;
    Ok(columns)
}

/// Fails unless the text is written as a type's name is.
pub fn check_type_name(text: &str) -> Result<()> {
    let mut parser = Parser::new(text)?;
    parser.type_name().and_then(|_| parser.expect_end())
}
