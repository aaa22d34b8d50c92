//! PREPARE and EXECUTE, and the statements of cursors.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use veer_expr::{Error, Result, bail};

use super::statement::StatementParser;
use super::{Query, Statement};

#[derive(Clone, Copy, Debug, Default)]
pub struct CursorOptions {
    pub binary: bool,
    pub hold: bool,
    pub scroll: bool,
    pub no_scroll: bool,
}

/// Where FETCH or MOVE goes.
#[derive(Clone, Copy, Debug)]
pub enum Direction {
    /// Over this many rows: backwards if negative. ALL is the greatest count.
    Over(i64),
    /// To one row: counted from the end if negative.
    Absolute(i64),
    Relative(i64),
}

impl StatementParser<'_> {
    pub(super) fn cursor_statement(&mut self) -> Result<Option<Statement>> {
        Ok(Some(match self.eat_any(&["prepare", "execute", "declare", "fetch", "move", "close", "unlisten"]) {
            None => return Ok(None),
            Some("prepare") => self.prepare()?,
            Some("execute") => {
                let (name, values) = (self.name()?, self.keyword("values"));
                let arguments = (!self.at_end()).then(|| [&[values], self.take_rest()].concat());
                Statement::Execute { name, arguments: arguments.map(|tokens| self.query_of(&tokens)).transpose()? }
            }
            Some("declare") => self.declare()?,
            Some("close") => Statement::Close((!self.eat("all")).then(|| self.name()).transpose()?),
            Some("unlisten") => {
                if !self.parser.consume_token(&Token::Mul) {
                    self.name()?;
                }
                Statement::Unlisten
            }
            Some(command) => {
                let direction = self.direction()?;
                self.eat_any(&["from", "in"]);
                Statement::Fetch { direction, name: self.name()?, only_moves: command == "move" }
            }
        }))
    }

    fn prepare(&mut self) -> Result<Statement> {
        let name = self.name()?;
        if name == "transaction" && matches!(self.parser.peek_token_ref().token, Token::EscapedStringLiteral(_)) {
            return Err(Error::unsupported("two-phase commit"));
        }
        let types = self.at(&Token::LParen).then(|| self.list()).transpose()?;
        let types = types.map(|types| self.types_query(&types)).transpose()?;
        self.expect("as")?;
        // This also keeps PREPARE from nesting.
        if self.at_end() || self.eat_any(&["prepare", "copy"]).is_some() {
            return Err(self.unexpected());
        }
        let statement = super::statement::parse(self.take_rest(), self.text)?;
        match statement {
            Statement::Query(_) | Statement::Insert { .. } | Statement::Change { .. } | Statement::Refused(_) => {
                Ok(Statement::Prepare { name, types, statement: statement.into() })
            }
            _ => bail!(SYNTAX_ERROR, "PREPARE takes a query or an INSERT"),
        }
    }

    /// A query with a column of each of these types.
    pub(super) fn types_query(&self, types: &[&[TokenWithSpan]]) -> Result<Query> {
        let items = types.iter().map(|ty| [&[self.keyword("null"), self.made(Token::DoubleColon)], *ty].concat());
        let list = items.collect::<Vec<_>>().join(&self.made(Token::Comma));
        self.query_of(&[vec![self.keyword("select")], list].concat())
    }

    fn declare(&mut self) -> Result<Statement> {
        let (name, mut options) = (self.name()?, CursorOptions::default());
        while let Some(option) = self.eat_any(&["binary", "scroll", "no scroll", "insensitive", "asensitive"]) {
            options.binary |= option == "binary";
            options.scroll |= option == "scroll";
            options.no_scroll |= option == "no scroll";
        }
        if options.scroll && options.no_scroll {
            bail!(INVALID_CURSOR_DEFINITION, "cannot specify both SCROLL and NO SCROLL");
        }
        self.expect("cursor")?;
        options.hold = self.eat_any(&["with hold", "without hold"]) == Some("with hold");
        self.expect("for")?;
        let tokens = self.take_rest();
        Ok(Statement::Declare { name, options, query: self.query_of(without_suffix(tokens, "for read only").0)? })
    }

    fn direction(&mut self) -> Result<Direction> {
        let words = ["next", "prior", "first", "last", "absolute", "relative", "forward", "backward"];
        let word = self.eat_any(&words);
        let count = match self.parser.peek_token_ref().token {
            Token::Number(..) | Token::CustomBinaryOperator(_) => {
                let unexpected = self.unexpected();
                Some(self.value()?.parse::<i64>().map_err(|_| unexpected)?.max(-i64::MAX))
            }
            _ => self.eat("all").then_some(i64::MAX),
        };
        Ok(match (word, count) {
            (Some("next"), None) | (Some("forward") | None, _) => Direction::Over(count.unwrap_or(1)),
            (Some("prior"), None) | (Some("backward"), _) => Direction::Over(-count.unwrap_or(1)),
            (Some("first"), None) => Direction::Absolute(1),
            (Some("last"), None) => Direction::Absolute(-1),
            (Some("absolute"), Some(row)) => Direction::Absolute(row),
            (Some("relative"), Some(rows)) => Direction::Relative(rows),
            _ => return Err(self.unexpected()),
        })
    }
}

/// Takes the space-separated `words` off the end, and says whether they were there.
pub(super) fn without_suffix<'t>(tokens: &'t [TokenWithSpan], words: &str) -> (&'t [TokenWithSpan], bool) {
    let (before, end) = tokens.split_at(tokens.len().saturating_sub(words.split(' ').count()));
    if end.iter().map(super::syntax::word).eq(words.split(' ')) { (before, true) } else { (tokens, false) }
}
