//! Rows made of documents.

use super::{Node, both};
use crate::format::parse_text;
use crate::functions::adapter::{Call, Context, rowwise, set_function, set_of};
use crate::functions::{Registry, arrays};
use crate::{Array, Environment, Expr, Field, Result, SetFunction, SqlType, Value, bail, with_stack};

pub fn register(functions: &mut Registry) {
    let record = |fields: &[(&str, SqlType)]| {
        SqlType::Record(fields.iter().map(|(name, ty)| Field { name: (*name).to_owned(), ty: ty.clone() }).collect())
    };
    for (ty, name) in both!("array_elements") {
        let rows = set_of([ty.clone()], record(&[("value", ty)]), |args, _| items(&args[0], Node::to_value));
        functions.set_returning(name, "A row for each item of an array.").overload(rows);
    }
    for (ty, name) in both!("array_elements_text") {
        let rows = set_of([ty], record(&[("value", SqlType::Text)]), |args, _| items(&args[0], text));
        functions.set_returning(name, "A row for each item of an array, as text.").overload(rows);
    }
    for (ty, name) in both!("each") {
        let rows = set_of([ty.clone()], record(&[("key", SqlType::Text), ("value", ty)]), |args, _| {
            members(&args[0], |key, value| Value::Record([key, value.to_value()].into()))
        });
        functions.set_returning(name, "A row for each member of an object.").overload(rows);
    }
    for (ty, name) in both!("each_text") {
        let rows = set_of([ty], record(&[("key", SqlType::Text), ("value", SqlType::Text)]), |args, _| {
            members(&args[0], |key, value| Value::Record([key, text(value)].into()))
        });
        functions.set_returning(name, "A row for each member of an object, as text.").overload(rows);
    }
    for (ty, name) in both!("object_keys") {
        let rows = set_of([ty], SqlType::Text, |args, _| members(&args[0], |key, _| key));
        functions.set_returning(name, "A row for each key of an object.").overload(rows);
    }
    for (names, description) in [
        (both!("to_record"), "The members of an object as a row. It stands in FROM, with `AS t(column type, …)`."),
        (both!("to_recordset"), "Likewise, a row for each object of an array."),
    ] {
        for (ty, name) in names {
            functions
                .set_returning(name, description)
                .overload(set_of([ty], record(&[]), |_, _| Ok(std::iter::empty())));
        }
    }
}

type Rows = std::vec::IntoIter<Result<Value>>;

fn text(of: Node) -> Value {
    of.to_text().map_or(Value::Null, |text| Value::text(&text))
}

fn expected<'a>(of: Node<'a>, kind: &str) -> Result<Node<'a>> {
    if of.kind() != kind {
        bail!(INVALID_PARAMETER_VALUE, "cannot expand a JSON {} as an {kind}", of.kind());
    }
    Ok(of)
}

fn items<'a>(of: &'a Value, row: fn(Node<'a>) -> Value) -> Result<Rows> {
    Ok(expected(Node::of(of), "array")?.items().map(|item| Ok(row(item))).collect::<Vec<_>>().into_iter())
}

fn members(of: &Value, row: fn(Value, Node) -> Value) -> Result<Rows> {
    let members = expected(Node::of(of), "object")?.members();
    Ok(members.map(|(key, value)| Ok(row(Value::text(&key), value))).collect::<Vec<_>>().into_iter())
}

/// `json_to_record` or one of its kin, given the columns that the query defines for it.
pub fn json_records(name: &str, columns: Vec<Field>, env: &Environment) -> SetFunction {
    let call = Call { name, args: Vec::new(), ty: SqlType::Record(columns.into()), env };
    if name.ends_with("set") {
        return set_function(&call, true, true, |args, context| {
            let rows = expected(Node::of(&args[0]), "array")?.items();
            Ok(rows
                .map(|row| typed(expected(row, "object")?, &context.ty, &context.env))
                .collect::<Vec<_>>()
                .into_iter())
        });
    }
    set_function(&call, true, false, |args, context| {
        let object = if args[0].is_null() { Node::Text("{}") } else { expected(Node::of(&args[0]), "object")? };
        Ok(std::iter::once(typed(object, &context.ty, &context.env)))
    })
}

/// A list within a struct, as the array of type `ty` that it was made of.
pub fn json_as_array(list: Expr, ty: SqlType) -> Result<Expr> {
    let convert = |context: &Context, of: Node| typed(of, &context.ty, &context.env).map(Some);
    rowwise(convert).bind(Call { name: "json_as_array", args: vec![list], ty, env: &Environment::default() })
}

fn typed(of: Node, ty: &SqlType, env: &Environment) -> Result<Value> {
    match (of.kind(), ty) {
        ("null", _) => Ok(Value::Null),
        (_, SqlType::Json | SqlType::Jsonb) => parse_text(&of.source(), ty, env),
        ("object", SqlType::Record(fields)) => {
            let field = |field: &Field| of.member(&field.name).map_or(Ok(Value::Null), |it| typed(it, &field.ty, env));
            fields.iter().map(field).collect::<Result<_>>().map(Value::Record)
        }
        ("array", SqlType::Array(element)) => {
            let nested = of.item(0).is_some_and(|first| first.kind() == "array");
            let item = |item| with_stack(|| typed(item, if nested { ty } else { element }, env));
            let items = of.items().map(item).collect::<Result<Vec<_>>>()?;
            Ok(if nested { arrays::stack(&items)? } else { Array::list(items) }.into())
        }
        _ => parse_text(&of.to_text().unwrap_or_default(), ty, env),
    }
}
