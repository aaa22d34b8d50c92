//! The query functions of SQL/JSON, and JSON_TABLE.

use foldhash::HashSet;
use sqlparser::tokenizer::Token;
use veer_expr::format::write_json_string;
use veer_expr::{Error, Result, error};

use crate::parse::ast::{
    Expr, ExprKind, Ident, JsonBehavior, JsonColumn, JsonForm, JsonFunction, JsonKind, JsonOutput, JsonQuery, JsonRows,
    JsonTable, JsonVariable, JsonWrapper, Literal, Node, Source,
};
use crate::parse::parser::{Grammar, Parser};

const MAX_TABLE_LEVELS: usize = 100;

/// Those of the columns and paths of one JSON_TABLE.
type Names = HashSet<String>;

impl Parser<'_> {
    /// Release 0.1 made fewer checks, and its views must still be read.
    fn reject_json(&self, error: Error) -> Result<()> {
        if self.grammar == Grammar::First { Ok(()) } else { Err(error) }
    }

    pub fn json_query(&mut self, function: JsonFunction) -> Result<ExprKind> {
        let document = self.json_operand()?;
        self.expect_token(&Token::Comma)?;
        let path = self.expression()?;
        let variables = self.json_variables()?;
        if function == JsonFunction::Exists && self.word(0) == "returning" {
            self.reject_json(self.unexpected())?;
        }
        let returning = self.json_returning()?;
        if function == JsonFunction::Value && returning.as_ref().is_some_and(|output| output.format.is_some()) {
            self.reject_json(self.here(error!(SYNTAX_ERROR, "JSON_VALUE cannot return FORMAT JSON")))?;
        }
        let query = self.json_query_clauses(function, path)?;
        let returning = returning.filter(|_| function != JsonFunction::Exists);
        Ok(ExprKind::Json(JsonForm { kind: JsonKind::Query { document, variables, query }, returning }.into()))
    }

    fn json_variables(&mut self) -> Result<Vec<JsonVariable>> {
        self.list_after("passing", |this| {
            let value = this.json_operand()?;
            this.expect("as")?;
            Ok(JsonVariable { name: this.label()?, value })
        })
    }

    /// The wrapper, the quotes, ON EMPTY and ON ERROR.
    fn json_query_clauses(&mut self, function: JsonFunction, path: Expr) -> Result<JsonQuery> {
        if function != JsonFunction::Query && self.at_wrapper_or_quotes() {
            self.reject_json(self.unexpected())?;
        }
        let wrapper = self.json_wrapper()?;
        let quotes = self.eat_any(&["keep quotes", "omit quotes"]);
        if quotes.is_some() {
            self.eat("on scalar string");
        }
        let omits_quotes = quotes == Some("omit quotes");
        if omits_quotes && wrapper != JsonWrapper::Without {
            return Err(self.here(error!(SYNTAX_ERROR, "OMIT QUOTES cannot be used with WITH WRAPPER")));
        }
        let on_error = if function == JsonFunction::Exists { JsonBehavior::Truth(false) } else { JsonBehavior::Null };
        let mut query = JsonQuery { function, path, wrapper, omits_quotes, on_empty: JsonBehavior::Null, on_error };
        let mut may_be_on_empty = function != JsonFunction::Exists;
        while !matches!(self.peek(0), Token::RParen | Token::Comma) {
            let start = self.span().start;
            let behavior = self.json_behavior()?;
            let is_on_empty = self.word(1) == "empty";
            if is_on_empty && !may_be_on_empty {
                self.reject_json(self.unexpected())?;
            }
            may_be_on_empty = false;
            if !allows(function, &behavior) {
                let event = if is_on_empty { "EMPTY" } else { "ERROR" };
                self.reject_json(error!(SYNTAX_ERROR, "invalid ON {event} behavior").at(start))?;
            }
            if self.eat("on empty") {
                query.on_empty = behavior;
            } else {
                self.expect("on error")?;
                query.on_error = behavior;
            }
        }
        Ok(query)
    }

    fn at_wrapper_or_quotes(&self) -> bool {
        matches!(self.word(0), "with" | "without" | "keep" | "omit")
    }

    fn json_wrapper(&mut self) -> Result<JsonWrapper> {
        let wrappers = [
            ("without", JsonWrapper::Without),
            ("with conditional", JsonWrapper::Conditional),
            ("with unconditional", JsonWrapper::Unconditional),
            ("with", JsonWrapper::Unconditional),
        ];
        let Some(wrapper) = self.eat_meaning(&wrappers) else { return Ok(JsonWrapper::Without) };
        self.eat("array");
        self.expect("wrapper")?;
        Ok(wrapper)
    }

    fn json_behavior(&mut self) -> Result<JsonBehavior> {
        let words = ["error", "null", "true", "false", "unknown", "empty object", "empty array", "empty", "default"];
        Ok(match self.eat_any(&words) {
            Some("error") => JsonBehavior::Error,
            Some("null") => JsonBehavior::Null,
            Some(truth @ ("true" | "false")) => JsonBehavior::Truth(truth == "true"),
            Some("unknown") => JsonBehavior::Unknown,
            Some("empty object") => JsonBehavior::EmptyObject,
            Some("default") => JsonBehavior::Default(self.expression()?),
            Some(_) => JsonBehavior::EmptyArray,
            None => return Err(self.unexpected()),
        })
    }

    pub fn json_table(&mut self) -> Result<Source> {
        self.advance();
        self.parenthesized(|this| {
            let mut names = Names::default();
            let document = this.json_operand()?;
            this.expect_token(&Token::Comma)?;
            let path = this.expression()?;
            if !is_string(&path) {
                this.reject_json(Error::unsupported("a path of JSON_TABLE that is no constant").at(path.span.start))?;
            }
            this.after("as", |this| this.json_table_name(&mut names))?;
            let variables = this.json_variables()?;
            let rows = JsonRows { path, columns: this.json_columns(0, &mut names)? };
            let raises_errors = this.json_table_raises_errors()?;
            Ok(Source::JsonTable(JsonTable { document, variables, rows, raises_errors }))
        })
    }

    fn json_table_raises_errors(&mut self) -> Result<bool> {
        if self.at(&Token::RParen) {
            return Ok(false);
        }
        let start = self.span().start;
        let behavior = self.json_behavior()?;
        self.expect("on error")?;
        match behavior {
            JsonBehavior::Error => Ok(true),
            JsonBehavior::EmptyArray => Ok(false),
            _ => Err(error!(SYNTAX_ERROR, "invalid ON ERROR behavior").at(start)),
        }
    }

    fn json_table_name(&mut self, names: &mut Names) -> Result<Ident> {
        let name = self.identifier()?;
        if !names.insert(name.value.clone()) {
            let error = error!(DUPLICATE_ALIAS, "duplicate JSON_TABLE column or path name: {}", name.value);
            self.reject_json(error.at(name.span.start))?;
        }
        Ok(name)
    }

    fn json_columns(&mut self, level: usize, names: &mut Names) -> Result<Vec<Node<JsonColumn>>> {
        if level > MAX_TABLE_LEVELS {
            return Err(self.here(Error::unsupported("JSON_TABLE that is nested this deeply")));
        }
        self.expect("columns")?;
        let columns = self.parenthesized_list(|this| this.json_column(level, names))?;
        if let Some(second) = columns.iter().filter(|column| matches!(column.get(), JsonColumn::Ordinality(_))).nth(1) {
            self.reject_json(error!(SYNTAX_ERROR, "only one FOR ORDINALITY column is allowed").at(second.span.start))?;
        }
        Ok(columns)
    }

    fn json_column(&mut self, level: usize, names: &mut Names) -> Result<Node<JsonColumn>> {
        let start = self.span();
        let has_path = self.word(1) == "path" || matches!(self.peek(1), Token::EscapedStringLiteral(_));
        let column = if has_path && self.eat("nested") {
            self.eat("path");
            let path = self.json_column_path()?;
            self.after("as", |this| this.json_table_name(names))?;
            JsonColumn::Nested(JsonRows { path, columns: self.json_columns(level + 1, names)? })
        } else {
            let name = self.json_table_name(names)?;
            if self.eat("for ordinality") { JsonColumn::Ordinality(name) } else { self.json_value_column(name)? }
        };
        Ok(self.node(start, column))
    }

    fn json_column_path(&mut self) -> Result<Expr> {
        let path = self.expression()?;
        if !is_string(&path) {
            self.reject_json(error!(SYNTAX_ERROR, "the path of a column must be a string").at(path.span.start))?;
        }
        Ok(path)
    }

    fn json_value_column(&mut self, name: Ident) -> Result<JsonColumn> {
        let ty = self.type_name()?;
        let is_test = self.eat("exists");
        let format = if is_test { None } else { self.json_format()? };
        let path = self.after("path", Self::json_column_path)?.unwrap_or_else(|| member_path(&name));
        let type_name = ty.name.last().value.as_str();
        let holds_documents = ty.is_array || type_name.starts_with('_') || matches!(type_name, "json" | "jsonb");
        let function = if is_test {
            JsonFunction::Exists
        } else if holds_documents || format.is_some() || self.at_wrapper_or_quotes() {
            JsonFunction::Query
        } else {
            JsonFunction::Value
        };
        let query = self.json_query_clauses(function, path)?;
        Ok(JsonColumn::Value { name, output: JsonOutput { ty, format }.into(), query })
    }
}

fn allows(function: JsonFunction, behavior: &JsonBehavior) -> bool {
    match behavior {
        JsonBehavior::Error => true,
        JsonBehavior::Truth(_) | JsonBehavior::Unknown => function == JsonFunction::Exists,
        JsonBehavior::Null | JsonBehavior::Default(_) => function != JsonFunction::Exists,
        JsonBehavior::EmptyArray | JsonBehavior::EmptyObject => function == JsonFunction::Query,
    }
}

fn is_string(expr: &Expr) -> bool {
    matches!(expr.get(), ExprKind::Literal(Literal::String(_)))
}

/// A column without a path is the member of its own name.
fn member_path(column: &Ident) -> Expr {
    let mut path = b"$.".to_vec();
    write_json_string(&column.value, &mut path);
    Expr::string(&String::from_utf8_lossy(&path), column.span)
}
