//! One file's parsed footer, and the way from it to each column's statistics, indexes and decoder.

use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use veer_expr::{ColumnStatistics, Error, Result, SqlType, Structure, Value};

use super::columns::{Content, StoredColumn, stored_columns};
use super::flat::FlatReader;
use super::footer::chunk_range;
use super::leaf::Leaf;
use super::list::{ListReader, Repetition};
use super::nested::{Chunks, Nested, NestedLeaf, NestedReader};
use super::size::{self, Form};
use super::writer::Writer;
use super::{bloom, page_index, statistics};
use crate::file::OpenFile;
use crate::file_format::format::{
    ColumnDecoder, FileColumn, FileLeaf, FileReader, FileSchema, Lookup, Page, PageStatistics,
};
use crate::file_format::rows::{Decoded, Rows};
use crate::file_format::size::ColumnSize;
use crate::types::declared::DeclaredField;
use crate::types::structure::LeafPath;
use crate::types::widen::widen;

pub struct ParquetReader {
    metadata: ParquetMetaData,
    writer: Writer,
    columns: Vec<StoredColumn>,
    /// The leaves of documents: each one's column, and its place among those of that.
    leaves: Vec<(usize, usize)>,
    /// The row groups and columns whose page statistics turned out to be of no use.
    unclustered: Mutex<HashSet<(usize, usize)>>,
    /// Those of large columns, by row group and column.
    measured_sizes: Mutex<HashMap<(usize, usize), Arc<ColumnSize>>>,
}

/// What a column or a leaf is read from. The numbers are those of column chunks.
enum Target<'a> {
    Flat(usize, &'a Leaf),
    List(usize, &'a Leaf, Repetition),
    Document(Range<usize>, &'a Arc<Nested>),
    Unreadable(Range<usize>, &'a Error),
}

impl ParquetReader {
    pub fn new(metadata: ParquetMetaData, declared: &[DeclaredField]) -> ParquetReader {
        let writer = Writer::of(metadata.file_metadata());
        let columns = stored_columns(metadata.file_metadata(), writer, declared);
        let mut leaves = Vec::new();
        for (number, column) in columns.iter().enumerate() {
            if let Ok(Content::Nested(nested)) = &column.content
                && nested.ty == SqlType::Jsonb
            {
                leaves.extend((0..nested.leaves.len()).map(|leaf| (number, leaf)));
            }
        }
        ParquetReader {
            metadata,
            writer,
            columns,
            leaves,
            unclustered: Mutex::default(),
            measured_sizes: Mutex::default(),
        }
    }

    fn nested_leaf(&self, (column, leaf): (usize, usize)) -> &NestedLeaf {
        let Ok(Content::Nested(nested)) = &self.columns[column].content else { unreachable!("it has leaves") };
        &nested.leaves[leaf]
    }

    fn target(&self, column: usize) -> Target<'_> {
        let place = match self.columns.get(column).map(|column| (&column.content, column.leaves.clone())) {
            Some((Err(fault), chunks)) => return Target::Unreadable(chunks, fault),
            Some((Ok(Content::Flat(leaf)), chunks)) => return Target::Flat(chunks.start, leaf),
            Some((Ok(Content::Nested(nested)), chunks)) if nested.ty == SqlType::Jsonb => {
                return Target::Document(chunks, nested);
            }
            Some(_array) => (column, 0),
            None => self.leaves[column - self.columns.len()],
        };
        let NestedLeaf { position, leaf, repetition, .. } = self.nested_leaf(place);
        let chunk = self.columns[place.0].leaves.start + position;
        repetition.map_or(Target::Flat(chunk, leaf), |repetition| Target::List(chunk, leaf, repetition))
    }

    /// If it has one value for each row.
    fn flat(&self, group: usize, column: usize) -> Option<(&ColumnChunkMetaData, &Leaf)> {
        let Target::Flat(chunk, leaf) = self.target(column) else { return None };
        Some((self.metadata.row_group(group).column(chunk), leaf))
    }

    fn rows(&self, group: usize) -> u32 {
        self.metadata.row_group(group).num_rows() as u32
    }

    fn describe(&self, column: &StoredColumn) -> FileColumn {
        let unknown = FileColumn {
            name: column.name.clone(),
            field_id: column.field_id,
            declared: column.declared,
            ty: SqlType::Unknown,
            structure: Structure::Opaque,
            fault: None,
            layout: None,
            has_false_statistics: false,
        };
        match &column.content {
            Err(fault) => FileColumn { fault: Some(fault.clone()), ..unknown },
            Ok(Content::Nested(nested)) => {
                FileColumn { ty: nested.ty.clone(), structure: nested.structure.clone(), ..unknown }
            }
            Ok(Content::Flat(leaf)) => {
                let mut chunks = self.metadata.row_groups().iter().map(|group| group.column(column.leaves.start));
                let has_false_statistics = chunks.any(|chunk| {
                    self.writer.may_have_wrong_bounds(chunk, leaf) || self.writer.may_miscount_nulls(chunk)
                });
                let layout = leaf.is_as_stored().then_some(leaf.layout);
                FileColumn { ty: leaf.ty.clone(), layout, has_false_statistics, ..unknown }
            }
        }
    }
}

impl FileReader for ParquetReader {
    fn schema(&self) -> FileSchema {
        let notes = self.metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let leaf = |&(column, leaf): &(usize, usize)| {
            let leaf = self.nested_leaf((column, leaf));
            FileLeaf { path: LeafPath { column, steps: leaf.steps.clone() }, ty: leaf.ty() }
        };
        FileSchema {
            columns: self.columns.iter().map(|column| self.describe(column)).collect(),
            leaves: self.leaves.iter().map(leaf).collect(),
            notes: notes.map(|note| note.key.clone()).collect(),
        }
    }

    fn column_count(&self) -> usize {
        self.columns.len() + self.leaves.len()
    }

    fn row_groups(&self) -> Vec<u32> {
        (0..self.metadata.num_row_groups()).map(|group| self.rows(group)).collect()
    }

    fn statistics(&self, group: usize, column: usize) -> ColumnStatistics {
        let Target::Flat(chunk, leaf) = self.target(column) else { return ColumnStatistics::default() };
        statistics::trusted(&self.metadata, self.writer, group, chunk, leaf)
    }

    fn extremes(&self, group: usize, column: usize) -> Option<(Value, Value)> {
        let (chunk, leaf) = self.flat(group, column)?;
        self.statistics(group, column).range.filter(|_| statistics::are_exact(chunk, self.writer, leaf))
    }

    fn has_indexes(&self) -> bool {
        let mut chunks = self.metadata.row_groups().iter().flat_map(|group| group.columns());
        chunks.any(|chunk| chunk.bloom_filter_offset().is_some() || chunk.column_index_offset().is_some())
    }

    fn may_hold(&self, group: usize, column: usize, values: &[Value], file: &OpenFile) -> Lookup<bool> {
        self.flat(group, column).map_or(Ok(true), |(chunk, leaf)| bloom::may_hold(chunk, leaf, values, file))
    }

    fn pages(&self, group: usize, column: usize, file: &OpenFile) -> Lookup<Option<Arc<[Page]>>> {
        self.flat(group, column).map_or(Ok(None), |(chunk, _)| page_index::pages(chunk, self.rows(group), file))
    }

    fn page_statistics(&self, group: usize, column: usize, file: &OpenFile) -> Lookup<Option<PageStatistics>> {
        let is_new = !self.unclustered.lock().contains(&(group, column));
        let Some((chunk, leaf)) = self.flat(group, column).filter(|_| is_new && self.writer.is_in_wide_use()) else {
            return Ok(None);
        };
        let found = page_index::statistics(chunk, self.rows(group), leaf, &self.statistics(group, column), file)?;
        let found = found.filter(|found| are_clustered(&found.statistics));
        if found.is_none() {
            self.unclustered.lock().insert((group, column));
        }
        Ok(found)
    }

    fn byte_range(&self, group: usize, column: usize) -> Range<u64> {
        let chunks = match self.target(column) {
            Target::Flat(chunk, _) | Target::List(chunk, ..) => chunk..chunk + 1,
            Target::Document(chunks, _) | Target::Unreadable(chunks, _) => chunks,
        };
        let chunks = self.metadata.row_group(group).columns()[chunks].iter();
        chunks.map(chunk_range).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    fn size(&self, group: usize, column: usize, file: Option<&Arc<OpenFile>>) -> Arc<ColumnSize> {
        let (chunks, form) = match self.target(column) {
            Target::Flat(chunk, _) => (chunk..chunk + 1, Form::Flat),
            Target::List(chunk, ..) => (chunk..chunk + 1, Form::Element),
            Target::Document(chunks, _) => (chunks, Form::Member),
            Target::Unreadable(..) => return Arc::default(),
        };
        let (chunks, rows) = (&self.metadata.row_group(group).columns()[chunks], self.rows(group));
        let Some(file) = file.filter(|_| size::is_worth_measuring(chunks)) else {
            return size::estimated(chunks, rows, form).into();
        };
        if let Some(known) = self.measured_sizes.lock().get(&(group, column)) {
            return known.clone();
        }
        // The decoder meets any fault itself, if the query gets that far.
        match size::measured(chunks, rows, form, file) {
            Ok(size) => self.measured_sizes.lock().entry((group, column)).or_insert(size.into()).clone(),
            Err(_) => size::estimated(chunks, rows, form).into(),
        }
    }

    fn decoder(
        &self,
        group: usize,
        column: usize,
        ty: &SqlType,
        file: Arc<OpenFile>,
    ) -> Result<Box<dyn ColumnDecoder>> {
        let chunks = self.metadata.row_group(group).columns();
        Ok(match self.target(column) {
            Target::Flat(chunk, leaf) => Box::new(FlatReader::new(file, &chunks[chunk], self.rows(group), leaf, ty)),
            Target::List(chunk, leaf, repetition) if *ty == SqlType::Jsonb => {
                let own = SqlType::array(leaf.ty.clone());
                Box::new(AsDocuments(ListReader::new(file, &chunks[chunk], leaf, repetition, &own)?, own))
            }
            Target::List(chunk, leaf, repetition) => {
                Box::new(ListReader::new(file, &chunks[chunk], leaf, repetition, ty)?)
            }
            Target::Document(chunks, nested) => {
                let size = self.size(group, column, Some(&file));
                let row_bytes = size.pages.iter().map(|rows| rows.row_bytes).fold(size.decoded_row_bytes, usize::max);
                let chunks = Chunks::new(file, &self.metadata, group, chunks.start);
                Box::new(NestedReader::new(nested, &chunks, row_bytes)?)
            }
            Target::Unreadable(_, fault) => return Err(fault.clone()),
        })
    }

    fn memory_bytes(&self) -> usize {
        self.metadata.memory_size() + size_of_val(&self.columns[..]) + self.leaves.len() * size_of::<NestedLeaf>()
    }
}

/// Whether some page has no value in common with another, as far as their bounds tell.
fn are_clustered(pages: &[ColumnStatistics]) -> bool {
    let Some(ranges) = pages.iter().map(|page| page.range.as_ref()).collect::<Option<Vec<_>>>() else { return true };
    let (latest_start, earliest_end) =
        (ranges.iter().map(|(low, _)| low).max(), ranges.iter().map(|(_, high)| high).min());
    // The upper bound of floats is NaN, but their lower ones still rise in a sorted column.
    let lows_rise = ranges.len() > 3 && ranges.windows(2).all(|pair| pair[0].0 < pair[1].0);
    latest_start > earliest_end || lows_rise
}

/// An array of this type, in a table whose other files hold documents.
struct AsDocuments(ListReader, SqlType);

impl ColumnDecoder for AsDocuments {
    fn read(&mut self, rows: Rows) -> Result<Decoded> {
        let Decoded::Values(arrays) = self.0.read(rows)? else { unreachable!("arrays have no codes") };
        Ok(Decoded::Values(widen(arrays.flatten(), &self.1, &SqlType::Jsonb)?.into()))
    }
}
