//! EXPLAIN and its options.

use sqlparser::tokenizer::Token;
use veer_expr::format::parse_bool;
use veer_expr::{Error, Result, bail, error};

use super::dialect::parse_query;
use super::statement::{StatementParser, starts_query};
use super::syntax::position;
use super::{ExplainForm, ExplainOptions, Statement};

impl StatementParser<'_> {
    pub fn explain(mut self) -> Result<Statement> {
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
