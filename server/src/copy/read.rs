//! COPY FROM: reads rows from data that arrives cut at any byte.

use bytes::{Buf, BytesMut};
use veer_exec::{KeptRows, RowCollector};
use veer_expr::format::{checked_text, parse_binary, parse_for_rounding};
use veer_expr::{
    BATCH_ROWS, Batch, Environment, Error, Field, Result, Rounding, TableShape, Value, VectorBuilder, bail, error,
};
use veer_planner::parse::{CopyFormat, CopyOptions, Query};

use super::lines::{Input, Lines};
use super::{BINARY_HEADER, ESCAPES, named};

const LONGEST_ROW: usize = 1 << 30;
/// The start of the binary header, before its flags and the length of its extension.
const SIGNATURE_BYTES: usize = 11;

/// NULL is absent.
type Fields = Vec<Option<Vec<u8>>>;

pub struct Loader {
    /// The statement that takes the rows.
    insertion: Query,
    options: CopyOptions,
    env: Environment,
    pub fields: Vec<Field>,
    roundings: Vec<Option<Rounding>>,
    never_null: Vec<bool>,
    null_if_quoted: Vec<bool>,
    pending: BytesMut,
    lines: Lines,
    awaits_header: bool,
    has_ended: bool,
    columns: Vec<VectorBuilder>,
    rows: usize,
    collected: RowCollector,
}

impl Loader {
    pub fn new(
        insertion: Query,
        given: &TableShape,
        options: CopyOptions,
        env: Environment,
        collected: RowCollector,
    ) -> Result<Loader> {
        let fields = given.fields();
        Ok(Loader {
            roundings: given.columns.iter().map(|column| column.rounding).collect(),
            never_null: named(&fields, &options.force_not_null)?,
            null_if_quoted: named(&fields, &options.force_null)?,
            pending: BytesMut::new(),
            lines: Lines::new(&options),
            awaits_header: options.header || options.format == CopyFormat::Binary,
            has_ended: false,
            columns: builders(&fields),
            rows: 0,
            insertion,
            options,
            env,
            fields,
            collected,
        })
    }

    pub fn is_binary(&self) -> bool {
        self.options.format == CopyFormat::Binary
    }

    pub fn push(&mut self, data: &[u8]) -> Result<()> {
        self.pending.extend_from_slice(data);
        self.read_rows(Input::Open)?;
        if self.pending.len() > LONGEST_ROW {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a row of COPY data is longer than 1 GiB");
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(Query, KeptRows)> {
        self.read_rows(Input::Closed)?;
        if self.is_binary() && self.awaits_header {
            bail!(BAD_COPY_FILE_FORMAT, "the COPY data ends within its header");
        }
        if !self.pending.is_empty() {
            bail!(BAD_COPY_FILE_FORMAT, "the COPY data ends within a row");
        }
        self.collect()?;
        Ok((self.insertion, self.collected.finish()))
    }

    fn read_rows(&mut self, input: Input) -> Result<()> {
        self.add_whole_rows(input).map_err(|error| match error.detail {
            None => error.with_detail(format!("In row {} of the data.", self.collected.rows + self.rows + 1)),
            Some(_) => error,
        })?;
        if self.has_ended && !self.pending.is_empty() {
            if self.is_binary() {
                bail!(BAD_COPY_FILE_FORMAT, "received copy data after EOF marker");
            }
            self.pending.clear();
        }
        Ok(())
    }

    fn add_whole_rows(&mut self, input: Input) -> Result<()> {
        while !self.has_ended
            && let Some(fields) = if self.is_binary() { self.binary_row()? } else { self.text_row(input)? }
        {
            self.add(fields)?;
        }
        Ok(())
    }

    fn add(&mut self, fields: Fields) -> Result<()> {
        match self.fields.get(fields.len()) {
            Some(field) => bail!(BAD_COPY_FILE_FORMAT, "missing data for column \"{}\"", field.name),
            None if fields.len() > self.fields.len() => {
                bail!(BAD_COPY_FILE_FORMAT, "extra data after last expected column")
            }
            None => {}
        }
        let targets = self.fields.iter().zip(&self.roundings);
        for ((bytes, (field, rounding)), column) in fields.iter().zip(targets).zip(&mut self.columns) {
            column.push(&match bytes {
                None => Value::Null,
                Some(bytes) if self.options.format == CopyFormat::Binary => parse_binary(bytes, &field.ty, &self.env)?,
                Some(bytes) => parse_for_rounding(checked_text(bytes)?, &field.ty, *rounding, &self.env)?,
            });
        }
        self.rows += 1;
        let is_large = || self.columns.iter().map(VectorBuilder::allocated_bytes).sum::<usize>() > 1 << 20;
        if self.rows == BATCH_ROWS || is_large() { self.collect() } else { Ok(()) }
    }

    fn collect(&mut self) -> Result<()> {
        let columns = std::mem::replace(&mut self.columns, builders(&self.fields)).into_iter();
        let batch = Batch::new(columns.map(|column| column.finish().into()).collect(), std::mem::take(&mut self.rows));
        self.collected.add(&batch)
    }

    /// The header's length with its extension, once all of that has arrived.
    fn binary_header(&self) -> Result<Option<usize>> {
        let Some(header) = self.pending.get(..BINARY_HEADER.len()) else { return Ok(None) };
        let (signature, mut rest) = header.split_at(SIGNATURE_BYTES);
        if signature != &BINARY_HEADER[..SIGNATURE_BYTES] {
            bail!(BAD_COPY_FILE_FORMAT, "COPY file signature not recognized");
        }
        // A reader may ignore the lower half of the flags.
        if rest.get_u32() >> 16 != 0 {
            bail!(BAD_COPY_FILE_FORMAT, "unrecognized critical flags in COPY file header");
        }
        let extension = usize::try_from(rest.get_i32()).map_err(|_| bad_format("invalid COPY file header length"))?;
        let length = header.len() + extension;
        Ok((length <= self.pending.len()).then_some(length))
    }

    fn binary_row(&mut self) -> Result<Option<Fields>> {
        if self.awaits_header {
            let Some(length) = self.binary_header()? else { return Ok(None) };
            self.pending.advance(length);
            self.awaits_header = false;
        }
        let (mut rest, mut fields) = (&self.pending[..], Vec::new());
        let Ok(count) = rest.try_get_i16() else { return Ok(None) };
        if count == -1 {
            self.pending.advance(size_of::<i16>());
            self.has_ended = true;
            return Ok(None);
        } else if count as usize != self.fields.len() {
            bail!(BAD_COPY_FILE_FORMAT, "row field count is {count}, expected {}", self.fields.len());
        }
        for _ in 0..count {
            fields.push(match rest.try_get_i32() {
                Ok(-1) => None,
                Ok(..0) => return Err(bad_format("invalid field size")),
                Ok(length) if length as usize <= rest.len() => rest.split_off(..length as usize),
                _ => return Ok(None),
            });
        }
        let (fields, length) =
            (fields.into_iter().map(|it| it.map(<[u8]>::to_vec)).collect(), self.pending.len() - rest.len());
        self.pending.advance(length);
        Ok(Some(fields))
    }

    fn text_row(&mut self, input: Input) -> Result<Option<Fields>> {
        while let Some(line) = self.lines.next(&mut self.pending, input)? {
            if self.options.format == CopyFormat::Text && line == b"\\."[..] {
                self.has_ended = true;
                break;
            } else if std::mem::take(&mut self.awaits_header) {
                checked_text(&line)?;
            } else if self.options.format == CopyFormat::Csv {
                return Ok(Some(self.csv_fields(&line)));
            } else {
                return Ok(Some(self.text_fields(&line)));
            }
        }
        Ok(None)
    }

    fn text_fields(&self, mut line: &[u8]) -> Fields {
        let mut fields = Vec::new();
        loop {
            let (start, mut value) = (line, Vec::new());
            while let [byte, rest @ ..] = line
                && *byte != self.options.delimiter
            {
                let (byte, length) = if *byte == b'\\' { unescaped(rest) } else { (Some(*byte), 0) };
                value.extend(byte);
                line = &rest[length..];
            }
            fields.push((start[..start.len() - line.len()] != *self.options.null.as_bytes()).then_some(value));
            if line.split_off_first().is_none() || fields.len() > self.fields.len() {
                return fields;
            }
        }
    }

    fn csv_fields(&self, mut line: &[u8]) -> Fields {
        let CopyOptions { delimiter, quote, escape, .. } = self.options;
        let mut fields = Vec::new();
        loop {
            let (mut value, mut quoted, mut had_quotes) = (Vec::new(), false, false);
            while let [byte, rest @ ..] = line
                && (quoted || *byte != delimiter)
            {
                line = rest;
                if quoted && *byte == escape && rest.first().is_some_and(|next| [quote, escape].contains(next)) {
                    value.extend(line.split_off_first());
                } else if *byte == quote {
                    (quoted, had_quotes) = (!quoted, true);
                } else {
                    value.push(*byte);
                }
            }
            let holds = |option: &[bool]| option.get(fields.len()) == Some(&true);
            let may_be_null = if had_quotes { holds(&self.null_if_quoted) } else { !holds(&self.never_null) };
            fields.push((!may_be_null || value != self.options.null.as_bytes()).then_some(value));
            if line.split_off_first().is_none() || fields.len() > self.fields.len() {
                return fields;
            }
        }
    }
}

fn builders(fields: &[Field]) -> Vec<VectorBuilder> {
    fields.iter().map(|field| VectorBuilder::new(field.ty.physical())).collect()
}

fn bad_format(problem: &str) -> Error {
    error!(BAD_COPY_FILE_FORMAT, "{problem}")
}

/// The byte that a backslash and the start of `rest` stand for, and how much of `rest` that takes.
fn unescaped(rest: &[u8]) -> (Option<u8>, usize) {
    let number = |skip: usize, most: usize, radix: u32| {
        let digits = rest[skip..].iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
        digits.fold((0u8, skip), |(sum, length), digit| (sum.wrapping_mul(radix as u8) + digit as u8, length + 1))
    };
    let (byte, length) = match rest {
        [] => return (None, 0),
        [b'0'..=b'7', ..] => number(0, 3, 8),
        [b'x', digit, ..] if digit.is_ascii_hexdigit() => number(1, 2, 16),
        [letter, ..] => (ESCAPES.iter().find(|it| it.1 == *letter).map_or(*letter, |it| it.0), 1),
    };
    (Some(byte), length)
}
