//! Rewrites an array of objects, or objects that are indented, as JSON Lines.

use std::fmt;
use std::io::{BufRead, Write};

use serde::de::{DeserializeSeed, Deserializer, Error as _, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;
use veer_expr::{Error, Result, error};

use crate::error::in_context;
use crate::file_format::text::plain::{Plain, failure, start_of_text};

const HEAD_BYTES: u64 = 1 << 20;

/// Without the line, which the parser may have seen alone.
pub fn invalid(cause: &serde_json::Error) -> Error {
    let text = cause.to_string();
    let message = text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message);
    if message.contains("unicode code point") {
        let error = error!(CHARACTER_NOT_IN_REPERTOIRE, "it is not UTF-8");
        return error.with_hint("Name the file's encoding with the option encoding, such as 'windows-1252'.");
    }
    let error = error!(INVALID_TEXT_REPRESENTATION, "invalid JSON at column {}: {message}", cause.column());
    match message {
        "expected value" | "invalid number" => {
            error.with_hint("JSON has no NaN, Infinity or comments. Write null for a missing value.")
        }
        _ => error,
    }
}

pub fn needs_lines(text: &Plain) -> Result<bool> {
    let head = text.head(HEAD_BYTES)?;
    let head = head[start_of_text(&head)..].trim_ascii_start();
    let first_line = head.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    Ok(head.starts_with(b"[") || head.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(first_line).is_err())
}

struct Lines<'a> {
    output: &'a mut dyn Write,
    rows: u64,
    failure: Option<Error>,
}

impl Lines<'_> {
    fn write(&mut self, row: &RawValue) -> Result<()> {
        self.rows += 1;
        if !row.get().starts_with('{') {
            return Err(error!(INVALID_TEXT_REPRESENTATION, "its row {} is not an object", self.rows));
        }
        // No string holds a line end as it is.
        for part in row.get().split(['\r', '\n']) {
            self.output.write_all(part.trim_ascii().as_bytes()).map_err(failure)?;
        }
        self.output.write_all(b"\n").map_err(failure)
    }
}

impl<'de> DeserializeSeed<'de> for &mut Lines<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for &mut Lines<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(row) = items.next_element::<Box<RawValue>>()? {
            self.failure = self.write(&row).err();
            if self.failure.is_some() {
                return Err(A::Error::custom("it could not be written"));
            }
        }
        Ok(())
    }
}

pub fn write_lines(mut input: impl BufRead, output: &mut dyn Write) -> Result<()> {
    let in_line = |cause: serde_json::Error| match cause.is_io() {
        true => failure(cause.into()),
        false => in_context(&format!("line {}", cause.line()), &invalid(&cause)),
    };
    let is_array = input.fill_buf().map_err(failure)?.trim_ascii_start().starts_with(b"[");
    let (mut lines, mut parser) =
        (Lines { output, rows: 0, failure: None }, serde_json::Deserializer::from_reader(input));
    if is_array {
        let outcome = (&mut lines).deserialize(&mut parser).and_then(|()| parser.end());
        return lines.failure.map_or(outcome.map_err(in_line), Err);
    }
    parser.into_iter::<Box<RawValue>>().try_for_each(|row| lines.write(&row.map_err(in_line)?))
}
