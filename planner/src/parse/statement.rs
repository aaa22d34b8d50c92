//! Tells statements apart, and parses those of transactions.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};
use veer_expr::{Error, Result, SqlState, error};

use super::dialect::parse_query;
use super::syntax::{position, word};
use super::tokens::syntax_error;
use super::{Statement, TransactionModes};

#[rustfmt::skip]
const WRITES: &[&str] = &[
    "alter", "cluster", "create", "delete", "drop", "grant", "import", "insert", "merge", "reassign",
    "reindex", "revoke", "security", "truncate", "update",
];
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "analyse", "analyze", "call", "checkpoint", "declare", "do", "execute", "listen", "load", "lock", "notify", "vacuum",
];

pub fn read_only(command: &str) -> Error {
    error!(READ_ONLY_SQL_TRANSACTION, "cannot execute {command} in a read-only transaction")
        .with_hint("Veer never changes the files that it serves.")
}

/// Takes the space-separated `words` if they come next.
pub fn eat(parser: &mut Parser, words: &str) -> bool {
    let found =
        words.split(' ').enumerate().all(|(distance, wanted)| word(parser.peek_nth_token_ref(distance)) == wanted);
    if found {
        words.split(' ').for_each(|_| parser.advance_token());
    }
    found
}

/// `tokens` may end with a semicolon.
pub fn parse(tokens: &[TokenWithSpan], text: &str) -> Result<Statement> {
    let is_into = |pair: &[TokenWithSpan]| {
        word(&pair[0]) == "into" && matches!(word(&pair[1]), "temp" | "temporary" | "local" | "global")
    };
    let parsed = if let Some(into) = tokens.windows(2).position(is_into).filter(|_| word(&tokens[0]) == "select") {
        StatementParser::new(tokens, text).select_into(into)
    } else if starts_query(tokens) {
        parse_query(tokens, text).map(Statement::Query)
    } else {
        StatementParser::new(tokens, text).statement()
    };
    match parsed {
        Err(error) if [SqlState::READ_ONLY_SQL_TRANSACTION, SqlState::FEATURE_NOT_SUPPORTED].contains(&error.state) => {
            Ok(Statement::Refused(error))
        }
        other => other,
    }
}

pub fn starts_query(tokens: &[TokenWithSpan]) -> bool {
    let first = tokens.iter().find(|token| token.token != Token::LParen);
    first.is_some_and(|first| matches!(word(first), "select" | "with" | "values" | "table"))
}

pub struct StatementParser<'a> {
    pub parser: Parser<'static>,
    pub tokens: &'a [TokenWithSpan],
    pub text: &'a str,
}

impl<'a> StatementParser<'a> {
    fn new(tokens: &'a [TokenWithSpan], text: &'a str) -> StatementParser<'a> {
        StatementParser {
            parser: Parser::new(&PostgreSqlDialect {}).with_tokens_with_locations(tokens.to_vec()),
            tokens,
            text,
        }
    }

    pub fn eat(&mut self, words: &str) -> bool {
        eat(&mut self.parser, words)
    }

    pub fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|words| self.eat(words))
    }

    pub fn eat_symbol(&mut self, symbol: &str) -> bool {
        self.parser.consume_token(&Token::CustomBinaryOperator(symbol.to_owned()))
    }

    pub fn unexpected(&self) -> Error {
        syntax_error(self.tokens, position(self.parser.peek_token_ref().span), self.text)
    }

    pub fn at_end(&self) -> bool {
        matches!(self.parser.peek_token_ref().token, Token::EOF | Token::SemiColon)
    }

    pub fn name(&mut self) -> Result<String> {
        let Token::Word(word) = self.parser.peek_token().token else { return Err(self.unexpected()) };
        self.parser.advance_token();
        Ok(word.value)
    }

    /// The error for a statement that Veer knows of but doesn't run.
    pub fn refusal(&mut self) -> Error {
        match (self.eat_any(WRITES), self.eat_any(UNSUPPORTED)) {
            (Some(write), _) => read_only(&write.to_uppercase()),
            (_, Some(command)) => Error::unsupported(command.to_uppercase()),
            _ => self.unexpected(),
        }
    }

    fn statement(mut self) -> Result<Statement> {
        let statement = if self.eat("explain") {
            return self.explain();
        } else if self.eat("set") {
            self.set()?
        } else if self.eat("show") {
            Statement::Show(self.setting_or_all()?)
        } else if self.eat("reset") {
            Statement::Reset(self.setting_or_all()?)
        } else if self.eat("begin") {
            self.eat_any(&["work", "transaction"]);
            Statement::Begin { modes: self.modes()?, tag: "BEGIN" }
        } else if self.eat("start transaction") {
            Statement::Begin { modes: self.modes()?, tag: "START TRANSACTION" }
        } else if let Some(command) = self.eat_any(&["commit", "end", "rollback", "abort"]) {
            self.end_transaction(command)?
        } else if self.eat("savepoint") {
            Statement::Savepoint(self.name()?)
        } else if self.eat("release") {
            Statement::Release(self.savepoint()?)
        } else if self.eat("discard") {
            Statement::Discard(match self.eat_any(&["all", "plans", "sequences", "temp", "temporary"]) {
                Some("all") => "ALL",
                Some("plans") => "PLANS",
                Some("sequences") => "SEQUENCES",
                Some(_) => "TEMP",
                None => return Err(self.unexpected()),
            })
        } else if self.eat("deallocate") {
            self.eat("prepare");
            Statement::Deallocate((!self.eat("all")).then(|| self.name()).transpose()?)
        } else if self.eat("copy") {
            self.copy()?
        } else if let Some(statement) = self.cursor_statement()? {
            statement
        } else if let Some(statement) = self.temporary_statement()? {
            statement
        } else if let Some(statement) = self.definition_statement()? {
            statement
        } else {
            return Err(self.refusal());
        };
        if self.at_end() { Ok(statement) } else { Err(self.unexpected()) }
    }

    fn savepoint(&mut self) -> Result<String> {
        if self.eat("savepoint") && self.at_end() { Ok("savepoint".to_owned()) } else { self.name() }
    }

    fn end_transaction(&mut self, command: &str) -> Result<Statement> {
        if self.eat("prepared") {
            return Err(Error::unsupported("two-phase commit"));
        }
        self.eat_any(&["work", "transaction"]);
        if command == "rollback" && self.eat("to") {
            return Ok(Statement::RollbackTo(self.savepoint()?));
        }
        let chain = self.eat_any(&["and chain", "and no chain"]) == Some("and chain");
        Ok(if matches!(command, "commit" | "end") {
            Statement::Commit { chain }
        } else {
            Statement::Rollback { chain }
        })
    }

    pub fn modes(&mut self) -> Result<TransactionModes> {
        let mut modes = TransactionModes::default();
        while !self.at_end() {
            if modes != TransactionModes::default() {
                let _optional = self.parser.consume_token(&Token::Comma);
            }
            match self.eat_any(&["isolation level", "read only", "read write", "deferrable", "not deferrable"]) {
                Some("isolation level") => {
                    let level =
                        self.eat_any(&["serializable", "repeatable read", "read committed", "read uncommitted"]);
                    modes.isolation = Some(level.ok_or_else(|| self.unexpected())?);
                }
                Some(access @ ("read only" | "read write")) => modes.read_only = Some(access == "read only"),
                Some(deferral) => modes.deferrable = Some(deferral == "deferrable"),
                None => return Err(self.unexpected()),
            }
        }
        Ok(modes)
    }

    /// A word, a string or a signed number.
    pub fn value(&mut self) -> Result<String> {
        let sign = if self.eat_symbol("-") { Some("-") } else { self.eat_symbol("+").then_some("") };
        let value = match (self.parser.peek_token().token, sign) {
            (Token::Number(digits, _), _) => format!("{}{digits}", sign.unwrap_or("")),
            (Token::EscapedStringLiteral(text), None) => text,
            (Token::Word(word), None) => word.value,
            _ => return Err(self.unexpected()),
        };
        self.parser.advance_token();
        Ok(value)
    }
}
