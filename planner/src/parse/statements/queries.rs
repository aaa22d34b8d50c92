//! A query or a change of rows as a statement, and `SELECT … INTO`.

use veer_expr::Result;

use super::Statement;
use super::names::TableName;
use super::tables::CreateTable;
use crate::parse::ast::{BodyKind, Change, ChangeKind, Clauses, Ident, Name, Node, Span};
use crate::parse::parser::{Parser, SelectInto};
use crate::parse::print::string;
use crate::parse::tree::Query;

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if parser.eat("show tables") {
        return show_tables(parser).map(|query| Some(Statement::Query(query)));
    } else if !parser.at_query_in_any_parentheses()
        && parser.word(0) != "values"
        && !parser.at_own_statement()
        && !parser.at_change()
    {
        return Ok(None);
    }
    parser.select_into = SelectInto::Allowed;
    let (query, into) = (parser.query_or_change(), std::mem::take(&mut parser.select_into));
    let query = query?;
    Ok(Some(match into {
        SelectInto::Table { name, is_temporary } => {
            Statement::CreateTable(CreateTable::of_query(TableName::of(&name)?, is_temporary, query)?)
        }
        _ if query.changed_table().is_some() => Statement::Change(query),
        _ => Statement::Query(query),
    }))
}

impl Query {
    /// With the command, if it is a change of rows.
    pub fn changed_table(&self) -> Option<(&'static str, TableName)> {
        let BodyKind::Change(change) = self.root().body.get() else { return None };
        let schema = change.table.iter().rev().nth(1).map(|schema| schema.value.clone());
        Some((change.kind.command(), TableName { schema, name: change.table.last().value.clone() }))
    }

    pub fn has_returning(&self) -> bool {
        matches!(self.root().body.get(), BodyKind::Change(change) if !change.returning.is_empty())
    }

    /// Of the rows that its [target](crate::Target) is given. No `columns` mean all.
    pub fn insertion(table: &TableName, columns: &[String]) -> Query {
        let span = Span { start: 1, end: 1 };
        let name = |name: &String| Ident::implied(name, span);
        let kind = ChangeKind::Insert { columns: columns.iter().map(name).collect(), rows: None };
        let table = Name(table.schema.iter().chain([&table.name]).map(name).collect());
        let body = BodyKind::Change(Change { table, alias: None, kind, returning: Vec::new() }.into());
        Query::new(Node::new(Clauses::from(Node::new(body, span)), span), Default::default())
    }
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
    let (Statement::Query(query) | Statement::Change(query)) = statement else { return None };
    Some(query.to_string())
}
