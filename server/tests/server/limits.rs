//! Each limit in docs/limits.md, just below and above.

use crate::protocol::{bind, execute, parse, sync};
use crate::support::{Client, Server, message};

/// `sql` makes a statement of a size. At `most` it gives `answer`, and one beyond that the error `state`.
#[track_caller]
fn check(client: &mut Client, most: usize, answer: &str, state: &str, sql: impl Fn(usize) -> String) {
    assert_eq!(client.answer(&sql(most)), answer);
    let failure = client.answer(&sql(most + 1));
    assert!(failure.starts_with(state), "{:.200}", failure);
}

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), core, &close.repeat(depth)].concat()
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

#[test]
fn messages_and_query_text() {
    let server = Server::with_tables();
    let header = |length: u32| [&b"d"[..], &length.to_be_bytes()].concat();
    assert_eq!(server.connect().last_words(&header(1 << 30)), "");
    assert_eq!(server.connect().last_words(&header((1 << 30) + 1)), "FATAL 54000");
    let startup = |length: usize| {
        Client::open(server.address).start(0, &["user", "u", "application_name", &"a".repeat(length - 34)])
    };
    assert!(startup(10_000).ends_with("Ready I"));
    assert_eq!(Client::open(server.address).last_words(&10_001_u32.to_be_bytes()), "FATAL 08P01");
    check(&mut server.connect(), 64 << 20, "1", "54000", |bytes| format!("SELECT 1 --{}", "x".repeat(bytes - 11)));
}

#[test]
fn nesting() {
    let server = Server::with_tables();
    let client = &mut server.connect();
    for (open, core, close) in
        [("(", "1", ")"), ("(SELECT ", "1", ")"), ("* FROM (SELECT ", "1", ") s"), ("abs(", "1", ")")]
    {
        check(client, 1000, "1", "54001", |depth| format!("SELECT {}", nested(open, core, close, depth)));
        assert!(client.answer(&format!("SELECT {}", nested(open, core, close, 10_000))).starts_with("54001"));
    }
    let json = |depth| format!("SELECT '{}'::jsonb IS NULL", nested("[", "1", "]", depth));
    check(client, 1000, "f", "54001", json);
    for deeper in ["jsonb_set('[1]', '{0}', j)", "jsonb_path_query_array(j, 'strict $')", "jsonb_build_array(j)"] {
        let steps = |levels| format!("SELECT '1'::jsonb, 0 UNION ALL SELECT {deeper}, d + 1 FROM r WHERE d < {levels}");
        let sql = |levels| format!("WITH RECURSIVE r (j, d) AS ({}) SELECT count(j) FROM r", steps(levels));
        check(client, 1000, "1001", "54001", sql);
    }
    check(client, 6, "f", "54000", |depth| format!("SELECT {} IS NULL", nested("ARRAY[", "1", "]", depth)));
    client.query("CREATE TEMPORARY VIEW v1 AS SELECT 1 AS x");
    for view in 2..=100 {
        assert_eq!(
            client.answer(&format!("CREATE TEMPORARY VIEW v{view} AS SELECT x + 1 AS x FROM v{}", view - 1)),
            ""
        );
    }
    assert_eq!(client.answer("SELECT x FROM v100"), "100");
    let failure = client.answer("CREATE TEMPORARY VIEW v101 AS TABLE v100; TABLE v101");
    assert!(failure.starts_with("54001"), "{failure}");
}

#[test]
fn chains() {
    let server = Server::with_tables();
    let mut client = server.connect();
    let sum = |terms| format!("SELECT {}", list(terms, " + ", |_| "1".into()));
    let union = |terms| format!("SELECT count(*) FROM ({}) u", list(terms, " UNION ALL ", |_| "SELECT 1".into()));
    let ctes = |count| {
        let links = list(count, "", |link| format!(", c{} AS (SELECT x + 1 AS x FROM c{link})", link + 1));
        format!("WITH c0 AS (SELECT 0 AS x){links} SELECT x FROM c{count}")
    };
    let joins = |count| {
        format!("SELECT count(*) FROM (SELECT 1) s {}", list(count, " ", |it| format!("CROSS JOIN (SELECT 1) s{it}")))
    };
    let any =
        format!("SELECT count(*) FROM big WHERE {}", list(20_000, " OR ", |term| format!("n = {}", 3 - term as i32)));
    let expected = client.answer("SELECT count(*) FROM big WHERE n <= 3");
    for (sql, answer) in
        [(sum(9990), "9990"), (union(9990), "9990"), (ctes(200), "200"), (joins(100), "1"), (any, &expected)]
    {
        assert_eq!(client.answer(&sql), answer);
    }
    for sql in [sum(10_001), union(100_001), joins(4001), format!("SELECT {}true", "NOT ".repeat(100_000))] {
        let failure = client.answer(&sql);
        assert!(failure.starts_with("54001"), "{failure:.200} for {sql:.50}");
    }
}

#[test]
fn columns_and_parameters() {
    let server = Server::with_tables();
    let client = &mut server.connect();
    check(client, 32_767, "", "54011", |count| format!("SELECT {} WHERE false", list(count, ",", |_| "1".into())));
    let sets =
        |count| format!("SELECT 1 FROM emp GROUP BY GROUPING SETS ({}) LIMIT 0", list(count, ",", |_| "id".into()));
    check(client, 4096, "", "54001", sets);
    check(client, 12, "", "54011", |count| {
        format!("SELECT 1 FROM emp GROUP BY CUBE ({}) LIMIT 0", list(count, ",", |_| "id".into()))
    });
    let declared = |sql: &str| message(b'P', &[b"\0", sql.as_bytes(), b"\0\xff\xff", &[0, 0, 0, 23].repeat(65_535)]);
    let values = message(b'B', &[b"\0\0\0\0\xff\xff", &b"\0\0\0\x017".repeat(65_535), b"\0\0"]);
    let replies = client.exchange(&[declared("SELECT $65535"), values, execute("", 0), sync()]);
    assert_eq!(replies, "Parsed, Bound, Row(7), SELECT 1, Ready I");
    assert!(client.exchange(&[declared("SELECT $65536"), sync()]).starts_with("ERROR 54"));
}

#[test]
fn what_a_session_keeps() {
    let server = Server::with_tables();
    let mut client = server.connect();
    // In parts, so that the replies never fill the socket.
    let mut fill = |most: usize, make: &dyn Fn(&str) -> Vec<u8>| {
        for first in (0..most).step_by(1000) {
            let part: Vec<_> =
                (first..first + 1000).map(|number| make(&format!("n{number}"))).chain([sync()]).collect();
            assert!(!client.exchange(&part).contains("ERROR"));
        }
        assert!(client.exchange(&[make("more"), sync()]).contains("ERROR 54000"));
        client.query("ROLLBACK; BEGIN");
    };
    fill(100_000, &|name| parse(name, ""));
    fill(10_000, &|name| bind(name, "n0", &[]));
    client.exchange(&[parse("", "SAVEPOINT s"), sync()]);
    let savepoints = |count| [[bind("", "", &[]), execute("", 0)].concat().repeat(count), sync()];
    assert!((0..100).all(|_| client.exchange(&savepoints(1000)).ends_with("Ready T")));
    assert_eq!(client.exchange(&savepoints(1)), "Bound, ERROR 54000, Ready E");
}

#[test]
fn one_value() {
    let server = Server::with_flags(&["--memory-limit", "8GiB"]);
    let client = &mut server.connect();
    // With a column, so that the value is not copied from step to step of folding constants.
    let repeat = |bytes| format!("SELECT octet_length(repeat('x', n)) FROM generate_series({bytes}, {bytes}) n");
    check(client, (1 << 30) - 5, "1073741819", "54000", repeat);
    assert!(client.answer("SELECT repeat('x', 2000000000)").starts_with("54000"));
    assert!(client.answer("SELECT array_fill(repeat('x', 1000000), ARRAY[1100])").starts_with("54000"));
    let fill = |count| format!("SELECT cardinality(array_fill(1, ARRAY[{count}]))");
    check(client, 1 << 24, "16777216", "54000", fill);
}

#[test]
fn huge_values_fail_only_their_query() {
    let server = Server::with_flags(&["--threads", "2", "--memory-limit", "64MiB"]);
    let mut client = server.connect();
    let wide = list(200, ", ", |column| format!("max(repeat('x', 10000 + n % 2 + {column}))"));
    for sql in [
        "SELECT max(length(repeat('x', 10000000 + n))) FROM big",
        &format!("SELECT {wide} FROM big"),
        "SELECT repeat('x', 10000000) FROM big",
        "SELECT n, repeat('x', 10000000) AS s FROM big ORDER BY random()",
        "SELECT max(cardinality(array_fill(n, ARRAY[1000000]))) FROM big",
        "SELECT length(array_to_string(array_fill(1, ARRAY[100000]), repeat('x', 1000000)))",
        "SELECT jsonb_array_length(('[' || repeat(repeat('[', 500) || repeat(']', 500) || ',', 20000) || '1]')::jsonb)",
        "CREATE TEMPORARY TABLE t AS SELECT repeat('x', 10000000) FROM generate_series(1, 4096)",
        "SELECT length(array_to_string(array_fill(repeat('x', 1000000), ARRAY[1000]), ''))",
        "SELECT length(string_agg(repeat('x', 1000000), '')) FROM generate_series(1, 1000000000000)",
        "SELECT length(string_agg(repeat('x', 10000), '')) FROM generate_series(1, 30000) n GROUP BY n % 2",
        "SELECT cardinality(array_agg(repeat('x', 1000000))) FROM generate_series(1, 1000000000000)",
        "SELECT cardinality(array_agg(n)) FROM generate_series(1, 1000000000000) n",
        "WITH RECURSIVE r (s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT max(length(s)) FROM r",
        "WITH RECURSIVE r (n) AS (SELECT generate_series(1::int8, 100000) UNION SELECT n + 100000 FROM r) SELECT count(*) FROM r",
    ] {
        let failure = client.answer(sql);
        assert!(failure.starts_with("53200"), "{failure:.200} for {sql:.200}");
        #[cfg(target_os = "linux")]
        assert!(server.resident_bytes("VmHWM") < 2 << 30, "{sql:.200}");
    }
    assert_eq!(client.answer("SELECT max(length(repeat('x', 10000 + n % 2))) FROM big"), "10001");
}
