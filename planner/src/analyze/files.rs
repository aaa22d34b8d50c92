//! `read_parquet`, `read_csv`, `read_json` and `FROM 'path'`. They are tables and not functions, since their columns depend on
//! their arguments.

use std::collections::BTreeMap;

use veer_expr::cast::{CastContext, cast};
use veer_expr::{Error, Evaluator, Expr, Field, Result, SqlType, StoredAs, bail, error};

use super::calls::needless_definitions;
use super::query::named_columns;
use super::scope::Range;
use super::types::plain_type;
use super::{Analyzer, At, awaiting};
use crate::parse::ast::{self, Alias, Argument, ExprKind};
use crate::parse::parse_columns;
use crate::{Body, Found, Plan};

/// Each with its format. The last is what `FROM 'path'` stands for.
const READERS: [(&str, Option<&str>); 8] = [
    ("read_parquet", Some("parquet")),
    ("read_csv", Some("csv")),
    ("read_csv_auto", Some("csv")),
    ("read_json", Some("json")),
    ("read_json_auto", Some("json")),
    ("read_ndjson", Some("json")),
    ("read_ndjson_auto", Some("json")),
    ("read_table", None),
];

fn reader(call: &ast::Call) -> Option<(&'static str, Option<&'static str>)> {
    READERS.into_iter().find(|(name, _)| matches!(&call.name[..], [only] if only.value == *name))
}

pub fn reads_files(call: &ast::Call) -> bool {
    reader(call).is_some()
}

/// The options `columns` and `types` are lists such as `id bigint, name text`.
pub fn stored_as(format: Option<&str>, mut options: BTreeMap<String, String>) -> Result<StoredAs> {
    let mut fields = |option: &str| -> Result<Vec<Field>> {
        let Some(list) = options.remove(option) else { return Ok(Vec::new()) };
        let mut fields = Vec::<Field>::new();
        for (name, ty) in parse_columns(&list)
            .map_err(|error| error.without_position().with_hint("It takes a list such as 'id bigint, name text'."))?
        {
            if fields.iter().any(|field| field.name == name.value) {
                bail!(DUPLICATE_COLUMN, "column \"{}\" specified more than once", name.value);
            }
            fields.push(Field { name: name.value, ty: plain_type(&ty).map_err(Error::without_position)? });
        }
        Ok(fields)
    };
    let (columns, types) = (fields("columns")?, fields("types")?);
    let format = match format {
        Some("tsv") => {
            options.entry("delim".to_owned()).or_insert_with(|| "\t".to_owned());
            Some("csv")
        }
        Some("jsonl" | "ndjson") => Some("json"),
        other => other,
    };
    Ok(StoredAs { format: format.map(str::to_owned), options, columns, types })
}

/// An option is given as `name => value`, or as DuckDB also takes it, `name = value`.
fn option(argument: &Argument) -> Option<(&str, &ast::Expr)> {
    match (&argument.name, argument.value.get()) {
        (Some(name), _) => Some((&name.value, &argument.value)),
        (None, ExprKind::Binary(left, operator, value)) if operator.symbol == "=" => match left.get() {
            ExprKind::Column(name) if name.len() == 1 => Some((&name.last().value, value)),
            _ => None,
        },
        _ => None,
    }
}

impl<'a> Analyzer<'a> {
    pub fn read_files(
        &mut self,
        call: &'a ast::Call,
        with_ordinality: bool,
        alias: Option<&Alias>,
    ) -> Result<(Plan, Range)> {
        let (function, format) = reader(call).expect("the caller has asked");
        let misused = || Error::unsupported(format_args!("{function} with anything but one path and named options"));
        let ([Argument { is_variadic: false, name: None, value: written }, rest @ ..], false) =
            (&call.args[..], with_ordinality)
        else {
            return Err(misused());
        };
        self.written_call(call)?.refuse_aggregate_syntax()?;
        if alias.iter().flat_map(|alias| &alias.columns).any(|(_, ty)| ty.is_some()) {
            return Err(needless_definitions());
        }
        let path = self.row_independent(written, function)?;
        let path = self.constant_text(self.assigned(path, &SqlType::Text, function)?, "path", function)?;
        let mut options = BTreeMap::new();
        for argument in rest {
            let (name, value) = option(argument).filter(|_| format.is_some()).ok_or_else(misused)?;
            let bound = cast(self.row_independent(value, function)?, &SqlType::Text, CastContext::Explicit, self.env)?;
            if options
                .insert(name.to_owned(), self.constant_text(bound, name, function).at(value.position())?)
                .is_some()
            {
                bail!(SYNTAX_ERROR, "option \"{name}\" is given more than once");
            }
        }
        let stem = path.rsplit('/').find(|name| !name.is_empty()).and_then(|name| name.split('.').next());
        let own_name = stem.filter(|stem| format.is_none() && !stem.is_empty()).unwrap_or(function);

        self.has_hidden_input |= self.catalog.are_files_hidden(&path);
        let body = Body::Table(self.catalog.files(own_name, &path, &stored_as(format, options)?)?);
        // A stored view remembers the files' columns under this name.
        let name = if function == "read_parquet" { written.to_string() } else { call.to_string() };
        let found = Found { schema: String::new(), name, oid: 0, body, shape: None, restriction: None };
        let plan = self.read_relation(&found, alias.map_or(own_name, |alias| &alias.name.value))?;
        for column in plan.columns() {
            self.origins.remove(column);
        }
        Ok((plan.clone(), Range::new(Some(own_name.to_owned()), named_columns(&plan))))
    }

    fn constant_text(&self, text: Expr, what: &str, function: &str) -> Result<String> {
        if self.reads_unbound_parameter(&text) {
            return Err(awaiting(function));
        } else if !text.is_constant() {
            return Err(Error::unsupported(format_args!("{function} of a {what} that is not a constant")));
        }
        let text = Evaluator::constant(&text)?.as_text().map(str::to_owned);
        text.ok_or_else(|| error!(NULL_VALUE_NOT_ALLOWED, "the {what} of {function} must not be NULL"))
    }
}
