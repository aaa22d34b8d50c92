//! The query functions of the SQL standard, and the rows of JSON_TABLE.

use super::datetime::{Datetime, SessionZone};
use super::evaluate::{Query, Variables};
use super::item::Item;
use crate::format::json_path::Path;
use crate::format::{parse_for_rounding, parse_text};
use crate::functions::adapter::{Call, Context, Prepared, Rest, Typed, rowwise, set_function};
use crate::functions::decimal::numeric_field;
use crate::functions::json::Node;
use crate::functions::json::records::populated;
use crate::{Environment, Expr, Field, Json, Result, Rounding, SetFunction, SqlType, Value, bail, error};

/// What is made of the items that a path gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JsonResult {
    Exists,
    Scalar,
    /// The one item, as JSON.
    Document,
    /// The same, but a string loses its quotes.
    Unquoted,
    /// An array, if there are several items.
    WrappedIfSeveral,
    Wrapped,
}

/// A call of JSON_EXISTS, JSON_VALUE or JSON_QUERY.
pub struct SqlJsonQuery {
    pub result: JsonResult,
    pub document: Expr,
    pub path: Expr,
    /// Names and values in turn. A value is a `jsonb`, a date or a time.
    pub variables: Vec<Expr>,
    /// Without one, an error is raised. A `jsonb` or a boolean is converted to the result's type once it is needed.
    pub on_empty: Option<Expr>,
    pub on_error: Option<Expr>,
    pub ty: SqlType,
    /// It says how an interval is read and when a `numeric` overflows. The caller rounds the result.
    pub rounding: Option<Rounding>,
}

#[derive(Clone, Copy, Debug)]
struct Options {
    result: JsonResult,
    raises_on_empty: bool,
    raises_on_error: bool,
    rounding: Option<Rounding>,
}

impl SqlJsonQuery {
    pub fn bind(self, env: &Environment) -> Result<Expr> {
        let options = Options {
            result: self.result,
            raises_on_empty: self.on_empty.is_none(),
            raises_on_error: self.on_error.is_none(),
            rounding: self.rounding,
        };
        let name = match self.result {
            JsonResult::Exists => "json_exists",
            JsonResult::Scalar => "json_value",
            _ => "json_query",
        };
        // Calls are equal if their names and arguments are, so an argument has to tell their options apart.
        let mut args = vec![self.document, self.path, Expr::literal(Value::text(&options.label()), SqlType::Text)];
        for fallback in [self.on_empty, self.on_error] {
            args.push(fallback.unwrap_or_else(|| Expr::null(self.ty.clone())));
        }
        args.extend(self.variables);
        let apply = move |context: &Context, of: &Json, path: Prepared<Path>, _: &str, Rest(rest): Rest| {
            options.apply(context, of, path.get()?, &rest).map(Some)
        };
        rowwise(apply).bind(Call { name, args, ty: self.ty, env })
    }
}

impl Options {
    fn label(self) -> String {
        let mut label = format!("{:?}", self.result);
        if let Some(rounding) = self.rounding {
            label += &format!(", {rounding:?}");
        }
        if self.raises_on_empty {
            label += ", ERROR ON EMPTY";
        }
        if self.raises_on_error {
            label += ", ERROR ON ERROR";
        }
        label
    }

    /// `rest` has the two fallbacks, and then the variables.
    fn apply(self, context: &Context, root: &Json, path: &Path, rest: &[Typed]) -> Result<Value> {
        let variables = passed(rest[2..].iter().map(|typed| (&typed.value, typed.ty)));
        let query = standard_query(path, root, &variables, &context.env, !self.raises_on_error);
        let on_error = || self.fallback(&rest[1], "ERROR", context);
        let converted = if self.result == JsonResult::Exists {
            let Some(exists) = query.exists()? else { return on_error() };
            truth_as(exists, context)
        } else {
            let mut items = Vec::new();
            if !query.collect(&mut items)? {
                return on_error();
            }
            if items.is_empty() && self.raises_on_empty {
                bail!(NO_SQL_JSON_ITEM, "no SQL/JSON item found for specified path");
            }
            if items.is_empty() {
                return self.fallback(&rest[0], "EMPTY", context);
            }
            self.converted(items, context)
        };
        match converted.and_then(|value| self.fitted(value)) {
            Err(error) if !self.raises_on_error && matches!(&error.state.code()[..2], "22" | "42") => on_error(),
            outcome => outcome,
        }
    }

    fn converted(self, mut items: Vec<Item>, context: &Context) -> Result<Value> {
        let is_several = items.len() > 1;
        if self.result == JsonResult::Wrapped || self.result == JsonResult::WrappedIfSeveral && is_several {
            let array = Json::Array(items.into_iter().map(Item::into_json).collect());
            array.check_depth(0)?;
            return self.document_as(&array, context);
        }
        if is_several {
            bail!(MORE_THAN_ONE_SQL_JSON_ITEM, "JSON path expression must return single item");
        }
        let item = items.remove(0);
        if self.result == JsonResult::Scalar {
            scalar_as(item, self.rounding, context)
        } else {
            self.document_as(&item.into_json(), context)
        }
    }

    fn document_as(self, json: &Json, Context { ty, env, .. }: &Context) -> Result<Value> {
        let node = Node::Tree(json);
        match json {
            _ if matches!(self.result, JsonResult::Scalar | JsonResult::Unquoted) => {
                parse_text(&node.to_text().unwrap_or("null".into()), ty, env)
            }
            _ if *ty == SqlType::Jsonb => Ok(node.to_value()),
            Json::Array(_) if ty.element().is_some() => populated(node, ty, &Value::Null, env),
            _ if ty.element().is_some() => bail!(INVALID_TEXT_REPRESENTATION, "expected JSON array"),
            _ => parse_text(&node.source(), ty, env),
        }
    }

    fn fitted(self, value: Value) -> Result<Value> {
        match (value, self.rounding) {
            (Value::Numeric(number), Some(Rounding::Numeric { precision, scale })) => {
                Ok(numeric_field(number, precision, scale)?.into())
            }
            (value, _) => Ok(value),
        }
    }

    fn fallback(self, given: &Typed, event: &str, context: &Context) -> Result<Value> {
        let converted = match &given.value {
            Value::Json(json) if *given.ty != context.ty => self.document_as(json, context),
            Value::Bool(truth) => truth_as(*truth, context),
            value => Ok(value.clone()),
        };
        if self.raises_on_error {
            return converted;
        }
        converted.map_err(|cause| {
            error!(DATATYPE_MISMATCH, "could not coerce ON {event} expression to the RETURNING type")
                .with_detail(cause.message.clone())
        })
    }
}

fn truth_as(truth: bool, Context { ty, env, .. }: &Context) -> Result<Value> {
    match ty {
        SqlType::Bool => Ok(Value::Bool(truth)),
        SqlType::Int4 => Ok(Value::int(truth)),
        _ => parse_text(if truth { "true" } else { "false" }, ty, env),
    }
}

/// The result's type reads the text that SQL prints for the item.
fn scalar_as(item: Item, rounding: Option<Rounding>, Context { ty, env, .. }: &Context) -> Result<Value> {
    let text = match &item {
        _ if matches!(item.kind(), "array" | "object") => {
            bail!(SQL_JSON_SCALAR_REQUIRED, "JSON path expression in JSON_VALUE must return single scalar item")
        }
        _ if item.kind() == "null" => return Ok(Value::Null),
        _ if matches!(ty, SqlType::Json | SqlType::Jsonb) => {
            return parse_text(&Node::Tree(&item.into_json()).source(), ty, env);
        }
        Item::Datetime(datetime) => datetime.sql_text(env).into(),
        Item::Json(json) => match **json {
            Json::Bool(truth) => if truth { "t" } else { "f" }.into(),
            _ => Node::Tree(json).to_text().unwrap_or_default(),
        },
    };
    parse_for_rounding(&text, ty, rounding, env)
}

/// The variables that names and values in turn stand for.
fn passed<'a>(mut args: impl Iterator<Item = (&'a Value, &'a SqlType)>) -> Vec<(String, Item<'static>)> {
    let mut variables = Vec::new();
    while let (Some((name, _)), Some((value, ty))) = (args.next(), args.next()) {
        let item = match value {
            Value::Json(json) => Json::clone(json).into(),
            _ => Datetime::of_value(value, ty).map_or(Json::Null.into(), Item::Datetime),
        };
        variables.push((name.as_text().unwrap_or_default().to_owned(), item));
    }
    variables
}

fn standard_query<'a>(
    path: &'a Path,
    root: &'a Json,
    variables: &'a [(String, Item<'static>)],
    env: &'a Environment,
    silent: bool,
) -> Query<'a> {
    Query { path, root, variables: Variables::Passed(variables), session: SessionZone { env, is_usable: true }, silent }
}

/// The rows of sibling paths of JSON_TABLE, one path after another. Each path has a column for its item and one for
/// the item's number, which are NULL in the rows of the others.
///
/// `args` are a document, whether errors are silent, whether a row of NULLs stands for no rows, the paths, and the
/// variables.
pub fn json_table_rows(args: Vec<Expr>, paths: usize, env: &Environment) -> SetFunction {
    let columns = [("item", SqlType::Jsonb), ("ordinality", SqlType::Int4)];
    let fields = columns.iter().cycle().take(2 * paths);
    let ty = SqlType::Record(fields.map(|(name, ty)| Field { name: (*name).to_owned(), ty: ty.clone() }).collect());
    set_function(&Call { name: "json_table", args, ty, env }, true, false, |args, context| {
        const FIRST_PATH: usize = 3;
        let [document, Value::Bool(silent), Value::Bool(is_outer), ..] = args else {
            panic!("the arguments are mistyped")
        };
        let nulls = vec![Value::Null; context.ty.fields().len()];
        let paths = FIRST_PATH..FIRST_PATH + nulls.len() / 2;
        let variables = passed(args.iter().zip(&context.types).skip(paths.end));
        let mut rows = Vec::new();
        for (sibling, position) in paths.enumerate() {
            let (Value::Json(root), Some(path)) = (document, args[position].as_text()) else { continue };
            let path = context.compiled::<Path>(position, path)?;
            let mut items = Vec::new();
            if !standard_query(&path, root, &variables, &context.env, *silent).collect(&mut items)? {
                continue;
            }
            for (item, number) in items.into_iter().zip(1..) {
                let mut row = nulls.clone();
                row[2 * sibling] = Value::Json(item.into_json().into());
                row[2 * sibling + 1] = Value::Int(number);
                rows.push(row);
            }
        }
        if rows.is_empty() && *is_outer {
            rows.push(nulls);
        }
        Ok(rows.into_iter().map(|row| Ok(Value::Record(row.into()))))
    })
}
