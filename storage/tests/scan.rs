//! Scans of random files, against the `parquet` crate's reader.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, UInt32Type, UInt64Type};
use arrow_array::*;
use arrow_schema::DataType;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterVersion};
use rand::prelude::*;
use veer_expr::{Attribute, Comparison, Expr, KeyFilter, Result, Value, Vector};
use veer_storage::{ColumnCache, Io, Lakes, Location, Locations, Scan, ScanCounters, ScanRequest, Snapshot, Tables};

/// The first column counts the rows, so that statistics can prune.
fn random_batch(random: &mut StdRng, rows: usize) -> RecordBatch {
    let mut columns: Vec<ArrayRef> = vec![Arc::new(Int64Array::from_iter_values(0..rows as i64))];
    for kind in 0..13 {
        let null_share = *[0.0, 0.0, 0.03, 0.5, 1.0].choose(random).unwrap();
        let change = *[1.0, 1.0, 0.1, 0.001].choose(random).unwrap();
        let (bound, mut current) = (1_i64 << random.random_range(0..14), None);
        let seeds: Vec<_> = (0..rows)
            .map(|_| {
                if current.is_none() || random.random_bool(change) {
                    current = Some((!random.random_bool(null_share)).then(|| random.random_range(-bound..bound)));
                }
                current.flatten()
            })
            .collect();
        fn of<A: FromIterator<Option<T>>, T>(seeds: &[Option<i64>], value: impl Fn(i64) -> T) -> A {
            seeds.iter().map(|seed| seed.map(&value)).collect()
        }
        let decimal = |factor: i128, precision| {
            let units: Decimal128Array = of(&seeds, |seed| i128::from(seed) * factor);
            Arc::new(units.with_precision_and_scale(precision, 2).unwrap())
        };
        let text = |seed: i64| format!("{seed}{}", "aé".repeat(seed.rem_euclid(7).pow(2) as usize));
        columns.push(match kind {
            0 => Arc::new(of::<BooleanArray, _>(&seeds, |seed| seed % 2 == 0)),
            1 => Arc::new(of::<Int32Array, _>(&seeds, |seed| seed as i32)),
            2 => Arc::new(of::<Int64Array, _>(&seeds, |seed| seed * 1_000_000_007)),
            3 => Arc::new(of::<UInt32Array, _>(&seeds, |seed| seed as u32)),
            4 => Arc::new(of::<UInt64Array, _>(&seeds, |seed| seed as u64)),
            5 => Arc::new(of::<Float32Array, _>(&seeds, |seed| seed as f32 / 3.0)),
            6 => Arc::new(of::<Float64Array, _>(&seeds, |seed| (seed as f64).sqrt())),
            7 => decimal(1, 7),
            8 => decimal(10_i128.pow(15), 21),
            9 => decimal(10_i128.pow(30), 38),
            10 => Arc::new(of::<StringArray, _>(&seeds, text)),
            11 => Arc::new(of::<BinaryArray, _>(&seeds, |seed| seed.to_be_bytes())),
            _ => Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(
                seeds
                    .iter()
                    .map(|seed| seed.map(|seed| (0..seed.rem_euclid(4)).map(move |item| (item != 1).then_some(seed)))),
            )),
        });
    }
    let named = columns.into_iter().enumerate().map(|(number, column)| {
        let nullable = column.null_count() > 0 || random.random();
        (format!("c{number}"), column, nullable)
    });
    RecordBatch::try_from_iter_with_nullable(named).unwrap()
}

fn write_random_file(random: &mut StdRng, path: &Path, rows: usize) {
    let codecs = [Compression::SNAPPY, Compression::UNCOMPRESSED, Compression::ZSTD(Default::default())];
    let properties = WriterProperties::builder()
        .set_writer_version(*[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0].choose(random).unwrap())
        .set_compression(*codecs.choose(random).unwrap())
        .set_dictionary_enabled(random.random_bool(0.8))
        .set_dictionary_page_size_limit(1 << random.random_range(8..20))
        .set_column_encoding("c6".into(), Encoding::BYTE_STREAM_SPLIT)
        .set_write_batch_size(random.random_range(20..500))
        .set_data_page_row_count_limit(1 << random.random_range(4..15))
        .set_max_row_group_row_count(Some(random.random_range(rows / 4 + 1..rows * 2 + 1)));
    let batch = random_batch(random, rows);
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

fn arrow_value(array: &dyn Array, row: usize) -> Value {
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => Value::Bool(array.as_boolean().value(row)),
        DataType::Int32 => Value::int(array.as_primitive::<Int32Type>().value(row)),
        DataType::Int64 => Value::int(array.as_primitive::<Int64Type>().value(row)),
        DataType::UInt32 => Value::int(array.as_primitive::<UInt32Type>().value(row)),
        DataType::UInt64 => Value::int(array.as_primitive::<UInt64Type>().value(row)),
        DataType::Float32 => Value::Float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(..) => Value::int(array.as_primitive::<Decimal128Type>().value(row)),
        DataType::Utf8 => Value::text(array.as_string::<i32>().value(row)),
        DataType::Binary => Value::Bytes(array.as_binary::<i32>().value(row).into()),
        _ => {
            let list = array.as_list::<i32>().value(row);
            veer_expr::Array::list((0..list.len()).map(|item| arrow_value(&list, item)).collect()).into()
        }
    }
}

fn read_with_the_crate(path: &Path) -> Vec<Vec<Value>> {
    let batches = ParquetRecordBatchReader::try_new(File::open(path).unwrap(), 1024).unwrap().map(Result::unwrap);
    let rows = |batch: RecordBatch| {
        (0..batch.num_rows()).map(move |row| batch.columns().iter().map(|column| arrow_value(column, row)).collect())
    };
    batches.flat_map(rows).collect()
}

async fn open(folder: &Path) -> Result<Arc<Snapshot>> {
    // With no memory, each footer is read again whenever it is needed.
    let io = Io::new(tokio::runtime::Handle::current(), std::time::Duration::ZERO, 0, std::env::temp_dir());
    let first = Location { address: folder.display().to_string(), ..Location::default() };
    Ok(Lakes::open(&Locations { first, ..Locations::default() }, io)?.first().table("t")?.unwrap().snapshot)
}

fn everything(table: &Snapshot) -> ScanRequest {
    let output: Vec<_> = table.columns().iter().map(|field| Attribute::new(&field.name, field.ty.clone())).collect();
    ScanRequest { columns: output.iter().cloned().enumerate().collect(), output, ..Default::default() }
}

async fn scan(table: &Arc<Snapshot>, request: ScanRequest) -> Result<(Vec<Vec<Value>>, ScanCounters)> {
    let (scan, mut rows) = (Scan::new(table.clone(), request).await?, Vec::new());
    while let Some(mut morsel) = scan.next_morsel().await? {
        while let Some(batch) = morsel.next_batch()? {
            rows.extend((0..batch.rows).map(|row| batch.columns.iter().map(|column| column.get(row)).collect()));
        }
    }
    Ok((rows, scan.counters()))
}

#[tokio::test]
async fn filtered_scans_agree_with_the_crates_reader() {
    use Comparison::*;
    for seed in 0..40 {
        let (mut random, folder) = (StdRng::seed_from_u64(seed), tempfile::tempdir().unwrap());
        let (path, rows) =
            (folder.path().join("t.parquet"), random.random_range(1..if seed % 4 == 0 { 15_000 } else { 2000 }));
        write_random_file(&mut random, &path, rows);
        let (all, table) = (read_with_the_crate(&path), open(folder.path()).await.unwrap());
        let cache = Arc::new(ColumnCache::new(if seed % 3 == 0 { rows * 30 } else { 1 << 30 }));
        for filters in [0, 1, 1, 1, 2, 2, 3, 4] {
            let (mut request, mut expected) = (everything(&table), Vec::from_iter(&all));
            for _ in 0..filters {
                let column = random.random_range(0..request.output.len() - 1);
                let attribute = &request.output[column];
                let value = all.choose(&mut random).unwrap()[column].clone();
                let literal = Expr::literal(value.clone(), attribute.ty().clone());
                let comparison = *[Eq, Ne, Lt, Le, Gt, Ge, NotDistinct].choose(&mut random).unwrap();
                let (filter, negated) = (Expr::from(attribute).compare(comparison, literal), random.random_bool(0.3));
                request.filters.push(if negated { filter.negated() } else { filter });
                let known = |own: &Value| comparison == NotDistinct || !own.is_null() && !value.is_null();
                expected.retain(|row| known(&row[column]) && comparison.holds(row[column].cmp(&value)) != negated);
            }
            for cache in [None, Some(cache.clone())] {
                let (found, _) = scan(&table, ScanRequest { cache, ..request.clone() }).await.unwrap();
                assert!(found.iter().eq(expected.iter().copied()), "seed {seed}, {filters} filters");
            }
        }
        for (column, _) in table.columns().iter().enumerate() {
            let (numbers, sample) = (table.sample(0).unwrap(), table.sample(column).unwrap());
            let row = |position| &all[numbers.get(position).as_int().unwrap() as usize];
            assert!((0..sample.len()).all(|position| sample.get(position) == row(position)[column]), "seed {seed}");
            if let Some((low, high)) = table.statistics(column).range.clone() {
                assert!(all.iter().all(|row| row[column].is_null() || (&low..=&high).contains(&&row[column])));
            }
        }
    }
}

#[tokio::test]
async fn a_key_filter_prunes_row_groups_and_skips_pages() {
    let folder = tempfile::tempdir().unwrap();
    let rows = 900_000;
    let batch = RecordBatch::try_from_iter([
        ("key", Arc::new(Int64Array::from_iter_values(0..rows)) as ArrayRef),
        ("text", Arc::new(StringArray::from_iter_values((0..rows).map(|row| format!("{row:050}"))))),
    ]);
    let (batch, file) = (batch.unwrap(), File::create(folder.path().join("t.parquet")).unwrap());
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(300_000)).build();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();

    let table = open(folder.path()).await.unwrap();
    let (mut request, keys) = (everything(&table), [449_999_i64, 450_000]);
    request.key_filters.push((request.output[0].clone(), Arc::new(KeyFilter::new(&Vector::new(keys.to_vec(), None)))));
    let (found, counters) = scan(&table, request).await.unwrap();
    assert_eq!(found, keys.map(|key| vec![Value::int(key), Value::text(&format!("{key:050}"))]));
    assert_eq!((counters.row_groups, counters.row_groups_pruned), (3, 2));
    assert!(counters.bytes_read < table.bytes() / 6, "{counters:?}");
}

#[tokio::test]
async fn the_cache_keeps_what_fits_and_ends_with_its_file() {
    let (mut random, folder) = (StdRng::seed_from_u64(1), tempfile::tempdir().unwrap());
    write_random_file(&mut random, &folder.path().join("t.parquet"), 3000);
    let (table, cache) = (open(folder.path()).await.unwrap(), Arc::new(ColumnCache::new(usize::MAX)));
    let request = ScanRequest { cache: Some(cache.clone()), ..everything(&table) };
    let bytes_read = async || scan(&table, request.clone()).await.unwrap().1.bytes_read;
    let (cold, whole) = (bytes_read().await, cache.bytes());
    assert_eq!(bytes_read().await, 0);
    cache.set_capacity(whole / 2);
    for _ in 0..3 {
        assert!((1..cold).contains(&bytes_read().await) && cache.bytes() <= whole / 2);
    }
    drop(table);
    assert_eq!(cache.bytes(), 0);
}

#[tokio::test]
async fn a_damaged_file_is_read_or_named_in_an_error() {
    let mut failures = 0;
    for seed in 0..20 {
        let (mut random, folder) = (StdRng::seed_from_u64(seed), tempfile::tempdir().unwrap());
        let path = folder.path().join("t.parquet");
        write_random_file(&mut random, &path, 100);
        let intact = std::fs::read(&path).unwrap();
        for _ in 0..40 {
            let mut damaged = intact.clone();
            *damaged.choose_mut(&mut random).unwrap() = random.random();
            std::fs::write(&path, damaged).unwrap();
            let read = async {
                let table = open(folder.path()).await?;
                scan(&table, everything(&table)).await
            };
            if let Err(error) = read.await {
                assert!(error.message.contains("t.parquet"), "{error}");
                failures += 1;
            }
        }
    }
    assert!(failures > 100);
}
