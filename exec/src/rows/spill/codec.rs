//! Batches as bytes. Only the process that wrote them reads them, so the form may change at any time.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec, pod_read_unaligned};
use bytes::{Buf, BufMut, Bytes};
use veer_expr::{
    Array, Batch, Bound, Data, Dimension, Error, Interval, Json, Numeric, Range, Result, Strings, Value, Vector, View,
    with_stack,
};

pub fn encode(batch: &Batch, out: &mut Vec<u8>) {
    for column in &batch.columns {
        let Vector { data, valid } = column.flatten();
        out.put_u8(valid.is_some().into());
        out.put_slice(valid.as_deref().map_or(&[], cast_slice));
        let mut put = |tag: u8, bytes: &[u8]| {
            out.put_u8(tag);
            out.put_slice(bytes);
        };
        match &data {
            Data::Bool(values) => put(0, cast_slice(values)),
            Data::I32(values) => put(1, cast_slice(values)),
            Data::I64(values) => put(2, cast_slice(values)),
            Data::I128(values) => put(3, cast_slice(values)),
            Data::F64(values) => put(4, cast_slice(values)),
            Data::Bytes(strings) => {
                put(5, &[]);
                encode_strings(strings, out);
            }
            Data::Boxed(values) => {
                put(6, &[]);
                values.iter().for_each(|value| encode_value(value, out));
            }
        }
    }
}

/// The views, which point into one block, and then that block.
fn encode_strings(strings: &Strings, out: &mut Vec<u8>) {
    let mut end = 0;
    for view in strings.views.iter() {
        let moved = if view.is_inline() { *view } else { View::new(strings.resolve(view), 0, end) };
        end += if view.is_inline() { 0 } else { view.length() as u32 };
        out.put_u128_ne(moved.bits());
    }
    out.put_u32_ne(end);
    strings.views.iter().filter(|view| !view.is_inline()).for_each(|view| out.put_slice(strings.resolve(view)));
}

pub fn decode(mut bytes: Bytes, rows: usize) -> Result<Batch> {
    fn numbers<T: Pod>(bytes: &mut Bytes, rows: usize) -> Vec<T> {
        pod_collect_to_vec(&bytes.split_to(rows * size_of::<T>()))
    }
    let flags = |bytes: &mut Bytes| bytes.split_to(rows).iter().map(|&flag| flag != 0).collect::<Vec<_>>();
    let mut columns = Vec::new();
    while bytes.has_remaining() {
        let valid = (bytes.get_u8() != 0).then(|| flags(&mut bytes).into());
        let data: Data = match bytes.get_u8() {
            0 => flags(&mut bytes).into(),
            1 => numbers::<i32>(&mut bytes, rows).into(),
            2 => numbers::<i64>(&mut bytes, rows).into(),
            3 => numbers::<i128>(&mut bytes, rows).into(),
            4 => numbers::<f64>(&mut bytes, rows).into(),
            5 => {
                let views = bytes.split_to(rows * size_of::<View>());
                let views = views.chunks_exact(size_of::<View>()).map(|view| View::from_bits(pod_read_unaligned(view)));
                let length = bytes.get_u32_ne() as usize;
                Strings { views: views.collect(), blocks: Arc::new([bytes.split_to(length)]) }.into()
            }
            _ => decode_values(&mut bytes, rows)?.into(),
        };
        columns.push(Vector { data, valid }.into());
    }
    Ok(Batch::new(columns, rows))
}

fn put_header(out: &mut Vec<u8>, tag: u8, number: usize) {
    out.put_u8(tag);
    out.put_u64_ne(number as u64);
}

fn put_bytes(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    put_header(out, tag, bytes.len());
    out.put_slice(bytes);
}

/// A tag and a count, and then the contents.
fn encode_value(value: &Value, out: &mut Vec<u8>) {
    let all =
        |values: &[Value], out: &mut Vec<u8>| with_stack(|| values.iter().for_each(|value| encode_value(value, out)));
    match value {
        Value::Null => put_header(out, 0, 0),
        Value::Bool(value) => put_header(out, 1, (*value).into()),
        Value::Int(value) => put_bytes(out, 2, &value.to_ne_bytes()),
        Value::Float(value) => put_bytes(out, 3, &value.to_ne_bytes()),
        Value::Bytes(bytes) => put_bytes(out, 4, bytes),
        Value::Numeric(number) => match number.parts() {
            Some((units, scale)) => {
                put_header(out, 5, scale.into());
                out.put_i128_ne(units);
            }
            None => put_bytes(out, 6, number.to_string().as_bytes()),
        },
        Value::Interval(Interval { months, days, micros }) => {
            put_header(out, 7, 0);
            out.put_slice(cast_slice(&[i64::from(*months), i64::from(*days), *micros]));
        }
        Value::Record(fields) => {
            put_header(out, 8, fields.len());
            all(fields, out);
        }
        Value::Array(array) => {
            put_header(out, 9, array.elements.len());
            all(&array.elements, out);
            out.put_u8(array.dimensions.len() as u8);
            for dimension in &array.dimensions {
                out.put_u32_ne(dimension.length as u32);
                out.put_i32_ne(dimension.lower_bound);
            }
        }
        Value::Json(json) => {
            put_header(out, 10, 0);
            encode_value(&json_as_value(json), out);
        }
        Value::Range(range) => match &**range {
            Range::Empty => put_header(out, 11, 0),
            Range::Between { lower, upper } => {
                put_header(out, 12, 0);
                for (bound, is_inclusive) in [(lower, range.includes_lower()), (upper, range.includes_upper())] {
                    encode_value(bound.value().unwrap_or(&Value::Null), out);
                    out.put_u8(is_inclusive.into());
                }
            }
        },
    }
}

fn decode_values(bytes: &mut Bytes, count: usize) -> Result<Vec<Value>> {
    with_stack(|| (0..count).map(|_| decode_value(bytes)).collect())
}

fn decode_value(bytes: &mut Bytes) -> Result<Value> {
    let (tag, number) = (bytes.get_u8(), bytes.get_u64_ne() as usize);
    Ok(match tag {
        0 => Value::Null,
        1 => Value::Bool(number != 0),
        2 => Value::Int(bytes.get_i128_ne()),
        3 => Value::Float(bytes.get_f64_ne()),
        4 => Value::Bytes(bytes.split_to(number)[..].into()),
        5 => Value::Numeric(Numeric::new(bytes.get_i128_ne(), number as u16)),
        6 => Value::Numeric(Numeric::parse(&String::from_utf8_lossy(&bytes.split_to(number)))?),
        7 => {
            let [months, days, micros] = [(); 3].map(|()| bytes.get_i64_ne());
            Value::Interval(Interval { months: months as i32, days: days as i32, micros })
        }
        8 => Value::Record(decode_values(bytes, number)?.into()),
        9 => {
            let elements = decode_values(bytes, number)?;
            let dimensions = 0..bytes.get_u8();
            let dimension = |_| Dimension { length: bytes.get_u32_ne() as usize, lower_bound: bytes.get_i32_ne() };
            Array { elements, dimensions: dimensions.map(dimension).collect() }.into()
        }
        10 => Value::Json(value_as_json(&decode_value(bytes)?).into()),
        11 => Range::Empty.into(),
        12 => {
            let lower = Bound::lower(decode_value(bytes)?, bytes.get_u8() != 0);
            let upper = Bound::upper(decode_value(bytes)?, bytes.get_u8() != 0);
            Range::Between { lower, upper }.into()
        }
        _ => return Err(Error::internal("a spill file is damaged")),
    })
}

/// An object becomes a record of alternating keys and values.
fn json_as_value(json: &Json) -> Value {
    with_stack(|| match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(*value),
        Json::String(text) => Value::text(text),
        Json::Number(number) => Value::Numeric(number.clone()),
        Json::Array(items) => Array::list(items.iter().map(json_as_value).collect()).into(),
        Json::Object(members) => {
            Value::Record(members.iter().flat_map(|(key, value)| [Value::text(key), json_as_value(value)]).collect())
        }
    })
}

fn value_as_json(value: &Value) -> Json {
    let text = |value: &Value| value.as_text().unwrap_or_default().to_owned();
    with_stack(|| match value {
        Value::Bool(value) => Json::Bool(*value),
        Value::Bytes(_) => Json::String(text(value)),
        Value::Numeric(number) => Json::Number(number.clone()),
        Value::Array(array) => Json::Array(array.elements.iter().map(value_as_json).collect()),
        Value::Record(fields) => {
            Json::Object(fields.chunks(2).map(|pair| (text(&pair[0]), value_as_json(&pair[1]))).collect())
        }
        _ => Json::Null,
    })
}
