//! The operators that give text from `json`, on text that holds it, and `unnest` of a list of structs.

use crate::SqlType::{Int4, Json, Jsonb, Text};
use crate::cast::{CastContext, cast};
use crate::functions::adapter::{Call, rewrite};
use crate::functions::overload::Binder;
use crate::functions::{Kind, Overload, Registry, call, set_returning};
use crate::{Array, Error, Expr, Op, Result, SqlType, Value};

pub fn register(functions: &mut Registry) {
    let description = "The same, of text that holds JSON. A constant key may be a path, such as `'$.items[0].sku'`.";
    for (name, kind) in [("json_field_of_text", Kind::Internal), ("->>", Kind::Scalar)] {
        functions.define(name, kind, description).overload(rewrite([Text, Text], Text, of_text)).overload(rewrite(
            [Text, Int4],
            Text,
            of_text,
        ));
    }
    let at_path = rewrite([Text, SqlType::array(Text)], Text, of_text);
    functions.scalar("#>>", "The same, of text that holds JSON.").overload(at_path);
    crate::functions::json::register_text_paths(functions);
    let items = |it: &Call| {
        let (mut function, _) = set_returning("jsonb_array_elements", it.args.clone(), it.env)?;
        function.columns[0].name = it.name.to_owned();
        Ok(function)
    };
    let items = Overload::new(vec![Jsonb.into()], Jsonb.into(), Binder::Set(Box::new(items)));
    functions.set_returning("unnest", "A row for each item of a list of structs.").overload(items);
}

fn of_text(it: &Call) -> Result<Expr> {
    let is_inner = it.name == "json_field_of_text";
    let operator = if is_inner { "->" } else { it.name };
    let mut document = match (it.args[0].op(), it.args[0].args()) {
        (Op::Cast(_), [json]) if *json.ty() == Json => json.clone(),
        _ => cast(it.args[0].clone(), &Json, CastContext::Explicit, it.env)?,
    };
    let key = it.literal(1).and_then(Value::as_text).unwrap_or_default();
    let member = if key == "$" || key.starts_with('/') {
        let keys = key.split('/').skip(1).map(|key| Value::text(&key.replace("~1", "/").replace("~0", "~")));
        let path = Expr::literal(Array::list(keys.collect()).into(), SqlType::array(Text));
        call(if is_inner { "#>" } else { "#>>" }, vec![document, path], it.env)?
    } else {
        let mut steps = match key.strip_prefix('$').filter(|path| path.starts_with(['.', '['])) {
            Some(path) => {
                steps(path).ok_or_else(|| Error::unsupported(format_args!("the path {key} after {operator}")))?
            }
            None => vec![it.args[1].clone()],
        };
        let last = steps.pop().expect("a path has a step");
        for step in steps {
            document = call("->", vec![document, step], it.env)?;
        }
        call(operator, vec![document, last], it.env)?
    };
    cast(member, &Text, CastContext::Explicit, it.env)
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
