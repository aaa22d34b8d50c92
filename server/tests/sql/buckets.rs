//! Lakes in a real S3 server, and the public Parquet test files if `SQL_TESTS_PUBLIC` names their folder.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{ArrayRef, Int32Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use sqllogictest::harness::{Failed, Trial};

use crate::configurations::CONFIGURATIONS;
use crate::stores;
use crate::support::s3::{S3, minio};
use crate::support::{Server, sql_tests};

type Test = fn() -> Result<(), Failed>;

pub fn trials() -> Vec<Trial> {
    let lacks_s3 = minio().is_none() && std::env::var_os("SQL_TESTS_REQUIRE_ALL").is_none();
    let lacks_public = public().is_none();
    let tests: [(&str, Test, bool); _] = [
        ("s3/lakes_with_faults", lakes_with_faults, lacks_s3),
        ("s3/text_files", text_files, lacks_s3),
        ("s3/requests_and_the_cache", requests_and_the_cache, lacks_s3),
        ("s3/more_footers_than_fit", more_footers_than_fit, lacks_s3),
        ("s3/changes", changes, lacks_s3),
        ("s3/long_listing", long_listing, lacks_s3),
        ("s3/failures", failures, lacks_s3),
        ("s3/shared_catalog", shared_catalog, lacks_s3),
        ("s3/mounts", stores::mounts, lacks_s3),
        ("s3/odd_keys", stores::odd_keys, lacks_s3),
        ("s3/odd_listings", stores::odd_listings, lacks_s3),
        ("s3/refusals", stores::refusals, lacks_s3),
        ("s3/conditional_writes", stores::conditional_writes, lacks_s3),
        ("s3/lake_in_a_partition", stores::lake_in_a_partition, lacks_s3),
        ("s3/replicas_racing", crate::replicas::racing_definitions, lacks_s3),
        ("s3/replica_revoking", crate::replicas::revoking, lacks_s3),
        ("s3/replica_stopping", crate::replicas::stopping_under_load, lacks_s3),
        ("s3/public", public_from_s3, lacks_s3 || lacks_public),
        ("lakes/public", || public_cases(&Server::serve(&public().unwrap().join("public"))), lacks_public),
    ];
    tests.map(|(name, test, lacks)| Trial::test(name, test).with_ignored_flag(lacks)).into()
}

fn public() -> Option<PathBuf> {
    std::env::var_os("SQL_TESTS_PUBLIC").map(PathBuf::from).filter(|folder| folder.join("public.slt").exists())
}

/// Their values are separated by spaces.
fn public_cases(server: &Server) -> Result<(), Failed> {
    let (text, mut client) = (std::fs::read_to_string(public().unwrap().join("public.slt"))?, server.connect());
    let cases: Vec<_> = text.split("\nquery ").skip(1).map(|case| case.split("\n\n").next().unwrap()).collect();
    assert!(!cases.is_empty());
    let failures = cases.iter().filter_map(|case| {
        let (sql, wanted) = case.split_once('\n').unwrap().1.split_once("\n----").unwrap();
        let answer = crate::answer::Answer::to(sql, &mut client);
        let mut found: Vec<_> = answer.rows.iter().map(|row| row.join(" ")).collect();
        let mut wanted: Vec<_> = wanted.lines().skip(1).collect();
        if case.lines().next().unwrap().ends_with("rowsort") {
            found.sort();
            wanted.sort();
        }
        (found != wanted || answer.error.is_some()).then(|| format!("{sql}: {found:?} {:?}", answer.error))
    });
    crate::verdict(failures.collect())
}

fn public_from_s3() -> Result<(), Failed> {
    let s3 = S3::start();
    s3.upload(&public().unwrap().join("public"), "public");
    public_cases(&Server::start(&mut s3.veer("public")))
}

/// The columns `x` and `y`, both with `values`.
pub fn file(values: impl IntoIterator<Item = i32>) -> Vec<u8> {
    let column: ArrayRef = Arc::new(Int32Array::from_iter_values(values));
    let batch = RecordBatch::try_from_iter([("x", column.clone()), ("y", column)]).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(300_000)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn lakes_with_faults() -> Result<(), Failed> {
    let s3 = S3::start();
    let run = |name: &str, server: &Server| {
        crate::cases::run(&sql_tests().join("lakes").join(name), &mut server.connect(), &CONFIGURATIONS[0])
    };
    s3.upload(&sql_tests().join("lakes/data"), "some/prefix");
    let server = Server::start(&mut s3.veer("some/prefix"));
    for name in ["files.slt", "values.slt", "delta.slt", "iceberg.slt"] {
        run(name, &server)?;
    }
    for one_in in [0, 10] {
        s3.faults.one_in.store(one_in, Relaxed);
        let server =
            Server::start(s3.veer("some/prefix").env("AWS_READ_TIMEOUT", "1s").args(["--set", "veer.cache=off"]));
        run("lakes.slt", &server)?;
    }
    assert!(s3.faults.injected.load(Relaxed) >= 10);
    Ok(())
}

fn text_files() -> Result<(), Failed> {
    let s3 = S3::start();
    s3.upload(&sql_tests().join("text/data"), "some/prefix");
    let rows: String = (1..=1_000_000).map(|n| format!("{n},\"a\nb\"\n")).collect();
    s3.put(vec![("large/t.csv".to_owned(), format!("n,lines\n{rows}").into_bytes())]);
    let answer = Server::start(&mut s3.veer("large")).connect().answer("SELECT sum(n), count(DISTINCT lines) FROM t");
    assert_eq!(answer, "500000500000 1");
    let server = Server::start(&mut s3.veer("some/prefix"));
    crate::cases::run(&sql_tests().join("text/veer_text.slt"), &mut server.connect(), &CONFIGURATIONS[0])
}

fn requests_and_the_cache() -> Result<(), Failed> {
    let s3 = S3::start();
    s3.put((1..=3).map(|day| (format!("l/t/day={day}/a.parquet"), file(0..400_000))).collect());
    s3.faults.delay_ms.store(30, Relaxed);
    let server = Server::start(&mut s3.veer("l"));
    let mut client = server.connect();
    let mut run = |sql| (client.answer(sql), s3.faults.range_requests.swap(0, Relaxed));
    assert_eq!(run("SELECT count(*) FROM t"), ("1200000".into(), 3), "one request for each footer");
    assert_eq!(run("SELECT count(*) FROM t WHERE day > 1"), ("800000".into(), 0));
    assert_eq!(run("SET veer.cache = off; SELECT max(x + y) FROM t WHERE day = 2"), ("799998".into(), 2));
    // `y` is read sparsely in the first, and not at all in the second.
    for (sql, answer) in [
        ("SET veer.cache = on; SELECT sum(y) FROM t WHERE x % 100000 = 1 AND day = 1", "600004"),
        ("SELECT count(y * 2) FROM t WHERE x % 7 = 8", "0"),
    ] {
        let (first, requests) = run(sql);
        assert!(first == answer && requests > 0, "{sql}: {first} with {requests} requests");
        assert_eq!(run(sql), (answer.into(), 0));
    }
    Ok(())
}

fn more_footers_than_fit() -> Result<(), Failed> {
    const FILES: i32 = 60;
    // Many row groups of many columns make a footer take about 1 MiB in memory.
    let wide_file = |number: i32| {
        let column: ArrayRef = Arc::new(Int32Array::from_iter_values(number * 40..(number + 1) * 40));
        let batch = RecordBatch::try_from_iter((0..50).map(|name| (format!("c{name}"), column.clone()))).unwrap();
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(1)).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        writer.into_inner().unwrap()
    };
    let s3 = S3::start();
    s3.put((0..FILES).map(|number| (format!("l/t/{number}.parquet"), wide_file(number))).collect());
    let flags = ["--memory-limit", "64MiB", "--refresh-interval", "3600", "--set", "veer.cache=off"];
    let server = Server::start(s3.veer("l").args(flags));
    let mut client = server.connect();
    let mut run = |sql: &str| (client.answer(sql), s3.faults.range_requests.swap(0, Relaxed));
    assert_eq!(run("SELECT count(*) FROM t").0, "2400");
    assert_eq!(run("SELECT count(*) FROM t"), ("2400".into(), 0));
    let look_up = |key: i32| format!("SELECT c0 FROM t WHERE c0 = {key}");
    let mut all_requests = 0;
    run(&look_up(0));
    for key in (0..FILES).map(|number| number * 40 + 7) {
        let (answer, requests) = run(&look_up(key));
        assert_eq!(answer, key.to_string());
        all_requests += requests;
    }
    assert!(
        all_requests > FILES as u64 * 3 / 2,
        "most footers are fetched again, but there were {all_requests} requests"
    );
    assert!(all_requests < FILES as u64 * 6, "only those of files that are read, but there were {all_requests}");
    assert_eq!(run("SELECT sum(c1) FROM t WHERE c1 % 40 < 1 AND c2 < 400").0, "1800");
    Ok(())
}

fn changes() -> Result<(), Failed> {
    let s3 = S3::start();
    let put = |key: &str, value| s3.put(vec![(format!("l/t/{key}"), file([value]))]);
    let server = Server::start(s3.veer("l").args(["--refresh-interval", "3600", "--set", "veer.cache=off"]));
    let eager = Server::start(s3.veer("l").args(["--refresh-interval", "0"]));
    let (mut client, mut eager, sum) = (server.connect(), eager.connect(), "SELECT sum(x) FROM t");
    put("a.parquet", 1);
    assert_eq!((client.answer(sum), eager.answer(sum)), ("1".into(), "1".into()));
    put("b.parquet", 10);
    assert_eq!((client.answer(sum), eager.answer(sum)), ("1".into(), "11".into()));
    assert_eq!(client.answer(&format!("REFRESH TABLE t; {sum}")), "11");
    put("b.parquet", 20);
    assert_eq!(client.answer(sum), "58030 could not read file \"t/b.parquet\": it changed during the query");
    assert_eq!(client.answer(sum), "21");
    s3.delete("l/t/a.parquet");
    assert!(client.answer(sum).starts_with("58P01 could not read file \"t/a.parquet\""));
    put("c.parquet", 300);
    assert_eq!(client.answer(&format!("REFRESH; {sum}")), "320");
    assert_eq!(client.answer("SELECT x FROM read_parquet('s3://lake/l/t/c*')"), "300");
    s3.put(vec![("l/d/_delta_log/0.json".into(), "{}".into()), ("l/d/day=1/a.parquet".into(), file([1]))]);
    assert!(client.answer("SELECT x FROM read_parquet('d/day=1')").starts_with("0A000"));
    for outside in ["s3://lake/l2/t", "s3://other/l/t", "s3://lake/l/../m", "/etc"] {
        assert!(client.answer(&format!("SELECT * FROM read_parquet('{outside}')")).starts_with("42501"), "{outside}");
    }
    Ok(())
}

fn long_listing() -> Result<(), Failed> {
    let s3 = S3::start();
    s3.put((0..1500).map(|n| (format!("l/t/a={}/b={}/{n}.parquet", n % 3, n % 50), file([n]))).collect());
    let server = Server::start(&mut s3.veer("l"));
    assert_eq!(server.connect().answer("SELECT count(*), count(DISTINCT x) FROM t"), "1500 1500");
    Ok(())
}

fn failures() -> Result<(), Failed> {
    let mut s3 = S3::start();
    s3.put(vec![("l/t.parquet".into(), file([1, 2]))]);
    let refused = Server::start(s3.veer("l").env("AWS_SECRET_ACCESS_KEY", "wrong")).connect().answer("TABLE t");
    assert!(refused.ends_with("the object store of s3://lake/l/_veer refused the credentials"), "{refused}");
    let server = Server::start(s3.veer("l").args(["--refresh-interval", "3600"]));
    let mut client = server.connect();
    assert_eq!(client.answer("SELECT count(*) FROM t"), "2");
    s3.stop();
    let down = client.answer("TABLE t");
    assert!(down.starts_with("58030") && down.contains("s3://lake/l is unreachable"), "{down}");
    Ok(())
}

fn shared_catalog() -> Result<(), Failed> {
    let s3 = S3::start();
    let servers = [(); 2].map(|()| Server::start(&mut s3.veer("l")));
    std::thread::scope(|scope| {
        for (number, server) in servers.iter().enumerate() {
            let mut client = server.connect();
            let mut create = move |view| client.answer(&format!("CREATE VIEW v{number}_{view} AS SELECT {view}"));
            scope.spawn(move || (0..10).for_each(|view| assert_eq!(create(view), "")));
        }
    });
    let count = "REFRESH; SELECT count(*) FROM pg_views WHERE schemaname = 'public'";
    servers.iter().for_each(|server| assert_eq!(server.connect().answer(count), "20"));
    Ok(())
}
