//! Rows made of documents.

use super::{Node, both};
use crate::functions::Registry;
use crate::functions::adapter::set_of;
use crate::{Field, Result, SqlType, Value, bail};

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
}

type Rows = std::vec::IntoIter<Result<Value>>;

fn text(of: Node) -> Value {
    of.to_text().map_or(Value::Null, |text| Value::text(&text))
}

pub fn expected<'a>(of: Node<'a>, kind: &str) -> Result<Node<'a>> {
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
