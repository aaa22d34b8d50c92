//! EXPLAIN and its options.

use sqlparser::tokenizer::Token;
use veer_expr::format::parse_bool;
use veer_expr::{Error, Result, bail, error};

use super::Statement;
use super::refused::refusal;
use crate::parse::parser::Parser;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExplainOptions {
    pub analyze: bool,
    pub verbose: bool,
    pub costs: bool,
    pub timing: bool,
    /// On by default with `analyze`.
    pub summary: bool,
    pub form: ExplainForm,
}

/// What EXPLAIN prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExplainForm {
    Physical,
    Json,
    /// The plan after the rules.
    Logical,
    /// Each rule's change to the plan.
    Rules,
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if !parser.eat("explain") {
        return Ok(None);
    }
    let mut options = ExplainOptions {
        analyze: false,
        verbose: false,
        costs: true,
        timing: true,
        summary: false,
        form: ExplainForm::Physical,
    };
    let mut summary = None;
    if parser.at(&Token::LParen) && !parser.at_query_in_any_parentheses() {
        parser.parenthesized_list(|parser| {
            let name = parser.label()?;
            let is_bare = matches!(parser.peek(0), Token::Comma | Token::RParen);
            let value = if is_bare { "on".to_owned() } else { parser.value()? };
            set_option(&mut options, &mut summary, &name.value, &value).map_err(|error| error.at(name.span.start))
        })?;
    } else {
        options.analyze = parser.eat_any(&["analyze", "analyse"]).is_some();
        options.verbose = parser.eat("verbose");
    }
    if options.analyze && matches!(options.form, ExplainForm::Logical | ExplainForm::Rules) {
        return Err(Error::unsupported("EXPLAIN ANALYZE of a logical plan"));
    }
    options.summary = summary.unwrap_or(options.analyze);
    if parser.eat("execute") {
        let (name, arguments) = parser.execution()?;
        return Ok(Some(Statement::Execute { name, arguments, explain: Some(options) }));
    } else if !parser.at_query_in_any_parentheses() && !parser.at_own_statement() && !parser.at_change() {
        return Err(refusal(parser));
    }
    let query = parser.query_or_change()?;
    if let Some((command, _)) = query.changed_table().filter(|_| options.analyze) {
        return Err(Error::unsupported(format!("EXPLAIN ANALYZE of {command}")));
    }
    Ok(Some(Statement::Explain { options, query }))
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
        // These ask for counts of what Veer doesn't have, and PostgreSQL too leaves out those that are zero.
        "buffers" | "memory" | "settings" | "wal" => drop(flag()?),
        "generic_plan" | "serialize" if parse_bool(value) == Some(false) => {}
        "format" | "generic_plan" | "serialize" => return Err(unsupported()),
        _ => bail!(SYNTAX_ERROR, "unrecognized EXPLAIN option \"{name}\""),
    }
    Ok(())
}

pub fn print(statement: &Statement) -> Option<String> {
    let Statement::Explain { options, query } = statement else { return None };
    Some(format!("{}{query}", prefix(options)))
}

pub fn prefix(options: &ExplainOptions) -> String {
    let ExplainOptions { analyze, verbose, costs, timing, summary, form } = options;
    let form = match form {
        ExplainForm::Physical => "FORMAT TEXT",
        ExplainForm::Json => "FORMAT JSON",
        ExplainForm::Logical => "LOGICAL",
        ExplainForm::Rules => "RULES",
    };
    let flags = format!("ANALYZE {analyze}, VERBOSE {verbose}, COSTS {costs}, TIMING {timing}, SUMMARY {summary}");
    format!("EXPLAIN ({flags}, {form}) ")
}
