//! Whole-column forms of the operators that read documents which are still text, or encoded as in their file.

use std::borrow::Cow;

use super::Node;
use crate::format::{documents, member};
use crate::functions::adapter::Context;
use crate::{
    Column, Data, Encoded, Json, Packed, Physical, SqlType, Strings, StringsBuilder, Value, Vector, VectorBuilder,
    all_true,
};

/// `->` or `#>` with constant keys.
pub fn members(context: &Context, args: &[Column], _: usize) -> Option<Column> {
    if let Some(members) = encoded_members(args, Physical::Boxed, |json| Some(Value::Json(json.into()))) {
        return Some(members);
    }
    let (texts, valid) = each_member(context, args, |text| Some(text.into()))?;
    let data = if context.ty == SqlType::Jsonb { documents(texts) } else { texts.into() };
    Some(Vector { data, valid }.into())
}

/// `->>` or `#>>` with constant keys.
pub fn member_texts(context: &Context, args: &[Column], _: usize) -> Option<Column> {
    if let Some(texts) = encoded_members(args, Physical::Bytes, |json| Some(Value::text(&Node::Tree(&json).to_text()?)))
    {
        return Some(texts);
    }
    let parse =
        if let Some(Packed::Documents(documents)) = args[0].vector().packed() { Some(documents.parse) } else { None };
    let (texts, valid) = each_member(context, args, |text| {
        let owned = |node: Node| Some(Cow::Owned(node.to_text()?.into_owned().into_bytes()));
        match (text, parse) {
            ([b'"', inner @ .., b'"'], _) if !inner.contains(&b'\\') => Some(inner.into()),
            ([b't' | b'f', ..], _) => Some(text.into()),
            (b"null", _) => None,
            _ if text.iter().all(u8::is_ascii_digit) => Some(text.into()),
            // `jsonb` prints other values in its own way.
            (_, Some(parse)) => owned(Node::of(&parse(text))),
            (_, None) => owned(Node::of_text(text)),
        }
    })?;
    Some(Vector::new(texts, valid).into())
}

fn encoded_members(args: &[Column], physical: Physical, convert: impl Fn(Json) -> Option<Value>) -> Option<Column> {
    let [Column::Flat(input), path @ Column::Constant { .. }] = args else { return None };
    let Packed::Encoded(Encoded { numbers, documents }) = input.packed()? else { return None };
    let path = path.get(0);
    let keys = keys(&path)?;
    let mut results = VectorBuilder::with_capacity(physical, input.len());
    for (row, &number) in numbers.iter().enumerate() {
        crate::interrupt::point();
        let found = input.is_valid(row).then(|| documents.at_path(number, &keys));
        results.push(&found.flatten().and_then(&convert).unwrap_or(Value::Null));
    }
    Some(results.finish().into())
}

fn each_member(
    context: &Context,
    args: &[Column],
    convert: impl Fn(&[u8]) -> Option<Cow<'_, [u8]>>,
) -> Option<(Strings, Option<crate::Buffer<bool>>)> {
    let [Column::Flat(input), path @ Column::Constant { .. }] = args else { return None };
    let texts = match (&input.data, input.packed()) {
        (_, Some(Packed::Documents(documents))) => &documents.texts,
        (Data::Bytes(texts), _) if context.types[0] == SqlType::Json => texts,
        _ => return None,
    };
    let path = path.get(0);
    let keys = keys(&path)?;
    let (mut results, mut valid) = (StringsBuilder::with_capacity(input.len()), Vec::with_capacity(input.len()));
    for (row, text) in texts.iter().enumerate() {
        crate::interrupt::point();
        let found = input.is_valid(row).then(|| keys.iter().try_fold(text, |text, key| member(text, key)));
        let result = found.flatten().and_then(&convert);
        results.push(result.as_deref().unwrap_or_default());
        valid.push(result.is_some());
    }
    Some((results.finish(), (!all_true(&valid)).then(|| valid.into())))
}

/// One key, or an array of them. `None` if a step could also be an index.
fn keys(path: &Value) -> Option<Vec<&str>> {
    let Some(steps) = path.as_array() else { return Some(vec![path.as_text()?]) };
    let key = |step| Value::as_text(step).filter(|key| key.trim_start().parse::<i32>().is_err());
    steps.elements.iter().map(key).collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty())
}
