//! OPTIMIZE, VACUUM and ANALYZE.

use std::time::Duration;

use veer_expr::{Error, Result, error};

use super::Statement;
use crate::parse::parser::Parser;
use crate::parse::print::{clause, optional};

const SECONDS_PER_HOUR: f64 = 3600.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Maintenance {
    Optimize,
    /// With the retention period, if it is not the table's own.
    Vacuum(Option<Duration>),
    Analyze,
}

impl Maintenance {
    pub fn tag(self) -> &'static str {
        match self {
            Maintenance::Optimize => "OPTIMIZE",
            Maintenance::Vacuum(_) => "VACUUM",
            Maintenance::Analyze => "ANALYZE",
        }
    }
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    let Some(command) = parser.eat_any(&["optimize", "vacuum", "analyze", "analyse"]) else { return Ok(None) };
    if command == "optimize" {
        let tables = parser.list(Parser::table_name)?;
        if let Some(clause) = parser.eat_any(&["where", "zorder"]) {
            return Err(Error::unsupported(format!("OPTIMIZE with {}", clause.to_uppercase())));
        }
        return Ok(Some(Statement::Maintain(Maintenance::Optimize, tables)));
    }
    // These options concern only PostgreSQL's own storage.
    parser.optional_list(|parser| {
        parser.label()?;
        if parser.ends_select_item(0) { Ok(()) } else { parser.value().map(drop) }
    })?;
    while parser.eat_any(&["full", "freeze", "verbose", "analyze", "analyse"]).is_some() {}
    let has_tables = !(parser.at_end() || parser.word(0) == "retain" && parser.word(2) == "hours");
    let table = |parser: &mut Parser| {
        parser.eat("only");
        parser.table_name().and_then(|name| parser.optional_list(Parser::name).map(|_| name))
    };
    let tables = if has_tables { parser.list(table)? } else { Vec::new() };
    let kind = if command == "vacuum" {
        Maintenance::Vacuum(parser.after("retain", retention)?)
    } else {
        Maintenance::Analyze
    };
    Ok(Some(Statement::Maintain(kind, tables)))
}

fn retention(parser: &mut Parser) -> Result<Duration> {
    let hours = parser.value()?;
    parser.expect("hours")?;
    let period = hours.parse::<f64>().ok().and_then(|hours| Duration::try_from_secs_f64(hours * SECONDS_PER_HOUR).ok());
    period.ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "invalid retention period: {hours} hours"))
}

pub fn print(statement: &Statement) -> Option<String> {
    let Statement::Maintain(kind, tables) = statement else { return None };
    let retention = if let Maintenance::Vacuum(retention) = kind { *retention } else { None };
    let hours = retention.map(|period| format!("{} HOURS", period.as_secs_f64() / SECONDS_PER_HOUR));
    Some(format!("{}{}{}", kind.tag(), clause(" ", tables, ""), optional(" RETAIN ", hours)))
}
