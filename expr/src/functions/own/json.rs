//! The operators that give text from `json`, on text that holds it, and `unnest` of a list of structs.

use crate::SqlType::{Int4, Json, Jsonb, Text};
use crate::cast::{CastContext, cast};
use crate::functions::adapter::{Call, rewrite};
use crate::functions::overload::Binder;
use crate::functions::{Kind, Overload, Registry, call, set_returning};
use crate::{Error, Expr, Result, SqlType, Value};

pub fn register(functions: &mut Registry) {
    let description = "The same, of text that holds JSON. A constant key may be a path, such as `'$.items[0].sku'`.";
    for (name, kind, result) in [("json_field_of_text", Kind::Internal, Json), ("->>", Kind::Scalar, Text)] {
        functions
            .define(name, kind, description)
            .overload(rewrite([Text, Text], result.clone(), of_text))
            .overload(rewrite([Text, Int4], result, of_text));
    }
    let at_path = rewrite([Text, SqlType::array(Text)], Text, of_text);
    functions.scalar("#>>", "The same, of text that holds JSON.").overload(at_path);
    let items = |it: &Call| {
        let (mut function, _) = set_returning("jsonb_array_elements", it.args.clone(), it.env)?;
        function.columns[0].name = it.name.to_owned();
        Ok(function)
    };
    let items = Overload::new(vec![Jsonb.into()], Jsonb.into(), Binder::Set(Box::new(items)));
    functions.set_returning("unnest", "A row for each item of a list of structs.").overload(items);
}

fn of_text(it: &Call) -> Result<Expr> {
    let operator = if it.name == "json_field_of_text" { "->" } else { it.name };
    let mut document = cast(it.args[0].clone(), &Json, CastContext::Explicit, it.env)?;
    let path = it.literal(1).and_then(Value::as_text).and_then(|key| key.strip_prefix('$'));
    let mut steps = match path.filter(|path| path.starts_with(['.', '['])) {
        Some(path) => {
            steps(path).ok_or_else(|| Error::unsupported(format_args!("the path ${path} after {operator}")))?
        }
        None => vec![it.args[1].clone()],
    };
    let last = steps.pop().expect("a path has a step");
    for step in steps {
        document = call("->", vec![document, step], it.env)?;
    }
    call(operator, vec![document, last], it.env)
}

/// Of a path that has only keys and indexes.
fn steps(mut path: &str) -> Option<Vec<Expr>> {
    let mut steps = Vec::new();
    while !path.is_empty() {
        let step;
        if let Some(rest) = path.strip_prefix('[') {
            (step, path) = rest.split_once(']')?;
            steps.push(Expr::literal(Value::int(step.parse::<i32>().ok()?), Int4));
            continue;
        }
        let rest = path.strip_prefix('.')?;
        (step, path) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').filter(|(key, _)| !key.contains('\\'))?,
            None => Some(rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())))
                .filter(|(key, _)| !["", "*", "**"].contains(key))?,
        };
        steps.push(Expr::literal(Value::text(step), Text));
    }
    Some(steps)
}
