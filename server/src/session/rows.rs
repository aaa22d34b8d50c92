//! Result rows, encoded on the workers as the protocol's DataRow messages.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::stream::{BoxStream, Stream, StreamExt};
use veer_exec::{Output, Results};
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

/// Whole DataRow or CopyData messages, one for each row.
#[derive(Default)]
pub struct Chunk {
    pub bytes: Bytes,
    pub rows: usize,
}

impl Chunk {
    pub fn encode(batch: &Batch, types: &[SqlType], formats: &Formats, env: &Environment) -> Result<Chunk> {
        let columns = batch.columns.iter().zip(types).enumerate();
        let writers: Vec<_> =
            columns.map(|(number, (column, ty))| ColumnWriter::new(column, ty, formats.of(number), env)).collect();
        Chunk::of_messages(b'D', batch.rows, |row, out| {
            out.extend_from_slice(&(writers.len() as u16).to_be_bytes());
            writers.iter().for_each(|writer| writer.write_field(row, out));
        })
    }

    /// A message of this kind for each row.
    #[inline]
    pub fn of_messages(kind: u8, rows: usize, write: impl Fn(usize, &mut Vec<u8>)) -> Result<Chunk> {
        const MEASURED_ROWS: usize = 16;
        let mut out = Vec::with_capacity(1024);
        for row in 0..rows {
            veer_expr::interrupt::point();
            if row == MEASURED_ROWS {
                out.reserve((out.len() / MEASURED_ROWS).min(1024) * rows * 9 / 8);
            }
            framed(kind, &mut out, |out| write(row, out))?;
        }
        Ok(Chunk { bytes: out.into(), rows })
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

    /// The fields of rows in the text format.
    pub fn texts(&self) -> impl Iterator<Item = Vec<Option<&str>>> {
        let mut rest = &self.bytes[..];
        (0..self.rows).map(move |_| {
            rest.advance(5);
            let fields = (0..rest.get_u16()).map(|_| {
                let length = usize::try_from(rest.get_i32()).ok()?;
                rest.split_off(..length).map(|text| str::from_utf8(text).expect("the text format is UTF-8"))
            });
            fields.collect()
        })
    }
}

impl Output for Chunk {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn to_batch(&self) -> Batch {
        let (bytes, rows) = (Strings::from_iter([&self.bytes]), vec![self.rows as i64]);
        Batch::new(vec![Vector::new(bytes, None).into(), Vector::new(rows, None).into()], 1)
    }

    fn from_batch(batch: Batch) -> Chunk {
        let bytes = Bytes::copy_from_slice(batch.columns[0].get(0).as_bytes().unwrap_or_default());
        Chunk { bytes, rows: batch.columns[1].get(0).as_int().unwrap_or(0) as usize }
    }
}

/// Appends a message, whose body `write` gives.
#[inline]
pub fn framed(kind: u8, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    let start = out.len();
    out.extend_from_slice(&[kind, 0, 0, 0, 0]);
    write(out);
    let Ok(length) = i32::try_from(out.len() - start - 1) else {
        bail!(PROGRAM_LIMIT_EXCEEDED, "a result row is larger than 2 GiB");
    };
    out[start + 1..start + 5].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

/// Dropping it cancels the query.
pub struct RowStream {
    pending: Chunk,
    source: Source,
    tag: Tag,
}

enum Source {
    Query(Results<Chunk>),
    Other(BoxStream<'static, Result<Chunk>>),
    Nothing,
}

/// What CommandComplete says.
pub enum Tag {
    Plain(&'static str),
    Counted(&'static str),
}

impl RowStream {
    pub fn new(chunks: impl Stream<Item = Result<Chunk>> + Send + 'static, tag: Tag) -> RowStream {
        RowStream { pending: Chunk::default(), source: Source::Other(chunks.fuse().boxed()), tag }
    }

    pub fn running(results: Results<Chunk>) -> RowStream {
        RowStream { pending: Chunk::default(), source: Source::Query(results), tag: Tag::Counted("SELECT") }
    }

    pub fn of_chunk(pending: Chunk, tag: Tag) -> RowStream {
        RowStream { pending, source: Source::Nothing, tag }
    }

    /// Columns of text, whose two formats are the same.
    pub fn of_text(columns: Vec<Vec<String>>, tag: &'static str) -> Result<RowStream> {
        let (rows, types) = (columns[0].len(), vec![SqlType::Text; columns.len()]);
        let columns = columns.into_iter().map(|texts| Vector::new(Strings::from_iter(texts), None).into());
        let pending =
            Chunk::encode(&Batch::new(columns.collect(), rows), &types, &Formats::default(), &Environment::default())?;
        Ok(RowStream::of_chunk(pending, Tag::Plain(tag)))
    }

    /// Between one and `limit` rows.
    pub async fn next(&mut self, limit: usize) -> Result<Option<Chunk>> {
        while self.pending.rows == 0 {
            let next = match &mut self.source {
                Source::Query(results) => results.next().await?,
                Source::Other(chunks) => chunks.next().await.transpose()?,
                Source::Nothing => None,
            };
            let Some(chunk) = next else { return Ok(None) };
            self.pending = chunk;
        }
        let chunk = self.pending.split_to(limit);
        if let Source::Query(results) = &mut self.source
            && self.pending.rows > 0
        {
            results.put_back(std::mem::take(&mut self.pending));
        }
        Ok(Some(chunk))
    }

    /// Whether all its rows are encoded.
    pub fn is_at_hand(&self) -> bool {
        matches!(self.source, Source::Nothing)
    }

    pub fn tag(&self, rows: usize) -> String {
        match self.tag {
            Tag::Plain(tag) => tag.to_owned(),
            Tag::Counted(tag) => format!("{tag} {rows}"),
        }
    }
}
