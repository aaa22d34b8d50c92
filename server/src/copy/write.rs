//! COPY TO: rows as CopyData messages, one each.

use veer_expr::format::{ColumnWriter, Format, to_json, write_json, write_json_string};
use veer_expr::{Batch, Environment, Field, Result};
use veer_planner::parse::{CopyFormat, CopyOptions};

use super::{BINARY_HEADER, ESCAPES, named};
use crate::session::{Chunk, framed};

pub struct Encoder {
    options: CopyOptions,
    fields: Vec<Field>,
    always_quoted: Vec<bool>,
    /// The bytes that a value cannot hold as they are.
    special: [bool; 256],
    env: Environment,
}

impl Encoder {
    pub fn new(options: CopyOptions, fields: Vec<Field>, env: Environment) -> Result<Encoder> {
        let special = std::array::from_fn(|byte| match (options.format, byte as u8) {
            (_, byte) if byte == options.delimiter => true,
            (CopyFormat::Csv, byte) => [b'\n', b'\r', options.quote].contains(&byte),
            (_, byte) => matches!(byte, b'\\' | 8..=13),
        });
        Ok(Encoder { always_quoted: named(&fields, &options.force_quote)?, options, fields, special, env })
    }

    /// The messages before the rows and after them.
    pub fn frame(&self) -> Result<(Vec<u8>, Vec<u8>)> {
        let (mut head, mut tail) = (Vec::new(), Vec::new());
        if self.options.format == CopyFormat::Binary {
            framed(b'd', &mut head, |out| out.extend_from_slice(BINARY_HEADER))?;
            framed(b'd', &mut tail, |out| out.extend_from_slice(&[0xff, 0xff]))?;
        } else if self.options.header {
            let name = |column: usize, out: &mut Vec<u8>| {
                out.extend_from_slice(self.fields[column].name.as_bytes());
                true
            };
            framed(b'd', &mut head, |out| self.line(out, false, name))?;
        }
        Ok((head, tail))
    }

    pub fn encode(&self, batch: &Batch) -> Result<Chunk> {
        if self.options.format == CopyFormat::Json {
            return self.objects(batch);
        }
        let format = if self.options.format == CopyFormat::Binary { Format::Binary } else { Format::Text };
        let columns = batch.columns.iter().zip(&self.fields);
        let writers: Vec<_> =
            columns.map(|(column, field)| ColumnWriter::new(column, &field.ty, format, &self.env)).collect();
        Chunk::of_messages(b'd', batch.rows, |row, out| match format {
            Format::Text => self.line(out, true, |column, out| writers[column].write_value(row, out)),
            Format::Binary => {
                out.extend_from_slice(&(writers.len() as u16).to_be_bytes());
                writers.iter().for_each(|writer| writer.write_field(row, out));
            }
        })
    }

    fn objects(&self, batch: &Batch) -> Result<Chunk> {
        let mut bytes = Vec::new();
        for row in 0..batch.rows {
            veer_expr::interrupt::point();
            let values =
                batch.columns.iter().zip(&self.fields).map(|(column, field)| to_json(&column.get(row), &field.ty));
            let values = values.collect::<Result<Vec<_>>>()?;
            framed(b'd', &mut bytes, |out| {
                out.push(b'{');
                for (position, (value, field)) in values.iter().zip(&self.fields).enumerate() {
                    out.extend((position > 0).then_some(b','));
                    write_json_string(&field.name, out);
                    out.push(b':');
                    write_json(value, out);
                }
                out.extend_from_slice(b"}\n");
            })?;
        }
        Ok(Chunk { bytes: bytes.into(), rows: batch.rows })
    }

    /// `write` appends a column's value, or else says that it is NULL.
    #[inline]
    fn line(&self, out: &mut Vec<u8>, may_force: bool, write: impl Fn(usize, &mut Vec<u8>) -> bool) {
        let CopyOptions { format, delimiter, null, .. } = &self.options;
        for (column, &always_quoted) in self.always_quoted.iter().enumerate() {
            if column > 0 {
                out.push(*delimiter);
            }
            let start = out.len();
            if !write(column, out) {
                out.extend_from_slice(null.as_bytes());
                continue;
            }
            let value = &out[start..];
            let is_ambiguous = || value == null.as_bytes() || value == b"\\." || always_quoted && may_force;
            if value.iter().fold(false, |any, &byte| any | self.special[usize::from(byte)])
                || *format == CopyFormat::Csv && is_ambiguous()
            {
                self.protect(&out.split_off(start), out);
            }
        }
        out.push(b'\n');
    }

    fn protect(&self, value: &[u8], out: &mut Vec<u8>) {
        let CopyOptions { format, quote, escape, .. } = self.options;
        out.extend((format == CopyFormat::Csv).then_some(quote));
        for &byte in value {
            match format {
                CopyFormat::Csv if byte == quote || byte == escape => out.extend([escape, byte]),
                CopyFormat::Text if self.special[usize::from(byte)] => {
                    out.extend([b'\\', ESCAPES.iter().find(|it| it.0 == byte).map_or(byte, |it| it.1)])
                }
                _ => out.push(byte),
            }
        }
        out.extend((format == CopyFormat::Csv).then_some(quote));
    }
}
