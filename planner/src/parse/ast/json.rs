//! The JSON syntax of the SQL standard.

use super::expression::{Argument, Expr, OrderKey, Over, TypeName};
use super::node::{Ident, Node};
use super::query::Query;

#[derive(PartialEq)]
pub struct JsonForm {
    pub kind: JsonKind,
    pub returning: Option<JsonOutput>,
}

/// `FORMAT JSON`
#[derive(Clone, Copy, PartialEq)]
pub struct JsonFormat {
    pub encoding: Option<&'static str>,
}

/// The type of a result, or of a column of JSON_TABLE.
#[derive(PartialEq)]
pub struct JsonOutput {
    pub ty: TypeName,
    pub format: Option<JsonFormat>,
}

#[derive(PartialEq)]
pub enum JsonKind {
    Parse { text: Expr, unique_keys: bool },
    Object { members: Vec<(Expr, Expr)>, absent_on_null: bool, unique_keys: bool },
    Array { items: Vec<Expr>, absent_on_null: bool },
    ArrayOfQuery { query: Query, format: Option<JsonFormat> },
    Aggregate(JsonAggregate),
    Serialize(Expr),
    Query { document: Expr, variables: Vec<JsonVariable>, query: JsonQuery },
}

impl JsonKind {
    /// Its keyword, which also names its result.
    pub fn name(&self) -> &'static str {
        match self {
            JsonKind::Parse { .. } => "json",
            JsonKind::Object { .. } => "json_object",
            JsonKind::Array { .. } | JsonKind::ArrayOfQuery { .. } => "json_array",
            JsonKind::Aggregate(aggregate) if aggregate.builds_object() => "json_objectagg",
            JsonKind::Aggregate(_) => "json_arrayagg",
            JsonKind::Serialize(_) => "json_serialize",
            JsonKind::Query { query, .. } => query.function.name(),
        }
    }
}

#[derive(PartialEq)]
pub struct JsonAggregate {
    /// An element, or a key and a value.
    pub args: Vec<Argument>,
    pub order: Vec<OrderKey>,
    pub absent_on_null: bool,
    pub unique_keys: bool,
    pub filter: Option<Expr>,
    pub over: Option<Over>,
}

impl JsonAggregate {
    pub fn builds_object(&self) -> bool {
        self.args.len() == 2
    }
}

/// An item of PASSING.
#[derive(PartialEq)]
pub struct JsonVariable {
    pub name: Ident,
    pub value: Expr,
}

/// What is taken from a document.
#[derive(PartialEq)]
pub struct JsonQuery {
    pub function: JsonFunction,
    pub path: Expr,
    pub wrapper: JsonWrapper,
    pub omits_quotes: bool,
    pub on_empty: JsonBehavior,
    pub on_error: JsonBehavior,
}

#[derive(Clone, Copy, PartialEq)]
pub enum JsonFunction {
    Exists,
    Value,
    Query,
}

impl JsonFunction {
    pub fn name(self) -> &'static str {
        match self {
            JsonFunction::Exists => "json_exists",
            JsonFunction::Value => "json_value",
            JsonFunction::Query => "json_query",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum JsonWrapper {
    Without,
    Conditional,
    Unconditional,
}

/// What happens ON EMPTY or ON ERROR.
#[derive(PartialEq)]
pub enum JsonBehavior {
    Error,
    Null,
    Truth(bool),
    Unknown,
    EmptyArray,
    EmptyObject,
    Default(Expr),
}

#[derive(PartialEq)]
pub struct JsonTable {
    pub document: Expr,
    pub variables: Vec<JsonVariable>,
    pub rows: JsonRows,
    /// ERROR ON ERROR. Otherwise a path that fails gives no rows.
    pub raises_errors: bool,
}

/// A level of JSON_TABLE, which has a row for each item of its path.
#[derive(PartialEq)]
pub struct JsonRows {
    pub path: Expr,
    pub columns: Vec<Node<JsonColumn>>,
}

#[derive(PartialEq)]
pub enum JsonColumn {
    Ordinality(Ident),
    Value { name: Ident, output: Box<JsonOutput>, query: JsonQuery },
    Nested(JsonRows),
}
