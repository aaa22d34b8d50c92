//! The column `doc`: a struct of lists, structs and a map in the files, and `jsonb` in PostgreSQL.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, MapArray, StringArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Fields};
use serde_json::Value;

use super::types::Type;

/// Paths into it, and into an `item` of its `items`.
pub const LEAVES: [(Type, &str); 21] = [
    (Type::Int, "⟦doc.m.x¦(doc -> 'm' ->> 'x')::int⟧"),
    (Type::Int, "⟦(item ).k¦(item ->> 'k')::int⟧"),
    (Type::Text, "⟦doc.c.s¦doc -> 'c' ->> 's'⟧"),
    (Type::Date, "⟦(doc).c.dt¦(doc -> 'c' ->> 'dt')::date⟧"),
    (Type::Int, "(doc ->> 'a')::int"),
    (Type::Int, "(doc #>> '{b,1}')::int"),
    (Type::Int, "(doc -> 'b' ->> -1)::int"),
    (Type::Int, "(doc -> 'm' ->> 'x')::int"),
    (Type::Int, "(doc -> 'items' -> 0 ->> 'k')::int"),
    (Type::Int, "jsonb_array_length(doc -> 'items')"),
    (Type::Int, "(item ->> 'k')::int"),
    (Type::Big, "(doc ->> 'a')::bigint"),
    (Type::Num, "(doc -> 'c' ->> 'd')::numeric"),
    (Type::Float, "(doc #>> '{c,d}')::float8"),
    (Type::Text, "doc -> 'c' ->> 's'"),
    (Type::Text, "doc -> 'c' ->> 'd'"),
    (Type::Text, "doc ->> 'b'"),
    (Type::Text, "doc ->> 'absent'"),
    (Type::Text, "item ->> 's'"),
    (Type::Bool, "(doc -> 'c' ->> 'flag')::boolean"),
    (Type::Date, "(doc -> 'c' ->> 'dt')::date"),
];

/// Any part may be null, but for `items`.
pub fn document(number: usize) -> String {
    let or_null = |divisor: usize, text: String| if number % divisor == 2 { "null".to_owned() } else { text };
    let list = |length: usize, item: &dyn Fn(usize) -> String| Vec::from_iter((0..length).map(item)).join(",");
    let text = |number: usize| format!("\"{}\"", Type::Text.value(number));
    let a = or_null(5, Type::Int.value(number));
    let b = or_null(7, format!("[{}]", list(number % 4, &|at| or_null(3 + at, at.to_string()))));
    let (s, flag, dt) = (or_null(9, text(number / 2)), number % 3 == 1, Type::Date.value(number));
    let c = or_null(4, format!(r#"{{"s":{s},"d":{:.2},"flag":{flag},"dt":"{dt}"}}"#, (number as f64 - 3.0) / 4.0));
    let item = |at: usize| format!(r#"{{"k":{},"s":{}}}"#, number / 3 + at, or_null(11, text(number + at)));
    let items = list(number % 3, &|at| or_null(6 + at, item(at)));
    let m = or_null(13, format!("{{{}}}", list(number / 2 % 3, &|at| format!(r#""{}":{a}"#, ["y", "x"][at]))));
    format!(r#"{{"a":{a},"b":{b},"c":{c},"items":[{items}],"m":{m}}}"#)
}

pub fn documents<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> ArrayRef {
    let structure = |fields: &[(&str, DataType)]| {
        DataType::Struct(fields.iter().map(|(name, ty)| Field::new(*name, ty.clone(), true)).collect())
    };
    let c = [
        ("s", DataType::Utf8),
        ("d", DataType::Decimal128(9, 2)),
        ("flag", DataType::Boolean),
        ("dt", DataType::Date32),
    ];
    let entry =
        Fields::from(vec![Field::new("key", DataType::Utf8, false), Field::new("value", DataType::Int32, true)]);
    let ty = structure(&[
        ("a", DataType::Int32),
        ("b", DataType::new_list(DataType::Int32, true)),
        ("c", structure(&c)),
        ("items", DataType::new_list(structure(&[("k", DataType::Int32), ("s", DataType::Utf8)]), true)),
        ("m", DataType::Map(Field::new_struct("entries", entry, false).into(), false)),
    ]);
    array(texts.map(|text| text.map_or(Value::Null, |text| serde_json::from_str(text).unwrap())).collect(), &ty)
}

fn array(values: Vec<Value>, ty: &DataType) -> ArrayRef {
    let nulls = Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    let items = |value: &Value| match value {
        Value::Array(items) => items.clone(),
        Value::Object(map) => map.iter().map(|(key, value)| serde_json::json!({"key": key, "value": value})).collect(),
        _ => Vec::new(),
    };
    let offsets = || OffsetBuffer::from_lengths(values.iter().map(|value| items(value).len()));
    let flattened = |item: &Field| array(values.iter().flat_map(items).collect(), item.data_type());
    match ty {
        DataType::Struct(fields) => {
            let column = |field: &Arc<Field>| {
                array(values.iter().map(|value| value[field.name()].clone()).collect(), field.data_type())
            };
            Arc::new(StructArray::new(fields.clone(), fields.iter().map(column).collect(), nulls))
        }
        DataType::List(item) => Arc::new(ListArray::new(item.clone(), offsets(), flattened(item), nulls)),
        DataType::Map(entry, _) => {
            Arc::new(MapArray::new(entry.clone(), offsets(), flattened(entry).to_data().into(), nulls, false))
        }
        _ => {
            let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let texts = StringArray::from_iter(values.iter().map(|value| (!value.is_null()).then(|| text(value))));
            arrow_cast::cast(&texts, ty).unwrap()
        }
    }
}
