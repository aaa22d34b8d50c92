//! Documents made from others.

use super::{Node, both, is_kind, texts};
use crate::format::{parse_json, write_json_string};
use crate::functions::Registry;
use crate::functions::adapter::{Rest, Written, rowwise};
use crate::{Array, Json, Result, SqlType, Value, bail, with_stack};

pub fn register(functions: &mut Registry) {
    use SqlType::{Bool, Jsonb, Text};
    for name in ["||", "jsonb_concat"] {
        functions.scalar(name, "Merges two objects, or else joins arrays.").overload(rowwise(concatenate));
    }
    functions
        .scalar("-", "Removes keys, equal strings from an array, or the item at an index.")
        .overload(rowwise(|of: &Json, key: &str| without(of, &[Value::text(key)])))
        .overload(rowwise(|of: &Json, keys: &Array| without(of, listed(keys)?)).takes([Jsonb, texts()]))
        .overload(rowwise(|of: &Json, index: i32| match of {
            Json::Object(_) => bail!(INVALID_PARAMETER_VALUE, "cannot delete from object using integer index"),
            _ => edited(of, &[Value::text(&index.to_string())], Edit::Delete),
        }));
    let several = |of: &Json, keys: Rest| without(of, &keys.values());
    functions
        .scalar("jsonb_delete", "Like the operator `-`, with an argument for each key.")
        .overload(rowwise(several).takes([Jsonb, Text, Text]));
    functions
        .scalar("#-", "Removes what lies at a path.")
        .overload(rowwise(|of: &Json, path: &Array| edited(of, listed(path)?, Edit::Delete)).takes([Jsonb, texts()]));
    let set = |of: &Json, path: &Array, new: &Json, create: bool| edited(of, listed(path)?, Edit::Set { new, create });
    functions
        .scalar("jsonb_set", "Replaces what lies at a path, or adds it if only the last step is missing.")
        .overload(rowwise(set).takes([Jsonb, texts(), Jsonb, Bool]))
        .names(&["jsonb_in", "path", "replacement", "create_if_missing"])
        .defaults(&["true"]);
    let lax = move |of: &Json, path: &Array, new: Option<&Json>, create: bool, treatment: Option<&str>| {
        let Some(treatment) = treatment else {
            bail!(INVALID_PARAMETER_VALUE, "null_value_treatment must not be null")
        };
        match (new, treatment) {
            (Some(_), _) | (_, "use_json_null") => set(of, path, new.unwrap_or(&Json::Null), create),
            (_, "delete_key") => edited(of, listed(path)?, Edit::Delete),
            (_, "return_target") => Ok(of.clone()),
            (_, "raise_exception") => bail!(NULL_VALUE_NOT_ALLOWED, "JSON value must not be null"),
            _ => bail!(INVALID_PARAMETER_VALUE, "unknown null_value_treatment \"{treatment}\""),
        }
    };
    functions
        .scalar("jsonb_set_lax", "Like `jsonb_set`, with a choice of what a NULL does.")
        .overload(rowwise(lax).takes([Jsonb, texts(), Jsonb, Bool, Text]))
        .names(&["jsonb_in", "path", "replacement", "create_if_missing", "null_value_treatment"])
        .defaults(&["true", "use_json_null"]);
    let insert =
        |of: &Json, path: &Array, new: &Json, after: bool| edited(of, listed(path)?, Edit::Insert { new, after });
    functions
        .scalar("jsonb_insert", "Adds a key, or an item before or after the one at a path.")
        .overload(rowwise(insert).takes([Jsonb, texts(), Jsonb, Bool]))
        .names(&["jsonb_in", "path", "replacement", "insert_after"])
        .defaults(&["false"]);
    for (ty, name) in both!("strip_nulls") {
        let strip = |of: Node, in_arrays: bool| {
            let mut text = Vec::new();
            write_without_nulls(of, in_arrays, &mut text);
            match of {
                Node::Text(_) => Ok(Value::Bytes(text.into())),
                Node::Tree(_) => parse_json(&String::from_utf8_lossy(&text)).map(|json| Value::Json(json.into())),
            }
        };
        functions
            .scalar(name, "Removes the members that are null, and optionally such items.")
            .overload(rowwise(strip).takes([ty.clone(), Bool]).returns(ty).safe_when(|_| true))
            .names(&["target", "strip_in_arrays"])
            .defaults(&["false"]);
    }
    functions.scalar("jsonb_pretty", "Indented text.").overload(rowwise(pretty));
}

/// The texts of a path or a list of keys.
fn listed(array: &Array) -> Result<&[Value]> {
    if array.dimensions.len() > 1 {
        bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
    }
    Ok(&array.elements)
}

fn concatenate(a: &Json, b: &Json) -> Json {
    fn items(json: &Json) -> &[Json] {
        if let Json::Array(items) = json { items } else { std::slice::from_ref(json) }
    }
    match (a, b) {
        (Json::Object(a), Json::Object(b)) => Json::object([&a[..], b].concat()),
        _ => Json::Array([items(a), items(b)].concat()),
    }
}

fn without(of: &Json, keys: &[Value]) -> Result<Json> {
    let is_listed = |text: &str| {
        crate::interrupt::point();
        keys.iter().any(|key| key.as_text() == Some(text))
    };
    let mut json = of.clone();
    match &mut json {
        Json::Object(members) => members.retain(|(key, _)| !is_listed(key)),
        Json::Array(items) => items.retain(|item| !matches!(item, Json::String(text) if is_listed(text))),
        _ => bail!(INVALID_PARAMETER_VALUE, "cannot delete from scalar"),
    }
    Ok(json)
}

#[derive(Clone, Copy)]
enum Edit<'a> {
    Delete,
    Set { new: &'a Json, create: bool },
    Insert { new: &'a Json, after: bool },
}

fn edited(of: &Json, path: &[Value], edit: Edit) -> Result<Json> {
    if is_kind(Node::Tree(of), "scalar") {
        bail!(
            INVALID_PARAMETER_VALUE,
            "cannot {} path in scalar",
            if matches!(edit, Edit::Delete) { "delete" } else { "set" }
        );
    }
    let mut json = of.clone();
    if json == Json::Array(Vec::new()) && matches!(edit, Edit::Delete | Edit::Set { create: false, .. }) {
        return Ok(json);
    }
    apply(&mut json, path, edit).map(|()| json)
}

fn apply(json: &mut Json, path: &[Value], edit: Edit) -> Result<()> {
    let [step, rest @ ..] = path else { return Ok(()) };
    let Some(step) = step.as_text() else { bail!(NULL_VALUE_NOT_ALLOWED, "path element is null") };
    match json {
        Json::Object(members) => {
            match (members.binary_search_by(|(key, _)| (key.len(), &key[..]).cmp(&(step.len(), step))), edit) {
                (Ok(at), _) if !rest.is_empty() => return with_stack(|| apply(&mut members[at].1, rest, edit)),
                (Ok(at), Edit::Delete) => drop(members.remove(at)),
                (Ok(at), Edit::Set { new, .. }) => members[at].1 = new.clone(),
                (Ok(_), Edit::Insert { .. }) => bail!(INVALID_PARAMETER_VALUE, "cannot replace existing key"),
                (Err(at), Edit::Set { new, create: true } | Edit::Insert { new, .. }) if rest.is_empty() => {
                    members.insert(at, (step.to_owned(), new.clone()))
                }
                _ => {}
            }
        }
        Json::Array(items) => {
            let Ok(index) = step.trim_start().parse::<i32>() else {
                bail!(INVALID_TEXT_REPRESENTATION, "path element is not an integer: \"{step}\"")
            };
            let index = i64::from(index) + if index < 0 { items.len() as i64 } else { 0 };
            let at = index.clamp(0, items.len() as i64) as usize;
            match (index >= 0 && at < items.len(), edit) {
                (true, _) if !rest.is_empty() => return with_stack(|| apply(&mut items[at], rest, edit)),
                (true, Edit::Delete) => drop(items.remove(at)),
                (true, Edit::Set { new, .. }) => items[at] = new.clone(),
                (true, Edit::Insert { new, after }) => items.insert(at + usize::from(after), new.clone()),
                (false, Edit::Set { new, create: true } | Edit::Insert { new, .. }) if rest.is_empty() => {
                    items.insert(at, new.clone())
                }
                _ => {}
            }
        }
        _ => {}
    }
    Ok(())
}

/// With its key, if it is a member.
type Child<'a> = (Option<std::borrow::Cow<'a, str>>, Node<'a>);

/// The brackets of an array or an object, and what is in it.
fn children(of: Node<'_>) -> Option<(&'static [u8; 2], impl Iterator<Item = Child<'_>>)> {
    let all = of.items().map(|item| (None, item)).chain(of.members().map(|(key, value)| (Some(key), value)));
    (!is_kind(of, "scalar")).then_some((if of.kind() == "array" { b"[]" } else { b"{}" }, all))
}

fn write_without_nulls(of: Node, in_arrays: bool, out: &mut Vec<u8>) {
    let Some(([open, close], children)) = children(of) else {
        return match of.to_text().filter(|_| of.kind() == "string") {
            Some(text) => write_json_string(&text, out),
            None => out.extend(of.source().bytes()),
        };
    };
    out.push(*open);
    for (key, child) in children.filter(|(key, child)| child.kind() != "null" || key.is_none() && !in_arrays) {
        if let Some(key) = key {
            write_json_string(&key, out);
            out.push(b':');
        }
        with_stack(|| write_without_nulls(child, in_arrays, out));
        out.push(b',');
    }
    out.pop_if(|last| *last == b',');
    out.push(*close);
}

fn pretty(of: Node<'_>) -> Written<impl FnOnce(&mut Vec<u8>)> {
    Written(move |out: &mut Vec<u8>| write_indented(of, 0, out))
}

fn write_indented(of: Node, depth: usize, out: &mut Vec<u8>) {
    let Some(([open, close], children)) = children(of) else { return out.extend(of.source().bytes()) };
    let new_line =
        |depth: usize, out: &mut Vec<u8>| out.extend([b'\n'].into_iter().chain(std::iter::repeat_n(b' ', depth * 4)));
    out.push(*open);
    for (key, child) in children {
        new_line(depth + 1, out);
        if let Some(key) = key {
            write_json_string(&key, out);
            out.extend_from_slice(b": ");
        }
        with_stack(|| write_indented(child, depth + 1, out));
        out.push(b',');
    }
    out.pop_if(|last| *last == b',');
    new_line(depth, out);
    out.push(*close);
}
