//! Converts cells to values.

use std::borrow::Cow;

use serde_json::value::RawValue;
use veer_expr::format::{parse_json, parse_text};
use veer_expr::{
    Array, Environment, Error, Numeric, Result, SqlType, StringsBuilder, Value, Vector, VectorBuilder, error,
};

use super::evidence::{boolean, is_null_word};
use super::moments::{self, Moment, Order};
use super::name::Syntax;
use super::numbers::{self, Style};
use super::options::TextOptions;
use crate::error::corrupt;
use crate::types::text::without_nul;

const POWERS_OF_TEN: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// How a column's cells are read.
#[derive(Clone, PartialEq)]
pub enum Reading {
    /// It has no value.
    Null,
    Text,
    Bool,
    Number(SqlType, Style),
    Moment(SqlType, Order),
    Time,
    Document,
    List(Box<Reading>),
    /// With the reading that its values suggest, which tells what their separators mean.
    Declared(SqlType, Box<Reading>),
}

/// The place of a cell among those that were given, and what is wrong with it.
pub type BadCell = (usize, Error);

impl Reading {
    pub fn ty(&self) -> SqlType {
        match self {
            Reading::Null => SqlType::Unknown,
            Reading::Text => SqlType::Text,
            Reading::Bool => SqlType::Bool,
            Reading::Number(ty, _) | Reading::Moment(ty, _) | Reading::Declared(ty, _) => ty.clone(),
            Reading::Time => SqlType::Time,
            Reading::Document => SqlType::Jsonb,
            Reading::List(element) => SqlType::array(element.ty()),
        }
    }

    /// An empty cell is NULL.
    pub fn vector<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = &'a [u8]>,
        options: &TextOptions,
    ) -> Result<Vector, BadCell> {
        let is_csv = options.syntax == Syntax::Csv;
        let slow = |cell: &[u8]| self.value(cell, options);
        let integer = |value: &Value| value.as_int().unwrap_or(0);
        match self {
            Reading::Text => strings(cells, options),
            Reading::Number(SqlType::Int8, _) => flat(cells, numbers::plain_integer, slow, |it| integer(it) as i64),
            Reading::Number(SqlType::Float8, Style::Point) => {
                let fast = |cell: &[u8]| match numbers::plain_decimal(cell) {
                    Some((digits, scale)) => Some(digits as f64 / POWERS_OF_TEN[scale]),
                    None => std::str::from_utf8(cell).ok()?.parse().ok(),
                };
                flat(cells, fast, slow, |value| if let Value::Float(value) = value { *value } else { 0.0 })
            }
            Reading::Moment(SqlType::Date, _) if is_csv && options.moment_formats.is_empty() => {
                flat(cells, |cell| moments::plain_date(cell).map(|days| days as i32), slow, |it| integer(it) as i32)
            }
            _ => {
                let mut values = VectorBuilder::with_capacity(self.ty().physical(), cells.len());
                for (place, cell) in cells.enumerate() {
                    values.push(&slow(cell).map_err(|error| (place, error))?);
                }
                Ok(values.finish())
            }
        }
    }

    fn value(&self, cell: &[u8], options: &TextOptions) -> Result<Value> {
        let written = std::str::from_utf8(cell).map_err(corrupt)?;
        let is_json = options.syntax == Syntax::Json;
        match self {
            _ if cell.is_empty() || is_json && written == "null" => Ok(Value::Null),
            Reading::Document | Reading::Declared(SqlType::Jsonb, _) => Ok(Value::Json(parse_json(written)?.into())),
            Reading::Declared(SqlType::Json, _) => parse_text(written, &SqlType::Json, &Environment::default()),
            Reading::Declared(SqlType::Array(element), _) if is_json => {
                Reading::List(Reading::Declared(SqlType::clone(element), Reading::Text.into()).into())
                    .value(cell, options)
            }
            Reading::List(element) => {
                let items: Vec<&RawValue> = serde_json::from_str(written).map_err(|_| self.misfit(written))?;
                let values = items.iter().map(|item| element.value(item.get().as_bytes(), options));
                Ok(Array::list(values.collect::<Result<_>>()?).into())
            }
            _ => {
                let text = if is_json { unquoted(written)? } else { written.into() };
                self.scalar(&without_nul(&text), options)
            }
        }
    }

    fn scalar(&self, written: &str, options: &TextOptions) -> Result<Value> {
        let text = written.trim_ascii();
        let value = match self {
            Reading::Text => Some(Value::text(written)),
            Reading::Declared(ty, _) if ty.is_string() => return parse_text(written, ty, &Environment::default()),
            _ if text.is_empty() || is_null_word(text.as_bytes()) => Some(Value::Null),
            Reading::Bool => boolean(text.as_bytes()).map(Value::Bool),
            Reading::Time => moments::time_of_day(text.as_bytes()).map(Value::int),
            Reading::Number(ty, style) => match (ty, plain_number(text, *style)) {
                (SqlType::Int8, plain) => plain.parse::<i64>().ok().map(Value::int),
                (SqlType::Float8, plain) => plain.parse().ok().map(Value::Float),
                (_, plain) => Numeric::parse(&plain).ok().map(Value::Numeric),
            },
            Reading::Moment(ty, order) => moment(text, *order, options).map(|moment| in_type(moment, ty)),
            Reading::Declared(ty, suggested) => return declared(text, ty, suggested, options),
            Reading::Null | Reading::Document | Reading::List(_) => None,
        };
        value.ok_or_else(|| self.misfit(written))
    }

    fn misfit(&self, text: &str) -> Error {
        let start = &text[..text.floor_char_boundary(100)];
        error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type {}: \"{start}\"", self.ty())
    }
}

fn plain_number(text: &str, style: Style) -> Cow<'_, str> {
    numbers::number(text, style).map_or(text.into(), |number| number.text)
}

fn moment(text: &str, order: Order, options: &TextOptions) -> Option<Moment> {
    moments::formatted(text.as_bytes(), &options.moment_formats).or_else(|| moments::moment(text.as_bytes(), order))
}

fn in_type(moment: Moment, ty: &SqlType) -> Value {
    match ty {
        SqlType::Date => Value::int(moment.days),
        SqlType::Timestamp => Value::int(Moment { offset: None, ..moment }.timestamp()),
        _ => Value::int(moment.timestamp()),
    }
}

fn declared(text: &str, ty: &SqlType, suggested: &Reading, options: &TextOptions) -> Result<Value> {
    let env = Environment::default();
    if matches!(ty, SqlType::Date | SqlType::Timestamp | SqlType::Timestamptz) {
        let needs_order = moments::may_need_order(text.as_bytes());
        let found = match suggested {
            Reading::Moment(_, order) => moment(text, *order, options),
            _ if needs_order => moments::formatted(text.as_bytes(), &options.moment_formats),
            _ => moment(text, Order::DayFirst, options),
        };
        // SQL would take the month to come first.
        if found.is_some() || needs_order {
            let error =
                || Reading::Moment(ty.clone(), Order::DayFirst).misfit(text).with_hint("Give the option dateformat.");
            return found.map(|moment| in_type(moment, ty)).ok_or_else(error);
        }
    }
    let style = if let Reading::Number(_, style) = suggested { Some(*style) } else { options.number_style };
    match style.filter(|_| ty.category() == veer_expr::Category::Number) {
        Some(style) => parse_text(&plain_number(text, style), ty, &env),
        None => parse_text(text, ty, &env),
    }
}

/// The text of a JSON string, and any other value as it is written.
pub fn unquoted(json: &str) -> Result<Cow<'_, str>> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('\\') => match serde_json::from_str::<String>(json) {
            Ok(text) => Ok(text.into()),
            Err(_) => Err(error!(INVALID_TEXT_REPRESENTATION, "a string has half of a surrogate pair")),
        },
        inner => Ok(inner.unwrap_or(json).into()),
    }
}

fn strings<'a>(cells: impl ExactSizeIterator<Item = &'a [u8]>, options: &TextOptions) -> Result<Vector, BadCell> {
    let (mut strings, mut valid) = (StringsBuilder::with_capacity(cells.len()), Vec::with_capacity(cells.len()));
    for (place, cell) in cells.enumerate() {
        valid.push(!cell.is_empty());
        match std::str::from_utf8(if options.syntax == Syntax::Json { cell } else { &[] }) {
            Ok(json) if !json.is_empty() => {
                strings.push(without_nul(&unquoted(json).map_err(|error| (place, error))?).as_bytes());
            }
            _ => strings.push(cell),
        }
    }
    Ok(Vector::new(strings.finish(), valid.contains(&false).then(|| valid.into())))
}

/// `fast` reads the usual cells, and `slow` the others.
#[inline]
fn flat<'a, T>(
    cells: impl ExactSizeIterator<Item = &'a [u8]>,
    fast: impl Fn(&[u8]) -> Option<T>,
    slow: impl Fn(&[u8]) -> Result<Value>,
    unboxed: impl Fn(&Value) -> T,
) -> Result<Vector, BadCell>
where
    veer_expr::Data: From<Vec<T>>,
{
    let (mut values, mut valid) = (Vec::with_capacity(cells.len()), vec![true; cells.len()]);
    for (place, cell) in cells.enumerate() {
        values.push(match fast(cell) {
            Some(value) => value,
            None => {
                let value = slow(cell).map_err(|error| (place, error))?;
                valid[place] = !value.is_null();
                unboxed(&value)
            }
        });
    }
    Ok(Vector::new(values, valid.contains(&false).then(|| valid.into())))
}
