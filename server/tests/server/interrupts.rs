//! Whatever a query is doing, it stops when it is told to and gives back what it holds.

use std::time::Duration;

use crate::protocol::cancel;
use crate::support::{Server, sql_tests, wait_until};

/// Writes out `{3:x#}` as `x0x1x2`.
fn expanded(sql: &str) -> String {
    let repeated = sql.split_once('{').and_then(|(before, rest)| {
        let (count, rest) = rest.split_once(':')?;
        let (part, after) = rest.split_once('}')?;
        let parts = (0..count.parse().ok()?).map(|number: u32| part.replace('#', &number.to_string()));
        Some([before, &parts.collect::<String>(), after].concat())
    });
    repeated.unwrap_or_else(|| sql.to_owned())
}

#[test]
fn every_kind_of_work_stops() {
    let server = Server::with_flags(&["--threads", "2", "--memory-limit", "1GiB", "--set", "veer.work_memory=1MB"]);
    let files = server.open_files().len();
    let cases = std::fs::read_to_string(sql_tests().join("slow_queries.txt")).unwrap();
    for (number, case) in cases.lines().filter(|line| !line.starts_with('#')).enumerate() {
        let (name, sql) = case.split_once(": ").unwrap();
        let (mut client, sql) = (server.connect(), expanded(sql));
        // The three ways share all but their first step, so the cases take turns.
        if number % 3 == 0 {
            client.query("SET statement_timeout = 300");
            assert_eq!(client.answer(&sql), "57014 canceling statement due to statement timeout", "{name}");
        } else {
            client.send_query(&sql);
            let mut observer = server.connect();
            let running = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active'";
            wait_until(&format!("{name} runs"), || observer.answer(running) == "2");
            std::thread::sleep(Duration::from_millis(250));
        }
        if number % 3 == 1 {
            cancel(&server, &client.cancel_key);
            assert!(client.exchange(&[]).ends_with("ERROR 57014, Ready I"), "{name}");
        }
        let client = (number % 3 < 2).then_some(client);
        wait_until(&format!("{name} has stopped"), || server.is_idle());
        wait_until(&format!("{name} holds no memory"), || server.reserved_bytes() == 0);
        wait_until(&format!("{name} holds no file"), || server.open_files().len() == files + client.iter().count());
        assert!(client.is_none_or(|mut client| client.answer("SELECT 1") == "1"), "{name}");
    }
}

#[test]
fn queries_that_hold_every_worker_can_be_found_and_cancelled() {
    let server = Server::with_flags(&["--threads", "1"]);
    let mut culprits = [server.connect(), server.connect()];
    for culprit in &mut culprits {
        culprit.send_query("SELECT sum(factorial(32000 - n % 100) % 7) FROM generate_series(1, 100000) n");
    }
    std::thread::sleep(Duration::from_millis(500));
    let others = "FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()";
    let mut operator = server.connect();
    operator.query("SET statement_timeout = '30s'");
    wait_until("both run", || operator.answer(&format!("SELECT count(*) {others}")) == "2");
    assert_eq!(operator.answer(&format!("SELECT bool_and(pg_cancel_backend(pid)) {others}")), "t");
    culprits.iter_mut().for_each(|culprit| assert!(culprit.exchange(&[]).ends_with("ERROR 57014, Ready I")));
}

#[test]
fn a_query_that_has_spilled_gives_back_its_files() {
    let spill = tempfile::tempdir().unwrap();
    let server = Server::with_flags(&["--memory-limit", "8MiB", "--spill-dir", spill.path().to_str().unwrap()]);
    let has_spilled = || server.open_files().iter().any(|file| file.starts_with(spill.path()));
    let mut client = server.connect();
    client.send_query("SELECT n FROM generate_series(1, 1000000000000) n ORDER BY -n");
    wait_until("it spills", has_spilled);
    drop(client);
    wait_until("all is given back", || !has_spilled() && server.reserved_bytes() == 0);
}

/// Planning is interrupted at ever later places, among them the first use of each shared table of facts.
#[test]
fn an_interruption_spoils_nothing_that_is_shared() {
    let server = Server::with_flags(&[]);
    let mut client = server.connect();
    let sql = "SELECT count(*) > 0 FROM pg_proc p JOIN pg_type t ON t.oid = prorettype, emp e WHERE e.id > 1";
    for millis in (0..).map(|step| 1 + step * step) {
        client.query(&format!("SET statement_timeout = {millis}"));
        let answer = client.answer(sql);
        // The time may also run out after the row is sent.
        if !answer.trim_start_matches("t|").starts_with("57014") {
            return assert_eq!(answer, "t");
        }
    }
}
