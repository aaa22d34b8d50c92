//! Each adaptation happens, says so, and leaves the answer alone.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, StringArray};

use crate::files::write;
use crate::support::{Client, Server};

pub fn numbers(rows: i32, value: impl Fn(i32) -> i32) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values((0..rows).map(value)))
}

/// The lines of EXPLAIN ANALYZE that report a decision. Also checks the answer against that of the unchanged plan.
fn decisions(client: &mut Client, sql: &str) -> Vec<String> {
    let fixed = client.answer(&format!("SET veer.adaptive = off; {sql}"));
    assert_eq!(client.answer(&format!("RESET veer.adaptive; {sql}")), fixed, "{sql}");
    let plan = client.answer(&format!("EXPLAIN ANALYZE {sql}"));
    assert!(plan.contains("Execution Time"), "{plan}");
    plan.split('|').filter_map(|line| Some(line.split_once("· Adaptive: ")?.1.to_owned())).collect()
}

#[track_caller]
fn assert_decides(client: &mut Client, sql: &str, start: &str) {
    let decisions = decisions(client, sql);
    assert!(decisions.iter().any(|decision| decision.starts_with(start)), "{sql}: {decisions:?}");
}

#[track_caller]
fn assert_refrains(client: &mut Client, sql: &str, word: &str) {
    let decisions = decisions(client, sql);
    assert!(!decisions.iter().any(|decision| decision.contains(word)), "{sql}: {decisions:?}");
}

#[test]
fn a_join_switches_by_its_measured_side() {
    let lake = tempfile::tempdir().unwrap();
    let text: ArrayRef = Arc::new(StringArray::from_iter_values((0..278_000).map(|row| (row % 10).to_string())));
    let mut columns = vec![("id", numbers(278_000, |row| row)), ("flag", numbers(278_000, |row| (row % 9 < 5).into()))];
    columns.extend(["a", "b", "c"].map(|name| (name, text.clone())));
    write(&lake.path().join("items.parquet"), columns);
    write(&lake.path().join("uses.parquet"), vec![("id", numbers(1_000_000, |row| row * 7 % 999_983))]);
    let server = Server::serve(lake.path());
    let mut client = server.connect();
    client.answer("SET veer.broadcast_threshold = '10MB'; SET veer.prefer_sort_merge = on; SET veer.replan = off");
    // The OFFSET hides the filter from the table's sample.
    let query = |hint: &str, filter: &str| {
        let items = format!("(SELECT * FROM (SELECT * FROM items OFFSET 1) rest WHERE {filter}) items");
        format!("SELECT {hint} count(*), max(a || b || c || uses.id) FROM uses JOIN {items} USING (id)")
    };
    let switched = "switched SortMergeJoin to BroadcastHashJoin (estimated 25 MB, measured 8 MB)";
    assert_eq!(decisions(&mut client, &query("", "flag <> 0")), [switched]);
    assert_refrains(&mut client, &query("/*+ MERGE(items) */", "flag <> 0"), "switched");
    let few = "(SELECT * FROM (SELECT * FROM uses OFFSET 1) rest WHERE id / 100 <> greatest(id / 100, 1)) uses";
    client.answer("SET veer.broadcast_threshold = '100kB'");
    for join in ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"] {
        let sql = format!(
            "SELECT count(*), max(a || uses.id) FROM {few} {join} (SELECT * FROM items WHERE id % 3 = 0) i USING (id)"
        );
        assert_decides(&mut client, &sql, "swapped the built");
    }
    client.answer("RESET veer.prefer_sort_merge; SET veer.broadcast_threshold = '10MB'");
    assert_decides(&mut client, &query("", "flag >= 0"), "switched BroadcastHashJoin to ShuffledHashJoin");
}

/// A shuffled join whose probing side has 3,000 distinct keys, and 60,000 more rows for each of the `hot` ones.
fn skewed_join(kind: &str, hot: &[usize]) -> String {
    let hot = hot.iter().map(|key| format!("UNION ALL SELECT {key} FROM generate_series(1, 60000)"));
    let probes = format!("(SELECT generate_series(1, 3000) AS k {}) a", hot.collect::<Vec<_>>().join(" "));
    format!(
        "SELECT /*+ SHUFFLE_HASH(b) */ count(*), sum(a.k), sum(b.k) FROM {probes} {kind} JOIN generate_series(0, 2900) b(k) ON a.k = b.k"
    )
}

fn key_in_partition(client: &mut Client, partition: usize) -> usize {
    let line = format!("split skewed partition {partition} ");
    (1..100)
        .find(|&key| client.answer(&format!("EXPLAIN ANALYZE {}", skewed_join("", &[key]))).contains(&line))
        .unwrap()
}

#[test]
fn partitions_are_merged_and_split() {
    let server = Server::with_tables();
    let mut client = server.connect();
    client.answer("SET veer.shuffle_partitions = 5; SET veer.partition_size = '80kB'");
    let [first, last] = [0, 4].map(|partition| key_in_partition(&mut client, partition));
    for kind in ["INNER", "LEFT", "RIGHT", "FULL"] {
        assert_decides(&mut client, &skewed_join(kind, &[first]), "split skewed partition 0 into 3");
    }
    client.answer("SET veer.skew_join = off");
    assert_eq!(decisions(&mut client, &skewed_join("", &[first, last])), ["coalesced 5 partitions into 3"]);
    let groups = "SELECT count(*), sum(c) FROM (SELECT h, count(*) AS c FROM big GROUP BY h) g";
    assert_decides(&mut client, groups, "coalesced 5 partitions into");
    client.answer("SET veer.coalesce_partitions = off");
    assert_eq!(decisions(&mut client, &skewed_join("", &[first, last])), [""; 0]);
}

#[test]
fn a_hot_built_key_is_spread() {
    let server = Server::with_tables();
    let mut client = server.connect();
    let built = "(SELECT CASE WHEN n % 2 = 0 THEN 1 ELSE n END AS k, n FROM big) b";
    for join in ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"] {
        let from = format!("(VALUES (1), (1), (3), (-1), (NULL)) a(k) {join} {built} ON a.k = b.k");
        let sql = format!("SELECT /*+ BROADCAST(b) */ count(*), count(a.k), sum(n) FROM {from}");
        assert_decides(&mut client, &sql, "spread the matches");
        // Whether the row of `a` stands alone then depends on all its pairs.
        decisions(&mut client, &format!("{sql} AND a.k + n < 0"));
    }
}

#[test]
fn join_keys_prune_partitions() {
    let lake = tempfile::tempdir().unwrap();
    for day in 0..10 {
        write(&lake.path().join(format!("sales/day={day}/0.parquet")), vec![("amount", numbers(100, |row| row + day))]);
    }
    write(
        &lake.path().join("days.parquet"),
        vec![("day", numbers(10, |row| row)), ("week", numbers(10, |row| row % 4))],
    );
    write(&lake.path().join("weeks.parquet"), vec![("week", numbers(4, |row| row)), ("id", numbers(4, |row| 3 - row))]);
    let server = Server::serve(lake.path());
    let mut client = server.connect();
    for rest in [
        "JOIN days ON sales.day = days.day AND week = 3",
        "JOIN days USING (day) JOIN weeks USING (week) WHERE id < 1",
        "WHERE day IN (SELECT day FROM days WHERE week = 3)",
        "WHERE EXISTS (SELECT FROM days WHERE days.day = sales.day AND week = 3)",
    ] {
        assert_decides(
            &mut client,
            &format!("SELECT sum(amount) FROM sales {rest}"),
            "pruned 8 of 10 partitions of sales",
        );
    }
    assert_refrains(&mut client, "SELECT sum(amount) FROM sales WHERE day NOT IN (SELECT week FROM days)", "pruned");
    client.answer("SET veer.dynamic_pruning = off");
    assert_refrains(&mut client, "SELECT sum(amount) FROM sales JOIN days USING (day) WHERE week = 3", "pruned");
}

#[test]
fn a_miss_replans_the_joins() {
    let server = Server::with_tables();
    let mut client = server.connect();
    let empty = "SELECT count(*) FROM big a JOIN (SELECT * FROM big WHERE lower(s) = 'none') b USING (n)";
    assert_decides(&mut client, empty, "replanned without the probing side");
    // Nothing tells how many rows a function gives.
    let many = "(SELECT generate_series(1, 400000 + g) AS n FROM big WHERE n = 1) many";
    for join in ["JOIN", "LEFT JOIN", "FULL JOIN"] {
        let sql = format!("SELECT count(*), sum(h), sum(many.n) FROM big {join} {many} ON big.n = many.n AND h > 5");
        assert_decides(&mut client, &sql, "replanned the joins");
    }
    client.answer("SET veer.replan = off");
    assert_refrains(&mut client, &format!("SELECT sum(h) FROM big JOIN {many} USING (n)"), "replanned");
}

#[test]
fn a_runtime_filter_changes_no_answer() {
    let lake = tempfile::tempdir().unwrap();
    write(&lake.path().join("t.parquet"), vec![("id", numbers(150_000, |row| row))]);
    write(&lake.path().join("u.parquet"), vec![("id", numbers(150_000, |row| row * 7 % 150_001))]);
    let server = Server::serve(lake.path());
    let mut client = server.connect();
    // A narrowing cast that cannot fail doesn't keep the value.
    assert_eq!(client.answer("SELECT try_cast(id AS int2) AS x FROM t ORDER BY x NULLS FIRST LIMIT 1"), "NULL");
    let wrapped = "SET LOCAL veer.ansi_mode = off; SELECT count(*) FROM t JOIN (VALUES (7::int2)) v(k) ON id::int2 = k";
    assert_eq!(client.answer(wrapped), "3");
    // Every row has a match, and must not seem to lack it.
    let groups =
        "SELECT u.id, sum(1 / coalesce(t.id + 1, 0)) AS s FROM u LEFT JOIN t USING (id) WHERE u.id < 150000 GROUP BY 1";
    let sql = format!("SELECT sum(s) FROM (SELECT id FROM t WHERE id % 10 <> 1) k JOIN ({groups}) g USING (id)");
    assert_eq!(client.answer(&sql), "1");
}

/// The filter drops few rows, and so would be paused. The sum of only the later rows of group 0 is zero.
#[test]
fn a_runtime_filter_leaves_no_part_of_a_group() {
    let lake = tempfile::tempdir().unwrap();
    let quantity = numbers(60_000, |row| i32::from(row < 4000 || row % 10 > 0));
    write(&lake.path().join("t.parquet"), vec![("k", numbers(60_000, |row| row % 10)), ("n", quantity)]);
    let server = Server::serve(lake.path());
    let mut client = server.connect();
    let keys = "(VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9)) keys (k)";
    for rows in
        ["SELECT k, 6000 / sum(n) AS p FROM t GROUP BY k", "SELECT k, 6000 / sum(n) OVER (PARTITION BY k) AS p FROM t"]
    {
        assert_eq!(client.answer(&format!("SELECT max(p) FROM ({rows}) s JOIN {keys} USING (k)")), "1");
    }
}

#[test]
fn sorted_files_are_not_sorted_again() {
    let lake = tempfile::tempdir().unwrap();
    for file in 0..4 {
        let id = |row| file * 10_000 + row;
        // Statistics show neither fault: two rows swapped across the end of a batch, and a NULL.
        let swapped = |row| if file == 3 && (row == 4095 || row == 4096) { 8191 - row } else { row };
        let gapped = Int32Array::from_iter((0..10_000).map(|row| (id(row) != 25_000).then_some(id(row))));
        let columns = vec![
            ("id", numbers(10_000, id)),
            ("tens", numbers(10_000, |row| id(row) / 10)),
            ("digit", numbers(10_000, |row| 9 - row % 10)),
            ("swapped", numbers(10_000, |row| id(swapped(row)))),
            ("gapped", Arc::new(gapped)),
            ("late", numbers(10_000, |row| (id(row) + 5) / 10_000)),
            ("place", numbers(10_000, |row| row)),
        ];
        write(&lake.path().join(format!("t/{file}.parquet")), columns);
    }
    let server = Server::serve(lake.path());
    let mut client = server.connect();
    for rest in ["ORDER BY id", "ORDER BY tens, digit DESC", "WHERE tens BETWEEN 7 AND 2900 ORDER BY swapped OFFSET 5"]
    {
        assert_decides(&mut client, &format!("SELECT id, digit FROM t {rest}"), "skipped the sort");
    }
    for rest in ["ORDER BY swapped", "ORDER BY gapped", "ORDER BY tens, digit", "WHERE digit = 1 ORDER BY id"] {
        assert_refrains(&mut client, &format!("SELECT id FROM t {rest}"), "skipped");
    }
    // Two row groups are left, so that no statistics speak against the filter.
    assert_refrains(&mut client, "SELECT id FROM t WHERE id < 15000 AND md5(id::text) < '1' ORDER BY id", "skipped");
    // Each file is in order, and only the step from one to the next is not.
    assert_refrains(&mut client, "SELECT id FROM t ORDER BY late, place", "skipped");
}

#[test]
fn a_shared_subplan_keeps_its_order() {
    let lake = tempfile::tempdir().unwrap();
    write(&lake.path().join("t.parquet"), vec![("id", numbers(300_000, |row| row * 7 % 300_000))]);
    let server = Server::serve(lake.path());
    // The hash is slow, so that a second worker would join in.
    let sql = "WITH w AS MATERIALIZED (SELECT id FROM t ORDER BY id) SELECT id + length(md5(id::text)) - 32 FROM w";
    let ids = server.connect().answer(sql);
    assert!(ids.split('|').map(|id| id.parse::<i32>().unwrap()).eq(0..300_000));
}
