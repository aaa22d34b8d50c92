//! Users who share one server: their turns, their caps, and what they can see of it.

use std::time::{Duration, Instant};

use crate::support::users::{PASSWORD, Team};
use crate::support::{Client, sql_tests, veer, wait_until};

/// It expects to collect more than any limit, and never gets as far.
const LARGE: &str = "SELECT pg_sleep(600)::text, n FROM generate_series(1, 100000000) n ORDER BY 1";
const JOIN: &str = "SELECT count(*) FROM big a JOIN big b ON a.s = b.s AND a.n = b.n";
const SORT: &str = "SELECT n FROM generate_series(1, 2000000) n ORDER BY -n OFFSET 1999999";

fn team(flags: &[&str]) -> Team {
    let data = sql_tests().join("queries/data");
    let mut team =
        Team::new(veer().args(["serve", "--threads", "2"]).args(flags).arg("--data").arg(data), &["bob", "cyd"]);
    team.define("GRANT pg_read_all_data TO bob, cyd");
    team
}

fn started(team: &Team, user: &str, sql: &str) -> Client {
    let mut client = team.server.log_in(user);
    client.send_query(sql);
    client
}

fn wait_for_answer(client: &mut Client, sql: &str, expected: &str) {
    wait_until(&format!("{sql} gives {expected}"), || client.answer(sql) == expected);
}

#[test]
fn one_user_cannot_take_every_turn() {
    let mut team = team(&["--memory-limit", "64MiB"]);
    let _large = [(); 7].map(|()| started(&team, "bob", LARGE));
    let states = "SELECT state, waiting_for, count(*), bool_and(wait_ms > 0) OR state = 'running' FROM veer.queries \
        WHERE user_name = 'bob' GROUP BY 1, 2 ORDER BY 1";
    wait_for_answer(&mut team.admin, states, "running NULL 4 t|waiting a slot for large queries 3 t");
    let events =
        "SELECT wait_event_type, wait_event, count(*) FROM pg_stat_activity WHERE usename = 'bob' GROUP BY 1, 2";
    assert_eq!(team.admin.answer(&format!("{events} ORDER BY 1")), "Resource LargeQuerySlot 3|NULL NULL 4");
    let mut other = team.server.log_in("cyd");
    assert_eq!(other.answer(JOIN), "20000");
    assert_eq!(other.answer(SORT), "1");
}

#[test]
fn a_user_cannot_lift_the_cap_on_time() {
    let mut team = team(&[]);
    let mut bob = team.server.log_in("bob");
    team.define("ALTER ROLE ALL SET statement_timeout = '1h'; ALTER ROLE bob SET statement_timeout = '300ms'");
    for lift in ["SET statement_timeout = 0", "SELECT set_config('statement_timeout', '1d', false)", "RESET ALL"] {
        bob.answer(lift);
        assert!(bob.answer("SELECT pg_sleep(100)").starts_with("57014"), "{lift}");
    }
    assert!(bob.answer("ALTER ROLE bob RESET statement_timeout").starts_with("42501"));
    assert_eq!(bob.answer("ALTER ROLE bob RESET ALL"), "");
    assert!(bob.answer("SELECT pg_sleep(100)").starts_with("57014"));
    assert!(team.server.log_in("cyd").answer("SET statement_timeout = 0").starts_with("01000 an admin has limited"));
    assert_eq!(team.admin.answer("SET statement_timeout = 0"), "");
}

#[test]
fn the_cap_on_time_reaches_cursors_and_running_statements() {
    let mut team = team(&[]);
    let mut running = started(&team, "bob", "SELECT pg_sleep(600)");
    team.define("ALTER ROLE bob SET statement_timeout = '300ms'");
    assert!(running.answer_sent().starts_with("57014"));
    running.answer("BEGIN; DECLARE c CURSOR FOR SELECT pg_sleep(0.5)::text FROM generate_series(1, 2)");
    std::thread::sleep(Duration::from_millis(1500));
    assert!(running.answer("FETCH ALL c").starts_with("57014"));
}

#[test]
fn queries_beyond_the_cap_wait_but_not_for_paused_ones() {
    let mut team = team(&[]);
    team.define("ALTER ROLE bob SET veer.max_running_queries = 1");
    let mut bob = team.server.log_in("bob");
    assert!(bob.answer("SET veer.max_running_queries = 0").starts_with("42501"));
    let cursor = "DECLARE c CURSOR FOR SELECT a.n FROM big a, big b; FETCH c";
    assert_eq!(bob.answer(&format!("BEGIN; {cursor}; {JOIN}")).split('|').nth(1), Some("20000"));

    let sleeping = started(&team, "bob", "SELECT pg_sleep(600) FROM dept");
    let states =
        "SELECT state, waiting_for FROM veer.queries WHERE user_name = 'bob' AND state IN ('running', 'waiting')";
    wait_for_answer(&mut team.admin, states, "running NULL");
    bob.send_query(JOIN);
    wait_for_answer(&mut team.admin, states, "running NULL|waiting its user's other queries");
    drop(sleeping);
    assert!(bob.exchange(&[]).contains("Row(20000)"));
}

#[test]
fn a_failed_spill_loses_no_row_and_keeps_no_space() {
    let mut team = team(&["--memory-limit", "8MiB"]);
    let mut bob = team.server.log_in("bob");
    bob.answer("CREATE TEMP TABLE t (n bigint)");
    team.define("ALTER ROLE bob SET temp_file_limit = '4MB'");
    let insert = |rows: usize| format!("INSERT INTO t SELECT generate_series(1, {rows})");
    assert!(bob.answer(&insert(1_000_000)).starts_with("53400"));
    for _ in 0..3 {
        assert_eq!(bob.answer(&format!("BEGIN; {}; ROLLBACK", insert(300_000))), "");
    }
    bob.answer("DECLARE c SCROLL CURSOR WITH HOLD FOR SELECT generate_series(1, 1000000::bigint)");
    assert!(bob.answer("MOVE ALL FROM c").starts_with("53400"));
    assert!(bob.answer("FETCH FIRST FROM c").starts_with("55000"));
}

#[test]
fn spill_space_is_capped_over_all_sessions_and_given_back() {
    let mut team = team(&["--memory-limit", "8MiB"]);
    team.define("ALTER ROLE bob SET temp_file_limit = '24MB'");
    let [mut first, mut second] = ["bob"; 2].map(|user| team.server.log_in(user));
    assert_eq!(second.answer(SORT), "1");
    assert_eq!(first.answer("CREATE TEMP TABLE t AS SELECT generate_series(1, 5000000)"), "");
    assert!(second.answer(SORT).starts_with("53400"));
    assert_eq!(team.server.log_in("cyd").answer(SORT), "1");
    assert_eq!(first.answer("DROP TABLE t"), "");
    wait_for_answer(&mut second, SORT, "1");
}

#[test]
fn the_last_connections_are_for_admins() {
    let team = team(&["--max-connections", "8"]);
    let log_in = |user| Client::try_log_in(team.server.address, user, PASSWORD);
    let _readers = ["bob"; 4].map(|user| log_in(user).unwrap());
    assert_eq!(log_in("cyd").err().unwrap(), "Authenticated, FATAL 53300");
    let _admins = ["ana"; 3].map(|user| log_in(user).unwrap());
    assert_eq!(log_in("ana").err().unwrap(), "Authenticated, FATAL 53300");
}

#[test]
fn repeated_failed_logins_are_slowed() {
    let team = team(&[]);
    for user in ["bob", "nobody"] {
        let began = Instant::now();
        for _ in 0..6 {
            assert_eq!(Client::try_log_in(team.server.address, user, "guess").err().unwrap(), "FATAL 28P01");
        }
        assert!(began.elapsed() >= Duration::from_millis(250 + 500 + 1000));
    }
    assert_eq!(team.server.log_in("bob").answer("SELECT 1"), "1");
}

#[test]
fn slow_queries_outlast_chatter_and_totals_ignore_constants() {
    let mut team = team(&[]);
    let mut bob = team.server.log_in("bob");
    bob.answer("SET application_name = 'report'");
    assert_eq!(bob.answer(SORT), "1");
    for number in 0..1500 {
        bob.answer(&format!("{} {number}.5, 'a{number}'", if number % 2 == 0 { "SELECT" } else { "select /* odd */" }));
    }
    let slow = format!("SELECT application_name, peak_memory > 8000000 FROM veer.queries WHERE query = '{SORT}'");
    assert_eq!(team.admin.answer(&slow), "report t");
    let totals = "SELECT query, calls, rows, min_exec_time <= mean_exec_time AND mean_exec_time <= max_exec_time \
        FROM pg_stat_statements WHERE calls > 1 AND userid = 'bob'::regrole";
    assert_eq!(team.admin.answer(totals), "SELECT $1, $2 1500 1500 t");
    assert!(bob.answer("SELECT pg_stat_statements_reset()").starts_with("42501"));
    team.admin.answer("SELECT pg_stat_statements_reset()");
    assert_eq!(team.admin.answer(totals), "");
}
