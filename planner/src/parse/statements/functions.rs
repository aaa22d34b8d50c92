//! CREATE FUNCTION and DROP FUNCTION, for functions in SQL.

use std::fmt;
use std::sync::Arc;

use sqlparser::tokenizer::Token;
use veer_expr::{Error, Result, bail, error};

use super::names::{TableName, types_of};
use super::{Define, Statement};
use crate::parse::ast::{Expr, Ident, TypeName};
use crate::parse::parser::Parser;
use crate::parse::print::{commas, optional, string, when};
use crate::parse::tree::Query;

const MAX_PARAMETERS: usize = 100;
/// They tell PostgreSQL's planner what it may assume, which Veer sees from the body.
const PROMISES: [&str; 6] = [
    "called on null input",
    "parallel safe",
    "parallel restricted",
    "parallel unsafe",
    "not leakproof",
    "security invoker",
];

/// What follows the name. A cheap handle, which prints as that SQL.
#[derive(Clone)]
pub struct FunctionDefinition {
    pub(crate) signature: Arc<Signature>,
    pub(crate) body: Query,
    /// The body, as it was written.
    pub source: String,
    pub is_strict: bool,
    /// The keyword. It is kept only to be shown.
    pub volatility: &'static str,
}

#[derive(PartialEq)]
pub(crate) struct Signature {
    pub parameters: Vec<Parameter>,
    pub result: Returned,
}

#[derive(PartialEq)]
pub(crate) struct Parameter {
    pub name: Option<Ident>,
    pub ty: TypeName,
    pub default: Option<Expr>,
}

#[derive(PartialEq)]
pub(crate) enum Returned {
    Value(TypeName),
    SetOf(TypeName),
    Table(Vec<(Ident, TypeName)>),
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if parser.eat("drop function") {
        let (if_exists, functions) = (parser.eat("if exists"), parser.list(dropped)?);
        return Ok(Some(Statement::Define(Define::DropFunctions { functions, if_exists, cascade: parser.cascade() })));
    }
    let start = parser.index();
    let Some(command) = parser.eat_any(&["create or replace", "create"]) else { return Ok(None) };
    let is_temporary = parser.eat_temporary();
    if !parser.eat("function") {
        parser.rewind(start);
        return Ok(None);
    }
    let mut name = function_name(parser)?;
    if is_temporary && !name.schema.get_or_insert_with(|| "pg_temp".to_owned()).starts_with("pg_temp") {
        bail!(INVALID_FUNCTION_DEFINITION, "cannot create temporary function in non-temporary schema");
    }
    let definition = definition(parser)?;
    Ok(Some(Statement::Define(Define::CreateFunction { name, replace: command != "create", definition })))
}

fn function_name(parser: &mut Parser) -> Result<TableName> {
    let first = if parser.at_type_or_function_name() { parser.label()? } else { parser.identifier()? };
    TableName::of(&parser.name_after(first)?)
}

fn dropped(parser: &mut Parser) -> Result<(TableName, Option<Query>)> {
    let (start, name) = (parser.span(), function_name(parser)?);
    let listed = parser.at(&Token::LParen).then(|| parameters(parser)).transpose()?;
    Ok((name, listed.map(|listed| parser.query_of_types(start, listed.into_iter().map(|it| it.ty).collect()))))
}

fn parameters(parser: &mut Parser) -> Result<Vec<Parameter>> {
    let all = parser.parenthesized(|it| if it.at(&Token::RParen) { Ok(Vec::new()) } else { it.list(parameter) })?;
    if all.len() > MAX_PARAMETERS {
        bail!(TOO_MANY_ARGUMENTS, "functions cannot have more than {MAX_PARAMETERS} arguments");
    } else if !all.is_sorted_by_key(|it| it.default.is_some()) {
        bail!(INVALID_FUNCTION_DEFINITION, "input parameters after one with a default value must also have defaults");
    }
    let names: Vec<_> = all.iter().filter_map(|it| Some(&it.name.as_ref()?.value)).collect();
    if let Some(place) = (0..names.len()).find(|&place| names[..place].contains(&names[place])) {
        bail!(INVALID_FUNCTION_DEFINITION, "parameter name \"{}\" used more than once", names[place]);
    }
    Ok(all)
}

fn parameter(parser: &mut Parser) -> Result<Parameter> {
    if let Some(mode) = parser.eat_any(&["out", "inout", "in out", "variadic"]) {
        return Err(Error::unsupported(format_args!("a parameter with {}", mode.to_uppercase())));
    }
    parser.eat("in");
    let is_named = parser.at_type_or_function_name()
        && matches!(parser.peek(1), Token::Word(_))
        && !matches!(parser.word(1), "default" | "array" | "precision");
    let (name, ty) = (is_named.then(|| parser.label()).transpose()?, parser.type_name()?);
    if parser.eat_symbol("%") {
        return Err(Error::unsupported("%TYPE"));
    }
    let has_default = parser.eat("default") || parser.eat_symbol("=");
    Ok(Parameter { name, ty, default: has_default.then(|| parser.expression()).transpose()? })
}

fn returned(parser: &mut Parser) -> Result<Returned> {
    if !parser.eat("returns") {
        bail!(INVALID_FUNCTION_DEFINITION, "function result type must be specified");
    }
    Ok(match parser.eat_any(&["setof", "table"]) {
        Some("table") => Returned::Table(parser.parenthesized_list(Parser::typed_name)?),
        Some(_) => Returned::SetOf(parser.type_name()?),
        None => Returned::Value(parser.type_name()?),
    })
}

pub fn definition(parser: &mut Parser) -> Result<FunctionDefinition> {
    let signature = Signature { parameters: parameters(parser)?, result: returned(parser)? };
    let (mut source, mut is_sql, mut is_strict, mut volatility) = (None, false, false, "volatile");
    while !parser.at_end() {
        if parser.eat_any(&["strict", "returns null on null input"]).is_some() {
            is_strict = true;
        } else if let Some(keyword) = parser.eat_any(&["immutable", "stable", "volatile"]) {
            volatility = keyword;
        } else if parser.eat_any(&["cost", "rows"]).is_some() {
            parser.value()?;
        } else if let Some(language) = parser.after("language", Parser::value)? {
            if !language.eq_ignore_ascii_case("sql") {
                return Err(Error::unsupported(format_args!("a function in language \"{language}\"")));
            }
            is_sql = true;
        } else if let Some(option) =
            parser.eat_any(&["security definer", "set", "window", "leakproof", "support", "transform"])
        {
            return Err(Error::unsupported(format_args!("a function with {}", option.to_uppercase())));
        } else if parser.eat_any(&PROMISES).is_none() {
            if source.is_some() {
                return Err(parser.unexpected());
            }
            is_sql |= parser.word(0) != "as";
            source = Some(body_text(parser)?);
        }
    }
    let source = source.ok_or_else(|| error!(INVALID_FUNCTION_DEFINITION, "no function body specified"))?;
    if !is_sql {
        bail!(INVALID_FUNCTION_DEFINITION, "no language specified");
    }
    let body = body(&source).map_err(Error::without_position)?;
    Ok(FunctionDefinition { signature: signature.into(), body, source, is_strict, volatility })
}

fn body_text(parser: &mut Parser) -> Result<String> {
    let is_block = parser.eat("begin atomic");
    if !is_block && parser.eat("as") {
        return parser.string();
    }
    let start = parser.span();
    let keyword = if is_block && parser.word(0) != "return" {
        parser.query().map(|_| "")?
    } else {
        parser.expect("return")?;
        parser.expression().map(|_| "SELECT")?
    };
    let mut text = parser.written(parser.span_from(start));
    text.replace_range(..if keyword.is_empty() { 0 } else { "return".len() }, keyword);
    if is_block {
        parser.expect_token(&Token::SemiColon)?;
        parser.expect("end")?;
    }
    Ok(text)
}

fn body(source: &str) -> Result<Query> {
    let mut parser = Parser::new(source)?;
    if !parser.next_statement() {
        bail!(INVALID_FUNCTION_DEFINITION, "the body of a function must be a query");
    }
    let query = parser.whole_query()?;
    parser.expect_end()?;
    if parser.next_statement() {
        return Err(Error::unsupported("a function of several statements"));
    }
    Ok(query)
}

pub fn print(statement: &Statement) -> Option<String> {
    match statement {
        Statement::Define(Define::CreateFunction { name, replace, definition }) => {
            Some(format!("CREATE {}FUNCTION {name}{definition}", when(*replace, "OR REPLACE ")))
        }
        Statement::Define(Define::DropFunctions { functions, if_exists, cascade }) => {
            let listed = |types: &Query| format!("({})", commas(types_of(types)));
            let functions =
                functions.iter().map(|(name, types)| format!("{name}{}", optional("", types.as_ref().map(listed))));
            Some(format!(
                "DROP FUNCTION {}{}{}",
                when(*if_exists, "IF EXISTS "),
                commas(functions),
                when(*cascade, " CASCADE")
            ))
        }
        _ => None,
    }
}

impl FunctionDefinition {
    pub fn query(&self) -> &Query {
        &self.body
    }

    /// For each parameter, as SQL.
    pub fn defaults(&self) -> impl Iterator<Item = Option<String>> {
        self.signature.parameters.iter().map(|parameter| parameter.default.as_ref().map(Expr::to_string))
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(f, "{name} "))?;
        write!(f, "{}{}", self.ty, optional(" DEFAULT ", self.default.as_ref()))
    }
}

impl fmt::Display for FunctionDefinition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}) RETURNS ", commas(&self.signature.parameters))?;
        match &self.signature.result {
            Returned::Value(ty) => write!(f, "{ty}")?,
            Returned::SetOf(ty) => write!(f, "SETOF {ty}")?,
            Returned::Table(columns) => {
                write!(f, "TABLE ({})", commas(columns.iter().map(|(name, ty)| format!("{name} {ty}"))))?
            }
        }
        let volatility = optional(" ", Some(self.volatility.to_uppercase()).filter(|it| it != "VOLATILE"));
        write!(f, " LANGUAGE sql{volatility}{} AS {}", when(self.is_strict, " STRICT"), string(&self.source))
    }
}

impl PartialEq for FunctionDefinition {
    fn eq(&self, other: &FunctionDefinition) -> bool {
        self.signature == other.signature && self.body == other.body && self.is_strict == other.is_strict
    }
}

/// Shows no SQL, since its literals may be secret.
impl fmt::Debug for FunctionDefinition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FunctionDefinition")
    }
}
