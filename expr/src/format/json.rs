//! Reads JSON, and prints it as `jsonb` does.

use crate::{Error, Json, Numeric, Result, error, interrupt};

pub fn parse_json(text: &str) -> Result<Json> {
    Reader { rest: text, convert: true }.document()
}

/// The `json` type keeps its text, so it takes escapes and numbers that `jsonb` cannot hold.
pub fn validate(text: &str) -> Result<()> {
    Reader { rest: text, convert: false }.document().map(drop)
}

struct Reader<'a> {
    rest: &'a str,
    convert: bool,
}

fn invalid(detail: impl Into<String>) -> Error {
    error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json").with_detail(detail)
}

impl<'a> Reader<'a> {
    fn document(mut self) -> Result<Json> {
        let value = self.value(0)?;
        self.skip_space();
        if self.rest.is_empty() { Ok(value) } else { Err(self.unexpected("end of input")) }
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
    }

    fn eat(&mut self, mark: char) -> bool {
        self.skip_space();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn unexpected(&self, expected: &str) -> Error {
        invalid(match self.rest.chars().next() {
            Some(found) => format!("Expected {expected}, but found \"{found}\"."),
            None => "The input string ended unexpectedly.".to_owned(),
        })
    }

    fn value(&mut self, depth: usize) -> Result<Json> {
        interrupt::point();
        Json::check_level(depth)?;
        if self.eat('[') {
            Ok(Json::Array(self.items(']', |reader| reader.value(depth + 1))?))
        } else if self.eat('{') {
            Ok(Json::object(self.items('}', |reader| reader.member(depth + 1))?))
        } else if self.eat('"') {
            Ok(Json::String(self.string()?))
        } else {
            self.word()
        }
    }

    fn items<T>(&mut self, close: char, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(',') {
                return Err(self.unexpected(&format!("\",\" or \"{close}\"")));
            }
            items.push(crate::with_stack(|| item(self))?);
        }
        Ok(items)
    }

    fn member(&mut self, depth: usize) -> Result<(String, Json)> {
        let key = if self.eat('"') { self.string()? } else { return Err(self.unexpected("string")) };
        if self.eat(':') { Ok((key, self.value(depth)?)) } else { Err(self.unexpected("\":\"")) }
    }

    fn word(&mut self) -> Result<Json> {
        let length =
            self.rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-._".contains(byte)).count();
        Ok(match self.take(length) {
            "" => return Err(self.unexpected("JSON value")),
            "null" => Json::Null,
            "true" => Json::Bool(true),
            "false" => Json::Bool(false),
            word if !is_number(word) => return Err(invalid(format!("Token \"{word}\" is invalid."))),
            word if self.convert => Json::Number(Numeric::parse(word)?),
            _ => Json::Null,
        })
    }

    /// Reads what follows an opening quote.
    fn string(&mut self) -> Result<String> {
        let mut string = String::new();
        loop {
            let plain = self.rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '));
            string.push_str(self.take(plain.ok_or_else(|| invalid("The input string ended unexpectedly."))?));
            match self.take(1).as_bytes()[0] {
                b'"' => return Ok(string),
                b'\\' => string.push(self.escape()?),
                control => return Err(invalid(format!("Character with value 0x{control:02x} must be escaped."))),
            }
        }
    }

    fn escape(&mut self) -> Result<char> {
        let letter = self.rest.chars().next().ok_or_else(|| self.unexpected("an escape"))?;
        self.take(letter.len_utf8());
        if letter != 'u' {
            let position = "\"\\/bfnrt"
                .find(letter)
                .ok_or_else(|| invalid(format!("Escape sequence \"\\{letter}\" is invalid.")))?;
            return Ok(b"\"\\/\x08\x0c\n\r\t"[position].into());
        }
        let mut units = vec![self.code_unit()?];
        if !self.convert {
            return Ok(char::REPLACEMENT_CHARACTER);
        }
        if (0xd800..0xdc00).contains(&units[0]) && self.rest.starts_with("\\u") {
            self.take(2);
            units.push(self.code_unit()?);
        }
        match char::decode_utf16(units).next() {
            Some(Ok('\0')) => Err(error!(UNTRANSLATABLE_CHARACTER, "unsupported Unicode escape sequence")
                .with_detail("\\u0000 cannot be converted to text.")),
            Some(Ok(character)) => Ok(character),
            _ => Err(invalid("Unicode low surrogate must follow a high surrogate.")),
        }
    }

    fn code_unit(&mut self) -> Result<u16> {
        let digits = self.rest.get(..4).filter(|digits| !digits.starts_with('+'));
        let unit = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok());
        let unit = unit.ok_or_else(|| invalid("\"\\u\" must be followed by four hexadecimal digits."))?;
        self.take(4);
        Ok(unit)
    }
}

fn is_number(word: &str) -> bool {
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    let runs = [whole, fraction, exponent.strip_prefix(['+', '-']).unwrap_or(exponent)];
    runs.iter().all(|run| !run.is_empty() && run.bytes().all(|digit| digit.is_ascii_digit()))
        && (whole == "0" || !whole.starts_with('0'))
}

pub fn write_json(json: &Json, out: &mut Vec<u8>) {
    fn list<T>(marks: &[u8; 2], items: &[T], out: &mut Vec<u8>, write: impl Fn(&T, &mut Vec<u8>)) {
        out.push(marks[0]);
        for (position, item) in items.iter().enumerate() {
            out.extend_from_slice(if position > 0 { b", " } else { b"" });
            crate::with_stack(|| write(item, out));
        }
        out.push(marks[1]);
    }
    match json {
        Json::Null => out.extend_from_slice(b"null"),
        Json::Bool(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
        Json::Number(number) => number.write(out),
        Json::String(string) => write_json_string(string, out),
        Json::Array(items) => list(b"[]", items, out, write_json),
        Json::Object(members) => list(b"{}", members, out, |(key, value), out| {
            write_json_string(key, out);
            out.extend_from_slice(b": ");
            write_json(value, out);
        }),
    }
}

/// Quotes and escapes a string.
pub fn write_json_string(string: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    for byte in string.bytes() {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            8..=10 | 12 | 13 => out.extend_from_slice(&[b'\\', b"btn fr"[usize::from(byte - 8)]]),
            ..b' ' => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
