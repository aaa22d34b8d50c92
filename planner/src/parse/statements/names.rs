//! The names, values and lists of types that statements are made of.

use std::fmt;

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result, error};

use crate::parse::ast::{BodyKind, CastKind, Expr, ExprKind, Literal, Name, Select, SelectItem, Span, TypeName};
use crate::parse::parser::Parser;
use crate::parse::print::{clause, quoted};
use crate::parse::tree::Query;

#[derive(Clone, Debug, PartialEq)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RelationKind {
    #[default]
    Table,
    View,
    MaterializedView,
}

impl RelationKind {
    pub(super) const ALL: [(&str, RelationKind); 3] = [
        ("table", RelationKind::Table),
        ("view", RelationKind::View),
        ("materialized view", RelationKind::MaterializedView),
    ];

    pub fn drop_tag(self) -> &'static str {
        ["DROP TABLE", "DROP VIEW", "DROP MATERIALIZED VIEW"][self as usize]
    }

    pub fn alter_tag(self) -> &'static str {
        ["ALTER TABLE", "ALTER VIEW", "ALTER MATERIALIZED VIEW"][self as usize]
    }

    /// For a relation of another kind.
    pub fn mismatch(self, name: &str) -> Error {
        error!(WRONG_OBJECT_TYPE, "\"{name}\" is not a {self}")
    }
}

impl fmt::Display for RelationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(RelationKind::ALL[*self as usize].0)
    }
}

impl TableName {
    /// The error for a `kind` of relation of this name that is not there.
    pub fn missing(&self, kind: impl fmt::Display) -> Error {
        let schema = self.schema.as_ref().map_or(String::new(), |schema| format!("{schema}."));
        error!(UNDEFINED_TABLE, "{kind} \"{schema}{}\" does not exist", self.name)
    }

    /// The first of three parts is the database.
    pub(super) fn of(name: &Name) -> Result<TableName> {
        match &name[..] {
            [table] => Ok(TableName { schema: None, name: table.value.clone() }),
            [schema, table] | [_, schema, table] => {
                Ok(TableName { schema: Some(schema.value.clone()), name: table.value.clone() })
            }
            _ => Err(error!(SYNTAX_ERROR, "improper qualified name (too many dotted names)").at(name.position())),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(schema) = &self.schema {
            write!(f, "{}.", quoted(schema))?;
        }
        f.write_str(&quoted(&self.name))
    }
}

/// The names in parentheses, or nothing if there are none.
pub fn print_columns(names: &[String]) -> String {
    let names: Vec<_> = names.iter().map(|name| quoted(name)).collect();
    clause(" (", &names, ")").to_string()
}

/// Those that [`Parser::query_of_types`] was given.
pub fn types_of(query: &Query) -> Vec<&TypeName> {
    let mut types = Vec::new();
    if let BodyKind::Select(select) = query.root().body.get() {
        for item in &select.items {
            if let SelectItem::Expr(expr, _) = item
                && let ExprKind::Cast { ty, .. } = expr.get()
            {
                types.push(ty);
            }
        }
    }
    types
}

impl Parser<'_> {
    pub fn name(&mut self) -> Result<String> {
        Ok(self.identifier()?.value)
    }

    /// The name and the arguments that follow EXECUTE.
    pub fn execution(&mut self) -> Result<(String, Option<Query>)> {
        let name = self.name()?;
        let mut arguments = None;
        if !self.at_end() {
            let row = self.values_row()?;
            arguments = Some(self.implied_query(row.span, BodyKind::Values(vec![row])));
        }
        Ok((name, arguments))
    }

    pub fn name_or_all(&mut self) -> Result<Option<String>> {
        if self.eat("all") { Ok(None) } else { self.name().map(Some) }
    }

    pub fn table_name(&mut self) -> Result<TableName> {
        TableName::of(&self.qualified_name()?)
    }

    /// The `command` and the kind of relation that follows it, if they come next.
    pub fn eat_kind_after(&mut self, command: &str) -> Option<RelationKind> {
        let is_next = self.word(0) == command && RelationKind::ALL.iter().any(|(words, _)| self.has_words(1, words));
        (is_next && self.eat(command)).then(|| self.eat_meaning(&RelationKind::ALL))?
    }

    /// That of the table which the statement writes.
    pub fn written_table(&mut self) -> Result<TableName> {
        let name = self.relation()?;
        self.note_written_table(&name);
        TableName::of(&name)
    }

    pub fn cascade(&mut self) -> bool {
        self.eat_any(&["cascade", "restrict"]) == Some("cascade")
    }

    /// A word, a string or a signed number.
    pub fn value(&mut self) -> Result<String> {
        let sign = if self.eat_symbol("-") { Some("-") } else { self.eat_symbol("+").then_some("") };
        let value = match (self.peek(0), sign) {
            (Token::Number(digits, _), _) => format!("{}{digits}", sign.unwrap_or("")),
            (Token::EscapedStringLiteral(text), None) => text.clone(),
            (Token::Word(word), None) => word.value.clone(),
            _ => return Err(self.unexpected()),
        };
        self.advance();
        Ok(value)
    }

    pub fn string(&mut self) -> Result<String> {
        if matches!(self.peek(0), Token::EscapedStringLiteral(_)) { self.value() } else { Err(self.unexpected()) }
    }

    /// A query with a column of each of these types.
    pub fn query_of_types(&mut self, start: Span, types: Vec<TypeName>) -> Query {
        let mut items = Vec::new();
        for ty in types {
            let cast = ExprKind::Cast { kind: CastKind::Cast, operand: Expr::literal(Literal::Null, start), ty };
            items.push(SelectItem::Expr(self.node(start, cast), None));
        }
        self.implied_query(start, BodyKind::Select(Select::new(start, items, Vec::new()).into()))
    }
}
