//! A query as a statement, and `SELECT … INTO TEMPORARY`.

use veer_expr::Result;

use super::Statement;
use super::temporary::{CreateTable, OnCommit};
use crate::parse::parser::{Parser, SelectInto};
use crate::parse::print::string;
use crate::parse::tree::Query;

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if parser.eat("show tables") {
        return show_tables(parser).map(|query| Some(Statement::Query(query)));
    } else if !parser.at_query_in_any_parentheses() && parser.word(0) != "values" && !parser.at_own_statement() {
        return Ok(None);
    }
    parser.select_into = SelectInto::Allowed;
    let query = parser.whole_query();
    let SelectInto::Table(name) = std::mem::take(&mut parser.select_into) else {
        return Ok(Some(Statement::Query(query?)));
    };
    Ok(Some(Statement::CreateTemporaryTable(CreateTable {
        name,
        if_not_exists: false,
        columns: Vec::new(),
        query: query?,
        with_data: true,
        is_from_query: true,
        on_commit: OnCommit::Preserve,
    })))
}

/// Those of one schema, or else those that need none.
fn show_tables(parser: &mut Parser) -> Result<Query> {
    let schemas = match parser.eat_any(&["from", "in"]) {
        Some(_) => format!("nspname = {}", string(&parser.name()?)),
        None => "pg_table_is_visible(c.oid) AND nspname NOT IN ('pg_catalog', 'information_schema')".to_owned(),
    };
    let text = format!(
        "SELECT relname::text AS name FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace \
         WHERE {schemas} ORDER BY 1"
    );
    Parser::new(&text)?.whole_query()
}

pub fn print(statement: &Statement) -> Option<String> {
    let Statement::Query(query) = statement else { return None };
    Some(query.to_string())
}
