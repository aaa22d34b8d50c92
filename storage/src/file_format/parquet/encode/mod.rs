//! Writes Parquet, with dictionaries, statistics, page indexes and checksums.
//!
//! Pages are encoded here, since the `parquet` crate writes no checksums and would need each batch as Arrow. It writes the footer.
//! Row groups are made apart from any file, so many workers can fill one.

mod chunk;
mod header;
mod schema;
mod shred;
mod values;

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::compression::{Codec, CodecOptions, create_codec};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;
use veer_expr::{BATCH_ROWS, Batch, Error, Field, Result, bail, parallel};

use self::chunk::ChunkWriter;
pub use self::schema::{Form, StoredField, StoredType};
pub use self::values::Extent;
use crate::error::in_context;

/// How the name of the writer starts in a footer.
pub const CREATED_BY: &str = "veer version ";
const ROW_GROUP_ROWS: usize = 1 << 19;

/// The columns of some files, and how they are compressed.
pub struct FileLayout {
    fields: Vec<StoredField>,
    schema: SchemaDescriptor,
    compression: Compression,
}

impl FileLayout {
    pub(crate) fn new(fields: Vec<StoredField>, codec: &str) -> Result<Arc<FileLayout>> {
        let compression = match codec {
            "snappy" => Compression::SNAPPY,
            "zstd" => Compression::ZSTD(Default::default()),
            "gzip" => Compression::GZIP(Default::default()),
            "none" | "uncompressed" => Compression::UNCOMPRESSED,
            _ => bail!(FEATURE_NOT_SUPPORTED, "the compression \"{codec}\" is not one of snappy, zstd, gzip and none"),
        };
        if fields.is_empty() {
            return Err(Error::unsupported("a Parquet file without columns"));
        }
        Ok(Arc::new(FileLayout { schema: schema::descriptor(&fields)?, fields, compression }))
    }

    /// For files that belong to no table, so that each column takes Parquet's nearest type.
    pub fn of_export(fields: &[Field], codec: &str) -> Result<Arc<FileLayout>> {
        FileLayout::new(fields.iter().map(StoredField::exported).collect::<Result<_>>()?, codec)
    }

    pub(crate) fn fields(&self) -> &[StoredField] {
        &self.fields
    }
}

/// Encodes rows into the pages of one row group after another.
pub struct RowGroupWriter {
    layout: Arc<FileLayout>,
    /// One for each field.
    columns: Vec<ColumnWriter>,
    rows: usize,
}

struct ColumnWriter {
    leaves: Vec<ChunkWriter>,
    codec: Option<Box<dyn Codec>>,
}

pub struct RowGroup {
    chunks: Vec<(Bytes, ColumnCloseResult)>,
    /// Of each field's first leaf.
    extents: Vec<Extent>,
    rows: usize,
}

impl RowGroup {
    pub fn bytes(&self) -> usize {
        self.chunks.iter().map(|(bytes, _)| bytes.len()).sum()
    }
}

impl RowGroupWriter {
    pub fn new(layout: &Arc<FileLayout>) -> Result<RowGroupWriter> {
        let mut leaves = layout.schema.columns().iter().map(|leaf| ChunkWriter::new(leaf, layout.compression));
        let column = |field: &StoredField| {
            let codec = create_codec(layout.compression, &CodecOptions::default()).map_err(Error::internal)?;
            Ok(ColumnWriter { leaves: leaves.by_ref().take(field.leaf_count()).collect(), codec })
        };
        Ok(RowGroupWriter {
            columns: layout.fields.iter().map(column).collect::<Result<_>>()?,
            layout: layout.clone(),
            rows: 0,
        })
    }

    /// Idle workers help, which matters where the rows come in order and so to one worker.
    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        let push = |((writer, field), column): ((&mut ColumnWriter, &StoredField), &veer_expr::Column)| {
            for start in (0..batch.rows).step_by(BATCH_ROWS) {
                let rows = start..batch.rows.min(start + BATCH_ROWS);
                shred::column(field, &column.slice(rows.clone()), &mut writer.leaves)
                    .map_err(|cause| in_context(&format!("could not store column \"{}\"", field.key), &cause))?;
                writer.leaves.iter_mut().try_for_each(|leaf| leaf.end_rows(rows.len(), &mut writer.codec))?;
            }
            Ok(())
        };
        let columns = self.columns.iter_mut().zip(&self.layout.fields).zip(&batch.columns);
        parallel::map_if(batch.rows >= BATCH_ROWS / 2, columns, push).into_iter().collect::<Result<()>>()?;
        self.rows += batch.rows;
        Ok(())
    }

    pub fn memory_bytes(&self) -> usize {
        self.columns.iter().flat_map(|column| &column.leaves).map(ChunkWriter::memory_bytes).sum()
    }

    pub fn is_full(&self) -> bool {
        self.rows >= ROW_GROUP_ROWS
    }

    /// `None` if it has no rows.
    pub fn take(&mut self) -> Result<Option<RowGroup>> {
        if self.rows == 0 {
            return Ok(None);
        }
        let RowGroupWriter { columns, rows, .. } = std::mem::replace(self, RowGroupWriter::new(&self.layout)?);
        let mut group = RowGroup { chunks: Vec::new(), extents: Vec::new(), rows };
        for ColumnWriter { leaves, mut codec } in columns {
            for (number, leaf) in leaves.into_iter().enumerate() {
                let (bytes, closed, extent) = leaf.finish(&mut codec)?;
                group.chunks.push((bytes, closed));
                group.extents.extend((number == 0).then_some(extent));
            }
        }
        Ok(Some(group))
    }
}

/// Gives the bytes of one file, piece by piece.
pub struct FileEncoder {
    writer: SerializedFileWriter<Vec<u8>>,
    pub(crate) rows: u64,
    /// Of each field's first leaf.
    pub(crate) extents: Vec<Extent>,
}

impl FileEncoder {
    pub fn new(layout: &FileLayout) -> Result<FileEncoder> {
        let properties =
            WriterProperties::builder().set_created_by(format!("{CREATED_BY}{}", env!("CARGO_PKG_VERSION")));
        let writer = SerializedFileWriter::new(Vec::new(), layout.schema.root_schema_ptr(), properties.build().into());
        let extents = vec![Extent::default(); layout.fields.len()];
        Ok(FileEncoder { writer: writer.map_err(Error::internal)?, rows: 0, extents })
    }

    pub fn append(&mut self, group: RowGroup) -> Result<Vec<u8>> {
        self.writer.inner_mut().reserve(group.bytes());
        let mut columns = self.writer.next_row_group().map_err(Error::internal)?;
        for (bytes, closed) in group.chunks {
            columns.append_column(&bytes, closed).map_err(Error::internal)?;
        }
        columns.close().map_err(Error::internal)?;
        self.extents.iter_mut().zip(group.extents).for_each(|(all, own)| all.merge(own));
        self.rows += group.rows as u64;
        self.writer.flush().map_err(Error::internal)?;
        Ok(std::mem::take(self.writer.inner_mut()))
    }

    pub fn finish(&mut self) -> Result<Vec<u8>> {
        self.writer.finish().map_err(Error::internal)?;
        Ok(std::mem::take(self.writer.inner_mut()))
    }
}
