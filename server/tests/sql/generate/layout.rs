//! Writes a table as some writer might: in files, folders, row groups, pages, indexes and encodings chosen at random.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch, StringArray};
use arrow_schema::{DataType, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use rand::prelude::*;

use super::tables::{COLUMNS, PARTITION_COLUMN, Row, Table, TableColumn};
use super::types::Type;

/// Replaces the table's folder in `lake`.
pub fn write(table: &Table, lake: &Path) {
    let (random, folder) = (&mut StdRng::seed_from_u64(table.layout), lake.join(table.name));
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    // Without a value, a partition column would have no type.
    let partitioned = random.random_bool(0.3) && table.rows.iter().any(|row| row[PARTITION_COLUMN].is_some());
    let rows_per_file = table.rows.len().div_ceil(*[1, 1, 3].choose(random).unwrap());
    let mut files: BTreeMap<String, Vec<&Row>> = BTreeMap::new();
    for (number, row) in table.rows.iter().enumerate() {
        let value = row[PARTITION_COLUMN].as_deref().unwrap_or("__HIVE_DEFAULT_PARTITION__");
        let partition = if partitioned { format!("p={value}/") } else { String::new() };
        files.entry(format!("{partition}{}.parquet", number / rows_per_file)).or_default().push(row);
    }
    if files.is_empty() {
        files.insert("empty.parquet".to_owned(), Vec::new());
    }
    for (name, rows) in files {
        let stored = COLUMNS.iter().enumerate().filter(|(at, _)| !partitioned || *at != PARTITION_COLUMN);
        let columns = stored.map(|(at, column)| {
            let values = array(column, rows.iter().map(|row| row[at].as_deref()));
            let nullable = values.null_count() > 0 || random.random();
            (column.name, values, nullable)
        });
        let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let properties = properties(table.rows.len(), random);
        let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    }
}

fn array<'a>(column: &TableColumn, values: impl Iterator<Item = Option<&'a str>>) -> ArrayRef {
    let ty = match column.declared {
        "smallint" => DataType::Int16,
        "int" => DataType::Int32,
        "bigint" => DataType::Int64,
        "numeric(9,2)" => DataType::Decimal128(9, 2),
        "numeric(22,4)" => DataType::Decimal128(22, 4),
        "float8" => DataType::Float64,
        "text" => DataType::Utf8,
        "boolean" => DataType::Boolean,
        "date" => DataType::Date32,
        "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "timestamptz" => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        "jsonb" => return super::nested::documents(values),
        _ => {
            let items =
                |list: &'a str| list.trim_matches(['{', '}']).split_terminator(',').map(|item| item.parse().ok());
            return Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(values.map(|list| list.map(items))));
        }
    };
    let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
    arrow_cast::cast_with_options(&StringArray::from_iter(values), &ty, &strict).unwrap()
}

fn properties(rows: usize, random: &mut StdRng) -> WriterProperties {
    let mut share = |divisors: [usize; 3]| (rows / divisors.choose(random).unwrap()).max(1);
    let (group_rows, page_rows) = (share([1, 2, 7]), share([1, 5, 40]));
    let statistics =
        [EnabledStatistics::Page, EnabledStatistics::Page, EnabledStatistics::Chunk, EnabledStatistics::None];
    let codecs = [Compression::SNAPPY, Compression::UNCOMPRESSED, Compression::ZSTD(Default::default())];
    let mut builder = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows)
        .set_dictionary_page_size_limit(*[1 << 20, 1 << 20, 200].choose(random).unwrap())
        .set_statistics_truncate_length(*[None, Some(3)].choose(random).unwrap())
        .set_statistics_enabled(*statistics.choose(random).unwrap())
        .set_column_index_truncate_length(*[None, Some(2)].choose(random).unwrap())
        .set_offset_index_disabled(random.random_bool(0.3))
        .set_dictionary_enabled(random.random())
        .set_compression(*codecs.choose(random).unwrap())
        .set_writer_version(*[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0].choose(random).unwrap());
    for column in &COLUMNS {
        let encodings: &[Encoding] = match column.ty {
            Type::Int | Type::Big | Type::Date | Type::Time => &[Encoding::PLAIN, Encoding::DELTA_BINARY_PACKED],
            Type::Float | Type::Zoned => &[Encoding::PLAIN, Encoding::BYTE_STREAM_SPLIT],
            Type::Text => &[Encoding::PLAIN, Encoding::DELTA_BYTE_ARRAY, Encoding::DELTA_LENGTH_BYTE_ARRAY],
            _ => &[Encoding::PLAIN],
        };
        builder = builder
            .set_column_dictionary_enabled(column.name.into(), random.random_bool(0.6))
            .set_column_bloom_filter_enabled(column.name.into(), random.random_bool(0.4))
            .set_column_encoding(column.name.into(), *encodings.choose(random).unwrap());
    }
    builder.build()
}
