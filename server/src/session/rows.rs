//! Result rows, encoded on the workers as the protocol's DataRow messages.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use veer_exec::Results;
use veer_expr::format::{ColumnWriter, Format};
use veer_expr::{Batch, Environment, Result, SqlType, Strings, Vector, bail};

/// As Bind gives them: none for all text, one for all columns, or one each.
#[derive(Clone, Default)]
pub struct Formats(pub Arc<[Format]>);

impl Formats {
    pub fn of(&self, column: usize) -> Format {
        self.0.get(column).or(self.0.first()).copied().unwrap_or(Format::Text)
    }
}

/// Whole DataRow messages.
#[derive(Default)]
pub struct Chunk {
    pub bytes: Bytes,
    pub rows: usize,
}

impl Chunk {
    pub fn encode(batch: &Batch, types: &[SqlType], formats: &Formats, env: &Environment) -> Result<Chunk> {
        const MEASURED_ROWS: usize = 16;
        let columns = batch.columns.iter().zip(types).enumerate();
        let writers: Vec<_> =
            columns.map(|(number, (column, ty))| ColumnWriter::new(column, ty, formats.of(number), env)).collect();
        let mut out = Vec::with_capacity(1024);
        for row in 0..batch.rows {
            if row == MEASURED_ROWS {
                out.reserve((out.len() / MEASURED_ROWS).min(1024) * batch.rows * 9 / 8);
            }
            let start = out.len();
            let [high, low] = (writers.len() as u16).to_be_bytes();
            out.extend_from_slice(&[b'D', 0, 0, 0, 0, high, low]);
            writers.iter().for_each(|writer| writer.write_field(row, &mut out));
            let Ok(length) = i32::try_from(out.len() - start - 1) else {
                bail!(PROGRAM_LIMIT_EXCEEDED, "a result row is larger than 2 GiB");
            };
            out[start + 1..start + 5].copy_from_slice(&length.to_be_bytes());
        }
        Ok(Chunk { bytes: out.into(), rows: batch.rows })
    }

    /// Takes up to `rows` rows off the front.
    fn split_to(&mut self, rows: usize) -> Chunk {
        if rows >= self.rows {
            return std::mem::take(self);
        }
        let end = (0..rows).fold(0, |start, _| start + 1 + (&self.bytes[start + 1..]).get_u32() as usize);
        self.rows -= rows;
        Chunk { bytes: self.bytes.split_to(end), rows }
    }

    /// The fields of rows in the text format. NULL is empty.
    pub fn texts(&self) -> impl Iterator<Item = Vec<String>> {
        let mut rest = self.bytes.clone();
        (0..self.rows).map(move |_| {
            rest.advance(5);
            let fields = (0..rest.get_u16()).map(|_| {
                let length = rest.get_i32().max(0) as usize;
                String::from_utf8_lossy(&rest.split_to(length)).into_owned()
            });
            fields.collect()
        })
    }
}

/// Dropping it cancels the query.
pub struct RowStream {
    pending: Chunk,
    source: Option<Results<Chunk>>,
    /// The command tag, if it is not SELECT with a count.
    tag: Option<&'static str>,
}

impl RowStream {
    pub fn running(results: Results<Chunk>) -> RowStream {
        RowStream { pending: Chunk::default(), source: Some(results), tag: None }
    }

    /// Columns of text, whose two formats are the same.
    pub fn of_text(columns: Vec<Vec<String>>, tag: &'static str) -> Result<RowStream> {
        let (rows, types) = (columns[0].len(), vec![SqlType::Text; columns.len()]);
        let columns = columns.into_iter().map(|texts| Vector::new(Strings::from_iter(texts), None).into());
        let pending =
            Chunk::encode(&Batch::new(columns.collect(), rows), &types, &Formats::default(), &Environment::default())?;
        Ok(RowStream { pending, source: None, tag: Some(tag) })
    }

    /// Between one and `limit` rows.
    pub async fn next(&mut self, limit: usize) -> Result<Option<Chunk>> {
        while self.pending.rows == 0 {
            let Some(source) = &mut self.source else { return Ok(None) };
            match source.next().await? {
                Some(chunk) => self.pending = chunk,
                None => self.source = None,
            }
        }
        Ok(Some(self.pending.split_to(limit)))
    }

    pub fn tag(&self, rows: usize) -> String {
        self.tag.map_or_else(|| format!("SELECT {rows}"), str::to_owned)
    }
}
