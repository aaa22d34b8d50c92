//! Records and arrays that are filled from documents.

use super::expanding::expected;
use super::{Node, both};
use crate::format::parse_text;
use crate::functions::adapter::{Call, Context, rowwise, set_function, set_of, set_of_nullable};
use crate::functions::{Param, Registry, arrays};
use crate::{Array, Environment, Expr, Field, Result, SetFunction, SqlState, SqlType, Value, bail, error, with_stack};

pub fn register(functions: &mut Registry) {
    for (names, description) in [
        (both!("to_record"), "The members of an object as a row. It stands in FROM, with `AS t(column type, …)`."),
        (both!("to_recordset"), "Likewise, a row for each object of an array."),
    ] {
        for (ty, name) in names {
            functions
                .set_returning(name, description)
                .overload(set_of([ty], SqlType::Record([].into()), |_, _| Ok(std::iter::empty())));
        }
    }
    let record = |context: &Context, base: Option<Value>, of: Option<Node>| {
        let base = checked_base(base, &context.ty)?;
        of.map_or(Ok(base.clone()), |object| populated_record(object, &base, context)).map(Some)
    };
    for (ty, name) in both!("populate_record") {
        functions
            .scalar(name, "A record, with the fields that an object has members for replaced by those.")
            .overload(rowwise(record).takes([Param::Element, ty.into()]).returns(Param::Element));
    }
    for (ty, name) in both!("populate_recordset") {
        let rows = set_of_nullable([Param::Element, ty.into()], Param::Element, |args, context| {
            let base = checked_base(Some(args[0].clone()), &context.ty)?;
            let array = if args[1].is_null() { Node::Text("[]") } else { expected(Node::of(&args[1]), "array")? };
            let rows: Vec<_> = array.items().map(|object| populated_record(object, &base, context)).collect();
            Ok(rows.into_iter())
        });
        functions.set_returning(name, "Likewise, a record for each object of an array.").overload(rows);
    }
    let is_valid = |context: &Context, base: Option<Value>, of: Option<Node>| -> Result<bool> {
        let ty = &context.types[0];
        let base = checked_base(base, ty)?;
        let Some(of) = of else { return Ok(true) };
        match expected(of, "object").and_then(|object| populated(object, ty, &base, &context.env)) {
            Err(error) if error.state.code().starts_with("22") => Ok(false),
            outcome => outcome.map(|_| true),
        }
    };
    functions
        .scalar("jsonb_populate_record_valid", "Whether `jsonb_populate_record` would succeed.")
        .overload(rowwise(is_valid));
}

fn checked_base(base: Option<Value>, ty: &SqlType) -> Result<Value> {
    if !matches!(ty, SqlType::Record(_)) {
        bail!(DATATYPE_MISMATCH, "the value to populate must be of a row type, not {ty}");
    }
    Ok(base.unwrap_or_default())
}

fn populated_record(object: Node, base: &Value, context: &Context) -> Result<Value> {
    populated(expected(object, "object")?, &context.ty, base, &context.env)
}

/// `json_to_record` or one of its kin, given the columns that the query defines for it.
pub fn json_records(name: &str, columns: Vec<Field>, env: &Environment) -> SetFunction {
    let call = Call { name, args: Vec::new(), ty: SqlType::Record(columns.into()), env };
    if name.ends_with("set") {
        return set_function(&call, true, true, |args, context| {
            let objects = expected(Node::of(&args[0]), "array")?.items();
            let rows: Vec<_> = objects.map(|object| populated_record(object, &Value::Null, context)).collect();
            Ok(rows.into_iter())
        });
    }
    set_function(&call, true, false, |args, context| {
        let object = if args[0].is_null() { Node::Text("{}") } else { Node::of(&args[0]) };
        Ok(std::iter::once(populated_record(object, &Value::Null, context)))
    })
}

/// A list within a struct, as the array of type `ty` that it was made of.
pub fn json_as_array(list: Expr, ty: SqlType) -> Result<Expr> {
    let convert = |context: &Context, of: Node| typed(of, &context.ty, &Value::Null, &context.env).map(Some);
    rowwise(convert).bind(Call { name: "json_as_array", args: vec![list], ty, env: &Environment::default() })
}

/// A document as a value of type `ty`. A record takes from `base` the fields that the document lacks.
pub fn populated(of: Node, ty: &SqlType, base: &Value, env: &Environment) -> Result<Value> {
    typed(of, ty, base, env).map_err(|error| match error.state {
        SqlState::ARRAY_SUBSCRIPT_ERROR => {
            error!(INVALID_TEXT_REPRESENTATION, "malformed JSON array").with_detail("Its rows differ in length.")
        }
        _ => error,
    })
}

fn typed(of: Node, ty: &SqlType, base: &Value, env: &Environment) -> Result<Value> {
    match (of.kind(), ty) {
        ("null", _) => Ok(Value::Null),
        (_, SqlType::Json | SqlType::Jsonb) => parse_text(&of.source(), ty, env),
        ("string", _) => parse_text(&of.to_text().unwrap_or_default(), ty, env),
        (_, SqlType::Record(fields)) => {
            let object = expected(of, "object")?;
            let field = |(position, field): (usize, &Field)| {
                let kept = base.as_record().map_or(&Value::Null, |values| &values[position]);
                match object.member(&field.name) {
                    Some(member) => with_stack(|| typed(member, &field.ty, kept, env)),
                    None => Ok(kept.clone()),
                }
            };
            fields.iter().enumerate().map(field).collect::<Result<_>>().map(Value::Record)
        }
        ("array", SqlType::Array(element)) => {
            let nested = of.item(0).is_some_and(|first| first.kind() == "array");
            if nested && of.items().any(|item| item.kind() == "string") {
                bail!(INVALID_TEXT_REPRESENTATION, "expected JSON array");
            }
            let item = |item| with_stack(|| typed(item, if nested { ty } else { element }, &Value::Null, env));
            let items = of.items().map(item).collect::<Result<Vec<_>>>()?;
            Ok(if nested { arrays::stack(&items)? } else { Array::list(items) }.into())
        }
        (_, SqlType::Array(_)) => bail!(INVALID_TEXT_REPRESENTATION, "expected JSON array"),
        _ => parse_text(&of.source(), ty, env),
    }
}
