//! Inputs that are far larger in memory than on disk, or than the limit. Each must stay within the ceiling, with few threads
//! and with many, and leave the server able to run a query that needs most of the limit.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{ArrayRef, BinaryArray, Int64Array, ListArray, RecordBatch, StringArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tempfile::TempDir;

use crate::adaptive::numbers;
use crate::support::{Client, Server, message, veer};

const MIB: usize = 1 << 20;
const LIMIT: usize = 128 * MIB;
const CEILING: usize = LIMIT + 256 * MIB;
/// Its one value takes about two thirds of the limit.
const DEMANDING: &str = "SELECT length(string_agg(repeat('x', 1000), '')) FROM generate_series(1, 40000)";
const JOIN: &str =
    "SELECT count(*) FROM facts a JOIN facts b ON a.id = b.shuffled WHERE a.note <> b.note OR a.id = b.id";
const FACTS: i32 = 500_000;

/// The `batches` make one row group, whose pages have up to `page_bytes`.
fn write(path: &Path, page_bytes: usize, batches: impl IntoIterator<Item = Vec<(String, ArrayRef)>>) {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_data_page_size_limit(page_bytes)
        .set_dictionary_page_size_limit(page_bytes)
        .build();
    let mut batches = batches.into_iter().map(|columns| RecordBatch::try_from_iter(columns).unwrap()).peekable();
    let schema = batches.peek().unwrap().schema();
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), schema, Some(properties)).unwrap();
    batches.for_each(|batch| writer.write(&batch).unwrap());
    writer.close().unwrap();
}

fn texts(rows: std::ops::Range<usize>, bytes: usize) -> Vec<(String, ArrayRef)> {
    vec![("s".into(), Arc::new(StringArray::from_iter_values(rows.map(|row| format!("{row:08}").repeat(bytes / 8)))))]
}

fn facts() -> TempDir {
    let lake = tempfile::tempdir().unwrap();
    let notes =
        BinaryArray::from_iter_values((0..FACTS).map(|row| format!("{:0<200}", i64::from(row) * 7919 % 500_009)));
    let columns = [
        ("id", numbers(FACTS, |row| row)),
        ("shuffled", numbers(FACTS, |row| row * 31 % FACTS)),
        ("note", Arc::new(notes)),
    ];
    write(
        &lake.path().join("facts.parquet"),
        4 * MIB,
        [columns.map(|(name, values)| (name.to_owned(), values)).into()],
    );
    lake
}

/// `SQL_TESTS_THREADS` may list other numbers of threads.
fn within_ceiling(lake: &Path, check: impl Fn(&Server, &mut Client)) {
    for threads in std::env::var("SQL_TESTS_THREADS").unwrap_or("2,64".into()).split(',') {
        let flags = ["serve", "--threads", threads, "--memory-limit", &LIMIT.to_string(), "--data"];
        let server = Server::start(veer().args(flags).arg(lake));
        let mut client = server.connect();
        check(&server, &mut client);
        assert_eq!(server.connect().answer(DEMANDING), "40000000");
        let peak = server.resident_bytes("VmHWM");
        assert!(peak < CEILING, "{} MiB with {threads} threads", peak / MIB);
    }
}

#[test]
fn long_lists_of_structs() {
    let lake = tempfile::tempdir().unwrap();
    let field = Field::new("a", arrow_schema::DataType::Int32, true);
    let structs: ArrayRef = Arc::new(StructArray::from(vec![(Arc::new(field), numbers(100 * 20_000, |_| 1))]));
    let item = Arc::new(Field::new("item", structs.data_type().clone(), true));
    let lists: ArrayRef = Arc::new(ListArray::new(item, OffsetBuffer::from_lengths([20_000; 100]), structs, None));
    write(&lake.path().join("t.parquet"), MIB, [(); 5].map(|()| vec![("list".to_owned(), lists.clone())]));
    within_ceiling(lake.path(), |_, client| {
        assert_eq!(client.answer("SELECT * FROM t LIMIT 1").len(), 200_000);
        assert_eq!(client.answer("SELECT sum(jsonb_array_length(list)) FROM t"), "10000000");
    });
}

#[test]
fn a_few_long_lists_among_many_short_ones() {
    let lake = tempfile::tempdir().unwrap();
    let lengths = (0..300_000).map(|row| if row < 200 { 20_000 } else { 1 });
    let field = Field::new("a", arrow_schema::DataType::Int32, true);
    let elements = numbers(lengths.clone().sum::<usize>() as i32, |_| 1);
    let structs: ArrayRef = Arc::new(StructArray::from(vec![(Arc::new(field), elements)]));
    let item = Arc::new(Field::new("item", structs.data_type().clone(), true));
    let lists: ArrayRef = Arc::new(ListArray::new(item, OffsetBuffer::from_lengths(lengths), structs, None));
    write(&lake.path().join("t.parquet"), MIB, [vec![("list".to_owned(), lists)]]);
    within_ceiling(lake.path(), |_, client| assert_eq!(client.answer("SELECT * FROM t LIMIT 1").len(), 200_000));
}

#[test]
fn long_values_that_a_join_repeats() {
    within_ceiling(tempfile::tempdir().unwrap().path(), |_, client| {
        client.answer("CREATE TEMP TABLE docs AS SELECT k, repeat(k::text, 500000) AS s FROM generate_series(0, 2) k");
        let sql = "SELECT max(octet_length(s || n)) FROM docs JOIN generate_series(1, 3000) n ON k = n % 3";
        assert_eq!(client.answer(sql), "500004");
        let sql = "SELECT length(string_agg('a', '')) FROM generate_series(1, 3000000)";
        assert_eq!(client.answer(sql), "3000000");
    });
}

#[test]
fn many_small_tables_and_a_burst_of_cursors() {
    within_ceiling(tempfile::tempdir().unwrap().path(), |_, client| {
        let values = "SELECT repeat('x', 1000) || n FROM generate_series";
        for number in 0..1300 {
            assert_eq!(client.answer(&format!("CREATE TEMP TABLE t{number} AS {values}(1, 55) n")), "");
        }
        for number in 0..40 {
            client.answer(&format!("DECLARE c{number} CURSOR WITH HOLD FOR {values}(1, 100000) n; MOVE c{number}"));
        }
        assert_eq!(client.answer("SELECT count(*) FROM t1299"), "55");
    });
}

#[test]
fn paused_joins_that_cannot_finish_give_way() {
    within_ceiling(tempfile::tempdir().unwrap().path(), |server, client| {
        let sides = "generate_series(1, 100000000) a JOIN (SELECT n, repeat('x', 1000) || n AS s FROM generate_series(1, 8000) n) b";
        client.answer("SET temp_file_limit = '1MB'");
        for number in 0..8 {
            let sql = format!("SELECT a, left(s, a % 2) FROM {sides} ON a % 8000 = n");
            client.answer(&format!("DECLARE c{number} CURSOR WITH HOLD FOR {sql}; MOVE c{number}"));
        }
        assert_eq!(server.connect().answer(DEMANDING), "40000000");
        assert!(client.answer("MOVE 100000 FROM c0").starts_with("53200"));
        assert!(client.answer("MOVE c0").starts_with("55000"));
    });
}

#[test]
fn huge_strings_in_huge_pages() {
    let lake = tempfile::tempdir().unwrap();
    write(&lake.path().join("t.parquet"), 90 * MIB, (0..50).map(|part| texts(part * 10..part * 10 + 10, 1_000_000)));
    within_ceiling(lake.path(), |_, client| {
        assert_eq!(client.answer("SELECT * FROM t LIMIT 1").len(), 1_000_000);
        assert_eq!(client.answer("SELECT max(octet_length(s)), max(left(s, 8)) FROM t"), "1000000 00000499");
    });
}

#[test]
fn samples_of_long_texts() {
    let lake = tempfile::tempdir().unwrap();
    let path = |table: usize| lake.path().join(format!("t{table}.parquet"));
    write(&path(0), MIB, [texts(0..3000, 20_000)]);
    (1..10).for_each(|table| fs::hard_link(path(0), path(table)).unwrap());
    within_ceiling(lake.path(), |_, client| {
        for table in 0..10 {
            let sql = format!(
                "SELECT count(*) FROM t{table} JOIN generate_series(1, 9) n ON n = ascii(s) - 47 WHERE s LIKE '00000077%'"
            );
            assert_eq!(client.answer(&sql), "1");
        }
    });
}

#[test]
fn many_small_files() {
    let lake = tempfile::tempdir().unwrap();
    let model = lake.path().join(".model");
    write(&model, MIB, [(0..200).map(|column| (format!("c{column}"), numbers(3, |row| row))).collect()]);
    for table in 0..100 {
        let folder = lake.path().join(format!("t{table}"));
        fs::create_dir(&folder).unwrap();
        (0..100).for_each(|file| fs::hard_link(&model, folder.join(format!("{file}.parquet"))).unwrap());
    }
    within_ceiling(lake.path(), |_, client| {
        assert_eq!(
            client.answer("SELECT count(*) FROM information_schema.columns WHERE table_schema = 'public'"),
            "20000"
        );
        assert_eq!(client.answer("SELECT sum(c7) FROM t0"), "300");
    });
}

#[test]
fn a_cached_scan_and_a_sort_of_documents() {
    let lake = tempfile::tempdir().unwrap();
    let field = |name: usize| Arc::new(Field::new(format!("field {name}"), arrow_schema::DataType::Int32, true));
    let documents =
        StructArray::from(Vec::from_iter((0..20).map(|name| (field(name), numbers(200_000, |row| row % 9)))));
    let columns = vec![("id".to_owned(), numbers(200_000, |row| row)), ("doc".to_owned(), Arc::new(documents) as _)];
    write(&lake.path().join("t.parquet"), MIB, [columns]);
    within_ceiling(lake.path(), |_, client| {
        assert_eq!(client.answer("SELECT count(*) FROM t WHERE doc ? 'field 7'"), "200000");
        assert!(client.answer("SELECT * FROM t ORDER BY -id OFFSET 199999").starts_with("0 {\"field 0\": 0,"));
    });
}

#[test]
fn sorts_large_groups_and_temporary_tables() {
    within_ceiling(facts().path(), |_, client| {
        let twice = "(SELECT id, note || last AS note FROM facts, (VALUES ('1'::bytea), ('2')) v (last)) twice";
        assert_eq!(
            client.answer(&format!("SELECT id, length(note) FROM {twice} ORDER BY note DESC OFFSET 999999")),
            "0 201"
        );
        let ordered =
            "substr(percentile_disc(0) WITHIN GROUP (ORDER BY note), 200), mode() WITHIN GROUP (ORDER BY id / 3)";
        assert_eq!(client.answer(&format!("SELECT {ordered} FROM {twice}")), r"\x3031 0");
        let median = "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n) FROM generate_series(1, 3000000) n";
        assert_eq!(client.answer(median), "1500000.5");
        assert_eq!(
            client
                .answer(&format!("CREATE TEMP TABLE kept AS SELECT * FROM {twice}; INSERT INTO kept VALUES (-1, '')")),
            ""
        );
        assert_eq!(client.answer("SELECT count(*), min(id), sum(length(note)) FROM kept"), "1000001 -1 201000000");
    });
}

#[test]
fn paused_cursors_and_portals() {
    const SCAN: &str = "SELECT shuffled FROM facts WHERE octet_length(note) > 0";
    within_ceiling(facts().path(), |server, client| {
        client.answer("BEGIN");
        for number in 0..60 {
            let query = if number % 30 == 0 { "SELECT * FROM facts ORDER BY shuffled" } else { SCAN };
            let first = client.answer(&format!("DECLARE c{number} CURSOR FOR {query}; FETCH c{number}"));
            assert!(!first.is_empty() && !first.contains("memory"), "{first}");
            let portal = format!("p{number}\0");
            let replies = client.exchange(&[
                message(b'P', &[b"\0", SCAN.as_bytes(), &[0; 3]]),
                message(b'B', &[portal.as_bytes(), &[0; 7]]),
                message(b'E', &[portal.as_bytes(), &[0, 0, 0, 1]]),
                message(b'S', &[]),
            ]);
            assert!(replies.contains("Suspended"), "{replies}");
        }
        assert_eq!(server.connect().answer(JOIN), FACTS.to_string());
        assert!(client.answer("MOVE 99998 FROM c0; FETCH c0").contains(" 99999 "));
        for name in ["c7", "p7"] {
            assert_eq!(client.query(&format!("MOVE ALL FROM {name}")), format!("MOVE {}, Ready T", FACTS - 1));
        }
    });
}

#[test]
fn thousands_of_columns() {
    let lake = tempfile::tempdir().unwrap();
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values((0..10_000).map(|row| row * 7919 % 10_007)));
    write(
        &lake.path().join("t.parquet"),
        MIB,
        [(0..1500).map(|column| (format!("c{column}"), values.clone())).collect()],
    );
    within_ceiling(lake.path(), |_, client| {
        assert_eq!(client.answer("SELECT * FROM t ORDER BY c7 DESC OFFSET 9999"), ["0"; 1500].join(" "));
    });
}

#[test]
fn only_the_query_that_cannot_fit_fails() {
    within_ceiling(facts().path(), |server, client| {
        let is_done = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut greedy = server.connect();
                while !is_done.load(Relaxed) {
                    let answer = greedy.answer("SELECT cardinality(array_agg(note || note)) FROM facts");
                    assert!(answer.starts_with("53200"), "{answer}");
                }
            });
            let answer = client.answer(JOIN);
            is_done.store(true, Relaxed);
            assert_eq!(answer, FACTS.to_string());
        });
    });
}
