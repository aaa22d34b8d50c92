//! CREATE TEMPORARY VIEW, and DROP. Whether a dropped name is a temporary one is known only when it runs.

use veer_expr::{Result, bail};

use super::Statement;
use super::names::TableName;
use super::view::view_definition;
use crate::parse::parser::Parser;
use crate::parse::print::{commas, quoted, when};

impl TableName {
    /// A relation is also temporary if its schema is `pg_temp`. `is_declared` is whether the statement says so.
    pub(super) fn is_temporary(&self, is_declared: bool) -> Result<bool> {
        if is_declared && self.schema.as_ref().is_some_and(|schema| !schema.starts_with("pg_temp")) {
            bail!(INVALID_TABLE_DEFINITION, "cannot create temporary relation in non-temporary schema");
        }
        Ok(is_declared || self.schema.as_deref() == Some("pg_temp"))
    }
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if let Some(kind) = parser.eat_kind_after("drop") {
        let if_exists = parser.eat("if exists");
        let tables = parser.list(Parser::table_name)?;
        return Ok(Some(Statement::Drop { kind, if_exists, tables, cascade: parser.cascade() }));
    }
    let start = parser.index();
    let statement = create_view(parser)?;
    if statement.is_none() {
        parser.rewind(start);
    }
    Ok(statement)
}

fn create_view(parser: &mut Parser) -> Result<Option<Statement>> {
    let Some(command) = parser.eat_any(&["create or replace", "create"]) else { return Ok(None) };
    let is_declared = parser.eat_temporary();
    let Some(name) = parser.after("view", Parser::table_name)? else { return Ok(None) };
    if !name.is_temporary(is_declared)? {
        return Ok(None);
    }
    let definition = view_definition(parser)?;
    Ok(Some(Statement::CreateTemporaryView { name: name.name, replace: command != "create", definition }))
}

pub fn print(statement: &Statement) -> Option<String> {
    Some(match statement {
        Statement::CreateTemporaryView { name, replace, definition } => {
            format!("CREATE {}TEMPORARY VIEW {}{definition}", when(*replace, "OR REPLACE "), quoted(name))
        }
        Statement::Drop { kind, if_exists, tables, cascade } => {
            let (if_exists, cascade) = (when(*if_exists, "IF EXISTS "), when(*cascade, " CASCADE"));
            format!("{} {if_exists}{}{cascade}", kind.drop_tag(), commas(tables))
        }
        _ => return None,
    })
}
