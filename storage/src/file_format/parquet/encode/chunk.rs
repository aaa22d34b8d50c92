//! The pages of one leaf in one row group, with their statistics and indexes.

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::writer::ColumnCloseResult;
use parquet::compression::Codec;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::encodings::rle::RleEncoder;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescPtr;
use veer_expr::{Error, Result, Value};

use super::header::{self, PageKind};
use super::values::{Extent, Values};

const PAGE_ROWS: usize = 20_000;
const PAGE_BYTES: usize = 1 << 20;

type Compressor = Option<Box<dyn Codec>>;

pub struct ChunkWriter {
    leaf: ColumnDescPtr,
    compression: Compression,
    pub values: Values,
    /// One for each value or NULL of the page, even if the leaf stores none.
    pub definitions: Vec<u8>,
    repetitions: Vec<u8>,
    page_rows: usize,
    /// The finished pages, each with its header and its rows.
    pages: Vec<(Vec<u8>, usize)>,
    stored_bytes: usize,
    plain_bytes: usize,
    level_count: usize,
    /// Once one page has done without the dictionary, so do the later ones.
    has_plain_page: bool,
    index: ColumnIndexBuilder,
    extent: Extent,
}

fn bit_width(greatest: usize) -> u8 {
    (usize::BITS - greatest.leading_zeros()) as u8
}

fn write_runs(numbers: &[u64], width: u8, out: &mut Vec<u8>) {
    let mut encoder = RleEncoder::new(width, numbers.len() * usize::from(width) / 8 + 64);
    encoder.put_batch(numbers);
    out.extend_from_slice(encoder.flush_buffer());
}

fn write_levels(levels: &[u8], greatest: i16, out: &mut Vec<u8>) {
    if greatest > 0 {
        let start = out.len();
        out.extend([0; 4]);
        write_runs(&Vec::from_iter(levels.iter().map(|&level| level.into())), bit_width(greatest as usize), out);
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }
}

impl ChunkWriter {
    pub fn new(leaf: &ColumnDescPtr, compression: Compression) -> ChunkWriter {
        ChunkWriter {
            leaf: leaf.clone(),
            compression,
            values: Values::new(leaf),
            definitions: Vec::new(),
            repetitions: Vec::new(),
            page_rows: 0,
            pages: Vec::new(),
            stored_bytes: 0,
            plain_bytes: 0,
            level_count: 0,
            has_plain_page: false,
            index: ColumnIndexBuilder::new(leaf.physical_type()),
            extent: Extent::default(),
        }
    }

    pub fn push_levels(&mut self, definition: u8, repetition: u8) {
        self.definitions.push(definition);
        self.repetitions.push(repetition);
    }

    /// Follows the values of so many whole rows.
    pub fn end_rows(&mut self, rows: usize, codec: &mut Compressor) -> Result<()> {
        self.page_rows += rows;
        if self.page_rows >= PAGE_ROWS || self.values.page_bytes() >= PAGE_BYTES {
            self.end_page(codec)
        } else {
            Ok(())
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.stored_bytes + self.values.memory_bytes() + self.definitions.capacity() + self.repetitions.capacity()
    }

    fn end_page(&mut self, codec: &mut Compressor) -> Result<()> {
        let (count, mut body) = (self.definitions.len(), Vec::new());
        write_levels(&self.repetitions, self.leaf.max_rep_level(), &mut body);
        write_levels(&self.definitions, self.leaf.max_def_level(), &mut body);
        let has_values = self.values.count() > 0;
        let codes = (has_values && !self.has_plain_page).then(|| self.values.codes()).flatten();
        let encoding = if let Some(codes) = &codes {
            let width = bit_width(self.values.entry_count() - 1).max(1);
            body.push(width);
            write_runs(codes, width, &mut body);
            Encoding::RLE_DICTIONARY
        } else {
            self.has_plain_page = true;
            self.values.write_plain(&mut body);
            Encoding::PLAIN
        };
        let extent = Extent { nulls: (count - self.values.count()) as u64, ..self.values.extent(codes.as_deref()) };
        let (low, high) = self.plain_bounds(&extent).unwrap_or_default();
        if has_values && extent.bounds.is_none() {
            self.index.to_invalid();
        }
        self.index.append(!has_values, low, high, extent.nulls as i64, self.nans(&extent).map(|nans| nans as i64));
        self.extent.merge(extent);

        let page = self.page(PageKind::Data(encoding), count, &body, codec)?;
        self.pages.push((page, std::mem::take(&mut self.page_rows)));
        self.level_count += count;
        self.definitions.clear();
        self.repetitions.clear();
        self.values.clear_page();
        Ok(())
    }

    fn page(&mut self, kind: PageKind, count: usize, body: &[u8], codec: &mut Compressor) -> Result<Vec<u8>> {
        let mut compressed = Vec::new();
        codec.iter_mut().try_for_each(|codec| codec.compress(body, &mut compressed)).map_err(Error::internal)?;
        let (stored, mut page) = (if codec.is_some() { &compressed } else { body }, Vec::new());
        header::write(kind, count, body.len(), stored, &mut page)?;
        self.plain_bytes += page.len() + body.len();
        page.reserve_exact(stored.len());
        page.extend_from_slice(stored);
        self.stored_bytes += page.len();
        Ok(page)
    }

    fn plain_bounds(&self, extent: &Extent) -> Option<(Vec<u8>, Vec<u8>)> {
        extent.bounds.as_ref().map(|(low, high)| (self.values.plain_bound(low), self.values.plain_bound(high)))
    }

    fn nans(&self, extent: &Extent) -> Option<u64> {
        matches!(self.leaf.physical_type(), Type::FLOAT | Type::DOUBLE).then_some(extent.nans)
    }

    fn statistics(&self) -> Statistics {
        fn typed<T>(
            extent: &Extent,
            nans: Option<u64>,
            is_exact: bool,
            value: impl Fn(&Value) -> T,
        ) -> ValueStatistics<T> {
            let (low, high) = extent.bounds.as_ref().map(|(low, high)| (value(low), value(high))).unzip();
            let statistics = ValueStatistics::new(low, high, None, Some(extent.nulls), false).with_nan_count(nans);
            let is_exact = is_exact && extent.bounds.is_some();
            statistics.with_min_is_exact(is_exact).with_max_is_exact(is_exact)
        }
        let (extent, nans) = (&self.extent, self.nans(&self.extent));
        let (integer, float) = (|it: &Value| it.as_int().unwrap_or(0), |it: &Value| it.as_float().unwrap_or(0.0));
        let bytes = |bound: &Value| ByteArray::from(self.values.plain_bound(bound));
        match self.leaf.physical_type() {
            Type::BOOLEAN => typed(extent, nans, true, |it| integer(it) != 0).into(),
            Type::INT32 => typed(extent, nans, true, |it| integer(it) as i32).into(),
            Type::INT64 | Type::INT96 => typed(extent, nans, true, |it| integer(it) as i64).into(),
            Type::FLOAT => typed(extent, nans, false, |it| float(it) as f32).into(),
            Type::DOUBLE => typed(extent, nans, false, float).into(),
            Type::BYTE_ARRAY => typed(extent, nans, false, bytes).into(),
            Type::FIXED_LEN_BYTE_ARRAY => typed(extent, nans, true, |it| FixedLenByteArray::from(bytes(it))).into(),
        }
    }

    pub fn finish(mut self, codec: &mut Compressor) -> Result<(Bytes, ColumnCloseResult, Extent)> {
        if self.page_rows > 0 {
            self.end_page(codec)?;
        }
        let (mut bytes, entries) = (Vec::new(), self.values.entry_count());
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        if entries > 0 {
            self.values.take_dictionary();
            self.values.write_plain(&mut bytes);
            bytes = self.page(PageKind::Dictionary, entries, &bytes, codec)?;
            encodings.push(Encoding::RLE_DICTIONARY);
        }
        let (first_page, mut offsets, mut rows) = (bytes.len(), OffsetIndexBuilder::new(), 0);
        bytes.reserve_exact(self.stored_bytes - first_page);
        for (page, own_rows) in std::mem::take(&mut self.pages) {
            offsets.append_offset_and_size(bytes.len() as i64, page.len() as i32);
            offsets.append_row_count(own_rows as i64);
            rows += own_rows;
            bytes.extend_from_slice(&page);
        }
        let metadata = ColumnChunkMetaData::builder(self.leaf.clone())
            .set_compression(self.compression)
            .set_encodings(encodings)
            .set_num_values(self.level_count as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.plain_bytes as i64)
            .set_dictionary_page_offset((entries > 0).then_some(0))
            .set_data_page_offset(first_page as i64)
            .set_statistics(self.statistics());
        let index = self.index.valid().then(|| self.index.build()).transpose();
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows as u64,
            metadata: metadata.build().map_err(Error::internal)?,
            bloom_filter: None,
            column_index: index.map_err(Error::internal)?,
            offset_index: Some(offsets.build()),
        };
        Ok((bytes.into(), closed, self.extent))
    }
}
