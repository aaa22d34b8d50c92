//! Tells statements apart, and parses those that concern the session.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};
use veer_expr::format::parse_bool;
use veer_expr::{Error, Result, SqlState, bail, error};

use super::dialect::parse_query;
use super::syntax::{position, word};
use super::tokens::syntax_error;
use super::{ExplainForm, ExplainOptions, Statement, TransactionModes};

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
        Session::new(tokens, text).select_into(into)
    } else if starts_query(tokens) {
        parse_query(tokens, text).map(Statement::Query)
    } else {
        Session::new(tokens, text).statement()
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

pub struct Session<'a> {
    pub parser: Parser<'static>,
    pub tokens: &'a [TokenWithSpan],
    pub text: &'a str,
}

impl<'a> Session<'a> {
    fn new(tokens: &'a [TokenWithSpan], text: &'a str) -> Session<'a> {
        Session { parser: Parser::new(&PostgreSqlDialect {}).with_tokens_with_locations(tokens.to_vec()), tokens, text }
    }

    pub fn eat(&mut self, words: &str) -> bool {
        eat(&mut self.parser, words)
    }

    pub fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|words| self.eat(words))
    }

    fn eat_symbol(&mut self, symbol: &str) -> bool {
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
    fn refusal(&mut self) -> Error {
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

    fn modes(&mut self) -> Result<TransactionModes> {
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

    fn setting(&mut self) -> Result<String> {
        let mut name = self.name()?;
        while self.parser.consume_token(&Token::Period) {
            name = format!("{name}.{}", self.name()?);
        }
        Ok(name.to_ascii_lowercase())
    }

    /// A setting that SQL has words of its own for.
    fn spelled_setting(&mut self, spellings: &[(&str, &'static str)]) -> Option<&'static str> {
        spellings.iter().find(|(words, _)| self.eat(words)).map(|(_, name)| *name)
    }

    fn setting_or_all(&mut self) -> Result<Option<String>> {
        let spellings = [
            ("time zone", "timezone"),
            ("transaction isolation level", "transaction_isolation"),
            ("session authorization", "session_authorization"),
        ];
        match self.spelled_setting(&spellings) {
            Some(name) => Ok(Some(name.to_owned())),
            None => (!self.eat("all")).then(|| self.setting()).transpose(),
        }
    }

    fn set(&mut self) -> Result<Statement> {
        if self.eat("session characteristics as transaction") {
            return Ok(Statement::SetSessionCharacteristics(self.modes()?));
        }
        let local = word(self.parser.peek_nth_token_ref(1)) != "authorization"
            && self.eat_any(&["local", "session"]) == Some("local");
        if let Some(words) = self.eat_any(&["transaction snapshot", "constraints"]) {
            return Err(Error::unsupported(format_args!("SET {}", words.to_uppercase())));
        }
        if self.eat("transaction") {
            return Ok(Statement::SetTransaction(self.modes()?));
        }
        let spellings = [
            ("time zone", "timezone"),
            ("schema", "search_path"),
            ("names", "client_encoding"),
            ("role", "role"),
            ("session authorization", "session_authorization"),
        ];
        let spelled = self.spelled_setting(&spellings);
        let name = spelled.map_or_else(|| self.setting(), |name| Ok(name.to_owned()))?;
        if !self.eat("to") && !self.eat_symbol("=") && spelled.is_none() {
            return Err(self.unexpected());
        }
        if self.eat("default") || spelled == Some("timezone") && self.eat("local") {
            return Ok(Statement::Set { name, value: None, local });
        }
        if spelled == Some("timezone") && self.eat("interval") {
            let value = Some(format!("INTERVAL '{}'", self.value()?));
            self.eat_any(&["hour to minute", "hour"]);
            return Ok(Statement::Set { name, value, local });
        }
        let mut values = Vec::new();
        while values.is_empty() || self.parser.consume_token(&Token::Comma) {
            let value = self.value()?;
            // This list holds names, so an item that isn't a plain one is quoted.
            let is_plain =
                !value.is_empty() && value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
            values.push(if name == "search_path" && !is_plain {
                format!("\"{}\"", value.replace('"', "\"\""))
            } else {
                value
            });
        }
        Ok(Statement::Set { name, value: Some(values.join(", ")), local })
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

    fn explain(mut self) -> Result<Statement> {
        let mut options = ExplainOptions {
            analyze: false,
            verbose: false,
            costs: true,
            timing: true,
            summary: false,
            form: ExplainForm::Physical,
        };
        let mut summary = None;
        if !starts_query(&self.tokens[1..]) && self.parser.consume_token(&Token::LParen) {
            loop {
                let (at, name) = (position(self.parser.peek_token_ref().span), self.name()?);
                let bare = matches!(self.parser.peek_token_ref().token, Token::Comma | Token::RParen);
                let value = if bare { "on".to_owned() } else { self.value()? };
                set_option(&mut options, &mut summary, &name, &value).map_err(|error| error.at(at))?;
                if !self.parser.consume_token(&Token::Comma) {
                    break;
                }
            }
            if !self.parser.consume_token(&Token::RParen) {
                return Err(self.unexpected());
            }
        } else {
            options.analyze = self.eat_any(&["analyze", "analyse"]).is_some();
            options.verbose = self.eat("verbose");
        }
        if options.analyze && matches!(options.form, ExplainForm::Logical | ExplainForm::Rules) {
            return Err(Error::unsupported("EXPLAIN ANALYZE of a logical plan"));
        }
        options.summary = summary.unwrap_or(options.analyze);
        match self.tokens.get(self.parser.index()..).filter(|rest| starts_query(rest)) {
            Some(query) => Ok(Statement::Explain { options, query: parse_query(query, self.text)? }),
            None => Err(self.refusal()),
        }
    }
}

fn set_form(options: &mut ExplainOptions, form: ExplainForm) -> Result<()> {
    if ![ExplainForm::Physical, form].contains(&options.form) {
        return Err(Error::unsupported("EXPLAIN with more than one of LOGICAL, RULES and FORMAT JSON"));
    }
    options.form = form;
    Ok(())
}

fn set_option(options: &mut ExplainOptions, summary: &mut Option<bool>, name: &str, value: &str) -> Result<()> {
    let flag = || parse_bool(value).ok_or_else(|| error!(SYNTAX_ERROR, "{name} requires a Boolean value"));
    let unsupported = || Error::unsupported(format_args!("EXPLAIN ({} {})", name.to_uppercase(), value.to_uppercase()));
    match name {
        "analyze" | "analyse" => options.analyze = flag()?,
        "verbose" => options.verbose = flag()?,
        "costs" => options.costs = flag()?,
        "timing" => options.timing = flag()?,
        "summary" => *summary = Some(flag()?),
        "format" if value.eq_ignore_ascii_case("text") => {}
        "format" if value.eq_ignore_ascii_case("json") => set_form(options, ExplainForm::Json)?,
        "logical" if flag()? => set_form(options, ExplainForm::Logical)?,
        "rules" if flag()? => set_form(options, ExplainForm::Rules)?,
        "logical" | "rules" => {}
        "buffers" | "generic_plan" | "memory" | "serialize" | "settings" | "wal"
            if parse_bool(value) == Some(false) => {}
        "format" | "buffers" | "generic_plan" | "memory" | "serialize" | "settings" | "wal" => {
            return Err(unsupported());
        }
        _ => bail!(SYNTAX_ERROR, "unrecognized EXPLAIN option \"{name}\""),
    }
    Ok(())
}
