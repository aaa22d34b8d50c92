//! Queries whose data exceeds the memory limit.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use arrow_array::StringArray;
use tempfile::TempDir;

use crate::adaptive::numbers;
use crate::files::write;
use crate::support::{Server, veer};

const ROWS: i32 = 200_000;

const QUERIES: [&str; 10] = [
    "SELECT id, name FROM t ORDER BY name DESC OFFSET 199998",
    "SELECT count(*), sum(c), max(m) FROM (SELECT name, count(*) AS c, min(id) AS m FROM t GROUP BY name) g",
    "SELECT count(DISTINCT name) FROM t",
    "SELECT count(*), max(a.name || b.name) FROM t a JOIN t b ON a.id = b.shuffled",
    "SELECT count(*), max(a.name), min(b.name) FROM t a FULL JOIN t b ON a.id = b.shuffled AND a.name < b.name",
    "SELECT count(*) FROM t WHERE name NOT IN (SELECT name FROM t WHERE id % 7 > 0)",
    "SELECT sum(r * id::int8) FROM (SELECT id, rank() OVER (PARTITION BY id % 999 ORDER BY name) AS r FROM t) w",
    "SELECT sum(r % id), max(name) FROM (SELECT *, sum(id) OVER (ORDER BY name) AS r FROM t WHERE id > 0) w",
    "SELECT /*+ SHUFFLE_HASH(b) */ count(*), max(name) FROM generate_series(0, 9) a LEFT JOIN t b ON a = b.id / 999999",
    "WITH s AS MATERIALIZED (SELECT name, id FROM t) SELECT max(name) FROM s UNION ALL SELECT min(name) FROM s ORDER BY 1",
];

fn lake() -> TempDir {
    let lake = tempfile::tempdir().unwrap();
    let names =
        StringArray::from_iter_values((0..ROWS).map(|row| format!("a rather long name {}", row * 7919 % 200_003)));
    let ids = [("id", numbers(ROWS, |row| row)), ("shuffled", numbers(ROWS, |row| row * 31 % 200_003))];
    write(&lake.path().join("t.parquet"), ids.into_iter().chain([("name", Arc::new(names) as _)]).collect());
    lake
}

fn confined(command: &mut Command, lake: &Path, spill: &Path) -> Server {
    command.args(["serve", "--threads", "2", "--memory-limit", "8MiB"]);
    Server::start(command.arg("--data").arg(lake).arg("--spill-dir").arg(spill))
}

#[test]
fn operators_spill_and_share_the_limit() {
    let (lake, spill) = (lake(), tempfile::tempdir().unwrap());
    let (roomy, tight) = (Server::serve(lake.path()), confined(&mut veer(), lake.path(), spill.path()));
    std::thread::scope(|scope| {
        for sql in QUERIES {
            let (expected, mut client) = (roomy.connect().answer(sql), tight.connect());
            scope.spawn(move || {
                assert_eq!(client.answer(sql), expected, "{sql}");
                let plan = client.answer(&format!("EXPLAIN ANALYZE {sql}"));
                assert!(plan.contains("· Spilled: "), "{plan}");
            });
        }
    });
    // The files have no names, so not even `kill -9` leaves one behind.
    assert_eq!(spill.path().read_dir().unwrap().count(), 0);
    for open in std::fs::read_dir(format!("/proc/{}/fd", tight.process.id())).into_iter().flatten().flatten() {
        assert!(!open.path().read_link().is_ok_and(|file| file.starts_with(spill.path())));
    }
}

#[test]
fn a_full_disk_fails_only_that_query() {
    let (lake, spill) = (lake(), tempfile::tempdir().unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 100; exec \"$@\"", "sh"]).arg(veer().get_program());
    let server = confined(&mut shell, lake.path(), spill.path());
    let mut client = server.connect();
    let failure = client.answer(QUERIES[0]);
    assert!(failure.starts_with("53100 could not spill a sort"), "{failure}");
    assert_eq!(client.answer("SELECT max(id % 5) FROM t"), "4");
}

#[test]
fn what_cannot_spill_is_refused() {
    let (lake, spill) = (lake(), tempfile::tempdir().unwrap());
    let server = confined(&mut veer(), lake.path(), spill.path());
    let failure = server.connect().answer("SELECT array_agg(name || name || name) IS NULL FROM t");
    assert!(failure.starts_with("53200 out of memory for an aggregation"), "{failure}");
}

#[test]
fn a_window_gives_the_same_in_chunks() {
    let server = Server::with_tables();
    let (mut whole, mut chunked) = (server.connect(), server.connect());
    chunked.answer("SET veer.work_memory = '2kB'");
    let mut check = |calls: &str, window: &str| {
        let sql = format!("SELECT n, {calls} FROM big WHERE n <= 300 WINDOW w AS ({window}) ORDER BY n");
        let expected = whole.answer(&sql);
        assert_eq!(expected.split('|').count(), 300, "{expected}");
        assert_eq!(chunked.answer(&sql), expected, "{sql}");
    };
    for partition in ["", "PARTITION BY n < 20", "PARTITION BY n / 7"] {
        for order in ["", "ORDER BY g", "ORDER BY h % 40", "ORDER BY least(n, 150)"] {
            for frame in [
                "",
                "RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
                "GROUPS CURRENT ROW",
                "GROUPS 1 PRECEDING",
                "RANGE BETWEEN 9 PRECEDING AND 2 PRECEDING",
                "RANGE BETWEEN CURRENT ROW AND 5 FOLLOWING EXCLUDE TIES",
                "RANGE UNBOUNDED PRECEDING EXCLUDE GROUP",
            ] {
                let calls =
                    "rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, sum(h) OVER w";
                let window = format!("{partition} {order} {}", if order.is_empty() { "" } else { frame });
                check(&format!("{calls}, max(s) FILTER (WHERE g > 2) OVER w"), &window);
            }
        }
        for (start, end) in [
            ("UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING"),
            ("UNBOUNDED PRECEDING", "15 PRECEDING"),
            ("3 PRECEDING", "20 FOLLOWING EXCLUDE CURRENT ROW"),
            ("CURRENT ROW", "UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW"),
            ("2 FOLLOWING", "UNBOUNDED FOLLOWING"),
        ] {
            let picks = "first_value(s) OVER w, last_value(h) OVER w, nth_value(n, 17) OVER w, lag(s, 25, 'x') OVER w";
            let calls =
                format!("{picks}, lead(h, g) OVER w, row_number() OVER w, ntile(g + 3) OVER w, array_agg(g) OVER w");
            check(&calls, &format!("{partition} ORDER BY h, n ROWS BETWEEN {start} AND {end}"));
        }
    }
}

#[test]
fn an_ordered_aggregate_keeps_only_its_own_rows() {
    let (lake, spill) = (lake(), tempfile::tempdir().unwrap());
    let server = confined(&mut veer(), lake.path(), spill.path());
    let first_ids = "string_agg(id::text, '+' ORDER BY name || name) FILTER (WHERE id < 2)";
    let sql = format!("SELECT {first_ids}, count(*) FROM t GROUP BY id % 2 ORDER BY 1");
    assert_eq!(server.connect().answer(&sql), "0 100000|1 100000");
}
