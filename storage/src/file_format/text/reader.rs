//! A surveyed file, as row groups and decoders.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use veer_expr::{ColumnStatistics, Error, Result, SqlType, Structure, Value, bail};

use super::blocks::{Block, count_lines};
use super::cells::{Cells, Fault, Span};
use super::evidence::Evidence;
use super::name::Syntax;
use super::options::TextOptions;
use super::plain::{self, Plain};
use super::reading::Reading;
use crate::error::corrupt;
use crate::file::OpenFile;
use crate::file_format::format::{ColumnDecoder, FileColumn, FileReader, FileSchema};
use crate::file_format::rows::{Decoded, Rows};
use crate::file_format::size::ColumnSize;
use crate::store::Io;
use crate::types::text::without_nul;
use crate::types::widen::{common_type, widen};

/// A temporary copy counts as this much memory, so that the cache of footers bounds the open files.
const COPY_BYTES: usize = 256 << 10;

pub type Splitter = Box<dyn Fn(Bytes) -> Result<Cells, Fault> + Send + Sync>;

/// What the first pass has found.
pub struct Surveyed {
    pub columns: Vec<TextColumn>,
    pub groups: Vec<Block<Group>>,
    pub split: Splitter,
}

pub struct TextColumn {
    pub name: String,
    pub reading: Reading,
    pub fault: Option<Error>,
    pub structure: Structure,
}

pub struct Group {
    pub rows: u32,
    /// Without any footer.
    pub bytes: usize,
    /// For each column, if it is known.
    pub evidence: Vec<Evidence>,
}

impl TextColumn {
    /// A declared type that takes the text as it is settles any ambiguity.
    pub fn declare(&mut self, ty: &SqlType) {
        let suggested = std::mem::replace(&mut self.reading, Reading::Text);
        if ty.is_string() {
            self.fault = None;
        }
        if suggested.ty() == *ty {
            self.reading = suggested;
        } else if *ty != SqlType::Text {
            self.reading = Reading::Declared(ty.clone(), suggested.into());
        }
    }
}

pub fn declare_types(columns: &mut [TextColumn], options: &TextOptions) -> Result<()> {
    for field in &options.types {
        let exact = columns.iter().position(|column| column.name == field.name);
        let found = exact.or_else(|| columns.iter().position(|column| column.name.eq_ignore_ascii_case(&field.name)));
        match found {
            Some(found) => columns[found].declare(&field.ty),
            None if columns.is_empty() => {}
            None => bail!(UNDEFINED_COLUMN, "it has no column \"{}\", which the option types names", field.name),
        }
    }
    Ok(())
}

/// Where a scan finds the text.
enum Source {
    Stored,
    /// It is small, and is decoded again from the file of this name and size.
    Encoded(String, u64, Arc<Io>),
    Copied(Plain),
}

type SharedCells = OnceLock<Result<Cells>>;

struct Survey {
    columns: Vec<TextColumn>,
    groups: Vec<Block<u32>>,
    /// For each group, with each column's count of values.
    ranges: Vec<Vec<Option<(i64, i64, u64)>>>,
    split: Splitter,
    source: Source,
    options: Arc<TextOptions>,
    /// The decoders of a row group split it once.
    shared: Mutex<HashMap<usize, Weak<SharedCells>>>,
}

pub struct TextReader(Arc<Survey>);

impl TextReader {
    pub fn new(
        Surveyed { columns, groups, split }: Surveyed,
        text: Plain,
        name: &str,
        stored_size: u64,
        options: &Arc<TextOptions>,
        io: &Arc<Io>,
    ) -> TextReader {
        let source = match text {
            Plain::Open(_) | Plain::InBucket(..) => Source::Stored,
            Plain::Decoded(_) => Source::Encoded(name.to_owned(), stored_size, io.clone()),
            Plain::Copied(..) => Source::Copied(text),
        };
        let range = |evidence: &Evidence| evidence.range().map(|(low, high)| (low, high, evidence.values));
        let ranges = groups.iter().map(|group| group.found.evidence.iter().map(range).collect()).collect();
        let counted = |Block { bytes, first_line, found }: Block<Group>| Block { bytes, first_line, found: found.rows };
        let groups = groups.into_iter().map(counted).collect();
        let (options, shared) = (options.clone(), Mutex::default());
        TextReader(Arc::new(Survey { columns, groups, ranges, split, source, options, shared }))
    }
}

impl Survey {
    fn shared(&self, group: usize) -> Arc<SharedCells> {
        let mut shared = self.shared.lock();
        shared.retain(|_, cells| cells.strong_count() > 0);
        let cells = shared.get(&group).and_then(Weak::upgrade).unwrap_or_default();
        shared.insert(group, Arc::downgrade(&cells));
        cells
    }

    fn cells(&self, group: usize, file: &Arc<OpenFile>) -> Result<Cells> {
        let (block, stored) = (&self.groups[group], Plain::Open(file.clone()));
        let text = match &self.source {
            Source::Stored => stored,
            Source::Encoded(name, _, io) => plain::decoded(stored, name, &self.options, io)?,
            Source::Copied(copy) => copy.clone(),
        };
        let text = text.read(block.bytes.clone())?;
        let in_line = |fault: Fault| fault.in_line(block.first_line + count_lines(&text[..fault.offset]));
        let cells = (self.split)(text.clone()).map_err(in_line)?;
        if cells.rows.len() < block.found as usize {
            return Err(corrupt("it has fewer rows than when it was first read"));
        }
        Ok(cells)
    }
}

impl FileReader for TextReader {
    fn schema(&self) -> FileSchema {
        let column = |column: &TextColumn| FileColumn {
            name: without_nul(&column.name).into_owned(),
            field_id: None,
            declared: None,
            ty: column.reading.ty(),
            structure: column.structure.clone(),
            fault: column.fault.clone(),
            layout: None,
            has_false_statistics: false,
        };
        FileSchema { columns: self.0.columns.iter().map(column).collect(), leaves: Vec::new(), notes: Vec::new() }
    }

    fn column_count(&self) -> usize {
        self.0.columns.len()
    }

    fn row_groups(&self) -> Vec<u32> {
        self.0.groups.iter().map(|group| group.found).collect()
    }

    fn statistics(&self, group: usize, column: usize) -> ColumnStatistics {
        let is_plain = matches!(
            self.0.columns[column].reading,
            Reading::Number(SqlType::Int8, _) | Reading::Moment(SqlType::Date, _)
        );
        match self.0.ranges[group].get(column) {
            Some(&Some((low, high, values))) if is_plain => ColumnStatistics {
                range: Some((Value::int(low), Value::int(high))),
                nulls: u64::from(self.0.groups[group].found).checked_sub(values),
                distinct: None,
            },
            _ => ColumnStatistics::default(),
        }
    }

    fn byte_range(&self, group: usize, _column: usize) -> Range<u64> {
        match &self.0.source {
            Source::Stored => self.0.groups[group].bytes.clone(),
            Source::Encoded(_, size, _) => 0..*size,
            Source::Copied(_) => 0..0,
        }
    }

    fn size(&self, group: usize, column: usize, _file: Option<&Arc<OpenFile>>) -> Arc<ColumnSize> {
        /// A parsed document takes about this many times its text.
        const DOCUMENT_GROWTH: usize = 8;
        let Block { bytes, found: rows, .. } = &self.0.groups[group];
        let text_bytes = (bytes.end - bytes.start) as usize;
        let row_bytes = text_bytes / (*rows as usize).max(1);
        let row_bytes = match self.0.columns[column].reading.ty() {
            SqlType::Jsonb | SqlType::Array(_) => DOCUMENT_GROWTH * row_bytes / self.column_count(),
            ty if ty.is_string() => 16 + 2 * row_bytes / self.column_count(),
            _ => 8,
        };
        let buffers = *rows as usize * size_of::<Span>();
        ColumnSize { buffers, decoded_row_bytes: row_bytes, copied_row_bytes: row_bytes, pages: Vec::new() }.into()
    }

    fn shared_work(&self, group: usize) -> Option<(Arc<dyn Any + Send + Sync>, usize)> {
        let Block { bytes, found: rows, .. } = &self.0.groups[group];
        let text_bytes = (bytes.end - bytes.start) as usize;
        let cells = (*rows as usize * self.column_count()).min(text_bytes);
        Some((self.0.shared(group), text_bytes + cells * size_of::<Span>()))
    }

    fn decoder(
        &self,
        group: usize,
        column: usize,
        ty: &SqlType,
        file: Arc<OpenFile>,
    ) -> Result<Box<dyn ColumnDecoder>> {
        let own = &self.0.columns[column].reading;
        // Another file of the table may have values that don't fit this one's type.
        let reading = match ty {
            _ if own.ty() == *ty => own.clone(),
            SqlType::Text => Reading::Text,
            SqlType::Jsonb if self.0.options.syntax == Syntax::Json => Reading::Document,
            _ if common_type(&own.ty(), ty).is_some() => own.clone(),
            _ => bail!(DATATYPE_MISMATCH, "its type is {} here, but {ty} in another file", own.ty()),
        };
        let (survey, cells) = (self.0.clone(), self.0.shared(group));
        Ok(Box::new(Decoder { survey, group, column, reading, ty: ty.clone(), file, cells, spans: None }))
    }

    fn memory_bytes(&self) -> usize {
        let copy = if let Source::Copied(_) = self.0.source { COPY_BYTES } else { 0 };
        copy + self.column_count() * size_of::<TextColumn>()
            + self.0.ranges.iter().map(|it| 64 + size_of_val(&it[..])).sum::<usize>()
    }
}

struct Decoder {
    survey: Arc<Survey>,
    group: usize,
    column: usize,
    reading: Reading,
    ty: SqlType,
    file: Arc<OpenFile>,
    cells: Arc<SharedCells>,
    spans: Option<Vec<Span>>,
}

impl ColumnDecoder for Decoder {
    fn read(&mut self, rows: Rows) -> Result<Decoded> {
        let cells =
            self.cells.get_or_init(|| self.survey.cells(self.group, &self.file)).as_ref().map_err(Error::clone)?;
        let (spans, options) = (self.spans.get_or_insert_with(|| cells.column(self.column)), &self.survey.options);
        let cell = |row: u32| cells.get(spans[row as usize]);
        let converted = match &rows {
            Rows::All(range) => self.reading.vector(range.clone().map(cell), options),
            Rows::Some(rows) => self.reading.vector(rows.iter().copied().map(cell), options),
        };
        let values = converted.map_err(|(place, error)| {
            let row = match &rows {
                Rows::All(range) => range.start as usize + place,
                Rows::Some(rows) => rows[place] as usize,
            };
            let lines = count_lines(&cells.text[..cells.rows[row] as usize]);
            Fault::new(0, error).in_line(self.survey.groups[self.group].first_line + lines)
        })?;
        Ok(Decoded::Values(widen(values, &self.reading.ty(), &self.ty)?.into()))
    }
}
