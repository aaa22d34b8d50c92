//! The functions of SQL/JSON paths.

mod datetime;
mod evaluate;
mod item;
mod methods;
mod object_ids;
mod standard;

use crate::format::json_path::Path;
use crate::functions::adapter::{Call, Context, Prepare, Prepared, rewrite, rowwise, set_of};
use crate::functions::{Registry, call};
use crate::{Environment, Expr, Json, Result, SqlType, Value, bail};
use datetime::SessionZone;
use evaluate::{Query, Variables};
use item::Item;
pub use standard::{JsonResult, SqlJsonQuery, json_table_rows};

const NAMES: &[&str] = &["target", "path", "vars", "silent"];
const DEFAULTS: &[&str] = &["{}", "false"];

/// Each function, and its twin that may convert by the session's time zone.
type Twins = [&'static str; 2];
const EXISTS: Twins = ["jsonb_path_exists", "jsonb_path_exists_tz"];
const MATCH: Twins = ["jsonb_path_match", "jsonb_path_match_tz"];
const QUERY: Twins = ["jsonb_path_query", "jsonb_path_query_tz"];
const QUERY_ARRAY: Twins = ["jsonb_path_query_array", "jsonb_path_query_array_tz"];
const QUERY_FIRST: Twins = ["jsonb_path_query_first", "jsonb_path_query_first_tz"];
/// Each with the function that it calls silently.
const OPERATORS: [(&str, &str); 2] = [("@?", EXISTS[0]), ("@@", MATCH[0])];

impl Prepare for Path {
    fn prepare(text: &str) -> Result<Path> {
        Path::parse(text)
    }
}

pub fn register(functions: &mut Registry) {
    let zoned = "The same, but it may convert dates and times by the session's time zone.";
    for ([name, twin], description) in [
        (EXISTS, "Whether a path gives any item."),
        (MATCH, "The result of a path that is a predicate."),
        (QUERY_ARRAY, "The items that a path gives, as an array."),
        (QUERY_FIRST, "The first item that a path gives."),
    ] {
        functions.scalar(name, description);
        functions.scalar(twin, zoned);
    }
    functions.set_returning(QUERY[0], "A row for each item that a path gives.");
    functions.set_returning(QUERY[1], zoned);
    functions.scalar("@?", "A silent `jsonb_path_exists`.");
    functions.scalar("@@", "A silent `jsonb_path_match`.");
    register_path_overloads(functions, SqlType::JsonPath);
}

/// PostgreSQL lacks these overloads.
pub fn register_text_paths(functions: &mut Registry) {
    let description = "The same, with the path as text.";
    let operators = OPERATORS.map(|(symbol, _)| symbol);
    for name in [EXISTS, MATCH, QUERY_ARRAY, QUERY_FIRST, operators].concat() {
        functions.scalar(name, description);
    }
    for name in QUERY {
        functions.set_returning(name, description);
    }
    register_path_overloads(functions, SqlType::Text);
}

/// Adds to each function an overload that takes its path as this type.
fn register_path_overloads(functions: &mut Registry, path: SqlType) {
    register_twins::<false>(functions, &path);
    register_twins::<true>(functions, &path);
    for (symbol, name) in OPERATORS {
        functions.more(symbol).overload(rewrite([SqlType::Jsonb, path.clone()], SqlType::Bool, move |operator| {
            let options = [Expr::literal(Value::text("{}"), SqlType::Unknown), Expr::boolean(true)];
            call(name, [&operator.args[..], &options].concat(), operator.env)
        }));
    }
}

fn register_twins<const USES_ZONE: bool>(functions: &mut Registry, path: &SqlType) {
    let params = || [SqlType::Jsonb, path.clone(), SqlType::Jsonb, SqlType::Bool];
    let exists = |env: &Environment, of: &Json, path: Prepared<Path>, variables: &Json, silent: bool| {
        query::<USES_ZONE>(env, of, path.get()?, variables, silent)?.exists()
    };
    let holds = |env: &Environment, of: &Json, path: Prepared<Path>, variables: &Json, silent: bool| {
        let found = items(query::<USES_ZONE>(env, of, path.get()?, variables, silent)?)?;
        match found[..] {
            [Json::Bool(truth)] => Ok(Some(truth)),
            [Json::Null] => Ok(None),
            _ if silent => Ok(None),
            _ => bail!(SINGLETON_SQL_JSON_ITEM_REQUIRED, "single boolean result is expected"),
        }
    };
    let all = |env: &Environment, of: &Json, path: Prepared<Path>, variables: &Json, silent: bool| {
        items(query::<USES_ZONE>(env, of, path.get()?, variables, silent)?).map(Json::Array)
    };
    let first = |env: &Environment, of: &Json, path: Prepared<Path>, variables: &Json, silent: bool| {
        Ok(items(query::<USES_ZONE>(env, of, path.get()?, variables, silent)?)?.into_iter().next())
    };
    let twin = usize::from(USES_ZONE);
    let scalars = [
        (EXISTS, rowwise(exists)),
        (MATCH, rowwise(holds)),
        (QUERY_ARRAY, rowwise(all)),
        (QUERY_FIRST, rowwise(first)),
    ];
    for (names, scalar) in scalars {
        let scalar = scalar.takes(params()).safe_when(is_silent);
        functions.more(names[twin]).overload(scalar).names(NAMES).defaults(DEFAULTS);
    }
    let rows = set_of(params(), SqlType::Jsonb, |args, context: &Context| {
        let [Value::Json(of), path, Value::Json(variables), Value::Bool(silent)] = args else {
            panic!("the arguments are mistyped")
        };
        let path = context.compiled::<Path>(1, path.as_text().unwrap_or_default())?;
        let found = items(query::<USES_ZONE>(&context.env, of, &path, variables, *silent)?)?;
        Ok(found.into_iter().map(|item| Ok(Value::Json(item.into()))))
    });
    functions.more(QUERY[twin]).overload(rows).names(NAMES).defaults(DEFAULTS);
}

fn is_silent(call: &Call) -> bool {
    let path = call.literal(1).and_then(Value::as_text).and_then(|path| Path::prepare(path).ok());
    path.is_some_and(|path| !path.may_fail_silent_mode)
        && matches!(call.literal(2), Some(Value::Json(variables)) if variables.kind() == "object")
        && matches!(call.literal(3), Some(Value::Bool(true)))
}

fn query<'a, const USES_ZONE: bool>(
    env: &'a Environment,
    root: &'a Json,
    path: &'a Path,
    variables: &'a Json,
    silent: bool,
) -> Result<Query<'a>> {
    if variables.kind() != "object" {
        bail!(INVALID_PARAMETER_VALUE, "\"vars\" argument is not an object");
    }
    let session = SessionZone { env, is_usable: USES_ZONE };
    Ok(Query { path, root, variables: Variables::Members(variables), session, silent })
}

/// A silent query gives the items that come before an error.
fn items(query: Query) -> Result<Vec<Json>> {
    let mut found = Vec::new();
    query.collect(&mut found)?;
    Ok(found.into_iter().map(Item::into_json).collect())
}
