//! Reading `json` and `jsonb`.

mod building;
mod editing;
mod expanding;
mod leaves;
mod node;
mod operator_names;
mod path;
mod records;
mod unparsed;

use std::borrow::Cow;

use super::adapter::{Rest, rowwise};
use super::{Kind, Param, Registry};
use crate::{Array, Json, Result, SqlType, Value, bail};
pub use leaves::{JsonKey, JsonPath, expands_json_array, json_array_counted, leaf_as, leaf_text, map_value};
pub use node::Node;
pub use path::{JsonResult, SqlJsonQuery, json_table_rows, register_text_paths};
pub use records::{json_as_array, json_records};

/// Each type, with its name of a function.
macro_rules! both {
    ($name:literal) => {
        [(crate::SqlType::Json, concat!("json_", $name)), (crate::SqlType::Jsonb, concat!("jsonb_", $name))]
    };
}
use both;

fn texts() -> SqlType {
    SqlType::array(SqlType::Text)
}

pub fn register(functions: &mut Registry) {
    functions.scalar("->", "A member by its key, or an item by its index, counted from 0 or back from -1.");
    functions.scalar("->>", "Like `->`, as text.");
    functions.scalar("#>", "What lies at a path of keys and indexes.");
    functions.scalar("#>>", "Like `#>`, as text.");
    for ty in [SqlType::Json, SqlType::Jsonb] {
        let with = |second: SqlType| [ty.clone(), second];
        functions
            .more("->")
            .overload(
                rowwise(|of: Node, key: &str| of.member(key).map(Node::to_value))
                    .shortcut_with(unparsed::members)
                    .linear()
                    .takes(with(SqlType::Text))
                    .returns(ty.clone()),
            )
            .overload(
                rowwise(|of: Node, at: i32| item(of, at).map(Node::to_value))
                    .linear()
                    .takes(with(SqlType::Int4))
                    .returns(ty.clone()),
            );
        functions
            .more("->>")
            .overload(rowwise(member_text).shortcut_with(unparsed::member_texts).linear().takes(with(SqlType::Text)))
            .overload(rowwise(item_text).linear().takes(with(SqlType::Int4)));
        let at_path = rowwise(|of: Node, path: &Array| of.at_path(&path.elements).map(Node::to_value));
        functions
            .more("#>")
            .overload(at_path.shortcut_with(unparsed::members).takes(with(texts())).returns(ty.clone()));
        functions.more("#>>").overload(rowwise(path_text).shortcut_with(unparsed::member_texts).takes(with(texts())));
    }
    let field = |of: Node, key: &str| of.member(key).filter(|member| member.kind() != "null").map(Node::to_value);
    functions
        .define("json_field", Kind::Internal, "Like `->`, but NULL for a member that is null, as a struct's field is.")
        .overload(rowwise(field).linear().takes([SqlType::Jsonb, SqlType::Text]).returns(SqlType::Jsonb));
    for (ty, name) in both!("extract_path") {
        let extract = rowwise(|of: Node, path: Rest| of.at_path(&path.values()).map(Node::to_value));
        functions
            .scalar(name, "Like `#>`, with an argument for each step.")
            .overload(extract.takes([ty.clone(), SqlType::Text]).returns(ty));
    }
    for (ty, name) in both!("extract_path_text") {
        let extract = rowwise(|of: Node, path: Rest| Some(of.at_path(&path.values())?.to_text()?.into_owned()));
        functions
            .scalar(name, "Like `#>>`, with an argument for each step.")
            .overload(extract.takes([ty, SqlType::Text]));
    }
    for (ty, name) in both!("typeof") {
        let description = "`object`, `array`, `string`, `number`, `boolean` or `null`.";
        functions.scalar(name, description).overload(rowwise(|of: Node| of.kind()).takes([ty]));
    }
    for (ty, name) in both!("array_length") {
        functions.scalar(name, "The number of items of an array.").overload(rowwise(length).takes([ty]));
    }
    functions.scalar("@>", "Whether the first document contains the second.").overload(rowwise(contains_document));
    functions
        .scalar("<@", "Whether the second document contains the first.")
        .overload(rowwise(|a: &Json, b: &Json| contains_document(b, a)));
    for name in ["?", "jsonb_exists"] {
        functions.scalar(name, "Whether a string is a key or an item at the top.").overload(rowwise(has_key));
    }
    for (name, all) in [("?|", false), ("jsonb_exists_any", false), ("?&", true), ("jsonb_exists_all", true)] {
        let test = move |of: &Json, keys: &Array| {
            let mut found = keys.elements.iter().filter_map(Value::as_text).map(|key| has_key(of, key));
            if all { found.all(|it| it) } else { found.any(|it| it) }
        };
        let description = if all { "Whether `?` holds for every string." } else { "Whether `?` holds for any string." };
        functions.scalar(name, description).overload(rowwise(test).takes([SqlType::Jsonb, texts()]));
    }
    functions.define("is_json", Kind::Internal, "`IS JSON`, with a kind and whether keys must be unique.");
    for ty in [SqlType::Text, SqlType::Json] {
        functions.more("is_json").overload(rowwise(is_json).takes([ty, SqlType::Text, SqlType::Bool]));
    }
    let is_kind = |of: Node, kind: &str, _: bool| is_kind(of, kind);
    functions.more("is_json").overload(rowwise(is_kind).takes([
        Param::from(SqlType::Jsonb),
        SqlType::Text.into(),
        SqlType::Bool.into(),
    ]));
    functions
        .define("json_with_unique_keys", Kind::Internal, "`JSON(text WITH UNIQUE KEYS)`")
        .overload(rowwise(with_unique_keys).takes([SqlType::Json]).returns(SqlType::Json));
    building::register(functions);
    editing::register(functions);
    expanding::register(functions);
    operator_names::register(functions);
    path::register(functions);
    records::register(functions);
}

/// A `jsonb` scalar counts as an array of itself.
fn item(of: Node<'_>, index: i32) -> Option<Node<'_>> {
    if matches!((of, index), (Node::Tree(_), 0 | -1)) && is_kind(of, "scalar") { Some(of) } else { of.item(index) }
}

fn member_text<'a>(of: Node<'a>, key: &str) -> Option<Cow<'a, str>> {
    of.member(key)?.to_text()
}

fn item_text(of: Node<'_>, index: i32) -> Option<Cow<'_, str>> {
    item(of, index)?.to_text()
}

fn path_text<'a>(of: Node<'a>, path: &Array) -> Option<Cow<'a, str>> {
    of.at_path(&path.elements)?.to_text()
}

fn length(of: Node) -> Result<i32> {
    match of.kind() {
        "array" => Ok(of.items().count() as i32),
        "object" => bail!(INVALID_PARAMETER_VALUE, "cannot get array length of a non-array"),
        _ => bail!(INVALID_PARAMETER_VALUE, "cannot get array length of a scalar"),
    }
}

fn has_key(of: &Json, key: &str) -> bool {
    crate::interrupt::point();
    let is_key = |json: &Json| matches!(json, Json::String(own) if own == key);
    match of {
        Json::Object(members) => members.iter().any(|(own, _)| own == key),
        Json::Array(items) => items.iter().any(is_key),
        scalar => is_key(scalar),
    }
}

/// Only at the top does an array contain a scalar.
fn contains_document(whole: &Json, part: &Json) -> bool {
    match whole {
        Json::Array(items) if is_kind(Node::Tree(part), "scalar") => items.contains(part),
        _ => contains(whole, part),
    }
}

fn contains(whole: &Json, part: &Json) -> bool {
    crate::with_stack(|| match (whole, part) {
        (Json::Array(own), Json::Array(parts)) => parts.iter().all(|part| own.iter().any(|item| contains(item, part))),
        (Json::Object(own), Json::Object(parts)) => {
            parts.iter().all(|(key, part)| own.iter().any(|(name, value)| name == key && contains(value, part)))
        }
        _ => whole == part,
    })
}

fn is_kind(of: Node, kind: &str) -> bool {
    kind == "value" || kind == if matches!(of.kind(), "array" | "object") { of.kind() } else { "scalar" }
}

fn is_json(text: &[u8], kind: &str, unique: bool) -> bool {
    let valid = std::str::from_utf8(text).is_ok_and(|text| crate::format::validate_json(text).is_ok());
    valid && is_kind(Node::of_text(text), kind) && (!unique || has_unique_keys(Node::of_text(text)))
}

fn with_unique_keys(text: &[u8]) -> Result<Value> {
    if !has_unique_keys(Node::of_text(text)) {
        bail!(DUPLICATE_JSON_OBJECT_KEY_VALUE, "duplicate JSON object key value");
    }
    Ok(Value::Bytes(text.into()))
}

fn has_unique_keys(of: Node) -> bool {
    let mut keys = foldhash::HashSet::default();
    crate::with_stack(|| {
        of.items().all(has_unique_keys) && of.members().all(|(key, value)| keys.insert(key) && has_unique_keys(value))
    })
}
