//! Making documents of SQL values. Each is written as `json`, with PostgreSQL's spacing, and a `jsonb` is read from that.

use super::{both, texts};
use crate::format::{DateStyle, Styles, parse_json, to_text, write_json_string, write_text};
use crate::functions::adapter::{Call, Context, Fold, Rest, Typed, fold, rowwise};
use crate::functions::statistics::Collected;
use crate::functions::{Kind, Param, Registry};
use crate::{Array, Dimension, Environment, Error, Json, Result, SqlState, SqlType, Value, bail, error, with_stack};

pub fn register(functions: &mut Registry) {
    let untyped = |call: &Call| {
        let problem =
            || error!(DATATYPE_MISMATCH, "could not determine polymorphic type because input has type unknown");
        (*call.args[0].ty() == SqlType::Unknown && call.name != "json_scalar").then(|| Err(problem()))
    };
    let convert = || rowwise(|context: &Context, of: Typed| document(context, |out| out.value(&of.value, of.ty)));
    for (ty, name) in [(SqlType::Json, "to_json"), (SqlType::Jsonb, "to_jsonb"), (SqlType::Json, "json_scalar")] {
        functions
            .scalar(name, "Converts a value. Arrays become arrays, and records objects.")
            .overload(convert().takes([Param::Uncast]).returns(ty).safe_when(reads_no_json).special(untyped));
    }
    let spread = |context: &Context, of: Typed, pretty: bool| {
        document(context, |out| out.separated(&of.value, of.ty, if pretty { ",\n " } else { "," }))
    };
    for (name, param) in [("array_to_json", Param::Array), ("row_to_json", Param::NonArray)] {
        let flat = |call: &Call| match call.args[0].ty() {
            SqlType::Array(_) | SqlType::Record(_) => None,
            ty => Some(Err(error!(UNDEFINED_FUNCTION, "function {}({ty}) does not exist", call.name))),
        };
        let spread = rowwise(spread)
            .takes([param, SqlType::Bool.into()])
            .returns(SqlType::Json)
            .safe_when(reads_no_json)
            .special(flat);
        functions
            .scalar(name, "Like `to_json`, optionally with a line for each item.")
            .overload(spread)
            .defaults(&["false"]);
    }
    for (ty, name) in both!("build_array") {
        functions
            .scalar(name, "An array of the arguments.")
            .overload(
                rowwise(|context: &Context, Rest(items): Rest| array(context, &items))
                    .returns(ty.clone())
                    .safe_when(reads_no_json),
            )
            .overload(rowwise(|context: &Context| array(context, &[])).returns(ty));
    }
    for (ty, name) in both!("build_object") {
        let has_constant_keys = |call: &Call| {
            let is_good = |pair: &[crate::Expr]| {
                pair.len() == 2 && pair[0].ty().is_string() && pair[0].as_literal().is_some_and(|key| !key.is_null())
            };
            reads_no_json(call) && call.args.chunks(2).all(is_good)
        };
        functions
            .scalar(name, "An object of alternating keys and values.")
            .overload(
                rowwise(|context: &Context, Rest(items): Rest| object(context, &items, Style::PLAIN))
                    .returns(ty.clone())
                    .safe_when(has_constant_keys),
            )
            .overload(rowwise(|context: &Context| object(context, &[], Style::PLAIN)).returns(ty));
    }
    for (ty, name) in both!("object") {
        functions
            .scalar(name, "An object of strings: from alternating keys and values, or from an array of each.")
            .overload(rowwise(object_of_pairs).takes([texts()]).returns(ty.clone()))
            .overload(rowwise(object_of_lists).takes([texts(), texts()]).returns(ty));
    }
    for (names, absent) in [(both!("agg"), false), (both!("agg_strict"), true)] {
        for (ty, name) in names {
            let description =
                if absent { "An array of the values that are not NULL." } else { "An array of the values." };
            let finish = fold(move |all: Collected, context| aggregated_array(context, &all.0, absent));
            functions.aggregate(name, description).overload(finish.takes([Param::Any]).returns(ty));
        }
    }
    for (names, absent, unique, description) in [
        (both!("object_agg"), false, false, "An object of the keys and values."),
        (both!("object_agg_strict"), true, false, "An object of the keys whose values are not NULL."),
        (both!("object_agg_unique"), false, true, "An object of the keys and values, which refuses a repeated key."),
        (both!("object_agg_unique_strict"), true, true, "Both unique and strict."),
    ] {
        for (ty, name) in names {
            let finish = fold(move |Pairs(values), context| {
                let items: Vec<_> = values
                    .into_iter()
                    .zip(context.types.iter().cycle())
                    .map(|(value, ty)| Typed { value, ty })
                    .collect();
                (!items.is_empty()).then(|| object(context, &items, Style { padded: true, absent, unique }))
            });
            functions.aggregate(name, description).overload(finish.takes([Param::Any, Param::Any]).returns(ty));
        }
    }
    for (ty, name) in [(SqlType::Json, "variadic_json_build_array"), (SqlType::Jsonb, "variadic_jsonb_build_array")] {
        let build = |context: &Context, items: &Array| array(context, &spread_items(context, items));
        functions.define(name, Kind::Internal, "The call with VARIADIC.").overload(rowwise(build).returns(ty));
    }
    for (ty, name) in [(SqlType::Json, "variadic_json_build_object"), (SqlType::Jsonb, "variadic_jsonb_build_object")] {
        let build = |context: &Context, items: &Array| object(context, &spread_items(context, items), Style::PLAIN);
        functions.define(name, Kind::Internal, "The call with VARIADIC.").overload(rowwise(build).returns(ty));
    }
    let standard_object = |context: &Context, absent: bool, unique: bool, Rest(items): Rest| {
        object(context, &items, Style { padded: false, absent, unique })
    };
    for (ty, name) in [(SqlType::Json, "standard_json_object"), (SqlType::Jsonb, "standard_jsonb_object")] {
        functions
            .define(name, Kind::Internal, "`JSON_OBJECT(key: value)`")
            .overload(rowwise(standard_object).returns(ty));
    }
    let standard_array = |context: &Context, Rest(mut items): Rest| {
        items.retain(|item| !item.value.is_null());
        array(context, &items)
    };
    for (ty, name) in [(SqlType::Json, "standard_json_array"), (SqlType::Jsonb, "standard_jsonb_array")] {
        functions.define(name, Kind::Internal, "`JSON_ARRAY(value)`").overload(rowwise(standard_array).returns(ty));
    }
}

/// The elements of a call's only argument.
fn spread_items<'a>(context: &'a Context, array: &Array) -> Vec<Typed<'a>> {
    let ty = context.types[0].element().unwrap_or(&SqlType::Text);
    array.elements.iter().map(|value| Typed { value: value.clone(), ty }).collect()
}

/// `json` may hold an escape that `jsonb` refuses.
fn reads_no_json(call: &Call) -> bool {
    fn has_json(ty: &SqlType) -> bool {
        *ty == SqlType::Json
            || ty.element().is_some_and(has_json)
            || ty.fields().iter().any(|field| has_json(&field.ty))
    }
    call.ty == SqlType::Json || !call.args.iter().any(|arg| has_json(arg.ty()))
}

struct Writer<'a> {
    text: Vec<u8>,
    env: &'a Environment,
}

fn document(context: &Context, write: impl FnOnce(&mut Writer)) -> Result<Value> {
    let mut writer = Writer { text: Vec::new(), env: &context.env };
    write(&mut writer);
    Ok(match context.ty {
        SqlType::Jsonb => Value::Json(parse_json(&String::from_utf8_lossy(&writer.text))?.into()),
        _ => Value::Bytes(writer.text.into()),
    })
}

impl Writer<'_> {
    fn put(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    fn list<T>(
        &mut self,
        [open, between, close]: [&str; 3],
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T),
    ) {
        self.put(open);
        for (position, item) in items.into_iter().enumerate() {
            self.put(if position > 0 { between } else { "" });
            with_stack(|| write(self, item));
        }
        self.put(close);
    }

    fn value(&mut self, value: &Value, ty: &SqlType) {
        self.separated(value, ty, ",");
    }

    /// `between` goes between the items at the top.
    fn separated(&mut self, value: &Value, ty: &SqlType, between: &str) {
        match value {
            Value::Null => self.put("null"),
            Value::Array(array) => self.array(&array.elements, &array.dimensions, ty.element().unwrap_or(ty), between),
            Value::Record(values) => {
                self.list(["{", between, "}"], ty.fields().iter().zip(values.iter()), |out, (field, value)| {
                    write_json_string(&field.name, &mut out.text);
                    out.put(":");
                    out.value(value, &field.ty);
                })
            }
            _ if matches!(ty, SqlType::Json | SqlType::Jsonb) => write_text(value, ty, self.env, &mut self.text),
            _ => {
                let text = scalar_text(value, ty, self.env);
                let is_number = (ty.is_integer()
                    || matches!(ty.unmodified(), SqlType::Numeric | SqlType::Float4 | SqlType::Float8))
                    && text.ends_with(|last: char| last.is_ascii_digit());
                if is_number || *ty == SqlType::Bool {
                    self.put(&text)
                } else {
                    write_json_string(&text, &mut self.text)
                }
            }
        }
    }

    fn array(&mut self, elements: &[Value], dimensions: &[Dimension], ty: &SqlType, between: &str) {
        let rows = elements.chunks(dimensions.first().map_or(1, |first| elements.len() / first.length));
        self.list(["[", between, "]"], rows, |out, row| match dimensions {
            [_] => out.value(&row[0], ty),
            _ => out.array(row, &dimensions[1..], ty, ","),
        });
    }
}

/// Timestamps are in the form of XML Schema.
fn scalar_text(value: &Value, ty: &SqlType, env: &Environment) -> String {
    if env.styles.date != DateStyle::Iso {
        let styles = Styles { date: DateStyle::Iso, ..env.styles };
        return scalar_text(value, ty, &Environment { styles, ..env.clone() });
    }
    let text = value.as_bool().map_or_else(|| to_text(value, ty, env), |truth| truth.to_string());
    if !matches!(ty, SqlType::Timestamp | SqlType::Timestamptz) {
        return text;
    }
    let mut text = text.replacen(' ', "T", 1);
    let end = text.find(' ').unwrap_or(text.len());
    if *ty == SqlType::Timestamptz && text[end - 3..].starts_with(['+', '-']) {
        text.insert_str(end, ":00");
    }
    text
}

fn array(context: &Context, items: &[Typed]) -> Result<Value> {
    document(context, |out| out.list(["[", ", ", "]"], items, |out, item| out.value(&item.value, item.ty)))
}

fn aggregated_array(context: &Context, values: &[Value], absent: bool) -> Option<Result<Value>> {
    let write = |out: &mut Writer| {
        let kept = values.iter().filter(|value| !absent || !value.is_null()).enumerate();
        out.list(["[", ", ", "]"], kept, |out, (position, value)| {
            out.put(if position > 0 && matches!(value, Value::Array(_) | Value::Record(_)) { "\n " } else { "" });
            out.value(value, &context.types[0]);
        });
    };
    (!values.is_empty()).then(|| document(context, write))
}

#[derive(Clone, Copy)]
struct Style {
    /// With spaces inside the braces.
    padded: bool,
    /// Without the members whose values are NULL.
    absent: bool,
    unique: bool,
}

impl Style {
    const PLAIN: Style = Style { padded: false, absent: false, unique: false };
}

fn object(context: &Context, items: &[Typed], style: Style) -> Result<Value> {
    let (pairs, []) = items.as_chunks() else {
        bail!(INVALID_PARAMETER_VALUE, "argument list must have even number of elements")
    };
    let (mut members, mut seen) = (Vec::new(), foldhash::HashSet::default());
    for [key, value] in pairs {
        if key.value.is_null() {
            let state = if context.ty == SqlType::Json {
                SqlState::NULL_VALUE_NOT_ALLOWED
            } else {
                SqlState::INVALID_PARAMETER_VALUE
            };
            return Err(Error::new(state, "null value not allowed for object key"));
        }
        if matches!(key.ty, SqlType::Array(_) | SqlType::Record(_) | SqlType::Json | SqlType::Jsonb) {
            bail!(INVALID_PARAMETER_VALUE, "key value must be scalar, not array, composite, or json");
        }
        let key = scalar_text(&key.value, key.ty, &context.env);
        if style.unique && !seen.insert(key.clone()) {
            bail!(DUPLICATE_JSON_OBJECT_KEY_VALUE, "duplicate JSON object key value: \"{key}\"");
        }
        if !style.absent || !is_absent(value, &context.ty) {
            members.push((key, value));
        }
    }
    document(context, |out| {
        out.list(if style.padded { ["{ ", ", ", " }"] } else { ["{", ", ", "}"] }, members, |out, (key, value)| {
            write_json_string(&key, &mut out.text);
            out.put(" : ");
            out.value(&value.value, value.ty);
        })
    })
}

/// In a `jsonb` object, a JSON `null` counts as one too.
fn is_absent(member: &Typed, object: &SqlType) -> bool {
    match (&member.value, member.ty) {
        (Value::Null, _) => true,
        _ if *object != SqlType::Jsonb => false,
        (Value::Json(json), _) => **json == Json::Null,
        (text, SqlType::Json) => text.as_text().is_some_and(|text| text.trim_ascii() == "null"),
        _ => false,
    }
}

fn object_of_strings<'a>(context: &Context, strings: impl Iterator<Item = &'a Value>) -> Result<Value> {
    let items: Vec<_> = strings.map(|value| Typed { value: value.clone(), ty: &SqlType::Text }).collect();
    if items.iter().step_by(2).any(|key| key.value.is_null()) {
        bail!(NULL_VALUE_NOT_ALLOWED, "null value not allowed for object key");
    }
    object(context, &items, Style::PLAIN)
}

fn object_of_pairs(context: &Context, pairs: &Array) -> Result<Value> {
    if !matches!(pairs.dimensions[..], [] | [_] | [_, Dimension { length: 2, .. }]) || pairs.elements.len() % 2 == 1 {
        bail!(ARRAY_SUBSCRIPT_ERROR, "array must have even number of elements, or two columns");
    }
    object_of_strings(context, pairs.elements.iter())
}

fn object_of_lists(context: &Context, keys: &Array, values: &Array) -> Result<Value> {
    if keys.dimensions.len().max(values.dimensions.len()) > 1 || keys.elements.len() != values.elements.len() {
        bail!(ARRAY_SUBSCRIPT_ERROR, "mismatched array dimensions");
    }
    object_of_strings(context, keys.elements.iter().zip(&values.elements).flat_map(|(key, value)| [key, value]))
}

/// Keys and values in turn.
#[derive(Default)]
struct Pairs(Vec<Value>);

impl Fold for Pairs {
    type Input = (Option<Value>, Option<Value>);
    type Partial = Vec<Value>;
    const ORDER_SENSITIVE: bool = true;
    const RETAINS: bool = true;

    fn add(&mut self, (key, value): Self::Input) -> Result<()> {
        self.0.extend([key, value].map(Option::unwrap_or_default));
        Ok(())
    }

    fn merge(&mut self, pairs: Vec<Value>) -> Result<()> {
        self.0.extend(pairs);
        Ok(())
    }

    fn into_partial(self) -> Vec<Value> {
        self.0
    }
}
