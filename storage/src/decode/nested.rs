//! Lists, maps and structs.
//!
//! The crate's Arrow reader assembles them, legacy layouts included. It is shown the leaves without their logical
//! types, so that their values get their meaning from the same code as those of flat columns.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::Type as PhysicalType;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};
use veer_expr::{Array, Error, Json, Physical, Result, SqlType, Value, Vector, VectorBuilder};

use super::json::{key_text, to_json};
use super::transcode::push_byte_array;
use super::{Leaf, Rows, Take};
use crate::corrupt;
use crate::file::OpenFile;

const ARROW_BATCH_ROWS: usize = 1024;
const MAX_DEPTH: usize = 100;

pub struct Nested {
    /// An array for a list of scalars, otherwise `jsonb`.
    pub ty: SqlType,
    shape: Shape,
    levels: FieldLevels,
}

enum Shape {
    Leaf(Leaf),
    List(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Struct(Vec<(String, Shape)>),
}

impl Nested {
    pub fn new(field: &TypePtr, leaves: &[ColumnDescPtr]) -> Result<Nested> {
        if leaves.iter().any(|leaf| leaf.path().parts().len() > MAX_DEPTH) {
            return Err(Error::unsupported(format!("nesting deeper than {MAX_DEPTH} levels")));
        }
        let root = Type::group_type_builder("root").with_fields(vec![untyped(field).map_err(corrupt)?]).build();
        let schema = SchemaDescriptor::new(Arc::new(root.map_err(corrupt)?));
        let arrow = parquet_to_arrow_schema(&schema, None).map_err(corrupt)?;
        let top = arrow.fields().first().ok_or_else(|| Error::unsupported("a struct without fields"))?;
        let shape = Shape::new(top.data_type(), &mut leaves.iter())?;
        let ty = match &shape {
            Shape::List(element) if let Shape::Leaf(leaf) = &**element => SqlType::array(leaf.ty.clone()),
            _ => SqlType::Jsonb,
        };
        let levels = parquet_to_arrow_field_levels(&schema, ProjectionMask::all(), None).map_err(corrupt)?;
        Ok(Nested { ty, shape, levels })
    }

    pub(super) fn reader(
        self: &Arc<Self>,
        file: Arc<OpenFile>,
        metadata: &ParquetMetaData,
        group: usize,
        first_leaf: usize,
    ) -> Result<NestedReader> {
        let chunks = Chunks { file: Arc::new(ChunkFile(file)), metadata, group: metadata.row_group(group), first_leaf };
        let batches = ParquetRecordBatchReader::try_new_with_row_groups(&self.levels, &chunks, ARROW_BATCH_ROWS, None);
        Ok(NestedReader { nested: self.clone(), batches: batches.map_err(corrupt)?, rows: 0..0, values: Vec::new() })
    }

    fn values(&self, array: &ArrayRef) -> Result<Vec<Value>> {
        if let Shape::List(element) = &self.shape
            && let Shape::Leaf(leaf) = &**element
        {
            let lists = array.as_list::<i32>();
            let elements = leaf_values(leaf, lists.values())?.into_iter();
            return Ok(group(array, lists.value_offsets(), elements, Value::Null, |list| Array::list(list).into()));
        }
        let documents = self.shape.documents(array, &|_| true)?.into_iter().enumerate();
        Ok(documents
            .map(|(row, json)| if array.is_null(row) { Value::Null } else { Value::Json(json.into()) })
            .collect())
    }
}

/// The same tree with bare physical types at its leaves. INT96 is stored just like 12 fixed bytes.
fn untyped(field: &TypePtr) -> ParquetResult<TypePtr> {
    let info = field.get_basic_info();
    let rebuilt = match &**field {
        Type::PrimitiveType { physical_type, type_length, .. } => {
            let (physical, length) = match physical_type {
                PhysicalType::INT96 => (PhysicalType::FIXED_LEN_BYTE_ARRAY, 12),
                other => (*other, *type_length),
            };
            Type::primitive_type_builder(info.name(), physical)
                .with_length(length)
                .with_repetition(info.repetition())
                .build()
        }
        Type::GroupType { fields, .. } => Type::group_type_builder(info.name())
            .with_repetition(info.repetition())
            .with_converted_type(info.converted_type())
            .with_fields(fields.iter().map(untyped).collect::<ParquetResult<_>>()?)
            .build(),
    };
    rebuilt.map(Arc::new)
}

impl Shape {
    fn new(ty: &DataType, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> Result<Shape> {
        Ok(match ty {
            DataType::List(element) => Shape::List(Box::new(Shape::new(element.data_type(), leaves)?)),
            DataType::Map(entries, _) => match entries.data_type() {
                DataType::Struct(pair) if pair.len() == 2 => Shape::Map(
                    Box::new(Shape::new(pair[0].data_type(), leaves)?),
                    Box::new(Shape::new(pair[1].data_type(), leaves)?),
                ),
                _ => return Err(corrupt("a map's entries are not pairs")),
            },
            DataType::Struct(fields) => {
                let fields =
                    fields.iter().map(|field| Ok((field.name().clone(), Shape::new(field.data_type(), leaves)?)));
                Shape::Struct(fields.collect::<Result<_>>()?)
            }
            _ => Shape::Leaf(Leaf::new(leaves.next().ok_or_else(|| corrupt("a nested column lacks a leaf"))?)?),
        })
    }

    /// A document for each row of `array`. A required field holds anything in a row where its parent is NULL.
    fn documents(&self, array: &ArrayRef, has_parent: &dyn Fn(usize) -> bool) -> Result<Vec<Json>> {
        Ok(match self {
            Shape::Leaf(leaf) => {
                let document = |(row, value)| if has_parent(row) { to_json(value, &leaf.ty) } else { Ok(Json::Null) };
                leaf_values(leaf, array)?.iter().enumerate().map(document).collect::<Result<_>>()?
            }
            Shape::List(element) => {
                let lists = array.as_list::<i32>();
                group(
                    array,
                    lists.value_offsets(),
                    element.documents(lists.values(), &|_| true)?.into_iter(),
                    Json::Null,
                    Json::Array,
                )
            }
            Shape::Map(key, value) => {
                let maps = array.as_map();
                let keys = key.documents(maps.keys(), &|_| true)?.into_iter().map(key_text);
                let members = keys.zip(value.documents(maps.values(), &|_| true)?);
                group(array, maps.value_offsets(), members, Json::Null, Json::object)
            }
            Shape::Struct(fields) => {
                let mut rows = vec![Vec::new(); array.len()];
                for ((name, shape), child) in fields.iter().zip(array.as_struct().columns()) {
                    let documents = shape.documents(child, &|row| has_parent(row) && array.is_valid(row))?;
                    rows.iter_mut().zip(documents).for_each(|(row, json)| row.push((name.clone(), json)));
                }
                let rows = rows.into_iter().enumerate();
                rows.map(|(row, members)| if array.is_null(row) { Json::Null } else { Json::object(members) }).collect()
            }
        })
    }
}

/// Deals `items` out to the rows of a list or map.
fn group<T, U: Clone>(
    array: &ArrayRef,
    offsets: &[i32],
    items: impl Iterator<Item = T>,
    null: U,
    build: impl Fn(Vec<T>) -> U,
) -> Vec<U> {
    let mut items = items.skip(offsets[0] as usize);
    let rows = offsets.windows(2).enumerate().map(|(row, ends)| {
        let own = items.by_ref().take((ends[1] - ends[0]) as usize).collect();
        if array.is_null(row) { null.clone() } else { build(own) }
    });
    rows.collect()
}

fn leaf_values(leaf: &Leaf, array: &ArrayRef) -> Result<Vec<Value>> {
    let present = || (0..array.len()).filter(|&row| array.is_valid(row));
    let mut plain = Vec::new();
    match array.data_type() {
        _ if leaf.ty == SqlType::Unknown => return Ok(vec![Value::Null; array.len()]),
        DataType::Boolean => {
            return Ok(array.as_boolean().iter().map(|bit| bit.map_or(Value::Null, Value::Bool)).collect());
        }
        DataType::Binary => present().for_each(|row| push_byte_array(array.as_binary::<i32>().value(row), &mut plain)),
        _ => {
            let (data, width) = (array.to_data(), leaf.layout.width().unwrap_or(0));
            let stored = &data.buffers()[0][data.offset() * width..];
            present().for_each(|row| plain.extend_from_slice(&stored[row * width..][..width]));
        }
    }
    let count = array.len() - array.null_count();
    let decoded = leaf.layout.plain(plain.into(), count)?.take(Take::Range(0..count))?;
    let mut values = vec![Value::Null; array.len()];
    present().enumerate().for_each(|(position, row)| values[row] = decoded.get(position));
    Ok(values)
}

pub struct NestedReader {
    nested: Arc<Nested>,
    batches: ParquetRecordBatchReader,
    /// The rows of the last batch, and their values.
    rows: Range<u32>,
    values: Vec<Value>,
}

impl NestedReader {
    pub fn read(&mut self, rows: Rows) -> Result<Vector> {
        let mut values = VectorBuilder::with_capacity(Physical::Boxed, rows.len());
        let mut push = |row: u32| {
            while row >= self.rows.end {
                let batch = self.batches.next().ok_or_else(|| corrupt("it has too few rows"))?.map_err(corrupt)?;
                self.rows = self.rows.end..self.rows.end + batch.num_rows() as u32;
                if row < self.rows.end {
                    self.values = self.nested.values(batch.column(0))?;
                }
            }
            values.push(&self.values[(row - self.rows.start) as usize]);
            Ok::<_, Error>(())
        };
        match rows {
            Rows::All(mut range) => range.try_for_each(push)?,
            Rows::Some(rows) => rows.iter().try_for_each(|&row| push(row))?,
        }
        Ok(values.finish())
    }
}

/// One nested column's chunks in one row group.
struct Chunks<'a> {
    file: Arc<ChunkFile>,
    metadata: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    first_leaf: usize,
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let chunk = self.group.column(self.first_leaf + leaf).clone();
        let dictionary = chunk.dictionary_page_offset().filter(|&offset| offset > 0);
        let chunk = chunk.into_builder().set_dictionary_page_offset(dictionary).build()?;
        let pages = SerializedPageReader::new(self.file.clone(), &chunk, self.num_rows(), None)?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

struct ChunkFile(Arc<OpenFile>);

impl Length for ChunkFile {
    fn len(&self) -> u64 {
        self.0.size
    }
}

impl ChunkReader for ChunkFile {
    type T = std::io::BufReader<Cursor>;

    fn get_read(&self, position: u64) -> ParquetResult<Self::T> {
        Ok(std::io::BufReader::with_capacity(1024, Cursor { file: self.0.clone(), position }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        self.0.read(start..start + length as u64).map_err(|cause| ParquetError::External(cause.into()))
    }
}

struct Cursor {
    file: Arc<OpenFile>,
    position: u64,
}

impl std::io::Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let end = self.file.end_from(self.position).min(self.position + buffer.len() as u64);
        let bytes = self.file.read(self.position..end).map_err(std::io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.position = end;
        Ok(bytes.len())
    }
}
