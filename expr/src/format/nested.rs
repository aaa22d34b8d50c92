//! The text forms of arrays and records.

use super::{is_space, parse_text, write_text};
use crate::{Array, Dimension, Environment, Error, Field, Result, SqlType, Value, bail, error};

pub fn parse_array(text: &str, element: &SqlType, env: &Environment) -> Result<Array> {
    let mut reader = ArrayReader { text, rest: text, element, env, elements: Vec::new() };
    let mut declared = Vec::new();
    while reader.eat('[') {
        declared.push(reader.bounds()?);
    }
    if !declared.is_empty() && !reader.eat('=') || !reader.eat('{') {
        return Err(reader.malformed("Array value must start with \"{\" or dimension information."));
    }
    let lengths = reader.level(1)?;
    if !reader.rest.trim_matches(is_space).is_empty() {
        return Err(reader.malformed("Junk after closing right brace."));
    }
    if declared.is_empty() {
        declared = lengths.iter().map(|&length| Dimension { length, lower_bound: 1 }).collect();
    } else if !declared.iter().map(|dimension| dimension.length).eq(lengths) {
        return Err(reader.malformed("Specified array dimensions do not match array contents."));
    }
    Ok(if reader.elements.is_empty() {
        Array::default()
    } else {
        Array { elements: reader.elements, dimensions: declared }
    })
}

struct ArrayReader<'a> {
    text: &'a str,
    rest: &'a str,
    element: &'a SqlType,
    env: &'a Environment,
    elements: Vec<Value>,
}

impl ArrayReader<'_> {
    fn malformed(&self, detail: &str) -> Error {
        error!(INVALID_TEXT_REPRESENTATION, "malformed array literal: \"{}\"", self.text).with_detail(detail)
    }

    fn eat(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_start_matches(is_space);
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    /// Reads what follows the bracket of `[2:5]`.
    fn bounds(&mut self) -> Result<Dimension> {
        let (inside, rest) = self.rest.split_once(']').unwrap_or_default();
        let (lower, upper) = inside.split_once(':').unwrap_or(("1", inside));
        let (Ok(lower_bound), Ok(upper)) = (lower.parse::<i32>(), upper.parse::<i32>()) else {
            return Err(self.malformed("\"[\" must introduce explicitly-specified array dimensions."));
        };
        if upper < lower_bound {
            bail!(ARRAY_SUBSCRIPT_ERROR, "upper bound cannot be less than lower bound");
        }
        self.rest = rest;
        Ok(Dimension { length: upper.abs_diff(lower_bound) as usize + 1, lower_bound })
    }

    /// Reads what follows an opening brace, and gives the lengths of its dimensions.
    fn level(&mut self, depth: usize) -> Result<Vec<usize>> {
        Array::check_dimensions(depth)?;
        let (mut length, mut inner) = (0, Vec::new());
        while !self.eat('}') {
            if length > 0 && !self.eat(',') {
                return Err(self.malformed("Expected \",\" or \"}\"."));
            }
            let lengths = if self.eat('{') { self.level(depth + 1)? } else { self.item().map(|()| Vec::new())? };
            if length > 0 && lengths != inner {
                return Err(self.malformed("Multidimensional arrays must have sub-arrays with matching dimensions."));
            }
            (length, inner) = (length + 1, lengths);
        }
        inner.insert(0, length);
        Ok(inner)
    }

    fn item(&mut self) -> Result<()> {
        let quoted = self.eat('"');
        // Spaces at the end are dropped, but not those within `protected`.
        let (mut item, mut protected) = (String::new(), 0);
        let mut characters = self.rest.chars();
        loop {
            self.rest = characters.as_str();
            match characters.next() {
                None => return Err(self.malformed("Unexpected end of input.")),
                Some('\\') => {
                    item.extend(characters.next());
                    protected = item.len();
                }
                Some('"') if quoted => break self.rest = characters.as_str(),
                Some(',' | '}') if !quoted && !item.is_empty() => {
                    break item.truncate(item.trim_end_matches(is_space).len().max(protected));
                }
                Some(mark @ ('"' | '{' | ',' | '}')) if !quoted => {
                    return Err(self.malformed(&format!("Unexpected \"{mark}\" character.")));
                }
                Some(character) => item.push(character),
            }
        }
        let is_null = !quoted && protected == 0 && item.eq_ignore_ascii_case("null");
        self.elements.push(if is_null { Value::Null } else { parse_text(&item, self.element, self.env)? });
        Ok(())
    }
}

pub fn parse_oidvector(text: &str) -> Result<Array> {
    let oids = text.split_whitespace().map(|oid| super::parse_integer(oid, &SqlType::Oid).map(Value::int));
    let mut vector = Array::list(oids.collect::<Result<_>>()?);
    vector.dimensions.iter_mut().for_each(|dimension| dimension.lower_bound = 0);
    Ok(vector)
}

pub fn write_array(array: &Array, element: &SqlType, env: &Environment, out: &mut Vec<u8>) {
    if *element == SqlType::Reg(crate::Reg::VectorItem) {
        let oids: Vec<_> = array.elements.iter().map(|oid| super::to_text(oid, element, env)).collect();
        return out.extend_from_slice(oids.join(" ").as_bytes());
    }
    if array.dimensions.iter().any(|dimension| dimension.lower_bound != 1) {
        for dimension in &array.dimensions {
            out.extend_from_slice(format!("[{}:{}]", dimension.lower_bound, dimension.upper_bound()).as_bytes());
        }
        out.push(b'=');
    }
    write_level(&array.elements, &array.dimensions, element, env, out);
}

fn write_level(elements: &[Value], dimensions: &[Dimension], ty: &SqlType, env: &Environment, out: &mut Vec<u8>) {
    let inner = dimensions.get(1..).unwrap_or_default();
    out.push(b'{');
    for (position, chunk) in elements.chunks(inner.iter().map(|dimension| dimension.length).product()).enumerate() {
        out.extend((position > 0).then_some(b','));
        if !inner.is_empty() {
            write_level(chunk, inner, ty, env, out);
        } else if chunk[0].is_null() {
            out.extend_from_slice(b"NULL");
        } else {
            let start = out.len();
            write_text(&chunk[0], ty, env, out);
            if out[start..].eq_ignore_ascii_case(b"null") || needs_quotes(&out[start..], b"{}") {
                quote(out, start, |_| b'\\');
            }
        }
    }
    out.push(b'}');
}

pub(super) fn needs_quotes(text: &[u8], brackets: &[u8]) -> bool {
    text.is_empty()
        || text.iter().any(|byte| b"\"\\,".contains(byte) || brackets.contains(byte) || is_space((*byte).into()))
}

/// Quotes what `out` holds from `start` on, with `escape`'s byte before each quote and backslash.
pub(super) fn quote(out: &mut Vec<u8>, start: usize, escape: fn(u8) -> u8) {
    let text = out.split_off(start);
    out.push(b'"');
    for byte in text {
        out.extend(matches!(byte, b'"' | b'\\').then(|| escape(byte)));
        out.push(byte);
    }
    out.push(b'"');
}

pub fn write_record(values: &[Value], fields: &[Field], env: &Environment, out: &mut Vec<u8>) {
    out.push(b'(');
    for (position, (value, field)) in values.iter().zip(fields).enumerate() {
        out.extend((position > 0).then_some(b','));
        let start = out.len();
        write_text(value, &field.ty, env, out);
        if !value.is_null() && needs_quotes(&out[start..], b"()") {
            quote(out, start, |byte| byte);
        }
    }
    out.push(b')');
}

pub fn parse_record(text: &str, fields: &[Field], env: &Environment) -> Result<Value> {
    if fields.is_empty() {
        return Err(Error::unsupported("input of anonymous composite types"));
    }
    let malformed = || error!(INVALID_TEXT_REPRESENTATION, "malformed record literal: \"{text}\"");
    let mut characters = text.trim_matches(is_space).strip_prefix('(').ok_or_else(malformed)?.chars().peekable();
    let mut values = Vec::new();
    for (position, field) in fields.iter().enumerate() {
        let (mut item, mut quoted) = (None::<String>, false);
        let end = loop {
            match characters.next().ok_or_else(malformed)? {
                end @ (',' | ')') if !quoted => break end,
                '\\' => item.get_or_insert_default().extend(characters.next()),
                '"' if quoted && characters.next_if_eq(&'"').is_some() => item.get_or_insert_default().push('"'),
                '"' => (item, quoted) = (Some(item.unwrap_or_default()), !quoted),
                character => item.get_or_insert_default().push(character),
            }
        };
        if (end == ')') != (position + 1 == fields.len()) {
            return Err(malformed());
        }
        values.push(item.map_or(Ok(Value::Null), |item| parse_text(&item, &field.ty, env))?);
    }
    characters.next().map_or(Ok(Value::Record(values.into())), |_| Err(malformed()))
}
