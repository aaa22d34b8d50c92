//! The statements that make, fill and empty whole tables and materialized views.

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result, bail};

use super::Statement;
use super::columns::{ColumnDefinition, KeyDefinition};
use super::names::{TableName, print_columns};
use super::view::view_definition;
use crate::parse::parser::Parser;
use crate::parse::print::{commas, when};
use crate::parse::tree::Query;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCommit {
    Preserve,
    Delete,
    Drop,
}

const ON_COMMIT: [(&str, OnCommit); 3] = [
    ("on commit preserve rows", OnCommit::Preserve),
    ("on commit delete rows", OnCommit::Delete),
    ("on commit drop", OnCommit::Drop),
];

/// It has either `columns` or a `query`.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    pub name: TableName,
    /// Present for a temporary table.
    pub on_commit: Option<OnCommit>,
    pub if_not_exists: bool,
    pub columns: Vec<ColumnDefinition>,
    pub keys: Vec<KeyDefinition>,
    pub partition_columns: Vec<String>,
    pub query: Option<Query>,
    /// For the query's first columns.
    pub names: Vec<String>,
    pub with_data: bool,
}

impl CreateTable {
    fn new(name: TableName, is_declared_temporary: bool) -> Result<CreateTable> {
        let on_commit = name.is_temporary(is_declared_temporary)?.then_some(OnCommit::Preserve);
        let (columns, keys, partition_columns, names, query) = Default::default();
        Ok(CreateTable {
            name,
            on_commit,
            if_not_exists: false,
            columns,
            keys,
            partition_columns,
            query,
            names,
            with_data: false,
        })
    }

    pub(super) fn of_query(name: TableName, is_declared_temporary: bool, query: Query) -> Result<CreateTable> {
        Ok(CreateTable { query: Some(query), with_data: true, ..CreateTable::new(name, is_declared_temporary)? })
    }

    pub fn tag(&self) -> &'static str {
        if self.query.is_some() { "CREATE TABLE AS" } else { "CREATE TABLE" }
    }
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if parser.eat("create materialized view") {
        parser.note_write(Some("CREATE MATERIALIZED VIEW"));
        let (if_not_exists, name) = (parser.eat("if not exists"), parser.table_name()?);
        let definition = view_definition(parser)?;
        if !definition.options.is_empty() {
            return Err(Error::unsupported("a materialized view with options"));
        }
        return Ok(Some(Statement::CreateMaterializedView {
            name,
            if_not_exists,
            definition,
            with_data: with_data(parser),
        }));
    } else if parser.eat("refresh materialized view") {
        // Readers never wait for a refresh.
        parser.eat("concurrently");
        return Ok(Some(Statement::RefreshView { name: parser.table_name()?, with_data: with_data(parser) }));
    } else if parser.eat_any(&["truncate table", "truncate"]).is_some() {
        let tables = parser.list(Parser::written_table)?;
        let restarts_serials = parser.eat_any(&["restart identity", "continue identity"]) == Some("restart identity");
        parser.cascade();
        return Ok(Some(Statement::Truncate { tables, restarts_serials }));
    }
    let start = parser.index();
    let (creates, is_temporary) = (parser.eat("create"), parser.eat_temporary());
    if creates && parser.eat_any(&["table", "unlogged table"]).is_some() {
        return create_table(parser, is_temporary).map(|table| Some(Statement::CreateTable(table)));
    }
    parser.rewind(start);
    Ok(None)
}

fn with_data(parser: &mut Parser) -> bool {
    parser.eat_any(&["with data", "with no data"]) != Some("with no data")
}

fn create_table(parser: &mut Parser, is_temporary: bool) -> Result<CreateTable> {
    let if_not_exists = parser.eat("if not exists");
    let mut table = CreateTable { if_not_exists, ..CreateTable::new(parser.table_name()?, is_temporary)? };
    if table.on_commit.is_none() {
        parser.note_write(Some("CREATE TABLE"));
    }
    if parser.at(&Token::LParen) && *parser.peek(1) == Token::RParen {
        return Err(Error::unsupported("a table without columns"));
    } else if matches!(parser.peek(2), Token::Comma | Token::RParen) {
        table.names = parser.optional_list(Parser::name)?;
    } else {
        parser.optional_list(|parser| match parser.at_table_constraint() {
            true => parser.key_definition().map(|key| table.keys.push(key)),
            false => parser.defined_column(&mut table.keys).map(|column| table.columns.push(column)),
        })?;
    }
    table_options(parser, &mut table)?;
    if table.columns.is_empty() {
        parser.expect("as")?;
        if parser.word(0) == "execute" {
            return Err(Error::unsupported("CREATE TABLE AS EXECUTE"));
        }
        (table.query, table.with_data) = (Some(parser.whole_query()?), with_data(parser));
    }
    Ok(table)
}

fn table_options(parser: &mut Parser, table: &mut CreateTable) -> Result<()> {
    parser.eat_any(&["using delta", "using heap"]);
    if parser.eat("partitioned by") {
        table.partition_columns = parser.parenthesized_list(Parser::name)?;
    }
    parser.eat("without oids");
    if let Some(clause) =
        parser.eat_any(&["inherits", "partition by", "partition of", "using", "with", "tablespace", "of"])
    {
        let error = Error::unsupported(format!("CREATE TABLE … {}", clause.to_uppercase()));
        return Err(if clause == "partition by" { error.with_hint("Use PARTITIONED BY (columns).") } else { error });
    }
    match (parser.eat_meaning(&ON_COMMIT), &mut table.on_commit) {
        (Some(_), None) => bail!(INVALID_TABLE_DEFINITION, "ON COMMIT can only be used on temporary tables"),
        (_, Some(_)) if !table.partition_columns.is_empty() => {
            return Err(Error::unsupported("a partitioned temporary table"));
        }
        (Some(written), Some(on_commit)) => *on_commit = written,
        (None, _) => {}
    }
    Ok(())
}

pub fn print(statement: &Statement) -> Option<String> {
    let data = |with_data: &bool| when(!with_data, " WITH NO DATA");
    Some(match statement {
        Statement::CreateTable(table) => print_table(table),
        Statement::CreateMaterializedView { name, if_not_exists, definition, with_data } => {
            format!(
                "CREATE MATERIALIZED VIEW {}{name}{definition}{}",
                when(*if_not_exists, "IF NOT EXISTS "),
                data(with_data)
            )
        }
        Statement::RefreshView { name, with_data } => format!("REFRESH MATERIALIZED VIEW {name}{}", data(with_data)),
        Statement::Truncate { tables, restarts_serials } => {
            format!("TRUNCATE {}{}", commas(tables), when(*restarts_serials, " RESTART IDENTITY"))
        }
        _ => return None,
    })
}

fn print_table(table: &CreateTable) -> String {
    let (temporary, if_not_exists) =
        (when(table.on_commit.is_some(), "TEMPORARY "), when(table.if_not_exists, "IF NOT EXISTS "));
    let mut sql = format!("CREATE {temporary}TABLE {if_not_exists}{}{}", table.name, print_columns(&table.names));
    if table.query.is_none() {
        let items = table.columns.iter().map(ToString::to_string).chain(table.keys.iter().map(ToString::to_string));
        sql += &format!(" ({})", commas(items));
    }
    if !table.partition_columns.is_empty() {
        sql += &format!(" PARTITIONED BY{}", print_columns(&table.partition_columns));
    }
    sql.extend(table.on_commit.map(|on_commit| format!(" {}", ON_COMMIT[on_commit as usize].0.to_uppercase())));
    sql.extend(table.query.as_ref().map(|query| format!(" AS {query}{}", when(!table.with_data, " WITH NO DATA"))));
    sql
}
