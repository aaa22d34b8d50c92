//! Stored schemas, views, external tables and comments.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::files::{integers, write};
use crate::support::{Server, sql_tests, veer};

fn lake() -> tempfile::TempDir {
    let lake = tempfile::tempdir().unwrap();
    (1..=2).for_each(|day| write(&lake.path().join(format!("t/day={day}/a.parquet")), vec![("x", integers(&[day]))]));
    lake
}

fn with_catalog(lake: &Path, catalog: &Path) -> Server {
    Server::start(veer().args(["serve", "--data"]).arg(lake).arg("--catalog").arg(catalog))
}

#[test]
fn statements_and_their_errors() {
    let lake = lake();
    let server = Server::serve(lake.path());
    let mut client = server.connect();
    assert_eq!(client.answer("DROP VIEW IF EXISTS v; SELECT 1").split('|').next_back(), Some("1"));
    assert!(!lake.path().join("_veer").exists());
    for (sql, answer) in [
        ("CREATE SCHEMA s; CREATE EXTERNAL TABLE s.e STORED AS PARQUET LOCATION 't/day=2'; TABLE s.e", "2 2"),
        ("SET search_path = s, public; CREATE VIEW v (n) AS SELECT sum(x) FROM e; RESET ALL; SELECT n FROM s.v", "2"),
        ("CREATE VIEW w AS TABLE s.v; CREATE OR REPLACE VIEW s.v (n) AS SELECT 7::bigint FROM s.e; TABLE w", "7"),
        ("COMMENT ON COLUMN t.x IS 'it''s'; SELECT col_description('t'::regclass, 1)", "it's"),
        ("COMMENT ON VIEW w IS 'a'; COMMENT ON VIEW w IS NULL; SELECT obj_description('w'::regclass)", "NULL"),
        ("COMMENT ON TABLE w IS 'a'", "42809"),
        (r#"CREATE VIEW "Big" AS SELECT 1; TABLE "Big""#, "1"),
        ("DROP VIEW big", "42P01"),
        (r#"DROP VIEW "Big"; SELECT 1"#, "1"),
        ("COMMENT ON COLUMN t.y IS 'a'", "42703"),
        ("CREATE SCHEMA s", "42P06"),
        ("CREATE SCHEMA pg_s", "42939"),
        ("CREATE VIEW t AS SELECT 1", "42P07"),
        ("CREATE VIEW nowhere.v AS SELECT 1", "3F000"),
        ("CREATE VIEW veer.v AS SELECT 1", "42501"),
        ("CREATE VIEW v AS SELECT 1 a, 2 a", "42701"),
        ("CREATE EXTERNAL TABLE e STORED AS CSV LOCATION 't'", "42809"),
        ("CREATE EXTERNAL TABLE e STORED AS ORC LOCATION 't'", "0A000"),
        ("CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION '/etc'", "42501"),
        ("CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION ''", "22023"),
        ("CREATE OR REPLACE VIEW s.v AS SELECT 7::bigint AS m", "42P16 cannot change name"),
        ("CREATE OR REPLACE VIEW s.v AS SELECT 'a' AS n", "42P16 cannot change data type"),
        ("CREATE OR REPLACE VIEW s.e AS SELECT 1", "42809"),
        ("CREATE TEMP VIEW a AS TABLE w; CREATE TEMP VIEW b AS TABLE a; TABLE b", "7"),
        ("DROP VIEW w", "2BP01"),
        ("CREATE VIEW v AS TABLE a", "0A000"),
        ("DROP VIEW w CASCADE", "00000 drop cascades to view b"),
        ("CREATE VIEW w AS TABLE s.v; CREATE TEMP VIEW a AS SELECT 1; TABLE a", "1"),
        ("BEGIN; CREATE SCHEMA later; ROLLBACK; DROP SCHEMA later", "3F000"),
        ("DROP TABLE t", "25006"),
        ("DROP TABLE w", "42809"),
        ("DROP VIEW t", "42809"),
        ("DROP TABLE s.e", "2BP01"),
        ("DROP SCHEMA s", "2BP01"),
        ("DROP SCHEMA s CASCADE", "00000 drop cascades to view public.w"),
        ("TABLE w", "42P01"),
        (
            "SELECT string_agg(table_name, ',') FROM information_schema.tables WHERE table_schema IN ('public', 's')",
            "t",
        ),
    ] {
        let found = client.answer(sql);
        assert!(found.split('|').next_back().unwrap().starts_with(answer), "{sql}: {found}");
    }
}

#[test]
fn two_servers_lose_nothing_when_one_is_killed() {
    let lake = lake();
    let (steady, mut doomed) = (Server::serve(lake.path()), Server::serve(lake.path()));
    let (mut first, mut second) = (steady.connect(), doomed.connect());
    std::thread::scope(|scope| {
        scope.spawn(|| (0..20).for_each(|n| assert_eq!(first.answer(&format!("CREATE VIEW a{n} AS SELECT {n}")), "")));
        (0..10).for_each(|n| assert_eq!(second.answer(&format!("CREATE VIEW b{n} AS SELECT {n}")), ""));
        second.send_query(&(0..100).map(|n| format!("CREATE VIEW c{n} AS SELECT {n};")).collect::<String>());
        std::thread::sleep(std::time::Duration::from_millis(30));
        doomed.process.kill().unwrap();
    });
    let count = "SELECT count(*) FROM pg_views WHERE schemaname = 'public' AND viewname < 'c'";
    assert_eq!(first.answer(count), "30");
    assert_eq!(
        Server::serve(lake.path()).connect().answer(&format!("CREATE VIEW d AS TABLE b9; TABLE d; {count}")),
        "9|30"
    );
}

#[test]
fn the_first_format_stays_readable() {
    let lake = lake();
    let server = with_catalog(lake.path(), &sql_tests().join("lakes/catalog_format_1"));
    let sql =
        "TABLE reports.total; SELECT obj_description('reports.total'::regclass), col_description('t'::regclass, 1)";
    assert_eq!(server.connect().answer(sql), "2|A sum A number");
    assert!(server.connect().answer("TABLE dropped").starts_with("42P01"));
}

#[test]
fn a_view_of_the_first_format_is_bound_when_it_is_first_read() {
    let (lake, catalog) = (lake(), tempfile::tempdir().unwrap());
    let view = serde_json::json!({
        "kind": "view", "query": "SELECT *, date '1/2/2024' FROM t", "columns": [], "search_path": "public", "reads": [],
    });
    let entry = serde_json::json!({"object": view, "comment": null, "column_comments": {}});
    let set = serde_json::json!([[{"schema": "public", "relation": "old"}, entry]]);
    let change = serde_json::json!({"format": 1, "id": "1", "set": set, "remove": []});
    fs::write(catalog.path().join("0000000001.json"), change.to_string()).unwrap();
    let server = with_catalog(lake.path(), catalog.path());
    let sql = "SET DateStyle = DMY; SELECT * FROM old WHERE x = 1";
    assert_eq!(server.connect().answer(sql), "1 1 2024-01-02");
    write(&lake.path().join("t/day=3/a.parquet"), vec![("later", integers(&[0])), ("x", integers(&[3]))]);
    assert_eq!(server.connect().answer(sql), "1 1 2024-01-02");
}

#[test]
fn a_view_of_the_first_format_can_be_replaced() {
    let (lake, catalog) = (lake(), tempfile::tempdir().unwrap());
    for file in fs::read_dir(sql_tests().join("lakes/catalog_format_1")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), catalog.path().join(file.file_name())).unwrap();
    }
    let server = with_catalog(lake.path(), catalog.path());
    let format_after = |sql| {
        assert_eq!(server.connect().answer(sql), "");
        let last = fs::read_dir(catalog.path()).unwrap().map(|file| file.unwrap().path()).max().unwrap();
        serde_json::from_slice::<serde_json::Value>(&fs::read(last).unwrap()).unwrap()["format"].clone()
    };
    assert_eq!(format_after("COMMENT ON VIEW reports.total IS 'Old'"), 6);
    assert_eq!(format_after("CREATE OR REPLACE VIEW reports.total AS SELECT sum(x) n, date '1/2/2024' FROM t"), 6);
    let sql = "SET DateStyle = DMY; SELECT *, obj_description('reports.total'::regclass) FROM reports.total";
    assert_eq!(with_catalog(lake.path(), catalog.path()).connect().answer(sql), "3 2024-01-02 Old");
}

#[test]
fn the_second_format_stays_readable() {
    let lake = lake();
    write(&lake.path().join("t/day=3/a.parquet"), vec![("later", integers(&[0])), ("x", integers(&[3]))]);
    let server = with_catalog(lake.path(), &sql_tests().join("lakes/catalog_format_2"));
    assert_eq!(server.connect().answer("SELECT * FROM bound WHERE x = 3"), "3 3 2024-01-31 15:00:00+00 3 3");
}

#[test]
fn a_catalog_of_release_0_1_opens_whole() {
    let lake = lake();
    write(&lake.path().join("t/day=3/a.parquet"), vec![("later", integers(&[0])), ("x", integers(&[3]))]);
    let server = with_catalog(lake.path(), &sql_tests().join("lakes/catalog_release_0_1"));
    let mut client = server.connect();
    for (sql, expected) in [
        ("TABLE reports.recent", "2 2"),
        ("SELECT * FROM reports.labelled ORDER BY 1", "1 2024-02-01|2 2024-02-01|3 2024-02-01"),
        ("SELECT count(*) FROM reports.rolled", "7"),
        ("SELECT * FROM reports.computed_path WHERE x = 3", "3 3"),
        ("SELECT * FROM reports.whole_row ORDER BY 1", "(1,1) (1,1) 2|(2,2) (2,2) 3|(3,3) (3,3) 4"),
        ("SELECT * FROM reports.two_paths WHERE x = 3", "3 3 1 1"),
        ("SELECT obj_description('reports'::regnamespace), col_description('t'::regclass, 1)", "Made by 0.1 A number"),
    ] {
        assert_eq!(client.answer(sql), expected, "{sql}");
    }
}

#[test]
fn a_view_of_release_0_1_keeps_its_grammar_when_it_is_written_again() {
    let (lake, catalog) = (lake(), tempfile::tempdir().unwrap());
    for file in fs::read_dir(sql_tests().join("lakes/catalog_release_0_1")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), catalog.path().join(file.file_name())).unwrap();
    }
    let changes = "COMMENT ON VIEW reports.whole_row IS 'Old'; CREATE VIEW expanded AS SELECT (t.*) FROM t";
    assert_eq!(with_catalog(lake.path(), catalog.path()).connect().answer(changes), "");
    let both = "SELECT * FROM reports.whole_row WHERE at = 2; SELECT * FROM expanded WHERE x = 1";
    assert_eq!(with_catalog(lake.path(), catalog.path()).connect().answer(both), "(1,1) (1,1) 2|1 1");
}

#[test]
fn the_third_format_stays_readable() {
    let lake = lake();
    let server = with_catalog(lake.path(), &sql_tests().join("lakes/catalog_format_3"));
    let sql = "TABLE guarded; SELECT reloptions FROM pg_class WHERE relname = 'guarded'";
    assert_eq!(server.connect().answer(sql), "2|{security_barrier=true}");
}

#[test]
fn the_fourth_format_stays_readable() {
    let lakes = sql_tests().join("lakes");
    let server = with_catalog(&lakes.join("data"), &lakes.join("catalog_format_4"));
    let sql = "SELECT sum(id) FROM orders; SELECT sum(id) FROM events; SELECT * FROM first_orders WHERE id = 2";
    assert_eq!(server.connect().answer(sql), "10|8|2 0 eu");
}

#[test]
fn a_view_keeps_its_meaning_while_the_lake_changes() {
    let lake = lake();
    let put = |name: &str, columns: &[(&'static str, i32)]| {
        write(&lake.path().join(name), columns.iter().map(|&(name, value)| (name, integers(&[value]))).collect());
    };
    put("Wide.parquet", &[("a", 1), ("b", 2)]);
    let server = Server::serve(lake.path());
    let check = |cases: &[(&str, &str)]| {
        for (sql, answer) in cases {
            let found = server.connect().answer(sql);
            assert!(found == *answer || answer.len() == 5 && found.starts_with(answer), "{sql}: {found}");
        }
    };
    check(&[
        ("CREATE SCHEMA s; SET search_path = s, public; CREATE VIEW public.every AS TABLE wide", ""),
        ("CREATE VIEW one AS SELECT q FROM wide w (p, q)", ""),
        ("CREATE VIEW file AS SELECT * FROM read_parquet('Wide.parquet')", ""),
        ("CREATE VIEW sampled AS SELECT * FROM wide TABLESAMPLE BERNOULLI (100)", ""),
        ("SET veer.ansi_mode = off; CREATE VIEW lenient AS SELECT a / 0 FROM wide", ""),
        ("SET search_path = s; CREATE VIEW own AS SELECT 1; CREATE VIEW public.class AS SELECT 'own'::regclass", ""),
        ("CREATE VIEW hinted AS SELECT /*+ MERGE(u) */ t.x FROM t JOIN t u USING (x)", ""),
        ("CREATE VIEW wide AS SELECT 1", "42P07"),
        ("CREATE VIEW \"Wide\" AS SELECT 1", "42P07"),
        ("CREATE VIEW s.wide AS SELECT 9 a, 9 b; CREATE VIEW s.\"Wide\" AS TABLE s.wide; TABLE every", "1 2"),
        ("CREATE TEMP TABLE wide AS SELECT 9 a, 9 b; TABLE every", "1 2"),
        ("TABLE lenient; TABLE class", "NULL|s.own"),
    ]);
    let plan = server.connect().answer("EXPLAIN SELECT * FROM hinted");
    assert!(plan.contains("SortMerge"), "{plan}");
    put("Wide.parquet", &[("new", 3), ("B", 2), ("a", 1)]);
    check(&[("TABLE every; TABLE one; TABLE file; TABLE sampled", "1 2|2|1 2|1 2")]);
    put("Wide.parquet", &[("b", 2), ("new", 3)]);
    check(&[("TABLE one", "2"), ("TABLE every", "42703"), ("TABLE lenient", "42703")]);
    fs::rename(lake.path().join("Wide.parquet"), lake.path().join("WIDE.parquet")).unwrap();
    check(&[("TABLE one", "42P01"), ("CREATE OR REPLACE VIEW one AS SELECT 1 z", "42P16")]);
}

#[test]
fn a_newer_or_unwritable_catalog_is_refused() {
    let lake = lake();
    let server = Server::serve(lake.path());
    fs::write(lake.path().join("_veer"), "in the way").unwrap();
    assert!(server.connect().answer("CREATE SCHEMA s").starts_with("58030 could not write to the catalog"));
    fs::remove_file(lake.path().join("_veer")).unwrap();
    fs::create_dir(lake.path().join("_veer")).unwrap();
    fs::write(lake.path().join("_veer/0000000001.json"), r#"{"format": 99}"#).unwrap();
    assert!(server.connect().answer("CREATE SCHEMA s").starts_with("0A000 catalog file"));
    assert_eq!(fs::read_dir(lake.path().join("_veer")).unwrap().count(), 1);
    let output = veer().args(["query", "SELECT 1", "--data"]).arg(lake.path()).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("has format 99"));
}

#[test]
fn the_fifth_format_stays_readable() {
    let server = with_catalog(&sql_tests().join("text/data"), &sql_tests().join("lakes/catalog_format_5"));
    assert_eq!(server.connect().answer("SELECT twice(n), label, x FROM bare ORDER BY 1"), "2 x NULL|4 y 5");
    assert_eq!(server.connect().answer("TABLE best"), "4");
}

#[test]
fn the_sixth_format_stays_readable_and_writable() {
    let lake = tempfile::tempdir().unwrap();
    let fixture = sql_tests().join("lakes/catalog_format_6/.");
    assert!(Command::new("cp").arg("-R").arg(fixture).arg(lake.path()).status().unwrap().success());
    let server = Server::start(veer().args(["serve", "--writable", "--data"]).arg(lake.path()));
    let mut client = server.connect();
    for (sql, answer) in [
        ("SELECT * FROM shop.orders ORDER BY id", "1 plain 1.50 1 mon|2 plain 2.125 NULL"),
        ("SELECT has_table_privilege('clerk', 'shop.orders', 'INSERT'), to_regclass('gone')", "t NULL"),
        ("INSERT INTO shop.orders (amount) VALUES (1) RETURNING id, kind", "3 plain"),
        ("INSERT INTO shop.orders (id) VALUES (3)", "23505"),
        ("SELECT max(id) FROM ids", "3"),
        ("TABLE shop.total", "3.625"),
        ("REFRESH MATERIALIZED VIEW shop.total; TABLE shop.total", "4.625"),
    ] {
        let found = client.answer(sql);
        assert!(found.starts_with(answer), "{sql}: {found}");
    }
}

#[test]
fn a_function_is_shared_and_is_held_by_its_views() {
    let lake = lake();
    let (first, second) = (Server::serve(lake.path()), Server::serve(lake.path()));
    let mut clients = [first.connect(), second.connect()];
    for (number, (sql, answer)) in [
        ("CREATE FUNCTION total() RETURNS numeric LANGUAGE sql AS 'SELECT sum(x) FROM t'", ""),
        ("CREATE VIEW v AS SELECT total() + 1 AS n; TABLE v", "4"),
        ("CREATE TEMPORARY TABLE t AS SELECT 50 AS x; SELECT total(), n FROM v", "3 4"),
        ("CREATE OR REPLACE FUNCTION total() RETURNS numeric LANGUAGE sql RETURN 7", ""),
        ("TABLE v", "8"),
        ("CREATE OR REPLACE FUNCTION total() RETURNS numeric LANGUAGE sql RETURN (TABLE v); TABLE v", "42P17"),
        ("DROP FUNCTION total", "2BP01"),
        ("DROP FUNCTION total() CASCADE", "00000 drop cascades to view public.v"),
        ("SELECT total()", "42883"),
    ]
    .into_iter()
    .enumerate()
    {
        let found = clients[number % 2].answer(sql);
        assert!(found.starts_with(answer) && found.is_empty() == answer.is_empty(), "{sql}: {found}");
    }
}
