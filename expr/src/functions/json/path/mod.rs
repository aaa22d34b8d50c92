//! The functions of SQL/JSON paths. A path is given as text.

mod evaluate;
mod syntax;

use std::borrow::Cow;

use super::{Node, is_kind, texts};
use crate::functions::adapter::{Call, Prepare, Prepared, rewrite, rowwise, set_of};
use crate::functions::{Kind, Registry, call};
use crate::{Array, Expr, Json, Result, SqlType, Value, bail, error};
use evaluate::{evaluate, silenced};
use syntax::Path;

const NAMES: &[&str] = &["target", "path", "vars", "silent"];
const DEFAULTS: &[&str] = &["{}", "false"];

/// Checks a path, and gives the text that a `jsonpath` holds.
pub fn json_path_text(text: &str) -> Result<String> {
    Path::prepare(text).map(|_| text.to_owned())
}

pub fn register(functions: &mut Registry) {
    use SqlType::{Bool, Jsonb, Text};
    let exists = |of: &Json, path: Prepared<Path>, variables: &Json, silent: bool| {
        check_variables(variables)?;
        let found = evaluate::exists(path.get()?, of, variables, silent);
        if silent { silenced(found) } else { found.map(Some) }
    };
    functions
        .scalar("jsonb_path_exists", "Whether a path gives any item.")
        .overload(rowwise(exists).safe_when(is_silent))
        .names(NAMES)
        .defaults(DEFAULTS);
    let holds = |of: &Json, path: Prepared<Path>, variables: &Json, silent: bool| match &query(
        of,
        path.get()?,
        variables,
        silent,
    )?[..]
    {
        [only] if let Json::Bool(truth) = **only => Ok(Some(truth)),
        [only] if **only == Json::Null => Ok(None),
        _ if silent => Ok(None),
        _ => bail!(SINGLETON_SQL_JSON_ITEM_REQUIRED, "single boolean result is expected"),
    };
    functions
        .scalar("jsonb_path_match", "The result of a path that is a predicate.")
        .overload(rowwise(holds).safe_when(is_silent))
        .names(NAMES)
        .defaults(DEFAULTS);
    for (symbol, name, description) in [
        ("@?", "jsonb_path_exists", "A silent `jsonb_path_exists`."),
        ("@@", "jsonb_path_match", "A silent `jsonb_path_match`."),
    ] {
        functions.scalar(symbol, description).overload(rewrite([Jsonb, Text], Bool, move |operator| {
            let options = [Expr::literal(Value::text("{}"), SqlType::Unknown), Expr::boolean(true)];
            call(name, [&operator.args[..], &options].concat(), operator.env)
        }));
    }
    let all = |of: &Json, path: Prepared<Path>, variables: &Json, silent: bool| {
        all_items(of, path.get()?, variables, silent).map(Json::Array)
    };
    functions
        .scalar("jsonb_path_query_array", "The items that a path gives, as an array.")
        .overload(rowwise(all).safe_when(is_silent))
        .names(NAMES)
        .defaults(DEFAULTS);
    let first = |of: &Json, path: Prepared<Path>, variables: &Json, silent: bool| {
        Ok(all_items(of, path.get()?, variables, silent)?.into_iter().next())
    };
    functions
        .scalar("jsonb_path_query_first", "The first item that a path gives.")
        .overload(rowwise(first).safe_when(is_silent))
        .names(NAMES)
        .defaults(DEFAULTS);
    functions
        .set_returning("jsonb_path_query", "A row for each item that a path gives.")
        .overload(set_of([Jsonb, Text, Jsonb, Bool], Jsonb, |args, _| {
            let [Value::Json(of), path, Value::Json(variables), Value::Bool(silent)] = args else {
                panic!("the arguments are mistyped")
            };
            let items = all_items(of, &Path::prepare(path.as_text().unwrap_or_default())?, variables, *silent)?;
            Ok(items.into_iter().map(|item| Ok(Value::Json(item.into()))))
        }))
        .names(NAMES)
        .defaults(DEFAULTS);
    functions
        .define("standard_json_query", Kind::Internal, "JSON_EXISTS, JSON_VALUE or JSON_QUERY, as text.")
        .overload(rowwise(standard).takes([Jsonb, Text, Jsonb, Text, Text, texts(), texts()]).returns(Text));
}

fn is_silent(call: &Call) -> bool {
    let path = call.literal(1).and_then(Value::as_text).and_then(|path| Path::prepare(path).ok());
    path.is_some_and(|path| !path.has_variable)
        && matches!((call.literal(2), call.literal(3)), (Some(Value::Json(variables)), Some(Value::Bool(true))) if variables.kind() == "object")
}

fn check_variables(variables: &Json) -> Result<()> {
    if variables.kind() != "object" {
        bail!(INVALID_PARAMETER_VALUE, "\"vars\" argument is not an object");
    }
    Ok(())
}

/// A silent query gives the items that come before an error.
fn query<'a>(of: &'a Json, path: &'a Path, variables: &'a Json, silent: bool) -> Result<Vec<Cow<'a, Json>>> {
    check_variables(variables)?;
    let mut items = Vec::new();
    let outcome = evaluate(path, of, variables, silent, &mut items);
    if silent {
        silenced(outcome)?;
    } else {
        outcome?;
    }
    Ok(items)
}

fn all_items(of: &Json, path: &Path, variables: &Json, silent: bool) -> Result<Vec<Json>> {
    Ok(query(of, path, variables, silent)?.into_iter().map(Cow::into_owned).collect())
}

/// A fallback is an array of the one value to give, or NULL to raise the error.
fn standard(
    of: &Json,
    path: Prepared<Path>,
    variables: &Json,
    form: &str,
    wrap: &str,
    on_empty: Option<&Array>,
    on_error: Option<&Array>,
) -> Result<Value> {
    let text = |json: &Json| Some(Value::text(&Node::Tree(json).source()));
    let path = path.get()?;
    let silent = on_error.is_some();
    let items = if form == "json_exists" {
        evaluate::exists(path, of, variables, silent).map(|found| vec![Json::Bool(found)])
    } else {
        let mut items = Vec::new();
        evaluate(path, of, variables, silent, &mut items).map(|()| items.into_iter().map(Cow::into_owned).collect())
    };
    let found = items.and_then(|items| match &items[..] {
        [] => Ok(None),
        _ if wrap == "always" || wrap == "several" && items.len() > 1 => Ok(text(&Json::Array(items))),
        [only] if form == "json_query" => Ok(text(only)),
        [Json::Bool(truth)] => Ok(Some(Value::text(if *truth { "t" } else { "f" }))),
        [only] if is_kind(Node::Tree(only), "scalar") => {
            Ok(Some(Node::Tree(only).to_text().map_or(Value::Null, |it| Value::text(&it))))
        }
        [_] => bail!(SQL_JSON_SCALAR_REQUIRED, "JSON path expression in JSON_VALUE must return single scalar item"),
        _ => bail!(MORE_THAN_ONE_SQL_JSON_ITEM, "JSON path expression must return single item"),
    });
    let fallback = |given: Option<&Array>| given.map(|array| array.elements[0].clone());
    match found {
        Ok(value) => value
            .or_else(|| fallback(on_empty))
            .ok_or_else(|| error!(NO_SQL_JSON_ITEM, "no SQL/JSON item found for specified path")),
        Err(error) => fallback(on_error).filter(|_| error.state.code().starts_with("22")).ok_or(error),
    }
}
