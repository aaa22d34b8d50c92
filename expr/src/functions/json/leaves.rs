//! Paths into documents, and their values in terms of the typed leaves that the documents were made of.
//!
//! `(who -> 'geo' ->> 'lat')::float8` makes a document of a struct, text of a number in it, and a number of that text.
//! Where the struct's leaf `geo.lat` is a `float8`, it is the result as it stands.

use super::Node;
use crate::cast::{CastContext, cast, try_cast};
use crate::format::to_json;
use crate::functions::adapter::{Call, Typed, rowwise};
use crate::functions::list_kernels;
use crate::{Array, Environment, Expr, Op, Result, SetFunction, SqlType, Value};

/// Constant keys, applied to a `jsonb` one after another.
pub struct JsonPath<'a> {
    pub document: &'a Expr,
    pub keys: Vec<JsonKey<'a>>,
    /// The last step gives text, as `->>` does.
    pub gives_text: bool,
}

#[derive(Clone, Copy)]
pub enum JsonKey<'a> {
    Name(&'a str),
    /// From 0.
    Index(u16),
    /// A step of `#>` such as `'0'`, which is an index of an array and a key of an object.
    Either(&'a str, u16),
}

impl<'a> JsonPath<'a> {
    /// Any `jsonb` is at least a path without keys.
    pub fn of(expr: &'a Expr) -> JsonPath<'a> {
        let mut path = JsonPath { document: expr, keys: Vec::new(), gives_text: false };
        while let Some((keys, gives_text)) = step(path.document) {
            path.keys.splice(..0, keys);
            path.gives_text |= gives_text;
            path.document = &path.document.args()[0];
        }
        path
    }
}

fn step(expr: &Expr) -> Option<(Vec<JsonKey<'_>>, bool)> {
    let (Op::Call(function), [document, steps @ ..]) = (expr.op(), expr.args()) else { return None };
    let steps =
        steps.iter().map(Expr::as_literal).collect::<Option<Vec<_>>>().filter(|_| *document.ty() == SqlType::Jsonb)?;
    let (keys, is_path) = match &*function.name {
        "->" | "->>" | "json_field" => (steps, false),
        "jsonb_extract_path" | "jsonb_extract_path_text" => (steps, true),
        "#>" | "#>>" => (steps[0].as_array()?.elements.iter().collect(), true),
        _ => return None,
    };
    let key = |key| match Value::as_text(key) {
        Some(name) if is_path && let Ok(index) = name.parse() => Some(JsonKey::Either(name, index)),
        Some(name) => Some(JsonKey::Name(name)),
        None => Some(JsonKey::Index(key.as_int()?.try_into().ok()?)),
    };
    Some((keys.into_iter().map(key).collect::<Option<_>>()?, *expr.ty() == SqlType::Text))
}

/// Whether it gives a row for each item of a `jsonb` array, as a document.
pub fn expands_json_array(function: &SetFunction) -> bool {
    &*function.name == "jsonb_array_elements"
}

/// Its argument, if it is the number of items of a `jsonb` array.
pub fn json_array_counted(expr: &Expr) -> Option<&Expr> {
    matches!(expr.op(), Op::Call(function) if &*function.name == "jsonb_array_length").then(|| &expr.args()[0])
}

/// What `->>` gives for the member that `leaf` was made into.
pub fn leaf_text(leaf: Expr) -> Result<Expr> {
    let env = Environment::default();
    if leaf.ty().decimal_shape().is_some() || matches!(leaf.ty(), SqlType::Text | SqlType::Bool | SqlType::Uuid) {
        return cast(leaf, &SqlType::Text, CastContext::Explicit, &env);
    }
    let text = |leaf: Typed| Some(Node::Tree(&to_json(&leaf.value, leaf.ty).ok()?).to_text()?.into_owned());
    rowwise(text).linear().bind(Call { name: "json_text", args: vec![leaf], ty: SqlType::Text, env: &env })
}

/// What `conversion`, a cast of a path to `leaf`, gives. `None` unless the leaf's own cast is sure to give the same.
pub fn leaf_as(leaf: Expr, conversion: &Expr) -> Option<Expr> {
    use SqlType::*;
    let (Op::Cast(function), [member]) = (conversion.op(), conversion.args()) else { return None };
    let (from, to) = (leaf.ty(), conversion.ty());
    let is_same = match (from, to) {
        (Int2 | Int4 | Int8, Int2 | Int4 | Int8) | (Bool, Bool) => true,
        (Int2 | Int4 | Int8 | Decimal { .. }, Decimal { .. } | Numeric | Float8) => true,
        // As documents, the infinities and NaN are strings, and so are these other types.
        (Float4 | Float8 | Date | Time | Timestamp | Timestamptz | Uuid, _) => from == to && *member.ty() == Text,
        _ => false,
    };
    let env = Environment::default();
    match is_same.then_some(function.properties.can_fail)? {
        true => cast(leaf, to, CastContext::Explicit, &env).ok(),
        false => try_cast(leaf, to, &env).ok(),
    }
}

/// The value of `key` in a map that is given as two arrays.
pub fn map_value(keys: Expr, values: Expr, key: &str) -> Option<Expr> {
    let value = |keys: &Array, values: &Array, key: Value| {
        values.elements.get(keys.elements.iter().rposition(|own| *own == key)?).cloned()
    };
    let ty = values.ty().element()?.clone();
    let args = vec![keys, values, Expr::literal(Value::text(key), SqlType::Text)];
    let call = Call { name: "map_value", args, ty, env: &Environment::default() };
    rowwise(value).linear().shortcut(list_kernels::map_value).bind(call).ok()
}
